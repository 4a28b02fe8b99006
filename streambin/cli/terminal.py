"""What the command says on standard error. Users' text is printed as text, whatever it holds."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from streambin.errors import log
from streambin.estimators.discretizer import Discretizer
from streambin.reports.binning_table import NAME_WIDTH
from streambin.reports.layout import Column, Section, as_text, plural, printable

_SUMMARY_ROWS = 60
_SUMMARY_CUTS = 8


def say(line: str) -> None:
    # With nobody listening there is still the run to finish.
    with contextlib.suppress(OSError):
        print(printable(line), file=sys.stderr, flush=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"streambin: {record.getMessage()}")


@contextlib.contextmanager
def messages() -> Iterator[None]:
    """Print the log, and Python's warnings, one line each."""
    handler, level = _Handler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextlib.contextmanager
def progress(*, hidden: bool = False) -> Iterator[Callable[[int, float | None], None]]:
    """Show a bar on a terminal. Yields a function of the rows done, and the share done if that is known."""
    if hidden or not sys.stderr.isatty():
        yield lambda rows, share: None
        return
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[rows]:,} rows"), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, rows=0)
        yield lambda rows, share: bar.update(
            task, rows=rows, completed=share, total=None if share is None else 1
        )


def summarize(model: Discretizer) -> None:
    """Print each feature's number of bins and its cut points."""
    cut_points = list(model.cut_points.items())
    shown = dict(cut_points[:_SUMMARY_ROWS])
    columns = [
        Column("feature", [printable(name, NAME_WIDTH) for name in shown], left=True),
        Column("bins", [str(len(cuts) + 1) for cuts in shown.values()]),
        Column("cut points", list(map(_cuts, shown.values())), left=True),
    ]
    for line in as_text([Section("", columns)]).split("\n") if shown else ():
        say(line)
    if len(cut_points) > _SUMMARY_ROWS:
        say(f"and {plural(len(cut_points) - _SUMMARY_ROWS, 'more feature')}")


def _cuts(cuts: tuple[float, ...]) -> str:
    # As few digits as keep the cut points apart.
    digits = next(n for n in range(5, 18) if len({f"{cut:.{n}g}" for cut in cuts}) == len(cuts))
    texts = [f"{cut:.{digits}g}" for cut in cuts]
    if len(texts) > _SUMMARY_CUTS:
        texts[_SUMMARY_CUTS // 2 : -_SUMMARY_CUTS // 2 + 1] = ["..."]
    return ", ".join(texts)
