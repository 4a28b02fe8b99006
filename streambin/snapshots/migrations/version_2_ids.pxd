from streambin.core.ids cimport Renamer

# Compiled because a refresh cannot be interrupted, and would swallow a Ctrl-C that came in Python code.
cdef class UnorderedRenamer(Renamer):
    cdef list meetings

    cpdef void meet(self, Py_ssize_t new, Py_ssize_t old, double weight) noexcept
    cpdef void rename(self, Py_ssize_t[:, ::1] ids, Py_ssize_t f, Py_ssize_t size, Py_ssize_t n) noexcept
