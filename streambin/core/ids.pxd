cimport cython

@cython.final
cdef class Renamer:
    cdef Py_ssize_t pool, size
    cdef Py_ssize_t[:, ::1] pairs
    cdef Py_ssize_t[::1] renamed, taken
    cdef double[::1] shared

    cpdef void reserve(self, Py_ssize_t meetings)
    @cython.locals(k=Py_ssize_t)
    cpdef void meet(self, Py_ssize_t new, Py_ssize_t old, double weight) noexcept
    @cython.locals(b=Py_ssize_t, k=Py_ssize_t, old=Py_ssize_t, kept=Py_ssize_t)
    cpdef void rename(self, Py_ssize_t[:, ::1] ids, Py_ssize_t f, Py_ssize_t size, Py_ssize_t n) noexcept
