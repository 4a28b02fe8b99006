cimport cython

cdef Py_ssize_t NONE
cdef double IMPOSSIBLE

cdef class Renamer:
    cdef Py_ssize_t pool
    cdef Py_ssize_t[::1] parents, claims, renamed, previous, used, free, free_below
    cdef double[::1] shared, kept

    cpdef void meet(self, Py_ssize_t new, Py_ssize_t old, double weight) noexcept
    @cython.locals(b=Py_ssize_t, k=Py_ssize_t)
    cpdef void rename(self, Py_ssize_t[:, ::1] ids, Py_ssize_t f, Py_ssize_t size, Py_ssize_t n) noexcept
    @cython.locals(b=Py_ssize_t, below=Py_ssize_t)
    cdef inline bint _all_keep_their_ids(self, Py_ssize_t[:, ::1] ids, Py_ssize_t f, Py_ssize_t n) noexcept
    @cython.locals(i=Py_ssize_t, b=Py_ssize_t, count=Py_ssize_t)
    cdef void _list_free(self, Py_ssize_t[:, ::1] ids, Py_ssize_t f, Py_ssize_t size) noexcept
    cdef inline bint _has_room(self, Py_ssize_t low, Py_ssize_t high, Py_ssize_t bins) noexcept
    @cython.locals(a=Py_ssize_t, b=Py_ssize_t, last=Py_ssize_t, claim=Py_ssize_t, best=double, most=double)
    cdef void _grant_claims(self, Py_ssize_t n) noexcept
    @cython.locals(
        b=Py_ssize_t, low=Py_ssize_t, high=Py_ssize_t, above=Py_ssize_t, first=Py_ssize_t, last=Py_ssize_t,
        even=Py_ssize_t)
    cdef void _give_free_ids(self, Py_ssize_t n) noexcept
