cimport cython
from libc cimport math

from streambin.core.categories cimport CategoryTable
from streambin.core.centroids cimport CentroidTable
from streambin.core.column_outputs cimport ColumnOutputs
from streambin.core.layout cimport Layout
from streambin.core.refreshing cimport settle, take_due
from streambin.core.row cimport Row
from streambin.core.state cimport State

cdef double LIGHTEST, HEAVIEST, NAN
cdef Py_ssize_t IDENTIFIER, NEVER, WHEN_REPEATED, FAR_OFF, BLOCK_VALUES, MIN_BLOCK_ROWS
cdef Py_ssize_t THREAD_VALUES, THREAD_FEATURES, THREAD_BLOCK_VALUES, ODD_ROWS, SHARED_ROWS, CHUNK

@cython.locals(weight=double)
cpdef void learn_row(State state, object x, object y, object w)
@cython.locals(time=double, is_familiar=bint)
cpdef double read_row(State state, object x, object y) except? -1
@cython.locals(row=Row, seeks_origin=bint)
cpdef void meet_target(State state)
@cython.locals(row=Row)
cpdef void count_row(State state, double weight, double time) noexcept
cdef inline void _describe(State state, Row row, double weight, double time) noexcept nogil
cpdef void tidy(State state)
cdef bint _read_label(State state, Row row, object y, dict classes) except -1
@cython.locals(n=Py_ssize_t, slot=Py_ssize_t, names=list, number=double, grouping_any=bint, key=double)
cdef bint _gather(State state, Row row, object x) except -1
@cython.locals(table=CategoryTable)
cpdef void expect_category(State state, Py_ssize_t f)
@cython.locals(i=Py_ssize_t)
cdef void _admit(State state, object x, object y)
@cython.locals(
    n=Py_ssize_t, r=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t, whole=bint, by_class=bint,
    small=bint, row=Row, cells=list,
    numbers='Py_ssize_t[::1]', known='Py_ssize_t[::1]', places='Py_ssize_t[::1]', targets='double[::1]')
cpdef tuple read_labels(State state, object labels)
cpdef bint awaits_check(State state) except -1
@cython.locals(found=list, met='Py_ssize_t[::1]', place=Py_ssize_t, r=Py_ssize_t)
cpdef list first_places(const Py_ssize_t[:] places, Py_ssize_t n_values)
@cython.locals(row=Row, amounts='double[:, ::1]', columns='Py_ssize_t[:, ::1]')
cpdef tuple describe_rows(Layout layout, Py_ssize_t[::1] labels, double[::1] targets, const double[:] weights)

@cython.final
cdef class Run:
    cdef State state
    cdef ColumnOutputs outputs
    cdef list slots, lines, shares
    cdef Py_ssize_t[::1] labels, counted
    cdef double[::1] targets
    cdef const double[:] weights, times
    cdef Py_ssize_t[:, ::1] columns
    cdef double[:, ::1] amounts, rarities
    cdef const double[:, ::1] block
    cdef Py_ssize_t first, done, finite_from
    cdef bint live, at_once

    @cython.locals(
        n=Py_ssize_t, i=Py_ssize_t, first=Py_ssize_t, stop=Py_ssize_t, block_rows=Py_ssize_t, all_weigh=bint,
        block_values=Py_ssize_t, start=Py_ssize_t, calm=Py_ssize_t, until=Py_ssize_t, most_rare=Py_ssize_t,
        all_count=bint, shared=bint)
    cpdef void learn(self)
    @cython.locals(r=Py_ssize_t)
    cdef bint _all_weigh(self) noexcept
    @cython.locals(r=Py_ssize_t, first=Py_ssize_t, size=Py_ssize_t, i=Py_ssize_t, k=Py_ssize_t, needs_values=bint)
    cdef inline void _learn_until_due(self, State state, Row row, Py_ssize_t stop, bint all_count, bint shared) noexcept nogil
    @cython.locals(share=Share, size=Py_ssize_t, n=Py_ssize_t, k=Py_ssize_t)
    cdef void _share_out(self, Py_ssize_t start)
    @cython.locals(i=Py_ssize_t, f=Py_ssize_t)
    cdef void _settle(self)
    @cython.locals(values='const double[:]', f=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t)
    cdef void _count_late(self, Py_ssize_t i, bint everything)

@cython.locals(most=Py_ssize_t, n=Py_ssize_t)
cdef Py_ssize_t _count_shares(Py_ssize_t features, Py_ssize_t rows) except -1

@cython.final
cdef class Share:
    cdef CentroidTable table
    cdef Row row
    cdef Run run
    cdef Py_ssize_t lowest, highest, start
    cdef cython.pymutex busy

    cdef void take(self, Run run, Py_ssize_t lowest, Py_ssize_t highest, Py_ssize_t start) noexcept
    @cython.locals(run=Run, n=Py_ssize_t, k=Py_ssize_t, size=Py_ssize_t)
    cpdef void learn(self) noexcept
    @cython.locals(size=Py_ssize_t, i=Py_ssize_t, f=Py_ssize_t, r=Py_ssize_t, k=Py_ssize_t)
    cdef void _learn_chunk(self, Run run, Py_ssize_t lowest, Py_ssize_t highest) noexcept nogil

@cython.locals(is_first_of_class=bint, i=Py_ssize_t, k=Py_ssize_t)
cdef inline void _step(State state, Row row) noexcept nogil
@cython.locals(key=double, is_first=bint)
cdef void _learn_category(State state, Py_ssize_t f, double x, Row row) noexcept nogil
@cython.locals(pending=bint, i=Py_ssize_t)
cdef inline void _note_seen(State state, Row row, Py_ssize_t rows) noexcept nogil
@cython.locals(rows=Py_ssize_t, i=Py_ssize_t)
cdef Py_ssize_t _rows_until_due(State state, Row row) noexcept nogil
