cimport cython

cdef extern from *:
    """
    #ifdef __GNUC__
    #define streambin_prefetch(address) __builtin_prefetch(address)
    #else
    #define streambin_prefetch(address) ((void)(address))
    #endif
    """
    void prefetch "streambin_prefetch"(const void *address) noexcept nogil

cdef Py_ssize_t WIDE

@cython.final
cdef class Row:
    cdef Py_ssize_t size, label
    cdef double target
    cdef Py_ssize_t[::1] slots, columns, found, left
    cdef double[::1] values, amounts

    @cython.locals(size=Py_ssize_t, steps=Py_ssize_t)
    cdef void search(self, double[::1] table, Py_ssize_t length) noexcept nogil
    @cython.locals(i=Py_ssize_t)
    cdef void fetch(self, double[::1] counts, Py_ssize_t width) noexcept nogil

@cython.locals(half=Py_ssize_t)
cdef inline Py_ssize_t place(double[::1] table, Py_ssize_t j, Py_ssize_t n, Py_ssize_t steps, double x) noexcept nogil
@cython.locals(j=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t)
cpdef Py_ssize_t search(double[:, ::1] table, Py_ssize_t f, double x) noexcept nogil
