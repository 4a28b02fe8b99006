cimport cython

from streambin.core.categories cimport CategoryTable
from streambin.core.state cimport State

cpdef Py_ssize_t fewest(State state, Py_ssize_t f) except -1
@cython.locals(c=Py_ssize_t, weight=double, to_rows=double)
cpdef bint has_evidence(State state, Py_ssize_t f) except -1
cdef bint _cuts_by_labels(State state, Py_ssize_t f) except -1
@cython.locals(categories=CategoryTable, total=double, j=Py_ssize_t)
cdef double _total(State state, Py_ssize_t f, Py_ssize_t column) noexcept
