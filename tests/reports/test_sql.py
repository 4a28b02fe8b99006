"""The SQL on SQLite, DuckDB and PostgreSQL. The tests of Spark run the same cases."""

import itertools
import os

import engines
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sql_cases import (
    BY_GROUP,
    around,
    assert_agrees,
    awkward_names,
    edited_bins,
    every_type,
    many_bins,
    many_categories,
    named_bins,
    retyped,
    table_of,
    typed_numbers,
)
from support import long

from streambin import Discretizer, Rule
from streambin.core.settings import OUTPUTS
from streambin.estimators.discretizer import view_of
from streambin.reports import dialects, sql


@pytest.fixture(scope="module", params=engines.ALL)
def engine(request):
    with getattr(engines, request.param)() as connection:
        yield engines.Engine(request.param, connection)


def check(engine, model, table):
    engine.load(table)
    has_float32 = engine.dialect != "sqlite"
    view, each = view_of(model), model.to_sql(dialect=engine.dialect)
    _, rows = engine.query(f'SELECT "row", {", ".join(each.values())} FROM t')
    assert_agrees(model, table, ["row", *each], rows, one_column=True, has_float32=has_float32)
    whole = sql.select(view, dialects.named(engine.dialect), ["t"], view.features(), ["row"])
    assert_agrees(model, table, *engine.query(whole), has_float32=has_float32)


@pytest.mark.parametrize(
    ("case", "output"),
    [
        *((every_type, output) for output in OUTPUTS),
        (awkward_names, "id"),
        (awkward_names, "onehot"),
        (named_bins, "interval"),
        (named_bins, "ordinal"),
        *itertools.product([edited_bins], ["onehot", "woe", "centroid-filled"]),
        (many_bins, "ordinal"),
        pytest.param(many_bins, "centroid", marks=pytest.mark.long),
        (many_categories, "id"),
        *itertools.product([retyped, typed_numbers], ["id", "onehot"]),
        *BY_GROUP[::3],
        *(long(*one) for i, one in enumerate(BY_GROUP) if i % 3),
    ],
)
def test_an_engine_agrees_with_transform(engine, case, output):
    check(engine, *case(output))


@pytest.mark.long
@settings(max_examples=25 if os.environ.get("CI") else 10)
@given(
    st.sets(st.floats(allow_nan=False, allow_infinity=False), max_size=15).map(sorted),
    st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("'\\$")), min_size=1),
)
def test_any_cut_points_and_categories(engine, cuts, texts):
    model = Discretizer(output="interval", rules=[Rule("x", cuts=cuts), Rule("c", categorical=True)])
    table = table_of({"x": (around(cuts), pa.float64()), "c": (texts, pa.string())})
    model.learn_many(table.drop_columns("row")[::2])
    model.refresh()
    check(engine, model, table)


def test_a_numeric_target_and_an_identifier(engine):
    table = pa.table({"row": range(300), "x": range(300), "shop": [*"abc"] * 100})
    model = Discretizer("variance", output="mean", rules=[Rule(categorical="auto")])
    for i, row in enumerate(table.drop_columns("row").to_pylist()):
        model.learn_one(row | {"key": f"k{i}"}, i // 100 / 3 + (row["shop"] == "a"))
    assert list(model.to_sql(engine.dialect)) == ["shop", "x"]
    check(engine, model, table)


def test_numbers_among_text_are_matched_as_text_and_a_nul_is_no_obstacle(engine):
    model = Discretizer(rules=[Rule(categorical=True)])
    for value in [7, "A", "a\0b"] * 30:
        model.learn_one({"c": value}, value == "A")
    engine.load(pa.table({"c": ["7", "A", "a", *["a\0b"] * (engine.dialect != "postgres")]}))
    _, rows = engine.query(f"SELECT {model.to_sql(engine.dialect)['c']} FROM t")
    assert rows == [(model.transform_one({"c": value})["c"],) for value in [7, "A", "a", "a\0b"][: len(rows)]]


@pytest.mark.parametrize("kind", ["CHAR(4)", "VARCHAR(4)"])
@pytest.mark.parametrize(
    "learned", [["A   ", "7   ", "    ", "FULL"], ["A", "A   ", "7", "7   ", "    ", "FULL"]]
)
def test_padded_text_is_matched_as_a_driver_gives_it(engine, kind, learned):
    model = Discretizer(rules=[Rule("c", categorical=True)])
    for n in range(600):
        model.learn_one({"c": learned[n % len(learned)]}, n % len(learned))
    assert len({model.transform_one({"c": text})["c"] for text in learned}) == len(learned)
    run = engine.connection.execute
    run("DROP TABLE IF EXISTS t")
    run(f"CREATE TABLE t (c {kind})")
    run("INSERT INTO t VALUES ('A'), ('A   '), ('7'), ('    '), ('FULL'), ('new'), (NULL)")
    _, rows = engine.query(f"SELECT c, {model.to_sql(dialect=engine.dialect)['c']} FROM t")
    assert [found for _, found in rows] == [model.transform_one({"c": text})["c"] for text, _ in rows]


def test_an_absent_column_is_an_error_and_never_a_text(engine):
    model, _ = many_bins("id")
    engine.load(pa.table({"other": [1.0]}))
    with pytest.raises(Exception, match=r'no such column: x|column "x" (not found|does not exist)'):
        engine.query(f"SELECT {model.to_sql(engine.dialect)['x']} FROM t")


def test_a_csv_file_as_sqlite_imports_it():
    model = Discretizer(output="ordinal", rules=[Rule(cuts=[-1, 9.5], special=0)])
    model.learn_one({"x": 1})
    with engines.sqlite() as connection:
        engine = engines.Engine("sqlite", connection)
        engine.load(pa.table({"x": ["-3", "2.50", "10", "0", "", "NA"]}))
        _, rows = engine.query(f"SELECT {model.to_sql('sqlite')['x']} FROM t")
    assert [code for (code,) in rows] == [0, 1, 2, -2, -1, -1]


@pytest.mark.parametrize("dialect", dialects.DIALECTS)
def test_a_feature_is_one_plain_case_and_its_type_is_tested_apart(dialect):
    model, _ = every_type("ordinal")
    view = view_of(model)
    bins, reading = sql.select(view, dialects.named(dialect), ["t"], view.features()).split("\nFROM (")
    assert bins.count("CASE") == len(view.features())
    assert "typeof" not in bins
    assert "typeof" in reading
    for expression in model.to_sql(dialect).values():
        assert not [line for line in expression.splitlines() if "<=" in line and "typeof" in line]


def test_an_unknown_dialect_is_refused():
    with pytest.raises(ValueError, match="must be one of sqlite, duckdb, postgres, spark, not 'oracle'"):
        Discretizer().to_sql("oracle")
