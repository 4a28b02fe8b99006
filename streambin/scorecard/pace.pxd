cimport cython
from libc cimport math

cdef double KEPT, MOST_BOOST, WORN, LATELY, USUALLY

@cython.final
cdef class Pace:
    cdef public double lately, usually, wear
    cdef public Py_ssize_t steps

    cdef double freshness(self, double miss, double wear) noexcept
    @cython.locals(surge=double)
    cdef double boost(self, double miss) noexcept

cpdef (double, double) adagrad(double value, double squares, double slope, double rate, double doubt) noexcept
@cython.locals(top=double, total=double, c=Py_ssize_t)
cpdef void softmax(double[::1] scores, double[::1] chances) noexcept
