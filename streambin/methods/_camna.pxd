cimport cython
from libc cimport math

from streambin.core.centroids cimport CentroidTable, Cutter
from streambin.core.layout cimport Layout
from streambin.methods._intervals cimport Intervals, critical, intervals_of

cdef double MAX_LEVEL, LEVEL_TIMES_WEIGHT, SAME_MAJORITY_STRICTER, PART_WEIGHT, MOST_PARTS
cdef double ONE_GAP, PER_CUT, YOUNG
cdef object _QUANTILE

cpdef (double, double) deviates(double weight)
cdef double _rounded(double weight) noexcept
@cython.locals(choice=double)
cdef bint _is_more_than_noise(Intervals intervals, Py_ssize_t n) noexcept
@cython.locals(k=Py_ssize_t)
cdef void _set_level(Intervals intervals, double agreeing, double differing) noexcept
@cython.locals(n=Py_ssize_t, i=Py_ssize_t)
cdef Py_ssize_t _polish(Intervals intervals, Py_ssize_t max_bins, bint fine) noexcept
@cython.locals(intervals=Intervals, i=Py_ssize_t)
cpdef list cut_points(object centroids, Py_ssize_t max_bins, bint fine)

cdef class TableCutter(Cutter):
    cdef Intervals intervals, spare
    cdef Py_ssize_t[::1] columns
    cdef bint fine
    cdef double weight, agreeing, differing

    @cython.locals(intervals=Intervals, is_joined=bint, n=Py_ssize_t, j=Py_ssize_t)
    cdef Py_ssize_t cut(
        self, CentroidTable table, Py_ssize_t f, Py_ssize_t following, Layout layout, Py_ssize_t max_bins) except -2
    @cython.locals(classes=Py_ssize_t, agreeing=double, differing=double, next_agreeing=double, next_differing=double)
    cdef Intervals _joined(self, CentroidTable table, Py_ssize_t f, Py_ssize_t following, Layout layout, Py_ssize_t max_bins)
    @cython.locals(weight=double, agreeing=double, differing=double, column=Py_ssize_t, j=Py_ssize_t)
    cdef (double, double) _deviates(self, CentroidTable table, Py_ssize_t f, Layout layout)
    @cython.locals(n=Py_ssize_t, j=Py_ssize_t, c=Py_ssize_t, column=Py_ssize_t)
    cdef bint _fill(self, Intervals intervals, CentroidTable table, Py_ssize_t f, Layout layout) noexcept
