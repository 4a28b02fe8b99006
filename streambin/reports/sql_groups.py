"""Bins by group as SQL: a table of each group's cut points, in which the engine looks a row's key up.

A CASE over the keys would cost a row as many tests as there are groups, and a nested one is too large for
the engines to plan or compile. So the table is a constant, in the form that each engine can index.
"""

import itertools
import json
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import sql_reading
from streambin.reports.dialects import Dialect, DuckDB, Postgres, Spark, SQLite, case
from streambin.reports.sql_bins import FeatureBins
from streambin.reports.sql_reading import Reading, Scope, key_text, text_of

_KEYS_A_BUCKET = 8
_NAN = "NaN"


class Entry(NamedTuple):
    """One key's cut points, and the output of each interval. Without cut points there is one output."""

    cuts: Sequence[float]
    bins: Sequence[Any]


Table = dict[str, Entry]


def key_texts(key: Any) -> tuple[str, ...]:
    """Return the text that each of the `key_fields` gives for a row of this group."""
    return tuple(map(key_text, _parts(key)))


def key_fields(view: View, dialect: Dialect, columns: Sequence[str]) -> list[Reading]:
    """Return how to read each field of `by`, given the SQL of its column."""
    keys = list(map(_parts, view.groups()))
    return [
        Reading(str(name), sql_reading.key_field(dialect, column, (key[i] for key in keys)))
        for i, (name, column) in enumerate(zip(view.settings.by or (), columns, strict=True))
    ]


def _parts(key: Any) -> tuple[Name, ...]:
    return key if isinstance(key, tuple) else (key,)


class GroupBins:
    """The bins that each group gives one feature. `own` leaves out the groups that get the `pooled` bins."""

    def __init__(self, view: View, name: Name) -> None:
        self._view, self.pooled = view, FeatureBins(view, name)
        grown = [key for key in view.groups() if not view.is_young(key, name)]
        self.own = [(key_texts(key), FeatureBins(view.group(key), name)) for key in grown]

    def codes(self) -> list[Any]:
        """Return every output that a row may get, those of the pooled bins first."""
        return list(dict.fromkeys(itertools.chain(self.pooled.codes, *(one.codes for _, one in self.own))))

    def expression(self, scope: Scope) -> str:
        """Return SQL for a row's output."""
        dialect, pooled = scope.dialect, self.pooled
        reading = pooled.reading(dialect, [one for _, one in self.own])
        otherwise = pooled.choice(scope, reading, list(map(dialect.literal, pooled.codes)))
        if not self.own:
            return otherwise
        columns = [dialect.name(str(name)) for name in self._view.settings.by or ()]
        key = [scope.value(field).sql for field in key_fields(self._view, dialect, columns)]
        own = self._by_group(dialect, key, scope.value(reading))
        found = f"COALESCE(\n    {own},\n    /* a young or unknown group */ {otherwise})"
        if isinstance(dialect, SQLite) and any(code != code for code in self.codes()):
            return f"NULLIF({found}, '{_NAN}')"
        return found

    def _by_group(self, dialect: Dialect, key: list[str], x: sql_reading.Value) -> str:
        """Return SQL for the output that a row's own group gives it, or NULL if it has no such group."""
        pooled = self.pooled

        def at(place: int) -> str:
            """Return the output of a bin that every group has, such as that of missing values."""
            usual = pooled.codes[place]
            # It is as many places past the intervals in each group.
            codes = [(fields, one.codes[one.missing + place - pooled.missing]) for fields, one in self.own]
            if not pooled.categorical and all(repr(code) == repr(usual) for _, code in codes):
                return dialect.literal(usual)
            return _look_up(dialect, key, [(fields, Entry((), [code])) for fields, code in codes])

        if pooled.categorical:
            listed = [
                ((*fields, text_of(value)), Entry((), [code]))
                for fields, one in self.own
                for values, code in zip(one.values, one.codes, strict=True)
                for value in values
            ]
            found = f"COALESCE({_look_up(dialect, [*key, x.sql], listed)}, {at(pooled.otherwise)})"
            return case([(x.is_missing, at(pooled.missing))], found, "\n    ")
        intervals = [(fields, Entry(one.cuts, one.codes[: one.missing])) for fields, one in self.own]
        apart = [(test, at(place)) for place, test in pooled.listed(dialect, x).items()]
        return case(apart, _look_up(dialect, key, intervals, x.sql), "\n    ")


def _look_up(
    dialect: Dialect, key: list[str], entries: Sequence[tuple[tuple[str, ...], Entry]], x: str = "0"
) -> str:
    """Return SQL for the output of `x` in the entry of a row's `key`, or NULL if that has no entry."""
    texts = [fields for fields, _ in entries]
    # With a mark that no listed field holds, no other fields can join into the same text.
    used = set("".join(itertools.chain(*texts)))
    mark = next(
        char for char in map(chr, itertools.chain([ord("|")], itertools.count(0xA1))) if char not in used
    )
    joined = zip(map(mark.join, texts), entries, strict=True)
    table = {text: entry for text, (_, entry) in joined if dialect.can_hold(text)}
    if not table:
        return "NULL"
    write = next(writer for kind, writer in _WRITERS.items() if isinstance(dialect, kind))
    sql = f"({f' || {dialect.text(mark)} || '.join(key)})"
    return write(dialect, table, sql, x, _Names.unlike(sql + x))


class _Names(NamedTuple):
    """The names inside a look-up, which must not hide a column that it reads."""

    key: str
    cuts: str
    bins: str
    cut: str
    entry: str

    @classmethod
    def unlike(cls, sql: str) -> "_Names":
        names, sql = ["key_", "cuts", "bins", "cut", "entry"], sql.lower()
        while any(f"{quote}{name}{quote}" in sql for name in names for quote in '"`'):
            names = [f"{name}_" for name in names]
        return cls(*names)


def _sqlite(dialect: Any, table: Table, key: str, x: str, names: _Names) -> str:
    """SQLite indexes a table by itself, once, but only if it is joined to something."""

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(dialect.literal(value))
        # Unless a function is called on them, SQLite compares every constant with every other as it plans.
        return f"'{_NAN}'" if math.isnan(value) else str(dialect.real(value, as_real="round({})"))

    lines = [
        ", ".join(
            f"({dialect.text(text)}, {cell(cut)}, {cell(code)})"
            for cut, code in zip([*cuts, math.inf], codes, strict=True)
        )
        for text, (cuts, codes) in table.items()
    ]
    return (
        f"(WITH {names.cuts}({names.key}, {names.cut}, {names.bins}) AS MATERIALIZED (VALUES{_lines(lines)})"
        f"\n    SELECT {names.bins} FROM (SELECT {key} AS {names.entry}) LEFT JOIN {names.cuts}"
        f" ON {names.key} = +{names.entry} AND {x} <= {names.cut} ORDER BY {names.cut} LIMIT 1)"
    )


def _duckdb(dialect: Dialect, table: Table, key: str, x: str, names: _Names) -> str:
    """DuckDB turns the subquery into a hash join."""
    lines = (_json({names.key: text} | _fields(entry, names)) for text, entry in table.items())
    kind = f"STRUCT({names.key} TEXT, {names.cuts} DOUBLE[], {names.bins} {_type(dialect, table)}[])[]"
    rows = f"SELECT unnest({dialect.text(f'[{_lines(lines)}]')}::JSON::{kind}) AS {names.entry}"
    entry = f"(SELECT {names.entry} FROM ({rows}) WHERE {names.entry}.{names.key} = {key})"
    below = f"len([{names.cut} FOR {names.cut} IN {names.entry}['{names.cuts}'] IF {names.cut} < {x}])"
    return dialect.let(names.entry, entry, f"{names.entry}['{names.bins}'][1 + {below}]")


def _postgres(dialect: Dialect, table: Table, key: str, x: str, names: _Names) -> str:
    """PostgreSQL would scan VALUES for each row, but it finds a key of JSONB by binary search."""
    entry = f"{dialect.text(_object(table, names))}::JSONB -> {key}"
    below = f"SELECT count(*) FROM unnest({names.cuts}) AS {names.cut} WHERE {names.cut} < {x}"
    return (
        f"(SELECT {names.bins}[1 + ({below})] FROM jsonb_to_record({entry})"
        f" AS {names.entry}({names.cuts} FLOAT8[], {names.bins} {_type(dialect, table)}[]))"
    )


def _spark(dialect: Dialect, table: Table, key: str, x: str, names: _Names) -> str:
    """Spark may scan a map, so the keys are hashed into many small ones. That needs no join or shuffle."""
    buckets: list[Table] = [{} for _ in range(1 + len(table) // _KEYS_A_BUCKET)]
    for text, entry in table.items():
        buckets[zlib.crc32(text.encode()) % len(buckets)][text] = entry
    data = f"[{', '.join(_object(bucket, names) for bucket in buckets)}]"
    fields = f"{names.cuts}: ARRAY<DOUBLE>, {names.bins}: ARRAY<{_type(dialect, table)}>"
    maps = f"from_json({dialect.text(data)}, 'ARRAY<MAP<STRING, STRUCT<{fields}>>>')"
    found = f"try_element_at({maps}[int(crc32(binary({key})) % {len(buckets)})], {key})"
    below = f"size(filter({names.entry}.{names.cuts}, {names.cut} -> {names.cut} < {x}))"
    return dialect.let(names.entry, found, f"{names.entry}.{names.bins}[{below}]")


_WRITERS: dict[type, Callable[[Dialect, Table, str, str, _Names], str]] = {
    SQLite: _sqlite,
    DuckDB: _duckdb,
    Postgres: _postgres,
    Spark: _spark,
}


def _type(dialect: Dialect, table: Table) -> str:
    code = next(iter(table.values())).bins[0]
    if isinstance(code, str):
        return dialect.string
    return dialect.double if isinstance(code, float) else "INT"


def _fields(entry: Entry, names: _Names) -> dict[str, Any]:
    # JSON has no NaN or infinity, but every engine reads their names as text.
    codes = [json.dumps(c) if isinstance(c, float) and not math.isfinite(c) else c for c in entry.bins]
    return {names.cuts: entry.cuts, names.bins: codes}


def _object(table: Table, names: _Names) -> str:
    return f"{{{_lines(f'{_json(text)}: {_json(_fields(entry, names))}' for text, entry in table.items())}}}"


def _json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def _lines(lines: Iterable[str]) -> str:
    return ",".join(f"\n      {line}" for line in lines)
