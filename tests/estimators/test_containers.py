"""Labels and weights in the containers and types that users of data frames have."""

import datetime
import decimal
import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import trained

from streambin import Discretizer, RecordError

X, Y, W = [1.0, 2.0, 3.0, 4.0], ["a", "b", None, "a"], [1, 2, 0, 3]
CONTAINERS = [
    tuple,
    iter,
    pa.array,
    lambda values: pa.array(values).dictionary_encode(),
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: pa.table({"y": values}),
    lambda values: list(pa.array(values)),
    pl.Series,
    lambda values: pl.DataFrame({"y": values}),
    pd.array,
    pd.Index,
    pd.Categorical,
    lambda values: pd.Series(values, dtype="category"),
    lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    lambda values: pd.DataFrame({"y": values}),
    lambda values: np.array(values, dtype=object)[:, None],
    lambda values: np.ma.masked_array([v or values[0] * 0 for v in values], [v is None for v in values]),
]


@pytest.mark.parametrize("make", CONTAINERS)
@pytest.mark.parametrize("labels", [Y, [1, 2, None, 1]])
def test_any_container_of_labels_or_weights(make, labels):
    assert trained(X, make(labels)).centroids("x") == trained(X, labels).centroids("x")
    assert trained(X, labels, make(W)).to_bytes() == trained(X, labels, W).to_bytes()


class Grade(enum.Enum):
    GOOD = "good"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pl.Series(["a"], dtype=pl.Enum(["z", "a"])), "a"),
        (pl.Series([True]), True),
        (pa.array([decimal.Decimal("2.00")]), 2),
        ([decimal.Decimal("2.5")], 2.5),
        (np.array([b"yes"]), "yes"),
        ([Grade.GOOD], "good"),
        (pl.Series([datetime.date(2020, 1, 2)]), "2020-01-02"),
        (pd.Series(pd.to_datetime(["2020-01-02"])), "2020-01-02 00:00:00"),
        (np.array(["2020-01-02"], dtype="datetime64[ns]"), "2020-01-02 00:00:00"),
        (pd.Series(pd.period_range("2020-01", periods=1, freq="M")), "2020-01"),
        (pd.cut(pd.Series([5]), [0, 10]), "(0, 10]"),
    ],
)
def test_a_label_becomes_a_type_that_a_snapshot_keeps(labels, expected):
    by_row = Discretizer()
    by_row.learn_one({"x": 1.0}, labels[0])
    for d in (trained([1.0], labels), by_row):
        assert [(type(label), label) for label in d.classes] == [(type(expected), expected)]


@pytest.mark.parametrize(
    "labels", [set("abcd"), dict(enumerate(Y)), "abcd", pa.array(Y[:3]), np.zeros((4, 2))]
)
def test_what_is_not_one_label_for_each_row_is_refused(labels):
    with pytest.raises(RecordError, match="y must"):
        trained(X, labels)


def test_an_index_that_is_no_permutation_is_paired_by_position():
    d = trained(X, pd.Series(Y))
    assert d.to_bytes() == trained(X, Y).to_bytes() == trained(X, pd.Series(Y, index=[5, 6, 7, 8])).to_bytes()
