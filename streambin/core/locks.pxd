cimport cython

cdef extern from "pythread.h":
    unsigned long get_ident "PyThread_get_thread_ident"()

@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef Py_ssize_t depth, waiting
    cdef bint open
    cdef object gate

    @cython.locals(me='unsigned long')
    cpdef void acquire(self)
    cpdef void release(self)
