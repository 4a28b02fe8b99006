"""The lock of a model, which every row takes twice."""

import threading
from typing import Any

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

if not cython.compiled:
    from threading import get_ident


def new_lock() -> Any:
    return Lock() if cython.compiled else threading.RLock()


class Lock:
    """A re-entrant lock that calls on the system only when two threads meet.

    `threading.RLock` reads the clock each time, which is an eighth of a row's cost. Compiled code holds the
    GIL between the steps below, so a count is enough. In plain Python it would not be.
    """

    def __init__(self) -> None:
        self.owner = self.depth = self.waiting = 0
        self.gate, self.open = threading.Lock(), False  # opened only to pass the lock to a thread that waits
        self.gate.acquire()

    def acquire(self) -> None:
        me = get_ident()
        if self.open or (self.depth and self.owner != me):
            self.waiting += 1
            try:
                self.gate.acquire()
            finally:
                self.waiting -= 1
            self.open = False
        self.owner = me
        self.depth += 1

    def release(self) -> None:
        self.depth -= 1
        if self.waiting and not self.depth:
            self.open = True
            self.gate.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()
