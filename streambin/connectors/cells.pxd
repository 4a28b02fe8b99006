cimport cython

@cython.locals(rest=list, point=bint, comma=bint, cell=str)
cpdef list take_numbers(dict record, set numeric, bint cells, str mark, dict x)

@cython.locals(second=Py_UCS4)
cdef bint _has_leading_zero(str cell) except -1
