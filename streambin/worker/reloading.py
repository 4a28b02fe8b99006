"""Loading a frozen run's state file again, between two batches."""

import contextlib
import copy
import signal
import threading
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from streambin.connectors.files.sink import StreamSink
from streambin.errors import StreambinError, log, option
from streambin.estimators.discretizer import view_of
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema import names
from streambin.schema.fields import Fields
from streambin.snapshots import storage
from streambin.worker import logs
from streambin.worker.routing import Route


class Request(Protocol):
    """What a `threading.Event` has."""

    def is_set(self) -> bool: ...

    def clear(self) -> None: ...


class _Flag:
    """An Event has a lock, which a signal's handler could find taken by the code that it interrupts."""

    _raised = False

    def set(self, *_: object) -> None:
        self._raised = True

    def clear(self) -> None:
        self._raised = False

    def is_set(self) -> bool:
        return self._raised


@contextlib.contextmanager
def requests(given: Request | bool | None) -> Iterator[Request | None]:
    """Yield what asks for a reload. True stands for SIGHUP, whose handler is put back afterwards."""
    if given is not True:
        yield given or None
        return
    if not hasattr(signal, "SIGHUP") or threading.current_thread() is not threading.main_thread():
        raise ValueError("only the main thread gets SIGHUP, and not on Windows: give `reload` an Event")
    flag = _Flag()
    before = signal.signal(signal.SIGHUP, flag.set)
    try:
        yield flag
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_DFL if before is None else before)


class Reloader:
    """Make it before the route's fields are opened."""

    def __init__(self, route: Route, stated: Mapping[str, Any], request: Request) -> None:
        if not route.frozen or route.state is None:
            raise ValueError(f"only a run with {option('frozen', True)} and {option('state')} can reload")
        self.request = request
        self._route, self._path, self._stated = route, route.state, stated
        # Opening adds a state's target and columns to the user's, and the next state must not inherit them.
        self._unopened = copy.deepcopy(route.fields)

    def prepare(self) -> bool:
        """Give the route the file's snapshot if the run could go on with it, or else say why not."""
        route = self._route
        try:
            data = storage.read(self._path)
            self._check(Checkpoint.from_bytes(data))
        except (StreambinError, OSError, ValueError) as error:
            problem = getattr(error, "strerror", None) or error
            extra = logs.facts("reload", result="refused")
            log.warning("%s is not reloaded, and the old bins stay: %s", self._path, problem, extra=extra)
            return False
        route.snapshot = data
        vars(route.fields).update(vars(copy.deepcopy(self._unopened)))
        return True

    def report(self) -> None:
        assert self._route.fields.model is not None
        rows = self._route.fields.model.n_rows
        extra = logs.facts("reload", result="loaded", learned_rows=rows)
        log.info("reloaded %s, which has learned %s rows", self._path, f"{rows:,}", extra=extra)

    def _check(self, state: Checkpoint) -> None:
        """Do to a copy of the fields all that the reload would."""
        old, new = self._route.fields, copy.deepcopy(self._unopened)
        assert old.model is not None
        model = state_checks.classifier(state.model, self._stated, True)
        state_checks.check(model, self._stated, True)
        before, after = view_of(old.model).features(), view_of(state.discretizer).features()
        if not after or (before and set(before).isdisjoint(after)):
            raise StreambinError(f"it has no bins for any of {names.listed(before) or 'the features'}")
        if state.discretizer.output != old.model.output:
            raise StreambinError(
                f"its output is {state.discretizer.output}, and the run's is {old.model.output}"
            )
        if state.discretizer.keep_raw != old.model.keep_raw:
            raise StreambinError(f"it and the run differ in {option('keep_raw')}")
        new.open(model, state.fields)
        if new.learner.predicts != old.learner.predicts:
            raise StreambinError("only one of the two models predicts, so outputs would have other fields")
        new.survey(old.preview)
        if lost := _lost_reading(old, new):
            raise StreambinError(f"it would read messages otherwise: start the run with {lost} to keep that")
        sink = self._route.sinks[0]
        format = sink.format(old.heading()) if isinstance(sink, StreamSink) else "jsonl"
        if format != "jsonl" and _columns(old, format) != _columns(new, format):
            raise StreambinError(f"it would change the columns of {sink.name}")


def _lost_reading(old: Fields, new: Fields) -> str | None:
    """Name an option that the run took from its old state, needs for its messages, and would lose."""
    if old.nested and not new.nested:
        return option("nested", True)
    if old.roles.key is not None and old.roles.key != new.roles.key:
        return option("key", old.roles.key)
    if old.roles.key is not None and old.target != new.target:
        return option("target", old.target)
    return None


def _columns(fields: Fields, format: str) -> object:
    """Return what a table's header says."""
    if (heading := fields.heading()) is None:
        return None
    return (
        list(heading.blank),
        format in ("arff", "parquet") and heading.binned,
        format == "arff" and heading.ids,
    )
