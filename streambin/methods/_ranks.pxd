cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.centroids cimport CentroidTable, blend
from streambin.core.state cimport State

cdef double INF, LARGEST, LEAST_ROWS, TAIL_ROWS
cdef Py_ssize_t LEAST_VALUES, MEAN, WEIGHT, TIED, FIRST, LAST

@cython.locals(ranks=Ranks, j=Py_ssize_t)
cpdef Ranks of_evidence(object evidence)
@cython.locals(
    ranks=Ranks, table=CentroidTable, bins=BinTable, j=Py_ssize_t, scale=double, row=double, tied_above=double,
    weight=double, under=double, over=double)
cpdef Ranks of_table(State state, Py_ssize_t f)

@cython.final
cdef class Ranks:
    cdef Py_ssize_t n, seen
    cdef double[:, ::1] lines
    cdef double low, high, rows, lowest, highest

    cdef inline void put(self, Py_ssize_t j, double mean, double weight, bint tied) noexcept
    @cython.locals(j=Py_ssize_t, edge=double, weight=double, margin=double)
    cdef void count(self, double low, double high, double under, double over) noexcept
    @cython.locals(mean=double)
    cdef inline double mean(self, Py_ssize_t j) noexcept
    @cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t)
    cdef Py_ssize_t up_to(self, Py_ssize_t line, double x) noexcept
    @cython.locals(cuts=list, k=Py_ssize_t)
    cpdef list cut_points(self, object shares, bint named)
    @cython.locals(j=Py_ssize_t, rank=double, mean=double, first=double, last=double, cut=double)
    cdef double _cut(self, double share) except? -1
    @cython.locals(mean=double, extreme=double, at_extreme=double, at_mean=double, top=double, share=double, cut=double)
    cdef double _in_tail(self, double rank, Py_ssize_t side) except? -1
    @cython.locals(
        outermost=Py_ssize_t, innermost=Py_ssize_t, inner=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t, held=double,
        scale=double)
    cdef double _tail_scale(self, Py_ssize_t side) noexcept
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t, margin=double, low=double)
    cdef double just_below(self, double value) except? -1

@cython.locals(j=Py_ssize_t)
cdef list _without_empty_bins(list cuts, Ranks ranks)
cdef list _spread_out(list cuts, Ranks ranks)
