cimport cython
from libc cimport math

from streambin.core.measures cimport is_neutral
from streambin.core.refreshing cimport settle
from streambin.core.state cimport State

cdef double TINY

@cython.locals(f=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, score=double, top=double, total=double, scores=list, mixing=bint)
cpdef dict posterior(State state, object x, double alpha, object categories, object view, bint steady=*)
cpdef double log_likelihood(State state, Py_ssize_t f, Py_ssize_t b, Py_ssize_t c, double alpha) noexcept
cpdef double log_prior(State state, Py_ssize_t c) noexcept
cpdef dict unbinned(State state, object x)
