cimport cython
from libc cimport math

from streambin.core.layout cimport Layout
from streambin.core.row cimport Row, search

cdef double INF, LARGEST, HEAVY, RARE, LIFT, MOST_BOOST, RARE_CLUSTER, CALM, FOCUS, NEAR
cdef Py_ssize_t MOST_CLASSES, MOST_FOCI

@cython.final
cdef class CentroidTable:
    cdef readonly Py_ssize_t capacity, width
    cdef double cap, calm_until
    cdef Py_ssize_t n_rare, n_foci
    cdef double[:, :, ::1] foci
    cdef Py_ssize_t[::1] rare
    cdef double[::1] boosts
    cdef readonly Py_ssize_t[::1] size
    cdef readonly double[::1] total, low, high
    cdef readonly double[:, ::1] means
    cdef double[::1] flat_means, flat_counts
    cdef readonly double[:, :, ::1] counts

    @cython.locals(n=Py_ssize_t, k=Py_ssize_t, near=double, area=double)
    cpdef void focus(self, Py_ssize_t f, tuple quantiles)
    cdef inline bint _is_focused(self, Py_ssize_t f) noexcept nogil
    @cython.locals(k=Py_ssize_t, density=double, start=double, stop=double, distance=double)
    cdef inline double _density(self, Py_ssize_t f, double below, double weight) noexcept nogil
    @cython.locals(k=Py_ssize_t, below=double)
    cdef inline double _weight_below(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    cpdef double most_share(self, Py_ssize_t f) noexcept nogil
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t, left=Py_ssize_t, held=double, total=double)
    cdef void learn(self, Row row) noexcept nogil
    @cython.locals(j=Py_ssize_t, behind=Py_ssize_t, apart=bint, step=double, held=double, load=double)
    cdef inline void _learn_value(self, Row row, Py_ssize_t i) noexcept nogil
    @cython.locals(present=Py_ssize_t, labelled=double, added=double, least=double, boost=double, rarity=double)
    cpdef void find_rare(self, double[::1] totals, Layout layout) noexcept nogil
    @cython.locals(k=Py_ssize_t)
    cdef void note_rare(self, double[:, ::1] notes, Py_ssize_t r) noexcept nogil
    @cython.locals(k=Py_ssize_t)
    cdef void recall_rare(self, double[:, ::1] notes, Py_ssize_t r) noexcept nogil
    @cython.locals(twin=CentroidTable)
    cdef CentroidTable twin(self)
    @cython.locals(bonus=double)
    cdef inline double _bonus(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    @cython.locals(outlier=bint, low_gap=double, high_gap=double)
    cdef inline bint _is_outlier(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(j=Py_ssize_t, free=Py_ssize_t)
    cdef Py_ssize_t _insert(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(best=Py_ssize_t, j=Py_ssize_t, weight=double, cost=double, least=double, limit=double)
    cdef Py_ssize_t _cheapest_pair(self, Py_ssize_t f) noexcept nogil
    @cython.locals(best=Py_ssize_t, j=Py_ssize_t, weight=double, load=double, least=double, below=double)
    cdef Py_ssize_t _coarsest_pair(self, Py_ssize_t f) noexcept nogil
    @cython.locals(weight=double)
    cdef inline double _pair_weight(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    cdef void _blend(self, Py_ssize_t f, Py_ssize_t j) noexcept nogil
    cdef inline void _add(self, Py_ssize_t f, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    @cython.locals(j=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t)
    cdef void _shift(self, Py_ssize_t f, Py_ssize_t free, Py_ssize_t wanted) noexcept nogil
    cdef void _fold(self, Py_ssize_t f, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    @cython.locals(pooled=CentroidTable)
    cpdef void absorb(self, Py_ssize_t f, object means, object counts)
    @cython.locals(j=Py_ssize_t, neighbour=Py_ssize_t)
    cpdef void drop_faded(self, Py_ssize_t f)
    cpdef double mean(self, Py_ssize_t f) noexcept nogil
    @cython.locals(j=Py_ssize_t, mean=double, weight=double, held=double)
    cdef double mean_of(self, Py_ssize_t f, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    @cython.locals(n=Py_ssize_t, c=Py_ssize_t)
    cdef Py_ssize_t classes_of(self, Py_ssize_t f, Layout layout, Py_ssize_t[::1] columns) noexcept
    @cython.locals(line='double[::1]', n=Py_ssize_t, f=Py_ssize_t, j=Py_ssize_t)
    cpdef object listed(self, list slots)
    @cython.locals(c=Py_ssize_t, columns='Py_ssize_t[::1]', cells='double[:, ::1]')
    cpdef object summary(self, Py_ssize_t f, Layout layout)

cdef class Cutter:
    cdef double[::1] cuts
    cdef Py_ssize_t ready

    cdef Py_ssize_t cut(
        self, CentroidTable table, Py_ssize_t f, Py_ssize_t following, Layout layout, Py_ssize_t max_bins) except -2

cpdef double blend(double a, double b, double share) noexcept nogil
