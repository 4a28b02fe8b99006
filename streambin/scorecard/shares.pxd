cimport cython
from libc cimport math

cdef double RAREST_LABELS, LEAST_MEMORY, MOST_MEMORY, QUICKER, UNLIKELY, BATCHES, QUICK_BATCHES, RELEASE, HEAVIEST
cdef Py_ssize_t STEADY, QUICK, BEFORE, RUN, ROWS, WEIGHTS

@cython.final
cdef class ClassShares:
    cdef readonly double[:, :, ::1] means
    cdef readonly double[::1] rows, weights
    cdef public Py_ssize_t seen, age, strayed, last, run
    cdef public double reach, memory

    @cython.locals(total=double, c=Py_ssize_t)
    cpdef double mean_weight(self) noexcept
    @cython.locals(usual=double)
    cpdef double bounded(self, Py_ssize_t label, double weight) noexcept
    @cython.locals(usual=double, reached=double, before=double)
    cpdef void add(self, Py_ssize_t label, double weight) noexcept
    @cython.locals(quick=double, batches=double, was=double)
    cdef void _watch(self, Py_ssize_t label, double weight, double usual, double reached) noexcept
    @cython.locals(k=Py_ssize_t, c=Py_ssize_t)
    cdef void _blend(self, Py_ssize_t target, Py_ssize_t start, Py_ssize_t end, double part) noexcept
    cdef void _copy(self, Py_ssize_t source, Py_ssize_t target) noexcept
    @cython.locals(share=double, repeats=Py_ssize_t)
    cdef double _batch(self, Py_ssize_t label) noexcept
    @cython.locals(rarest=double, c=Py_ssize_t)
    cdef double _usual_memory(self) noexcept
    @cython.locals(gain=double, c=Py_ssize_t)
    cdef void _move(self, Py_ssize_t line, Py_ssize_t label, double weight, double memory) noexcept
    @cython.locals(c=Py_ssize_t, one=double, found=double, usual=double, divergence=double)
    cdef bint _has_strayed(self, double quick) noexcept
