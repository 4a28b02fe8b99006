"""A frame binned by the SQL of a model's bins."""

from pyspark.sql import DataFrame

from streambin.core import raw_values
from streambin.core.values import Name
from streambin.core.views import View
from streambin.estimators import frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.reports import dialects, sql
from streambin.spark.columns import Table


class _Unread(dialects.Spark):
    """SQL that no person reads, for one column of a known frame."""

    def __init__(self, number: str) -> None:
        self._number = number

    def as_number(self, column: str) -> str:
        return self._number  # which spares Spark the planning of casts that do nothing

    def text(self, text: str) -> str:
        # No setting of the parser changes what this form means.
        return f"string(X'{text.encode().hex()}')"


def transform(df: DataFrame, discretizer: Discretizer) -> DataFrame:
    """Return a frame, batch or streaming, with its features binned as `transform_many` would bin them.

    The features are the columns that the discretizer has learned, or names in `features` or a rule. The
    others, such as the target and ids, pass through. Later learning does not change the result.
    """
    if not isinstance(discretizer, Discretizer):
        raise TypeError(f"discretizer must be a streambin.Discretizer, not {discretizer!r}")
    table, view = Table(df), view_of(discretizer)
    with view.lock:
        named = table.known(view)
        frames.check_names(view, [named.get(i, name) for i, name in enumerate(table.names)])
        if not (view.settings.features or view.numeric):  # before any learning, every number is in bin 0
            named = dict(enumerate(table.names)) | named
        return binned(table, view, table.binnable(view, named))


def binned(table: Table, view: View, features: dict[int, Name]) -> DataFrame:
    columns: list[tuple[str, str]] = []
    for i, spelt in enumerate(table.names):
        if i not in features or view.is_identifier(features[i]):
            columns.append((spelt, table.sql[i]))
            continue
        known = view.with_feature(features[i], table.is_grouped(view, i, features[i]))
        feature = sql.Feature(known, features[i], _Unread(table.number(i)), table.sql[i], table.kind(i))
        made = feature.columns(len(table.names) + len(features) * feature.keeps)
        for name, _ in made[1:] if feature.keeps else ():
            if table.has(name):
                raise raw_values.clash(name)
        columns += made if feature.onehot and not feature.keeps else [(spelt, made[0][1]), *made[1:]]
    return table.select(columns)
