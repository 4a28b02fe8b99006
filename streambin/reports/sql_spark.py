"""A feature's bins as SQL that Spark compiles into fast code, for a frame whose types are known."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streambin.core import keys, precision, raw_values
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.dialects import EXACT, Spark, among, among_numbers, case
from streambin.reports.sql_bins import FeatureBins
from streambin.reports.sql_reading import is_number

# Up to this many columns (spark.sql.codegen.maxFields), Spark compiles a projection into one Java method.
NARROW = 100
TESTS_A_METHOD = 64


class FrameFeature:
    """One feature's bins as a binary search, in pieces that Spark can compile. No person reads it.

    `column` is SQL for the column, and `kind` is what that holds: `str`, `bool` or `float`.
    """

    def __init__(self, view: View, name: Name, dialect: Spark, column: str, kind: type) -> None:
        self.onehot, self.keep_raw = view.settings.output == "onehot", view.settings.keep_raw
        self.dialect, self.column, self._kind = dialect, column, kind
        self._bins = FeatureBins(view, name)
        self.name, self.codes = self._bins.name, self._bins.codes
        self._x = dialect.as_number(column)

    def columns(self, width: int) -> list[tuple[str, str]]:
        """Return the name and the SQL of each output column, for a frame that is `width` columns wide."""
        raw = [(self.name, self.column)] if self.keep_raw else []
        if self.onehot:
            return [*raw, *self._one_hot()]
        return [*raw, (raw_values.key(self.name) if raw else self.name, self.expression(width))]

    def _one_hot(self) -> list[tuple[str, str]]:
        bins, listed, (no, yes) = self._bins, self._listed(), self.dialect.flags
        cases = {place: case([(test, yes)], no) for place, test in listed.items()}
        if bins.categorical:
            cases[bins.otherwise] = case([(test, no) for test in listed.values()], yes)
        else:  # NULL and NaN fail every upper edge, so they need no test
            cases |= {place: _call("IF", [test, yes, no]) for place, test in enumerate(self._intervals())}
            cases[bins.missing] = _call("IF", [self._up_to(math.inf), no, yes])
        flags: dict[str, str] = {}
        for place, code in enumerate(bins.codes):  # bins that a rule joins have one code
            flag = cases.get(place, no)
            flags[code] = _call("GREATEST", [flags[code], flag]) if code in flags else flag
        return list(flags.items())

    def _listed(self) -> dict[int, str]:
        """Return the test of missing values, then those of the bins whose values the column can hold."""
        bins, column = self._bins, self.column
        is_text = bins.categorical and self._kind is not float
        missing = f"{column} IS NULL" if is_text else self.dialect.no_number(column)
        tests = {place: self._among(values) for place, values in enumerate(bins.values) if values}
        return {bins.missing: missing} | {place: test for place, test in tests.items() if test}

    def _among(self, values: Sequence[Any]) -> str:
        dialect = self.dialect
        if not self._bins.categorical:
            return among_numbers(self._x, {value: self._number(value) for value in values}, dialect)
        spelt = [value for category in values for value in keys.spellings(category)]
        if self._kind is not float:
            held = [dialect.literal(value) for value in spelt if isinstance(value, self._kind)]
            return among(self.column if self._kind is bool else dialect.as_text(self.column), held)
        # Long codes that round to one double are still apart.
        numbers: list[Any] = list(filter(is_number, spelt))
        long = [number for number in numbers if isinstance(number, int) and abs(number) >= EXACT]
        short = {float(number) for number in numbers if not isinstance(number, int) or abs(number) < EXACT}
        tests = [
            among_numbers(self._x, {number: dialect.real(number) for number in sorted(short)}, dialect),
            among(self.column, list(map(dialect.literal, long))),
        ]
        singles = {number: precision.single_for(number, self._bins.own, True) for number in sorted(short)}
        others = [float(one) for number, one in singles.items() if one is not None and float(one) != number]
        if others:
            is_other = among(self._x, list(map(dialect.real, others)))
            tests.append(f"{dialect.is_single(self.column)} AND {is_other}")
        return " OR ".join(filter(None, tests))

    def _up_to(self, edge: float) -> str:
        return f"{self._x} <= {self._edge(edge)}"

    def _edge(self, cut: float) -> str:
        """Return a cut point. It depends on the column's type only if a 32-bit float needs another."""
        single = precision.narrowed(cut)
        if single is None:
            return self.dialect.real(cut)
        is_below = precision.widened(single, self._bins.own) <= cut
        if is_below == (float(single) <= cut):
            return self.dialect.real(cut)
        return self._by_precision(single if is_below else np.nextafter(single, np.float32(-np.inf)), cut)

    def _number(self, number: float) -> str:
        """Return a listed number in the precision of the column."""
        single = precision.single_for(number, self._bins.own)
        if single is None or float(single) == number:
            return self.dialect.real(float(number))
        return self._by_precision(single, number)

    def _by_precision(self, single: np.float32, double: float) -> str:
        """Return a number that is `single` for a column of 32-bit floats, and `double` for any other."""
        real = self.dialect.real
        return _call("IF", [self.dialect.is_single(self.column), real(float(single)), real(float(double))])

    def _intervals(self) -> list[str]:
        """Return a test for each interval that stands alone: both its edges, and not its special values."""
        cuts = self._bins.cuts
        tests = [[self._up_to(edge)] for edge in (*cuts, math.inf)]
        for place, cut in enumerate(cuts, 1):
            tests[place].insert(0, f"{self._x} > {self._edge(cut)}")
        for value in map(float, itertools.chain(*self._bins.values)):
            tests[bisect.bisect_left(cuts, value)].append(f"{self._x} <> {self._number(value)}")
        return list(map(" AND ".join, tests))

    def expression(self, width: int) -> str:
        """Return SQL that finds a place by binary search, and takes the code from an array."""

        def apart(sql: str) -> str:
            # A repeated expression gets a method of its own. Otherwise the one method soon grows too long
            # for the JIT compiler, which makes it several times slower, and then too long for Java.
            return f"least({sql}, {sql})" if width <= NARROW else sql

        bins, listed, found = self._bins, self._listed(), []
        codes = list(map(self.dialect.literal, bins.codes))
        if bins.categorical:  # place 0 is for the values that no test finds
            codes = [codes[bins.otherwise], *codes]
            listed = {place + 1: test for place, test in listed.items()}
        else:  # NULL and NaN fail `x <= inf`: past that edge is the missing bin, and then the special ones
            del listed[bins.missing]
            found.append(" + ".join(apart(self._search(run, 0)) for run in _runs([*bins.cuts, math.inf])))
        branches = [(test, str(place)) for place, test in listed.items()]
        found += [apart(case(run, "0")) for run in _runs(branches)]
        return f"array({', '.join(codes)})[{found[0] if len(found) == 1 else _call('greatest', found)}]"

    def _search(self, edges: list[float], passed: int) -> str:
        """Return SQL that adds to `passed` how many of the `edges` lie below the value."""
        if not edges:
            return str(passed)
        middle = (len(edges) - 1) // 2
        below = self._search(edges[:middle], passed)
        above = self._search(edges[middle + 1 :], passed + middle + 1)
        return _call("IF", [self._up_to(edges[middle]), below, above])


def _runs(items: list[Any]) -> list[list[Any]]:
    return [items[i : i + TESTS_A_METHOD] for i in range(0, len(items), TESTS_A_METHOD)]


def _call(function: str, arguments: list[str]) -> str:
    return f"{function}({', '.join(arguments)})"
