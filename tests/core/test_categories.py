"""The table of categories: its invariants, what is one category, and what no model keeps."""

import datetime
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import fed, labels, memory_of, trained, weights

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard
from streambin.core import category_refresh
from streambin.core.keys import canonical, keys_of, spellings
from streambin.core.text_forms import is_identifier, is_moment
from streambin.estimators.discretizer import state_of
from streambin.scorecard.groups import Groups

AUTO = [Rule(categorical="auto")]
MODELS = {
    "bins": lambda: Discretizer(rules=AUTO),
    "naive-bayes": NaiveBayes,
    "naive-bayes-on-groups": lambda: NaiveBayes(Discretizer(rules=AUTO)),
    "scorecard": Scorecard,
}
cells = st.sampled_from(
    [*"abcdefgh", "1", 1, 1.0, "1.0", True, "TRUE", "2024-01-05", "a@b.test", "?", None, "w" * 2000]
)
streams = st.lists(st.tuples(st.fixed_dictionaries({"c": cells, "d": cells}), labels, weights), max_size=90)
settings = st.fixed_dictionaries(
    {
        "max_bins": st.integers(2, 4),
        "refresh_every": st.sampled_from([None, 1, 5]),
        "halflife": st.sampled_from([None, 0.01, 2, 50, "auto"]),
        "rules": st.builds(
            lambda **given: [Rule(**given)],
            categorical=st.sampled_from([True, "auto"]),
            special=st.sampled_from([None, "?"]),
            min_share=st.sampled_from([None, 0.2]),
            max_categories=st.sampled_from([None, 2, 5]),
        ),
    }
)


def opened(stream):
    """Put text first, so that "auto" takes both features for categorical."""
    return [({"c": "a", "d": "2024-01-05"}, "a", 1.0), *stream]


@given(settings, streams.map(opened), st.integers(1, 90), st.integers(1, 40))
def test_rows_batches_and_restores_give_the_same_bytes(settings, stream, stop, size):
    whole = fed(Discretizer(**settings), stream)
    resumed = streambin.from_bytes(fed(Discretizer(**settings), stream[:stop]).to_bytes())
    for start in range(stop, len(stream), size):
        rows, y, w = zip(*stream[start : start + size], strict=True)
        resumed.learn_many(pd.DataFrame(list(rows), dtype=object), list(y), list(w))
    assert resumed.to_bytes() == whole.to_bytes()
    frame = pd.DataFrame([x for x, _, _ in stream], dtype=object)
    assert whole.transform_many(frame).to_dict("records") == [whole.transform_one(x) for x, _, _ in stream]


@given(settings, streams.map(opened), streams.map(opened))
def test_learning_and_merging_conserve_weight(settings, first, second):
    settings |= {"halflife": None}
    model = fed(Discretizer(**settings), first)
    model.merge(fed(Discretizer(**settings), second))
    model = streambin.from_bytes(model.to_bytes())
    rows = [(x["c"], w) for x, _, w in first + second]
    assert sum(b.weight for b in [*model.bins("c"), model.missing_bin("c")]) == pytest.approx(
        sum(w for _, w in rows)
    )
    apart = [None, *(settings["rules"][0].special or ())]
    counted = sum(w for value, w in rows if value not in apart)
    assert sum(one.weight for one in model.centroids("c")) == pytest.approx(counted)


@pytest.mark.parametrize("halflife", [None, 3000, "auto"])
def test_thousands_of_categories_give_the_same_bytes_however_they_come(halflife):
    rng = np.random.default_rng(0)
    k = rng.integers(1500, size=6000)
    X = pd.DataFrame({"shop": [f"s{n}" for n in k], "id": [f"n{n}" for n in range(6000)]})
    y = np.where(rng.random(6000) < 0.7, k % 3, 0).tolist()
    rules = [Rule(categorical="auto", max_categories=1000)]
    by_rows = fed(
        Discretizer(halflife=halflife, rules=rules), zip(X.to_dict("records"), y, [1] * 6000, strict=True)
    )
    model = Discretizer(halflife=halflife, rules=rules)
    for start in range(0, 6000, 1100):
        model.learn_many(X[start : start + 1100], y[start : start + 1100])
        model = streambin.from_bytes(model.to_bytes())
    assert model.to_bytes() == by_rows.to_bytes()
    assert 650 < len(model.centroids("shop")) <= 1002


def test_each_category_has_the_counts_of_a_group_by_after_a_merge_and_a_recount():
    rng = np.random.default_rng(1)
    x, y = pd.Series(rng.integers(700, size=8000)), rng.integers(2, size=8000)
    model, other = (trained(x[part], y[part], rules=[Rule(categorical=True)]) for part in np.s_[:5000, 5000:])
    model.merge(other)
    assert {one.category: one.class_counts for one in model.centroids("x")} == pd.crosstab(x, y).to_dict(
        "index"
    )
    model.recount(pd.DataFrame({"x": x[:3000]}), y[:3000], refresh=True)
    counted = {one.category: one.class_counts for one in model.centroids("x") if one.weight}
    assert counted == pd.crosstab(x[:3000], y[:3000]).to_dict("index")


def test_a_model_pays_only_for_the_categories_that_occur():
    x, y = [*"abc"] * 50, [0, 1] * 75
    few, many = (trained(x, y, rules=[Rule(categorical=True, max_categories=n)]) for n in (300, 32_768))
    assert len(few.to_bytes()) == len(many.to_bytes()) < 1500
    assert memory_of(many) < memory_of(few) + 100


def test_tracked_gives_the_counts_and_shares_between_a_categorys_own_and_the_wholes():
    x, y = [*"a" * 100, *"b" * 100, *"cc"], [*[1] * 30, *[0] * 70, *[1] * 10, *[0] * 90, 1, 1]
    state = state_of(trained(x, y, rules=[Rule(categorical=True)]))
    keys, counts, shrunk = category_refresh.tracked(state, 0)
    places = keys.searchsorted(keys_of("x", "abc"))
    assert counts[places].tolist() == [[100, 30, 70], [100, 10, 90], [2, 2, 0]]
    a, b, c = shrunk[places, 0]
    assert 0.1 < b < 42 / 202 < a < 0.3 < c < 0.9
    assert Groups.of(state, 0).place(keys, -1)[places[0]] == state.bins.row_of(0, keys[places[0]]) == 1


SAME = [
    (1, "1", 1.0, "1.0", np.int8(1), np.float32(1), np.str_("1")),
    (0, "0", -0.0, "0.0"),
    (-12, "-12", "-12.0"),
    (0.1, "0.1", np.float32(0.1)),
    (2**63 + 1, "9223372036854775809"),
    (True, "true", "True", "TRUE", np.True_),
    (False, "false"),
]
APART = [7, "007", "7 ", "+7", "7.00", "7e0", "٧", 1.1, "1.10", 1, True, "yes", "nan", "inf", "-0", 0]


@pytest.mark.parametrize("same", SAME)
def test_a_category_is_the_same_however_it_is_typed(same):
    for learned in same:
        model = fed(
            Discretizer(rules=[Rule(categorical=True)]), [({"x": learned}, 1, 9), ({"x": "z"}, 0, 9)] * 5
        )
        model = streambin.from_bytes(model.to_bytes())
        assert model.bins("x")[1].values == (learned,)
        assert {model.transform_one({"x": value})["x"] for value in same} == {model.bins("x")[1].id}


def test_what_only_looks_alike_stays_apart():
    assert len(set(keys_of("x", APART))) == len(APART)


@given(st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False) | st.text("01.-e", max_size=6))
def test_the_spellings_of_a_value_are_one_category_and_include_it(value):
    assert value in spellings(value)
    assert len(set(keys_of("x", spellings(value)))) == 1
    assert canonical(canonical(value)) == canonical(value)


@pytest.mark.filterwarnings("ignore::streambin.errors.NumericTextWarning")
@pytest.mark.parametrize("make", [MODELS["naive-bayes"], MODELS["naive-bayes-on-groups"]])
def test_a_classifier_that_learned_codes_as_text_takes_them_as_numbers(make):
    texts, y = (
        pd.DataFrame({"x": ["1", "2", "3"] * 30, "flag": ["true", "true", "false"] * 30}),
        [0, 1, 1] * 30,
    )
    typed = texts.assign(x=texts.x.astype(float), flag=texts.flag == "true")
    model, plain = make(), make()
    for one in model, plain:
        one.learn_many(texts, y)
    by_rows = fed(pickle.loads(pickle.dumps(model)), zip(typed.to_dict("records"), y, [1] * 90, strict=True))
    model.learn_many(typed, y)
    plain.learn_many(texts, y)
    assert model.to_bytes() == by_rows.to_bytes()
    assert model.predict_proba_many(typed).equals(plain.predict_proba_many(texts))
    assert (
        model.predict_proba_one({"x": 2})
        == plain.predict_proba_one({"x": "2"})
        != model.predict_proba_one({})
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rows", [30, 3000])
def test_no_model_stores_an_identifier(name, rows):
    model = MODELS[name]()
    X = pd.DataFrame(
        {"mail": [f"p{n}@example.org" for n in range(rows)], "job": ["cook", "vet"] * (rows // 2)}
    )
    model.learn_many(X, [0, 1] * (rows // 2))
    assert b"@example" not in model.to_bytes() + pickle.dumps(model)


@pytest.mark.parametrize("name", MODELS)
def test_identifiers_that_repeat_now_and_then_are_dropped_once_they_are_judged(name):
    rng, model = random.Random(0), MODELS[name]()
    mails = [f"p{n - (rng.random() < 0.03)}@example.org" for n in range(3000)]
    model.learn_many(pd.DataFrame({"mail": mails}), [0, 1] * 1500)
    assert b"@example" not in model.to_bytes()


def test_identifiers_among_a_common_placeholder_are_not_stored():
    model = trained([f"person{n}" if n % 3 else "unknown" for n in range(3000)], rules=AUTO)
    assert model.bins("x")[0].values == ("unknown",)
    assert b"person" not in model.to_bytes()


def test_an_identifier_comes_to_cost_little_and_can_still_become_a_category():
    model = trained([f"n{n}" for n in range(20_000)], rules=AUTO)
    assert model.transform_one({"x": "n1"}) == {"x": "n1"}
    assert len(model.to_bytes()) < 15_000
    model.learn_many(pd.DataFrame({"x": [f"s{n % 300}" for n in range(9000)]}))
    assert model.transform_one({"x": "s1"})["x"] >= 0


@pytest.mark.parametrize("in_turn", [False, True])
def test_thousands_of_categories_that_are_slow_to_repeat_are_no_identifiers(in_turn):
    k = np.arange(12_000) % 3000 if in_turn else np.random.default_rng(0).integers(3000, size=12_000)
    model, X = Discretizer(rules=AUTO, output="woe"), pd.DataFrame({"x": [f"s{n}" for n in k]})
    model.learn_many(X, k % 2)
    assert ((model.transform_many(X).x < 0) == k % 2).mean() > 0.95


DAYS = [datetime.datetime(2024, 1, 1 + n % 5, 9) for n in range(300)]
DATES = {
    "dates": [day.date() for day in DAYS],
    "datetimes": DAYS,
    "timestamps": [pd.Timestamp(day, tz="UTC") for day in DAYS],
    "times": [datetime.time(day.day) for day in DAYS],
    "iso": [day.isoformat() for day in DAYS],
    **{
        form: [f"{day.replace(month=day.day):{form}}" for day in DAYS] for form in ("%Y-%m", "%b-%Y", "%m/%Y")
    },
    "text with gaps": [
        None if n % 7 == 0 else "n/a" if n % 9 == 4 else f"{day:%d/%m/%Y}" for n, day in enumerate(DAYS)
    ],
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", DATES)
@pytest.mark.parametrize("container", [list, pd.DataFrame, pl.DataFrame])
def test_dates_are_no_categories_though_they_repeat_and_tell_the_label(name, kind, container):
    model, y, dates = MODELS[name](), [day.day < 3 for day in DAYS], DATES[kind]
    if container is list:
        fed(model, [({"day": day, "x": 0.0}, label, 1) for day, label in zip(dates, y, strict=True)])
    else:
        model.learn_many(X := container({"day": dates, "x": [0.0] * 300}), y)
        assert len((model.transform_many if name == "bins" else model.predict_many)(X)) == 300
    assert b"2024" not in model.to_bytes()
    if name == "bins":
        assert model.transform_one({"day": dates[1]}) == {"day": dates[1]}
    else:
        assert model.predict_proba_one({"day": dates[1]}) == pytest.approx(
            model.predict_proba_one({"day": dates[3]})
        )


def test_dates_that_a_rule_names_are_categories():
    model = trained(DATES["iso"], [day.day < 3 for day in DAYS], rules=[Rule("x", categorical=True)])
    assert [len(one.values) for one in model.bins("x")] == [3, 2, 0]


def test_which_text_is_plainly_a_date_or_a_time():
    moments = (
        "2024-01-05",
        "2024/1/5 09:30",
        "2024-01-05T09:30:00.5+01:00",
        "31.12.2024",
        "1/5/24",
        "5 Jan 2024",
    )
    assert all(map(is_moment, [*moments, "Jan 5, 2024", "05JAN2024", "09:30", "9:30:15 PM"]))
    assert not any(map(is_moment, ["2024", "10-20", "1.2.3", "1.2.10", "May", "16:9", "1234-56-78", "A1"]))


def test_a_month_is_a_date_only_with_its_year():
    periods = ["2020-01", "2020/01", "Jan-2020", "January 2020", "01/2020", "1/2020", "Sep-20", "2020-Jan"]
    assert all(map(is_moment, [*periods, "2020M01", "2020-Q1", "Q1 2020", "2020-W05"]))
    words = ["January", "Jan", "Monday", "Q1", "Junior 2020", "Market-20", "2020-13", "2400-10", "2020.01"]
    assert not any(map(is_moment, words))


# Each gives a hundred different identifiers, from the ranges that are reserved for examples.
FORMS = {
    "mail": "p{:02}@example.org",
    "mail with a name": "Ann <p{:02}@mail.example.org>",
    "uuid": "123e4567-e89b-12d3-a456-4266141740{:02}",
    "path with a uuid": "/orders/123E4567-E89B-12D3-A456-4266141740{:02}/items",
    "digest": "d41d8cd98f00b204e9800998ecf842{:02}",
    "ipv4": "192.0.2.1{:02}",
    "ipv6": "2001:db8::{:02}",
    "mac": "00:00:5e:00:53:{:02}",
    "international phone": "+44 7700 9000{:02}",
    "national phone": "07700 9000{:02}",
    "american phone": "(202) 555-01{:02}",
    "card": "4111 1111 1111 11{:02}",
    "unspaced card": "41111111111111{:02}",
    "iban": "GB00 TEST 0000 0000 0000 {:02}",
}


@pytest.mark.filterwarnings("ignore::streambin.errors.NumericTextWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", FORMS)
def test_text_in_the_form_of_an_identifier_is_one_however_often_it_repeats(name, form):
    model, values = MODELS[name](), [FORMS[form].format(n % 10) for n in range(300)]
    model.learn_many(pd.DataFrame({"x": values}), [n % 2 for n in range(300)])
    assert values[0][:-2].encode() not in model.to_bytes()
    if name == "bins":
        assert model.transform_one({"x": values[0]}) == {"x": values[0]}
    else:
        assert model.predict_proba_one({"x": values[0]}) == model.predict_proba_one({"x": values[1]})


def test_codes_and_versions_are_no_identifiers():
    codes = [
        "m1234",
        "B07",
        "SKU-12345678",
        "90210-1234",
        "4006381333931",
        "0000012345",
        "deadbeef",
        "#ff00aa",
    ]
    others = [
        "1.2.3.4",
        "120.0.0.0",
        "10.0.19041.1",
        "example.org",
        "@example.org",
        "lib@1.2.3",
        "+1234567.89",
    ]
    assert not any(map(is_identifier, [*codes, *others, "std::vector", "AB12 standard account"]))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rows", [1, 2, 30, 2000])
def test_a_stray_address_among_categories_is_never_named(name, rows):
    values = [f"s{n % 40}" if n % 7 else "ann@example.org" for n in range(rows)]
    model = fed(MODELS[name](), [({"x": value}, value == "s1", 1) for value in values])
    assert b"@example" not in model.to_bytes()
    if rows == 2000 and name != "bins":
        assert model.predict_proba_one({"x": "s1"})[True] > 0.5


def test_identifiers_go_on_passing_through_when_a_placeholder_outweighs_those_that_are_tracked():
    model = Discretizer(rules=AUTO)
    model.learn_many(pd.DataFrame({"x": [f"p{n}@example.org" if n % 3 else "none" for n in range(30_000)]}))
    assert model.transform_one({"x": "none"}) == {"x": "none"}


def test_identifiers_that_a_rule_names_are_categories():
    values = ["ann@example.org", "bob@example.org"] * 50
    model = trained(values, [0, 1] * 50, rules=[Rule("x", categorical=True)])
    assert {one.values for one in model.bins("x")} == {("ann@example.org",), ("bob@example.org",), ()}


@pytest.mark.filterwarnings("ignore::streambin.errors.NumericTextWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("codes", [["1.0", "2.0"], ["-1", "-2"], ["0.5", "1.5"], ["0.1", "-0.3"]])
@pytest.mark.parametrize("kind", [float, np.float32])
def test_a_code_learned_as_text_is_the_same_as_its_number(name, codes, kind):
    model = fed(MODELS[name](), [({"x": code}, code == codes[0], 1) for code in codes * 100])
    one, many = (
        (model.transform_one, model.transform_many)
        if name == "bins"
        else (model.predict_proba_one, model.predict_proba_many)
    )
    texts = pd.DataFrame({"x": codes})
    assert one({"x": kind(codes[0])}) == one({"x": codes[0]}) != one({"x": codes[1]})
    assert many(texts.astype(kind)).equals(many(texts))


@pytest.mark.parametrize("name", ["naive-bayes", "scorecard"])
@pytest.mark.parametrize("words", [["A", "B"], [True, False]])
def test_one_number_among_words_is_one_more_category(name, words):
    model = fed(MODELS[name](), [({"x": word}, word == words[0], 1) for word in words * 100])
    twin = pickle.loads(pickle.dumps(model))
    model.learn_one({"x": 1.0}, False)
    twin.learn_many(pd.DataFrame({"x": [1.0]}), [False])
    assert model.to_bytes() == twin.to_bytes()
    assert model.predict_proba_one({"x": words[0]})[True] > 0.9


def test_one_number_among_identifiers_does_not_make_them_numeric():
    model = fed(NaiveBayes(), [({"x": f"p{n}@example.org"}, n % 2, 1) for n in range(100)])
    model.learn_one({"x": 0}, 0)
    assert model.predict_proba_one({"x": "ann@example.org"}) == model.predict_proba_one({})


@pytest.mark.parametrize("name", ["naive-bayes", "scorecard"])
def test_a_feature_that_has_only_had_one_word_becomes_numeric(name):
    model = fed(MODELS[name](), [({"x": "n/a" if n < 50 else n / 7}, n % 2, 1) for n in range(100)])
    assert "x" in model.discretizer.cut_points
