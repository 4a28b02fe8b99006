cimport cython

from streambin.pipeline.pipeline cimport Pipeline
from streambin.schema.cells cimport is_tidy_key, take_numbers

@cython.final
cdef class UsualMessages:
    cdef readonly Py_ssize_t labels
    cdef Pipeline _pipeline
    cdef dict _waiting, _suspects, _classes
    cdef set _numeric, _unread
    cdef bint _may_lack_key
    cdef object _reader, _screen, _recent, _key, _target

    cpdef object take(self, object messages, list outputs)
    cdef bint _are_unread(self, list names) except -1
    cdef bint _take(self, object message, dict record, list outputs) except -1
    cdef bint _take_label(self, str key, object value, object cells) except -1
