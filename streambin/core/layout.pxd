cimport cython
from libc cimport math

from streambin.core.row cimport Row
from streambin.core.effective_rows cimport Weighting

cdef Py_ssize_t LABELLED, POWER
cdef double MOST_DOUBLINGS

cdef double _growth(double step, double life) noexcept nogil

@cython.final
cdef class Layout:
    cdef readonly list sums
    cdef readonly Py_ssize_t size, fixed, stride
    cdef Py_ssize_t[:, ::1] recipes
    cdef readonly double[::1] scales, growths, lives, limits
    cdef public double origin
    cdef readonly Weighting weighting
    cdef readonly bint full, forgets

    cpdef void age(self, double step) noexcept nogil
    @cython.locals(k=Py_ssize_t)
    cdef void describe(self, Row row, double weight) noexcept nogil
    cpdef double one_row(self, Py_ssize_t k) noexcept nogil
    cpdef Py_ssize_t column(self, Py_ssize_t c) noexcept nogil
