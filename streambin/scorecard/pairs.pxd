cimport cython
from libc cimport math

from streambin.scorecard.pace cimport adagrad

cdef double RATE, PROVEN, MANY_CELLS, DOUBT, SURE, HARM, FADING, MISSED
cdef Py_ssize_t SEARCH_EVERY, RING, SETTLED, SETTLED_EVERY, TRIAL, VALUE, SQUARES

@cython.final
cdef class Pairs:
    cdef readonly Py_ssize_t side, most
    cdef public Py_ssize_t size, first, clock
    cdef readonly Py_ssize_t[:, ::1] slots, rows
    cdef readonly Py_ssize_t[::1] born, labels, rivals
    cdef readonly double[::1] merits, weights, misses
    cdef readonly double[:, :, :, :, ::1] table
    cdef Py_ssize_t n, n_missed
    cdef Py_ssize_t[::1] row, missed, cells
    cdef double[::1] flat
    cdef double[:, ::1] sums

    cdef void add_points(self, double[::1] scores) noexcept
    @cython.locals(r=Py_ssize_t, rival=Py_ssize_t, c=Py_ssize_t, f=Py_ssize_t)
    cdef void record(self, Py_ssize_t size, double[::1] chances, Py_ssize_t label, double weight) noexcept
    @cython.locals(r=Py_ssize_t, cells=double, rate=double, lead=double, saved=double, value=double, squares=double)
    cdef void step(self, double[::1] slopes, Py_ssize_t[::1] steep, Py_ssize_t n_steep, double boost, Py_ssize_t[::1] widths) noexcept
    @cython.locals(j=Py_ssize_t)
    cpdef void remove(self, Py_ssize_t k) noexcept
    @cython.locals(every=Py_ssize_t)
    cdef bint is_due(self) noexcept
    @cython.locals(worst=Py_ssize_t, least=double)
    cdef Py_ssize_t _worst(self) noexcept
    @cython.locals(gain=double, k=Py_ssize_t, t=Py_ssize_t)
    cdef void search(self, list candidates)
    @cython.locals(at=Py_ssize_t, gain=double, variance=double, miss=double, foretold=double)
    cdef double _gain(self, Py_ssize_t f, Py_ssize_t g) noexcept
