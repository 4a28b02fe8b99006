import contextlib
import sqlite3

import pytest

from streambin import Discretizer, NaiveBayes, Rule

LONG = "x" * 63
ROWS = [{"age": n % 50, "jöb": "ab"[n % 50 > 30], LONG: 1.0} for n in range(200)]


@pytest.fixture
def model(folder):
    model = Discretizer(rules=[Rule(categorical="auto")])
    for row in ROWS:
        model.learn_one(row, row["age"] > 20)
    model.save("model.bin")
    NaiveBayes(model).save("bayes.bin")
    Discretizer().save("empty.bin")
    return model


@pytest.mark.parametrize("state", ["model.bin", "bayes.bin"])
def test_the_query_runs_on_a_table_in_a_schema(command, model, state):
    flags = ["--table", 'main."loans.2024"', "--keep", "id", "--features", "jöb,age", "--output", "woe"]
    query = command("export", state, "--sql", "sqlite", *flags).out
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute('CREATE TABLE "loans.2024" (id INTEGER PRIMARY KEY, age, jöb)')
        db.executemany('INSERT INTO "loans.2024" VALUES (NULL, :age, :jöb)', ROWS)
        found = db.execute(query).fetchall()
    model.output = "woe"
    assert found == [(n, row["jöb"], row["age"]) for n, row in enumerate(map(model.transform_one, ROWS), 1)]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("model.bin --sql oracle --table t", 2, "invalid choice"),
        ("model.bin --sql duckdb --table a..b", 2, "must be NAME or SCHEMA.NAME"),
        ("model.bin --sql duckdb --table t --features aeg", 1, "did you mean 'age'"),
        ("model.bin --sql duckdb --table t --keep AGE", 1, "'AGE' and 'age', which are one name"),
        ("model.bin --sql postgres --table t --output onehot", 1, "which are one name"),
        ("empty.bin --sql spark --table t", 1, "no feature has been learned"),
    ],
)
@pytest.mark.usefixtures("model")
def test_what_cannot_be_exported_is_refused(command, arguments, status, message):
    done = command("export", *arguments.split(), status=status)
    assert message in done.err
    assert not done.out
