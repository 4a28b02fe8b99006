"""The work of the executors: one snapshot of centroids for each partition, merged as a tree.

Centroids can be merged and cut points cannot. So executors only count, and the driver finds the cut points
once, from the merged centroids. Snapshots are merged in the order of their partitions, whichever task ends
first, so the same partitions give the same model.
"""

import dataclasses
import functools
import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from streambin.core.method import Centroids
from streambin.core.settings import FeatureSettings, Settings
from streambin.core.values import Name
from streambin.errors import RecordError
from streambin.estimators import containers, frame_learning, frames
from streambin.estimators.discretizer import (
    Discretizer,
    add_unordered,
    counter,
    counts_of,
    declare,
    state_of,
    view_of,
)

FAN_IN = 16  # the most snapshots that a task, or the driver, merges
NEVER = 10**15

# A node of the tree. A bad row travels as `error`, since Spark would retry an exception and then bury it.
NODE = "position int, snapshot binary, error string"
ARROW_NODE = pa.schema({"position": pa.int32(), "snapshot": pa.binary(), "error": pa.string()})


@dataclasses.dataclass(frozen=True)
class NoCuts:
    """Centroids depend only on whether the method is supervised, so the real one runs on the driver alone."""

    supervised: bool
    round_to: float | str | None = None
    """The real method's, by which a 32-bit float is read."""

    def cut_points(self, centroids: Centroids, max_bins: int) -> Iterable[float]:
        return ()


class Counters:
    """Makes the executors' models, which only count: the driver's, without its methods or its half-life.

    `names` maps each column that the executors see to the driver's name for that feature, and `by` names
    the columns of the key. If there is no room for every group, `admitted` has the keys of those that fit.
    """

    def __init__(
        self,
        like: Settings,
        names: Mapping[Name, Name],
        grouped: Iterable[str],
        by: list[str],
        admitted: Set[Any] | None,
    ) -> None:
        idle = NoCuts(like.supervised)

        def counting(own: FeatureSettings) -> FeatureSettings:
            method = NoCuts(like.supervised, getattr(own.method, "round_to", None))
            return own._replace(method=method, grouping=None, ruled=False)

        self.names, self.grouped, self.admitted = list(names), list(grouped), admitted
        # The rules for absent features stay, under numbers, so that the tables of bins have the same shape.
        each: dict[Name, FeatureSettings] = dict(enumerate(like.by_feature.values()))
        each |= {column: like.by_feature[name] for column, name in names.items() if name in like.by_feature}
        # A partition sees too few rows to tell categories from identifiers, so it leaves that to the driver.
        each |= {column: each.get(column, like.usual)._replace(categorical=True) for column in self.grouped}
        self.settings = dataclasses.replace(
            like,
            method=idle,
            # A refresh is what makes room for the categories that come late.
            refresh_every=None if self.grouped else NEVER,
            halflife=None,
            time=None,
            by=tuple(by) or None,
            max_groups=max(like.max_groups, len(admitted or ())),
            features=None,
            given={},
            usual=counting(like.usual),
            by_feature={column: counting(own) for column, own in each.items()},
        )

    def blank(self, **changes: Any) -> Discretizer:
        model = counter(dataclasses.replace(self.settings, **changes))
        declare(model, self.names, (), self.grouped)
        view_of(model).hush("absent", "event", "continuous", "groups", "keyless")  # a partition cannot tell
        return model

    def add(self, model: Discretizer, other: Discretizer) -> None:
        if self.settings.by is None:
            model.merge(other)
        else:  # `merge` would copy all the groups each time, and refuse those that do not fit in memory.
            add_unordered(model, other, {name: name for name in self.names})


def count(rows: DataFrame, counters: Counters) -> Discretizer:
    """Return the centroids and counts of a frame whose columns are `y`, `w`, the features and the keys."""
    # Spark Connect does not tell how many partitions there are, so the leaves are kept and asked.
    leaves = rows.mapInArrow(functools.partial(_learn_partition, counters), NODE).persist()
    try:
        last, error = leaves.selectExpr("max(position)", "min(error)").collect()[0]
        if error is not None:
            raise RecordError(error)
        nodes, width = leaves, (last or 0) + 1
        while width > FAN_IN:
            width = math.ceil(width / FAN_IN)
            nodes = (
                nodes.selectExpr("*", f"position DIV {FAN_IN} AS parent")
                .repartition(width, "parent")
                .sortWithinPartitions("position")
                .mapInArrow(functools.partial(_merge_siblings, counters), NODE)
            )
        return _merge(counters, sorted(nodes.collect()))
    finally:
        leaves.unpersist()


def _learn_partition(counters: Counters, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    task = TaskContext.get()
    assert task is not None
    yield _node(task.partitionId(), functools.partial(_learn, counters, batches))


def _learn(counters: Counters, batches: Iterable[pa.RecordBatch]) -> Discretizer:
    def teach(model: Discretizer, table: pa.Table) -> None:
        # `learn_many` would copy the model for each batch, to undo a failure. Here that discards it anyway.
        rows = frames.weighted_rows(table.drop_columns(["y", "w"]), table["y"], table["w"])
        frame_learning.learn(state_of(model), *rows)

    model, tables = counters.blank(), (pa.Table.from_batches([batch]) for batch in batches)
    if counters.admitted is None:
        for table in tables:
            teach(model, table)
        return model
    full = counters.blank(max_groups=0)  # which counts the rows of other groups as past the limit
    for table in tables:
        keys = frames.keys(view_of(model), containers.as_frame(table))
        fits = np.array([key in counters.admitted for key in keys], dtype=bool)
        teach(model, table.filter(fits))
        teach(full, table.filter(~fits))
    counters.add(model, full)
    return model


def _merge_siblings(counters: Counters, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    nodes = (node for batch in batches for node in batch.to_pylist())
    for parent, siblings in itertools.groupby(nodes, lambda node: node["parent"]):
        yield _node(parent, functools.partial(_merge, counters, siblings))


def _merge(counters: Counters, nodes: Iterable[Any]) -> Discretizer:
    model = counters.blank()
    for node in nodes:
        if node["error"] is not None:
            raise RecordError(node["error"])
        counters.add(model, counter(counters.settings, pickle.loads(node["snapshot"])))
    return model


def _node(position: int, work: Callable[[], Discretizer]) -> pa.RecordBatch:
    try:
        outcome: dict[str, Any] = {"snapshot": pickle.dumps(counts_of(work()))}
    except RecordError as error:
        outcome = {"error": str(error)}
    return pa.RecordBatch.from_pylist([{"position": position, **outcome}], ARROW_NODE)
