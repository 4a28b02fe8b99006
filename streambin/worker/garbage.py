"""Python's collector of cycles, while a queue is read."""

import contextlib
import gc
from collections.abc import Iterator

# More objects than a batch of messages has.
_THRESHOLD = 20_000


@contextlib.contextmanager
def collected_seldom() -> Iterator[None]:
    """Messages have no cycles, yet batches would set off collections of the whole heap."""
    usual, *older = gc.get_threshold()
    if not 0 < usual < _THRESHOLD:
        yield
        return
    gc.set_threshold(_THRESHOLD, *older)
    try:
        yield
    finally:
        gc.set_threshold(usual, *older)
