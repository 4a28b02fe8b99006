"""`show`, `check` and `export` of a state with groups, and the same reports in Python."""

import csv
import functools
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from support import long

import streambin
from streambin import Discretizer, Rule
from streambin.connectors import published

N = 24
HOT, WIDE, STUCK, SILENT, YOUNG = 3, 4, 5, 6, "<new>"
BANDS = Rule(quantiles=[0.1, 0.9], names=["low", "normal", "high"])


def readings(each, seed, moved=(), n=N):
    """Return rows of devices that differ much in level, and of which a few are odd."""
    rng = np.random.default_rng(seed)
    units = np.tile(np.arange(n), each)
    levels = np.where(units == HOT, 500, 5.0 * (units % N))
    scales = np.select([units == WIDE, units == STUCK], [40, 0], 1)
    temp = levels + scales * rng.normal(size=len(units)) + 2 * np.isin(units, moved)
    return pd.DataFrame({"device": units.astype(object), "temp": temp})


@functools.cache
def snapshot():
    rows = readings(400, 0)
    model = Discretizer(by="device", output="interval", rules=[BANDS], max_groups=N + 1)
    model.learn_many(rows[(rows.device != SILENT) | (rows.index < 300 * N)])
    for key in YOUNG, YOUNG, None:
        model.learn_one({"device": key, "temp": 1.0})
    with pytest.warns(UserWarning, match="raise that limit"):
        model.learn_one({"device": "one too many", "temp": 1.0})
    return model.to_bytes()


@pytest.fixture
def fleet(folder):
    (folder / "s").write_bytes(snapshot())
    return streambin.load("s")


def test_the_summary_counts_the_groups_and_names_the_odd_ones(command, fleet):
    found = json.loads(command("show", "s", "--json").out)
    counts = [
        found[key] for key in ("n_groups", "n_young", "n_silent", "rows_without_key", "rows_past_limit")
    ]
    assert counts == [N + 1, 1, 1, 1, 1]
    cuts = {key: list(fleet.group(key).cut_points["temp"]) for key in fleet.groups}
    assert {one["key"]: one["cut_points"]["temp"] for one in found["groups"]} == cuts
    (feature,) = found["features"]
    assert "cut_points" not in feature
    reasons = {one["key"]: one["reason"] for one in feature["outliers"]}
    assert reasons == {HOT: "high values", WIDE: "a wide range", STUCK: "nearly one value"}
    highs = [cuts[key][1] for key in range(N)]
    assert (feature["spread"][1]["least"], feature["spread"][1]["greatest"]) == (min(highs), max(highs))

    text = command("show", "s").out
    assert text.strip() == repr(fleet.table())
    for words in f"1 group ({YOUNG})", f"1 group ({SILENT})", "PAST THE LIMIT: 1 row", "normal | high":
        assert words in text
    assert "pooled bins, learned from all groups" in text
    assert "&lt;new&gt;" in fleet._repr_html_()
    assert YOUNG not in fleet._repr_html_()


def test_the_table_has_the_bins_that_each_group_gets(command, fleet):
    table = pd.DataFrame(fleet.table()).query("kind == 'interval'")
    for key in fleet.groups:
        own = table[table.group == key]
        assert tuple(own.high[:-1]) == fleet.group(key).cut_points["temp"]
        assert own.name.tolist() == ["low", "normal", "high"]
        assert own.pooled.all() == own.weight.isna().all() == (key == YOUNG)
    assert table[table.group == 0].weight.sum() == pytest.approx(400)
    for _ in range(2):  # the second replaces the first
        command("show", "s", "--to", "bins.csv")
    with open("bins.csv", encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == len(fleet.table())


@pytest.mark.parametrize("typed", ["7", " 7.0", '"7"'])
def test_one_group(command, fleet, typed):
    found = json.loads(command("show", "s", "--group", typed, "--json").out)
    assert found["group"] == {"key": 7, "n_rows": 400, "young": [], "silent": False}
    assert tuple(found["features"][0]["cut_points"]) == fleet.group(7).cut_points["temp"]
    assert [one["name"] for one in found["features"][0]["bins"]] == ["low", "normal", "high"]


def test_a_young_group_says_that_its_bins_are_pooled(command, fleet):
    text = command("show", "s", "--group", "<NEW>").out
    assert text.startswith("group <new>: 2 rows")
    assert "temp (pooled)" in text
    assert "did you mean '<new>'" in command("show", "s", "--group", "<nw>", status=1).err
    assert "too few rows" in command("show", "s", "--group", YOUNG, "--against", "s", status=1).err


@pytest.mark.parametrize("typed", ['"a,b",7', '["a,b", 7]', '"A,B", 7'])
def test_a_key_of_several_fields(command, typed):
    model = Discretizer("quantile", by=["site", "unit"])
    model.learn_many(pd.DataFrame({"site": ["a,b", "a"], "unit": 7, "x": 1.0}))
    model.save("s")
    assert command("show", "s", "--group", typed).out.startswith('group "a,b",7: 1 row')
    assert "a value of each of 'site', 'unit'" in command("show", "s", "--group", "a", status=1).err
    assert {"group_site", "group_unit"} <= model.table()[0].keys()


def test_a_state_without_groups_has_none_to_show(command, fleet):
    fleet.group(7).save("plain")
    assert "has no groups" in command("show", "plain", "--group", "7", status=1).err
    assert "compare one group at a time" in command("show", "s", "--against", "plain", status=1).err
    command("show", "s", "--against", "plain", "--group", "7", "--max-psi", "0.01")


def test_check_judges_each_row_by_its_own_group(command, fleet):
    rows = readings(150, 1, moved=[9, 11], n=N + 1).query("device != 0")
    rows.to_csv("new.csv", index=False)
    found = json.loads(command("check", "s", "new.csv", "--json").out)
    (feature,) = found["features"]
    assert {one["key"] for one in feature["groups"][:2]} == {9, 11}
    assert (feature["n_shifted"], found["rows_of_unknown"], found["absent_groups"]) == (2, 150, [0, YOUNG])
    given = fleet.transform_many(rows[rows.device != N]).temp.value_counts().to_dict()
    assert {one["bin"]: one["count_now"] for one in feature["bins"]} == {
        name: given.get(name, 0) for name in (*BANDS.names, "missing")
    }
    assert "shifted most" in command("check", "s", "new.csv").out
    alone = json.loads(command("check", "s", "new.csv", "--group", "9", "--json").out)
    assert alone["n_rows"] == 150
    assert alone["features"][0]["psi"] == pytest.approx(
        next(g["psi"] for g in feature["groups"] if g["key"] == 9)
    )
    assert "no row is of the group" in command("check", "s", "new.csv", "--group", "0", status=1).err


@pytest.mark.parametrize(
    ("each", "moved", "status"), [(40, [], 0), (100, [9], 3), long(4, [], 0), long(4, list(range(N)), 3)]
)
def test_max_psi_sees_one_group_or_all_but_not_chance(fleet, each, moved, status):
    readings(each, 2, moved).to_csv("new.csv", index=False)
    assert streambin.cli.main(["check", "s", "new.csv", "--max-psi", "0.25"]) == status


def test_against_an_older_state(command, fleet):
    older = streambin.load("s")
    fleet.drop(groups=[0])
    fleet.learn_many(readings(200, 3, moved=[9]).query("device != 0"))
    fleet.save("newer")
    found = json.loads(command("show", "newer", "--against", "s", "--json").out)
    assert (found["continued"], found["gone_groups"]) == (True, [0])
    assert [one["group"] for one in fleet.table(against=older) if one["shifted"]] == [9]
    assert command("show", "newer", "--against", "s", "--group", "9").out.startswith("group 9: 600 rows")


@pytest.mark.long
def test_pictures(command, fleet, folder):
    readings(50, 1).to_csv("new.csv", index=False)
    for args, words in [
        (["show", "s"], "24 groups with own bins, 1 with pooled bins"),
        (["show", "s", "--group", YOUNG], "pooled over all groups"),
        (["check", "s", "new.csv"], "0 of 24 groups shifted"),
    ]:
        command(*args, "--plot", "p.svg")
        assert words in (folder / "p.svg").read_text()
    dots = fleet.plot().axes[0].lines[1].get_ydata()
    assert sorted(dots) == sorted(cut for key in range(N) for cut in fleet.group(key).cut_points["temp"])


def test_a_published_model_is_shown_and_exported(command, fleet):
    publisher = published.Publisher("published")
    publisher.open()
    version = publisher.publish(fleet)
    publisher.close()
    assert f"published version {version}" in command("show", "published").err
    query = command("export", "published", "--sql", "sqlite", "--table", "t", "--keep", "device").out
    rows = readings(5, 4, n=N + 1).astype({"device": int})
    database = sqlite3.connect(":memory:")
    rows.to_sql("t", database)
    found = pd.read_sql(query, database)
    database.close()
    assert found.temp.tolist() == fleet.transform_many(rows).temp.tolist()
