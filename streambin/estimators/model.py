"""Saving and pickling, which every model does the same way."""

import abc
from typing import Any, Self, TypeVar

from streambin.core.method import Method
from streambin.errors import SnapshotError
from streambin.snapshots import envelope, storage


class Model(abc.ABC):
    _checkpoint: dict[str, Any] | None = None
    """How far the run that last loaded or committed the model had come."""

    @abc.abstractmethod
    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        """Return the model as plain data, and the method if it is the user's own, which that cannot hold."""

    @classmethod
    @abc.abstractmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        """Rebuild a model from untrusted plain data, or raise ValueError, TypeError or KeyError."""

    def to_bytes(self) -> bytes:
        """Return a snapshot of the model alone, which `streambin.from_bytes` restores."""
        return seal(self)

    def save(self, path: storage.StrPath) -> None:
        """Write a snapshot atomically and durably, which `streambin.load` restores.

        An existing file is replaced only if it is empty or an intact snapshot. A model that comes from a
        run's state keeps that run's positions, so the next run learns nothing twice.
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


def pack(model: Model) -> tuple[dict[str, Any], Method | None]:
    return model._pack()


def unpack(kind: type[Kind], content: dict[str, Any], own_method: Method | None = None) -> Kind:
    model = kind._unpack(content, own_method)
    model._checkpoint = content.get("checkpoint")
    return model


def seal(model: Model, checkpoint: dict[str, Any] | None = None) -> bytes:
    """Return a snapshot. The model keeps a `checkpoint` for its next `save`."""
    content, own_method = model._pack()
    if own_method is not None:
        raise SnapshotError(
            f"cannot save a model whose method is a {type(own_method).__name__}: a snapshot holds"
            " no code, so only built-in methods can be restored from one (pickle does keep it)"
        )
    data = _seal(content, checkpoint)
    model._checkpoint = checkpoint or model._checkpoint
    return data


def _seal(content: dict[str, Any], checkpoint: dict[str, Any] | None) -> bytes:
    return envelope.seal(content if checkpoint is None else content | {"checkpoint": checkpoint})
