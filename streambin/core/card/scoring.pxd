cimport cython

from streambin.core.card.weights cimport Card
from streambin.core.refreshing cimport settle
from streambin.core.state cimport State

cdef double STEPS

@cython.final
cdef class Scorer:
    cdef readonly object follower
    cdef readonly Card card
    cdef readonly State bins, words
    cdef object teach_bins, teach_words, owed, sizes, tables, checksum
    cdef dict passing
    cdef Py_ssize_t strangers, refreshes

    cpdef void settle(self)
    @cython.locals(bins=State)
    cdef object _sizes(self)
    cdef void _follow(self, bint renamed, bint trends)
    @cython.locals(card=Card, state=State, f=Py_ssize_t, g=Py_ssize_t, b=Py_ssize_t, numbers_only=bint)
    cpdef void read(self, object x)
    cpdef bint is_word(self, object name, object value) except -1
    @cython.locals(card=Card, c=Py_ssize_t)
    cpdef dict predict(self, object x)
    @cython.locals(card=Card, at=Py_ssize_t, h=Py_ssize_t, steps='Py_ssize_t[::1]')
    cpdef bytes note(self, object x)
    cdef object _checksum(self, Py_ssize_t size, Py_ssize_t n)
    @cython.locals(present=Py_ssize_t)
    cdef Py_ssize_t _present(self, Py_ssize_t size) noexcept
    @cython.locals(card=Card, size=Py_ssize_t, n=Py_ssize_t, present=Py_ssize_t)
    cdef bint _fits(self, object note) except -1
    @cython.locals(card=Card, at=Py_ssize_t, size=Py_ssize_t, n=Py_ssize_t, h=Py_ssize_t)
    cdef void _recall(self, bytes note)
    @cython.locals(weight=double)
    cpdef void learn(self, object x, object y, object w, object note)
    @cython.locals(c=Py_ssize_t)
    cdef void _finish(self)
