cimport cython

from streambin.core.present cimport Present
from streambin.core.state cimport State
from streambin.pipeline.waiting cimport KeyedQueue, Waiting

cdef class Pipeline:
    cdef readonly object model, discretizer, scores
    cdef readonly Waiting waiting
    cdef readonly bint predicts, is_plain
    cdef public bint frozen, quiet
    cdef public list steps
    cdef object _transform, _learn, _predict, _view, _time_field
    cdef State _state
    cdef set _said

    cpdef object predict(self, dict x)
    cpdef learn(self, dict x, object y, object guess=*, object w=*)
    cpdef object take_row(self, dict x, object y, object key, object w=*)
    @cython.locals(waiting=Waiting)
    cpdef take_label(self, str key, object y)
    @cython.locals(waiting=Waiting, present=Present, place=object, data=object)
    cpdef object enter(self, dict x, object y, object key, object guess, object time, object w=*)
    cdef _match(self, Waiting waiting, str key, object y)
    cdef _learn_late(self, Waiting waiting, str key, dict x, object y, object guess, object w)
    cdef tuple _pack_row(self, Waiting waiting, dict x, object y, object guess, object w)
    cdef tuple _learn_or_pack(self, Waiting waiting, dict x, object y, object guess, object w)
    cdef Present _present(self, Waiting waiting)
    cdef _advance(self, Waiting waiting, Present present, object time, bint is_learned)
    @cython.locals(rows=KeyedQueue, labels=KeyedQueue, number=double, stamp=double)
    cdef _expire(self, Waiting waiting)
    cdef _end_wait(self, Waiting waiting, str key, bint is_over)
