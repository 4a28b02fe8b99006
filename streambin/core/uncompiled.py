"""Stands in for the `cython` module, which only the build needs."""

import contextlib

compiled = False
nogil = contextlib.nullcontext()
