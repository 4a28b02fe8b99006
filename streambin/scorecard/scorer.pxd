cimport cython

from streambin.scorecard.backlog cimport Backlog
from streambin.scorecard.kept_values cimport blurred, hold_out
from streambin.scorecard.mover cimport Mover
from streambin.scorecard.shares cimport ClassShares
from streambin.scorecard.card cimport Card
from streambin.core.measures cimport is_neutral
from streambin.core.refreshing cimport settle
from streambin.core.state cimport Inbox, State

cdef double MIN_WEIGHT, ABSENT, LARGEST
cdef Py_ssize_t MOST_STEPS, NEW_BINS, NEW_NAMES, NEW_TABLES

@cython.final
cdef class Scorer:
    cdef readonly object builder
    cdef public Card card
    cdef readonly State bins, words
    cdef Inbox bins_inbox, words_inbox
    cdef object owed
    cdef Mover mover
    cdef dict passing
    cdef list codes, undecided
    cdef Py_ssize_t[::1] card_slots, homes, home_slots
    cdef Py_ssize_t strangers, unqueued
    cdef double unqueued_weight

    cpdef void settle(self)
    cdef void _settle_states(self)
    @cython.locals(news=Py_ssize_t)
    cdef void _follow_news(self)
    @cython.locals(card=Card, state=State, f=Py_ssize_t)
    cdef void _follow_bins(self)
    @cython.locals(card=Card, f=Py_ssize_t, g=Py_ssize_t)
    cdef void _follow_tables(self)
    cdef bint _takes_numbers(self, object name) except -1
    @cython.locals(
        card=Card, bins=State, f=Py_ssize_t, g=Py_ssize_t, guess=Py_ssize_t, names=list,
        numbers_only=bint)
    cpdef void read(self, object x)
    @cython.locals(b=Py_ssize_t)
    cdef inline void _place(self, Py_ssize_t f, State state, Py_ssize_t g, double number) noexcept
    cpdef bint is_word(self, object name, object value) except -1
    @cython.locals(card=Card, c=Py_ssize_t, chances=dict)
    cpdef dict predict(self, object x, bint steady)
    @cython.locals(weight=double, is_plain=bint)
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

cdef void _teach(State state, object x, object y, object weight)
