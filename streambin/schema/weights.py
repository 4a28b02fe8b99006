"""The column that says how many rows each row stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streambin.core.limits import MAX_WEIGHT, MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.values import as_number
from streambin.errors import BadValueError
from streambin.schema import names, numerals
from streambin.schema.cells import take_numbers
from streambin.schema.columns import Change, Columns
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles


class Weights:
    """Reads a row's weight. A missing one has no default, since any guess would skew the rest."""

    def __init__(self, roles: Roles, columns: Columns, missing: Missing) -> None:
        self._roles, self._columns, self._missing = roles, columns, missing

    def read(self, message: Message) -> tuple[float, Change | None]:
        """Return a record's weight, and what it shows of the decimal mark, or raise BadValueError."""
        name, record, notation = self._roles.weight, message.record, self._columns.notation
        if name not in record:
            hint = names.hint(name, record)
            raise BadValueError(f"the weight {names.shown(name)} is not one of its fields{hint}")
        value, change = record[name], None
        found: dict[Any, Any] = {}
        take_numbers({name: value}, {name}, message.cells, notation.mark or "", found)
        if not found and isinstance(value, str) and numerals.is_number(value):
            change = Change(notation, {})
            found[name] = self._columns.read_numeral(name, value, change)
        number = found.get(name, value)
        weight = as_number(number)
        if self._missing.value(number) or weight in self._missing.numbers:
            raise BadValueError(f"the weight {names.shown(name)} is missing")
        if weight is None or not 0 <= weight <= MAX_WEIGHT:
            problem = f"must be a number from 0 to {MAX_WEIGHT:g}, not {names.shown(value)}"
            raise BadValueError(f"the weight {names.shown(name)} {problem}")
        return weight if weight >= MIN_WEIGHT else 0.0, change

    def are_plain(self, numbers: Floats) -> NDArray[np.bool_]:
        """Tell which of a codec's numbers `read` would return as they are, and count for something."""
        is_sentinel = np.isin(numbers, list(self._missing.numbers))
        return (numbers >= MIN_WEIGHT) & (numbers <= MAX_WEIGHT) & ~is_sentinel
