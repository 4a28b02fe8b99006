"""An Avro schema that grows to take in other types, and never narrows.

A registry by default accepts a new version only if it can read what the last one wrote. So a field is never
removed, but becomes nullable, and a type is never exchanged for another, but joins it in a union.
"""

import dataclasses
import re
from collections.abc import Collection
from typing import Any

from streambin.formats.schemas.avro import branches

ORIGINAL_NAME = "streambin.name"
"""The attribute of a field whose own name Avro forbids."""
_FORBIDDEN = re.compile(r"[^A-Za-z0-9_]")
_WIDER = {"int": "long", "float": "double"}
_NAMED = ("record", "enum", "fixed")
_STORED_AS: dict[type, tuple[str, ...]] = {
    bool: ("boolean",),
    int: ("int", "long"),
    float: ("double", "float"),
    str: ("string",),
    bytes: ("bytes",),
    list: ("array",),
    dict: ("map",),
}
_MEANING = ("logicalType", "scale")
_DESCRIPTIVE = ("doc", "aliases", "namespace", "default")


@dataclasses.dataclass(eq=False)
class Slot:
    """The types that a field, an array's items or a map's values may have."""

    branches: dict[str, Any] = dataclasses.field(default_factory=dict)
    """By what tells them apart in a union: a named type's full name, or else its kind, such as "long".

    Each is a `Record`, the `Slot` inside an array or a map, or else a dict in Avro's notation.
    """
    is_union: bool = False


@dataclasses.dataclass(eq=False)
class Record:
    name: str
    fields: dict[Any, tuple[str, Slot]] = dataclasses.field(default_factory=dict)
    """Each field's name in Avro and its slot, by the name that it has in a message."""
    is_in_use: bool = False
    """Whether anything may have been written as this record, which a new field must then allow for."""


class GrowingSchema:
    """A tree of `Record` and `Slot` below `top`. `changes` counts whatever alters its notation."""

    def __init__(self, name: str) -> None:
        self._named: dict[str, Any] = {}
        self.changes = 0
        self.top = self.record(name)

    def record(self, name: str) -> Record:
        if not isinstance(self._named.get(name), Record):
            self._named[name] = Record(name)
        record: Record = self._named[name]
        return record

    def field(self, record: Record, name: Any, siblings: Collection[Any]) -> tuple[str, Slot]:
        """Return a field's name in Avro and its slot. One that must be renamed avoids its `siblings`."""
        if name not in record.fields:
            taken = {avro_name for avro_name, _ in record.fields.values()}
            chosen = base = legal(name)
            number = 1
            while chosen in taken or (chosen != name and chosen in siblings):
                number += 1
                chosen = f"{base}_{number}"
            record.fields[name] = chosen, Slot()
            self.changes += 1
            if record.is_in_use:
                self.allow_null(record.fields[name][1])
        return record.fields[name]

    def close(self, record: Record, present: Collection[Any]) -> None:
        """Let a record do without the fields that are not `present`."""
        record.is_in_use = True
        if len(present) < len(record.fields):
            for name, (_, slot) in record.fields.items():
                if name not in present:
                    self.allow_null(slot)

    def allow_null(self, slot: Slot) -> None:
        if "null" not in slot.branches:
            self.put(slot, "null", {"type": "null"})
            slot.is_union = True

    def put(self, slot: Slot, key: str, branch: Any) -> None:
        """Add a branch. It takes the place of one that a union cannot have beside it."""
        if slot.branches.get(key) != branch:
            slot.branches[key] = branch
            slot.is_union |= len(slot.branches) > 1
            self.changes += 1

    def inside(self, slot: Slot, kind: str) -> Slot:
        """Return the slot of an "array" or a "map" in `slot`."""
        if kind not in slot.branches:
            self.put(slot, kind, Slot())
        inner: Slot = slot.branches[kind]
        return inner

    def take_in(self, slot: Slot, type_: Any, named: dict[str, Any], *, is_ours: bool = False) -> None:
        """Widen a slot to hold a parsed type. In one that `is_ours`, fields get back their own names."""
        self._take_in(slot, type_, named, set(), is_ours)

    def _take_in(self, slot: Slot, type_: Any, named: dict[str, Any], seen: set[str], is_ours: bool) -> None:
        if isinstance(type_, list) and not slot.is_union:
            slot.is_union = True
            self.changes += 1
        for branch in branches(type_, named):
            kind = branch["type"]
            if kind in ("array", "map"):
                inner = branch["items" if kind == "array" else "values"]
                self._take_in(self.inside(slot, kind), inner, named, seen, is_ours)
            elif kind in ("record", "error"):
                record = self.record(branch["name"])
                self.put(slot, record.name, record)
                if record.name not in seen:
                    seen.add(record.name)
                    self._take_in_fields(record, branch["fields"], named, seen, is_ours)
            elif kind in _NAMED:
                self.put(slot, branch["name"], self._enum_or_fixed(branch))
            else:
                self._take_in_primitive(slot, branch)

    def _take_in_fields(
        self, record: Record, fields: list[Any], named: dict[str, Any], seen: set[str], is_ours: bool
    ) -> None:
        names = [field.get(ORIGINAL_NAME, field["name"]) if is_ours else field["name"] for field in fields]
        for name, field in zip(names, fields, strict=True):
            if is_ours and all(field["name"] != taken for taken, _ in record.fields.values()):
                record.fields.setdefault(name, (field["name"], Slot()))
            self._take_in(self.field(record, name, names)[1], field["type"], named, seen, is_ours)
        self.close(record, names)

    def _enum_or_fixed(self, branch: dict[str, Any]) -> dict[str, Any]:
        """Return the one definition of the name, which every slot shares."""
        known: dict[str, Any] = self._named.setdefault(branch["name"], {})
        new = _essential(branch)
        if "symbols" in new:
            new["symbols"] = list(dict.fromkeys([*known.get("symbols", ()), *new["symbols"]]))
        if new != known:
            known.clear()
            known.update(new)
            self.changes += 1
        return known

    def _take_in_primitive(self, slot: Slot, branch: dict[str, Any]) -> None:
        kind = branch["type"]
        if "logicalType" not in branch:
            if is_plain(slot.branches.get(_WIDER.get(kind, ""))):
                return
            for narrow, wide in _WIDER.items():
                if kind == wide and is_plain(slot.branches.get(narrow)):
                    del slot.branches[narrow]
                    self.changes += 1
        known: Any = slot.branches.get(kind)
        is_same = known is not None and all(known.get(key) == branch.get(key) for key in _MEANING)
        if not is_same or known.get("precision", 0) < branch.get("precision", 0):
            self.put(slot, kind, _essential(branch))

    def notation(self) -> dict[str, Any]:
        """Return the schema as Avro writes it."""
        schema: dict[str, Any] = _notation(self.top.name, self.top, set())
        return schema


def tagged(slot: Slot, type_: Any, named: dict[str, Any], stored: Any) -> Any:
    """Return a value of a type that `slot` has taken in, with the name of its branch in every union.

    Left to choose, fastavro would take bytes for an array of numbers, or a record for a map.
    """
    if stored is None:
        return None
    options = branches(type_, named)
    if isinstance(stored, tuple):
        name, stored = stored
        branch = named[name]
    else:
        branch = options[0] if len(options) == 1 else _unnamed_branch(options, stored)
    key = branch["name"] if branch["type"] in (*_NAMED, "error") else branch["type"]
    if key in _WIDER and is_plain(branch) and is_plain(slot.branches.get(_WIDER[key])):
        key = _WIDER[key]
    ours = slot.branches[key]
    if isinstance(ours, Record):
        fields = [(field, *ours.fields[field["name"]]) for field in branch["fields"]]
        stored = {name: tagged(inner, f["type"], named, stored[f["name"]]) for f, name, inner in fields}
    elif key == "array":
        stored = [tagged(ours, branch["items"], named, item) for item in stored]
    elif key == "map":
        stored = {name: tagged(ours, branch["values"], named, item) for name, item in stored.items()}
    return (key, stored) if slot.is_union else stored


def _unnamed_branch(options: list[dict[str, Any]], stored: Any) -> dict[str, Any]:
    kinds = ("long",) if type(stored) is int and not -(2**31) <= stored < 2**31 else _STORED_AS[type(stored)]
    return next(option for kind in kinds for option in options if option["type"] == kind)


def is_plain(branch: Any) -> bool:
    return branch is not None and "logicalType" not in branch


def legal(name: Any) -> str:
    """Return a name with an underscore for each character that Avro forbids, and before a first digit."""
    text = _FORBIDDEN.sub("_", str(name))
    return text if text[:1] and not text[0].isdigit() else f"_{text}"


def _essential(branch: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in branch.items() if key not in _DESCRIPTIVE and key[:2] != "__"}


def _notation(key: str, branch: Any, defined: set[str]) -> Any:
    if isinstance(branch, Slot):
        return {"type": key, "items" if key == "array" else "values": _of_slot(branch, defined)}
    if isinstance(branch, dict) and branch["type"] not in _NAMED:
        return branch if len(branch) > 1 else key
    if key in defined:
        return key
    defined.add(key)
    if isinstance(branch, dict):
        return dict(branch)
    fields = []
    for name, (avro_name, slot) in branch.fields.items():
        field = {"name": avro_name, "type": _of_slot(slot, defined)}
        if "null" in slot.branches:
            field["default"] = None
        if name != avro_name:
            field[ORIGINAL_NAME] = name
        fields.append(field)
    return {"type": "record", "name": key, "fields": fields}


def _of_slot(slot: Slot, defined: set[str]) -> Any:
    keys = sorted(slot.branches, key=lambda key: key != "null")  # A default has the first branch's type.
    types = [_notation(key, slot.branches[key], defined) for key in keys]
    return types if slot.is_union else types[0]
