cimport cython
from libc cimport math

from streambin.scorecard.card cimport Card
from streambin.core.categories cimport CategoryTable
from streambin.core.row cimport search
from streambin.core.state cimport State

cdef double INF, LARGEST

@cython.locals(b=Py_ssize_t, j=Py_ssize_t, near=double, upper=double)
cpdef double blurred(State state, Py_ssize_t g, double x) noexcept
@cython.locals(
    table=CategoryTable, j=Py_ssize_t, c=Py_ssize_t, theirs=Py_ssize_t,
    own=double, count=double, with_row=Py_ssize_t, without=Py_ssize_t)
cpdef void hold_out(Card card, Py_ssize_t f, State state, Py_ssize_t g, Py_ssize_t label, double weight)
@cython.locals(best=Py_ssize_t, b=Py_ssize_t, c=Py_ssize_t, most=double, likelihood=double, share=double)
cdef Py_ssize_t _likeliest_group(Card card, Py_ssize_t f) noexcept
