"""What the reader makes of records, for the pipeline: a row, a late label, or a run of rows as columns."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streambin.schema.batch import Distinct
from streambin.schema.columns import Change
from streambin.schema.kinds import Tally


class Row(msgspec.Struct, gc=False):
    """One record as a model takes it. The first three dicts are one and the same unless they must differ."""

    values: dict[Any, Any]
    """The features: numbers, None for a missing one, categories, and text that passes through."""
    to_bin: dict[Any, Any]
    """The same, less the identifiers, whose values the output keeps."""
    to_learn: dict[Any, Any]
    """The same, with the row's time and group, and for a classifier with the gaps in its text."""
    label: Any
    words: list[Any]
    """The columns that held a plain word, which is one more sign that they are text."""
    change: Change | None
    """Whatever else the record shows about its columns. The reader keeps it only if the row is accepted."""
    key: str | None = None
    rare: Collection[Any] = ()
    """Features that must give their rare bin, since the model takes their categories for identifiers."""
    group: dict[Any, Any] | None = None
    """The fields of `by`, as the model takes them. Of the dicts above, only `to_learn` has them."""
    weight: float = 1.0


class LateLabel(msgspec.Struct, gc=False):
    """A message that holds only the label of the row with the same key."""

    key: str
    label: Any


class RowRun(NamedTuple):
    """Rows that show the reader nothing new and bring the model no new feature or class, as columns."""

    features: dict[Any, NDArray[np.float64] | Distinct]
    """A numeric feature's values, with NaN for a missing one, or a categorical feature's categories."""
    labels: NDArray[np.float64] | Distinct | None
    """The numeric targets or the classes."""
    times: NDArray[np.float64] | None
    words: dict[Any, int]
    """How many words each text column held."""
    tallies: dict[Any, Tally]
    """The evidence about each column of codes after these rows."""
    identifiers: Collection[Any]
    """The features that are learned, but whose values the output keeps."""
    group: dict[Any, Distinct]
    """The fields of `by`."""
    weights: NDArray[np.float64] | None = None
    """All above 0, or None if each row weighs 1."""

    def last_rows(self, count: int) -> list[dict[Any, Any]]:
        """Return the values of the last few rows, as a `Row` has them."""
        columns = [
            [column.values[place] for place in column.places[-count:].tolist()]
            if isinstance(column, Distinct)
            else column[-count:].tolist()
            for column in self.features.values()
        ]
        return [dict(zip(self.features, values, strict=True)) for values in zip(*columns, strict=True)]
