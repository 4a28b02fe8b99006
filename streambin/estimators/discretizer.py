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
    """Turn numeric features into bins as they arrive. It is a river transformer.

    Each feature keeps running k-means centroids with class counts. From time to time a method turns them
    into cut points. Text and booleans pass through; None and NaN go to the missing bin, id -1.

    The arguments are also attributes, most of which can be changed later: see `mutate`. The examples of the
    methods take `streambin`, `numpy as np` and `pandas as pd` to be imported.

    Parameters
    ----------
    method
        How to find the cut points. "camna", "camna-fine", "camna-classic", "chimerge", "entropy", "mdlp" and
        "caim" go by the labels, "variance" by a numeric target, and "uniform", "quantile" and "kmeans" by
        the values alone. An object from `streambin.methods`, or your own `Method`, will do too.
    max_bins
        The most bins a feature may have, not counting the missing bin.
    n_centroids
        The most centroids a feature keeps. Up to this many distinct values, every method is exact.
    refresh_every
        How many values a feature learns between refreshes. None: often at first, and then more seldom.
    halflife
        The rows, or with `time` the `timedelta`, after which a value counts half. None: never forget.
        "auto": keep counts at several half-lives, and go by those that have predicted best of late.
    output
        What a value becomes. A missing value has a bin too, and becomes NaN only under "centroid".

        - "id": its bin id, which rises with the values and lasts through refreshes.
        - "ordinal": its bin's place from 0, which shifts when a bin below it splits.
        - "onehot": the key "NAME=id" with the value 1.
        - "interval": text such as "(17.5, inf)".
        - "centroid": its bin's mean value. With "centroid-filled", a missing value gets the feature's mean.
        - "woe": its bin's weight of evidence. It needs two classes, or an `event`.
        - "mean": its bin's mean target, or event rate. That is on the target's scale, so river's linear
          regressors need a scaler after it, and diverge without one.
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
        """Learn a row. A bad one raises `RecordError`, and changes nothing.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.
        y
            Its label or numeric target. Without one, the row moves the centroids and counts for no class.
        w
            How many rows it stands for.

        Examples
        --------
        >>> d = streambin.Discretizer()
        >>> d.learn_one({"age": 30}, "adult", w=3)
        >>> d.bins("age")[0].class_counts
        {'adult': 3.0}
        """
        self._learn_row(self._state, x, y, w)

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the row with its numbers binned, and change nothing.

        Transform a row before you learn it, or its label leaks into its bins. Before any learning, every
        number is in bin 0.

        Parameters
        ----------
        x
            The row, as a dict from each feature's name to its value.

        Examples
        --------
        >>> streambin.Discretizer().transform_one({"age": 30, "income": None, "city": "Oslo"})
        {'age': 0, 'income': -1, 'city': 'Oslo'}
        """
        return self._transform_row(self._state, x)

    def learn_many(self, X: Any, y: Any = None, w: Any = None) -> None:
        """Learn many rows, with the same result as row by row.

        A large batch of 32 features or more uses up to four idle cores, or as many as OMP_NUM_THREADS says.
        Without that, a call from a thread or a `multiprocessing` process of your own uses one.

        Parameters
        ----------
        X
            A pandas, polars or pyarrow frame, a series, or a NumPy array. A column with no name is known by
            its position, and a masked value is missing.
        y, w
            Each row's label and weight, as lists, arrays or series. They are paired with the rows by
            position, so a pandas index that is that of `X` in another order is an error.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> d.cut_points
        {'age': (17.5,)}
        """
        rows = frames.weighted_rows(X, y, w)
        with self._guarded():
            frame_learning.learn(self._state, *rows)

    def transform_many(self, X: Any) -> Any:
        """Return a frame, series or array of the same kind, with its numeric columns binned.

        Parameters
        ----------
        X
            The rows, as for `learn_many`. A pandas index is kept. One-hot output and `keep_raw` turn a
            single column into a table.

        Examples
        --------
        >>> d = streambin.Discretizer(output="ordinal")
        >>> d.learn_many(np.arange(50), np.arange(50) >= 18)
        >>> d.transform_many(np.array([5, 40, np.nan])).tolist()
        [0, 1, -1]
        """
        return frames.transform(self._view, X)

    def transform_learn_many(self, X: Any, y: Any = None, w: Any = None) -> Any:
        """Bin each row and then learn it, and return the bins in a frame, series or array of the same kind.

        The bins and the model are exactly those of `transform_one` and `learn_one` a row at a time. So no
        row's bin has seen that row's label, however the stream is cut into batches. One-hot output has a
        column for each bin that a feature has at the end, and for each earlier one that a row got.

        Parameters
        ----------
        X
            A pandas, polars or pyarrow frame, a series, or a NumPy array.
        y, w
            Each row's label and weight, paired with the rows by position.

        Examples
        --------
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
        """Run the method on every feature now, as you may want to after the last row.

        Examples
        --------
        >>> d = streambin.Discretizer("quantile", max_bins=2, refresh_every=1000)
        >>> d.learn_many(np.arange(50))
        >>> d.refresh()
        >>> d.cut_points
        {0: (24.5,)}
        """
        with state_copies.all_or_nothing(self._state):
            notices.expected(self._state, ())
            settings_change.refresh_all(self._state)

    def recount(self, X: Any, y: Any = None, w: Any = None, *, refresh: bool = False) -> None:
        """Replace the bins' counts by exact ones from these rows, and leave the cut points alone.

        Parameters
        ----------
        X
            A frame, or an iterable of frames.
        y, w
            The labels and weights, in the same form as `X`, or the names of its columns that hold them.
        refresh
            Read the rows twice, and first find the bins again, so that the rules hold for these very rows.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> d.recount(pd.DataFrame({"age": [5, 30, 40]}), [False, True, True])
        >>> [one.weight for one in d.bins("age")]
        [1.0, 2.0]
        """
        with self._state.lock:
            self._state.become(recounting.recounted(self._state, X, y, w, refresh))

    def merge(self, other: "Discretizer") -> None:
        """Add what another model has learned. This model's bin ids carry on.

        Parameters
        ----------
        other
            A `Discretizer` with the same settings. It is left as it is.

        Examples
        --------
        >>> d, other = streambin.Discretizer(), streambin.Discretizer()
        >>> d.learn_many(np.arange(18), ["child"] * 18)
        >>> other.learn_many(np.arange(18, 50), ["adult"] * 32)
        >>> d.merge(other)
        >>> d.n_rows, d.cut_points
        (50, {0: (17.5,)})
        """
        if not isinstance(other, Discretizer) or not hasattr(other, "_state"):
            raise TypeError(f"cannot merge a {type(other).__name__} into a Discretizer")
        merging.merge(self._state, state_copies.whole(other._state))

    def drop(
        self, features: Iterable[Name] = (), classes: Iterable[Name] = (), groups: Iterable[Any] = ()
    ) -> None:
        """Forget features, classes or groups. Each is learned afresh if it comes again.

        Parameters
        ----------
        features
            The features' names. An unknown name, label or key raises KeyError.
        classes
            The labels. Their rows then count for no class.
        groups
            The groups' keys. Their rows stay in the pooled bins.

        Examples
        --------
        >>> d = streambin.Discretizer()
        >>> d.learn_one({"age": 30, "id": 1041}, "adult")
        >>> d.drop(features=["id"])
        >>> list(d.cut_points)
        ['age']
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

        Parameters
        ----------
        key
            One of `groups`.

        Examples
        --------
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
        """Return each `Bin` of a feature in value order, then those of its rare and special values.

        Parameters
        ----------
        feature
            The feature's name.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> [(one.interval, one.weight) for one in d.bins("age")]
        [('(-inf, 17.5]', 18.0), ('(17.5, inf)', 32.0)]
        """
        with self._state.lock:
            return [one for one in self._view.bins(feature) if one.id != MISSING_ID]

    def missing_bin(self, feature: Name) -> Bin:
        """Return the `Bin` that counts a feature's None and NaN values.

        Parameters
        ----------
        feature
            The feature's name.

        Examples
        --------
        >>> d = streambin.Discretizer()
        >>> d.learn_many(pd.DataFrame({"age": [30, None, None]}))
        >>> d.missing_bin("age").weight
        2.0
        """
        with self._state.lock:
            return next(one for one in self._view.bins(feature) if one.id == MISSING_ID)

    def centroids(self, feature: Name) -> list[Centroid]:
        """Return each `Centroid` of a feature, in value order.

        Parameters
        ----------
        feature
            The feature's name.

        Examples
        --------
        >>> d = streambin.Discretizer()
        >>> d.learn_many(pd.DataFrame({"age": [30, 12, 30]}))
        >>> [(one.mean, one.weight) for one in d.centroids("age")]
        [(12.0, 1.0), (30.0, 2.0)]
        """
        with self._state.lock:
            return self._view.centroids(feature)

    def table(
        self, *, features: Iterable[Name] | None = None, against: "Discretizer | None" = None
    ) -> list[dict[str, Any]]:
        """Return a list with a dict for each bin, which a data frame takes. It prints as `streambin show`.

        With `by`, it has those dicts for each group and prints as their summary; `group(key)` gives one.

        Parameters
        ----------
        features
            The features to show. None: all.
        against
            An older model. Each dict is then of a feature, with its stability index and the cuts that moved.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> pd.DataFrame(d.table())[["interval", "share", "event_rate"]][:2]
               interval  share  event_rate
        0  (-inf, 17.5]   0.36         0.0
        1   (17.5, inf)   0.64         1.0
        """
        from streambin.reports import of_model

        if against is not None and not isinstance(against, Discretizer):
            raise TypeError(f"against must be a Discretizer, not a {type(against).__name__}")
        return of_model.table(self._view, features, None if against is None else against._view)

    def plot(self, *, features: Iterable[Name] | None = None) -> Any:
        """Return a matplotlib figure of each feature's distribution and bins. Needs the extra "plot".

        Parameters
        ----------
        features
            The features to show. None: all.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> d.plot().savefig("bins.png")
        """
        from streambin.reports import of_model

        return of_model.picture(self._view, features)

    def to_sql(self, dialect: str) -> dict[Name, str]:
        """Return for each feature a SQL expression that gives what `transform_one` gives now.

        For one-hot output, an expression gives the name of the column that is 1.

        Parameters
        ----------
        dialect
            "sqlite", "duckdb", "postgres" or "spark".

        Examples
        --------
        >>> import sqlite3
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> d.output = "interval"
        >>> database = sqlite3.connect(":memory:")
        >>> database.execute(f"SELECT {d.to_sql('sqlite')['age']} FROM (SELECT 30 AS age)").fetchone()
        ('(17.5, inf)',)
        >>> database.close()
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
