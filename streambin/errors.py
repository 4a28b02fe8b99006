"""The exceptions that streambin raises on purpose."""

import contextlib
from collections.abc import Iterator


class StreambinError(Exception):
    """A failure whose message is fit to show a user as one line."""


class SnapshotError(StreambinError, ValueError):
    """A snapshot cannot be read, or a model cannot be written as one."""


class RecordError(StreambinError, ValueError):
    """A row cannot be binned or learned. The model is as it was before the row."""


class NumericTextWarning(UserWarning):
    """Text that looks like a number was passed through without binning."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed: in a clone of streambin, run pip install '.[{extra}]'",
            name=error.name,
        ) from error
