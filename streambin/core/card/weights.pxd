cimport cython
from libc cimport math

from streambin.core.card.counts cimport Counts, Recent
from streambin.core.card.pairs cimport Pairs

cdef double BASE_RATE, TRUST_RATE, SHARED_RATE, POINTS_RATE, DOUBT, KEPT, FLAT, MOST_BOOST, LATELY, USUALLY, HEDGE
cdef Py_ssize_t LEAST_LAG, LAG_SPAN, FRESH, LATE, RULED, LASTING

@cython.final
cdef class Card:
    cdef readonly list labels
    cdef public list names, shapes
    cdef public dict slots
    cdef public Py_ssize_t size, event
    cdef public bint known
    cdef readonly Py_ssize_t n, lag, lives
    cdef readonly Counts fresh, stale
    cdef readonly Recent recent
    cdef readonly Pairs pairs
    cdef readonly double[:, :, :, ::1] points
    cdef readonly double[:, :, ::1] trust
    cdef readonly double[:, ::1] shared, cuts
    cdef readonly double[::1] mean_misses
    cdef readonly Py_ssize_t[::1] widths, intervals, signs, turns, row
    cdef Py_ssize_t[::1] weighed, steep
    cdef double[::1] flat_points, sums, slopes, moves
    cdef double[:, ::1] scores, line, pools

    @cython.locals(ruled=bint)
    cdef Py_ssize_t predict(self) noexcept
    cdef void weigh(self) noexcept
    cdef void _start_sums(self) noexcept
    cdef inline void _add_points(self, Py_ssize_t f, Py_ssize_t b) noexcept
    @cython.locals(trust=double, h=Py_ssize_t)
    cdef inline void _add_evidence(
        self, Counts counts, Py_ssize_t f, Py_ssize_t first, Py_ssize_t stop) noexcept
    cdef void _add_short(self, Counts counts, Py_ssize_t to) noexcept
    @cython.locals(top=double, total=double)
    cdef void _normalize(self, Py_ssize_t to) noexcept
    cpdef object parts(self, Py_ssize_t f)
    @cython.locals(turn=Py_ssize_t, spare=Py_ssize_t, trust=double)
    cdef void fill_line(self, Py_ssize_t f, Py_ssize_t stop) noexcept
    @cython.locals(n=Py_ssize_t, b=Py_ssize_t, value=double, weight=double)
    cdef void _level(self, Py_ssize_t f, Py_ssize_t c, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t sign) noexcept
    @cython.locals(
        recent=Recent, clock=Py_ssize_t, r=Py_ssize_t, lag=Py_ssize_t, n_steep=Py_ssize_t, late=double, slope=double)
    cdef void learn(self, Py_ssize_t label, double weight, bint noted)
    @cython.locals(recent=Recent, rival=Py_ssize_t, miss=double, surge=double)
    cdef double _record(self, Py_ssize_t r, Py_ssize_t label, double weight, Py_ssize_t line) noexcept
    @cython.locals(
        present=Py_ssize_t, f=Py_ssize_t, scale=double, slope=double, rate=double, squares=double, then=double)
    cdef void _step(self, Py_ssize_t n_steep, double weight, double boost) noexcept
    @cython.locals(f=Py_ssize_t)
    cdef list _candidates(self)
    cpdef bint may_pair(self, Py_ssize_t f) noexcept
