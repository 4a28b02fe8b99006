cimport cython

from streambin.core.present cimport Present
from streambin.core.state cimport State
from streambin.pipeline.waiting_store cimport KeyedQueue, WaitingStore

cdef double NAN, INF

@cython.final
cdef class Pipeline:
    cdef readonly object model, discretizer, scores, transform
    cdef readonly WaitingStore waiting
    cdef readonly bint predicts, is_plain
    cdef public bint frozen, quiet
    cdef public list steps
    cdef object _learn, _predict, _view, _time_field
    cdef State _state
    cdef set _said

    cpdef object predict(self, dict x)
    cpdef learn(self, dict x, object y, object guess=*, object w=*)
    cpdef object take_row(self, dict x, object y, object key, object w=*)
    @cython.locals(waiting=WaitingStore)
    cpdef take_label(self, str key, object y)
    @cython.locals(waiting=WaitingStore, present=Present, place=object, data=object)
    cpdef object enter(self, dict x, object y, object key, object guess, object time, object w=*)
    cdef _match(self, WaitingStore waiting, str key, object y)
    cdef _learn_late(self, WaitingStore waiting, str key, dict x, object y, object guess, object w)
    cdef tuple _pack_row(self, WaitingStore waiting, dict x, object y, object guess, object w)
    cdef tuple _learn_or_pack(self, WaitingStore waiting, dict x, object y, object guess, object w)
    cdef tuple _meet_early_label(self, WaitingStore waiting, str key, dict x, object guess, object w)
    cdef Present _present(self, WaitingStore waiting)
    cdef _advance(self, WaitingStore waiting, Present present, object time, bint is_learned)
    @cython.locals(rows=KeyedQueue, labels=KeyedQueue, number=double, stamp=double)
    cdef _expire(self, WaitingStore waiting)
    cdef _end_wait(self, WaitingStore waiting, str key, bint is_over)

cdef bint _has_text(dict x) except -1
