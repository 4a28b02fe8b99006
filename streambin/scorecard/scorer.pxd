cimport cython

from streambin.scorecard.backlog cimport Backlog
from streambin.scorecard.kept_values cimport blurred, hold_out
from streambin.scorecard.mover cimport Mover
from streambin.scorecard.shares cimport ClassShares
from streambin.scorecard.card cimport Card
from streambin.core.refreshing cimport settle
from streambin.core.state cimport State

cdef double LIGHTEST, LACKING, LARGEST
cdef Py_ssize_t MOST_STEPS

@cython.final
cdef class Scorer:
    cdef readonly object follower
    cdef public Card card
    cdef readonly State bins, words
    cdef object teach_bins, teach_words, owed, tables, word_tables
    cdef Mover mover
    cdef dict passing
    cdef list codes
    cdef Py_ssize_t[::1] own, homes, sources
    cdef Py_ssize_t strangers, names, kinds, refreshes, unqueued
    cdef double unqueued_weight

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
    @cython.locals(card=Card, c=Py_ssize_t, chances=dict)
    cpdef dict predict(self, object x, bint steady)
    @cython.locals(weight=double, new=bint)
    cpdef void learn(self, object x, object y, object w)
    @cython.locals(c=Py_ssize_t, rows=Py_ssize_t, word_rows=Py_ssize_t, weight=double)
    cdef void _finish(self)
    @cython.locals(card=Card)
    cdef double _bounded(self, Py_ssize_t label, double weight) except -1
    @cython.locals(
        card=Card, backlog=Backlog, shares=ClassShares, arrived=Py_ssize_t, label=Py_ssize_t, r=Py_ssize_t, f=Py_ssize_t,
        state=State, value=double)
    cdef void _queue_and_step(self)
    cpdef void become(self, Scorer other)


@cython.locals(checksum=Py_ssize_t, g=Py_ssize_t)
cdef Py_ssize_t _kinds(State state) except -1
