cimport cython

from streambin.core.card.moving cimport Mover
from streambin.core.card.weights cimport Card
from streambin.core.refreshing cimport settle
from streambin.core.state cimport State

cdef double STEPS, LIGHTEST

@cython.final
cdef class Scorer:
    cdef readonly object follower
    cdef readonly Card card
    cdef readonly State bins, words
    cdef object teach_bins, teach_words, owed, tables, word_tables, checksum
    cdef Mover mover
    cdef dict passing
    cdef Py_ssize_t[::1] own
    cdef Py_ssize_t strangers, names, kinds, refreshes

    @cython.locals(bins=State, words=State, names=Py_ssize_t, kinds=Py_ssize_t, renamed=bint, changed=bint, replaced=bint)
    cpdef void settle(self)
    @cython.locals(card=Card, state=State, f=Py_ssize_t, g=Py_ssize_t)
    cdef void _follow(self, bint renamed)
    @cython.locals(
        card=Card, bins=State, f=Py_ssize_t, g=Py_ssize_t, guess=Py_ssize_t, names=list,
        numbers_only=bint, plain=bint)
    cpdef void read(self, object x)
    @cython.locals(b=Py_ssize_t)
    cdef inline void _place(self, Py_ssize_t f, State state, Py_ssize_t g, double number) noexcept
    cpdef bint is_word(self, object name, object value) except -1
    @cython.locals(card=Card, c=Py_ssize_t, line=Py_ssize_t, chances=dict)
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
    @cython.locals(weight=double, new=bint)
    cpdef void learn(self, object x, object y, object w, object note)
    @cython.locals(c=Py_ssize_t, rows=Py_ssize_t, word_rows=Py_ssize_t)
    cdef void _finish(self)

@cython.locals(checksum=Py_ssize_t, g=Py_ssize_t)
cdef Py_ssize_t _kinds(State state) except -1
