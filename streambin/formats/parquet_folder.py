"""The files in a folder of Parquet, and the columns that the names of its subfolders give."""

import glob
import os
import re
import urllib.parse
from collections.abc import Iterator
from typing import Any

from streambin.errors import StreambinError
from streambin.formats.arrow import pa

Keys = dict[str, Any]
"""The values that folders such as year=2024 give one file."""

_TABLE_LOGS = {
    "_delta_log": "a Delta Lake",
    "metadata/*.metadata.json*": "an Iceberg",
    ".hoodie": "a Hudi",
    "snapshot/snapshot-*": "a Paimon",
}
"""What shows a folder to be a table in which only a log says which rows count."""
_NULL = "__HIVE_DEFAULT_PARTITION__"
_DIGITS = re.compile(r"-?[0-9]+")


def parts_of(path: str, *, codes_as_numbers: bool = False) -> tuple[dict[str, Keys], Any]:
    """Return each file with its keys, in the order of their names, and the schema of the keys.

    A key is a number if that loses nothing in any folder. Otherwise it is text, so zip=00501 keeps its zeros.
    """
    if not os.path.isdir(path):
        return {path: {}}, pa.schema([])
    root = os.path.abspath(path)
    _refuse_table(path, _table_root(os.path.realpath(path)))
    parts = {file: _keys(os.path.relpath(file, root)) for file in sorted(_files(root))}
    fields = []
    for name in dict.fromkeys(name for keys in parts.values() for name in keys):
        filled = [keys for keys in parts.values() if keys.get(name) is not None]
        if all(_is_number(keys[name], codes_as_numbers) for keys in filled):
            fields.append(pa.field(name, pa.int32()))
            for keys in filled:
                keys[name] = int(keys[name])
        else:
            fields.append(pa.field(name, pa.string()))
    return parts, pa.schema(fields)


def _files(folder: str) -> Iterator[str]:
    _refuse_table(folder, folder)
    for name in os.listdir(folder):
        if name.startswith(("_", ".")):  # such as _SUCCESS and checksums
            continue
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            yield from _files(path)
        elif os.path.isfile(path):
            yield path


def _table_root(folder: str) -> str:
    """Return the folder above any partitions, and above Iceberg's `data`."""
    while "=" in os.path.basename(folder):
        folder = os.path.dirname(folder)
    if os.path.basename(folder) == "data":
        return os.path.dirname(folder)
    return folder


def _refuse_table(shown: str, folder: str) -> None:
    for pattern, kind in _TABLE_LOGS.items():
        if any(glob.iglob(pattern, root_dir=folder)):
            raise StreambinError(
                f"{shown} belongs to {kind} table, whose files still hold the rows that were deleted or "
                "changed: export the table to plain Parquet, and name that"
            )


def _keys(relative_path: str) -> Keys:
    keys = {}
    for folder in os.path.dirname(relative_path).split(os.sep):
        name, equals, value = map(urllib.parse.unquote, folder.partition("="))
        if equals:
            keys[name] = None if value == _NULL else value
    return keys


def _is_number(text: str, codes_as_numbers: bool) -> bool:
    if not (_DIGITS.fullmatch(text) and -(2**31) <= int(text) < 2**31):
        return False
    return codes_as_numbers or str(int(text)) == text
