"""Saving and pickling, which every model does the same way."""

import abc
from typing import Any, Self

from streambin.core.method import Method
from streambin.errors import SnapshotError
from streambin.snapshots import envelope, storage


class Model(abc.ABC):
    @abc.abstractmethod
    def _pack(self) -> dict[str, Any]:
        """Return the model as plain data."""

    @classmethod
    @abc.abstractmethod
    def _unpack(cls, content: dict[str, Any], own_method: Method | None = None) -> Self:
        """Rebuild a model from untrusted plain data, or raise ValueError, TypeError or KeyError."""

    @property
    @abc.abstractmethod
    def _own_method(self) -> Method | None:
        """The method, if it is the user's own, which a snapshot cannot hold."""

    def to_bytes(self) -> bytes:
        """Return a snapshot, which `streambin.from_bytes` restores."""
        return self._to_bytes(None)

    def save(self, path: storage.StrPath) -> None:
        """Write a snapshot atomically and durably, which `streambin.load` restores.

        An existing file is replaced only if it is empty or an intact snapshot.
        """
        storage.write(path, self.to_bytes())

    def _to_bytes(self, checkpoint: dict[str, Any] | None) -> bytes:
        if self._own_method is not None:
            raise SnapshotError(
                f"cannot save a model whose method is a {type(self._own_method).__name__}: a snapshot holds"
                " no code, so only built-in methods can be restored from one (pickle does keep it)"
            )
        return envelope.seal(
            self._pack() if checkpoint is None else {**self._pack(), "checkpoint": checkpoint}
        )

    # Pickles hold the versioned snapshot, so that they outlive releases of river and of streambin.
    def __getstate__(self) -> Any:
        return envelope.seal(self._pack()), self._own_method

    def __setstate__(self, state: Any) -> None:
        data, own_method = state
        self.__dict__.update(self._unpack(envelope.unseal(data), own_method).__dict__)
