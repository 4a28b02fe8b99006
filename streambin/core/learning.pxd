cimport cython
from libc cimport math

from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double RESCALE_AT, LIGHTEST, HEAVIEST

@cython.locals(weight=double, column=Py_ssize_t)
cpdef void learn_row(State state, object x, object y, object w)
@cython.locals(n=Py_ssize_t, number=double)
cdef bint _gather(State state, Row row, object x) except -1
@cython.locals(
    n=Py_ssize_t, r=Py_ssize_t, f=Py_ssize_t, first=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t,
    pending=bint, rescaling=bint, finite_too=bint, block='const double[:, ::1]', values='const double[::1]',
    scaled='double[::1]', columns='Py_ssize_t[::1]', counted='Py_ssize_t[::1]', places='Py_ssize_t[::1]')
cpdef void learn_lines(State state, Py_ssize_t[::1] slots, list lines, list labels, const double[:] weights)
cdef Py_ssize_t _column(State state, object y) except -2
@cython.locals(pending=bint)
cdef bint _step(State state, Row row, double weight) noexcept nogil
@cython.locals(live=Py_ssize_t, quota=Py_ssize_t, rank=Py_ssize_t, f=Py_ssize_t)
cdef dict _take_due(State state, Row row)
cdef void _catch_up(State state, dict due)
@cython.locals(previous=double, cut=double, cuts=list)
cpdef void refresh(State state, Py_ssize_t f, Py_ssize_t least_wait=*)
