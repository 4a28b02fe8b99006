cimport cython

from streambin.core.centroids cimport CentroidTable, Cutter
from streambin.core.layout cimport Layout
from streambin.methods._intervals cimport midpoint

cdef double INF

@cython.locals(cutter=EqualCutter, means=list, weights=list, j=Py_ssize_t, b=Py_ssize_t)
cpdef list cut_points(object centroids, Py_ssize_t max_bins)

cdef class EqualCutter(Cutter):
    cdef Py_ssize_t capacity
    cdef double[::1] means, weights, unfenced, totals
    cdef Py_ssize_t[::1] starts, edges, bins

    cdef void reserve(self, Py_ssize_t n)
    @cython.locals(j=Py_ssize_t, scale=double)
    cdef Py_ssize_t cut(
        self, CentroidTable table, Py_ssize_t f, Py_ssize_t following, Layout layout, Py_ssize_t max_bins) except -2
    @cython.locals(j=Py_ssize_t, r=Py_ssize_t, runs=Py_ssize_t, found=Py_ssize_t)
    cdef Py_ssize_t search(self, Py_ssize_t n, Py_ssize_t max_bins) noexcept
    @cython.locals(j=Py_ssize_t, fenced=Py_ssize_t, runs=Py_ssize_t, heaviest=Py_ssize_t, rest=double)
    cdef void _fence_heavy(self, Py_ssize_t n, Py_ssize_t max_bins) noexcept
    @cython.locals(j=Py_ssize_t, runs=Py_ssize_t)
    cdef Py_ssize_t _list_runs(self, Py_ssize_t n) noexcept
    @cython.locals(r=Py_ssize_t, best=Py_ssize_t, most=double)
    cdef void _share_out(self, Py_ssize_t runs, Py_ssize_t max_bins) noexcept
    @cython.locals(k=Py_ssize_t, j=Py_ssize_t, b=Py_ssize_t, below=double, wanted=double)
    cdef void _divide(self, Py_ssize_t r) noexcept
