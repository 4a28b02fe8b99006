cimport cython
from libc cimport math

cdef double TIE

cpdef double midpoint(double a, double b) noexcept
cpdef list cuts_before(const double[:] means, object starts)
cdef double _entropy(double[:, ::1] counts, Py_ssize_t i) noexcept
@cython.locals(sides='double[:, ::1]', best=Py_ssize_t, j=Py_ssize_t, c=Py_ssize_t, least=double)
cpdef tuple best_split(const double[:, :] counts, Py_ssize_t start, Py_ssize_t stop)
@cython.locals(
    table='double[:, ::1]', scores='double[::1]', first='Py_ssize_t[::1]', n=Py_ssize_t, i=Py_ssize_t,
    least=Py_ssize_t)
cpdef list join_neighbours(
    object counts, Py_ssize_t max_bins, const double[::1] agreeing, const double[::1] differing, bint pearson)
@cython.locals(present=Py_ssize_t, top_a=Py_ssize_t, top_b=Py_ssize_t, critical=double)
cdef double _difference(
    double[:, ::1] table, Py_ssize_t a, Py_ssize_t b, const double[::1] agreeing, const double[::1] differing,
    bint pearson) noexcept
