cimport cython
from libc cimport math

from streambin.core cimport group_keys
from streambin.core.bins cimport BinTable
from streambin.core.groups cimport Group, Groups
from streambin.core.refreshing cimport settle
from streambin.core.measures cimport filling, mean_target, weight_of_evidence
from streambin.core.state cimport State

cdef Py_ssize_t FAR_SLOT, AHEAD

@cython.locals(groups=Groups, group=Group, f=Py_ssize_t, own=Py_ssize_t, guess=Py_ssize_t, by_id=bint, onehot=bint, live=bint, plain=bint, numbers_only=bint, out=dict, names=list)
cpdef dict transform_row(State state, object x)
@cython.locals(b=Py_ssize_t, known=list)
cpdef object code_of(State state, Py_ssize_t f, double number, bint live)
cdef inline bint _turns_categorical(State state, Py_ssize_t f, object name, object value) except -1
@cython.locals(bins=BinTable, blank=State, kept=dict, known=list)
cdef object _before_learning(State state, object name, object value, double number)
@cython.locals(b=Py_ssize_t)
cpdef list codes(State state, object name)
@cython.locals(size=Py_ssize_t, b=Py_ssize_t)
cpdef list ids(State state, Py_ssize_t f)
cdef list _keep_codes(State state, Py_ssize_t f)
cdef object _live_code(State state, Py_ssize_t f, Py_ssize_t b)
