cimport cython
from libc cimport math

cdef double INF, NAN, TIE
cdef Py_ssize_t SCORE, RATE, SMOOTHED, STRAIGHT, TURNED, ORIGIN

@cython.final
cdef class Solver:
    cdef Py_ssize_t n
    cdef readonly double[:, :, ::1] bins
    cdef Py_ssize_t[::1] ranked
    cdef double[::1] scores

    @cython.locals(
        sums='double[::1]', weight=double, total=double, score=double, rate=double, smoothed=double,
        by_classes=bint, by_squares=bint, i=Py_ssize_t)
    cpdef void rate(self, const double[::1] loads, const double[:, ::1] outcomes, Py_ssize_t kind, double least, double prior)
    @cython.locals(
        best='double[:, :, :, ::1]', i=Py_ssize_t, j=Py_ssize_t, layer=Py_ssize_t, step=Py_ssize_t, layers=Py_ssize_t)
    cpdef list solve(self, double direction, bint may_turn, double cost, Py_ssize_t max_bins)
    @cython.locals(
        score=double, top=double, i=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t, layer=Py_ssize_t, below=Py_ssize_t)
    cdef tuple _trace(self, double[:, :, :, ::1] best, Py_ssize_t step, Py_ssize_t turned)
    @cython.locals(
        ranked='Py_ssize_t[::1]', scores='double[::1]', m=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t, place=Py_ssize_t,
        was=Py_ssize_t, score=double, lowest=double, raw=double, smooth=double)
    cdef inline void _extend(
        self, double[:, :, :, ::1] best, Py_ssize_t below, Py_ssize_t layer, Py_ssize_t i, Py_ssize_t turned, double way,
        double cost) noexcept
