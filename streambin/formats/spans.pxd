cimport cython

ctypedef const unsigned char* text_t
ctypedef unsigned long long uint64

cdef int START, STOP
cdef int _LINE_FEED, _RETURN, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _UPPER_A, _UPPER_E, _LOWER_E
cdef int _LAST_ASCII, _MAX_DIGITS, _MAX_POWER
cdef uint64 _MAX_EXACT, _HASH_START, _LOW_32_BITS
cdef double[::1] _POWERS
cdef double _NAN

@cython.locals(start=Py_ssize_t, stop=Py_ssize_t)
cpdef list split_lines(str text)

@cython.locals(
    text=text_t, start=Py_ssize_t, count=Py_ssize_t, line=Py_ssize_t, end=Py_ssize_t, is_plain=bint,
    first=Py_ssize_t, stop=Py_ssize_t,
)
cpdef Py_ssize_t cut(
    bytes data, int delimiter, Py_ssize_t longest, frozenset odd_starts, unsigned char[::1] plain, int[:, :, ::1] spans
) except -1

@cython.locals(
    text=text_t, width=Py_ssize_t, column=Py_ssize_t, filled=bint, start=Py_ssize_t, stop=Py_ssize_t, byte=int,
    visible=bint,
)
cdef Py_ssize_t _cut_line(bytes data, Py_ssize_t at, int delimiter, int[:, :, ::1] spans, Py_ssize_t row) except -2

cdef Py_ssize_t _closing_quote(text_t text, Py_ssize_t at) noexcept

cdef bint _is_padded(bytes cell) except -1

@cython.locals(row=Py_ssize_t, column=Py_ssize_t)
cpdef list records(bytes data, const int[:, :, :] spans, list names)

@cython.locals(
    text=text_t, size=Py_ssize_t, slots=cython.Py_ssize_t[::1], cells=list, row=Py_ssize_t, start=Py_ssize_t,
    stop=Py_ssize_t, slot=Py_ssize_t, first=Py_ssize_t,
)
cpdef list distinct(bytes data, const int[:, :] spans, Py_ssize_t[::1] places)

@cython.locals(value=uint64, at=Py_ssize_t)
cdef uint64 _hash(text_t text, Py_ssize_t start, Py_ssize_t stop) noexcept

@cython.locals(at=Py_ssize_t)
cdef bint _is_same(text_t text, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t other_start, Py_ssize_t other_stop) noexcept

cdef str _cell(bytes data, Py_ssize_t start, Py_ssize_t stop)

@cython.locals(text=text_t, left=Py_ssize_t, row=Py_ssize_t, number=double)
cpdef Py_ssize_t read_decimals(bytes data, const int[:, :] spans, int mark, double[::1] numbers) except -1

@cython.locals(
    negative=int, first=Py_ssize_t, digits=uint64, count=Py_ssize_t, places=Py_ssize_t, point=Py_ssize_t,
    exponent=double,
)
cdef double _decimal(text_t text, Py_ssize_t at, Py_ssize_t stop, int mark) noexcept

@cython.locals(sign=int, tens=int, ones=int, size=int)
cdef double _exponent(text_t text, Py_ssize_t at, Py_ssize_t stop) noexcept

@cython.locals(
    rounded=double, quotient=double, kept=uint64, lost=double, product=double, remainder=double,
    correction=double, one=double, other=double,
)
cdef double _quotient(uint64 digits, double power) noexcept

@cython.locals(a_high=double, b_high=double, a_low=double, b_low=double)
cdef double _product_error(double a, double b, double product) noexcept

@cython.locals(scaled=double)
cdef double _high_half(double number) noexcept

@cython.locals(
    text=text_t, size=Py_ssize_t, row=Py_ssize_t, column=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t,
    at=Py_ssize_t, byte=int, needs_quotes=bint,
)
cpdef Py_ssize_t join(bytes data, const int[:, :, ::1] spans, int delimiter, unsigned char[::1] out) except -1
