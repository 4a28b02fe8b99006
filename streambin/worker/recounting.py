"""Counting a stored model's bins again from a finite source, while its positions stay as they are."""

from collections.abc import Iterator
from typing import Any

from streambin.connectors.protocols import Store
from streambin.core import target_checks
from streambin.core.values import Name
from streambin.errors import StreambinError, option
from streambin.estimators.discretizer import view_of
from streambin.estimators.scorecard import Scorecard
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema import names
from streambin.worker.stored_rows import StoredRows


def recount(store: Store, state: Checkpoint, rows: StoredRows, *, refresh: bool) -> None:
    """Commit the state with the exact counts of `rows`, or raise and leave it alone."""
    if refresh and not rows.source.replays:
        raise StreambinError(
            "refreshing reads the rows twice, which a pipe does not allow: save it to a file"
        )
    if left_out := state_checks.left_out(state):
        advice = f"bring them back with a run's {option('features')}, or drop them with streambin edit"
        raise StreambinError(
            f"the job leaves out {names.listed(left_out)}, which cannot be counted: {advice}"
        )
    view = view_of(state.discretizer)
    class_weights = view.totals()[1:]
    needs_labels = class_weights.any() or view.settings.numeric_target
    model = state.model if isinstance(state.model, Scorecard) else state.discretizer
    if model is not state.model:
        # Only a naive Bayes's bins are counted again, and they say for themselves which columns they lack.
        rows.needed = {}
    model.recount(_CheckedPass(rows, bool(needs_labels), view.settings.event), refresh=refresh)
    # Taking a half-written row back would also take these counts back.
    state.undo = None
    store.commit(state.to_bytes())


class _CheckedPass:
    """Yields the batches of `rows`, and then raises if they had no row, or lacked the labels or the event."""

    def __init__(self, rows: StoredRows, needs_labels: bool, event: Name | None) -> None:
        self._rows, self._needs_labels, self._event = rows, needs_labels, event

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        rows = self._rows
        yield from rows.weighted()
        if not rows.count:
            raise StreambinError("there are no rows to count")
        if self._needs_labels and not rows.labelled:
            target = rows.feed.roles.target
            problem = "the state names no target" if target is None else f"no row has {names.shown(target)}"
            raise StreambinError(f"{problem}, which the bins are counted by: pass {option('target')}")
        target_checks.check_event(self._event, rows.classes, more_to_come=False)
