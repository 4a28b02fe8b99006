cimport cython
from libc cimport math

cdef double LEAST, LONG_SMOOTHING, SHORT_SMOOTHING, LONG_BOUND, SHORT_BOUND
cdef Py_ssize_t LIVES, PERIOD

@cython.final
cdef class Recent:
    cdef readonly Py_ssize_t length
    cdef public Py_ssize_t first
    cdef readonly Py_ssize_t[:, ::1] rows
    cdef readonly Py_ssize_t[::1] labels, rivals
    cdef readonly double[::1] weights, misses

@cython.final
cdef class Counts:
    cdef readonly double[:, :, :, ::1] table
    cdef public Py_ssize_t clock
    cdef Py_ssize_t n
    cdef Py_ssize_t[::1] row
    cdef double[::1] flat
    cdef double[:, ::1] scales, rarity
    cdef double[:, :, ::1] evidence

    @cython.locals(r=Py_ssize_t, t=Py_ssize_t, b=Py_ssize_t, f=Py_ssize_t, h=Py_ssize_t, c=Py_ssize_t, left=double, count=double)
    cdef void add(self, Py_ssize_t size, Recent recent) noexcept
    @cython.locals(t=Py_ssize_t, h=Py_ssize_t, f=Py_ssize_t)
    cdef void weigh(self, Py_ssize_t size, Py_ssize_t first, Py_ssize_t stop) noexcept
    @cython.locals(t=Py_ssize_t, h=Py_ssize_t, total=double, lifted=double, smoothing=double)
    cdef inline void weigh_bin(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t to) noexcept
