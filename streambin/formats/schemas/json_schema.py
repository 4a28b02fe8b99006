"""JSON under a JSON Schema. The sender has validated it, so the schema only says which fields are text."""

import json
from typing import Any

from streambin.formats import codec
from streambin.formats.schemas.base import Schema, Text, of_union
from streambin.schema.message import Declared

_KINDS = {
    "string": Declared.TEXT,
    "boolean": Declared.TEXT,
    "array": Declared.PARTS,
    "object": Declared.PARTS,
}


class JsonSchema(Schema):
    def __init__(self, texts: list[Text]) -> None:
        super().__init__()
        self._root = json.loads(texts[-1].text)

    def decode(self, payload: bytes) -> dict[Any, Any]:
        return codec.JSON.decode(payload)

    def _declared(self, path: list[str]) -> Declared | None:
        found = _alternatives(self._root)
        for name in path:
            found = [one for parent in found for one in _alternatives(parent.get("properties", {}).get(name))]
        types = {name for one in found for name in _listed(one.get("type"))} - {"null"}
        return of_union(set(map(_KINDS.get, types)))


def _alternatives(schema: Any) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return []
    options = [*schema.get("oneOf", ()), *schema.get("anyOf", ())]
    return [one for option in options for one in _alternatives(option)] or [schema]


def _listed(types: Any) -> list[Any]:
    return types if isinstance(types, list) else [types]
