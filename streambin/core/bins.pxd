cimport cython
from libc cimport math

from streambin.core.categories cimport CategoryTable
from streambin.core.centroids cimport CentroidTable
from streambin.core.ids cimport Renamer
from streambin.core.row cimport Row, prefetch

cdef double INF, NAN
cdef Py_ssize_t GROUP, JOINED, TARGET

@cython.final
cdef class BinTable:
    cdef readonly Py_ssize_t capacity, n_special, pool, missing
    cdef public Py_ssize_t width
    cdef readonly Py_ssize_t[::1] size, kinds, exact
    cdef readonly Py_ssize_t[:, ::1] ids
    cdef double[::1] flat_cuts
    cdef readonly double[:, ::1] cuts, centers, special
    cdef readonly double[:, :, ::1] counts, links
    cdef public Renamer renamer
    cdef readonly CategoryTable categories
    cdef readonly bint has_categories, has_links

    @cython.locals(group=Py_ssize_t)
    cpdef Py_ssize_t row_of(self, Py_ssize_t f, double x) noexcept nogil
    cpdef Py_ssize_t host(self, Py_ssize_t f, Py_ssize_t b) noexcept nogil
    @cython.locals(count=double, other=Py_ssize_t)
    cpdef double pooled(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t column) noexcept nogil
    @cython.locals(j=Py_ssize_t, n=Py_ssize_t, half=Py_ssize_t)
    cdef inline Py_ssize_t interval(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(below=Py_ssize_t, k=Py_ssize_t)
    cdef inline Py_ssize_t _of_three(self, Py_ssize_t j, Py_ssize_t step, double x) noexcept nogil
    @cython.locals(b=Py_ssize_t, found=Py_ssize_t)
    cdef Py_ssize_t id_of(self, Py_ssize_t f, double x) noexcept nogil
    cdef void fetch(self, Py_ssize_t f) noexcept nogil
    cdef inline bint has_special(self, Py_ssize_t f) noexcept nogil
    cdef Py_ssize_t special_row(self, Py_ssize_t f, double x) noexcept nogil
    @cython.locals(b=Py_ssize_t, k=Py_ssize_t)
    cdef void learn(self, Row row) noexcept nogil
    cdef inline void _count(self, Py_ssize_t f, Py_ssize_t b, double x, Py_ssize_t column, double amount) noexcept nogil
    cdef void learn_line(
        self, Py_ssize_t f, const double[:] values, const Py_ssize_t[:, ::1] columns, const double[:, ::1] amounts,
        bint all_bins) noexcept nogil
    @cython.locals(old=Py_ssize_t, new=Py_ssize_t, j=Py_ssize_t, old_cut=double, new_cut=double, weight=double, same=bint)
    cdef void recut(self, Py_ssize_t f, double[::1] cuts, Py_ssize_t n, CentroidTable centroids) noexcept
    @cython.locals(
        table=CategoryTable, old=Py_ssize_t, new=Py_ssize_t, n=Py_ssize_t, j=Py_ssize_t, first=Py_ssize_t, same=bint,
        shared='double[:, ::1]', group=Py_ssize_t)
    cpdef void regroup(self, Py_ssize_t f, const Py_ssize_t[::1] groups, Py_ssize_t kind, Py_ssize_t naming, Py_ssize_t limit)
    @cython.locals(table=CategoryTable, b=Py_ssize_t, j=Py_ssize_t, c=Py_ssize_t, group=Py_ssize_t)
    cdef void _count_groups(self, Py_ssize_t f) noexcept
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t, first=Py_ssize_t, weight=double)
    cdef void _recount(self, Py_ssize_t f, CentroidTable centroids) noexcept
    @cython.locals(total=double)
    cdef double total(self, Py_ssize_t f, Py_ssize_t column) noexcept nogil
    @cython.locals(n=Py_ssize_t)
    cdef Py_ssize_t in_use(self, Py_ssize_t f) noexcept nogil
    @cython.locals(count=double)
    cpdef double share(self, Py_ssize_t f, Py_ssize_t b, Py_ssize_t column, double smoothing) noexcept
    cdef bint is_unused(self, Py_ssize_t f, Py_ssize_t b) noexcept nogil
