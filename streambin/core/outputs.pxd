cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.refreshing cimport settle
from streambin.core.measures cimport mean_target, weight_of_evidence
from streambin.core.state cimport State

cdef Py_ssize_t BLOCK

@cython.locals(f=Py_ssize_t, b=Py_ssize_t, woe=bint, onehot=bint, live=bint, plain=bint, numbers_only=bint, out=dict, known=list)
cpdef dict transform_row(State state, object x)
@cython.locals(size=Py_ssize_t, b=Py_ssize_t)
cpdef list codes(State state, object name)
cdef object _live_code(State state, Py_ssize_t f, Py_ssize_t b)
@cython.locals(start=Py_ssize_t, stop=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t, i=Py_ssize_t)
cpdef void look_up(const double[::1] cuts, const int[::1] table, const double[:] values, int[::1] out) noexcept
