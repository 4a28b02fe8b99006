"""Nested objects as fields named by dotted paths, and outputs in the shape that their input had."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from streambin.core import raw_values
from streambin.errors import StreambinError, option
from streambin.schema.columns import Columns
from streambin.schema.message import MAX_NESTING, MAX_RECORD_BYTES, Message, Shape
from streambin.schema.names import fold, shown
from streambin.schema.preview import Later, Preview
from streambin.schema.roles import Roles

# Each path repeats its object's, so a small message could otherwise take gigabytes.
MAX_PATH_LETTERS = 4 * MAX_RECORD_BYTES
_PATH_KEY_TYPES = frozenset([str, int, bool])

Homes = dict[Any, tuple[dict[Any, Any], int]]
"""The object that holds each field, and where in the field's path its key starts."""


class Paths:
    """Gives each value inside a record's objects a field of its own.

    So {"a": {"b": 1}} becomes {"a.b": 1}. The message's `shape` keeps the original and the paths of its
    objects, from which `restore` nests the output again.

    An ignored object stays whole, as one field. If the key, the time or the target lies inside it, that
    value is *lent*: it gets a field too, and its path is listed among the objects so that `restore` skips it.
    """

    def __init__(self, roles: Roles, columns: Columns) -> None:
        self._roles, self._columns = roles, columns
        self._ignored = frozenset(map(fold, roles.ignore))
        self._sampled_objects: set[Any] = set()
        self._objects = set[str]()
        self._objects_as_of: int | None = None  # how many columns were known when `_objects` was worked out

    def flatten(self, message: Message) -> Message:
        """Flatten a message's record in place, unless it is flat. A failure becomes the message's error."""
        if message.shape is None and not message.cells:
            flat: dict[Any, Any] = {}
            objects: set[Any] = set()
            try:
                self._spread(message.record, "", flat, objects, MAX_NESTING, MAX_PATH_LETTERS)
            except ValueError as error:
                message.error = str(error)
            else:
                if objects:
                    message.record, message.shape = flat, Shape(message.record, objects)
        return message

    def _spread(
        self,
        node: dict[Any, Any],
        prefix: str,
        flat: dict[Any, Any],
        objects: set[Any],
        depth: int,
        room: int,
    ) -> int:
        """Add the values under `node` to `flat`, and return what is left of the `room` for their paths."""
        if not depth:
            raise ValueError(f"the message is past the nesting limit of {MAX_NESTING} levels")
        if (room := room - len(prefix) * len(node)) < 0:
            raise ValueError(f"the message's paths are past the limit of {MAX_PATH_LETTERS:,} characters")
        for key, value in node.items():
            name = f"{prefix}{key}" if prefix else key
            if name in flat or name in objects:
                raise ValueError(f"two fields have the path {shown(name)}: rename one")
            if type(value) is float:  # the usual case, first for speed
                flat[name] = value
            elif isinstance(value, dict) and self._is_flattened(name, value):
                objects.add(name)
                room = self._spread(value, f"{name}.", flat, objects, depth - 1, room)
            elif isinstance(value, dict) and (lent := self._roles_in(name)):
                inner: dict[Any, Any] = {}
                room = self._spread(value, f"{name}.", inner, set(), depth - 1, room)
                lent = [path for path in lent if path in inner and path not in flat]
                flat |= {name: value} | {path: inner[path] for path in lent}
                objects.update(lent)
            elif value is None and self._is_object(name):
                objects.add(name)
            else:
                flat[name] = value
        return room

    def _is_flattened(self, name: Any, value: dict[Any, Any]) -> bool:
        """Tell whether an object's values get fields: it is not ignored, and a path can spell its keys."""
        return _PATH_KEY_TYPES.issuperset(map(type, value)) and not (
            self._ignored and fold(name) in self._ignored
        )

    def _roles_in(self, name: Any) -> list[str]:
        """Return the paths with a role, such as the key's, that lie inside the object `name`."""
        paths = self._roles.reserved
        return [path for path in paths if isinstance(path, str) and path.startswith(f"{name}.")]

    def flat_preview(self, preview: Preview) -> Preview:
        """Return a copy of a preview with its records flattened, and their paths in its header."""
        # Twice, since the first pass finds the objects that a null in any row may stand for.
        found = [self.flatten(dataclasses.replace(one)) for one in preview.sample]
        self._sampled_objects = {name for one in found if one.shape is not None for name in one.shape.objects}
        self._objects_as_of = None
        sample = [self.flatten(dataclasses.replace(one)) for one in preview.sample]
        paths = dict.fromkeys(name for one in sample if one.error is None for name in one.record)
        inside = {
            name: [path for path in paths if f"{path}.".startswith(f"{name}.")]
            for name in (self._sampled_objects | _parents(self._sampled_objects)).intersection(
                preview.header or ()
            )
        }
        header = preview.header and [path for name in preview.header for path in inside.get(name, [name])]
        later = Later(lambda: (self.flatten(dataclasses.replace(one)) for one in preview.later))
        return dataclasses.replace(preview, header=header, sample=sample, later=later)

    def _is_object(self, name: Any) -> bool:
        """Tell whether a null stands for an object, and so is no missing number."""
        known = self._columns.tallies
        if name in known:
            return False
        if self._objects_as_of != len(known):
            self._objects_as_of = len(known)
            self._objects = self._sampled_objects | _parents([*known, *self._roles.named])
        return name in self._objects


def refuse_paths(preview: Preview, roles: Roles) -> None:
    """In a run that does not open objects, refuse a name that can only be a path into one."""
    if roles.frozen or not preview.complete:
        return
    dotted = [name for name in roles.named.difference(roles.ignore) if isinstance(name, str) and "." in name]
    for name in sorted(dotted):
        top = name.partition(".")[0]
        is_inside = any(isinstance(one.record.get(top), dict) for one in preview.sample)
        if is_inside and not any(name in one.record for one in preview.sample):
            raise StreambinError(f"{shown(name)} is a path into an object: pass {option('nested', True)}")


def restore(message: Message) -> Message:
    """Put an output's fields back into the objects that they came from."""
    if (shape := message.shape) is None:
        return message
    rest, homes = dict(message.record), Homes()
    top = _gather(shape.record, "", shape.objects, rest, homes)
    for name, value in rest.items():
        if name in shape.objects:  # An ignored object had lent it.
            continue
        # A one-hot field, or a bin beside its value, goes where its feature was.
        if name.endswith(raw_values.SUFFIX):
            feature = name.removesuffix(raw_values.SUFFIX)
        else:
            feature = name.rpartition("=")[0]
        home, start = homes[feature] if feature and feature in homes else (top, 0)
        home[name[start:]] = value
    message.record, message.shape = top, None
    return message


def _gather(node: dict[Any, Any], prefix: str, objects: set[Any], rest: dict[Any, Any], homes: Homes) -> Any:
    """Return a copy of `node` with its values taken out of `rest`."""
    out: dict[Any, Any] = {}
    home = out, len(prefix)
    for key, value in node.items():
        name = f"{prefix}{key}" if prefix else key
        if name in objects:
            out[key] = None if value is None else _gather(value, f"{name}.", objects, rest, homes)
        else:
            homes[name] = home
            if name in rest:
                out[key] = rest.pop(name)
    return out


def _parents(names: Iterable[Any]) -> set[str]:
    """Return the paths of the objects that hold these fields."""
    found: set[str] = set()
    for name in names:
        while isinstance(name, str) and "." in name:
            name = name.rpartition(".")[0]
            if name in found:
                break
            found.add(name)
    return found
