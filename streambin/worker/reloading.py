"""Loading a frozen run's state file again, between two batches."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from streambin.errors import StreambinError, log, option
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.schema import names
from streambin.schema.reader import Reader
from streambin.snapshots import storage
from streambin.worker import logs
from streambin.worker.health import Health
from streambin.worker.route import Route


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
    """Decides whether a frozen run can go on with what its state file holds now."""

    def __init__(self, route: Route, stated: Mapping[str, Any], request: Request, health: Health) -> None:
        if route.frozen_snapshot is None or route.state_path is None:
            raise ValueError(f"only a run with {option('frozen', True)} and {option('state')} can reload")
        self._route, self._path, self._stated, self._request = route, route.state_path, stated, request
        self._health = health

    def is_asked(self) -> bool:
        """Tell whether a reload was asked for since the last call."""
        if not self._request.is_set():
            return False
        self._request.clear()
        return True

    def read_state(self) -> tuple[bytes, Checkpoint] | None:
        """Return the file's snapshot and its contents if the run could go on with it, or else say why not."""
        try:
            data = storage.read(self._path)
            state = Checkpoint.from_bytes(data)
            check_fit(self._route, self._stated, state)
        except (StreambinError, OSError, ValueError) as error:
            self._health.reloads["refused"] += 1
            extra = logs.facts("reload", result="refused")
            log.warning(
                "%s is not reloaded, and the old bins stay: %s", self._path, problem(error), extra=extra
            )
            return None
        return data, state

    def report(self) -> None:
        rows = self._route.feed.discretizer.n_rows
        self._health.reloads["loaded"] += 1
        extra = logs.facts("reload", result="loaded", learned_rows=rows)
        log.info("reloaded %s, which has learned %s rows", self._path, f"{rows:,}", extra=extra)


def problem(error: Exception) -> object:
    return getattr(error, "strerror", None) or error


def check_fit(route: Route, stated: Mapping[str, Any], state: Checkpoint) -> None:
    """Refuse a model with which a frozen run could not go on, and give any other the settings `stated`.

    It is tried on a feed of its own, so that a refusal leaves the run as it was.
    """
    old, new = route.feed, route.feed.twin()
    state.model = state_checks.classifier(state.model, stated, True)
    state_checks.check(state.model, stated, True)
    _check_bins(old.discretizer, state.discretizer)
    new.open(state.model, state.fields)
    if new.pipeline.predicts != old.pipeline.predicts:
        raise StreambinError("only one of the two models predicts, so outputs would have other fields")
    if new.added_types != old.added_types:
        raise StreambinError(
            "only one of the two cards has a score, or whole points, so outputs would differ"
        )
    if old.reader.preview is not None:
        route.survey(old.reader.preview, new)
    if lost := _lost_option(old.reader, new.reader):
        raise StreambinError(
            f"it would read messages differently: to prevent that, start the run with {lost}"
        )
    format = route.table_format()
    if format is not None and _header(old, format) != _header(new, format):
        raise StreambinError(f"it would change the columns of {route.output.name}")


def _check_bins(old: Discretizer, new: Discretizer) -> None:
    before, after = view_of(old).features(), view_of(new).features()
    if not after or (before and set(before).isdisjoint(after)):
        raise StreambinError(f"it has no bins for any of {names.listed(before) or 'the features'}")
    if new.output != old.output:
        raise StreambinError(f"its output is {new.output}, and the run's is {old.output}")
    if new.keep_raw != old.keep_raw:
        raise StreambinError(f"it and the run differ in {option('keep_raw')}")


def _lost_option(old: Reader, new: Reader) -> str | None:
    """Name an option that the run took from its old state, needs for its messages, and would lose."""
    if old.nested and not new.nested:
        return option("nested", True)
    if old.roles.key is not None and old.roles.key != new.roles.key:
        return option("key", old.roles.key)
    if old.roles.key is not None and old.roles.target != new.roles.target:
        return option("target", old.roles.target)
    return None


def _header(feed: Feed, format: str) -> list[object]:
    """Return all that a table's header says in this format."""
    if (heading := feed.heading()) is None:
        return []
    header: list[object] = [list(heading.blank)]
    if format in ("arff", "parquet"):  # They state each column's type.
        header.append(heading.binned)
    if format == "arff":
        header.append(heading.ids)
    return header
