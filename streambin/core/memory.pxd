cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.layout cimport Layout
from streambin.core.row cimport Row

cdef double SMALL, LEAN, FLOOR, QUICK, STEADY, SHARE, MARGIN

@cython.final
cdef class Memories:
    cdef readonly Py_ssize_t n
    cdef public Py_ssize_t chosen
    cdef public double weights, squares
    cdef readonly double[::1] losses, standing
    cdef double[::1] sums, odds, logs

    cpdef void reserve(self, Py_ssize_t width)
    @cython.locals(whole=double, prior=double)
    cdef void begin(self, double[::1] totals, Layout layout, Py_ssize_t width) noexcept nogil
    @cython.locals(used=Py_ssize_t, j=Py_ssize_t, share=double, lean=double)
    cdef void weigh(self, BinTable bins, Py_ssize_t f, Py_ssize_t b, Layout layout, double alpha) noexcept nogil
    cdef inline void _multiply(self, Py_ssize_t j, double share) noexcept nogil
    @cython.locals(top=double, total=double)
    cdef void finish(self, Py_ssize_t width) noexcept nogil
    @cython.locals(least=double, total=double, mixed=double, say=double)
    cdef double mixed(self, Py_ssize_t c) noexcept
    @cython.locals(best=Py_ssize_t, loss=double)
    cdef void score(self, BinTable bins, double[::1] totals, Layout layout, Row row, double weight) noexcept nogil
