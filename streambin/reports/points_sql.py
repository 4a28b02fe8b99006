"""A scorecard's frozen score as SQL."""

from collections.abc import Sequence
from typing import Any

from streambin.reports import sql
from streambin.reports.dialects import Dialect
from streambin.reports.points import Points
from streambin.reports.sql_bins import FeatureBins
from streambin.reports.sql_reading import QueryScope, Scope

RUN = 64  # terms between brackets, as engines limit how deep an expression may be


def expressions(points: Points, dialect: Dialect) -> dict[Any, str]:
    """Return the score of each of the labels."""
    scores = _scores(points, Scope(dialect, points.features))
    return dict(zip(scores, dialect.side_by_side(scores.values()), strict=True))


def _scores(points: Points, scope: Scope) -> dict[Any, str]:
    if not points.labels:
        raise ValueError("there is no score to write: no label has been learned")
    dialect = scope.dialect
    features = {name: FeatureBins(points.view(name), name) for name in points.features}
    readings = {name: bins.reading(dialect) for name, bins in features.items()}

    def literal(value: float) -> str:
        return str(int(value)) if points.is_whole else dialect.real(value)

    def pick(names: Any, table: Any) -> str:
        """Return SQL that picks a cell of `table`, which has an axis for the bins of each of `names`."""
        if not names:
            return literal(float(table))
        if not table.any():
            return literal(0.0)
        return features[names[0]].choice(scope, readings[names[0]], [pick(names[1:], line) for line in table])

    terms = [((), points.base()), *(((name,), points.of(name)) for name in points.features)]
    terms += [(pair, points.of_pair(pair)) for pair in points.pairs]
    return {
        label: _sum([pick(names, table[..., c]) for names, table in terms])
        for c, label in enumerate(points.labels)
    }


def select(points: Points, dialect: Dialect, table: Sequence[str], keep: Sequence[str]) -> str:
    """Return a query for the `keep` columns, then the score or that of each class."""
    scope = QueryScope(dialect, keep)
    scores = _scores(points, scope)
    made = [("score" if points.binary else f"score_{label}", score) for label, score in scores.items()]
    return sql.query(scope, table, keep, made)


def _sum(terms: list[str]) -> str:
    if len(terms) <= RUN:
        return "(" + "\n  + ".join(terms) + ")"
    return _sum([_sum(terms[i : i + RUN]) for i in range(0, len(terms), RUN)])
