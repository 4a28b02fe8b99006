cimport cython
from libc cimport math

cdef double SMOOTHING, FAINT

@cython.final
cdef class Counts:
    cdef readonly double[:, :, :, ::1] table
    cdef readonly Py_ssize_t[:, ::1] stamps
    cdef public Py_ssize_t clock
    cdef double[::1] rates
    cdef double[:, ::1] rarity

    @cython.locals(h=Py_ssize_t)
    cdef void age(self, Py_ssize_t f, Py_ssize_t b) noexcept
    @cython.locals(power=double)
    cdef inline double _left(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t h) noexcept
    cdef void add(self, Py_ssize_t[::1] row, Py_ssize_t size, Py_ssize_t label, double weight) noexcept
    @cython.locals(h=Py_ssize_t, f=Py_ssize_t, left=double, total=double)
    cdef void weigh(
        self, Py_ssize_t[::1] row, Py_ssize_t size, Py_ssize_t first, Py_ssize_t stop, double[:, :, ::1] out) noexcept
    @cython.locals(h=Py_ssize_t, left=double, total=double, absent=double, lifted=double)
    cdef void weigh_bin(
        self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t first, Py_ssize_t stop, double[:, :, ::1] out) noexcept

@cython.final
cdef class Recent:
    cdef readonly Py_ssize_t length
    cdef public Py_ssize_t first
    cdef readonly Py_ssize_t[:, ::1] rows
    cdef readonly Py_ssize_t[::1] labels, rivals
    cdef readonly double[::1] weights, misses
