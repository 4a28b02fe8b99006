cimport cython
from libc cimport math

from streambin.core.categories cimport CategoryTable
from streambin.core.state cimport State

cdef Py_ssize_t SLOW, FAST
cdef double LEAST_MOVE, SURE, ENOUGH, DESERTED, LEAST

@cython.locals(k=Py_ssize_t, target=Py_ssize_t, source=Py_ssize_t, factor=double, table=CategoryTable, j=Py_ssize_t)
cpdef void follow(State state, Py_ssize_t f)
@cython.locals(least=double)
cdef void _empty_deserted(State state, Py_ssize_t f) noexcept
cdef double _kept(double count) noexcept
cdef inline Py_ssize_t _size(State state, Py_ssize_t f) noexcept
@cython.locals(count=double)
cdef inline double _count(State state, Py_ssize_t f, Py_ssize_t j, Py_ssize_t column) noexcept
@cython.locals(total=double)
cdef double _held(State state, Py_ssize_t f, Py_ssize_t column) noexcept
cdef double _rows(State state, Py_ssize_t f, Py_ssize_t column) noexcept
@cython.locals(c=Py_ssize_t)
cdef bint _is_labelled(State state, Py_ssize_t f) noexcept
@cython.locals(common=Py_ssize_t)
cdef bint _holds_enough(State state, Py_ssize_t f) noexcept
@cython.locals(first=Py_ssize_t, stop=Py_ssize_t, c=Py_ssize_t, bound=double, gap=double)
cdef bint _has_moved(State state, Py_ssize_t f, Py_ssize_t k) noexcept
