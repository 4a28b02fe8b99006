"""How each SQL engine spells a name, a text and a 64-bit float, so that it reads back what was meant."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

EXACT = 2**53  # every whole number below this is a float, and no other number rounds to it
_EXACT_DIGITS = 15
_BRANCHES_A_METHOD = 100
_WHOLE = "^(0|-?[1-9][0-9]{0,18})[.]0$"


class Dialect:
    """The spelling that most engines share. A subclass overrides what its engine does otherwise.

    A value that lies exactly on a cut point must fall in the same bin as in Python. So a number is a bare
    decimal only where the engine cannot round it wrongly, and the type of a column is asked in the SQL
    itself, since it is not known here. Every engine here sorts NaN above infinity, or stores it as NULL.
    """

    quote, double, string = '"', "DOUBLE", "TEXT"
    trim, character = "trim", "chr"
    flags = "0", "1"
    """The values of a one-hot column."""
    has_singles = True
    """Whether a column may hold 32-bit floats."""
    fence = ""
    """What ends a subquery so that the engine does not copy its expressions to every place that uses them."""

    def name(self, name: str) -> str:
        if "\0" in name:
            raise ValueError(f"SQL cannot name the column {name!r}, which holds a NUL")
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def folded(self, name: str) -> str | bytes:
        """Return as much of a name as the engine tells columns apart by."""
        return name.encode().lower()

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.real(float(value)) if isinstance(value, float) else str(value).upper()

    def text(self, text: str) -> str:
        return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))

    def real(self, value: float) -> str:
        """Return a number whose type is the double."""
        return f"{value!r}::{self.double}" if math.isfinite(value) else f"'{value!r}'::{self.double}"

    def edge(self, value: float) -> str:
        """Return a number to compare a double with. That makes it a double, so it need not say so."""
        return repr(value).removesuffix(".0") if math.isfinite(value) else self.real(value)

    def let(self, variable: str, value: str, body: str) -> str:
        """Return `body`, in which the quoted `variable` stands for `value`."""
        return f"(SELECT {body}\n    FROM (SELECT {value} AS {variable}{self.fence}) AS typed)"

    def side_by_side(self, expressions: Iterable[str]) -> list[str]:
        """Return expressions as the engine can take them in one SELECT."""
        return list(expressions)

    def is_single(self, column: str) -> str:
        """Return the test of whether a column's type is the 32-bit float."""
        return f"typeof({column}) = 'FLOAT'"

    def is_double(self, column: str) -> str:
        return f"typeof({column}) = 'DOUBLE'"

    def is_fraction(self, column: str) -> str:
        """Return the test of whether a column holds floats or decimals."""
        return f"typeof({column}) ~ 'FLOAT|DOUBLE|DECIMAL.*'"

    def as_fraction(self, column: str, single: bool) -> str:
        """Return a column of fractions as doubles, in SQL that is valid for a column of any type."""
        return f"{column}::TEXT{'::REAL' if single else ''}::{self.double}"

    def as_number(self, column: str) -> str:
        return f"{column}::{self.double}"

    def as_number_or_null(self, column: str) -> str:
        return f"NULLIF({self.as_number(column)}, {self.real(math.nan)})"

    def no_number(self, column: str) -> str:
        return f"{column} IS NULL OR {self.as_number(column)} = {self.real(math.nan)}"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS {self.string})"

    def without(self, text: str, characters: str) -> str:
        """Return a text without any of those characters at its ends. They are written by their codes."""
        return f"{self.trim}({text}, {' || '.join(f'{self.character}({ord(one)})' for one in characters)})"

    def as_padded_text(self, column: str) -> str | None:
        """Return the text of a char(n) column with its trailing spaces, if `as_text` would drop them."""
        return None

    def spells_whole(self, text: str) -> str:
        """Return the test of whether a text is a whole number and then ".0"."""
        return f"{text} ~ '{_WHOLE}'"

    def can_hold(self, text: str) -> bool:
        return True


class SQLite(Dialect):
    quote = "`"  # an unknown name in double quotes would be read as a text
    has_singles, fence, character = False, " LIMIT -1 OFFSET 0", "char"

    def literal(self, value: Any) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def text(self, text: str) -> str:
        return f"CAST(X'{text.encode().hex()}' AS TEXT)" if "\0" in text else super().text(text)

    def real(self, value: float, as_real: str = "CAST({} AS REAL)") -> str:
        """SQLite may round a decimal wrongly, but it scales an integer by powers of two exactly."""
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if (value * 8).is_integer() and abs(value) < 10**11:  # its few digits are the number exactly
            return repr(value)
        top, bottom = value.as_integer_ratio()
        if bottom > 1:
            sign, power = "/", bottom.bit_length() - 1
        else:
            sign, power = "*", (top & -top).bit_length() - 1  # the number of zero bits at its end
            top >>= power
        # Each factor must fit in a signed 64-bit integer.
        steps = "".join(f" {sign} {1 << min(62, left)}" for left in range(power, 0, -62))
        return f"/* {value!r} */ {as_real.format(top)}{steps}"

    def edge(self, value: float) -> str:
        return super().edge(value) if value.is_integer() and abs(value) < EXACT else self.real(value)

    def is_fraction(self, column: str) -> str:
        return f"typeof({column}) = 'real'"

    def is_double(self, column: str) -> str:
        return self.is_fraction(column)

    def as_fraction(self, column: str, single: bool) -> str:
        return column

    def as_number(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def as_number_or_null(self, column: str) -> str:
        return f"CASE WHEN {column} = CAST({column} AS NUMERIC) THEN {self.as_number(column)} END"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def spells_whole(self, text: str) -> str:
        return f"{text} = CAST({text} AS INTEGER) || '.0'"

    def no_number(self, column: str) -> str:
        # Any column may hold text, and a cast would read '' or 'NA' as 0.
        return f"{column} IS NULL OR {column} <> CAST({column} AS NUMERIC)"


class DuckDB(Dialect):
    def real(self, value: float) -> str:
        if not math.isfinite(value):
            return super().real(value)
        return repr(value) if "e" in repr(value) else f"{value!r}e0"  # without an exponent it is a decimal

    def edge(self, value: float) -> str:
        # A decimal of few digits becomes a double by one division of exact numbers, which rounds rightly.
        return super().edge(value) if len(repr(value)) <= _EXACT_DIGITS else self.real(value)

    def let(self, variable: str, value: str, body: str) -> str:
        return f"[{body}\n    FOR {variable} IN [{value}]][1]"  # a subquery would cost a join

    def as_number(self, column: str) -> str:
        # DuckDB 1 rounds a wide decimal twice unless it goes by way of text.
        return f"IF(typeof({column}) ^@ 'DECIMAL', {column}::TEXT::DOUBLE, {column}::DOUBLE)"


class Postgres(Dialect):
    double, fence = "FLOAT8", " OFFSET 0"

    def folded(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        if "\\" not in text:
            return super().text(text)
        # An E string means the same whatever standard_conforming_strings is.
        return "E" + super().text(text.replace("\\", "\\\\"))

    def as_padded_text(self, column: str) -> str:
        return f"concat({column})"

    def is_single(self, column: str) -> str:
        return f"pg_typeof({column}) = 'real'::REGTYPE"

    def is_double(self, column: str) -> str:
        return f"pg_typeof({column}) = 'float8'::REGTYPE"

    def is_fraction(self, column: str) -> str:
        return f"pg_typeof({column}) IN ('real', 'float8', 'numeric')"

    def can_hold(self, text: str) -> bool:
        return "\0" not in text


class Spark(Dialect):
    quote, string, trim = "`", "STRING", "btrim"
    flags = "0Y", "1Y"

    def name(self, name: str) -> str:
        # Spark expands ${...} before it parses, even between backticks.
        return f"IDENTIFIER({self.text(super().name(name))})" if "${" in name else super().name(name)

    def folded(self, name: str) -> str:
        return name.lower()

    def text(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "\\u0024{") + "'"

    def real(self, value: float) -> str:
        return f"{value!r}D" if math.isfinite(value) else f"double('{value}')"

    def edge(self, value: float) -> str:
        return self.real(value)

    def let(self, variable: str, value: str, body: str) -> str:
        return f"transform(array({value}), {variable} -> {body})[0]"

    def side_by_side(self, expressions: Iterable[str]) -> list[str]:
        """Spark compiles a SELECT into one Java method, and a long one runs slowly or fails to compile.

        It makes many short methods instead if any expression is one that it cannot compile, as `zip_with` is.
        """
        found = list(expressions)
        sizes = [sql.count("WHEN ") for sql in found]
        for i, size in enumerate(sizes):
            if size > _BRANCHES_A_METHOD or (i == 0 and sum(sizes) > _BRANCHES_A_METHOD):
                found[i] = f"zip_with(array({found[i]}), array(0), (x, y) -> x /* as it is */)[0]"
        return found

    def is_single(self, column: str) -> str:
        return f"typeof({column}) = 'float'"

    def is_double(self, column: str) -> str:
        return f"typeof({column}) = 'double'"

    def is_fraction(self, column: str) -> str:
        return f"typeof({column}) RLIKE 'float|double|decimal'"

    def as_fraction(self, column: str, single: bool) -> str:
        return f"try_cast({column} AS DOUBLE)"

    def spells_whole(self, text: str) -> str:
        return f"{text} RLIKE '{_WHOLE}'"

    def as_number(self, column: str) -> str:
        return f"double({column})"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres(), "spark": Spark()}


def named(dialect: str) -> Dialect:
    if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    return DIALECTS[dialect.lower()]


def case(branches: Iterable[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    """Return SQL for the result of the first test that holds. `gap` comes before each branch."""
    lines = [f"WHEN {test} THEN {result}" for test, result in branches]
    return gap.join(["CASE", *lines, f"ELSE {otherwise} END"]) if lines else otherwise


def among(x: str, literals: Sequence[str]) -> str:
    """Return the test of whether `x` is one of the literals, or no text if there are none."""
    return f"{x} IN ({', '.join(literals)})" if literals else ""


def among_numbers(x: str, literals: Mapping[float, str], dialect: Dialect) -> str:
    """Do as `among` does for numbers, each given with its SQL."""
    # Spark looks in a long list by hash, which tells -0.0 from 0.0.
    if isinstance(dialect, Spark) and 0 in literals:
        others = [sql for number, sql in literals.items() if number != 0]
        return " OR ".join(filter(None, [f"{x} = {literals[0]}", among(x, others)]))
    return among(x, list(literals.values()))
