cimport cython
from libc cimport math

from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double LIGHTEST, HEAVIEST, NAN

@cython.locals(weight=double)
cpdef void learn_row(State state, object x, object y, object w)
@cython.locals(plain=bint)
cdef bint _read_label(State state, Row row, object y) except -1
@cython.locals(n=Py_ssize_t, number=double)
cdef bint _gather(State state, Row row, object x) except -1
@cython.locals(
    n=Py_ssize_t, r=Py_ssize_t, f=Py_ssize_t, first=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t, pending=bint,
    all_bins=bint, block='const double[:, ::1]', values='const double[::1]', targets='double[::1]',
    amounts='double[:, ::1]', columns='Py_ssize_t[:, ::1]', classes='Py_ssize_t[::1]', counted='Py_ssize_t[::1]',
    places='Py_ssize_t[::1]')
cpdef void learn_lines(State state, Py_ssize_t[::1] slots, list lines, list labels, const double[:] weights)
@cython.locals(pending=bint, i=Py_ssize_t)
cdef bint _step(State state, Row row) noexcept nogil
@cython.locals(live=Py_ssize_t, quota=Py_ssize_t, rank=Py_ssize_t, f=Py_ssize_t)
cdef dict _take_due(State state, Row row)
cdef void _catch_up(State state, dict due)
@cython.locals(previous=double, cut=double, cuts=list)
cpdef void refresh(State state, Py_ssize_t f, Py_ssize_t least_wait=*)
cpdef object next_refresh(State state, Py_ssize_t f, Py_ssize_t least_wait)
