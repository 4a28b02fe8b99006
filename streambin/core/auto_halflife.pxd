cimport cython
from libc cimport math

from streambin.core.bins cimport BinTable
from streambin.core.layout cimport Layout
from streambin.core.row cimport Row

cdef double SMALL, TINY, LEAN, FLOOR, QUICK, STEADY, SHARE, MARGIN, ENOUGH_ROWS, MOST_LUMP
cdef Py_ssize_t FIRST_THIN

@cython.final
cdef class Memories:
    cdef readonly Py_ssize_t n
    cdef public Py_ssize_t chosen
    cdef public double weights, squares
    cdef readonly double[::1] losses, standing, runs, lumps
    cdef double running
    cdef double[::1] sums, odds, logs

    cpdef void reserve(self, Py_ssize_t width)
    @cython.locals(whole=double, prior=double)
    cdef void begin(self, double[::1] totals, Layout layout, Py_ssize_t width) noexcept nogil
    @cython.locals(used=Py_ssize_t, j=Py_ssize_t, share=double, lean=double)
    cdef void weigh(self, BinTable bins, Py_ssize_t f, Py_ssize_t b, Layout layout, double alpha) noexcept nogil
    cdef inline void _multiply(self, Py_ssize_t j, double share) noexcept nogil
    @cython.locals(top=double, total=double)
    cdef void finish(self, Py_ssize_t width) noexcept nogil
    @cython.locals(least=double, total=double, mixed=double, say=double)
    cdef double mixed(self, Py_ssize_t c) noexcept
    @cython.locals(probability=double)
    cdef inline double probability(self, Py_ssize_t c, Py_ssize_t k) noexcept nogil
    @cython.locals(loss=double)
    cdef inline double _doubt(self, Py_ssize_t k) noexcept
    @cython.locals(k=Py_ssize_t, wins=bint)
    cdef void score(self, BinTable bins, double[::1] totals, Layout layout, Row row, double weight) noexcept nogil
    @cython.locals(loss=double)
    cdef inline void _charge(self, BinTable bins, double[::1] totals, Layout layout, Row row) noexcept nogil
    @cython.locals(k=Py_ssize_t, goes_on=bint, held=double)
    cdef inline void _follow_run(self, double[::1] totals, Layout layout, Py_ssize_t label, double weight) noexcept nogil
    @cython.locals(c=Py_ssize_t, common=Py_ssize_t)
    cdef inline bint _holds_enough(self, double[::1] totals, Layout layout, Py_ssize_t width, Py_ssize_t k) noexcept nogil
