"""A model's bins as Spark SQL expressions."""

import math

from pyspark.sql import DataFrame

from streambin.core.values import Name
from streambin.core.views import View
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.spark.columns import Table

# Up to this many columns (spark.sql.codegen.maxFields), Spark compiles a projection into one Java method.
NARROW = 100
EDGES_A_METHOD = 64


def transform(df: DataFrame, discretizer: Discretizer) -> DataFrame:
    """Return a frame, batch or streaming, with its features binned as `transform_many` would bin them.

    The features are the columns that the discretizer has learned or lists in `features`. The others, such
    as the target and ids, pass through. The bins are those of now: later learning does not change the result.
    """
    if not isinstance(discretizer, Discretizer):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    table, view = Table(df), view_of(discretizer)
    with view.lock:
        named = table.known(view)
        if not (view.settings.features or view.numeric):  # before any learning, every number is in bin 0
            named = dict(enumerate(table.names))
        return binned(table, view, table.numeric(view, named))


def binned(table: Table, view: View, features: dict[int, Name]) -> DataFrame:
    columns: list[tuple[str, str]] = []
    for i, name in enumerate(table.names):
        if i not in features:
            columns.append((name, table.sql[i]))
            continue
        x, codes = table.number(i), view.codes(features[i])
        # Null and NaN, which Spark sorts last, fail `x <= inf`: past that edge is the missing bin.
        edges = [*view.cut_points(features[i]), math.inf]
        if view.settings.output == "onehot":
            columns.extend(zip(codes, _indicators(x, edges), strict=True))
        else:
            place = _place(x, edges, narrow=len(table.names) <= NARROW)
            columns.append((name, f"array({', '.join(map(_literal, codes))})[{place}]"))
    return table.select(columns)


def _place(x: str, edges: list[float], narrow: bool) -> str:
    """Return SQL for the number of edges that `x` passes."""
    counts = [_search(x, edges[i : i + EDGES_A_METHOD], 0) for i in range(0, len(edges), EDGES_A_METHOD)]
    # A repeated expression gets a method of its own. Otherwise the one method soon grows too long for the
    # JIT compiler, which makes it several times slower, and then too long for Java.
    return " + ".join(f"least({count}, {count})" if narrow else count for count in counts)


def _search(x: str, edges: list[float], passed: int) -> str:
    if not edges:
        return str(passed)
    middle = (len(edges) - 1) // 2
    below, above = _search(x, edges[:middle], passed), _search(x, edges[middle + 1 :], passed + middle + 1)
    return f"IF({x} <= {_literal(edges[middle])}, {below}, {above})"


def _indicators(x: str, edges: list[float]) -> list[str]:
    within = [f"{x} <= {_literal(edge)}" for edge in edges]
    above = ["true", *(f"{x} > {_literal(edge)}" for edge in edges[:-1])]
    bins = [f"IF({low} AND {high}, 1Y, 0Y)" for low, high in zip(above, within, strict=True)]
    return [*bins, f"IF({within[-1]}, 0Y, 1Y)"]


def _literal(value: float | str) -> str:
    """Write a value exactly. The only text is an interval's label, which holds no quote."""
    if isinstance(value, float):
        return f"{value!r}D" if math.isfinite(value) else f"double('{value}')"
    return repr(value)
