cimport cython

from streambin.core.bins cimport BinTable
from streambin.core.centroids cimport CentroidTable, Cutter
from streambin.core.clock cimport Clock
from streambin.core.layout cimport Layout
from streambin.core.locks cimport Lock
from streambin.core.auto_halflife cimport Memories
from streambin.core.row cimport Row
from streambin.core.values cimport as_number

@cython.final
cdef class Inbox:
    cdef public Py_ssize_t news
    cdef object __weakref__

@cython.final
cdef class State:
    cdef public object settings
    cdef readonly Lock lock
    cdef readonly object time
    cdef readonly frozenset chosen, reserved
    cdef readonly tuple by
    cdef public object groups
    cdef readonly Layout layout
    cdef readonly Clock clock
    cdef readonly Memories memories
    cdef readonly CentroidTable centroids
    cdef public BinTable bins
    cdef Row row
    cdef Cutter cutter
    cdef readonly dict slots, classes
    cdef readonly list names, codes, inboxes
    cdef readonly set text, warned
    cdef readonly Py_ssize_t[::1] seen, due, moving, mature
    cdef readonly double[::1] totals
    cdef public Py_ssize_t rows, refreshes, restored_at
    cdef readonly Py_ssize_t event
    cdef public bint unsettled, sturdy, holds_groups
    cdef readonly bint protective, expecting
    cdef public list first_targets
    cdef public dict owed, category_names
    cdef public object strangers, marks, blanks

    @cython.locals(inbox=Inbox)
    cpdef void tell(self, Py_ssize_t news)
    cpdef object read(self, object name, object value)
    cdef object category(self, object name, object value)
    cdef list in_order(self)
    @cython.locals(found=Py_ssize_t, c=Py_ssize_t)
    cpdef bint knows_two_classes(self) except -1
    cpdef bint is_time(self, object name) except -1
    cpdef bint is_reserved(self, object name) except -1
    cpdef bint is_categorical(self, object name, object value) except -1
    @cython.locals(f=Py_ssize_t, k=Py_ssize_t)
    cpdef void admit(self, object numeric, object text, object labels, object categorical=*)
    cpdef void move_origin(self, list first, double origin, list sums)
    cpdef void become(self, State other)
