"""The river transformer."""

import contextlib
import datetime
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, cast

import numpy as np
from river import base

from streambin.core import (
    merging,
    notices,
    settings_change,
    state_copies,
    target_checks,
)
from streambin.core.bin_labels import MISSING_ID
from streambin.core.blocks import TARGET
from streambin.core.groups import new_state
from streambin.core.limits import USUAL_GROUPS
from streambin.core.method import Method
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name, listed, name_order
from streambin.core.views import Bin, Centroid, View
from streambin.errors import SETTINGS
from streambin.estimators import arguments, frame_learning, frames, recounting
from streambin.estimators.model import Model, discretizer_of
from streambin.estimators.parameters import Tunable, changed
from streambin.estimators.rules import Rule
from streambin.snapshots import groups as packed_groups
from streambin.snapshots.old_journals import as_version


# With any other set of bases, some part of river learns the next step from raw values or withholds `y`.
class Discretizer(
    Model, Tunable, base.MiniBatchSupervisedTransformer, base.MiniBatchTransformer, base.SupervisedTransformer
):
    """Turn numeric features into bins as they arrive.

    Each feature keeps running k-means centroids with class counts. From time to time a method turns them
    into cut points. Text and booleans pass through; None and NaN go to the missing bin, id -1.

    Parameters
    ----------
    method
        "camna", "camna-classic", "chimerge", "entropy", "mdlp", "caim", or, needing no labels, "uniform",
        "quantile" or "kmeans"; "variance" for a numeric target. Or an object from `streambin.methods`, or
        your own `Method`.
    max_bins
        The most bins a feature may have, not counting the missing bin.
    n_centroids
        The most centroids a feature keeps. Up to this many distinct values, every method is exact.
    refresh_every
        Values of a feature between refreshes. None: often at first, then as the evidence grows.
    halflife
        The rows, or with `time` the `timedelta`, after which a value counts half. None: never forget.
        "auto": keep counts at several half-lives, and go by those that have predicted best of late.
    output
        "id" (stable across refreshes), "ordinal", "onehot", "interval", "centroid",
        "centroid-filled", "woe" or "mean" (of the target).
    features
        The features to bin. None: every feature whose values are real numbers.
    classes
        The only labels that a row may have. None: any. The attribute gives the labels known so far.
    event
        The class that weights of evidence and trends refer to, against all the others. None: the greater
        of two labels.
    rules
        A list of `streambin.Rule`: trends, least shares, categories, special values and fixed cut points.
    time
        The field that holds a row's time: a datetime, ISO 8601 text or epoch seconds. It is not binned.
    keep_raw
        Keep each value, and add its bin as `NAME_bin`, or with "onehot" as `NAME=id`.
    by
        A field, or a list of them, whose values name the row's group. Each group has bins of its own, and
        gets the pooled bins of all rows while it is young. The fields pass through.
    max_groups
        The most groups. The rows of further ones get the pooled bins, with a warning, and are counted.

    All but `n_centroids`, `features`, `rules` and `by` can be changed later, and take effect at once.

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
        halflife: float | datetime.timedelta | str | None = None,
        output: str = "id",
        features: Iterable[Name] | None = None,
        classes: Iterable[Name] | None = None,
        event: Name | None = None,
        rules: Iterable[Rule] | None = None,
        time: Name | None = None,
        keep_raw: bool = False,
        by: Name | Iterable[Name] | None = None,
        max_groups: int = USUAL_GROUPS,
    ) -> None:
        values = (
            method,
            max_bins,
            n_centroids,
            refresh_every,
            halflife,
            output,
            features,
            classes,
            event,
            rules,
            time,
            keep_raw,
            by,
            max_groups,
        )
        state = new_state(arguments.checked(dict(zip(SETTINGS, values, strict=True))))
        target_checks.check_classes(state.settings, state.settings.classes or ())
        state.admit((), (), state.settings.classes or ())
        self._adopt(state)

    def learn_one(self, x: Mapping[Any, Any], y: Any = None, w: float = 1.0) -> None:
        """Learn a row that counts `w` times. Without a label it counts for no class."""
        self._learn_row(self._state, x, y, w)

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the row with its numbers binned."""
        return self._transform_row(self._state, x)

    def learn_many(self, X: Any, y: Any = None, w: Any = None) -> None:
        """Learn a frame, a series or a NumPy array, with the same result as row by row."""
        rows = frames.weighted_rows(X, y, w)
        with self._guarded():
            frame_learning.learn(self._state, *rows)

    def transform_many(self, X: Any) -> Any:
        """Return a frame, series or array of the same kind, with its numeric columns binned."""
        return frames.transform(self._view, X)

    def transform_learn_many(self, X: Any, y: Any = None, w: Any = None) -> Any:
        """Bin each row and then learn it, and return the bins in a frame, series or array of the same kind.

        The bins and the model are exactly those of `transform_one` and `learn_one` a row at a time. So no
        row's bin has seen that row's label, however the stream is cut into batches.

        Examples
        --------
        >>> import numpy as np
        >>> import streambin
        >>> ages = np.arange(100) * 7 % 50
        >>> d = streambin.Discretizer(output="ordinal")
        >>> bins = d.transform_learn_many(ages, ages >= 18)
        >>> ages[:5].tolist(), bins[:5].tolist()
        ([0, 7, 14, 21, 28], [0, 0, 0, 0, 0])
        >>> ages[50:55].tolist(), bins[50:55].tolist()
        ([0, 7, 14, 21, 28], [0, 0, 0, 1, 1])
        """
        with self._state.lock:
            # Only the finished output shows whether a name that it adds is taken.
            frame = frames.as_frame(X)
            may_clash = frames.may_clash(self._state.settings, frame.columns)
            with state_copies.all_or_nothing(self._state) if may_clash else self._guarded():
                return frame_learning.transform_and_learn(self._state, X, frame, y, w)

    def refresh(self) -> None:
        """Run the method on every feature now."""
        with state_copies.all_or_nothing(self._state):
            notices.expected(self._state, ())
            settings_change.refresh_all(self._state)

    def recount(self, X: Any, y: Any = None, w: Any = None, *, refresh: bool = False) -> None:
        """Replace the bins' counts by exact ones from these rows, and leave the cut points alone.

        `X` is a frame or an iterable of frames. `y` and `w` go with it in the same form, or name columns.
        With `refresh`, the rows are read twice: the bins are first found again from exact counts of the
        centroids, so that the rules hold for these very rows.
        """
        with self._state.lock:
            self._state.become(recounting.recounted(self._state, X, y, w, refresh))

    def merge(self, other: "Discretizer") -> None:
        """Add what `other` has learned. This model's bin ids carry on, and `other` is untouched."""
        if not isinstance(other, Discretizer) or not hasattr(other, "_state"):
            raise TypeError(f"cannot merge a {type(other).__name__} into a Discretizer")
        merging.merge(self._state, state_copies.whole(other._state))

    def drop(
        self, features: Iterable[Name] = (), classes: Iterable[Name] = (), groups: Iterable[Any] = ()
    ) -> None:
        """Forget features, groups, and the labels of classes, whose rows then count for no class.

        Each is learned afresh if it comes again. A group's rows stay in the pooled bins. An unknown name
        raises KeyError.
        """
        features, classes = listed(features), listed(classes)
        with self._state.lock:
            state = self._state
            for name in features:
                if name not in state.slots and name not in state.text:
                    raise KeyError(f"no feature named {name!r} has been learned")
            for label in classes:
                if label not in state.classes:
                    raise KeyError(f"no class {label!r} has been learned")
            keys = _keys(self._view, groups)
            kept = [label for label in state.settings.classes or () if label not in classes]
            settings = changed(state, classes=kept or None)
            state.become(settings_change.without(state, features, classes, settings, keys))

    @property
    def groups(self) -> list[Any]:
        """The keys of the groups, in the order first seen: values of `by`, or tuples for several fields."""
        with self._state.lock:
            return self._view.groups()

    @property
    def n_ungrouped(self) -> dict[str, int]:
        """How many rows taught only the pooled bins: those "without_key", and those "past_limit"."""
        return {"without_key": self._view.rows_without_key, "past_limit": self._view.rows_past_limit}

    def group(self, key: Any) -> "Discretizer":
        """Return a copy without `by` that has the bins which this group's rows get, or raise KeyError.

        A feature that is still young in the group has the pooled bins and their counts.

        Examples
        --------
        >>> import streambin
        >>> d = streambin.Discretizer("quantile", max_bins=2, by="room")
        >>> for n in range(100):
        ...     d.learn_one({"room": "cellar", "degrees": 8 + n % 4})
        ...     d.learn_one({"room": "sauna", "degrees": 80 + n % 4})
        >>> d.groups, d.cut_points, d.group("sauna").cut_points
        (['cellar', 'sauna'], {'degrees': (45.5,)}, {'degrees': (81.5,)})
        """
        with self._state.lock:
            state, key = self._state, self._view.key(key)
            own = [name for name in state.slots if not self._view.is_young(key, name)]
            # With the features listed, the fields of `by` still pass through.
            settings = changed(
                state, by=None, features=sorted({*state.slots, *state.settings.named}, key=name_order) or None
            )
            twin = state_copies.part(state, state.slots.keys() - own, settings=settings)
            if own:
                young, shared = twin, state.groups.select(state, state.groups.by_key[key])
                twin = state_copies.part(shared, own, settings=settings)
                merging.borrow(twin, young)
        model = Discretizer.__new__(Discretizer)
        model._adopt(twin)
        return model

    @property
    def cut_points(self) -> dict[Name, tuple[float, ...]]:
        """Each numeric feature's cut points, sorted by name."""
        with self._state.lock:
            view = self._view
            return {
                name: tuple(view.cut_points(name))
                for name in view.features()
                if not view.is_categorical(name)
            }

    @property
    def n_rows(self) -> int:
        """How many rows were learned, merged models' included."""
        return self._state.rows

    @property
    def memory(self) -> float | datetime.timedelta | None:
        """The half-life of the counts in force, which `halflife="auto"` chooses; None if they never fade."""
        return self._view.memory

    def bins(self, feature: Name) -> list[Bin]:
        """Return a feature's bins in value order, then those of its rare and special values."""
        with self._state.lock:
            return [one for one in self._view.bins(feature) if one.id != MISSING_ID]

    def missing_bin(self, feature: Name) -> Bin:
        """Return the counts of a feature's None and NaN values."""
        with self._state.lock:
            return next(one for one in self._view.bins(feature) if one.id == MISSING_ID)

    def centroids(self, feature: Name) -> list[Centroid]:
        """Return a feature's centroids in value order."""
        with self._state.lock:
            return self._view.centroids(feature)

    def table(
        self, *, features: Iterable[Name] | None = None, against: "Discretizer | None" = None
    ) -> list[dict[str, Any]]:
        """Return a row for each bin, for a data frame to take. It prints as `streambin show` does.

        With `against`, an older model, a row for each feature: its stability index and the cuts that moved.
        With `by`, it has those rows for each group and prints as their summary; `group(key)` gives one.
        """
        from streambin.reports import of_model

        if against is not None and not isinstance(against, Discretizer):
            raise TypeError(f"against must be a Discretizer, not a {type(against).__name__}")
        return of_model.table(self._view, features, None if against is None else against._view)

    def plot(self, *, features: Iterable[Name] | None = None) -> Any:
        """Return a matplotlib figure of each feature's distribution and bins. Needs the extra `plot`."""
        from streambin.reports import of_model

        return of_model.picture(self._view, features)

    def to_sql(self, dialect: str) -> dict[Name, str]:
        """Return for each feature a SQL expression that gives what `transform_one` gives now.

        `dialect` is "sqlite", "duckdb", "postgres" or "spark". For one-hot output, an expression gives the
        name of the column that is 1.
        """
        from streambin.reports import dialects, sql

        return sql.expressions(self._view, dialects.named(dialect))

    def _guarded(self) -> contextlib.AbstractContextManager[None]:
        """Return a context that undoes a failed call, unless the model can only fail between whole rows.

        The user's own method may raise in the middle of a row, and so may any uncompiled line.
        """
        return contextlib.nullcontext() if self._sturdy else state_copies.all_or_nothing(self._state)

    def _repr_html_(self) -> str:
        from streambin.reports import of_model

        return super()._repr_html_() + of_model.preview(self._view)

    @property
    def _supervised(self) -> bool:
        return bool(self._state.settings.supervised)

    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        with self._state.lock:
            settings = self._state.settings
            content = {
                "model": "Discretizer",
                "settings": arguments.stored(settings),
                **packed_groups.pack(self._state),
            }
            return content, None if arguments.is_built_in(settings.method) else settings.method

    @classmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        model = cls.__new__(cls)  # a subclass may take other arguments
        settings = arguments.restored(content["settings"], own_method, TARGET.name in content["scales"])
        model._adopt(packed_groups.unpack(settings, content))
        return model


def _keys(view: View, given: Any) -> set[Any]:
    """Return the keys of the groups that a user lists, or of one alone."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    if isinstance(given, tuple) and len(view.settings.by or ()) > 1:
        is_one = bool(given) and not isinstance(given[0], tuple | list)
    return {view.key(key) for key in ([given] if is_one else given)}


# What the rest of the package needs of a model, and users do not.


def view_of(model: Discretizer) -> View:
    return model._view


def row_steps(model: Model) -> tuple[Callable[..., dict[Any, Any]], Callable[..., None]]:
    """Return what bins a row and what learns one with its label and weight, for a compiled caller.

    From there a call into Python is costly, so a plain discretizer gives its compiled steps.
    """
    bins = cast(Discretizer, discretizer_of(model))
    if type(model) is Discretizer and model._sturdy:
        return partial(bins._transform_row, bins._state), partial(bins._learn_row, bins._state)
    return bins.transform_one, model.learn_one


def state_of(model: Discretizer) -> State:
    return model._state


def guarded(model: Discretizer) -> contextlib.AbstractContextManager[None]:
    """Return the context in which to learn a batch."""
    return model._guarded()


def choose_features(model: Discretizer, features: Iterable[Name] | None) -> None:
    """Change `features`, forgetting what was learned of those that are left out, and of all text."""
    with model._state.lock:
        state = model._state
        settings = changed(state, features=features)
        gone: set[Name] = set()
        if settings.features:
            gone = (state.slots.keys() - settings.features) | state.text
        state.become(settings_change.without(state, gone, (), settings))


def refer_to(model: Discretizer, event: Name) -> None:
    """Change `event` and leave the bins as they are, whatever trends they were cut for."""
    with model._state.lock:
        model._state.settings = changed(model._state, event=event)
        model._state.admit((), (), ())


def expect_rows(model: Discretizer) -> None:
    """Say that a restored model goes on learning, so that a new feature is no cause for a warning."""
    model._state.restored_at = 0


def declare(
    model: Discretizer, numeric: Iterable[Name], text: Iterable[Name], categorical: Iterable[Name] = ()
) -> None:
    """Make features known before their first row."""
    model._state.admit(numeric, text, (), categorical)


def counter(settings: Settings, counts: dict[str, Any] | None = None) -> Discretizer:
    """Return a model with settings that no arguments give. It is empty, or holds what `counts_of` gave."""
    model = Discretizer.__new__(Discretizer)
    model._adopt(new_state(settings) if counts is None else packed_groups.unpack(settings, counts))
    return model


def counts_of(model: Discretizer) -> dict[str, Any]:
    return packed_groups.pack(model._state)


def replaying(model: Discretizer, version: int) -> contextlib.AbstractContextManager[None]:
    """Return the context in which to replay a journal that this version of the format wrote."""
    return as_version(version, model._state)


def renumber(model: Discretizer) -> None:
    """Give the bins the ids 0, 1, ... in order. Only for a model whose ids nobody has seen."""
    for state in settings_change.each(model._state):
        for f in state.slots.values():
            np.asarray(state.bins.ids)[f] = np.arange(state.bins.pool)
            state.codes[f] = None


def add_unordered(model: Discretizer, counted: Discretizer, names: Mapping[Name, Name]) -> None:
    """Learn what `counted` holds, under other `names`. A failure may leave the model half changed."""
    merging.add_unordered(model._state, counted._state, names)
    notices.expected(model._state, ())
    settings_change.refresh_all(model._state, counted._view.groups())
