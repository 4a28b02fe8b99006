cimport cython
from libc cimport math

from streambin.core.present cimport Present

cdef double NAN, INF, QUIET_SHARE, FOR_EVER
cdef Py_ssize_t QUIET_ROWS

@cython.final
cdef class Clock:
    cdef readonly Present present
    cdef readonly double span, now, step, worth, held
    cdef public double waited
    cdef double quiet, lag
    cdef readonly bint timed
    cdef bint patient
    cdef Py_ssize_t quiet_rows, unlabelled

    cpdef void see(self, double time) noexcept nogil
    cpdef void tick(self, bint labelled, double time) noexcept nogil
    @cython.locals(age=double)
    cdef void _read(self, double time) noexcept nogil
    @cython.locals(gap=double)
    cpdef double behind(self, Clock other)
    @cython.locals(newest=Clock)
    cpdef void join(self, Clock other)
    @cython.locals(twin=Clock)
    cpdef Clock copy(self)
    cpdef void become(self, Clock other)
