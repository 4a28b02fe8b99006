cimport cython
from libc cimport math

from streambin.core.centroids cimport CentroidTable, blend
from streambin.core.row cimport Row, search

cdef double INF, NAN

@cython.final
cdef class BinTable:
    cdef readonly Py_ssize_t capacity, n_special, pool, missing
    cdef public Py_ssize_t width
    cdef readonly Py_ssize_t[::1] size
    cdef readonly Py_ssize_t[:, ::1] ids
    cdef double[::1] flat_cuts
    cdef readonly double[:, ::1] cuts, centers, special
    cdef readonly double[:, :, ::1] counts

    cdef Py_ssize_t row_of(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(b=Py_ssize_t)
    cdef void learn(self, Row row) noexcept nogil
    cdef inline void _count(self, Py_ssize_t f, Py_ssize_t b, double x, Py_ssize_t column, double amount) noexcept nogil
    cdef void learn_line(
        self, Py_ssize_t f, const double[:] values, const Py_ssize_t[:, ::1] columns, const double[:, ::1] amounts,
        bint all_bins) noexcept nogil
    @cython.locals(n=Py_ssize_t, b=Py_ssize_t, j=Py_ssize_t)
    cpdef void recut(self, Py_ssize_t f, list cuts, CentroidTable centroids)
    @cython.locals(old=Py_ssize_t, new=Py_ssize_t, j=Py_ssize_t, old_cut=double, new_cut=double, ids=list)
    cdef list _inherit_ids(self, Py_ssize_t f, list cuts, CentroidTable centroids)
    @cython.locals(j=Py_ssize_t, center=double, empty=bint)
    cdef void _recount(self, Py_ssize_t f, CentroidTable centroids) noexcept
    @cython.locals(total=double, count=double, in_use=Py_ssize_t)
    cpdef double share(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t column, double smoothing) noexcept
    cdef bint is_unused(self, Py_ssize_t f, Py_ssize_t b) noexcept
