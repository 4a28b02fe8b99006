cimport cython

cdef double TIE

@cython.locals(
    x='double[::1]', w='double[::1]', cost='double[:, ::1]', start='Py_ssize_t[:, ::1]', n=Py_ssize_t,
    stop=Py_ssize_t, i=Py_ssize_t, m=Py_ssize_t)
cpdef object optimal_starts(object values, object weights, Py_ssize_t k)
