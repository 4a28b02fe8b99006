"""A model's bins as SQL that gives what `transform` gives."""

from collections.abc import Sequence

from streambin.core import raw_values, target_checks
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.dialects import Dialect, case
from streambin.reports.sql_groups import GroupBins
from streambin.reports.sql_reading import QueryScope, Reading, Scope


def expressions(view: View, dialect: Dialect) -> dict[Name, str]:
    """Return an expression for each feature. For one-hot output it names the column that is 1."""
    with view.lock:
        _check_event(view)
        names = view.features()
        each = [GroupBins(view, name).expression(Scope(dialect, ())) for name in names]
    return dict(zip(names, dialect.side_by_side(each), strict=True))


def select(
    view: View, dialect: Dialect, table: Sequence[str], features: Sequence[Name], keep: Sequence[str] = ()
) -> str:
    """Return a query for the `keep` columns as they are, then the binned features. `table` is a path."""
    with view.lock:
        _check_event(view)
        raw = list(map(str, features)) if view.settings.keep_raw else []
        scope = QueryScope(dialect, [*keep, *raw])
        made = [pair for name in features for pair in _columns(view, name, scope)]
    return query(scope, table, keep, made, raw)


def _check_event(view: View) -> None:
    if view.settings.output in ("woe", "mean"):
        target_checks.check_event(view.settings.event, view.classes, more_to_come=False)


def _columns(view: View, name: Name, scope: QueryScope) -> list[tuple[str, str]]:
    """Return the name and the SQL of each output column of a feature."""
    dialect, bins, spelt = scope.dialect, GroupBins(view, name), str(name)
    raw = [(spelt, dialect.name(spelt))] if view.settings.keep_raw else []
    if view.settings.output != "onehot":
        return [*raw, (raw_values.key(spelt) if raw else spelt, bins.expression(scope))]
    hot = scope.value(Reading(spelt, bins.expression(Scope(dialect, ()))))
    no, yes = dialect.flags
    return [*raw, *((code, case([(f"{hot.sql} = {dialect.text(code)}", yes)], no)) for code in bins.codes())]


def query(
    scope: QueryScope,
    table: Sequence[str],
    keep: Sequence[str],
    made: list[tuple[str, str]],
    raw: Sequence[str] = (),
) -> str:
    """`made` has the name and the SQL of each new column. That sees what `scope` read, and the `raw` ones."""
    dialect = scope.dialect
    seen: dict[str | bytes, str] = {}
    for name in (*keep, *(name for name, _ in made)):
        if (other := seen.get(dialect.folded(name))) is not None:
            raise ValueError(
                f"the query would have columns {other!r} and {name!r}, which are one name in SQL"
            )
        seen[dialect.folded(name)] = name
    each = zip(made, dialect.side_by_side(sql for _, sql in made), strict=True)
    outer = [*map(dialect.name, keep), *(f"{sql} AS {dialect.name(name)}" for (name, _), sql in each)]
    inner = [*map(dialect.name, [*keep, *raw])]
    inner += [f"{sql} AS {dialect.name(name)}" for sql, name in scope.read.items()]
    source = ".".join(map(dialect.name, table))
    if inner:
        source += "" if scope.is_plain else dialect.fence
        source = "(\n  SELECT\n    " + ",\n    ".join(inner) + f"\n  FROM {source}\n) AS typed"
    return "SELECT\n  " + ",\n  ".join(outer) + f"\nFROM {source}"
