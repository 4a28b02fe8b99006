"""Positions in a table that a queue was written to. The releases up to version 2 listed its columns twice."""

from typing import Any


def position(stored: Any) -> Any:
    """Return the file's own position. Any other is left as it is."""
    return stored[0] if stored and len(stored) == 2 else stored
