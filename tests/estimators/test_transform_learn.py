"""Binning and learning many rows in one call gives what the loop over rows gives."""

import copy
import datetime
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import OUTPUTS, two_classes

from streambin import Discretizer, RecordError, Rule
from streambin.estimators.column_steps import bin_and_learn_columns, bin_columns

pytestmark = pytest.mark.filterwarnings("ignore:feature .* (has never been learned|holds the text)")

AUTO = Rule(categorical="auto")
RULES = [
    None,
    [AUTO],
    [AUTO, Rule("u", special=[-1, 3], max_bins=20), Rule("city", special=["Oslo"], max_categories=4)],
    [Rule("code", categorical=True), Rule("u", cuts=[0, 2]), Rule("late", trend="up")],
]


seeds = st.integers(0, 10**6)


def case(seed, outputs=(*OUTPUTS, "mean")):
    """Return a model's settings, and rows of every kind of feature with their labels and weights."""
    rng = np.random.default_rng(seed)

    def one_of(options):
        return options[rng.integers(len(options))]

    def some(values, n):
        return [one_of(values) for _ in range(n)]

    output, n = one_of(outputs), one_of([3, 40, 160, 320])
    numeric_target = output != "woe" and rng.random() < 0.25
    halflife = one_of([None, None, 3, 60, datetime.timedelta(seconds=20), None if numeric_target else "auto"])
    settings = {
        "method": "variance" if numeric_target else one_of(["camna", "chimerge", "entropy"]),
        "output": output,
        "halflife": halflife,
        "time": "t" if isinstance(halflife, datetime.timedelta) else None,
        "max_bins": one_of([3, 5, 16]),
        "n_centroids": one_of([8, 64]),
        "refresh_every": one_of([None, None, 7]),
        "keep_raw": rng.random() < 0.3,
        "rules": one_of(RULES),
    }
    u = np.where(rng.random(n) < 0.9, rng.normal(size=n).round(1), some([-1, 3, math.nan, math.inf], n))
    gap = one_of([0, 2, 30])
    columns = {
        "u": [None if math.isnan(x) else x for x in u.tolist()],
        "city": ([None] * gap + some(["Oslo", "Rome", "Bern", "1", "1.0", "Graz", "Pau", None], n))[:n],
        "late": ([None] * one_of([0, 20]) + rng.normal(size=n).tolist())[:n],
        "code": some([1.0, 2.0, 7.0, 8.5, None], n),
        "ticket": [one_of(["a", "b"]) if r > 130 else f"w{r}" for r in range(n)],
        "day": ([None] * gap + [f"2024-01-{r % 28 + 1:02}" for r in range(n)])[:n],
    }
    if settings["time"]:
        columns["t"] = (np.arange(n) + rng.normal(size=n) * 3).tolist()
    signal = np.nan_to_num(u, posinf=0) + rng.normal(size=n)
    y = (signal.round(1) if numeric_target else signal > 0).tolist()
    y = [None if rng.random() < 0.1 else label for label in y]
    w = some(one_of([[1.0], [1.0, 1.0, 0.25, 3.0, 0.0]]), n)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return settings, rows, y, w


def looped(model, rows, y, w=None):
    out = []
    for x, label, weight in zip(rows, y, w or [1.0] * len(rows), strict=True):
        out.append(model.transform_one(x))
        model.learn_one(x, label, weight)
    return out


def frame_of(rows):
    """Keep text and its None as they are, whatever pandas would make of them."""
    text = ("city", "ticket", "day")
    return pd.DataFrame(
        {
            name: pd.Series([x[name] for x in rows], dtype=object if name in text else float)
            for name in rows[0]
        }
    )


def present(row, onehot=False):
    """Return what a row holds, with its types. A frame has cells also where a row has no field."""
    held = {key: value for key, value in row.items() if not pd.isna(value)}
    return {key: repr(value) for key, value in held.items() if not (onehot and "=" in key and value == 0)}


@given(seeds, st.lists(st.floats(0, 1), max_size=2))
def test_frames_give_the_bins_and_the_model_of_the_row_loop(seed, splits):
    settings, rows, y, w = case(seed)
    by_rows, by_frames, learner = (Discretizer(**settings) for _ in range(3))
    onehot = settings["output"] == "onehot"
    for start, stop in itertools.pairwise(sorted({0, len(rows), *(int(s * len(rows)) for s in splits)})):
        part = rows[start:stop], y[start:stop], w[start:stop]
        expected = looped(by_rows, *part)
        found = by_frames.transform_learn_many(frame_of(part[0]), *part[1:]).to_dict("records")
        learner.learn_many(frame_of(part[0]), *part[1:])
        assert [present(x, onehot) for x in found] == [present(x, onehot) for x in expected]
        assert by_frames.to_bytes() == learner.to_bytes() == by_rows.to_bytes()


def distinct(cells):
    values = list(dict.fromkeys(cells))
    return values, np.array([values.index(cell) for cell in cells], dtype=np.intp)


@given(seeds, st.integers(1, 60))
def test_plain_columns_give_the_bins_and_the_model_of_the_row_loop(seed, warm):
    settings, rows, y, _ = case(seed, [output for output in (*OUTPUTS, "mean") if output != "onehot"])
    grouped = {"city", "ticket", "day"} if AUTO in (settings["rules"] or ()) else set()
    numeric = {"u", "late", "code"}
    if settings["rules"] == RULES[-1]:
        grouped, numeric = {"code"}, {"u", "late"}
    rows = [{name: x[name] for name in x if name in {*grouped, *numeric, "t"}} for x in rows]
    by_rows = Discretizer(**settings)
    warm = min(warm, len(rows) - 1)
    looped(by_rows, rows[:warm], y[:warm])
    rows, y, by_columns = rows[warm:], y[warm:], copy.deepcopy(by_rows)
    cells = {name: [x[name] for x in rows] for name in rows[0]}
    times = np.array(cells.pop("t")) if settings["time"] else None
    columns = {
        name: distinct(c) if name in grouped else np.array(c, dtype=float) for name, c in cells.items()
    }
    labels = np.array(y, dtype=float) if settings["method"] == "variance" else distinct(y)
    keys = [f"{name}_bin" if settings["keep_raw"] else name for name in cells]

    def check(found, expected):
        for key in keys:
            column = found[key].tolist() if key in found else [None] * len(rows)
            assert repr(column) == repr([x.get(key) for x in expected])

    check(bin_and_learn_columns(by_columns, columns, labels, times), looped(by_rows, rows, y))
    check(bin_columns(by_columns, columns), [by_rows.transform_one(x) for x in rows])
    assert by_columns.to_bytes() == by_rows.to_bytes()


@pytest.mark.parametrize("output", ["centroid-filled", "mean"])
def test_a_frame_bins_missing_values_as_rows_do_before_the_first_category(output):
    d, rows = Discretizer(output=output, rules=[AUTO]), [{"city": None}, {"city": "Oslo"}]
    looped(d, [{"city": None}, {}, {}, {}], [1, 0, 0, 0])
    expected = {"centroid-filled": [0.0, -2.0], "mean": [1.0, 0.25]}[output]
    assert [d.transform_one(x)["city"] for x in rows] == expected
    assert d.transform_many(frame_of(rows))["city"].tolist() == expected


def test_an_unlearned_feature_gets_the_mean_of_the_memory_in_force():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    d = Discretizer(output="mean", halflife="auto")
    d.learn_many(pd.DataFrame({"x": x}), rng.random(6000) < np.repeat([0.1, 0.7], [5000, 1000]))
    assert d.memory == 512
    assert d.transform_many(pd.DataFrame({"x": [0.0], "new": [0.0]}))["new"][0] > 0.5
    assert d.transform_one({"new": 0.0})["new"] > 0.5


@pytest.mark.parametrize("output", ["id", "woe"])
def test_a_batch_of_several_runs_equals_its_parts(output):
    X, y = two_classes(70_000, features=2)
    whole, parts = Discretizer(output=output), Discretizer(output=output)
    pieces = [parts.transform_learn_many(X[r : r + 5000], y[r : r + 5000]) for r in range(0, len(X), 5000)]
    pd.testing.assert_frame_equal(whole.transform_learn_many(X, y), pd.concat(pieces), check_exact=True)
    assert whole.to_bytes() == parts.to_bytes()


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
@pytest.mark.parametrize("keep_raw", [False, True])
def test_a_typed_frame_holds_a_column_of_bins_and_values_as_text(make, keep_raw):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]
    X = make({"x": [1.0, 2.0, None], "day": ["2024-01-01", "2024-01-02", None], "since": [None, *days]})
    out = Discretizer(rules=[AUTO], keep_raw=keep_raw).transform_learn_many(X, [0, 1, 0])
    assert type(out) is type(X)
    found = pa.table(out).to_pydict()
    assert found["since"] == [None, *days]
    if keep_raw:
        assert (found["x_bin"], found["day_bin"]) == ([0, 0, -1], [-2, None, None])
    else:
        assert (found["x"], found["day"]) == ([0, 0, -1], ["-2", "2024-01-02", None])


def test_an_array_and_a_series_keep_their_kind():
    X, y = two_classes(200)
    expected = pd.DataFrame(looped(Discretizer(), X.to_dict("records"), y.tolist()))
    assert Discretizer().transform_learn_many(X.to_numpy(), y).tolist() == expected.to_numpy().tolist()
    series = Discretizer().transform_learn_many(X["x1"].set_axis(range(5, 205)), y.tolist())
    assert (series.name, series.index[0], series.tolist()) == ("x1", 5, expected["x1"].tolist())


class Median:
    supervised = False
    broken = False

    def cut_points(self, centroids, max_bins):
        if Median.broken:
            raise ZeroDivisionError
        return [float(np.median(centroids.means))]


def test_an_own_method_is_followed_and_its_failure_changes_nothing(monkeypatch):
    X, y = two_classes(100)
    by_rows, d = Discretizer(Median()), Discretizer(Median())
    assert d.transform_learn_many(X, y).to_dict("records") == looped(by_rows, X.to_dict("records"), y)
    monkeypatch.setattr(Median, "broken", True)
    with pytest.raises(ZeroDivisionError):
        d.transform_learn_many(X, y)
    assert (d.n_rows, d.centroids("x0")) == (100, by_rows.centroids("x0"))


@pytest.mark.parametrize(
    ("settings", "columns", "y", "w"),
    [
        ({}, {"x": [1.0, "two"]}, [0, 1], None),
        ({}, {"x": [1.0, 2.0]}, [0, 1], [1, -1]),
        ({}, {"x": [1.0, 2.0]}, [0], None),
        ({"output": "woe"}, {"x": [1.0, 2.0]}, [1, 2], None),
        ({"keep_raw": True}, {"x": [1.0, 2.0], "x_bin": ["a", "b"]}, [0, 1], None),
        ({"output": "onehot"}, {"x": [1.0, 2.0], "x=0": ["a", "b"]}, [0, 1], None),
    ],
)
def test_bad_input_changes_nothing(settings, columns, y, w):
    d = Discretizer(**settings)
    d.learn_one({"x": 1.0}, 0)
    before = d.to_bytes()
    with pytest.raises(RecordError):
        d.transform_learn_many(pd.DataFrame(columns), y, w)
    assert d.to_bytes() == before
