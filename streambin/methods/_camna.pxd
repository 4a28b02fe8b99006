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
@cython.locals(k=Py_ssize_t, i=Py_ssize_t)
cdef Py_ssize_t _search(Intervals intervals, Py_ssize_t max_bins, double agreeing, double differing, bint fine) noexcept
@cython.locals(intervals=Intervals, i=Py_ssize_t)
cpdef list cut_points(object centroids, Py_ssize_t max_bins, bint fine)

cdef class TableCutter(Cutter):
    cdef Intervals intervals
    cdef Py_ssize_t[::1] columns
    cdef bint fine
    cdef double weight, agreeing, differing

    @cython.locals(intervals=Intervals, weight=double, agreeing=double, differing=double, n=Py_ssize_t, j=Py_ssize_t, c=Py_ssize_t, column=Py_ssize_t)
    cdef Py_ssize_t cut(self, CentroidTable table, Py_ssize_t f, Layout layout, Py_ssize_t max_bins) except -2
