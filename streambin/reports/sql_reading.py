"""SQL that reads a column as streambin would, whichever type it has. All tests of a type are here.

A column is read once, as a double or as a category's text, so that the CASE of its bins can be plain.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from streambin.core import group_keys, keys, precision
from streambin.core.settings import FeatureSettings
from streambin.core.values import Name
from streambin.reports.dialects import EXACT, Dialect, DuckDB, SQLite, among, case

_SHORT = 14  # characters that leave room for a number in the 63 bytes of a PostgreSQL name
_LONGEST = 2.0**63  # a whole float below this is the category of that integer


class Value(NamedTuple):
    """SQL for a number or a category's text, and the test of whether it is missing."""

    sql: str
    is_missing: str

    @classmethod
    def of(cls, sql: str) -> "Value":
        return cls(sql, f"{sql} IS NULL")


class Reading(NamedTuple):
    """`sql` reads a column, and gives NULL for a missing value. `plain` is there if a mere cast will do."""

    name: str
    sql: str
    plain: Value | None = None


class Scope:
    """Lets an expression that stands alone name what it reads. `names` are the columns that it must see."""

    def __init__(self, dialect: Dialect, names: Iterable[Name]) -> None:
        self.dialect = dialect
        self._taken = {dialect.folded(str(name)) for name in names}

    def value(self, reading: Reading) -> Value:
        """Return the value for SQL that uses it a few times."""
        return reading.plain or Value.of(reading.sql)

    def using(self, reading: Reading, body: Callable[[Value], str]) -> str:
        """Return the SQL that `body` makes of the value, however often it uses that."""
        if reading.plain:
            return body(reading.plain)
        variable = self.dialect.name(self._unused("x"))
        return self.dialect.let(variable, reading.sql, body(Value.of(variable)))

    def _unused(self, wanted: str) -> str:
        name, n = wanted, 1
        while self.dialect.folded(name) in self._taken:
            n += 1
            name = f"{wanted[:_SHORT]}_{n}"
        return name


class QueryScope(Scope):
    """Gathers what a query reads, for an inner SELECT to give. `names` pass through that as they are."""

    def __init__(self, dialect: Dialect, names: Iterable[Name]) -> None:
        super().__init__(dialect, names)
        self.read: dict[str, str] = {}
        """The name that each reading's SQL is given."""
        self.is_plain = True
        """Whether all of them are mere casts, which the engine may as well repeat."""

    def value(self, reading: Reading) -> Value:
        self.is_plain = self.is_plain and reading.plain is not None
        if reading.sql not in self.read:
            name = self.read[reading.sql] = self._unused(reading.name)
            self._taken.add(self.dialect.folded(name))
        return Value.of(self.dialect.name(self.read[reading.sql]))

    def using(self, reading: Reading, body: Callable[[Value], str]) -> str:
        return body(self.value(reading))


def number(dialect: Dialect, name: str, own: FeatureSettings, cuts: Iterable[float]) -> Reading:
    """Read a column as doubles. A 32-bit float is the typed number that rounds to it, where that matters."""
    column = dialect.name(name)
    x, sql = dialect.as_number(column), dialect.as_number_or_null(column)
    meant = _meanings(own, cuts) if dialect.has_singles else {}
    if meant:
        pairs = " ".join(f"WHEN {dialect.edge(a)} THEN {dialect.real(b)}" for a, b in sorted(meant.items()))
        sql = case([(dialect.is_single(column), f"CASE {x} {pairs} ELSE {sql} END")], sql)
    if meant or isinstance(dialect, DuckDB):  # whose cast itself depends on the type
        return Reading(name, sql)
    return Reading(name, sql, Value(x, dialect.no_number(column)))


def _meanings(own: FeatureSettings, cuts: Iterable[float]) -> dict[float, float]:
    """Return the 32-bit floats that stand for a number in another bin, each with that number."""
    special = [float(value) for value in own.special if is_number(value)]
    if not (special or own.cuts or getattr(own.method, "round_to", None)):
        return {}  # nothing was typed, which spares a look at every cut point of every group
    found = {}
    for edge in (*cuts, *special):
        if (single := precision.narrowed(edge)) is not None:
            held, meant = float(single), float(precision.widened(single, own))
            if (held <= edge) != (meant <= edge) or (held != meant and meant in special):
                found[held] = meant
    return found


def is_number(value: Name) -> bool:
    return not isinstance(value, str | bool)


def text_of(category: Name) -> str:
    """Return the one text that `category` reads a value as, however the column spells it."""
    plain = keys.canonical(category)
    if isinstance(plain, str):
        return plain
    spelt = keys.spellings(plain)
    return str(spelt[1]) if len(spelt) > 1 else f"the number {plain!r}"  # "1e-07" is a category of its own


def category(dialect: Dialect, name: str, own: FeatureSettings, listed: Iterable[Name]) -> Reading:
    """Read a column as text, so that each of the `listed` categories comes out as its `text_of`.

    A cast is right for text, booleans and integers. The other steps are there only if the list needs them.
    """
    column = dialect.name(name)
    text = dialect.as_text(column)
    # With its type, since True and 1 are equal in Python.
    every = [value for _, value in dict.fromkeys((type(one), one) for one in map(keys.canonical, listed))]
    numbers = list(filter(is_number, every))
    branches = []
    # A driver gives a value of char(n) with its padding, and a CSV file without. A model may list either.
    spaced = [one for one in every if isinstance(one, str) and one.endswith(" ") and dialect.can_hold(one)]
    if spaced and (padded := dialect.as_padded_text(column)):
        branches.append((among(padded, list(map(dialect.text, spaced))), padded))
    for truth in sorted(one for one in every if isinstance(one, bool)):
        test = _spells(dialect, text, truth)
        if isinstance(dialect, SQLite) and int(truth) not in numbers:  # which stores a boolean as 0 or 1
            test += f" OR +{column} = {int(truth)}"
        branches.append((test, dialect.text(text_of(truth))))
    branches += _as_numbers(dialect, column, text, numbers, lambda x: precision.single_for(x, own, True))
    return Reading(name, case(branches, text, "\n      "), None if branches else Value.of(text))


def key_text(part: Name) -> str:
    """Return the one text that `key_field` reads a part of a key as. As in Python, true is 1."""
    return text_of(_plain(part))


def _plain(part: Name) -> Name:
    return int(part) if isinstance(part, bool) else part


def key_field(dialect: Dialect, column: str, listed: Iterable[Name]) -> str:
    """Read a column as `group_keys.as_key` does, so that each `listed` part comes out as its `key_text`."""
    text = dialect.without(dialect.as_text(column), group_keys.PADDING)
    parts = dict.fromkeys(map(_plain, listed))
    truths = [truth for truth in (False, True) if truth in parts]
    branches = [(_spells(dialect, text, truth), dialect.text(key_text(truth))) for truth in truths]
    branches += _as_numbers(dialect, column, text, list(filter(is_number, parts)), _single_for_key)
    return case(branches, text, "\n      ")


def _single_for_key(number: float) -> Any:
    single = precision.narrowed(number)
    return single if single is not None and group_keys.as_key(single) == number else None


def _spells(dialect: Dialect, text: str, truth: bool) -> str:
    return among(text, list(map(dialect.literal, keys.spellings(truth)[1:])))


def _as_numbers(
    dialect: Dialect, column: str, text: str, numbers: Sequence[Name], single_for: Callable[[float], Any]
) -> list[tuple[str, str]]:
    """Return the branches for values that may be one of the `numbers`, but have another `text`.

    `single_for` gives the 32-bit float that is read as a number, or None if none is.
    """
    branches = []
    if numbers and dialect.has_singles:
        branches.append((dialect.is_single(column), _fraction(dialect, column, numbers, single_for)))
    if numbers:
        branches.append((dialect.is_fraction(column), _fraction(dialect, column, numbers)))
    if any(isinstance(number, int) for number in numbers):
        test = f"{text} LIKE '%.0' AND {dialect.spells_whole(text)}"
        branches.append((test, f"substr({text}, 1, length({text}) - 2)"))
    return branches


def _fraction(
    dialect: Dialect, column: str, numbers: Sequence[Name], single_for: Callable[[float], Any] | None = None
) -> str:
    """Return the text of a float or a decimal. That goes by value, as engines each write one their way.

    With `single_for`, the column holds 32-bit floats.
    """
    single = single_for is not None
    x = dialect.as_fraction(column, single)
    branches = (
        [] if isinstance(dialect, SQLite) else [(f"{x} IS NULL OR {x} = {dialect.real(math.nan)}", "NULL")]
    )
    for number in numbers:
        double = float(number)
        held = single_for(double) if single_for and math.isfinite(double) else double
        # The last branch gives a whole number that is held exactly.
        if held is not None and not (isinstance(number, int) and float(held) == double):
            branches.append((f"{x} = {dialect.edge(float(held))}", dialect.text(text_of(number))))
    if not single and any(isinstance(number, int) and abs(number) >= EXACT for number in numbers):
        # Long decimals that round to one double are still apart.
        is_long = f"NOT {dialect.is_double(column)} AND abs({x}) >= {EXACT}"
        branches.append((is_long, dialect.as_text(column)))
    whole = f"CAST({x} AS BIGINT)"
    is_whole_test = f"abs({x}) < {dialect.edge(_LONGEST)} AND {x} = round({x})"
    branches.append((is_whole_test, f"CAST({whole} AS {dialect.string})"))
    return case(branches, dialect.text("another number"))
