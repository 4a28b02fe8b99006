"""Stands in for the `cython` module, which only the build needs."""

import contextlib

compiled = False
nogil = contextlib.nullcontext()


def prefetch(address: object) -> None:
    """Compiled, this asks the processor for a line of memory without waiting for it."""
