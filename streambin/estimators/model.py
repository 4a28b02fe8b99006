"""`Model`: the protocol by which the rest of the package saves a model, teaches it and asks it to predict."""

import abc
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from streambin.core.method import Method
from streambin.core.values import Name
from streambin.errors import SnapshotError
from streambin.snapshots import envelope, storage

if TYPE_CHECKING:
    from streambin.reports.population import ScoredText

Predictor: TypeAlias = Callable[[Mapping[Any, Any]], dict[Any, float]]
"""Takes a row, and returns the probability of each class."""


class Model(abc.ABC):
    """What the pipeline and the reports need of a discretizer, or of a classifier around one.

    A new kind of model implements these methods, and no caller has to know its class. Users have no need of
    the hooks, so those start with an underscore, and the package calls them only through the functions of
    this module. Their defaults describe bins alone, which predict nothing.

    This is a base class because the metaclass of `typing.Protocol` does not go with that of river.
    """

    _checkpoint: dict[str, Any] | None = None
    """How far the run that last loaded or committed the model had come."""

    @abc.abstractmethod
    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a row of weight `w`. Its label may be None."""

    @abc.abstractmethod
    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn a frame, with the same result as row by row."""

    @abc.abstractmethod
    def drop(self, features: Iterable[Name] = (), classes: Iterable[Name] = ()) -> None:
        """Forget features and classes."""

    def _bins(self) -> "Model":
        """Return the discretizer that bins the model's rows."""
        return self

    def _predictor(self, frozen: bool) -> Predictor | None:
        """Return what predicts a row, if anything does. A `frozen` model will be given no more labels."""
        return None

    def _needed_columns(self) -> dict[Any, float]:
        """Return the columns that predictions read, each with the share of rows that have had it."""
        return {}

    def _scored_text(self) -> "ScoredText | None":
        """Return the text features that predictions read, though the discretizer passes them through."""
        return None

    @abc.abstractmethod
    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        """Return the model as plain data, and the method if it is the user's own, which that cannot hold."""

    @classmethod
    @abc.abstractmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        """Rebuild a model from untrusted plain data, or raise ValueError, TypeError or KeyError."""

    def to_bytes(self) -> bytes:
        """Return a snapshot of the model alone, which `streambin.from_bytes` restores.

        Examples
        --------
        >>> d = streambin.Discretizer()
        >>> d.learn_one({"age": 30}, "adult")
        >>> streambin.from_bytes(d.to_bytes()).n_rows
        1
        """
        return seal(self)

    def save(self, path: storage.StrPath) -> None:
        """Write a snapshot atomically and durably, which `streambin.load` restores.

        A model that comes from a run's state keeps that run's positions, so the next run learns nothing
        twice.

        Parameters
        ----------
        path
            The file to write. One that exists is replaced only if it is empty or an intact snapshot.

        Examples
        --------
        >>> streambin.Discretizer(max_bins=8).save("model.bin")
        >>> streambin.load("model.bin").max_bins
        8
        """
        storage.write(path, seal(self, self._checkpoint))

    # Pickles hold the versioned snapshot, so that they outlive releases of river and of streambin.
    def __getstate__(self) -> Any:
        content, own_method = self._pack()
        return _seal(content, self._checkpoint), own_method

    def __setstate__(self, state: Any) -> None:
        data, own_method = state
        self.__dict__.update(unpack(type(self), envelope.unseal(data), own_method).__dict__)


Kind = TypeVar("Kind", bound=Model)


def discretizer_of(model: Model) -> Model:
    """Return the discretizer that bins a model's rows. `classifiers.bins_of` gives it its exact type."""
    return model._bins()


def predictor(model: Model, *, frozen: bool) -> Predictor | None:
    """Return what gives a run the probabilities of a row, or None for a model that only bins."""
    return model._predictor(frozen)


def needed_columns(model: Model) -> dict[Any, float]:
    """Return the columns that a model's predictions read, each with the share of rows that have had it."""
    return model._needed_columns()


def scored_text(model: Model) -> "ScoredText | None":
    """Return the text features that a classifier scores, or None for a model that only bins."""
    return model._scored_text()


def pack(model: Model) -> tuple[dict[str, Any], Method | None]:
    return model._pack()


def unpack(kind: type[Kind], content: dict[str, Any], own_method: Method | None = None) -> Kind:
    model = kind._unpack(content, own_method)
    model._checkpoint = content.get("checkpoint")
    return model


def seal(model: Model, checkpoint: dict[str, Any] | None = None, **beside: Any) -> bytes:
    """Return a snapshot. The model keeps a `checkpoint` for its next `save`, and nothing of `beside`."""
    content, own_method = model._pack()
    if own_method is not None:
        raise SnapshotError(
            f"cannot save a model whose method is a {type(own_method).__name__}: a snapshot holds"
            " no code, so only built-in methods can be restored from one (pickle does keep it)"
        )
    data = _seal(content | beside, checkpoint)
    model._checkpoint = checkpoint or model._checkpoint
    return data


def _seal(content: dict[str, Any], checkpoint: dict[str, Any] | None) -> bytes:
    return envelope.seal(content if checkpoint is None else content | {"checkpoint": checkpoint})
