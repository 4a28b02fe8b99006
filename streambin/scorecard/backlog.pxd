cimport cython
from libc cimport math

from streambin.scorecard.shares cimport ClassShares

cdef double RENEWED, GOLDEN, CHANCE

@cython.final
cdef class Backlog:
    cdef readonly Py_ssize_t queue_room, sample_room
    cdef readonly double[:, :, ::1] values
    cdef readonly double[:, ::1] weights
    cdef readonly Py_ssize_t[::1] first, waiting, sampled, turns
    cdef readonly double[::1] wear, luck, debts

    @cython.locals(r=Py_ssize_t, f=Py_ssize_t)
    cpdef void add(self, Py_ssize_t label, double[::1] values, Py_ssize_t size, double weight, ClassShares shares) noexcept
    @cython.locals(by_chance=double)
    cpdef bint is_behind(self, Py_ssize_t label, ClassShares shares) noexcept
    @cython.locals(total=double, present=Py_ssize_t, best=Py_ssize_t, c=Py_ssize_t)
    cpdef Py_ssize_t next_class(self, ClassShares shares) noexcept
    @cython.locals(turn=Py_ssize_t)
    cpdef Py_ssize_t take(self, Py_ssize_t label, Py_ssize_t size, ClassShares shares) noexcept
    @cython.locals(wear=double)
    cdef double wear_out(self, Py_ssize_t label, Py_ssize_t r, double miss) noexcept
    @cython.locals(r=Py_ssize_t, to=Py_ssize_t, f=Py_ssize_t, offered=double, among=double)
    cdef Py_ssize_t _retire(self, Py_ssize_t label, Py_ssize_t size, ClassShares shares) noexcept
