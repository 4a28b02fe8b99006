cimport cython
from libc cimport math

from streambin.core.layout cimport Layout
from streambin.core.row cimport Row, search

cdef double INF, LARGEST, HEAVY, RARE, LIFT, NO_KEY
cdef Py_ssize_t MOST_CLASSES

@cython.final
cdef class CentroidTable:
    cdef readonly Py_ssize_t capacity, width
    cdef double cap, calm_until
    cdef Py_ssize_t n_rare
    cdef Py_ssize_t[::1] rare
    cdef double[::1] boosts
    cdef readonly Py_ssize_t[::1] size, repeats
    cdef readonly double[::1] total, low, high
    cdef readonly double[:, ::1] means
    cdef double[::1] flat_means
    cdef readonly double[:, :, ::1] counts

    @cython.locals(j=Py_ssize_t, behind=Py_ssize_t, apart=bint, step=double, held=double, load=double, total=double, any_rare=bint)
    cdef void learn(self, Row row) noexcept nogil
    @cython.locals(present=Py_ssize_t, labelled=double, added=double, least=double, boost=double, rarity=double)
    cpdef void find_rare(self, double[::1] totals, Layout layout) noexcept nogil
    @cython.locals(bonus=double)
    cdef inline double _bonus(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    @cython.locals(known=bint, fits=bint)
    cdef void track(self, Py_ssize_t f, double key, Row row) noexcept nogil
    cdef void untrack(self, Py_ssize_t f, list keys)
    @cython.locals(outlier=bint)
    cdef inline bint _is_outlier(self, Py_ssize_t f, double x) noexcept nogil
    cdef Py_ssize_t _insert(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(cheapest=Py_ssize_t, lightest=Py_ssize_t, weight=double, cost=double, least_cost=double, least_weight=double)
    cdef Py_ssize_t _cheapest_pair(self, Py_ssize_t f) noexcept nogil
    cdef void _join(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    cdef inline void _move(self, Py_ssize_t f, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef void _fold(self, Py_ssize_t f, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    @cython.locals(pooled=CentroidTable)
    cpdef void absorb(self, Py_ssize_t f, object means, object counts)
    cpdef void drop_faded(self, Py_ssize_t f)
    @cython.locals(mean=double, weight=double)
    cpdef double mean(self, Py_ssize_t f) noexcept
    @cython.locals(c=Py_ssize_t, k=Py_ssize_t, cells='double[:, ::1]')
    cpdef object summary(self, Py_ssize_t f, Layout layout)

cpdef double blend(double a, double b, double share) noexcept nogil
