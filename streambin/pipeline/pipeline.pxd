cimport cython

from streambin.pipeline.waiting cimport Line, Waiting

cdef class Pipeline:
    cdef readonly object model, discretizer, scores, time
    cdef readonly Waiting waiting
    cdef readonly bint predicts
    cdef public bint frozen, quiet
    cdef public list steps
    cdef object _predict, _view
    cdef set _said

    cpdef object take(self, dict x, object y, object key)
    @cython.locals(waiting=Waiting, place=object, data=object)
    cpdef object enter(self, dict x, object y, object key, object guess, object time)
    @cython.locals(waiting=Waiting)
    cpdef label(self, str key, object y)
    cdef _learn(self, dict x, object y, object guess)
    cdef bint _learn_early(self, Waiting waiting, str key, dict x, object guess) except -1
    cdef _advance(self, Waiting waiting, object time)
    @cython.locals(rows=Line, labels=Line, number=double, stamp=double)
    cdef _expire(self, Waiting waiting)
    cdef _give_up(self, Waiting waiting, str key)
