"""Structured Streaming: bin each micro-batch, hand it on, and learn it exactly once.

Spark commits a batch only after the handler returns, and replays it after a failure. The state file is
written just before that, with the batch's id and the model from before the batch. So a replay of a batch
that was learned is known by its id, gets the same bins from that earlier model, and is not learned again.
A model is published only once the state file has it, so a replay publishes that very model or finds it there.
"""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterable

from pyspark.sql import DataFrame

from streambin.core.settings import Settings
from streambin.errors import SnapshotError, StreambinError
from streambin.estimators.discretizer import Discretizer, declare, view_of
from streambin.pipeline.checkpoint import Checkpoint, remember
from streambin.snapshots.state_file import FileStore
from streambin.snapshots.storage import StrPath
from streambin.spark import fitting, publishing, sql_transform
from streambin.spark.columns import SparkFrame, TrainingColumns, training_columns

log = logging.getLogger("streambin")

Sink = Callable[[DataFrame, int], object]

SOURCE = "spark"
WAY_OUT = (
    "Use the state file and the checkpointLocation that belong together or, to carry this model on"
    " regardless, clear its position with streambin.from_bytes(streambin.load(path).to_bytes()).save(path)"
)


@dataclasses.dataclass(frozen=True)
class Position:
    """The last micro-batch that a model learned."""

    batch: int
    query: str | None
    """The id that Spark keeps in the query's checkpointLocation. Spark Connect does not tell it."""
    digest: list[int] | None
    """In place of `query`: enough of the rows to tell a replay from another query's batch."""
    before: bytes
    """The snapshot that binned the batch, which must bin a replay of it too."""


def batch_handler(
    sink: Sink | None = None,
    *,
    state: StrPath,
    target: str | None = None,
    discretizer: Discretizer | None = None,
    ignore: Iterable[str] = (),
    weight: str | None = None,
    publish: StrPath | None = None,
    publish_every: float | None = None,
) -> Callable[[DataFrame, int], None]:
    """Return a function for `foreachBatch` that bins each micro-batch and then learns it.

    A batch that Spark replays after a failure gets the same bins again, and is not learned twice.

    Parameters
    ----------
    sink
        Called with each batch, binned by the model from before it, and with the batch id. None: only learn.
    state
        A file on the driver for the model and the last batch id. `streambin.load` reads it at any time.
    discretizer
        The model to start from when `state` does not exist. Otherwise, its settings must be the state's.
    target, ignore, weight
        As for `fit`.
    publish
        A file on the driver, or the URL of a Kafka topic, that gets each new model for subscribers to follow.
    publish_every
        The least seconds between two published models. A batch that ends sooner waits. None: 5.

    Examples
    --------
    >>> import streambin.spark
    >>> df = spark.range(1000).selectExpr("id % 50 AS age", "id % 50 >= 18 AS adult")
    >>> df.write.parquet(f"{folder}/arrivals")
    >>> stream = spark.readStream.schema(df.schema).parquet(f"{folder}/arrivals")
    >>> handler = streambin.spark.batch_handler(state="bins.bin", target="adult")
    >>> stream.writeStream.foreachBatch(handler).trigger(availableNow=True).start().awaitTermination()
    >>> streambin.load("bins.bin").cut_points
    {'age': (17.5,)}
    """
    if sink is not None and not callable(sink):
        raise TypeError(f"sink must be a function of a frame and a batch id, not {sink!r}")
    path = os.fspath(state)
    publisher = publishing.publisher(publish, publish_every, path)
    seed = fitting.starting_model(discretizer).to_bytes()
    settings = None if discretizer is None else view_of(discretizer).settings
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)

    # No model is held between batches: Spark Connect pickles this function, and a query may restart with it.
    def handle(df: DataFrame, batch_id: int) -> None:
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(contextlib.closing(FileStore(path)))
            saved = store.open()
            if not saved and batch_id:
                raise StreambinError(
                    f"the query is at batch {batch_id}, but {path} does not hold the model of the batches"
                    " before. Restore it or, to start learning here, save a Discretizer there"
                )
            checkpoint, last = _restore(path, saved or seed, settings)
            if publisher is not None:
                stack.enter_context(publisher.opened())
            stack.callback(df.persist().unpersist)  # one read of the source, and the same rows for every use
            model, frame = checkpoint.discretizer, SparkFrame(df)
            training = training_columns(frame, view_of(model), target, weight, ignored)
            query = _query_id(df)
            digest = _digest(frame, training) if query is None else None
            rows_before = model.n_rows
            if last is not None and _is_replay(path, last, batch_id, query, digest):
                if sink is not None:
                    before = Checkpoint.from_bytes(last.before).discretizer
                    sink(sql_transform.binned(frame, view_of(before), training.features), batch_id)
            else:
                if last is None and batch_id:
                    log.warning("%s starts at batch %d, and has not learned those before", path, batch_id)
                declare(model, training.features.values(), training.text, training.grouped.values())
                position = Position(batch_id, query, digest, model.to_bytes())
                _bin_and_learn(model, frame, training, sink, batch_id)
                remember(checkpoint.sources, SOURCE, dataclasses.asdict(position))
                store.commit(checkpoint.to_bytes())
            if publisher is not None:
                publisher.publish(model, is_new=model.n_rows > rows_before)

    return handle


def _bin_and_learn(
    model: Discretizer, frame: SparkFrame, training: TrainingColumns, sink: Sink | None, batch_id: int
) -> None:
    if sink is None:
        fitting.learn(model, frame, training)
        return
    binned = sql_transform.binned(frame, view_of(model), training.features)
    fitting.learn(model, frame, training)  # first, so that a batch with a bad row reaches no sink
    sink(binned, batch_id)


def _restore(path: str, data: bytes, wanted: Settings | None) -> tuple[Checkpoint, Position | None]:
    try:
        checkpoint = Checkpoint.of_bins(data, "Spark")
        last = Position(**checkpoint.sources[SOURCE]) if SOURCE in checkpoint.sources else None
    except SnapshotError as error:
        raise SnapshotError(f"{path}: {error}") from None
    except TypeError:
        raise SnapshotError(f"{path}: the checkpoint in the state is damaged") from None
    held = view_of(checkpoint.discretizer).settings
    name = next(iter(held.differences(wanted or held)), None)
    if name is not None:
        ours, theirs = getattr(wanted, name), getattr(held, name)
        raise StreambinError(f"the discretizer has {name}={ours!r}, but {path} has {name}={theirs!r}")
    return checkpoint, last


def _is_replay(path: str, last: Position, batch_id: int, query: str | None, digest: list[int] | None) -> bool:
    """Tell a replay from the next batch, and refuse whatever is neither."""
    if query and last.query and query != last.query:
        raise StreambinError(f"{path} belongs to query {last.query}, not to {query}. {WAY_OUT}")
    if batch_id not in (last.batch, last.batch + 1):
        raise StreambinError(
            f"the query is at batch {batch_id}, but {path} has learned up to batch {last.batch}. {WAY_OUT}"
        )
    if batch_id == last.batch and digest and last.digest and digest != last.digest:
        raise StreambinError(f"{path} has learned a batch {batch_id} that had other rows. {WAY_OUT}")
    return batch_id == last.batch


def _query_id(df: DataFrame) -> str | None:
    context = getattr(df.sparkSession, "sparkContext", None)
    return None if context is None else context.getLocalProperty("sql.streaming.queryId")


def _digest(frame: SparkFrame, training: TrainingColumns) -> list[int]:
    learned = ", ".join(
        frame.sql[i] for i in (*training.features, *training.by, training.target) if i is not None
    )
    # The remainder keeps the sum from overflowing, which is an error in ANSI mode.
    return list(frame.df.selectExpr("count(*)", f"sum(xxhash64({learned}) % 1000003)").collect()[0])
