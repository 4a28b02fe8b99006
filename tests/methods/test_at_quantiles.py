"""`Rule(quantiles=..., names=...)`, with NumPy and pandas as the oracles."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin import Discretizer, Rule
from streambin.estimators.discretizer import view_of
from streambin.job import rule_files
from streambin.sklearn import Discretizer as Transformer

NAMES = ["low", "normal", "high"]
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "heavy": lambda rng, n: rng.standard_cauchy(n),
    "bounded": lambda rng, n: rng.beta(0.5, 0.5, n),
    "modes": lambda rng, n: rng.normal(size=n) + rng.choice([-40, 0, 9, 100], n, p=[0.05, 0.6, 0.34, 0.01]),
}


def tails(share=0.05, **given):
    return Discretizer(
        **{"output": "interval", "rules": [Rule(quantiles=[share, 1 - share], names=NAMES)]} | given
    )


def learned(model, values, weights=None):
    model.learn_many(np.asarray(values, dtype=float), w=weights)
    model.refresh()
    return model


@pytest.mark.parametrize("direction", [1, -1])
def test_the_cuts_keep_up_with_sorted_values_and_rest_on_steady_ones(direction):
    steady = np.random.default_rng(0).normal(size=5000)
    model, values = tails(by="device"), direction * np.sort(steady)
    for end in range(250, 5001, 250):
        for device, taught in ("sorted", values), ("steady", steady):
            model.learn_many(pd.DataFrame({"device": device, "x": taught[end - 250 : end]}))
        binned = model.transform_many(pd.DataFrame({"device": "sorted", "x": values[:end]}))
        assert 0.8 < (binned["x"] == "normal").mean() < 0.92
    assert view_of(model).group("steady").refreshes < 20


def assert_tails(names, share, errors):
    allowed = errors * math.sqrt(len(names) * share * (1 - share))
    for name in ("low", "high"):
        assert abs(np.sum(np.asarray(names) == name) - share * len(names)) <= allowed


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.05, 0.01, 0.001])
@pytest.mark.parametrize(
    ("rows", "parts"), [(300, 1), (100_000, 1), pytest.param(40_000, 4, marks=pytest.mark.long)]
)
def test_the_tails_are_within_sampling_error(shape, share, rows, parts):
    values = SHAPES[shape](np.random.default_rng(0), rows)
    model, *others = (learned(tails(share), part) for part in np.split(values, parts))
    for other in others:
        model.merge(other)
    assert_tails(model.transform_many(values), share, errors=1.5)


@pytest.mark.parametrize("halflife", [500, "auto"])
def test_the_tails_follow_a_step(halflife):
    values = SHAPES["skewed"](np.random.default_rng(0), 40_000) + np.repeat([0, 50, 50, 50], 10_000)
    assert_tails(tails(halflife=halflife).transform_learn_many(values)[20_000:], 0.05, errors=3)


@pytest.mark.long
def test_young_tails_hold_their_share_of_new_values():
    rng = np.random.default_rng(0)
    names = [tails().transform_learn_many(rng.exponential(size=64))[32:] for _ in range(100)]
    assert_tails(np.concatenate(names), 0.05, errors=4)


@pytest.mark.parametrize("share", [0.05, 0.001])
def test_each_device_has_tails_of_its_own(share):
    rng = np.random.default_rng(0)
    device = np.arange(8000) % 20
    frame = pd.DataFrame({"device": device, "x": device * 100 + rng.normal(size=8000) * (device > 0)})
    model = tails(share, by="device")
    model.learn_many(frame)
    model.refresh()
    names = model.transform_many(frame)["x"]
    assert set(names[device == 0]) == {"normal"}
    for one in range(1, 20):
        assert_tails(names[device == one], share, errors=1)


@pytest.mark.parametrize("rows", [20, 41, 63])
def test_few_values_are_cut_as_numpy_and_pandas_do(rows):
    values, shares = np.random.default_rng(rows).normal(size=rows), [0.05, 0.3, 0.5, 0.95]
    model = learned(Discretizer(rules=[Rule(quantiles=shares)]), values)
    assert model.cut_points[0] == pytest.approx(np.quantile(values, shares, method="weibull"))
    model = Discretizer(output="interval", rules=[Rule(quantiles=[0, 0.25, 0.5, 0.75, 1], names=[*"abcd"])])
    found = learned(model, values[:20]).transform_many(values[:20])
    assert list(found) == list(pd.qcut(values[:20], 4, labels=[*"abcd"]))


@pytest.mark.parametrize("halflife", [None, 50])
@pytest.mark.parametrize("value", [0.0, 0.1, -273.15, 1.7e9, 5e-324, 1e308])
def test_a_constant_is_normal(value, halflife):
    model = learned(tails(halflife=halflife), [value] * 500)
    step = abs(value) / 1000 or 0.001
    assert list(model.transform_many(np.array([value - step, value, value + step]))) == NAMES


@pytest.mark.parametrize("sign", [1, -1])
def test_mostly_zeros_are_normal(sign):
    rng = np.random.default_rng(0)
    values = sign * rng.exponential(size=20_000) * (rng.random(20_000) < 0.03)
    names = learned(tails(), values).transform_many(values)
    assert (names == np.where(values, NAMES[1 + sign], "normal")).all()


def test_equal_values_go_where_most_of_them_belong():
    model = learned(tails(), np.repeat([1, 2, 3, 4, 5], [8, 30, 30, 20, 12]))
    assert list(model.transform_many(np.arange(1, 7))) == ["low", *["normal"] * 4, "high"]


def test_bins_that_ties_leave_empty_are_dropped_unless_named():
    values, deciles = np.repeat([0, 1, 2], [80, 10, 10]), np.arange(1, 10) / 10
    model = learned(Discretizer(rules=[Rule(quantiles=deciles)]), values)
    assert [one.weight for one in model.bins(0) if one.id >= 0] == [80, 10, 10]
    model = learned(
        Discretizer(output="ordinal", rules=[Rule(quantiles=deciles, names=[*"abcdefghij"])]), values
    )
    assert list(model.transform_many(np.arange(3))) == [4, 8, 9]


@pytest.mark.parametrize(("output", "unknown"), [("interval", "unknown"), ("ordinal", -1)])
def test_too_few_values_are_not_named(output, unknown):
    model, values = tails(output=output), np.arange(17.0)
    rows = []
    for value in values.tolist():
        rows.append(model.transform_one({0: value})[0])
        model.learn_one({0: value})
    assert rows[:16] == [unknown] * 16
    assert rows[16] != unknown
    assert list(tails(output=output).transform_learn_many(values)) == rows


def test_a_device_that_has_forgotten_its_rows_is_unknown():
    frame = pd.DataFrame({"device": "a", "x": np.arange(100.0), "t": 1.7e9 + np.r_[:60, 1000:5000:100]})
    model, twin = (tails(output="ordinal", by="device", time="t", halflife="1m") for _ in range(2))
    found = model.transform_learn_many(frame)["x"].tolist()
    for row, place in zip(frame.to_dict("records"), found, strict=True):
        assert twin.transform_one(row)["x"] == place
        twin.learn_one(row)
    assert (found[59], found[-1]) == (2, -1)


def test_the_scale_of_fractional_weights_means_nothing():
    values = np.random.default_rng(0).normal(size=50)
    assert learned(tails(), values, 1 / 50).cut_points[0] == pytest.approx(
        learned(tails(), values).cut_points[0]
    )


def test_infinities_count_but_missing_and_special_values_do_not():
    values = [*range(50), *[math.inf] * 9, *[math.nan, -1] * 30]
    model = learned(tails(rules=[Rule(quantiles=0.5, names=["a", "b"], special=-1)]), values)
    assert model.cut_points[0] == (29,)
    assert list(model.transform_many(np.array([0, math.inf, math.nan, -1]))) == ["a", "b", "missing", "-1.0"]


@pytest.mark.long
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False), st.sampled_from([1, 1, 40, 0.3, 1e-30, 1e30])), max_size=30
    ),
    st.sets(st.floats(0, 1, exclude_min=True, exclude_max=True), min_size=1, max_size=5).map(sorted),
    st.booleans(),
    st.sampled_from([None, 9]),
)
def test_any_stream_keeps_every_name_and_restores(stream, shares, named, halflife):
    names = [f"bin {k}" for k in range(len(shares) + 1)] if named else None
    model = tails(rules=[Rule(quantiles=shares, names=names)], n_centroids=8, halflife=halflife)
    twin = model.clone()
    for value, weight in stream * 3:
        model.learn_one({"x": value}, w=weight)
        twin = streambin.from_bytes(twin.to_bytes())
        twin.learn_one({"x": value}, w=weight)
    assert twin.to_bytes() == model.to_bytes()
    if stream and named:
        assert [one.name for one in model.bins("x") if one.id >= 0] in (names, ["unknown"])


@pytest.mark.parametrize("keep_raw", [False, True])
def test_a_frame_gets_ordered_categories(keep_raw):
    rules = [Rule(cuts=[0, 1], names=NAMES, special=9)]
    columns, key = {"x": [2.0, None, -1.0, 9.0], "note": [*"abcd"]}, "x_bin" if keep_raw else "x"
    levels, wanted = [*NAMES, "9.0", "missing"], ["high", "missing", "low", "9.0"]
    model = tails(rules=rules, keep_raw=keep_raw)
    found = model.transform_many(pd.DataFrame(columns, index=[7, 5, 3, 1]))
    assert (found[key].dtype, list(found[key])) == (pd.CategoricalDtype(levels, ordered=True), wanted)
    found = model.transform_learn_many(pl.DataFrame(columns))
    assert (found[key].dtype, found["note"].dtype, list(found[key])) == (pl.Enum(levels), pl.String, wanted)
    found = model.transform_many(pa.table(columns))
    assert (found[key].type.ordered, found[key].to_pylist()) == (True, wanted)


@pytest.mark.parametrize("shape", SHAPES)
def test_scikit_learn_names_the_tails(shape):
    values = SHAPES[shape](np.random.default_rng(0), 20_000)[:, None]
    model = Transformer(output="interval", rules=[Rule(quantiles=[0.01, 0.99], names=NAMES)])
    assert_tails(model.fit_transform(values)[:, 0], 0.01, errors=1.5)


def test_names_for_all_features_give_way():
    rules = [Rule(quantiles=[0.05, 0.95], names=NAMES), Rule("a", cuts=[1, 2]), Rule("b", cuts=[1])]
    rules += [Rule("c", trend="up"), Rule("d", categorical=True)]
    found = tails(rules=rules).transform_one(dict.fromkeys("abcde", 5.0))
    assert list(found.values()) == ["high", "(1.0, inf)", "(-inf, inf)", "other", "unknown"]


def test_a_file_of_rules(tmp_path):
    (path := tmp_path / "rules.toml").write_text('[[rule]]\nquantiles = ["0.5"]\nnames = ["1", "2"]\n')
    assert rule_files.read(path) == [Rule(quantiles=[0.5], names=["1", "2"])]


@pytest.mark.parametrize(
    ("rule", "others", "reason"),
    [
        ({"quantiles": [5, 95]}, {}, "write 0.05 for 5%"),
        ({"quantiles": 4}, {}, "four equal bins"),
        ({"quantiles": []}, {}, "such as"),
        ({"quantiles": [math.nan]}, {}, "above 0 and below 1"),
        ({"quantiles": [0.95, 0.05]}, {}, "strictly increasing"),
        ({"quantiles": [0.5], "cuts": [1]}, {}, "both quantiles and cuts"),
        ({"quantiles": [0.5], "trend": "up"}, {}, "both quantiles and trend"),
        ({"quantiles": [0.5], "categorical": True}, {}, "no order"),
        ({"quantiles": np.arange(1, 100) / 100}, {}, "n_centroids"),
        ({"quantiles": [0.5], "names": NAMES}, {}, "needs 2 names, not 3"),
        ({"quantiles": [0.5], "names": ["a", "a"]}, {}, "names must differ"),
        ({"quantiles": [0.5], "names": "ab"}, {}, "a list with a text"),
        ({"quantiles": [0.5], "names": [0, 1]}, {}, "a list with a text"),
        ({"quantiles": [0.5], "names": ["unknown", "b"]}, {}, "before the quantiles are known"),
        ({"cuts": [1], "names": ["missing", "b"]}, {}, "missing values"),
        ({"names": NAMES}, {}, "need cuts or quantiles"),
        ({"features": "x", "names": NAMES}, {}, "need cuts or quantiles"),
        ({"cuts": [1, 2], "names": NAMES}, {"output": "id"}, "output='interval'"),
        ({"cuts": [1, 2], "names": NAMES}, {"output": "onehot"}, "would not show"),
    ],
)
def test_what_has_no_meaning_is_refused(rule, others, reason):
    with pytest.raises(ValueError, match=reason):
        tails(rules=[Rule(**rule)], **others)
