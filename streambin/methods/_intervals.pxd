cimport cython
from libc cimport math

cdef double TIE, INF, CLEAR, SURELY, TINY
cdef double[::1] SERIES

@cython.locals(node=Py_ssize_t, k=Py_ssize_t, total=double, less=double, steps=double, d=double, square=double, low=double, high=double, entropy=double)
cpdef inline double entropy_of_two(double a, double b) noexcept
@cython.locals(first=double, second=double, gap=double, margins=double, firsts=double, seconds=double, cells=double)
cdef inline bint _gains_less(double a, double b, double c, double d, double gain) noexcept
cpdef double critical(double z, double freedom) noexcept
cpdef double midpoint(double a, double b) noexcept

@cython.final
cdef class MinTree:
    cdef Py_ssize_t leaves
    cdef double[::1] nodes

    @cython.locals(k=Py_ssize_t, level=Py_ssize_t)
    cdef inline void build(self, Py_ssize_t size) noexcept
    @cython.locals(least=double)
    cdef inline double _least_beside(self, Py_ssize_t k) noexcept
    @cython.locals(k=Py_ssize_t)
    cdef inline void set(self, Py_ssize_t place, double score) noexcept
    @cython.locals(k=Py_ssize_t, bound=double, one=Py_ssize_t, two=Py_ssize_t, three=Py_ssize_t)
    cdef inline Py_ssize_t first_least(self) noexcept

@cython.final
cdef class Intervals:
    cdef readonly Py_ssize_t size, n_classes, left
    cdef bint pearson, quick
    cdef readonly double weight
    cdef double[::1] held, sums, means, own, pooled
    cdef readonly double[::1] critical
    cdef Py_ssize_t[::1] before, after
    cdef readonly Py_ssize_t[::1] edges
    cdef MinTree scores

    @cython.locals(total=double, weight=double, size=Py_ssize_t, j=Py_ssize_t, c=Py_ssize_t)
    cdef void keep(self, Py_ssize_t n, Py_ssize_t width) noexcept
    cpdef double cut_before(self, Py_ssize_t j) noexcept
    @cython.locals(total=double, entropy=double, c=Py_ssize_t)
    cdef double _entropy(self, Py_ssize_t j) noexcept
    @cython.locals(a=double, b=double, j=Py_ssize_t)
    cdef inline void _sweep(self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t step, double[::1] out) noexcept
    @cython.locals(best=Py_ssize_t, j=Py_ssize_t, least=double, entropy=double)
    cpdef (Py_ssize_t, double) best_split(self, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.locals(
        i=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t, n=Py_ssize_t, best=Py_ssize_t, below0=double, below1=double,
        above0=double, above1=double, scale=double, to_beat=double, a=double, b=double, least=double)
    cpdef Py_ssize_t moved_cut(self, Py_ssize_t start, Py_ssize_t cut, Py_ssize_t stop) noexcept
    cdef double _entropy_apart(self, Py_ssize_t j) noexcept
    cpdef Py_ssize_t join(self, Py_ssize_t max_bins, bint pearson) noexcept
    cdef void join_beside(self, Intervals other, Py_ssize_t max_bins) noexcept
    @cython.locals(n=Py_ssize_t, i=Py_ssize_t)
    cdef void begin(self, bint pearson) noexcept
    cdef inline bint must_join(self, Py_ssize_t max_bins) noexcept
    @cython.locals(a=Py_ssize_t, b=Py_ssize_t, later=Py_ssize_t)
    cdef inline Py_ssize_t join_closest(self) noexcept
    @cython.locals(earlier=Py_ssize_t, later=Py_ssize_t, above=double, below=double)
    cdef inline void rescore(self, Py_ssize_t a) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef Py_ssize_t finish(self, Py_ssize_t max_bins) noexcept
    @cython.locals(
        width=Py_ssize_t, rest=Py_ssize_t, first=Py_ssize_t, last=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t,
        c=Py_ssize_t, statistic=double, present=Py_ssize_t)
    cdef bint stands_out(self, Py_ssize_t n, double at_an_end, double inside) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef inline double _added(self, double count, Py_ssize_t c, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.locals(
        below='double[::1]', step=double, found=Py_ssize_t, stop=Py_ssize_t, i=Py_ssize_t, j=Py_ssize_t,
        c=Py_ssize_t, part_before=double, meet=bint, clear=bint)
    cpdef Py_ssize_t divide(self, Py_ssize_t n, Py_ssize_t max_bins, double parts) noexcept
    @cython.locals(gain=double, score=double)
    cdef inline double _score(self, Py_ssize_t a, Py_ssize_t b) noexcept
    @cython.locals(present=Py_ssize_t, top_a=Py_ssize_t, top_b=Py_ssize_t, agreeing=Py_ssize_t, c=Py_ssize_t, statistic=double, limit=double)
    cdef double _difference(self, Py_ssize_t a, Py_ssize_t b, bint pearson) noexcept
    @cython.locals(
        present=Py_ssize_t, c=Py_ssize_t, total_a=double, total_b=double, count_a=double, count_b=double,
        statistic=double, share_a=double, share_b=double, pooled=double, gap=double)
    cdef inline (double, Py_ssize_t) _statistic(self, Py_ssize_t a, Py_ssize_t b, bint pearson) noexcept

@cython.locals(given='const double[:, :]', values='const double[:]', intervals=Intervals)
cpdef Intervals intervals_of(object centroids)
