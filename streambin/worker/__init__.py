"""Running a job: choosing its connectors, the loop, and the checkpoints."""

import datetime
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from streambin import formats
from streambin.connectors.sources import Options, Path, SourceLike
from streambin.errors import option
from streambin.estimators.classifiers import AnyModel, Classifier
from streambin.job import job_file
from streambin.schema.fields import Fields
from streambin.worker import logs, reloading
from streambin.worker.loop import Result, Worker
from streambin.worker.routing import Queues, Route, SinkLike

__all__ = ["Result", "Worker", "run"]


@job_file.configurable
def run(
    source: SourceLike | None = None,
    to: SinkLike | None = None,
    *,
    discretizer: AnyModel | None = None,
    target: Any = None,
    ignore: Iterable[Any] = (),
    state: Path | None = None,
    frozen: bool = False,
    rejects: SinkLike | None = None,
    escape_formulas: bool = False,
    stop_at_end: bool = False,
    accept_gap: bool = False,
    job: str | None = None,
    source_options: Options = None,
    sink_options: Options = None,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    data_row: int | None = None,
    columns: Sequence[str] | None = None,
    missing: Iterable[str | float] = (),
    classes: Iterable[Any] | None = None,
    max_new_fields: int | None = None,
    sheet: str | int | None = None,
    key: Any = None,
    wait: int | str | datetime.timedelta | None = None,
    time: Any = None,
    model: str | Classifier | None = None,
    delay: int | None = None,
    pairs: int | None = None,
    nested: bool = False,
    keep_raw: bool = False,
    history: SinkLike | None = None,
    follow: bool = False,
    start_at: str | float | datetime.datetime | None = None,
    metrics: str | int | None = None,
    log_format: str | None = None,
    config: Path | None = None,
    reload: threading.Event | bool = False,
    stop: threading.Event | None = None,
) -> Result:
    """Bin each record of `source`, send it to `to`, then learn from it, as `streambin run` does.

    Parameters
    ----------
    source
        A path, `"-"`, `"river:NAME"`, a queue's URL, a `Source`, or any iterable of dicts.
    to
        A path, `"-"`, a queue's URL, a `Sink`, or a function of one dict. None discards the output.
    discretizer
        The model, which learns in place. A restored model takes its place, and must have its settings, but
        takes on its `features` and `classes`.
    target, ignore
        The field that holds the label, and the fields that pass through without being binned.
    state
        The file of the checkpoints. Kafka to Kafka and Redis to Redis keep them in the broker, and there
        this file seeds the first run and gets a copy.
    frozen
        Only bin, and leave the state alone.
    rejects
        Where bad messages go, named as `to` is. By default a queue's go to `NAME.rejects`, and any other
        source raises a ValueError.
    escape_formulas
        In CSV and TSV output, put an apostrophe before text that a spreadsheet would run as a formula.
    stop_at_end, accept_gap, job, source_options, sink_options
        For queues: return once drained; carry on past lost messages; the name of the checkpoint in the
        broker; and settings for the clients.
    format, encoding, delimiter, header_row, data_row, columns
        For files, where detection is not enough. `header_row` counts from 1, and 0 means that there is none.
        `data_row` is the line of the first row, where units or notes come between.
    sheet
        The sheet of a workbook: its name, or its number from 1.
    decimal, missing
        The decimal mark, "point" or "comma"; and more spellings of a missing value.
    classes
        The only labels that a record may have. Text is read as the source's labels are.
    max_new_fields
        The most new fields that a record after the first may bring: 1,000, unless the state has another.
    key, wait, time
        For labels that come later: the field that a row and its label share, and how long a row waits. That
        is a number of rows, 100,000 by default, or a length of time such as "2h" by the field `time`, which
        sets the Discretizer's.
    model
        "scorecard" or "naive-bayes" around `discretizer`, or such a model itself. It adds `prediction` and
        `probability` to each output.
    delay, pairs
        The scorecard's arguments of these names. A restored card takes a new `delay`.
    nested
        Bin the numbers inside objects too. Fields are named by dotted paths, and outputs keep their shape.
    keep_raw
        Keep each value and add its bin as `NAME_bin`, by setting the Discretizer's `keep_raw`.
    history
        Where a record goes whenever a feature's bins change, named as `to` is. Each output then has a
        `streambin_version`, which the latest record of each feature at or under it explains.
    follow
        Keep reading a file as it grows, and across its rotations. With `stop_at_end`, return once caught up.
    start_at
        Where a job's first run starts: "oldest", "newest", a time, or how long ago, such as "2h".
    metrics
        A port on 127.0.0.1, or "HOST:PORT", for Prometheus metrics and /healthz while the run lasts.
    log_format
        "text" or "json" prints the log on standard error. None leaves logging as the program has set it up.
    config
        A TOML file with any of the command's flags, the source too. The arguments of the call override it.
    reload
        For a frozen run: setting this event loads `state` again, between batches. With True, SIGHUP does.
    stop
        Setting this event commits and ends the run.

    Returns
    -------
    An object with the `model`, and this run's counts of `rows` binned and messages `rejected`. With a
    key it has the counts of the `labels`, and with a model that predicts, its `scores`.

    Examples
    --------
    >>> import streambin
    >>> rows = [{"id": f"r{n}", "x": n % 10, "big": n % 10 > 4} for n in range(100)]
    >>> outputs = []
    >>> result = streambin.run(rows, outputs.append, target="big")
    >>> result.rows, result.model.cut_points
    (100, {'x': (4.5,)})
    """
    if source is None:
        raise TypeError(f"run() needs a source, as its first argument or in the file of {option('config')}")
    discretizer, stated = job_file.settled(discretizer, model, frozen, state, time)
    fields = Fields(
        target=target,
        ignore=ignore,
        missing=missing,
        decimal=decimal,
        frozen=frozen,
        features=stated.get("features"),
        classes=classes,
        max_new_fields=max_new_fields,
        key=key,
        wait=wait,
        nested=nested,
    )
    stated |= {"ignore": list(fields.roles.ignore), "key": key, "delay": delay, "pairs": pairs}
    if keep_raw:
        stated["keep_raw"] = True
    reading = formats.reading(format, encoding, delimiter, header_row, columns, data_row, sheet, decimal)
    queues = Queues(stop_at_end, accept_gap, job, source_options, sink_options, start_at)
    sink = (lambda record: None) if to is None else to
    stop = stop or threading.Event()
    with logs.shown(log_format), reloading.requests(reload) as request:
        route = Route(
            source, sink, rejects, state, fields, reading, queues, stop, escape_formulas, history, follow
        )
        return Worker(route, discretizer, stated, metrics=metrics, reload=request).run()
