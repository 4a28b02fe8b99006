cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.refreshing cimport settle
from streambin.core.measures cimport mean_target, weight_of_evidence
from streambin.core.state cimport State

@cython.locals(f=Py_ssize_t, b=Py_ssize_t, guess=Py_ssize_t, ids=bint, onehot=bint, live=bint, plain=bint, numbers_only=bint, out=dict, names=list, known=list)
cpdef dict transform_row(State state, object x)
@cython.locals(bins=BinTable, blank=State, kept=dict, known=list)
cdef object _before_learning(State state, object name, object value, double number)
@cython.locals(size=Py_ssize_t, b=Py_ssize_t)
cpdef list codes(State state, object name)
cdef object _live_code(State state, Py_ssize_t f, Py_ssize_t b)
@cython.locals(line='double[::1]', n=Py_ssize_t, steps=Py_ssize_t, b=Py_ssize_t, missing=int)
cpdef void look_up(const double[::1] cuts, const int[::1] table, const double[:] values, int[::1] out)
@cython.locals(half=Py_ssize_t, i=Py_ssize_t, j=Py_ssize_t, x=double)
cdef inline void _look_up(
    double[::1] line, Py_ssize_t steps, const int[::1] table, int missing, const double[:] values, int[::1] out) noexcept nogil
