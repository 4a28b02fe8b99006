"""Before a frame is learned by group: which groups have room, and where their rows are counted."""

from collections.abc import Set
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from streambin.core import group_keys, keys
from streambin.core.views import View
from streambin.estimators import containers

# Every partition may hold every group, and its snapshot is then as large as the model. Past this many groups
# it is cheaper to move the rows. With fewer, that would leave most of a cluster idle.
FEW_GROUPS = 64


class Arranged(NamedTuple):
    rows: DataFrame
    """In the partitions to count."""
    admitted: Set[Any] | None = None
    """The keys of the groups that have room, or None if all have."""
    first_left_out: Any = None


def arranged(rows: DataFrame, by: list[str], view: View) -> Arranged:
    """Read the columns of the key, which `by` names, and say how to count the rows.

    As on one worker, room goes to the model's groups and then to the first that come. Left to themselves,
    partitions would each choose others, and count a part of a group's rows.
    """
    numbered = rows.selectExpr("*", "monotonically_increasing_id() AS number")
    has_key = " AND ".join(f"{column} IS NOT NULL" for column in by)
    most = view.settings.max_groups * keys.SPELLINGS + 1
    first = numbered.where(has_key).groupBy(*by).min("number").orderBy("min(number)").limit(most).toArrow()
    cells = [containers.cells(containers.as_frame(first).get_column(column)) for column in by]
    found = group_keys.of_columns(view.settings.by or (), cells)

    wanted = list(dict.fromkeys([*view.groups(), *(key for key in found if key is not None)]))
    room = max(view.settings.max_groups, len(view.groups()))
    admitted = frozenset(wanted[:room]) if len(wanted) > room or len(found) == most else None
    if len(found) > FEW_GROUPS:
        rows = _by_key(numbered, by, has_key)
    return Arranged(rows, admitted, next(iter(wanted[room:]), None))


def _by_key(numbered: DataFrame, by: list[str], has_key: str) -> DataFrame:
    """Bring each group's rows to one partition, in their order."""
    # Rows without a key would all meet in one partition, so they keep apart as they were.
    spread = numbered.selectExpr("*", f"IF({has_key}, 0, spark_partition_id()) AS origin")
    # A shuffle delivers in any order, and centroids depend on the order.
    return spread.repartition(*by, "origin").sortWithinPartitions("number").drop("number", "origin")
