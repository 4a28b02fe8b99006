"""A frame binned by the SQL of a model's bins."""

from pyspark.sql import DataFrame

from streambin.core import raw_values
from streambin.core.values import Name
from streambin.core.views import View
from streambin.estimators import frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.reports import dialects
from streambin.reports.sql_spark import FrameFeature
from streambin.spark import group_bins
from streambin.spark.columns import SparkFrame


class _ColumnDialect(dialects.Spark):
    """SQL that no person reads, for one column of a known frame."""

    def __init__(self, number: str) -> None:
        self._number = number

    def as_number(self, column: str) -> str:
        return self._number  # which spares Spark the planning of casts that do nothing

    def text(self, text: str) -> str:
        # No setting of the parser changes what this form means.
        return f"string(X'{text.encode().hex()}')"


def transform(df: DataFrame, discretizer: Discretizer) -> DataFrame:
    """Return a frame with its features binned as `transform_many` would bin them, by SQL with no UDF.

    The features are the columns that the discretizer has learned, or names in `features` or a rule. The
    others, such as the target and ids, pass through. Later learning does not change the result.

    Parameters
    ----------
    df
        A batch or streaming frame. Names match whatever their case, unless `spark.sql.caseSensitive` is set.
    discretizer
        The model, from `fit` or from anywhere else.

    Examples
    --------
    >>> import streambin.spark
    >>> d = streambin.Discretizer(output="interval")
    >>> for age in range(50):
    ...     d.learn_one({"age": age}, age >= 18)
    >>> streambin.spark.transform(spark.sql("SELECT 30 AS age"), d).first()
    Row(age='(17.5, inf)')
    """
    if not isinstance(discretizer, Discretizer):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    frame, view = SparkFrame(df), view_of(discretizer)
    with view.lock:
        named = frame.known(view)
        frames.check_names(view, [named.get(i, name) for i, name in enumerate(frame.names)])
        if not (view.settings.features or view.numeric):  # before any learning, every number is in bin 0
            named = dict(enumerate(frame.names)) | named
        return binned(frame, view, frame.binnable(view, named))


def binned(frame: SparkFrame, view: View, features: dict[int, Name]) -> DataFrame:
    """Return the frame with the `features`, which are given by position, replaced by their bins."""
    features = {i: name for i, name in features.items() if not view.is_identifier(name)}
    keep_raw, width = view.settings.keep_raw, len(frame.names)
    if keep_raw:
        width += len(features)
    pooled = {}
    for i, name in features.items():
        known = view.with_feature(name, frame.is_grouped(view, i, name))
        pooled[i] = FrameFeature(known, name, _ColumnDialect(frame.number(i)), frame.sql[i], frame.kind(i))
    if view.settings.by is None:
        df, made = frame.df, {i: feature.columns(width) for i, feature in pooled.items()}
    else:
        df, made = _by_group(frame, view, features, pooled, width)

    columns: list[tuple[str, str]] = []
    for i, spelt in enumerate(frame.names):
        if i not in made:
            columns.append((spelt, frame.sql[i]))
        elif view.settings.output == "onehot" and not keep_raw:
            columns += made[i]
        else:
            # The first column takes the feature's place, and keeps the frame's spelling of its name.
            (_, first), *added = made[i]
            for name, _ in added:
                if frame.has(name):
                    raise raw_values.clash(name)
            columns += [(spelt, first), *added]
    return frame.select(df, columns)


def _by_group(
    frame: SparkFrame, view: View, features: dict[int, Name], pooled: dict[int, FrameFeature], width: int
) -> tuple[DataFrame, dict[int, list[tuple[str, str]]]]:
    """Return the frame joined to its groups' bins, and on that each feature's columns as names and SQL."""
    bins = {i: group_bins.BinsColumn(frame, i, view, name) for i, name in features.items()}
    df, codes = group_bins.with_codes(frame, view, {bins[i]: pooled[i].expression(width) for i in bins})
    made = {}
    for (i, feature), code in zip(pooled.items(), codes, strict=True):
        if feature.onehot:
            no, yes = feature.dialect.flags
            own = (name for struct in bins[i].structs if struct for name in struct["codes"])
            names = dict.fromkeys([*feature.codes, *own])
            made[i] = [(name, f"IF({code} = {feature.dialect.text(name)}, {yes}, {no})") for name in names]
        else:
            made[i] = [(raw_values.key(feature.name) if feature.keep_raw else feature.name, code)]
        if feature.keep_raw:
            made[i].insert(0, (feature.name, feature.column))
    return df, made
