"""Bins by group, as a table that the frame is joined to.

SQL that spelt out the bins of thousands of groups would be too long to plan or to compile. So the bins are
data, which Spark broadcasts, and the SQL is the same for any number of groups.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, types

from streambin.core import keys, precision
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import dialects, sql_groups
from streambin.reports.sql_bins import FeatureBins
from streambin.spark.columns import SparkFrame

ARROW = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
CODES = {"id": pa.int32(), "ordinal": pa.int32(), "interval": pa.string(), "onehot": pa.string()}


class BinsColumn:
    """One feature's column of the table: for each group a struct, or NULL while it gets the pooled bins.

    The struct's `codes` has the output of each bin. `listed` gives the place there of each category or
    special value, and `missing` that of the missing bin, after which comes the bin of rare categories. Any
    other number's place is the count of `edges` below it.
    """

    def __init__(self, frame: SparkFrame, i: int, view: View, name: Name) -> None:
        self.name, self._own = name, view.settings.of(name)
        self._categorical = frame.is_grouped(view, i, name)
        self._value, self._kind = frame.category(i) if self._categorical else (frame.number(i), float)
        self._is_single = isinstance(frame.types[i], types.FloatType)
        self.type = pa.struct(
            {
                "codes": pa.list_(CODES.get(view.settings.output, pa.float64())),
                "edges": pa.list_(pa.float64()),
                "listed": pa.map_(ARROW[self._kind], pa.int32()),
                "missing": pa.int32(),
            }
        )
        self.structs: list[dict[str, Any] | None] = []

    def add(self, group: View | None) -> None:
        """Add the next group's own bins, or None for one that has none yet."""
        if group is None or group.is_categorical(self.name) != self._categorical:
            self.structs.append(None)
            return
        bins = FeatureBins(group, self.name)
        listed = {
            held: place
            for place, values in enumerate(bins.values)
            for value in values
            for held in self._as_held(value)
        }
        edges = self._edges(bins.cuts)
        self.structs.append({"codes": bins.codes, "edges": edges, "listed": listed, "missing": bins.missing})

    def _as_held(self, value: Name) -> list[Any]:
        """Return the values of this column that the model reads as a listed one."""
        held = _spelt_as(self._kind, value)
        if not self._is_single:
            return held
        singles = [precision.single_for(one, self._own, self._categorical) for one in held]
        return [float(single) for single in singles if single is not None]

    def _edges(self, cuts: list[float]) -> list[float]:
        """Return for each cut point the last value of this column that the model reads as at or below it."""
        if not self._is_single:
            return cuts
        with np.errstate(over="ignore", under="ignore"):
            singles = np.array(cuts, dtype=np.float32)
            before = np.nextafter(singles, np.float32(-np.inf))
        edges: list[float] = np.where(precision.widened(singles, self._own) <= cuts, singles, before).tolist()
        return edges

    def code(self, struct: str, pooled: str) -> str:
        """Return SQL for a row's output, given the name of this column and the SQL of the pooled bins."""
        value, is_missing = self._value, f"{self._value} IS NULL"
        if self._kind is float:  # adding zero makes -0.0 the same as 0.0
            value, is_missing = f"{self._value} + 0", dialects.Spark().no_number(self._value)
        if self._categorical:
            otherwise = f"{struct}.missing + 1"
        else:
            otherwise = f"size(filter({struct}.edges, {struct}_edge -> {struct}_edge < {self._value}))"
        place = f"IF({is_missing}, {struct}.missing, coalesce({struct}.listed[{value}], {otherwise}))"
        return f"IF({struct} IS NULL, {pooled}, {struct}.codes[{place}])"


def with_codes(frame: SparkFrame, view: View, features: dict[BinsColumn, str]) -> tuple[DataFrame, list[str]]:
    """Return the frame with a further column for each feature's output, and the names of those.

    `features` has the SQL of each one's pooled bins. This fills them with the bins of every group.
    """
    prefix, groups = frame.unused_prefix(), view.groups()
    by = sql_groups.key_fields(view, dialects.Spark(), [frame.key(i) for i in frame.by(view)])
    texts = list(map(sql_groups.key_texts, groups))
    key_columns = {
        f"{prefix}key{k}": pa.array([key[k] for key in texts], pa.string()) for k in range(len(by))
    }
    for key in groups:
        group = view.group(key)
        for bins in features:
            bins.add(None if view.is_young(key, bins.name) else group)
    bin_columns = {f"{prefix}bins{f}": pa.array(bins.structs, bins.type) for f, bins in enumerate(features)}
    table = frame.df.sparkSession.createDataFrame(pa.table(key_columns | bin_columns))
    named_keys = (f"{field.sql} AS {column}" for field, column in zip(by, key_columns, strict=True))
    joined = frame.df.selectExpr("*", *named_keys).join(table.hint("broadcast"), list(key_columns), "left")
    codes = {
        f"{column}_code": bins.code(column, pooled)
        for column, (bins, pooled) in zip(bin_columns, features.items(), strict=True)
    }
    return joined.selectExpr(*frame.sql, *(f"{sql} AS {name}" for name, sql in codes.items())), list(codes)


def _spelt_as(kind: type, value: Name) -> list[Any]:
    """Return the values of one type, a `kind` of `SparkFrame.category`, that are this category."""
    plain = keys.canonical(value)
    if kind is str:
        return [text for text in keys.spellings(plain) if isinstance(text, str)]
    if kind is float:
        return [float(plain)] if type(plain) in (int, float) and float(plain) == plain else []
    if not isinstance(plain, int) or isinstance(plain, bool) != (kind is bool):
        return []
    return [plain] if plain < 2**63 else []
