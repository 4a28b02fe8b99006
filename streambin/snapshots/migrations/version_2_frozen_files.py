"""The releases up to 0.2.0 could put a sink's password into the name of a frozen job's file."""

import contextlib
import os


def rename(old: str, new: str) -> None:
    """Give the job's place its present name, unless the job has a place there already."""
    if os.path.isfile(old) and not os.path.exists(new):
        os.rename(old, new)
        with contextlib.suppress(FileNotFoundError):
            os.remove(f"{old}.lock")
