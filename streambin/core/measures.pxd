cimport cython
from libc cimport math

from streambin.core.state cimport State

cdef Py_ssize_t TARGET_WEIGHT, TARGET_SUM, LEAST_EVENTS
cdef double NEARLY

@cython.locals(
    c=Py_ssize_t, k=Py_ssize_t, column=Py_ssize_t, events=double, others=double, all_events=double, all_others=double,
    extra=double, whole=double)
cpdef (double, double) shares(State state, Py_ssize_t f, Py_ssize_t b) noexcept nogil
@cython.locals(c=Py_ssize_t, least=double, others=double, events=double, neutral=bint)
cpdef bint is_neutral(State state, Py_ssize_t f, Py_ssize_t b) noexcept nogil
@cython.locals(others=double, events=double)
cpdef double weight_of_evidence(State state, Py_ssize_t f, Py_ssize_t b) noexcept nogil
@cython.locals(weight=double, total=double, count=double, c=Py_ssize_t)
cpdef double mean_target(State state, Py_ssize_t f, Py_ssize_t b) noexcept nogil
cpdef double filling(State state, Py_ssize_t f) noexcept nogil
@cython.locals(count=double)
cdef inline double _count(State state, Py_ssize_t f, Py_ssize_t b, Py_ssize_t column) noexcept nogil
cdef inline Py_ssize_t _n_classes(State state) noexcept nogil
