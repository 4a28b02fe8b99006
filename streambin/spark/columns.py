"""Which of a frame's columns are features, target and weight, and how SQL refers to them."""

import dataclasses
from collections.abc import Iterable

from pyspark.sql import DataFrame, types

from streambin.core import group_keys
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.reports import dialects
from streambin.schema import names

NUMERIC = (types.NumericType, types.NullType)
LABELS = (*NUMERIC, types.StringType, types.BooleanType)


class SparkFrame:
    """A DataFrame whose columns are known by position, since Spark lets names repeat or differ only by case.

    For column `i`, `names[i]` is the user's name, `types[i]` its type and `sql[i]` how SQL on `df` says it.
    """

    def __init__(self, df: DataFrame) -> None:
        self.names = [field.name for field in df.schema]
        self.types = [field.dataType for field in df.schema]
        self._case_sensitive = str(df.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"
        # No quoting keeps Spark from expanding ${...} in SQL, so awkward names are swapped for plain ones.
        # Other frames are left alone, so that `df.id` still refers to a column of the result.
        distinct = len({name.lower() for name in self.names}) == len(self.names)
        self._plain = distinct and all(name and "$" not in name and "`" not in name for name in self.names)
        self.df, aliases = df, self.names
        if not self._plain:
            aliases = [f"c{i}" for i in range(len(self.names))]
            self.df = df.toDF(*aliases)
        self.sql = [f"`{alias}`" for alias in aliases]

    def select(self, df: DataFrame, columns: list[tuple[str, str]]) -> DataFrame:
        """Return `(name, SQL)` pairs of `df`, which has this frame's columns and may have more."""
        # Text spares the calls to the JVM that build a Column.
        if not self._plain:
            return df.selectExpr(*(sql for _, sql in columns)).toDF(*(name for name, _ in columns))
        return df.selectExpr(*(sql if sql == f"`{name}`" else f"{sql} AS `{name}`" for name, sql in columns))

    def has(self, name: str) -> bool:
        """Tell whether Spark would take `name` for that of a column."""
        return name in self.names if self._case_sensitive else name.lower() in map(str.lower, self.names)

    def number(self, i: int) -> str:
        """Return SQL for a column as the 64-bit floats that a model works in."""
        return self.sql[i] if isinstance(self.types[i], types.DoubleType) else f"double({self.sql[i]})"

    def learned(self, i: int) -> str:
        """Return SQL for a numeric feature to learn. A 32-bit float stays one, for the model to read."""
        return self.sql[i] if isinstance(self.types[i], types.FloatType) else self.number(i)

    def kind(self, i: int) -> type:
        """Return what a column's categories would be: `str`, `bool`, or `float` for any number."""
        if isinstance(self.types[i], types.BooleanType):
            return bool
        return str if isinstance(self.types[i], types.StringType) else float

    def is_grouped(self, view: View, i: int, name: Name) -> bool:
        example = self.kind(i)()  # Under categorical="auto", the type of a value decides.
        return view.is_categorical(name, example)

    def label(self, i: int) -> str:
        """Return SQL for a column as labels."""
        kind = self.types[i]
        if not isinstance(kind, LABELS):
            raise RecordError(
                f"the target {self.names[i]!r} is {kind.simpleString()}: cast it to a string or a number"
            )
        if isinstance(kind, types.DecimalType):
            return self.number(i) if kind.scale else f"bigint({self.sql[i]})"
        return self.sql[i]

    def category(self, i: int) -> tuple[str, type]:
        """Return SQL for a column as categories, and their type: `str`, `bool`, `int` or `float`."""
        kind = self.types[i]
        if isinstance(kind, types.BooleanType):
            return self.sql[i], bool
        if isinstance(kind, types.IntegralType | types.NullType):
            return f"bigint({self.sql[i]})", int
        # As text, a whole decimal keeps all its digits.
        if isinstance(kind, types.StringType | types.DateType) or getattr(kind, "scale", None) == 0:
            return f"collate(string({self.sql[i]}), 'UTF8_BINARY')", str
        if isinstance(kind, types.NumericType):
            return self.number(i), float
        raise RecordError(
            f"{self.names[i]!r} names the group, but is {kind.simpleString()}: cast it to a string"
        )

    def key(self, i: int) -> str:
        """Return SQL for a field of a group's key. A 32-bit float stays one, for the model to read."""
        if isinstance(self.types[i], types.FloatType):
            return self.sql[i]
        sql, kind = self.category(i)
        return dialects.Spark().without(sql, group_keys.PADDING) if kind is str else sql

    def by(self, view: View) -> list[int]:
        """Return the positions of the columns that name a row's group."""
        return [self.find("by", name) for name in view.settings.by or ()]

    def unused_prefix(self) -> str:
        """Return a start for the names of further columns, which need no quoting and clash with none."""
        prefix = "streambin_"
        while any(name.lower().startswith(prefix) for name in self.names):
            prefix += "_"
        return prefix

    def find(self, argument: str, typed: Name) -> int:
        """Return the position of the one column that the user means."""
        found = names.matches(str(typed), self.names)
        if not found:
            raise ValueError(names.not_found(argument, typed, self.names))
        if len(found) > 1 or self.names.count(found[0]) > 1:
            raise ValueError(f"{argument}: more than one column is named {typed!r}")
        return self.names.index(found[0])

    def known(self, view: View) -> dict[int, Name]:
        """Return, by position, the columns that a model has learned or lists, with its name for each."""
        # A model that learned from pandas or river may have numbers for names.
        exact = {str(name): name for name in view.settings.features or (*view.settings.named, *view.numeric)}
        lookup = {}
        if not self._case_sensitive:
            lookup = {name.lower(): exact[name] for name in sorted(exact.keys() - set(self.names))}
        found = {i: exact.get(name, lookup.get(name.lower())) for i, name in enumerate(self.names)}
        return {i: name for i, name in found.items() if name is not None}

    def binnable(self, view: View, candidates: dict[int, Name]) -> dict[int, Name]:
        """Keep the columns that hold numbers or categories, and refuse one that should but does not."""
        kept, by = {}, self.by(view)
        for i, name in candidates.items():
            if name == view.settings.time or i in by:
                continue
            if self.is_grouped(view, i, name):
                if not isinstance(self.types[i], LABELS):
                    raise RecordError(
                        f"feature {name!r} is categorical, but its column is {self.types[i].simpleString()}:"
                        " cast it to a string"
                    )
                kept[i] = name
            elif isinstance(self.types[i], types.NumericType if name in view.text else NUMERIC):
                kept[i] = name
            elif view.is_numeric(name):
                raise RecordError(
                    f"feature {name!r} is numeric, but its column is {self.types[i].simpleString()}:"
                    " cast it to double"
                )
        return kept


@dataclasses.dataclass(frozen=True)
class TrainingColumns:
    """The columns to learn from, by position."""

    features: dict[int, Name]
    grouped: dict[int, Name]
    """Those of the features that are categorical."""
    text: list[Name]
    """The columns that could have been features, but hold no numbers or name the group."""
    by: list[int]
    target: int | None
    weight: int | None


def training_columns(
    frame: SparkFrame, view: View, target: str | None, weight: str | None, ignore: Iterable[str]
) -> TrainingColumns:
    """Choose the columns as `fit` describes, and refuse a frame or a model that Spark cannot learn."""
    if view.settings.auto or view.settings.timed:
        raise ValueError(
            "this halflife needs the rows in order, which partitions do not keep: give a number of rows,"
            " or learn with streambin.run and bin here with streambin.spark.transform"
        )
    y = None if target is None else frame.find("target", target)
    w = None if weight is None else frame.find("weight", weight)
    ignored = [ignore] if isinstance(ignore, str) else ignore
    by = frame.by(view)
    if y in by:
        raise ValueError(f"column {target!r} cannot both be the target and name the group")
    taken = {y, w, *by, *(frame.find("ignore", name) for name in ignored)}
    if w is not None and not isinstance(frame.types[w], types.NumericType):
        raise RecordError(f"the weight {weight!r} is {frame.types[w].simpleString()}: cast it to double")

    named = frame.known(view)
    if view.settings.features is None:
        named = dict(enumerate(frame.names)) | named
    elif absent := view.settings.features.difference(named.values()):
        raise ValueError(names.not_found("features", min(absent, key=str), frame.names))
    candidates = {i: name for i, name in named.items() if i not in taken}
    features = frame.binnable(view, candidates)
    if not features:
        raise ValueError("there is no numeric column to bin: cast the features, or read them with a schema")
    labelled = y is not None or (view.rows and (view.classes or view.settings.numeric_target))
    owns = map(view.settings.of, features.values())
    if not labelled and any(own.method.supervised and own.cuts is None for own in owns):
        raise ValueError("this method needs labels: give target=, or use uniform, quantile or kmeans")
    seen: set[Name] = set()
    for i, name in candidates.items():
        if name in seen:
            raise ValueError(f"more than one column is named {frame.names[i]!r}")
        seen.add(name)
    grouped = {i: name for i, name in features.items() if frame.is_grouped(view, i, name)}
    text = [name for i, name in candidates.items() if i not in features]
    text += view.settings.by or ()
    return TrainingColumns(features, grouped, text, by, y, w)
