cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.learning cimport settle
from streambin.core.state cimport State

cdef double SMOOTHING
cdef Py_ssize_t BLOCK

@cython.locals(x_value=double, f=Py_ssize_t, b=Py_ssize_t, woe=bint, onehot=bint, out=dict, known=list)
cpdef dict transform_row(State state, object x)
@cython.locals(n=Py_ssize_t, b=Py_ssize_t)
cpdef list codes(State state, object name)
cpdef double weight_of_evidence(State state, Py_ssize_t f, Py_ssize_t b) noexcept
cpdef double class_share(State state, Py_ssize_t f, Py_ssize_t b, Py_ssize_t c) noexcept
@cython.locals(start=Py_ssize_t, stop=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t, i=Py_ssize_t)
cpdef void look_up(const double[::1] cuts, const int[::1] table, const double[:] values, int[::1] out) noexcept
