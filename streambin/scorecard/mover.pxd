cimport cython

from streambin.scorecard.pairs cimport Pairs
from streambin.scorecard.card cimport Card
from streambin.core.centroids cimport CentroidTable
from streambin.core.state cimport State

cdef double INF, TRACE, ONE_VALUE
cdef Py_ssize_t LIVES, TAKEN, PARTED, BY_CLASS

@cython.final
cdef class Mover:
    cdef readonly Card card
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] old, new, heirs
    cdef double[:, ::1] mass, shares, totals
    cdef double[::1] spare, tops

    @cython.locals(c=Py_ssize_t)
    cpdef void meet(self, Py_ssize_t old, Py_ssize_t new) noexcept
    @cython.locals(k=Py_ssize_t, c=Py_ssize_t)
    cdef void hold(self, State state, Py_ssize_t g, Py_ssize_t j) noexcept
    @cython.locals(c=Py_ssize_t)
    cpdef void link(self, Py_ssize_t old, Py_ssize_t new, double weight) noexcept
    @cython.locals(b=Py_ssize_t, c=Py_ssize_t)
    cpdef void regroup(self, Py_ssize_t f, object shape, double[:, ::1] counts, Py_ssize_t size, double prior)
    @cython.locals(
        card=Card, same=bint, b=Py_ssize_t, old=Py_ssize_t, new=Py_ssize_t, j=Py_ssize_t, old_cut=double, new_cut=double)
    cdef void recut(self, Py_ssize_t f, State state, Py_ssize_t g)
    @cython.locals(
        table=CentroidTable, column=Py_ssize_t, k=Py_ssize_t, j=Py_ssize_t, before=Py_ssize_t, after=Py_ssize_t,
        count=double, low=double, mean=double, high=double)
    cdef void _spread_class(self, State state, Py_ssize_t g, Py_ssize_t c) noexcept
    @cython.locals(given=double, so_far=double, k=Py_ssize_t)
    cdef void _spread(self, Py_ssize_t c, double low, double high, double count) noexcept
    @cython.locals(card=Card, still=bint, k=Py_ssize_t, b=Py_ssize_t, r=Py_ssize_t, step=Py_ssize_t)
    cpdef void move(self, Py_ssize_t f, Py_ssize_t intervals, object shape)
    @cython.locals(still=bint, b=Py_ssize_t, r=Py_ssize_t)
    cdef void _pass_on(self, Py_ssize_t[:, ::1] rows, Py_ssize_t f, Py_ssize_t before) noexcept
    @cython.locals(card=Card, pairs=Pairs, cell=Py_ssize_t, line=Py_ssize_t, start=Py_ssize_t)
    cdef void _carry_pairs(self, Py_ssize_t f, Py_ssize_t before) noexcept
    @cython.locals(n=Py_ssize_t, c=Py_ssize_t, whole=double)
    cdef void _share(self) noexcept
    @cython.locals(to=Py_ssize_t, at=Py_ssize_t)
    cdef inline void _carry(
        self, double[::1] table, Py_ssize_t start, Py_ssize_t step, Py_ssize_t before, Py_ssize_t length,
        Py_ssize_t column) noexcept

@cython.locals(k=Py_ssize_t)
cpdef void unpair(Card card, Py_ssize_t f) noexcept
