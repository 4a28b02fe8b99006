cimport cython

from streambin.core.card.counts cimport Counts
from streambin.core.card.weights cimport Card

cdef double INF, TRACE

@cython.final
cdef class Links:
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] old, new
    cdef double[:, ::1] mass

    cpdef void meet(self, Py_ssize_t old, Py_ssize_t new) noexcept
    cpdef void hold(self, double[:, :] counts, Py_ssize_t j) noexcept
    @cython.locals(old=Py_ssize_t, new=Py_ssize_t, j=Py_ssize_t, old_cut=double, new_cut=double)
    cpdef void walk(self, list old_cuts, list new_cuts, double[:] means, double[:, :] counts)
    @cython.locals(still=bint)
    cdef bint is_still(self) noexcept

@cython.locals(
    width=Py_ssize_t, b=Py_ssize_t, parted='double[:, :]', taken='double[:, :]', totals='double[:, :]',
    heirs='Py_ssize_t[::1]', spare='double[::1]')
cpdef void move(Card card, Py_ssize_t f, Links links, object shape)
@cython.locals(k=Py_ssize_t)
cpdef void unpair(Card card, Py_ssize_t f) noexcept
@cython.locals(whole=double)
cdef void _share(
    Links links, double[:, :] totals, double[:, :] parted, double[:, :] taken, Py_ssize_t[::1] heirs) noexcept
cdef void _age(Counts counts, Py_ssize_t f) noexcept
@cython.locals(each=bint, at=Py_ssize_t, block=Py_ssize_t, b=Py_ssize_t)
cdef void _carry(double[:, :, :, :] table, Links links, double[:, :] shares, double[::1] spare) noexcept
