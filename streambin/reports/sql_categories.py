"""SQL that finds categories in a column, whichever type that column gives them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streambin.core import keys, precision
from streambin.core.settings import FeatureSettings
from streambin.core.values import Name
from streambin.reports.dialects import EXACT, Dialect, SQLite

_WRITTEN_FLOAT = re.compile(r"-?([0-9]*[.e][-+0-9.e]+|nan|inf|infinity)", re.IGNORECASE)


class CategoryTests:
    """Tests of one column. `kind` is what it holds: `str`, `bool` or `float`, or None if that is not known.

    A column of unknown type is compared as text, which is right for text, booleans and integers. Engines
    each write floats and decimals in their own way, so if any of the `used` categories is a number, a column
    of those is compared by value too. `listed` are all the values that any bin lists.
    """

    def __init__(
        self,
        dialect: Dialect,
        column: str,
        kind: type | None,
        own: FeatureSettings,
        listed: Sequence[Name],
        used: Iterable[Name],
    ) -> None:
        self._dialect, self._column, self._kind, self._own = dialect, column, kind, own
        self._numbers = set(filter(_is_number, map(keys.canonical, listed)))
        self._padded = [text for text in listed if isinstance(text, str) and text.endswith(" ")]
        by_value = kind is None and any(map(_is_number, map(keys.canonical, used)))
        self._fraction = dialect.as_fraction(column) if by_value else None

    def is_missing(self) -> str:
        dialect, column = self._dialect, self._column
        if self._kind is float:
            return dialect.no_number(column)
        if self._fraction is None or isinstance(dialect, SQLite):
            return f"{column} IS NULL"
        return f"{column} IS NULL OR {self._fraction} = {dialect.real(math.nan)}"

    def among(self, categories: Sequence[Name]) -> str:
        """Return the test of these categories, which is empty if the column can hold none of them."""
        dialect, column = self._dialect, self._column
        spelt = [value for category in categories for value in keys.spellings(category)]
        texts = [value for value in spelt if isinstance(value, str) and dialect.can_hold(value)]
        truths = [value for value in spelt if isinstance(value, bool)]
        numbers = list(filter(_is_number, spelt))
        if isinstance(dialect, SQLite):
            # It stores a boolean as 0 or 1, which are taken for numbers if those are categories too.
            numbers += [int(truth) for truth in truths if int(truth) not in self._numbers]
            tests = _among(dialect.as_stored(column), list(map(dialect.literal, [*numbers, *texts])))
        elif self._kind is bool:
            tests = _among(column, list(map(dialect.literal, truths)))
        elif self._kind is float:
            tests = self._by_value(dialect.as_number(column), numbers)
        else:
            tests = self._by_text(texts)
            if self._fraction is not None:
                if any(map(_is_odd_numeral, categories)):
                    tests = [f"{self._fraction} IS NULL AND {test}" for test in tests]
                tests += self._by_value(self._fraction, numbers)
        return " OR ".join(tests)

    def _by_text(self, texts: list[str]) -> list[str]:
        """Return the tests of the column as text.

        A driver gives a value of char(n) with its padding, and a CSV file without, so a model may have
        learned either. If it lists both, the padded one is what the column holds.
        """
        dialect = self._dialect
        plain, padded = dialect.as_text(self._column), dialect.as_padded_text(self._column)
        if padded is None:
            return _among(plain, list(map(dialect.text, texts)))
        tests = _among(plain, [dialect.text(text) for text in texts if not text.endswith(" ")])
        own = set(texts)
        if twins := [dialect.text(text) for text in self._padded if text.rstrip(" ") in own]:
            tests = [f"{test} AND NOT {_among(padded, twins)[0]}" for test in tests]
        return tests + _among(padded, [dialect.text(text) for text in texts if text.endswith(" ")])

    def _by_value(self, x: str, numbers: list[Any]) -> list[str]:
        """Return the tests of `x`, which is the column as doubles."""
        dialect, column = self._dialect, self._column
        # Long codes that round to one double are still apart.
        long = [number for number in numbers if isinstance(number, int) and abs(number) >= EXACT]
        short = [float(number) for number in numbers if not isinstance(number, int) or abs(number) < EXACT]
        tests = among_numbers(x, {number: dialect.real(number) for number in short})
        if self._kind is float:
            tests += _among(column, list(map(dialect.literal, long)))
        elif exact := [dialect.real(float(number)) for number in long if float(number) == number]:
            tests.append(f"{dialect.is_double(column)} AND {_among(x, exact)[0]}")
        singles = {number: precision.single_for(number, self._own, categorical=True) for number in short}
        read = {number: dialect.fraction_of(one) for number, one in singles.items() if one is not None}
        if others := [dialect.real(value) for number, value in read.items() if value != number]:
            tests.append(f"{dialect.is_single(column)} AND {_among(x, others)[0]}")
        return tests


def among_numbers(x: str, literals: Mapping[float, str]) -> list[str]:
    """Return the tests of which one holds if `x` is any of these numbers, each given with its SQL."""
    # Spark looks in a long list by hash, which tells -0.0 from 0.0.
    zero = _among(f"{x} + 0", [sql for number, sql in literals.items() if number == 0])
    return zero + _among(x, [sql for number, sql in literals.items() if number != 0])


def _among(x: str, literals: list[str]) -> list[str]:
    return [f"{x} IN ({', '.join(literals)})"] if literals else []


def _is_odd_numeral(category: Name) -> bool:
    """Tell whether a category is text such as "2.50", which is no number, but is how an engine writes one."""
    return isinstance(keys.canonical(category), str) and _WRITTEN_FLOAT.fullmatch(str(category)) is not None


def _is_number(value: Any) -> bool:
    return not isinstance(value, str | bool)
