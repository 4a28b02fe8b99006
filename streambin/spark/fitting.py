"""Learning a frame: the executors count, and the driver's model takes in their counts."""

import copy
from collections.abc import Iterable

from pyspark.sql import DataFrame

from streambin.core import notices, target_checks
from streambin.core.values import Name
from streambin.estimators.discretizer import Discretizer, add_unordered, declare, state_of, view_of
from streambin.spark import group_rows, partitions
from streambin.spark.columns import SparkFrame, TrainingColumns, training_columns


def fit(
    df: DataFrame,
    *,
    target: str | None = None,
    discretizer: Discretizer | None = None,
    ignore: Iterable[str] = (),
    weight: str | None = None,
) -> Discretizer:
    """Learn a frame on the executors, and return an ordinary Discretizer.

    Parameters
    ----------
    df
        Every numeric column is a feature, as is any that a rule makes categorical, unless it is named below
        or the discretizer lists `features`.
    target
        The column of labels, or of a numeric target.
    discretizer
        The settings, and whatever it has learned already. It is copied, not changed. None: `Discretizer()`.
        With a `halflife`, the frame's rows all count the same, and what came before ages by their number.
    ignore
        Columns that are not features, such as ids.
    weight
        The column that says how many times each row counts.

    Examples
    --------
    >>> import streambin.spark
    >>> df = spark.range(1000).selectExpr("id % 50 AS age", "id % 50 >= 18 AS adult")
    >>> streambin.spark.fit(df, target="adult").cut_points
    {'age': (17.5,)}
    """
    if df.isStreaming:
        raise ValueError("fit needs a frame that ends: for a stream, use streambin.spark.batch_handler")
    model = starting_model(discretizer)
    frame = SparkFrame(df)
    training = training_columns(frame, view_of(model), target, weight, ignore)
    declare(model, training.features.values(), training.text, training.grouped.values())
    learn(model, frame, training)
    return model


def starting_model(discretizer: Discretizer | None) -> Discretizer:
    if not isinstance(discretizer, Discretizer | None):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    return Discretizer() if discretizer is None else copy.deepcopy(discretizer)


def learn(model: Discretizer, frame: SparkFrame, training: TrainingColumns) -> None:
    """Add a frame to a model that the caller discards if this fails."""
    labels = "null" if training.target is None else frame.label(training.target)
    weights = "1D" if training.weight is None else frame.number(training.weight)
    selected = [f"{labels} AS y", f"{weights} AS w"]
    # On the executors a feature is named by its position, which no user's name can clash with.
    for i in training.features:
        values = frame.sql[i] if i in training.grouped else frame.learned(i)
        selected.append(f"{values} AS `{i}`")
    by = [f"key{k}" for k in range(len(training.by))]
    selected += [f"{frame.key(i)} AS {column}" for i, column in zip(training.by, by, strict=True)]
    rows, admitted, left_out = frame.df.selectExpr(*selected), None, None
    if by:
        rows, admitted, left_out = group_rows.arranged(rows, by, view_of(model))
    names: dict[Name, Name] = {str(i): name for i, name in training.features.items()}
    counters = partitions.Counters(view_of(model).settings, names, map(str, training.grouped), by, admitted)
    counted = partitions.count(rows, counters)
    if counted.n_rows:
        settings, classes = view_of(model).settings, dict.fromkeys([*model.classes, *counted.classes])
        target_checks.check_classes(settings, classes, model.n_rows + counted.n_rows)
        target_checks.check_event(settings.event, classes, more_to_come=True)
        state_of(counted).text.difference_update(by)  # The model has its own names for these.
        add_unordered(model, counted, names)
        if by:  # The executors warn nobody of the rows that no group has learned.
            notices.ungrouped(state_of(model), left_out)
