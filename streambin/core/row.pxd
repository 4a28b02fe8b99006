cimport cython

@cython.final
cdef class Row:
    cdef Py_ssize_t size, label
    cdef double target
    cdef Py_ssize_t[::1] slots, columns, found, left
    cdef double[::1] values, amounts

    @cython.locals(size=Py_ssize_t, steps=Py_ssize_t)
    cdef void search(self, double[::1] table, Py_ssize_t length) noexcept nogil

@cython.locals(half=Py_ssize_t)
cdef inline Py_ssize_t place(double[::1] table, Py_ssize_t j, Py_ssize_t n, Py_ssize_t steps, double x) noexcept nogil
@cython.locals(j=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t)
cpdef Py_ssize_t search(double[:, ::1] table, Py_ssize_t f, double x) noexcept nogil
