cimport cython
from libc cimport math

cdef double TIE, INF
cdef Py_ssize_t HELD, JOINED, BELOW, ABOVE

cpdef double midpoint(double a, double b) noexcept

@cython.final
cdef class Least:
    cdef Py_ssize_t leaves
    cdef double[::1] nodes

    @cython.locals(k=Py_ssize_t)
    cdef inline void set(self, Py_ssize_t place, double score) noexcept
    cdef inline double least(self) noexcept
    @cython.locals(k=Py_ssize_t)
    cdef inline Py_ssize_t first_least(self) noexcept

@cython.final
cdef class Intervals:
    cdef readonly Py_ssize_t size, n_classes
    cdef readonly double weight
    cdef double[:, :, ::1] cells

    @cython.locals(given='const double[:, :]', values='const double[:]', total=double, n=Py_ssize_t)
    cdef void _fill(self, object centroids)
    @cython.locals(j=Py_ssize_t)
    cpdef list cuts(self, list starts)
    @cython.locals(total=double, entropy=double)
    cdef double _entropy(self, Py_ssize_t table, Py_ssize_t j) noexcept
    @cython.locals(best=Py_ssize_t, least=double)
    cpdef tuple best_split(self, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(
        after='Py_ssize_t[::1]', before='Py_ssize_t[::1]', scores=Least,
        n=Py_ssize_t, left=Py_ssize_t, i=Py_ssize_t, a=Py_ssize_t, b=Py_ssize_t)
    cpdef list join(self, Py_ssize_t max_bins, list agreeing, list differing, bint pearson)
    @cython.locals(
        present=Py_ssize_t, top_a=Py_ssize_t, top_b=Py_ssize_t, total_a=double, total_b=double,
        statistic=double, share_a=double, share_b=double, pooled=double, gap=double, critical=double)
    cdef double _difference(self, Py_ssize_t a, Py_ssize_t b, list agreeing, list differing, bint pearson) except -1
