cimport cython

@cython.locals(rest=list)
cpdef list take_numbers(dict record, set numeric, bint cells, str mark, dict x)

@cython.locals(
    point=Py_UCS4, character=Py_UCS4, code=long, digits=double, scale=double, count=int, negative=bint, fraction=bint
)
cpdef object short_decimal(str cell, str mark)

@cython.locals(text=str, character=Py_UCS4)
cpdef bint is_tidy_key(object value) except -1

@cython.locals(out=cython.double[::1], row=Py_ssize_t)
cpdef object numbers_of(list cells, str mark)

cdef object _plain_number(str cell, str mark)

cdef object _any_decimal(str cell, str mark)

cdef bint _has_leading_zero(str cell) except -1
