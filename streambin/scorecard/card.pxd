cimport cython
from libc cimport math

from streambin.scorecard.backlog cimport Backlog
from streambin.scorecard.pace cimport Pace, adagrad, softmax
from streambin.scorecard.pairs cimport Pairs
from streambin.scorecard.shares cimport ClassShares
from streambin.scorecard.short_memories cimport ShortMemories

cdef double TRUST_RATE, POINTS_RATE, FLAT, LEAST_SMOOTHING, MOST_SMOOTHING, BOUND, FRESH_FOR_PAIRS, DOUBT
cdef Py_ssize_t VALUE, SQUARES, MEAN, WEIGHT, LAST

@cython.locals(lift=double)
cdef double _evidence(double lifted, double total, double smoothing) noexcept

@cython.final
cdef class Card:
    cdef readonly list labels
    cdef public list names, shapes
    cdef public dict slots
    cdef public Py_ssize_t size, event
    cdef public double unit
    cdef readonly Py_ssize_t n
    cdef readonly ClassShares shares
    cdef readonly Backlog backlog
    cdef readonly Pace pace
    cdef readonly Pairs pairs
    cdef readonly ShortMemories short
    cdef readonly double[:, :, :, ::1] points
    cdef readonly double[:, :, ::1] counts
    cdef readonly double[:, ::1] trust, cuts
    cdef readonly double[::1] values, priors
    cdef readonly Py_ssize_t[::1] widths, intervals, signs, turns, row
    cdef Py_ssize_t[::1] steep, scored
    cdef public bint just_predicted
    cdef double[::1] flat_counts, flat_points, base, rarity, smoothing, scores, chances, slopes, mix
    cdef double[:, ::1] evidence, row_parts, line, pools

    @cython.locals(n=Py_ssize_t, c=Py_ssize_t, one=double, whole=double)
    cpdef void weigh_classes(self) noexcept
    @cython.locals(f=Py_ssize_t, c=Py_ssize_t)
    cdef void predict(self, bint steady) noexcept
    @cython.locals(f=Py_ssize_t, c=Py_ssize_t)
    cdef void _score_under_trends(self) noexcept
    @cython.locals(f=Py_ssize_t)
    cdef bint _is_predicted(self) noexcept
    @cython.locals(f=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, trust=double)
    cdef void _score(self, Py_ssize_t label, double weight) noexcept
    @cython.locals(c=Py_ssize_t, own=double, total=double, lifted=double)
    cdef inline void _weigh_bin(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t label, double weight) noexcept
    cpdef object parts(self, Py_ssize_t f)
    @cython.locals(turn=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, trust=double, own=double)
    cdef void _fill_line(self, Py_ssize_t f, Py_ssize_t stop) noexcept
    @cython.locals(n=Py_ssize_t, b=Py_ssize_t, value=double, weight=double)
    cdef void _level(self, Py_ssize_t f, Py_ssize_t c, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t sign) noexcept
    @cython.locals(f=Py_ssize_t)
    cdef void count(self, Py_ssize_t label, double weight, double unit) noexcept
    @cython.locals(weight=double, miss=double, freshness=double, boost=double, n_steep=Py_ssize_t, c=Py_ssize_t, slope=double)
    cdef void step(self, Py_ssize_t label, Py_ssize_t r)
    @cython.locals(
        present=Py_ssize_t, f=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, j=Py_ssize_t, rate=double, scale=double, shared=double,
        slope=double, value=double, squares=double)
    cdef void _descend(self, Py_ssize_t n_steep, double boost, double freshness) noexcept
    @cython.locals(value=double, squares=double)
    cdef inline void _move_trust(self, Py_ssize_t f, double slope, double scale) noexcept
    @cython.locals(f=Py_ssize_t)
    cdef list _candidates(self)
    cpdef bint may_pair(self, Py_ssize_t f) noexcept
