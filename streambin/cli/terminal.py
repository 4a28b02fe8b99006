"""What the command says on standard error. Users' text is printed as text, whatever it holds."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from streambin.core.views import View
from streambin.errors import log
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.reports.layout import Column, Section, as_text, number, plural, printable
from streambin.reports.rule_report import RuleReport
from streambin.reports.silence import silent_in
from streambin.reports.wording import NAME_WIDTH
from streambin.schema import names
from streambin.worker import logs

_SUMMARY_ROWS = 60
_SUMMARY_CUTS = 8
_SUMMARY_VALUES = 3
_SUMMARY_WIDTH = 90


def say(line: str, event: str = "note", **facts: Any) -> None:
    """Print a line. In a JSON log, it has the `event` and the `facts` as fields."""
    if logs.is_json():
        log.info("%s", line, extra=logs.facts(event, **facts))
    else:
        logs.write(printable(line))


@contextlib.contextmanager
def progress(*, hidden: bool = False) -> Iterator[Callable[[int, float | None], None]]:
    """Show a bar on a terminal. Yields a function of the rows done, and the share done if that is known."""
    if hidden or logs.is_json() or not sys.stderr.isatty():
        yield lambda rows, share: None
        return
    # Slow to import, and only a terminal needs them.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[rows]:,} rows"), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, rows=0)
        yield lambda rows, share: bar.update(
            task, rows=rows, completed=share, total=None if share is None else 1
        )


def warn_if_copy(notes: dict[str, Any], advice: str) -> None:
    from streambin.worker import queues  # It imports every connector, which most reports do not need.

    if queues.may_be_a_copy(notes):
        log.warning(
            "a job within one broker goes on from its checkpoint there, not from this file: %s", advice
        )


def summarize(model: Discretizer) -> None:
    """Print each feature's number of bins, and its cut points or groups. With `by`, count its groups too."""
    view = view_of(model)
    _list_features(view)
    note_unseen(view)
    if view.settings.by is not None:
        _count_groups(view)


def note_unseen(view: View) -> None:
    """Name the categories in the rules that no row has had, since they may be misspelt."""
    for name in filter(view.is_categorical, view.features() if view.rows else ()):
        own = view.settings.of(name)
        if own.groups or own.join:
            for problem in RuleReport(view.settings, own, categorical=True).unseen(view.centroids(name)):
                say(f"the rule for {names.shown(name)}: {problem}")


def _count_groups(view: View) -> None:
    silent, past, without = silent_in(view), view.rows_past_limit, view.rows_without_key
    facts = [
        f"{plural(view.n_groups, 'group')} by {names.plainly(view.settings.by)}, whose pooled bins are above"
    ]
    if silent:
        facts.append(f"{len(silent):,} had no row among the last ones read: {names.listed(silent)}")
    if past:
        facts.append(f"{plural(past, 'row')} past the limit of groups")
    if without:
        facts.append(f"{plural(without, 'row')} of no group")
    counts = {
        "groups": view.n_groups,
        "silent": len(silent),
        "past_max_groups": past,
        "without_group": without,
    }
    say("; ".join(facts), "groups", **counts)


def _list_features(view: View) -> None:
    features = view.features()
    shown = features[:_SUMMARY_ROWS]
    if logs.is_json():
        for name in shown:
            bins = _count(view, name)
            cuts = [] if view.is_categorical(name) else view.cut_points(name)
            say(f"{name}: {_bins(view, name) or 'one bin'}", "bins", feature=name, bins=bins, cut_points=cuts)
        return
    if not shown:
        return
    heading = "cut points or groups" if any(map(view.is_categorical, shown)) else "cut points"
    columns = [
        Column("feature", [printable(name, NAME_WIDTH) for name in shown], left=True),
        Column("bins", [str(_count(view, name)) for name in shown]),
        Column(heading, [_bins(view, name) for name in shown], left=True),
    ]
    for line in as_text([Section("", columns)]).split("\n"):
        say(line)
    if len(features) > _SUMMARY_ROWS:
        say(f"and {plural(len(features) - _SUMMARY_ROWS, 'more feature')}")


def _count(view: View, name: Any) -> int:
    """Count a feature's bins, but for those of missing, rare and special values, whose ids are negative."""
    return len([one for one in view.bins(name) if one.id >= 0])


def _bins(view: View, name: Any) -> str:
    bins = view.bins(name)
    if view.is_categorical(name):
        text = printable(
            " ".join(f"{{{_values(one.values)}}}" for one in bins if one.id >= 0), _SUMMARY_WIDTH
        )
    else:
        text = _cuts(tuple(view.cut_points(name)))
    special = [one.values[0] for one in bins if one.id < 0 and one.values]
    parts = [text] if text else []
    if special:
        parts.append(f"special: {_values(special)}")
    return "; ".join(parts)


def _values(values: Sequence[Any]) -> str:
    shown = ", ".join(printable(names.plainly(value), 20) for value in values[:_SUMMARY_VALUES])
    if len(values) > _SUMMARY_VALUES:
        shown += f" and {len(values) - _SUMMARY_VALUES} more"
    return shown


def _cuts(cuts: tuple[float, ...]) -> str:
    # As few digits as keep the cut points apart.
    digits = next(n for n in range(5, 18) if len({number(cut, n) for cut in cuts}) == len(cuts))
    texts = [number(cut, digits) for cut in cuts]
    if len(texts) > _SUMMARY_CUTS:
        texts[_SUMMARY_CUTS // 2 : -_SUMMARY_CUTS // 2 + 1] = ["..."]
    return ", ".join(texts)
