"""What streambin tells its user: the exceptions, the log, and how either names an option."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

log = logging.getLogger("streambin")

SETTINGS: tuple[str, ...] = (
    "method",
    "max_bins",
    "n_centroids",
    "refresh_every",
    "halflife",
    "output",
    "features",
    "classes",
    "event",
    "rules",
    "time",
    "keep_raw",
    "by",
    "max_groups",
)
"""The arguments of `Discretizer`, in their order."""


class StreambinError(Exception):
    """The base of streambin's errors, whose messages are fit to show a user as one line.

    Examples
    --------
    >>> try:
    ...     streambin.from_bytes(b"not a snapshot")
    ... except streambin.StreambinError as error:
    ...     type(error).__name__
    'SnapshotError'
    """


class OptionError(StreambinError, ValueError):
    """An option has a value that it cannot take. `problem` follows its `name`, as in "must be a number"."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"{spelling.get().name(self.name)} {self.problem}"


class ConflictError(StreambinError, ValueError):
    """Options that are each good cannot go together."""


class JobFileError(StreambinError, ValueError):
    """A job's file is not TOML, or has a key or a value that is no option's."""


class ContradictionError(StreambinError):
    """An option differs from what the job's state was learned with."""


class SnapshotError(StreambinError, ValueError):
    """A snapshot cannot be read, or a model cannot be written as one.

    Examples
    --------
    >>> streambin.from_bytes(streambin.Discretizer().to_bytes()[:-1])
    Traceback (most recent call last):
    streambin.errors.SnapshotError: ...
    """


class RecordError(StreambinError, ValueError):
    """A row cannot be binned or learned. The model is as it was before the row.

    Examples
    --------
    >>> d = streambin.Discretizer(classes=["ok", "fault"])
    >>> try:
    ...     d.learn_one({"heat": 92}, "falut")
    ... except streambin.RecordError as error:
    ...     error.reason, d.n_rows
    ('bad_label', 0)
    """

    reason = "other"
    """The kind of fault, for a metric. The message cannot serve as one, since it quotes the user's values."""


class MalformedRecordError(RecordError):
    reason = "malformed"


class BadValueError(RecordError):
    reason = "bad_value"


class BadLabelError(RecordError):
    reason = "bad_label"


class BadTimeError(RecordError):
    reason = "bad_time"


class BadKeyError(RecordError):
    reason = "bad_key"


class TooManyFieldsError(RecordError):
    reason = "too_many_fields"


class UnwritableError(RecordError):
    reason = "unwritable"


class TargetError(StreambinError, ValueError):
    """The labels as a whole do not fit the model, which is as it was before the call.

    Either no label is the `event`, or a method for classes was given a continuous target. A target is
    continuous if over 32 of its classes are fractions, or if over 128 are numbers and over 32 of those are
    not whole numbers from -1 to 255. Fewer are enough where nearly every row has a label of its own.

    It is no RecordError, since setting one row aside would not help: a run stops.

    Examples
    --------
    >>> streambin.Discretizer().learn_many(np.arange(100), np.arange(100) / 7)
    Traceback (most recent call last):
    streambin.errors.TargetError: ...
    """


class NumericTextWarning(UserWarning):
    """Text that looks like a number was passed through without binning.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=streambin.NumericTextWarning):
    ...     streambin.Discretizer().transform_one({"postcode": "0150"})
    {'postcode': '0150'}
    """


class Spelling(NamedTuple):
    """How messages speak of options: as the command's flags, or as Python's arguments."""

    noun: str
    name: Callable[[str], str]
    """Spells an option that the user has given."""
    option: Callable[[str, Any], str]
    """Spells one as advice, with a value or with `...` for none."""


def _argument(name: str, value: Any) -> str:
    return f"`{name}`" if value is ... else f"{name}={_brief(value)}"


def _argument_or_setting(name: str, value: Any) -> str:
    if name in SETTINGS:
        return f"Discretizer({name}={_brief(value)})"
    if name == "categorical":  # A Discretizer takes this only as a rule.
        return f"Discretizer(rules=[Rule({_brief(value)}, categorical=True)])"
    return _argument(name, value)


def _brief(value: Any) -> str:
    return "..." if value is ... or len(repr(value)) > 60 else repr(value)


ARGUMENTS = Spelling("argument", "`{}`".format, _argument)
"""For a caller of `run` who makes no model."""
WITH_A_MODEL = ARGUMENTS._replace(option=_argument_or_setting)
"""For any other program, whose settings for binning are on its `Discretizer`."""
spelling = contextvars.ContextVar("spelling", default=WITH_A_MODEL)


@contextlib.contextmanager
def spelled(how: Spelling) -> Iterator[None]:
    """Have every message in the block name options this way."""
    token = spelling.set(how)
    try:
        yield
    finally:
        spelling.reset(token)


def option(name: str, value: Any = ...) -> str:
    """Name an option for a message as the user would give it, with its Python `value` if there is one."""
    return spelling.get().option(name, value)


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
