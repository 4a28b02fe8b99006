"""The work of the executors: one snapshot of centroids for each partition, merged as a tree."""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from streambin.core.method import Centroids
from streambin.core.settings import Settings
from streambin.errors import RecordError
from streambin.estimators.discretizer import Discretizer

FAN_IN = 16  # the most snapshots that a task, or the driver, merges
NEVER = 10**15

# A node of the tree. A bad row travels as `error`, since Spark would retry an exception and then bury it.
NODE = "position int, snapshot binary, error string"
ARROW_NODE = pa.schema({"position": pa.int32(), "snapshot": pa.binary(), "error": pa.string()})


class NoCuts:
    """Centroids do not depend on the method, so the real one runs only on the driver, when all are in."""

    supervised = False

    def cut_points(self, centroids: Centroids, max_bins: int) -> Iterable[float]:
        return ()


def count(rows: DataFrame, like: Settings) -> Discretizer:
    """Return the centroids and counts of a frame whose columns are `y`, `w` and then the features."""
    blank = Discretizer(NoCuts(), like.max_bins, like.n_centroids, NEVER)
    # Spark Connect does not tell how many partitions there are, so the leaves are kept and asked.
    leaves = rows.mapInArrow(functools.partial(_learn_partition, blank), NODE).persist()
    try:
        last, error = leaves.selectExpr("max(position)", "min(error)").collect()[0]
        if error is not None:
            raise RecordError(error)
        nodes, width = leaves, (last or 0) + 1
        while width > FAN_IN:
            width = -(-width // FAN_IN)
            nodes = (
                nodes.selectExpr("*", f"position DIV {FAN_IN} AS parent")
                .repartition(width, "parent")
                .sortWithinPartitions("position")
                .mapInArrow(functools.partial(_merge_siblings, blank), NODE)
            )
        return _merge(blank, sorted(nodes.collect()))
    finally:
        leaves.unpersist()


def _learn_partition(blank: Discretizer, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    task = TaskContext.get()
    assert task is not None
    yield _node(task.partitionId(), functools.partial(_learn, blank, batches))


def _learn(blank: Discretizer, batches: Iterable[pa.RecordBatch]) -> Discretizer:
    model = blank.clone()
    for batch in batches:
        table = pa.Table.from_batches([batch])
        model.learn_many(table.drop_columns(["y", "w"]), table["y"], table["w"])
    return model


def _merge_siblings(blank: Discretizer, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    nodes = (node for batch in batches for node in batch.to_pylist())
    for parent, siblings in itertools.groupby(nodes, lambda node: node["parent"]):
        yield _node(parent, functools.partial(_merge, blank, siblings))


def _merge(blank: Discretizer, nodes: Iterable[Any]) -> Discretizer:
    model = blank.clone()
    for node in nodes:
        if node["error"] is not None:
            raise RecordError(node["error"])
        model.merge(pickle.loads(node["snapshot"]))
    return model


def _node(position: int, work: Callable[[], Discretizer]) -> pa.RecordBatch:
    try:
        outcome: dict[str, Any] = {"snapshot": pickle.dumps(work())}
    except RecordError as error:
        outcome = {"error": str(error)}
    return pa.RecordBatch.from_pylist([{"position": position, **outcome}], ARROW_NODE)
