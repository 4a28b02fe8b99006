cimport cython
from libc cimport math

cdef Py_ssize_t ROWS, FRACTIONS, WEIGHTS, SQUARES
cdef double STRAY_SHARE

@cython.final
cdef class Weighting:
    cdef readonly double[:, ::1] sums
    cdef readonly double unit
    cdef bint has_fractions

    cpdef void reserve(self, Py_ssize_t classes)
    cpdef void add(self, Py_ssize_t label, double weight, double scale) noexcept nogil
    @cython.locals(c=Py_ssize_t, k=Py_ssize_t)
    cpdef void fade(self, double scale) noexcept
    @cython.locals(c=Py_ssize_t, present=Py_ssize_t, relative=bint, whole=double, unit=double, say=double)
    cpdef void update(self) noexcept nogil
