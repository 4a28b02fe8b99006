cimport cython
from libc cimport math

cdef double NAN, INF, FARTHEST, LONGEST_STEP, HALFLIVES, SLACK_ROWS, SPREADS, SHARE, WARY_SHARE, NEGLIGIBLE
cdef Py_ssize_t BLOCK, FEW, MANY, WARY_ROWS, VETO

@cython.final
cdef class Present:
    cdef readonly double wait, time, step
    cdef readonly Py_ssize_t confirmed
    cdef double halflife, span, reach, held, support, against, usual, spread, first, last, before_last, setback
    cdef double[31] lags
    cdef Py_ssize_t filled, witnesses, doubted, blocks_behind, wary
    cdef bint has_block

    cpdef void tune(self, double halflife, double wait) noexcept
    @cython.locals(follows_witness=bint)
    cpdef void see(self, double time) noexcept nogil
    @cython.locals(age=double)
    cpdef double age_of(self, double time, double waited) noexcept nogil
    @cython.locals(gap=double, slack=double)
    cdef bint _explains(self, double time) noexcept nogil
    cdef void _agree(self, double time) noexcept nogil
    @cython.locals(left=double)
    cdef void _move(self, double time, double passed) noexcept nogil
    @cython.locals(reached=double)
    cdef void _witness(self, double time) noexcept nogil
    @cython.locals(at_stake=double)
    cdef bint _is_borne_out(self, double time) noexcept nogil
    @cython.locals(passed=double)
    cdef void _leap(self, double reached, double time) noexcept nogil
    @cython.locals(n=Py_ssize_t, j=Py_ssize_t, half=Py_ssize_t)
    cdef bint _note_lag(self, double lag) noexcept nogil
    @cython.locals(least=double, outvoting=double)
    cdef void _go_back_if_outvoted(self, double time) noexcept nogil
    cdef void _start_afresh(self) noexcept nogil
    @cython.locals(time=double, held=double, support=double)
    cpdef void join(self, Present other)
    @cython.locals(j=Py_ssize_t)
    cpdef void become(self, Present other) noexcept
