cimport cython
from libc cimport math

from streambin.scorecard.pace cimport Pace, adagrad, softmax

cdef double LEAST, SMOOTHING, BOUND, BASE_RATE, TRUST_RATE, DOUBT, FLAT
cdef Py_ssize_t LIVES, PERIOD, VALUE, SQUARES

@cython.final
cdef class FadingCounts:
    cdef readonly double[:, :, :, ::1] table
    cdef public Py_ssize_t clock
    cdef Py_ssize_t n
    cdef double[::1] flat
    cdef double[:, ::1] scales, rarity

    @cython.locals(t=Py_ssize_t, n=Py_ssize_t, b=Py_ssize_t, f=Py_ssize_t, h=Py_ssize_t)
    cdef void add(self, Py_ssize_t[:, ::1] rows, Py_ssize_t r, Py_ssize_t size, Py_ssize_t label, double weight) noexcept
    @cython.locals(b=Py_ssize_t, f=Py_ssize_t, h=Py_ssize_t, c=Py_ssize_t, left=double, count=double)
    cdef void _scale_back(self, Py_ssize_t size) noexcept
    @cython.locals(
        t=Py_ssize_t, n=Py_ssize_t, h=Py_ssize_t, f=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, one=double, total=double,
        lifted=double, smoothing=double)
    cdef void weigh(self, Py_ssize_t[::1] row, Py_ssize_t size, double[:, :, ::1] evidence) noexcept

@cython.final
cdef class ShortMemories:
    cdef readonly Py_ssize_t n, lag, shared
    cdef readonly FadingCounts fresh, stale
    cdef readonly Pace pace
    cdef readonly Py_ssize_t[:, ::1] rows
    cdef readonly Py_ssize_t[::1] labels, row
    cdef readonly double[::1] weights
    cdef readonly double[:, :, ::1] trust, inputs
    cdef double[::1] scores, chances, moves

    @cython.locals(
        inputs='double[:, :, ::1]', scores='double[::1]', n=Py_ssize_t, f=Py_ssize_t, h=Py_ssize_t, c=Py_ssize_t,
        trust=double)
    cdef void predict(self, FadingCounts counts, Py_ssize_t size, double[:, ::1] parts, double[::1] steady) noexcept
    @cython.locals(trust=double)
    cdef inline double trust_in(self, Py_ssize_t f, Py_ssize_t h) noexcept
    @cython.locals(miss=double, boost=double, r=Py_ssize_t, f=Py_ssize_t)
    cdef void learn(self, Py_ssize_t size, Py_ssize_t label, double weight) noexcept
    @cython.locals(present=Py_ssize_t, f=Py_ssize_t, h=Py_ssize_t, c=Py_ssize_t, rate=double, slope=double)
    cdef void _step(self, Py_ssize_t size, Py_ssize_t label, double weight, double boost) noexcept
    @cython.locals(value=double, squares=double)
    cdef inline void _descend(self, Py_ssize_t f, Py_ssize_t h, double slope, double rate) noexcept
