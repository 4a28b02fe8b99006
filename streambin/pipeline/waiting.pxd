cimport cython

from streambin.core.present cimport Present

cdef class KeyedQueue:
    cdef readonly object entries
    cdef readonly long long room
    cdef double _number, _stamp

    cpdef add(self, str key, tuple entry)
    @cython.locals(data=bytes)
    cpdef bytes remove(self, str key)
    cpdef bint is_crowded(self) except -1
    cpdef object overdue(self, double number, double stamp)

cdef class Waiting:
    cdef public object wait, counts, unlabelled, seen, asked, done, edits
    cdef public Present present
    cdef public double now
    cdef public KeyedQueue rows, labels
    cdef public list shapes, _by_shape
    cdef public dict _places
    cdef public object _by_name, _packer, _unpacker

    cpdef object place_of(self, dict x)
    cpdef bytes encode(self, object place, dict x, object guess, object y, object w=*)
    cpdef add(self, str key, dict x, object place, bytes data)
    cpdef double waited(self, str key)
    cpdef tuple read(self, str key)
    @cython.locals(shape=tuple)
    cpdef tuple decode(self, bytes data)
    cpdef remove(self, str key, object place, dict x)
    cpdef _count(self, object place, dict x, int step)
    cpdef remember(self, str key, bint labelled)
