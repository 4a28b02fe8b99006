"""The datasets that ship with river, as sources."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from streambin.connectors.protocols import Message, Tabular
from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.schema import names
from streambin.schema.table import Table

LABEL = "label"
_BATCH = 1000


class DatasetSource(Tabular):
    """A position is a number of rows. What river gives as `y` is the column "label"."""

    replays = True

    def __init__(self, name: str) -> None:
        from river import datasets  # Slow to import, and only this source needs it.

        known: dict[str, Any] = {
            name: kind
            for name, kind in vars(datasets).items()
            if inspect.isclass(kind) and issubclass(kind, datasets.base.FileDataset)
        }
        bundled = [name for name, kind in known.items() if not issubclass(kind, datasets.base.RemoteDataset)]
        found = names.matches(name, bundled)
        if not found:
            close = None if names.matches(name, known) else names.nearest(name, bundled)
            hint = f"did you mean river:{close}?" if close else f"those that do are {', '.join(bundled)}"
            raise StreambinError(f"no dataset named {name!r} ships with river; {hint}")
        self.name = f"river:{found[0]}"
        self._dataset = known[found[0]]()
        self._count = 0
        y = next(iter(self._dataset))[1]
        self.outcomes = list(y) if isinstance(y, dict) else [LABEL]
        if self._dataset.task in (datasets.base.BINARY_CLF, datasets.base.MULTI_CLF):
            self.target = LABEL

    def open(self, position: Any) -> None:
        sample = list(itertools.islice(self._messages(), _BATCH))
        header = list(dict.fromkeys(name for message in sample for name in message.record))
        self.table = Table("csv", header, sample, resumed=position is not None)
        self._count = position or 0
        self._rest = itertools.islice(self._messages(), self._count, None)

    def read(self) -> list[Message] | None:
        batch = list(itertools.islice(self._rest, _BATCH))
        self._count += len(batch)
        return batch or None

    def position(self, unused: int = 0) -> Any:
        return self._count - unused

    def lag(self) -> int | None:
        return max(0, int(self._dataset.n_samples) - self._count)

    def share_read(self) -> float | None:
        return min(1.0, self._count / int(self._dataset.n_samples))

    def close(self) -> None:
        self._rest = itertools.islice((), 0)

    def _messages(self) -> Iterator[Message]:
        for row, (x, y) in enumerate(self._dataset, 1):
            yield Message(codec.plain(x | (y if isinstance(y, dict) else {LABEL: y})), row)
