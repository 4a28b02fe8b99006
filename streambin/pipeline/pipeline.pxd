cimport cython

from streambin.pipeline.waiting cimport KeyedQueue, Waiting

cdef class Pipeline:
    cdef readonly object model, discretizer, scores
    cdef readonly Waiting waiting
    cdef readonly bint predicts, is_plain
    cdef public bint frozen, quiet
    cdef public list steps
    cdef object _transform, _learn, _predict, _view, _time_field
    cdef set _said

    cpdef object predict(self, dict x)
    cpdef learn(self, dict x, object y, object guess=*)
    cpdef object take_row(self, dict x, object y, object key)
    @cython.locals(waiting=Waiting)
    cpdef take_label(self, str key, object y)
    @cython.locals(waiting=Waiting, place=object, data=object)
    cpdef object enter(self, dict x, object y, object key, object guess, object time)
    cdef bint _learn_with_early_label(self, Waiting waiting, str key, dict x, object guess) except -1
    cdef _advance(self, Waiting waiting, object time)
    @cython.locals(rows=KeyedQueue, labels=KeyedQueue, number=double, stamp=double)
    cdef _expire(self, Waiting waiting)
    cdef _give_up(self, Waiting waiting, str key)
