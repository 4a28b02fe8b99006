cimport cython
from libc cimport math

from streambin.core.categories cimport CategoryTable
from streambin.core.centroid_drift cimport follow
from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double BY_CHANCE, LEAST, NEW_SHARE, STRAYED_SHARE, RULED_SHARE, HURRIED_SHARE, GROUP_SHARE
cdef double FADING_GROUP_SHARE, CATEGORY_SHARE
cdef Py_ssize_t MAX_WAIT, NEW_BINS, NEW_NAMES, SHORTEST_WAIT, GROUP_WAIT, MANY_CATEGORIES, CATEGORY_WAIT
cdef Py_ssize_t HELD_STILL, HELD_MOVING, DOUBLING, FEATURES_A_ROW, ROWS_A_ROUND

@cython.locals(f=Py_ssize_t, k=Py_ssize_t, least_wait=Py_ssize_t, owed=list, in_pairs=bint)
cpdef void settle(State state)
cdef bint _are_cut_alike(State state) except -1
cdef void _forget_ready(State state) noexcept
@cython.locals(live=Py_ssize_t, quota=Py_ssize_t, rank=Py_ssize_t, f=Py_ssize_t, i=Py_ssize_t, due=list)
cpdef dict take_due(State state, Row row)
@cython.locals(previous=double, cut=double, cuts=list)
cdef list _cut_points(State state, Py_ssize_t f)
@cython.locals(n=Py_ssize_t)
cdef void _recut(State state, Py_ssize_t f, object own, Py_ssize_t following)
@cython.locals(kind=Py_ssize_t)
cdef void _regroup(State state, Py_ssize_t f)
cdef object _own(State state, Py_ssize_t f)
cdef bint _needs_evidence(State state, Py_ssize_t f) except -1
cdef bint _is_thrifty(State state, Py_ssize_t f) except -1
cpdef void refresh(State state, Py_ssize_t f)
cdef double _outer_cut(State state, Py_ssize_t f, Py_ssize_t side) noexcept
@cython.locals(new_lowest=double, new_highest=double, passed=double, mean=double, j=Py_ssize_t)
cdef bint _has_strayed(State state, Py_ssize_t f, double lowest, double highest) except -1
@cython.locals(due=Py_ssize_t, wait=Py_ssize_t, is_mature=bint, was_cut=bint, lowest=double, highest=double)
cdef void _refresh(State state, Py_ssize_t f, Py_ssize_t least_wait, Py_ssize_t following)
@cython.locals(share=double, held=double, patience=double, wait=Py_ssize_t, longest=Py_ssize_t, due=Py_ssize_t)
cpdef Py_ssize_t next_refresh(State state, Py_ssize_t f, Py_ssize_t least_wait) except -1
@cython.locals(scales='double[::1]', f=Py_ssize_t)
cpdef void rescale(State state)
cdef void _shrink(double[:, :, ::1] counts, Py_ssize_t f, double[::1] scales) noexcept
@cython.locals(table=CategoryTable, j=Py_ssize_t)
cdef void _shrink_categories(State state, Py_ssize_t f, double[::1] scales) noexcept
cdef double _shrunk(double count, double scale) noexcept
