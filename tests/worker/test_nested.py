"""Nested messages are binned as their flat twins are, and keep their shape."""

import copy
import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin import Discretizer, Rule, cli
from streambin.connectors import records
from streambin.errors import RecordError, StreambinError


def make_rows(count):
    inner = [{"temp": n * 7 % 10, "at": {"x": n * 3 % 7 / 2, "town": "ab"[n % 2]}} for n in range(count)]
    return [{"s": one, "y": {"hot": one["temp"] > 4}} for one in inner]


def flat(node, above=""):
    out = {}
    for key, value in node.items():
        out |= flat(value, f"{above}{key}.") if isinstance(value, dict) else {above + key: value}
    return out


def skeleton(node):
    return [(key, skeleton(value)) for key, value in node.items()] if isinstance(node, dict) else None


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def run(rows, **more):
    outputs = []
    return outputs, streambin.run(rows, outputs.append, **{"nested": True} | more).model


LEAVES = {"n": st.one_of(st.floats(-5, 5), st.none()), "a.b": st.integers(0, 9), "w": st.sampled_from("xyz")}
TREES = st.recursive(
    st.fixed_dictionaries({}, optional=LEAVES | {"l": st.lists(st.integers(0, 3), max_size=2)}),
    lambda inner: st.fixed_dictionaries({}, optional=LEAVES | {"p": inner, "q.r": inner, "": inner}),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.lists(TREES, min_size=1, max_size=30), st.sampled_from(["id", "interval", "onehot"]))
def test_any_shape_is_binned_as_its_flat_twin(rows, output):
    rows = [*rows, {"n": 1.0}]  # A run must have something to bin.
    before = copy.deepcopy(rows)
    outputs, model = run(rows, discretizer=Discretizer("quantile", output=output))
    twins, twin = run(list(map(flat, rows)), discretizer=Discretizer("quantile", output=output), nested=False)
    assert rows == before
    assert list(map(flat, outputs)) == twins
    assert model.to_bytes() == twin.to_bytes()
    assert output == "onehot" or list(map(skeleton, outputs)) == list(map(skeleton, rows))


def test_roles_and_rules_take_paths():
    rules = [Rule("s.at.x", cuts=[1]), Rule("s.at.town", categorical=True)]
    model = Discretizer(rules=rules, output="interval")
    outputs, _ = run(make_rows(200), target="y.hot", discretizer=model)
    assert model.cut_points == {"s.at.x": (1,), "s.temp": (4.5,)}
    assert outputs[-1]["s"] == {"temp": "(-inf, 4.5]", "at": {"x": "(-inf, 1.0]", "town": "{'a', 'b'}"}}
    chosen = Discretizer(features=["s.temp"])
    for more in ({"ignore": ["s.at.x"]}, {"ignore": ["S.at"]}, {"discretizer": chosen}):
        outputs, model = run(make_rows(200), target="y.hot", **more)
        assert model.cut_points == {"s.temp": (4.5,)}
        assert [out["s"]["at"] for out in outputs] == [row["s"]["at"] for row in make_rows(200)]


@pytest.mark.parametrize("as_parquet", [False, True])
def test_an_ignored_object_may_hold_the_key_the_time_and_the_target(tmp_path, as_parquet):
    rows = [{"meta": {"id": n, "at": {"s": 60 * n}, "hot": None, "v": 2}, "x": n % 10} for n in range(50)]
    labels = [{"meta": {"id": n, "at": None, "hot": n % 10 > 4, "v": 2}, "x": None} for n in range(50)]
    source, outputs = rows + labels, []
    if as_parquet:
        pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
        parquet.write_table(pa.Table.from_pylist(source), source := tmp_path / "in.parquet")
    job = {"nested": True, "ignore": ["meta"], "key": "meta.id", "target": "meta.hot", "wait": "39m"}
    result = streambin.run(source, outputs.append, discretizer=Discretizer(time="meta.at.s"), **job)
    assert (result.labels.matched, result.labels.late, result.model.cut_points) == (40, 10, {"x": (4.5,)})
    assert [out | {"x": 0} for out in outputs] == [row | {"x": 0} for row in rows]


def test_the_last_part_of_a_path_is_answered_with_the_path(caplog):
    streambin.run([{"payment": {"id": "a", "x": 1}}], nested=True, key="id", target="y")
    assert "did you mean 'payment.id'?" in caplog.text


def test_frozen_bins_of_paths_ask_for_the_flag(caplog):
    model = run(make_rows(50), target="y.hot", ignore=["s.temp"])[1]
    caplog.clear()
    streambin.run(make_rows(5), discretizer=model, frozen=True)
    assert [text.split()[1] for text in caplog.messages if "pass nested=True" in text] == ["'s'"]


def test_a_misspelt_path_to_ignore_is_noticed_in_a_stream(caplog):
    run(make_rows(5), target="y.hot", ignore=["s.tmp"])
    assert "column 's.temp' is not the 's.tmp'" in caplog.text


def test_fields_of_one_object_are_not_alike_for_that(caplog):
    streambin.run([{"transaction": {"sum": 1}}], nested=True, ignore=["transaction.by"])
    assert "is not the" not in caplog.text


def test_one_hot_fields_stay_in_their_object():
    outputs, _ = run([{"a": {"b=c": 1.5, "t": "x"}}], discretizer=Discretizer(output="onehot"))
    assert outputs == [{"a": {"t": "x", "b=c=0": 1}}]


def test_a_null_object_is_no_missing_number_however_the_run_is_cut(tmp_path):
    rows = [{"s": {"x": 1.5}}, {"s": None}, {"s": {"x": None}}, {"s": {}}, {"s": None}]
    whole, model = run(rows)
    assert whole == [{"s": {"x": 0}}, {"s": None}, {"s": {"x": -1}}, {"s": {}}, {"s": None}]
    assert list(model.cut_points) == ["s.x"]
    assert [run([row], state=tmp_path / "state", nested=row is rows[0])[0][0] for row in rows] == whole
    assert run(write(tmp_path / "in.jsonl", rows[1:]))[0] == whole[1:]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_table_has_a_column_for_each_path(tmp_path, name):
    parquet = pytest.importorskip("pyarrow.parquet")
    rows = [{"s": None, "y": {"hot": True}}, *make_rows(50)]
    source, to = write(tmp_path / "in.jsonl", rows), tmp_path / name
    streambin.run(source, to, nested=True, target="y.hot")
    expected = [flat(out) for out in run(source, target="y.hot")[0][1:]]
    if name == "out.csv":
        expected = [{path: str(value).lower() for path, value in row.items()} for row in expected]
        assert list(csv.DictReader(to.read_text().splitlines()))[1:] == expected
    else:
        assert parquet.read_table(to).to_pylist()[1:] == expected


def test_the_structures_of_parquet_are_objects(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rows = [*make_rows(50), {"s": None, "y": {"hot": True}}]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    expected = run(rows, target="y.hot")[0]
    assert run(tmp_path / "in.parquet", target="y.hot")[0] == expected
    streambin.run(tmp_path / "in.parquet", tmp_path / "out.parquet", nested=True, target="y.hot")
    assert parquet.read_table(tmp_path / "out.parquet").to_pylist()[:-1] == list(map(flat, expected[:-1]))


def deep(levels):
    return {"k": deep(levels - 1) if levels > 1 else 1.5}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"a.b": 1, "a": {"b": 2}}, "two fields have the path 'a.b'"),
        (deep(33), "nesting limit of 32"),
        ({"k" * 100_000: dict.fromkeys(map(str, range(100)), "")}, "paths are past the limit"),
        ({"s": {"temp": "hot", "new": 1}}, "column 's.temp' holds 'hot'"),
    ],
)
def test_a_bad_message_is_set_aside_as_it_came(row, problem):
    dead = []
    outputs, model = run([*make_rows(30), deep(32), row], rejects=dead.append)
    assert (len(outputs), len(model.cut_points), json.loads(dead[0]["message"])) == (31, 3, row)
    assert problem in dead[0]["reason"]


def test_an_object_is_not_overwritten_by_an_added_field():
    with pytest.raises(RecordError, match="'streambin_version' has the name"):
        run([{"streambin_version": {"a": 1}}], history=lambda _: None)


def test_the_flag_is_advised_and_remembered(tmp_path, capfd):
    source, state = write(tmp_path / "in.jsonl", make_rows(100)), str(tmp_path / "state")
    with pytest.raises(StreambinError, match="is a path into an object: pass nested=True"):
        streambin.run(source, target="y.hot")
    assert cli.main(["run", source]) == 1
    assert "to bin them, pass --nested" in capfd.readouterr().err
    assert cli.main(["run", source, "--nested", "--target", "Y.hot", "--state", state]) == 0
    for command in ("recount", "check"):
        assert cli.main([command, state, source]) == 0
    assert [one.weight for one in streambin.load(state).bins("s.temp")] == [50, 50]
    capfd.readouterr()
    assert cli.main(["run", source, "--state", state, "--frozen", "--output", "interval"]) == 0
    assert json.loads(capfd.readouterr().out.splitlines()[1])["s"]["temp"] == "(4.5, inf)"


def test_records_are_flat():
    assert list(records(make_rows(3), nested=True)) == list(map(flat, make_rows(3)))


def test_the_time_may_be_a_path(caplog):
    rows = [{"s": {"x": n % 7, "at": 1_760_000_000 + 60 * n}} for n in range(100)]
    outputs, model = run(
        rows, discretizer=Discretizer("quantile", halflife="10m", time="s.at"), keep_raw=True
    )
    twin = Discretizer("quantile", halflife="10m", time="s.at", keep_raw=True)
    for row, output in zip(rows, outputs, strict=True):
        assert flat(output) == twin.transform_one(flat(row))
        twin.learn_one(flat(row))
    assert (model.to_bytes(), caplog.messages) == (twin.to_bytes(), [])
