cimport cython
from libc cimport math

from streambin.core.card.counts cimport Recent

cdef double RATE, KEPT, SURE, FADING, MISSED
cdef Py_ssize_t SEARCH_EVERY, SETTLED, SETTLED_EVERY, TRIAL

@cython.final
cdef class Pairs:
    cdef readonly Py_ssize_t side, most
    cdef public Py_ssize_t size
    cdef readonly Py_ssize_t[:, ::1] slots
    cdef readonly Py_ssize_t[::1] born
    cdef readonly double[::1] merits
    cdef readonly double[:, :, :, :, ::1] table
    cdef Py_ssize_t n, n_missed
    cdef Py_ssize_t[::1] row, missed, cells
    cdef double[::1] flat
    cdef double[:, ::1] sums

    cdef void add_points(self, double[::1] scores) noexcept
    @cython.locals(lead=double, saved=double, squares=double)
    cdef void step(
        self, double[::1] slopes, Py_ssize_t[::1] steep, Py_ssize_t n_steep, double boost, Recent recent, Py_ssize_t r) noexcept
    @cython.locals(j=Py_ssize_t)
    cpdef void remove(self, Py_ssize_t k) noexcept
    @cython.locals(due=bint)
    cdef bint may_take(self, Py_ssize_t clock) noexcept
    @cython.locals(worst=Py_ssize_t)
    cdef Py_ssize_t _worst(self, Py_ssize_t clock) noexcept
    @cython.locals(gain=double, k=Py_ssize_t, t=Py_ssize_t)
    cdef void search(self, list candidates, Recent recent, Py_ssize_t clock)
    @cython.locals(at=Py_ssize_t, gain=double, variance=double, miss=double, foretold=double)
    cdef double _gain(self, Py_ssize_t f, Py_ssize_t g, Recent recent) noexcept
