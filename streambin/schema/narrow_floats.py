"""A record's values that came as 32-bit or 16-bit floats, as the doubles that they stand for."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from streambin.core import precision
from streambin.schema.message import Declared, Message, declared
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles

_MSGPACK_FLOAT32 = b"\xca"


class NarrowFloats:
    """Widens before anything else reads a record, so that waiting rows and journals hold only doubles."""

    def __init__(self, roles: Roles, missing: Missing) -> None:
        self._view, self._roles = roles.view, roles
        self._missing = tuple(sorted(missing.numbers))
        self.matters = bool(self._missing or roles.view.settings.rules)
        """Whether the user has typed any number that a narrow value could stand for."""

    def widened(self, message: Message, narrow: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the record with doubles. `narrow` has the NumPy type of each narrow column of a table."""
        record = message.record
        values = {
            name: kind(record[name]) for name, kind in narrow.items() if type(record.get(name)) is float
        }
        if not precision.NARROW.isdisjoint(map(type, record.values())):
            values |= {name: value for name, value in record.items() if type(value) in precision.NARROW}
        if getattr(message.envelope, "format", None) == "msgpack":
            values |= _packed_narrow(message)
        elif hasattr(message.envelope, "schema"):
            singles = (name for name in record if declared(message, name) is Declared.FLOAT32)
            values |= {name: np.float32(record[name]) for name in singles if type(record[name]) is float}
        if not values:
            return record
        return record | {name: self._double(name, value) for name, value in values.items()}

    def _double(self, name: Any, value: Any) -> float:
        missing = precision.meanings(self._missing, (), value.dtype.type).get(float(value))
        if missing is not None:
            return missing
        if name == self._roles.target:
            return float(value)
        return float(precision.widened(value, self._view.settings.of(name), self._view.is_categorical(name)))


def _packed_narrow(message: Message) -> dict[Any, Any]:
    """Decoding has made every float a double, but the body still has the four bytes of one that was not."""
    body, values = message.raw, {}
    if isinstance(body, bytes) and _MSGPACK_FLOAT32 in body:
        for name, value in message.record.items():
            narrow = precision.narrowed(value) if type(value) is float else None
            if narrow is None or float(narrow) != value:
                continue
            if _MSGPACK_FLOAT32 + struct.pack(">f", value) in body:
                values[name] = np.float32(value)
    return values
