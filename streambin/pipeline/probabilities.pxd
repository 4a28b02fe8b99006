cimport cython
from libc cimport math

cdef double _CELLS_A_UNIT

@cython.locals(place=double, last=int)
cpdef int cell_of(double probability) except? -9999

@cython.locals(least=double)
cpdef double log_loss(double probability) except? -1

@cython.locals(probability=double, highest=double)
cpdef object likeliest(dict probabilities)
