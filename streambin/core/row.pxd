cdef class Row:
    cdef Py_ssize_t size, column
    cdef double weight
    cdef Py_ssize_t[::1] slots, found
    cdef double[::1] values
