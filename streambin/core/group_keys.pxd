cimport cython

cdef Py_ssize_t LONGEST
cdef object _ABSENT, _canonical_text

@cython.locals(may_spell=bint, text=str)
cpdef object as_key(object value, object field=*)
cpdef object of_row(tuple by, object x)
cdef object _part(object field, object x)
