cimport cython

from streambin.core.auto_halflife cimport Memories
from streambin.core.bins cimport BinTable
from streambin.core.centroids cimport CentroidTable
from streambin.core.clock cimport Clock
from streambin.core.layout cimport Layout
from streambin.core.refreshing cimport settle
from streambin.core.row cimport prefetch
from streambin.core.state cimport State

cdef double NAN
cdef Py_ssize_t IDENTIFIER, FETCHED, A_LINE

@cython.final
@cython.no_gc
cdef class Group:
    cdef readonly Py_ssize_t line, first, in_line
    cdef public Py_ssize_t rows, refreshes, last_row, revision
    cdef readonly dict slots
    cdef readonly Clock clock
    cdef readonly Memories memories
    cdef readonly object key
    cdef public list first_targets
    cdef public double origin
    cdef public object packed

    cpdef void take_reading(self, Group other)

@cython.final
cdef class Groups:
    cdef readonly State shared
    cdef readonly dict by_key, changed
    cdef Group selected, fetched
    cdef bint is_learning
    cdef readonly double[:, ::1] totals, scales
    cdef readonly double[:, :, ::1] weights
    cdef Py_ssize_t key_numbers
    cdef public Py_ssize_t revision, rows_without_key, rows_past_limit

    @cython.locals(group=Group)
    cdef Group find(self, object key)
    @cython.locals(group=Group)
    cdef Group find_to_bin(self, object key)
    @cython.locals(bins=BinTable, f=Py_ssize_t)
    cdef void _fetch_to_bin(self, Group group) noexcept
    @cython.locals(shared=State, bins=BinTable, centroids=CentroidTable, g=Py_ssize_t, f=Py_ssize_t, j=Py_ssize_t)
    cdef void _fetch_to_learn(self, Group group) noexcept
    @cython.locals(shared=State, layout=Layout, g=Py_ssize_t, c=Py_ssize_t, k=Py_ssize_t)
    cpdef State select(self, State pooled, Group group)
    @cython.locals(shared=State, group=Group, layout=Layout, g=Py_ssize_t, c=Py_ssize_t, k=Py_ssize_t)
    cpdef void put_down(self)
    cpdef void note_change(self, Group group)
    cdef inline bint _lags(self, State pooled) noexcept
    cpdef void follow(self, State pooled)
    cpdef void reserve(self, State pooled, Py_ssize_t groups)
    @cython.locals(shared=State, group=Group, size=Py_ssize_t)
    cpdef Group add(self, State pooled, object key)
    @cython.locals(f=Py_ssize_t, names=list)
    cpdef Py_ssize_t slot(self, Group group, object name, Py_ssize_t pooled_slot) except -2
    @cython.locals(first=Py_ssize_t, n=Py_ssize_t)
    cpdef void line_up(self, Group group)
    @cython.locals(f=Py_ssize_t, shared=State)
    cpdef Py_ssize_t own_slot(self, Group group, object name, Py_ssize_t pooled_slot) except -2
    cpdef bint has_room(self, State pooled, list new_keys, Py_ssize_t new_slots) except -1
