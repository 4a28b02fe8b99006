cimport cython
from libc cimport math

from streambin.core.row cimport Row

cdef double UNTRACKED, SPELLINGS
cdef Py_ssize_t CERTAIN
cdef long long CHECKSUM_PRIME
cdef Py_ssize_t GROUP, TIMES, SPELLING, MARKS, UNLISTED, FREED, UNNAMED, MOST_TIMES
cdef Py_ssize_t WHEN_REPEATED, AT_ONCE, ALWAYS

@cython.final
cdef class CategoryTable:
    cdef readonly Py_ssize_t used
    cdef public Py_ssize_t width
    cdef readonly Py_ssize_t[::1] start, room, size, limit, naming, judged, repeats
    cdef readonly double[::1] keys
    cdef readonly short[:, ::1] marks
    cdef readonly double[:, ::1] counts
    cdef short[::1] flat_marks
    cdef double[::1] flat_counts

    @cython.locals(j=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t)
    cdef inline Py_ssize_t _search(self, Py_ssize_t f, double key) noexcept nogil
    cpdef Py_ssize_t entry_of(self, Py_ssize_t f, double key) noexcept nogil
    @cython.locals(j=Py_ssize_t)
    cpdef Py_ssize_t group_of(self, Py_ssize_t f, double key) noexcept nogil
    @cython.locals(key=double, j=Py_ssize_t, k=Py_ssize_t, known=bint)
    cdef void learn(self, Py_ssize_t f, double spelt_key, Row row) noexcept nogil
    cdef inline Py_ssize_t _naming_needed(self, double key, bint has_repeated) noexcept nogil
    @cython.locals(end=Py_ssize_t, k=Py_ssize_t, columns=Py_ssize_t)
    cdef void _insert(self, Py_ssize_t f, Py_ssize_t j, double key) noexcept nogil
    @cython.locals(first=Py_ssize_t, kept=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t)
    cdef void adopt(
        self, Py_ssize_t f, const Py_ssize_t[::1] groups, Py_ssize_t naming, Py_ssize_t limit) noexcept
    @cython.locals(j=Py_ssize_t, checksum='long long', key='long long')
    cpdef long long checksum(self, Py_ssize_t f) noexcept nogil
