"""A model's bins as SQL that gives what `transform` gives."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streambin.core import precision, raw_values, target_checks
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.dialects import Dialect, Spark
from streambin.reports.sql_categories import CategoryTests, among_numbers

# Up to this many columns (spark.sql.codegen.maxFields), Spark compiles a projection into one Java method.
NARROW = 100
TESTS_A_METHOD = 64


def expressions(view: View, dialect: Dialect) -> dict[Name, str]:
    """Return an expression for each feature. For one-hot output it names the column that is 1."""
    with view.lock:
        _check_event(view)
        names = view.features()
        return {name: FeatureSql(view, name, dialect).expression(len(names)) for name in names}


def select(
    view: View, dialect: Dialect, table: Sequence[str], features: Sequence[Name], keep: Sequence[str] = ()
) -> str:
    """Return a query for the `keep` columns as they are, then the binned features. `table` is a path."""
    with view.lock:
        _check_event(view)
        width = len(keep) + len(features)
        if view.settings.keep_raw:
            width += len(features)
        made = [pair for name in features for pair in FeatureSql(view, name, dialect).columns(width)]
    return query(dialect, table, keep, made)


def _check_event(view: View) -> None:
    if view.settings.output in ("woe", "mean"):
        target_checks.check_event(view.settings.event, view.classes, more_to_come=False)


def query(dialect: Dialect, table: Sequence[str], keep: Sequence[str], made: list[tuple[str, str]]) -> str:
    """`made` has the name and the SQL of each new column."""
    seen: dict[str | bytes, str] = {}
    for name in (*keep, *(name for name, _ in made)):
        if (other := seen.get(dialect.folded(name))) is not None:
            raise ValueError(
                f"the query would have columns {other!r} and {name!r}, which are one name in SQL"
            )
        seen[dialect.folded(name)] = name
    lines = [*map(dialect.name, keep), *(f"{sql} AS {dialect.name(name)}" for name, sql in made)]
    return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {'.'.join(map(dialect.name, table))}"


class FeatureSql:
    """One feature's bins as conditions on a column.

    A bin is known by its *place* in `codes`, which holds each bin's output. The intervals or groups come
    first, then the bin of missing values at the place `missing`, then for categories that of rare values,
    and last the special values. Most engines get a CASE that tests the cut points in turn. Spark gets a
    binary search, in pieces that it can compile.

    `column` is SQL for the column, by default the feature's name. `kind` is what that holds: `str`, `bool`
    or `float`, or None if that is not known.
    """

    def __init__(
        self, view: View, name: Name, dialect: Dialect, column: str | None = None, kind: type | None = None
    ) -> None:
        self.name, self.dialect = str(name), dialect
        self.onehot, self.keep_raw = view.settings.output == "onehot", view.settings.keep_raw
        self._own = view.settings.of(name)
        self.column = column or dialect.name(self.name)
        self.x = dialect.as_number(self.column)
        self.codes = view.codes(name)
        self.cuts = view.cut_points(name)
        self.grouped = view.is_categorical(name)
        bins = view.bins(name)
        self.missing = [one.id for one in bins].index(-1)
        self.values = [one.values for one in bins]
        self._rare = self.missing + 1
        self._categories = None
        if self.grouped:
            # A special value that never came may be meant for other features, and says nothing of this one.
            used = [value for one in bins if one.id >= 0 or one.weight for value in one.values]
            listed = list(itertools.chain(*self.values))
            self._categories = CategoryTests(dialect, self.column, kind, self._own, listed, used)
            self.is_missing = self._categories.is_missing()
        else:
            self.is_missing = dialect.no_number(self.column)

    def columns(self, width: int) -> list[tuple[str, str]]:
        """Return the name and the SQL of each output column, for a frame that is `width` columns wide."""
        if not self.keep_raw:
            return self._one_hot() if self.onehot else [(self.name, self.expression(width))]
        bins = self._one_hot() if self.onehot else [(raw_values.key(self.name), self.expression(width))]
        return [(self.name, self.column), *bins]

    def _one_hot(self) -> list[tuple[str, str]]:
        no, yes = self.dialect.flags
        listed = self._listed()
        cases = {place: _case([(test, yes)], no) for place, test in listed.items()}
        if self.grouped:
            cases[self._rare] = _case([(test, no) for test in listed.values()], yes)
        elif isinstance(self.dialect, Spark):  # NULL and NaN fail every upper edge, so they need no test
            cases |= {place: _call("IF", [test, yes, no]) for place, test in enumerate(self._intervals())}
            cases[self.missing] = _call("IF", [self._up_to(math.inf), no, yes])
        else:
            for place, test in enumerate(self._intervals()):
                cases[place] = _case([(self.is_missing, no), (test, yes)], no)
        return [(code, cases.get(place, no)) for place, code in enumerate(self.codes)]

    def expression(self, width: int) -> str:
        return self.choice([self.dialect.literal(code) for code in self.codes], width)

    def choice(self, codes: list[str], width: int) -> str:
        """Return SQL that picks among `codes`, which has an expression for each bin."""
        if isinstance(self.dialect, Spark):
            return self._look_up(codes, width <= NARROW)
        branches = [(test, codes[place]) for place, test in self._listed().items()]
        branches += [(self._up_to(cut), code) for cut, code in zip(self.cuts, codes, strict=False)]
        # What no test finds is a rare category, or a number past the last cut point.
        otherwise = self._rare if self.grouped else self.missing - 1
        return _case(branches, codes[otherwise], "\n    ")

    def _listed(self) -> dict[int, str]:
        """Return the test of missing values, then those of the bins whose values the column can hold."""
        tests = {place: self._among(values) for place, values in enumerate(self.values) if values}
        return {self.missing: self.is_missing} | {place: test for place, test in tests.items() if test}

    def _among(self, values: Sequence[Any]) -> str:
        if self._categories:
            return self._categories.among(values)
        return " OR ".join(among_numbers(self.x, {value: self._number(value) for value in values}))

    def _up_to(self, edge: float) -> str:
        return f"{self.x} <= {self._edge(edge)}"

    def _edge(self, cut: float) -> str:
        """Return a cut point. It depends on the column's type only if a 32-bit float needs another."""
        single = precision.narrowed(cut)
        if single is None:
            return self.dialect.real(cut)
        is_below = precision.widened(single, self._own) <= cut
        if is_below == (float(single) <= cut):
            return self.dialect.real(cut)
        last = single if is_below else np.nextafter(single, np.float32(-np.inf))
        return self.dialect.by_precision(self.column, last, cut)

    def _number(self, number: float) -> str:
        """Return a listed number in the precision of the column."""
        single = precision.single_for(number, self._own)
        if single is None or float(single) == number:
            return self.dialect.real(number)
        return self.dialect.by_precision(self.column, single, number)

    def _intervals(self) -> list[str]:
        """Return a test for each interval that stands alone: both its edges, and not its special values."""
        tests = [[self._up_to(edge)] for edge in (*self.cuts, math.inf)]
        for place, cut in enumerate(self.cuts, 1):
            tests[place].insert(0, f"{self.x} > {self._edge(cut)}")
        for value in map(float, itertools.chain(*self.values)):
            tests[bisect.bisect_left(self.cuts, value)].append(f"{self.x} <> {self._number(value)}")
        return list(map(" AND ".join, tests))

    def _look_up(self, codes: list[str], narrow: bool) -> str:
        """Return Spark's form, which finds a place by binary search and takes the code from an array."""

        def apart(sql: str) -> str:
            # A repeated expression gets a method of its own. Otherwise the one method soon grows too long
            # for the JIT compiler, which makes it several times slower, and then too long for Java.
            return f"least({sql}, {sql})" if narrow else sql

        listed, found = self._listed(), []
        if self.grouped:  # place 0 is for the values that no test finds
            codes = [codes[self._rare], *codes]
            listed = {place + 1: test for place, test in listed.items()}
        else:  # NULL and NaN fail `x <= inf`: past that edge is the missing bin, and then the special ones
            del listed[self.missing]
            found.append(" + ".join(apart(self._search(run, 0)) for run in _runs([*self.cuts, math.inf])))
        branches = [(test, str(place)) for place, test in listed.items()]
        found += [apart(_case(run, "0")) for run in _runs(branches)]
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


def _case(branches: list[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    return gap.join(
        ["CASE", *(f"WHEN {test} THEN {code}" for test, code in branches), f"ELSE {otherwise} END"]
    )
