cimport cython
from libc cimport math

from streambin.core cimport group_keys
from streambin.core.column_outputs cimport ColumnOutputs
from streambin.core.groups cimport Group, Groups
from streambin.core.learning cimport count_row, expect_category, meet_target, read_row, tidy
from streambin.core.refreshing cimport settle
from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double LIGHTEST, HEAVIEST, NAN
cdef Py_ssize_t IDENTIFIER, BLOCK_ROWS

cpdef void learn_row(State state, object x, object y, object w)
@cython.locals(weight=double, groups=Groups)
cpdef void learn_keyed_row(State state, object key, object x, object y, object w)
@cython.locals(
    groups=Groups, row=Row, n=Py_ssize_t, i=Py_ssize_t, r=Py_ssize_t, first=Py_ssize_t, stop=Py_ssize_t,
    block='const double[:, ::1]')
cpdef void learn_run(
    State state, list keys, list slots, list lines, Py_ssize_t[::1] labels, double[::1] targets,
    const double[:] weights, const double[:] times, ColumnOutputs outputs, Py_ssize_t start)
@cython.locals(group=Group)
cdef void _learn(State state, Groups groups, object key, double weight, double time)
cdef void _count(State state, Groups groups, Group group, object key, double weight, double time) noexcept
@cython.locals(group=Group)
cdef Group _prepared(State state, Groups groups, object key)
@cython.locals(shared=State, row=Row, own=Row, n=Py_ssize_t, i=Py_ssize_t, f=Py_ssize_t, slot=Py_ssize_t, has_categories=bint)
cdef bint _copy_row(State state, Groups groups, Group group) except -1
@cython.locals(key=double)
cdef void _expect(State state, State shared, Py_ssize_t slot, double spelt_key)
@cython.locals(row=Row, i=Py_ssize_t, f=Py_ssize_t)
cdef Group _admitted(State state, Groups groups, object key, Group group)
