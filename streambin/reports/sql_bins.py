"""One feature's bins as one plain CASE."""

import itertools
from collections.abc import Sequence

from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import sql_reading
from streambin.reports.dialects import Dialect, among, among_numbers, case
from streambin.reports.sql_reading import Reading, Scope, Value


class FeatureBins:
    """One feature's bins as plain data.

    A bin is known by its *place* in `codes`, which holds each bin's output. The intervals or groups of
    categories come first, then the bin of missing values at the place `missing`, then for categories that of
    rare values, and last the special values. `values` has what each bin lists.
    """

    def __init__(self, view: View, name: Name) -> None:
        self.name, self.own = str(name), view.settings.of(name)
        self.categorical = view.is_categorical(name)
        self.codes, self.cuts = view.codes(name), view.cut_points(name)
        places = view.places(name)
        self.values = [values for _, values in places]
        self.missing = [id_ for id_, _ in places].index(-1)
        self.otherwise = self.missing + 1 if self.categorical else self.missing - 1
        """The place of what no test finds: a rare category, or a number past the last cut point."""

    def reading(self, dialect: Dialect, more: Sequence["FeatureBins"] = ()) -> Reading:
        """Return how to read the feature's column for these bins, and for `more` bins of the same feature."""
        every = [self, *more]
        if self.categorical:
            listed = (value for one in every for value in itertools.chain(*one.values))
            return sql_reading.category(dialect, self.name, self.own, listed)
        cuts = (cut for one in every for cut in one.cuts)
        return sql_reading.number(dialect, self.name, self.own, cuts)

    def listed(self, dialect: Dialect, x: Value) -> dict[int, str]:
        """Return the test of missing values, then those of the bins whose values the column can hold."""
        tests = {self.missing: x.is_missing}
        for place, values in enumerate(self.values):
            if self.categorical:
                texts = filter(dialect.can_hold, map(sql_reading.text_of, values))
                test = among(x.sql, list(map(dialect.text, texts)))
            else:
                test = among_numbers(x.sql, {one: dialect.edge(one) for one in map(float, values)}, dialect)
            if test:
                tests[place] = test
        return tests

    def choice(self, scope: Scope, reading: Reading, results: Sequence[str]) -> str:
        """Return SQL that picks among `results`, which has an expression for each bin."""
        dialect = scope.dialect

        def pick(x: Value) -> str:
            branches = [(test, results[place]) for place, test in self.listed(dialect, x).items()]
            tests = (f"{x.sql} <= {dialect.edge(cut)}" for cut in self.cuts)
            return case([*branches, *zip(tests, results, strict=False)], results[self.otherwise], "\n    ")

        return scope.using(reading, pick)
