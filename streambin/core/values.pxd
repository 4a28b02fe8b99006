cpdef object as_number(object value)
