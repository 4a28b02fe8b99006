cimport cython
from libc cimport math

from streambin.core.state cimport State

@cython.locals(c=Py_ssize_t, column=Py_ssize_t, events=double, others=double, all_events=double, all_others=double, extra=double)
cpdef (double, double) shares(State state, Py_ssize_t f, Py_ssize_t b) noexcept
@cython.locals(others=double, events=double)
cpdef double weight_of_evidence(State state, Py_ssize_t f, Py_ssize_t b) noexcept
@cython.locals(weight=double, total=double, c=Py_ssize_t)
cpdef double mean_target(State state, Py_ssize_t f, Py_ssize_t b) noexcept
