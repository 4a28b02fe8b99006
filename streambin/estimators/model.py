"""Saving and pickling, which every model does the same way."""

import abc
from typing import Any, Self, TypeVar

from streambin.core.method import Method
from streambin.errors import SnapshotError
from streambin.snapshots import envelope, storage


class Model(abc.ABC):
    @abc.abstractmethod
    def _pack(self) -> tuple[dict[str, Any], Method | None]:
        """Return the model as plain data, and the method if it is the user's own, which that cannot hold."""

    @classmethod
    @abc.abstractmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None) -> Self:
        """Rebuild a model from untrusted plain data, or raise ValueError, TypeError or KeyError."""

    def to_bytes(self) -> bytes:
        """Return a snapshot, which `streambin.from_bytes` restores."""
        return seal(self)

    def save(self, path: storage.StrPath) -> None:
        """Write a snapshot atomically and durably, which `streambin.load` restores.

        An existing file is replaced only if it is empty or an intact snapshot.
        """
        storage.write(path, self.to_bytes())

    # Pickles hold the versioned snapshot, so that they outlive releases of river and of streambin.
    def __getstate__(self) -> Any:
        content, own_method = self._pack()
        return envelope.seal(content), own_method

    def __setstate__(self, state: Any) -> None:
        data, own_method = state
        self.__dict__.update(self._unpack(envelope.unseal(data), own_method).__dict__)


Kind = TypeVar("Kind", bound=Model)


def pack(model: Model) -> tuple[dict[str, Any], Method | None]:
    return model._pack()


def unpack(kind: type[Kind], content: dict[str, Any], own_method: Method | None = None) -> Kind:
    return kind._unpack(content, own_method)


def seal(model: Model, **more: Any) -> bytes:
    content, own_method = model._pack()
    if own_method is not None:
        raise SnapshotError(
            f"cannot save a model whose method is a {type(own_method).__name__}: a snapshot holds"
            " no code, so only built-in methods can be restored from one (pickle does keep it)"
        )
    return envelope.seal(content | more)
