"""A Discretizer's arguments as river sees them: attributes that can be read, assigned, mutated and cloned."""

import copy
from typing import Any, Self

from river import base

from streambin.core import (
    COMPILED,
    group_learning,
    learning,
    outputs,
    raw_values,
    settings_change,
    state_copies,
)
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.views import View
from streambin.errors import SETTINGS
from streambin.estimators import arguments


class _Setting:
    """An argument, as the attribute that river expects. Its one home is the state."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: "Tunable | None", owner: type) -> Any:
        if model is None:
            return self
        if "_state" not in vars(model):
            return vars(model).get(self._name)
        if self._name == "classes":  # all that the model knows, in order, whether or not they were listed
            return tuple(model._state.classes)
        value = model._state.settings.given[self._name]
        return copy.copy(value) if self._name in ("features", "rules", "by") else value

    def __set__(self, model: "Tunable", value: Any) -> None:
        if "_state" in vars(model):
            model._change({self._name: value})
        else:  # a subclass may set its attributes before it calls our constructor
            vars(model)[self._name] = value


class Tunable(base.Base):
    """The part of `Discretizer` that keeps its arguments. Changing one takes effect on what was learned."""

    _state: State

    method = _Setting()
    max_bins = _Setting()
    n_centroids = _Setting()
    refresh_every = _Setting()
    halflife = _Setting()
    output = _Setting()
    features = _Setting()
    classes = _Setting()
    event = _Setting()
    rules = _Setting()
    time = _Setting()
    keep_raw = _Setting()
    by = _Setting()
    max_groups = _Setting()

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change settings, all of them or none, and keep what was learned. Assignment does the same.

        A new `method` or `max_bins` takes effect at once, by a refresh, and a new `halflife` from the next
        row. Changing `n_centroids`, `features`, `rules` or `by` raises ValueError: `clone` gives an empty
        model with those.

        Parameters
        ----------
        new_attrs
            The new values by name.

        Examples
        --------
        >>> d = streambin.Discretizer("quantile")
        >>> d.learn_many(np.arange(50))
        >>> d.mutate({"max_bins": 2})
        >>> d.cut_points
        {0: (24.5,)}
        """
        super().mutate({name: value for name, value in new_attrs.items() if name not in SETTINGS})
        self._change({name: value for name, value in new_attrs.items() if name in SETTINGS})

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """Return a new model with the same arguments.

        Parameters
        ----------
        new_params
            The arguments to change, by name.
        include_attributes
            Copy what was learned, too. Only then can a model go from a method that needs labels to one that
            does not, or back, because river's pipelines remember whether a step needs them.

        Examples
        --------
        >>> X = pd.DataFrame({"age": range(50)})
        >>> d = streambin.Discretizer()
        >>> d.learn_many(X, X.age >= 18)
        >>> d.clone().n_rows, d.clone({"method": "quantile"}, include_attributes=True).n_rows
        (0, 50)
        """
        twin = super().clone(new_params)
        if include_attributes:
            wanted = changed(self._state, **(twin._state.settings.given if new_params else {}))
            own = {"_state", "_view", *self._get_params()}
            vars(twin).update(
                copy.deepcopy({key: value for key, value in vars(self).items() if key not in own})
            )
            twin._adopt(settings_change.retuned(self._state, wanted))
        return twin

    def _change(self, changes: dict[str, Any]) -> None:
        with self._state.lock:
            settings = changed(self._state, **changes)
            if settings.supervised != self._state.settings.supervised:
                raise ValueError(
                    "river's pipelines remember whether a model needs labels, so that cannot change in place:"
                    f" use clone({changes!r}, include_attributes=True)"
                )
            self._state.become(settings_change.retuned(self._state, settings))
            self._adopt(self._state)

    def _adopt(self, state: State) -> None:
        self._state, self._view = state, View(state)
        self._transform_row = raw_values.transform_row if state.settings.keep_raw else outputs.transform_row
        self._sturdy = state.sturdy = COMPILED and arguments.is_built_in(state.settings.method)
        self._learn_row = learning.learn_row if state.settings.by is None else group_learning.learn_row
        if not self._sturdy:
            self._learn_row = state_copies.learn_whole_row

    def _get_params(self) -> dict[str, Any]:
        params = super()._get_params()
        return params | {"classes": self._state.settings.given["classes"]} if "classes" in params else params

    def __repr__(self) -> str:
        given = self._state.settings.given["classes"]
        return super().__repr__().replace(f"classes={self.classes}", f"classes={given}")

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(settings_change.MUTABLE)


def changed(state: State, **changes: Any) -> Settings:
    """Return the state's settings with some arguments changed, or raise ValueError."""
    learned = state.settings.numeric_target if state.rows else None
    return arguments.checked({**state.settings.given, **changes}, learned)
