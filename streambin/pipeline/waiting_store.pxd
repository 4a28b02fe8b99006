cimport cython

from streambin.core.present cimport Present

@cython.locals(n=Py_ssize_t)
cdef bint _has_names(dict x, tuple shape) except -1
cdef bint _are_numbers(dict x) except -1

cdef class OldestFirst:
    cdef readonly dict entries
    cdef list _front
    cdef set _gone

    cdef object oldest(self)
    cdef object remove(self, str key)

cdef class KeyedQueue(OldestFirst):
    cdef public long long room
    cdef Py_ssize_t _most, _entry_bytes
    cdef double _number, _stamp

    cdef add(self, str key, object number, object stamp, bytes data)
    @cython.locals(entry=tuple, data=bytes)
    cdef object remove(self, str key)
    @cython.locals(entry=tuple)
    cdef bytes data(self, str key)
    @cython.locals(entry=tuple)
    cdef replace(self, str key, bytes data)
    cdef bint is_crowded(self) except -1
    @cython.locals(entry=tuple)
    cdef object overdue(self, double number, double stamp)
    @cython.locals(entry=tuple)
    cdef restamp(self, object first, object stamp)

cdef class WaitingStore:
    cdef public object counts, now
    cdef public long long seen
    cdef readonly KeyedQueue rows, labels
    cdef readonly OldestFirst done
    cdef readonly list shapes, _by_shape, _blanks
    cdef readonly object _by_name
    cdef dict _places
    cdef tuple _last_shape
    cdef Py_ssize_t _remembered
    cdef object _last_place, _pack, _pack_numbers, _unpack
    # `Waiting` sets these, and the pipeline reads them for each row.
    cdef public object wait, unlabelled
    cdef public Present present
    cdef public long long asked

    cdef object place_of(self, dict x)
    cdef bytes encode(self, object place, dict x, object guess, object y, object w)
    cdef add(self, str key, dict x, object place, bytes data)
    cdef double waited(self, str key)
    cdef tuple read(self, str key)
    @cython.locals(shape=tuple, cells=list, x=dict, n=Py_ssize_t)
    cpdef tuple decode(self, bytes data)
    @cython.locals(items=list)
    cdef list _items(self, bytes data)
    cdef remove(self, str key, object place, dict x)
    cdef _count(self, object place, object x, int step)
    cpdef _count_restored(self)
    cdef remember(self, str key, bint labelled)
