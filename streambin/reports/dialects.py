"""How each SQL engine spells a name, a text and a 64-bit float, so that it reads back what was meant."""

import math
from typing import Any

import numpy as np

EXACT = 2**53  # every whole number below this is a float, and no other number rounds to it


class Dialect:
    """The spelling that most engines share. A subclass overrides what its engine does otherwise.

    A value that lies exactly on a cut point must fall in the same bin as in Python. So no number is written
    as a bare decimal, which an engine may round, and the type of a column is asked in the SQL itself, since
    it is not known here. Every engine here sorts NaN above infinity, or stores it as NULL.
    """

    quote, double, string = '"', "DOUBLE", "TEXT"
    flags = "0", "1"
    """The values of a one-hot column."""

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
        return f"'{value!r}'::{self.double}"  # a bare 0.1 is a decimal

    def single(self, value: np.float32) -> str:
        return f"'{value!s}'::REAL"

    def is_single(self, column: str) -> str:
        """Return the test of whether a column's type is the 32-bit float."""
        return f"typeof({column}) = 'FLOAT'"

    def by_precision(self, column: str, single: np.float32, double: float) -> str:
        """Return a number that is `single` for a column of 32-bit floats, and `double` for any other."""
        return f"IF({self.is_single(column)}, {self.single(single)}, {self.real(double)})"

    def as_number(self, column: str) -> str:
        return f"{column}::{self.double}"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS {self.string})"

    def as_padded_text(self, column: str) -> str | None:
        """Return the text of a char(n) column with its trailing spaces, if `as_text` would drop them."""
        return None

    def is_double(self, column: str) -> str:
        return f"typeof({column}) = 'DOUBLE'"

    def as_fraction(self, column: str) -> str:
        """Return a column of floats or decimals as doubles, and one of any other type as NULL."""
        return f"IF(typeof({column}) ~ 'FLOAT|DOUBLE|DECIMAL.*', TRY_CAST({column}::TEXT AS DOUBLE), NULL)"

    def fraction_of(self, single: np.float32) -> float:
        """Return what `as_fraction` makes of a 32-bit float. By way of text, it has the fewest digits."""
        return float(np.format_float_scientific(single))

    def no_number(self, column: str) -> str:
        return f"{column} IS NULL OR {self.as_number(column)} = {self.real(math.nan)}"

    def can_hold(self, text: str) -> bool:
        return True


class SQLite(Dialect):
    quote = "`"  # an unknown name in double quotes would be read as a text

    def literal(self, value: Any) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def text(self, text: str) -> str:
        return f"CAST(X'{text.encode().hex()}' AS TEXT)" if "\0" in text else super().text(text)

    def real(self, value: float) -> str:
        """SQLite may round a decimal wrongly, but it scales an integer by powers of two exactly."""
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if value.is_integer() and abs(value) < 10**14:
            return repr(value)
        top, bottom = value.as_integer_ratio()
        if bottom > 1:
            sign, power = "/", bottom.bit_length() - 1
        else:
            sign, power = "*", (top & -top).bit_length() - 1  # the number of zero bits at its end
            top >>= power
        # Each factor must fit in a signed 64-bit integer.
        steps = "".join(f" {sign} {1 << min(62, left)}" for left in range(power, 0, -62))
        return f"/* {value!r} */ CAST({top} AS REAL){steps}"

    def by_precision(self, column: str, single: np.float32, double: float) -> str:
        return self.real(double)  # all its floats are doubles

    def as_number(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def as_stored(self, column: str) -> str:
        """Each value has a type of its own. The plus keeps the column's from converting what it meets."""
        return f"+{column} COLLATE BINARY"

    def no_number(self, column: str) -> str:
        # Any column may hold text, and a cast would read '' or 'NA' as 0.
        return f"{column} IS NULL OR {column} <> CAST({column} AS NUMERIC)"


class DuckDB(Dialect):
    def as_number(self, column: str) -> str:
        # DuckDB 1 rounds a wide decimal twice unless it goes by way of text.
        return f"IF(typeof({column}) ^@ 'DECIMAL', {column}::TEXT::DOUBLE, {column}::DOUBLE)"


class Postgres(Dialect):
    double = "FLOAT8"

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

    def by_precision(self, column: str, single: np.float32, double: float) -> str:
        return f"CASE WHEN {self.is_single(column)} THEN {self.single(single)} ELSE {self.real(double)} END"

    def is_double(self, column: str) -> str:
        return f"pg_typeof({column}) = 'float8'::REGTYPE"

    def as_fraction(self, column: str) -> str:
        return (
            f"CASE WHEN pg_typeof({column}) IN ('real', 'float8', 'numeric') THEN {column}::TEXT::FLOAT8 END"
        )

    def can_hold(self, text: str) -> bool:
        return "\0" not in text


class Spark(Dialect):
    quote, string = "`", "STRING"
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

    def single(self, value: np.float32) -> str:
        return f"float('{value!s}')"

    def is_single(self, column: str) -> str:
        return f"typeof({column}) = 'float'"

    def is_double(self, column: str) -> str:
        return f"typeof({column}) = 'double'"

    def as_fraction(self, column: str) -> str:
        return f"IF(typeof({column}) RLIKE 'float|double|decimal', try_cast({column} AS DOUBLE), NULL)"

    def fraction_of(self, single: np.float32) -> float:
        return float(single)

    def as_number(self, column: str) -> str:
        return f"double({column})"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": Postgres(), "spark": Spark()}


def named(dialect: str) -> Dialect:
    if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    return DIALECTS[dialect.lower()]
