"""What the command says on standard error. Users' text is printed as text, whatever it holds."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from streambin.core.views import View
from streambin.errors import log
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import Model
from streambin.estimators.scorecard import Scorecard, scorer_of
from streambin.reports.bin_sentences import outline
from streambin.reports.findings import Findings
from streambin.reports.layout import plural, printable
from streambin.reports.rule_report import RuleReport
from streambin.reports.silence import silent_in
from streambin.schema import names
from streambin.worker import logs

_MOST_LOGGED = 60  # features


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
            "this file may be only a copy of a checkpoint that the job keeps in its broker: %s", advice
        )


def summarize(model: Model, target: Any = None, not_binned: Sequence[Any] | None = None) -> Findings:
    """Print the features that tell most, with their cut points. With `by`, count the groups too."""
    view = view_of(bins_of(model))
    words = scorer_of(model).builder.views[1] if isinstance(model, Scorecard) else None
    found = Findings(view, target, not_binned, words)
    if logs.is_json():
        _log_features(found)
    else:
        for line in found.ranking():
            say(line)
    note_unseen(view)
    if view.settings.by is not None:
        _count_groups(view)
    return found


def note_unseen(view: View) -> None:
    """Name the categories in the rules that no row has had, since they may be misspelt."""
    for name in filter(view.is_categorical, view.features() if view.rows else ()):
        own = view.settings.of(name)
        if own.groups or own.join:
            for problem in RuleReport(view.settings, own, categorical=True).unseen(view.centroids(name)):
                say(f"the rule for {names.shown(name)}: {problem}")


def _count_groups(view: View) -> None:
    silent, past, without = silent_in(view), view.rows_past_limit, view.rows_without_key
    by = names.plainly(view.settings.by)
    facts = [f"{plural(view.n_groups, 'group')} by {by}; the bins above are those of all groups together"]
    if silent:
        facts.append(f"{len(silent):,} had no row for far longer than is usual: {names.listed(silent)}")
    if past:
        facts.append(f"{plural(past, 'row')} got those bins, since --max-groups was reached")
    if without:
        facts.append(f"{plural(without, 'row')} of no group")
    counts = {
        "groups": view.n_groups,
        "silent": len(silent),
        "past_max_groups": past,
        "without_group": without,
    }
    say("; ".join(facts), "groups", **counts)


def _log_features(found: Findings) -> None:
    for feature in found.features[:_MOST_LOGGED]:
        facts = {"feature": feature.name, "bins": len(feature.bins), "cut_points": feature.cut_points}
        line = f"{feature.name}: {outline(feature) or 'one bin'}"
        say(line, "bins", **facts, explains=found.explained(feature))
