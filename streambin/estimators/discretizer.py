"""The river transformer."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from river import base

from streambin.core import learning, merging, outputs, views
from streambin.core.method import Method
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name, name_order
from streambin.core.views import Bin, Centroid
from streambin.estimators import frames
from streambin.estimators.model import Model
from streambin.methods import BY_NAME
from streambin.snapshots import packing

_METHOD_NAMES = {kind: name for name, kind in BY_NAME.items()}


# With any other set of bases, some part of river learns the next step from raw values or withholds `y`.
class Discretizer(
    Model, base.MiniBatchSupervisedTransformer, base.MiniBatchTransformer, base.SupervisedTransformer
):
    """Turn numeric features into bins as they arrive.

    Each feature keeps running k-means centroids with class counts. From time to time a method turns them
    into cut points. Text and booleans pass through; None and NaN go to the missing bin, id -1.

    Parameters
    ----------
    method
        "camna", "camna-classic", "chimerge", "entropy", "mdlp", "caim", or, needing no labels, "uniform",
        "quantile" or "kmeans". Or an object from `streambin.methods`, or your own `Method`.
    max_bins
        The most bins a feature may have, not counting the missing bin.
    n_centroids
        The most centroids a feature keeps. Up to this many distinct values, every method is exact.
    refresh_every
        Values of a feature between refreshes. None: often at first, then as the evidence grows.
    halflife
        Rows after which a value counts half. None: never forget.
    output
        "id" (stable across refreshes), "ordinal", "onehot", "interval", "centroid" or "woe".
    features
        The features to bin. None: every feature whose values are real numbers.

    Examples
    --------
    >>> import streambin
    >>> d = streambin.Discretizer(output="interval")
    >>> for age in range(100):
    ...     d.learn_one({"age": age % 50}, age % 50 >= 18)
    >>> d.cut_points
    {'age': (17.5,)}
    >>> d.transform_one({"age": 30, "city": "Oslo"})
    {'age': '(17.5, inf)', 'city': 'Oslo'}
    >>> streambin.from_bytes(d.to_bytes()).bins("age")[0].class_counts
    {False: 36.0, True: 0.0}
    """

    def __init__(
        self,
        method: str | Method = "camna",
        max_bins: int = 16,
        n_centroids: int = 64,
        refresh_every: int | None = None,
        halflife: float | None = None,
        output: str = "id",
        features: Iterable[Name] | None = None,
    ) -> None:
        self.method = method
        self.max_bins = max_bins
        self.n_centroids = n_centroids
        self.refresh_every = refresh_every
        self.halflife = halflife
        self.output = output
        self.features = list(features) if isinstance(features, Iterator) else features
        chosen: Any = self.features
        settings = Settings(_resolve(method), max_bins, n_centroids, refresh_every, halflife, output, chosen)
        self._state = State(settings.checked())
        self._built_in = type(settings.method) in _METHOD_NAMES

    def learn_one(self, x: Mapping[Any, Any], y: Any = None, w: float = 1.0) -> None:
        """Learn a row that counts `w` times. Without a label it counts for no class."""
        if self._built_in or not learning.may_refresh(self._state):
            learning.learn_row(self._state, x, y, w)
        else:
            with self._state.all_or_nothing():  # the user's method may raise half-way through a row
                learning.learn_row(self._state, x, y, w)

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the row with its numbers binned."""
        return outputs.transform_row(self._state, x)

    def learn_many(self, X: Any, y: Any = None, w: Any = None) -> None:
        """Learn a pandas, polars or pyarrow frame, with the same result as row by row."""
        rows = frames.weighted_rows(X, y, w)
        with self._state.all_or_nothing():
            frames.learn(self._state, *rows)

    def transform_many(self, X: Any) -> Any:
        """Return a frame of the same kind with its numeric columns binned."""
        return frames.transform(self._state, X)

    def refresh(self) -> None:
        """Run the method on every feature now."""
        with self._state.all_or_nothing():
            for slot in self._state.slots.values():
                learning.refresh(self._state, slot)

    def merge(self, other: "Discretizer") -> None:
        """Add what `other` has learned. This model's bin ids carry on, and `other` is untouched."""
        if not isinstance(other, Discretizer) or not hasattr(other, "_state"):
            raise TypeError(f"cannot merge a {type(other).__name__} into a Discretizer")
        theirs = copy.deepcopy(other._state)
        with self._state.all_or_nothing():
            merging.merge(self._state, theirs)

    @property
    def cut_points(self) -> dict[Name, tuple[float, ...]]:
        """Each numeric feature's cut points, sorted by name."""
        with self._state.lock:
            return {name: tuple(outputs.cut_points(self._state, name)) for name in self._state.features()}

    @property
    def classes(self) -> tuple[Name, ...]:
        """The labels, in the order they were first seen."""
        return tuple(self._state.columns)

    @property
    def n_rows(self) -> int:
        """How many rows were learned, merged models' included."""
        return self._state.rows

    def bins(self, feature: Name) -> list[Bin]:
        """Return a feature's bins in value order."""
        with self._state.lock:
            return views.bins(self._state, feature)

    def missing_bin(self, feature: Name) -> Bin:
        """Return the counts of a feature's None and NaN values."""
        with self._state.lock:
            return views.missing_bin(self._state, feature)

    def centroids(self, feature: Name) -> list[Centroid]:
        """Return a feature's centroids in value order."""
        with self._state.lock:
            return views.centroids(self._state, feature)

    def table(
        self, *, features: Iterable[Name] | None = None, against: "Discretizer | None" = None
    ) -> list[dict[str, Any]]:
        """Return a row for each bin, for a data frame to take. It prints as `streambin show` does.

        With `against`, an older model, a row for each feature: its stability index and the cuts that moved.
        """
        from streambin.reports import binning_table, stability, summary

        if against is not None:
            return stability.Stability(self, against, features).table()
        return binning_table.table(summary.Summary(self, features))

    def plot(self, *, features: Iterable[Name] | None = None) -> Any:
        """Return a matplotlib figure of each feature's distribution and bins. Needs the extra `plot`."""
        from streambin.reports import plot, summary

        return plot.plot(summary.Summary(self, features))

    def _repr_html_(self) -> str:
        from streambin.reports import binning_table

        return super()._repr_html_() + binning_table.preview(self)

    @property
    def _supervised(self) -> bool:
        return bool(self._state.settings.method.supervised)

    @property
    def _own_method(self) -> Method | None:
        return None if self._built_in else self._state.settings.method

    def _pack(self) -> dict[str, Any]:
        settings = self._state.settings
        method: Any = settings.method
        stored = settings._asdict() | {
            "method": _METHOD_NAMES.get(type(method)),
            "method_settings": dataclasses.asdict(method) if self._built_in else {},
            "features": None if settings.features is None else sorted(settings.features, key=name_order),
        }
        with self._state.lock:
            return {"model": "Discretizer", "settings": stored, **packing.pack(self._state)}

    @classmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None = None) -> Self:
        stored = content["settings"]
        method: str | Method
        if own_method is None:
            packing.require(stored["method"] in BY_NAME, "its method is unknown")
            kind = BY_NAME[stored["method"]]
            method = kind(**stored["method_settings"])
            method = stored["method"] if method == kind() else method
        else:
            method = own_method
        model = cls.__new__(cls)  # a subclass may take other arguments
        Discretizer.__init__(model, method, *(stored[name] for name in Settings._fields[1:]))
        model._state = packing.unpack(model._state.settings, content)
        return model


def view_of(model: Discretizer) -> views.View:
    return views.View(model._state)


def _resolve(method: str | Method) -> Method:
    if isinstance(method, str) and method.lower() in BY_NAME:
        return BY_NAME[method.lower()]()
    if isinstance(method, Method) and not isinstance(method, type):
        return method
    raise ValueError(
        f"method must be one of {', '.join(BY_NAME)}, or an object with `supervised` and"
        f" `cut_points(centroids, max_bins)`, not {method!r}"
    )
