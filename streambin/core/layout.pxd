cimport cython
from libc cimport math

from streambin.core.row cimport Row

cdef double RESCALE_AT

@cython.final
cdef class Layout:
    cdef readonly list sums
    cdef readonly Py_ssize_t size, fixed, stride
    cdef Py_ssize_t[:, ::1] recipes
    cdef readonly double[::1] scales, growths
    cdef public double origin
    cdef bint full

    @cython.locals(counts=bint)
    cdef void describe(self, Row row, double weight) noexcept nogil
    cpdef Py_ssize_t column(self, Py_ssize_t c) noexcept
