cimport cython

from streambin.core.bins cimport BinTable
from streambin.core.centroids cimport CentroidTable
from streambin.core.row cimport Row
from streambin.core.values cimport as_number

@cython.final
cdef class State:
    cdef readonly object settings, lock, acquire, release
    cdef readonly frozenset chosen
    cdef readonly CentroidTable centroids
    cdef readonly BinTable bins
    cdef Row row
    cdef readonly dict slots, columns
    cdef readonly list names, codes
    cdef readonly set text
    cdef readonly Py_ssize_t[::1] seen, due
    cdef readonly double[::1] totals
    cdef public Py_ssize_t rows, refreshes
    cdef readonly Py_ssize_t event
    cdef public double scale
    cdef readonly double growth
    cdef bint warned

    cpdef object read(self, object name, object value)
    cdef void _become(self, State other)
