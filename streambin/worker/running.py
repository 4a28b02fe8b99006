"""`streambin.run`, and `execute`, which runs a job for both it and the command."""

import dataclasses
import inspect
import threading
from collections.abc import Callable
from typing import Any, ParamSpec

from streambin.errors import ARGUMENTS, WITH_A_MODEL, option, spelled
from streambin.job.job import Job
from streambin.job.options import OPTIONS, Options
from streambin.worker import logs, reloading
from streambin.worker.loop import Progress, Result, Worker

P = ParamSpec("P")


def execute(
    job: Job,
    *,
    stop: threading.Event | None = None,
    reload: threading.Event | bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run a job until its source ends or `stop` is set. With no `progress`, that goes to the log."""
    if job.source is None:
        raise TypeError(f"run() needs a source, as its first argument or in the file of {option('config')}")
    with logs.shown(job.log_format), reloading.requests(reload) as request:
        return Worker(job, stop or threading.Event(), request, progress).run()


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class _Arguments(Options):
    """Lends `run` its signature: a job's options, and the two ways to steer it from another thread."""

    reload: threading.Event | bool = False
    stop: threading.Event | None = None


def _with_options(arguments: Callable[P, object]) -> Callable[[Any], Callable[P, Result]]:
    """Show type checkers, `inspect` and `help` the table's options as a function's own parameters."""

    def decorate(function: Any) -> Any:
        function.__signature__ = inspect.signature(arguments).replace(return_annotation=Result)
        if function.__doc__:  # python -OO drops it
            rows = [f"{name}\n    {one.help}" for name, one in OPTIONS.items()]
            function.__doc__ = inspect.cleandoc(function.__doc__).replace("{options}", "\n".join(rows))
        return function

    return decorate


@_with_options(_Arguments)
def run(*args: Any, **keywords: Any) -> Result:
    """Bin each record of `source`, send it to `to`, then learn from it, as `streambin run` does.

    Each flag of the command is an argument here, and takes the same values, as text or as Python's own types:
    `ignore="id,name"` is `ignore=["id", "name"]`. A value that an option cannot take raises a ValueError.
    Python can also give objects:

    - `source` may be a `Source`, or any iterable of dicts.
    - `to`, `rejects` and `history` may be a `Sink`, or a function of one dict. With no `to`, the output is
      discarded. With no `rejects`, a queue's bad messages go to `NAME.rejects`, or from MQTT to a file, and
      those of any other source raise a ValueError.
    - `method` may be a `Method`, `rules` a list of `Rule`, and `model` a `Scorecard` or a `NaiveBayes`.
    - `source_options` and `sink_options` may be dicts.

    With no `log_format`, logging stays as the program has set it up.

    Parameters
    ----------
    {options}
    discretizer
        A model of your own, which learns in place, instead of the settings from `method` to `event`. It can
        still be given `time` and `keep_raw`. A restored model takes its place, and must have its settings,
        but takes on its `features` and `classes`.
    codec
        A `streambin.connectors.Codec`, for a queue whose messages have a format of your own.
    reload
        For a frozen run: setting this event loads `state` again, between batches. With True, SIGHUP does.
    stop
        Setting this `threading.Event` commits and ends the run. The function catches no signal, and an
        interrupt leaves the last checkpoint good.

    Returns
    -------
    Result
        It has the `model` and its `discretizer`, and this run's counts of `rows` binned and messages
        `rejected`. With a key it has the counts of the `labels`, such as `matched` and `waiting`, and with a
        model that predicts, its `scores`.

    Examples
    --------
    >>> import streambin
    >>> rows = [{"id": f"r{n}", "x": n % 10, "big": n % 10 > 4} for n in range(100)]
    >>> outputs = []
    >>> result = streambin.run(rows, outputs.append, target="big")
    >>> result.rows, result.model.cut_points
    (100, {'x': (4.5,)})
    """
    given = dict(inspect.signature(run).bind(*args, **keywords).arguments)
    stop, reload = given.pop("stop", None), given.pop("reload", False)
    job = Job.of(given)
    with spelled(ARGUMENTS if job.own_model is None else WITH_A_MODEL):
        return execute(job, stop=stop, reload=reload)
