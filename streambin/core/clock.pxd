cimport cython
from libc cimport math

cdef double NAN, INF, QUIET_SHARE, LEAP, FOR_EVER
cdef Py_ssize_t QUIET_ROWS, WITNESSES

@cython.final
cdef class Clock:
    cdef readonly double span, now, step, worth, held, latest
    cdef double quiet, ahead
    cdef readonly bint timed
    cdef bint patient
    cdef readonly Py_ssize_t support
    cdef Py_ssize_t quiet_rows, unlabelled, doubts

    cpdef void tick(self, bint labelled, double time) noexcept nogil
    @cython.locals(leap=double, gap=double)
    cdef void _read(self, double time) noexcept nogil
    cpdef double behind(self, Clock other)
    cpdef void join(self, Clock other)
    @cython.locals(twin=Clock)
    cpdef Clock copy(self)
