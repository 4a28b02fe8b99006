cimport cython
from libc cimport math

from streambin.core.card.counts cimport Counts, Recent
from streambin.core.card.pairs cimport Pairs

cdef double BASE_RATE, TRUST_RATE, SHARED_RATE, POINTS_RATE, KEPT, HEDGE
cdef Py_ssize_t LEAST_LAG, LAG_SPAN

@cython.final
cdef class Card:
    cdef readonly list labels
    cdef public list names, shapes
    cdef public dict slots
    cdef public Py_ssize_t size, event
    cdef readonly Py_ssize_t n, lag, lives
    cdef readonly Counts fresh, stale
    cdef readonly Recent recent
    cdef readonly Pairs pairs
    cdef readonly double[:, :, :, ::1] points
    cdef readonly double[:, :, ::1] trust, evidence, earlier
    cdef readonly double[:, ::1] shared
    cdef readonly Py_ssize_t[::1] widths, intervals, signs, turns, row
    cdef double[::1] scores, slopes, late_slopes, moves
    cdef double[:, ::1] line, pools

    cdef void predict(self) noexcept
    @cython.locals(top=double, total=double)
    cdef void _add_up(self, double[:, :, ::1] evidence, double[::1] out, bint ruled) noexcept
    @cython.locals(trust=double)
    cdef inline void _add_part(self, Py_ssize_t f, Py_ssize_t b, double[:, :, ::1] evidence, double[::1] out) noexcept
    cpdef object parts(self, Py_ssize_t f)
    @cython.locals(turn=Py_ssize_t)
    cdef void fill_line(self, Py_ssize_t f, Py_ssize_t stop) noexcept
    @cython.locals(n=Py_ssize_t, b=Py_ssize_t, value=double, weight=double)
    cdef void _level(self, Py_ssize_t f, Py_ssize_t c, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t sign) noexcept
    @cython.locals(recent=Recent, clock=Py_ssize_t, r=Py_ssize_t, late=double)
    cdef void learn(self, Py_ssize_t label, double weight, bint noted)
    @cython.locals(recent=Recent, r=Py_ssize_t)
    cdef void _catch_up(self, Py_ssize_t clock) noexcept
    @cython.locals(label=Py_ssize_t, rival=Py_ssize_t)
    cdef void _slope(self, double[:, :, ::1] evidence, double[::1] out, Py_ssize_t r, double share) noexcept
    @cython.locals(present=Py_ssize_t, f=Py_ssize_t, c=Py_ssize_t, scale=double, slope=double, rate=double)
    cdef void _step(self, double late) noexcept
    @cython.locals(f=Py_ssize_t)
    cdef list _candidates(self)
    cpdef bint may_pair(self, Py_ssize_t f) noexcept
