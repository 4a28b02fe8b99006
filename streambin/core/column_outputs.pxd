cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.groups cimport Group, Groups
from streambin.core.measures cimport filling, mean_target, weight_of_evidence
from streambin.core.outputs cimport code_of
from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double INF
cdef Py_ssize_t IDENTIFIER

@cython.final
cdef class ColumnOutputs:
    cdef State state
    cdef readonly dict lines, passing
    cdef dict index
    cdef object table
    cdef readonly Py_ssize_t rows
    cdef Py_ssize_t start
    cdef bint numbered, ordinal, woe, mean, fills, live, as_text
    cdef Py_ssize_t[::1] done, run_lines
    cdef int[::1] entries
    cdef int[:, ::1] whole_numbers
    cdef double[:, ::1] doubles

    @cython.locals(state=State, i=Py_ssize_t, f=Py_ssize_t)
    cpdef void bin_now(self, object name, Py_ssize_t stop, bint categorical)
    @cython.locals(i=Py_ssize_t)
    cpdef void pass_through(self, object name, Py_ssize_t stop)
    @cython.locals(k=Py_ssize_t, f=Py_ssize_t, i=Py_ssize_t, b=Py_ssize_t, x=double)
    cdef void before_row(self, Row row, Py_ssize_t r) noexcept nogil
    @cython.locals(state=State, groups=Groups, group=Group, k=Py_ssize_t, f=Py_ssize_t, i=Py_ssize_t)
    cdef void bin_row(self, object key, Row row, Py_ssize_t r)
    @cython.locals(
        state=State, groups=Groups, group=Group, r=Py_ssize_t, f=Py_ssize_t, i=Py_ssize_t, values='const double[:]')
    cpdef void bin_by_groups(self, object name, list keys, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(own=Py_ssize_t)
    cdef bint _put_own(self, Groups groups, Group group, Py_ssize_t f, Py_ssize_t i, Py_ssize_t r, double x) except -1
    @cython.locals(b=Py_ssize_t)
    cdef void _put(self, State state, Py_ssize_t f, Py_ssize_t i, Py_ssize_t r, double x)
    @cython.locals(i=Py_ssize_t, f=Py_ssize_t)
    cpdef void catch_up(self, object name, Py_ssize_t stop)
    @cython.locals(start=Py_ssize_t, b=Py_ssize_t, values='const double[:]')
    cdef void _fill(self, State state, Py_ssize_t f, Py_ssize_t i, Py_ssize_t stop, bint skip_missing)

@cython.locals(size=Py_ssize_t, b=Py_ssize_t, k=Py_ssize_t)
cdef void _number_bins(BinTable bins, Py_ssize_t f, bint ordinal, int[::1] entries) noexcept
@cython.locals(cuts='double[::1]', size=Py_ssize_t, steps=Py_ssize_t, b=Py_ssize_t, r=Py_ssize_t, k=Py_ssize_t, special=double)
cpdef void look_up(BinTable bins, Py_ssize_t f, const int[::1] entries, const double[:] values, int[::1] out)
@cython.locals(half=Py_ssize_t, r=Py_ssize_t, j=Py_ssize_t, x=double)
cdef inline void _search(
    double[::1] cuts, Py_ssize_t steps, const int[::1] entries, int missing, const double[:] values, int[::1] out) noexcept nogil
