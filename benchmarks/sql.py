"""What the exported SQL of bins by group costs each engine, beside a plain CASE of the pooled bins.

Times are the processor time of this process and of the servers that it starts. The cost of a query is
split into what it takes before the first row, and what each further row takes.

    python benchmarks/sql.py [--engines sqlite,duckdb,postgres,spark] [--rows 400000]
"""

import argparse
import contextlib
import os
import pathlib
import sys
import tempfile

import numpy as np
import psutil
import pyarrow as pa

import streambin

TESTS = pathlib.Path(__file__).parents[1] / "tests"
sys.path += [str(TESTS / "reports"), str(TESTS / "spark")]
import engines  # noqa: E402

GROUPS = 1_000, 10_000
FEW = 100  # rows


def rows(groups, n):
    rng = np.random.default_rng(groups)
    units = rng.permutation(np.arange(n) % groups)
    return pa.table({"device": [f"pump-{unit}" for unit in units], "x": units % 50 + rng.normal(size=n)})


def learned(groups, by):
    model = streambin.Discretizer("quantile", max_bins=3, output="ordinal", by=by, features=["x"])
    model.learn_many(rows(groups, 64 * groups))
    return model


def seconds():
    me = psutil.Process()
    total = 0.0
    for process in me, *me.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


class Spark:
    def __init__(self, session):
        self.session = session

    def load(self, table):
        self.session.createDataFrame(table).coalesce(1).localCheckpoint().createOrReplaceTempView("t")

    def query(self, sql):
        return None, self.session.sql(sql).collect()


@contextlib.contextmanager
def started(name):
    if name != "spark":
        with getattr(engines, name)() as connection:
            yield engines.Engine(name, connection)
        return
    import spark_cluster

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= spark_cluster.environment(folder)
        with spark_cluster.start(folder, {"spark.executor.extraJavaOptions": ""}, executors=1) as session:
            yield Spark(session)


def cost(engine, expression, expected):
    """Return the least time of three runs, each of which must give the bins that Python gives."""
    times = []
    for _ in range(3):
        start = seconds()
        _, found = engine.query(f"SELECT sum({expression}) FROM t")
        times.append(seconds() - start)
        assert found[0][0] == expected
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", default="sqlite,duckdb,postgres,spark")
    parser.add_argument("--rows", type=int, default=400_000)
    args = parser.parse_args()
    models = {groups: [learned(groups, by) for by in ("device", None)] for groups in GROUPS}
    print(
        "| Engine | Groups | SQL | Before the first row | A row | A row, pooled |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in args.engines.split(","):
        with started(name) as engine:
            for groups, pair in models.items():
                each, times = [model.to_sql(name)["x"] for model in pair], []
                for n in FEW, args.rows:
                    engine.load(table := rows(groups, n))
                    sums = (np.sum(model.transform_many(table)["x"]) for model in pair)
                    times.append([cost(engine, *one) for one in zip(each, sums, strict=True)])
                grouped, pooled = np.subtract(times[1], times[0]) / (args.rows - FEW) * 1e6
                figures = (
                    f"{len(each[0]) / 1e6:.1f} MB | {times[0][0]:.2f} s | {grouped:.2f} µs | {pooled:.2f} µs"
                )
                print(f"| {name} | {groups:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
