"""The datasets that ship with river, as sources."""

import inspect
from collections.abc import Iterator
from typing import Any

from streambin.connectors.objects import RowSource
from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.schema import names

LABEL = "label"


def dataset(name: str) -> RowSource:
    """What river gives as `y` is the column "label"."""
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
    rows = known[found[0]]()

    def records() -> Iterator[dict[Any, Any]]:
        return (codec.plain(x | (y if isinstance(y, dict) else {LABEL: y})) for x, y in rows)

    source, y = RowSource(f"river:{found[0]}", records, int(rows.n_samples)), next(iter(rows))[1]
    source.outcomes = list(y) if isinstance(y, dict) else [LABEL]
    source.target = LABEL if rows.task in (datasets.base.BINARY_CLF, datasets.base.MULTI_CLF) else None
    return source
