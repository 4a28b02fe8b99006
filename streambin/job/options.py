"""The one table of a run's options.

Each field of `Options` is an argument of `streambin.run`, a key of a job's file and a flag of the command.
To add an option, add a field here and use it: nothing else lists them.
"""

# `_option` gives a `dataclasses.field`, which ruff cannot see.
# ruff: noqa: RUF009

import dataclasses
import datetime
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from streambin import formats, methods
from streambin.connectors.protocols import Codec, Sink
from streambin.connectors.sources import Options as ClientSettings
from streambin.connectors.sources import Path, SourceLike
from streambin.core import times
from streambin.core.limits import MAX_BINS, MAX_CENTROIDS, MAX_GROUPS
from streambin.core.settings import OUTPUTS
from streambin.core.values import is_missing
from streambin.errors import OptionError
from streambin.estimators import classifiers
from streambin.estimators.classifiers import Classifier
from streambin.estimators.model import Model
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import MAX_PAIRS
from streambin.formats import delimited
from streambin.job import parsers
from streambin.job.parsers import Parser, UnfitValue
from streambin.methods.ruled import TRENDS
from streambin.pipeline.serving import MAX_REASONS
from streambin.pipeline.waiting import DEFAULT_WAIT, checked_wait
from streambin.schema import labels, numerals
from streambin.schema.options import MAX_NEW_FIELDS
from streambin.schema.preview import TOPIC
from streambin.scorecard import scale

SinkLike: TypeAlias = Path | Sink | Callable[[dict[Any, Any]], object]

# The groups, in the order and the words of the command's help.
ENDS = "input and output"
COLUMNS = "columns"
BINNING = "binning"
RULES = "rules"
PREDICTING = "late labels and predictions"
SERVING = "scores and decisions"
READING = "reading files (detected unless given)"
OPERATING = "operating"
QUEUES = "queues"


class Kind(NamedTuple):
    """A kind of value."""

    parse: Parser
    metavar: str | None
    """What stands for the value in the help. A switch has none."""
    shape: Literal["switch", "one", "list", "table"] = "one"
    choices: Collection[str] | None = None
    as_text: bool = False
    """Whether a file's value is read as a flag's text. Only Python can name a column by the number 2024."""


class Option(NamedTuple):
    """One row of the table. A `common` option is in the command's short help."""

    name: str
    default: Any
    kind: Kind
    group: str
    help: str
    common: bool

    def parse(self, value: Any) -> Any:
        """Return `value` as a job holds it, or raise OptionError. None stands for the default."""
        if value is None:
            return self.default
        try:
            return self.kind.parse(value)
        except UnfitValue as error:
            raise OptionError(self.name, str(error)) from None


def _option(kind: Kind, group: str, help: str, *, default: Any = None, common: bool = False) -> Any:
    row = {"kind": kind, "group": group, "help": help, "common": common}
    return dataclasses.field(default=default, metadata=row)


def _switch(group: str, help: str, *, common: bool = False) -> Any:
    return _option(_SWITCH, group, help, default=False, common=common)


def _place(metavar: str) -> Kind:
    return Kind(parsers.or_object(parsers.text), metavar)


def _whole(metavar: str, least: int, most: int = 10**15) -> Kind:
    return Kind(parsers.whole(least, most), metavar)


def _choice(metavar: str, words: Collection[str], *, or_object: bool = False) -> Kind:
    parse = parsers.word(words)
    return Kind(parsers.or_object(parse) if or_object else parse, metavar, choices=list(words))


def _sink(value: Any) -> Any:
    if parsers.is_plain(value):
        return parsers.text(value)
    if not (callable(value) or isinstance(value, os.PathLike) or hasattr(value, "write")):
        raise UnfitValue("must be a path, an address, a Sink, or a function such as a list's append")
    return value


def _untyped_label(value: Any) -> Any:
    if (isinstance(value, str) and not value.strip()) or is_missing(value):
        raise UnfitValue("must be a label")
    return parsers.name(value)


def _label(value: Any) -> Any:
    return labels.meant(_untyped_label(value), ())


def _delimiter(value: Any) -> str:
    if (character := delimited.character(str(value))) is None:
        raise UnfitValue("must be one character, tab or space")
    return character


def _sheet(value: Any) -> str | int:
    return value if type(value) is int else parsers.text(value)


def _wait(value: Any) -> Any:
    try:
        return checked_wait(parsers.number_in(value))
    except ValueError:
        raise UnfitValue(
            "must be a number of rows, from 1, or a length of time such as 90s, 30m, 12h or 7d"
        ) from None


def _seconds(value: Any) -> float:
    length = times.duration(value) if isinstance(value, str) else value
    if isinstance(length, datetime.timedelta):
        value = length.total_seconds()
    return parsers.number(lambda seconds: seconds > 0, "a length of time, such as 30s or 5m")(value)


def _data_row(value: Any) -> int | None:
    return parsers.whole(0)(value) or None  # As for the header, 0 means that there is no such line.


def _rules(value: Any) -> Any:
    if isinstance(value, Rule):
        return (value,)
    if isinstance(value, Iterable) and not isinstance(value, str):
        rules = tuple(value)
        if not all(isinstance(rule, Rule) for rule in rules):
            raise UnfitValue("must be a file, or a list of streambin.Rule")
        return rules
    return parsers.or_object(parsers.text)(value)


_SWITCH = Kind(parsers.truth, None, "switch")
_COLUMN = Kind(parsers.name, "COLUMN", as_text=True)
_NAMES = Kind(parsers.names, "A,B", "list", as_text=True)
_SOME_NAMES = _NAMES._replace(parse=parsers.some_names)
_CLIENT = Kind(parsers.client_settings, "KEY=VALUE", "table")
_SHARE = Kind(parsers.number(lambda share: 0 <= share <= 0.5, "from 0 to 0.5, such as 0.05"), "SHARE")
_MOST = scale.MAX_SETTING
_POINTS = Kind(parsers.number(lambda x: abs(x) < _MOST, f"a number within ±{_MOST:g}"), "X")
_POSITIVE = Kind(parsers.number(lambda x: 0 < x < _MOST, f"above 0 and below {_MOST:g}"), "X")
_PROBABILITY = Kind(parsers.number(lambda p: 0 < p < 1, "a probability between 0 and 1, such as 0.02"), "P")

SCALE = scale.SETTINGS
"""The options that scale a scorecard's points."""


# No repr, since an address or a client's settings may hold a password.
@dataclasses.dataclass(frozen=True, repr=False)
class Options:
    """Every option of a run. Making one parses each value, so `Options(wait="2h").wait` is a timedelta.

    The annotations say what a caller may give. None means that the user has not said, which for a setting of
    the bins is not the same as stating its default: a restored model keeps its own.
    """

    source: SourceLike | None = _option(
        _place("SOURCE"),
        ENDS,
        "a CSV, TSV, JSON Lines, ARFF, Parquet or .xlsx file; - for standard input; river:NAME;"
        " or a kafka://, redis://, amqp://, mqtt:// or nats:// address",
        common=True,
    )
    to: SinkLike | None = _option(
        Kind(_sink, "SINK"),
        ENDS,
        "where the rows go: a file, a queue's address, or - for standard output",
        common=True,
    )
    _: dataclasses.KW_ONLY
    state: Path | None = _option(
        _place("FILE"),
        ENDS,
        "save the model and its progress here, and resume from it next time",
        common=True,
    )
    frozen: bool = _switch(ENDS, "bin with the saved model, and learn nothing", common=True)
    relearn: bool = _switch(ENDS, "learn a file even if the state has learned its rows before")
    rejects: SinkLike | None = _option(
        Kind(_sink, "DEST"), ENDS, "send bad rows to this file or queue, and carry on", common=True
    )
    history: SinkLike | None = _option(
        Kind(_sink, "DEST"), ENDS, "record each change of the bins in this .jsonl file or queue"
    )
    publish: Path | None = _option(_place("DEST"), ENDS, "send each new model to this file or Kafka topic")
    publish_every: float | str | datetime.timedelta | None = _option(
        Kind(_seconds, "TIME"), ENDS, "the least time between published models (default: 5s)"
    )
    subscribe: Path | None = _option(
        _place("SOURCE"), ENDS, "bin with the newest model published here, and learn nothing"
    )
    escape_formulas: bool = _switch(ENDS, "put ' before text that a spreadsheet would run")

    target: Any = _option(
        _COLUMN, COLUMNS, "the column that holds the class, or the number to predict", common=True
    )
    ignore: Iterable[Any] = _option(_NAMES, COLUMNS, "columns to leave unbinned", default=(), common=True)
    weight: Any = _option(_COLUMN, COLUMNS, "the column that says how many rows each row stands for")
    nested: bool = _switch(COLUMNS, "name the fields inside objects by paths, such as sensor.temp")
    missing: Iterable[str | float] = _option(
        Kind(parsers.spellings, "TEXT", "list", as_text=True),
        COLUMNS,
        "text that means a missing value, such as -9; may be repeated",
        default=(),
    )
    time_format: str | None = _option(
        Kind(parsers.time_format, "FORM"),
        COLUMNS,
        "how times are written: day-first, month-first, excel, seconds or a strptime pattern",
    )
    classes: Iterable[Any] | None = _option(
        _SOME_NAMES, COLUMNS, "the allowed labels; any other makes a bad row"
    )
    max_new_fields: int | None = _option(
        _whole("N", 0),
        COLUMNS,
        f"the most new fields that a later record may bring (default: {MAX_NEW_FIELDS:,})",
    )

    method: str | methods.Method | None = _option(
        _choice("NAME", methods.BY_NAME, or_object=True),
        BINNING,
        f"how to find cut points: {', '.join(methods.BY_NAME)} (default: camna)",
        common=True,
    )
    max_bins: int | None = _option(
        _whole("N", 2, MAX_BINS),
        BINNING,
        "the most bins of a feature, besides the missing bin (default: 16)",
        common=True,
    )
    n_centroids: int | None = _option(
        _whole("N", 2, MAX_CENTROIDS), BINNING, "running means that summarize each feature (default: 64)"
    )
    refresh_every: int | None = _option(
        _whole("ROWS", 1), BINNING, "rows between updates of the cut points (default: adaptive)"
    )
    halflife: float | str | datetime.timedelta | None = _option(
        Kind(parsers.halflife, "ROWS"),
        BINNING,
        "forget: a row counts half after so many rows, or a time such as 7d; or auto (default: never)",
    )
    time: Any = _option(_COLUMN, BINNING, "the column of dates or Unix times")
    output: str | None = _option(
        _choice("KIND", OUTPUTS),
        BINNING,
        f"what a value becomes: {', '.join(OUTPUTS)} (default: id)",
        common=True,
    )
    keep_raw: bool | None = _option(_SWITCH, BINNING, "keep each value, and add its bin as NAME_bin")
    features: Iterable[Any] | None = _option(
        _SOME_NAMES, BINNING, "bin these columns only (default: every numeric one)"
    )
    by: Iterable[Any] | None = _option(
        _SOME_NAMES,
        BINNING,
        f"keep separate bins for each value of these columns, or of a message's {TOPIC}",
        common=True,
    )
    max_groups: int | None = _option(
        _whole("N", 1, MAX_GROUPS), BINNING, "the most groups with their own bins (default: 10000)"
    )

    rules: Path | Iterable[Rule] | None = _option(
        Kind(_rules, "FILE"),
        RULES,
        "a TOML file of [[rule]] tables that constrain the bins",
    )
    trend: str | None = _option(
        _choice("TREND", TRENDS), RULES, f"how the event rate must go as a value rises: {', '.join(TRENDS)}"
    )
    min_share: float | None = _option(_SHARE, RULES, "the least share of rows in a bin, such as 0.05")
    quantiles: Iterable[float] | float | str | None = _option(
        Kind(parsers.shares, "P,Q", "list"),
        RULES,
        "cut every feature at these quantiles, such as 0.05,0.95",
    )
    names: Iterable[str] | None = _option(
        _NAMES._replace(parse=parsers.headings),
        RULES,
        "names for the quantiles' bins, such as low,normal,high",
    )
    categorical: Iterable[Any] = _option(
        _NAMES,
        RULES,
        "bin these columns as categories; auto means every text column",
        default=(),
        common=True,
    )
    event: Any = _option(Kind(_label, "LABEL", as_text=True), RULES, "the class of interest, such as fraud")

    model: str | Classifier | None = _option(
        _choice("NAME", classifiers.BY_NAME, or_object=True),
        PREDICTING,
        f"add a prediction and its probability to each row: {', '.join(classifiers.BY_NAME)}",
        common=True,
    )
    key: Any = _option(_COLUMN, PREDICTING, "the column that joins a row to its later label")
    wait: int | str | datetime.timedelta | None = _option(
        Kind(_wait, "ROWS"),
        PREDICTING,
        f"how long a row waits for its label: rows, or a time such as 2h (default: {DEFAULT_WAIT:,} rows)",
    )
    unlabelled: Any = _option(
        Kind(_untyped_label, "LABEL", as_text=True),
        PREDICTING,
        "the label to assume for a row that never gets one",
    )
    delay: int | None = _option(
        _whole("ROWS", 0),
        PREDICTING,
        "how many rows late labels come, so that a scorecard can use the latest",
    )
    pairs: int | None = _option(
        _whole("N", 0, MAX_PAIRS),
        PREDICTING,
        "the most pairs of features that a scorecard scores together (default: 32)",
    )

    base_points: float | None = _option(
        _POINTS, SERVING, "a scorecard's score at the base odds (default: 600)"
    )
    base_odds: float | None = _option(
        _POSITIVE, SERVING, "the odds against the event at the base score (default: 50, meaning 50 to 1)"
    )
    pdo: float | None = _option(_POSITIVE, SERVING, "the points that double the odds (default: 20)")
    whole_points: bool | None = _option(_SWITCH, SERVING, "round each bin's points")
    reasons: int | None = _option(
        _whole("N", 1, MAX_REASONS), SERVING, "add the N features that cost each row the most points"
    )
    threshold: float | None = _option(
        _PROBABILITY, SERVING, "add a decision: the event, if its probability is at least P"
    )
    score_prefix: str | None = _option(
        Kind(parsers.text, "TEXT"), SERVING, "put this before the names score, decision and reason_N"
    )

    format: str | None = _option(
        _choice("NAME", formats.FORMATS), READING, f"one of {', '.join(formats.FORMATS)}"
    )
    sheet: str | int | None = _option(
        Kind(_sheet, "NAME", as_text=True), READING, "a workbook's sheet, by name or number"
    )
    encoding: str | None = _option(Kind(parsers.text, "NAME"), READING, "the text encoding, such as cp1251")
    delimiter: str | None = _option(
        Kind(_delimiter, "CHAR"), READING, "what separates cells: a character, tab or space"
    )
    decimal: str | None = _option(
        _choice("MARK", numerals.MARKS), READING, "the decimal mark: point or comma"
    )
    header_row: int | None = _option(_whole("N", 0), READING, "the header's line number, or 0 for none")
    data_row: int | None = _option(
        Kind(_data_row, "N"), READING, "the first row's line number, if notes precede it"
    )
    columns: Sequence[str] | None = _option(
        _NAMES._replace(parse=parsers.headings), READING, "column names to use instead of the header's"
    )

    config: Path | None = _option(
        _place("FILE"),
        OPERATING,
        "a TOML file of options and [[rule]] tables; flags override it",
        common=True,
    )
    follow: bool = _switch(OPERATING, "keep reading a file as it grows or is rotated")
    start_at: str | float | datetime.datetime | None = _option(
        Kind(parsers.moment, "WHEN", as_text=True),
        OPERATING,
        "where a job's first run starts: oldest (default), newest, a time, or how long ago, such as 2h",
    )
    metrics: str | int | None = _option(
        Kind(parsers.address, "HOST:PORT"),
        OPERATING,
        "serve Prometheus metrics and /healthz; a bare port is on 127.0.0.1",
    )
    log_format: str | None = _option(
        _choice("NAME", ("text", "json")), OPERATING, "write the log as text or json"
    )

    stop_at_end: bool = _switch(QUEUES, "end once the queue, or a followed file, is drained")
    accept_gap: bool = _switch(QUEUES, "carry on if the broker has deleted unread messages")
    job: str | None = _option(
        Kind(parsers.text, "NAME"), QUEUES, "the name under which the broker keeps the checkpoint"
    )
    source_options: ClientSettings = _option(
        _CLIENT, QUEUES, "a setting for the source's client; may be repeated"
    )
    sink_options: ClientSettings = _option(
        _CLIENT, QUEUES, "a setting for the sink's client; may be repeated"
    )

    discretizer: Model | None = None
    """Only Python can give a model, so this is no row of the table."""
    codec: Codec | None = None
    """Nor is a format of the user's own."""

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            object.__setattr__(self, name, option.parse(getattr(self, name)))


OPTIONS = {
    field.name: Option(field.name, field.default, **field.metadata)
    for field in dataclasses.fields(Options)
    if field.metadata
}


def in_groups(*groups: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group in groups]
