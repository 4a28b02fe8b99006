# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""All that a model has learned, and the rules by which features and classes join it."""

import contextlib
import copy
import math
import reprlib
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streambin.core.arrays import View, filled, grown
from streambin.core.bins import BinTable
from streambin.core.centroids import CentroidTable
from streambin.core.limits import MAX_CLASSES, MAX_FEATURES, MAX_NUMBERS
from streambin.core.row import Row
from streambin.core.settings import Settings
from streambin.core.values import Name, as_name, as_number, is_missing, name_order
from streambin.errors import NumericTextWarning, RecordError

MIN_WAIT = 8


class State:
    """Tables indexed by a feature's slot and a class's column. Hold `lock` to read or write them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.chosen = settings.features
        self.lock = threading.RLock()
        self.acquire, self.release = self.lock.acquire, self.lock.release  # cheaper for a row than `with`
        self.centroids = CentroidTable(settings.n_centroids)
        self.bins = BinTable(settings.max_bins)
        self.row = Row(0)
        self.slots: dict[Name, int] = {}
        self.names: list[Name] = []
        self.text: set[Name] = set()
        self.columns: dict[Name, int] = {}
        self.event = 0  # column of the greater label when there are exactly two
        self.totals = filled((1,), 0.0)
        self.seen = self.due = filled((0,), 0)  # values learned, and the number that calls for a refresh
        self.codes: list[list[Any] | None] = []  # cached outputs by bin
        self.rows = self.refreshes = 0
        # To forget, new rows count `scale` times as much instead of old ones counting less.
        self.scale = 1.0
        self.growth = 1.0 if settings.halflife is None else math.pow(2.0, min(1 / settings.halflife, 64.0))
        self.warned = False

    def read(self, name: Any, value: Any) -> float | None:
        """Return the number to bin, NaN for a missing one, or None for a value that passes through."""
        if self.chosen is not None and name not in self.chosen:
            return None
        number = as_number(value)
        if name in self.text:
            return None if number != number else number
        if number is None:
            if self.is_numeric(name):
                raise RecordError(f"feature {name!r} is numeric, but holds {reprlib.repr(value)}")
            if not self.warned and isinstance(value, str):
                self._warn_if_numeric(name, value)
        return number

    def is_numeric(self, name: Any) -> bool:
        """Tell whether the feature was asked for or has held a number. Missing values decide nothing."""
        if self.chosen is not None:
            return name in self.chosen
        return name in self.slots and bool(self.seen[self.slots[name]])

    def _warn_if_numeric(self, name: Any, text: str) -> None:
        try:
            float(text)
        except ValueError:
            return
        warnings.warn(
            f"feature {name!r} holds the text {reprlib.repr(text)}, which passes through unbinned;"
            " convert it to a number to bin it",
            NumericTextWarning,
            stacklevel=2,
        )
        self.warned = True

    def admit(self, numeric: Iterable[Any], text: Iterable[Any], labels: Iterable[Any]) -> None:
        """Make room for the features and classes that are new, or raise and change nothing."""
        names = [as_name(name, "a feature name") for name in numeric if name not in self.slots]
        passed = [as_name(name, "a feature name") for name in text if name not in self.text]
        classes = dict.fromkeys(self.columns)
        for label in labels:
            if not is_missing(label):
                classes[as_name(label, "a label")] = None
            if len(classes) > MAX_CLASSES:
                raise RecordError(f"more than {MAX_CLASSES:,} classes: the target looks continuous")
        if len(classes) > 2 and self.settings.output == "woe":
            raise RecordError(f"output 'woe' needs two classes, but {list(classes)[2]!r} is a third")
        unknown = [name for name in names + passed if name not in self.slots and name not in self.text]
        if len(self.slots) + len(self.text) + len(unknown) > MAX_FEATURES:
            raise RecordError(f"more than {MAX_FEATURES:,} features")
        rows = self.centroids.capacity + self.bins.capacity + 3
        if (len(self.slots) + len(names)) * (rows * (len(classes) + 3) + self.bins.pool) > MAX_NUMBERS:
            raise RecordError(
                f"{len(self.slots) + len(names):,} features and {len(classes):,} classes need more than"
                f" {MAX_NUMBERS:,} counts: bin fewer features, or lower n_centroids"
            )

        self._reserve(len(self.names) + len(names), len(classes) + 1)
        for name in names:
            self.slots[name] = len(self.names)
            self.names.append(name)
            self.codes.append(None)
            self.text.discard(name)
        for name in passed:
            self.slots.pop(name, None)
            self.text.add(name)
        self.columns = dict(zip(classes, range(1, len(classes) + 1), strict=True))
        self.event = self.columns[max(classes, key=name_order)] if len(classes) == 2 else 0

    def _reserve(self, features: int, width: int) -> None:
        slots = _room(self.seen.shape[0], features)
        columns = _room(self.totals.shape[0], width)
        self.centroids.reserve(slots, columns, width)
        self.bins.reserve(slots, columns, width)
        if slots != self.seen.shape[0] or columns != self.totals.shape[0]:
            self.totals = grown(self.totals, (columns,), 0.0)
            self.due = grown(self.due, (slots,), self.settings.refresh_every or MIN_WAIT)
            self.seen = grown(self.seen, (slots,), 0)
            self.row = Row(slots)

    def features(self) -> list[Name]:
        return sorted(self.slots, key=name_order)

    def arrays(self) -> list[View]:
        return [self.seen, self.due, self.totals, *self.centroids.arrays(), *self.bins.arrays()]

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        with self.lock:
            before = copy.deepcopy(self)
            try:
                yield
            except BaseException:
                self._become(before)
                raise

    def _become(self, other: "State") -> None:
        self.centroids = CentroidTable(self.centroids.capacity)
        self.bins = BinTable(self.bins.capacity)
        self.seen = self.due = filled((0,), 0)
        self.totals = filled((0,), 0.0)
        self._reserve(other.seen.shape[0], other.totals.shape[0])
        self._reserve(0, other.bins.width)
        for mine, theirs in zip(self.arrays(), other.arrays(), strict=True):
            np.copyto(np.asarray(mine), theirs)
        self.slots, self.names, self.text = dict(other.slots), list(other.names), set(other.text)
        self.columns, self.event, self.codes = dict(other.columns), other.event, list(other.codes)
        self.rows, self.refreshes, self.scale = other.rows, other.refreshes, other.scale

    def __deepcopy__(self, memo: Any) -> "State":
        twin = State(self.settings)
        with self.lock:
            twin._become(self)
        return twin

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sum([view.nbytes for view in self.arrays()])


def _room(have: int, need: int) -> int:
    """Grow by half at least, so that features or classes that come one by one are not quadratic."""
    return have if need <= have else max(need, have + have // 2)
