import datetime
import decimal
import json
import os
import random
import re
import subprocess
import time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streambin
from streambin.connectors import records

RUN = "--target", "label", "--state", "state", "--to", "out.parquet"


def rows(start, stop):
    numbers = range(start, stop)
    x = [n * 37 % 101 / 4 if n % 9 else None for n in numbers]
    return pa.table(
        {"key": [f"k{n}" for n in numbers], "x": x, "label": [n * 37 % 101 > 40 for n in numbers]}
    )


def expected(table):
    """Return what the rows give one by one, with no file in between."""
    made = []
    streambin.run(table.to_pylist(), made.append, target="label")
    return made


def written():
    return pq.read_table("out.parquet").to_pylist()


def test_types_are_honoured_and_kept(command):
    kept = {
        "digits": pa.array(["1", "2", None]),
        "id": pa.array([2**63 + 1, 2, None], pa.uint64()),
        "day": pa.array([datetime.date(2024, 1, 2), None, datetime.date(1999, 1, 1)]),
        "at": pa.array([1, 10**18, None], pa.timestamp("ns", "UTC")),
        "job": pa.array(["b", None, "a"]).dictionary_encode(),
        "flag": pa.array([True, None, False]),
        "blob": pa.array([b"\xff", b"", None]),
        "tags": pa.array([[1], [], None], pa.list_(pa.int8())),
        "label": pa.array([0, 1, None], pa.int8()),
    }
    binned = {"price": pa.array([decimal.Decimal("1.25"), None, 3]), "small": pa.array([0, 0, 1], pa.int8())}
    pq.write_table(pa.table(kept | binned), "in.parquet")
    command("run", "in.parquet", "--ignore", "id", *RUN)
    made = pq.read_table("out.parquet")
    assert made.select(list(kept)).equals(pq.read_table("in.parquet", columns=list(kept)))
    assert made["price"].to_pylist() == [0, -1, 0]
    model = streambin.load("state")
    assert list(model.cut_points) == ["price", "small"]
    assert [one.mean for one in model.centroids("price")] == [1.25, 3]
    text = command("run", "in.parquet", "--ignore", "id").out.splitlines()
    assert text[1] == f"1,{2**63 + 1},2024-01-02,1970-01-01 00:00:00.000000001Z,b,true,/w==,[1],0,0,0"


@pytest.mark.parametrize("labels", [map(decimal.Decimal, "01"), map(datetime.date.fromordinal, [1, 2])])
def test_other_commands_read_it_whatever_the_labels_type(command, labels):
    pq.write_table(pa.table({"x": range(100), "label": sorted(list(labels) * 50)}), "in.parquet")
    command("run", "in.parquet", *RUN)
    command("recount", "state", "in.parquet")
    assert [one.weight for one in streambin.load("state").bins("x")] == [50, 50]
    assert "camna" in command("compare", "in.parquet", "--target", "label").out


def test_a_pandas_index_is_no_feature(command):
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 9]).to_parquet("in.parquet")
    assert list(streambin.run("in.parquet").model.cut_points) == ["x"]
    command("run", "in.parquet", "--categorical", "auto", "--to", "out.parquet")
    assert [row["__index_level_0__"] for row in written()] == [7, 3, 9]


def test_a_file_is_known_by_its_rows(command, folder):
    pq.write_table(rows(0, 300), "in.parquet")
    command("run", "in.parquet", *RUN)
    pq.write_table(rows(0, 300), "in.parquet", compression="gzip", row_group_size=7)
    assert "nothing new" in command("run", "in.parquet", *RUN).err
    pq.write_table(rows(0, 500), "in.parquet")
    command("run", "in.parquet", *RUN)
    os.rename("in.parquet", "old.parquet")
    assert "is taken for that file" in command("run", "old.parquet", *RUN).err
    pq.write_table(rows(500, 1000).select(["x", "label", "key"]), "in.parquet")
    assert "has new contents" in command("run", "in.parquet", *RUN).err
    assert written() == expected(rows(0, 1000))
    assert sorted(os.listdir(folder)) == ["in.parquet", "old.parquet", "out.parquet", "state", "state.lock"]


def test_a_run_goes_on_from_a_bad_row(command):
    table = rows(0, 200).set_column(2, "label", [["c" if n == 150 else "ab"[n % 2] for n in range(200)]])
    pq.write_table(table, "in.parquet")
    flags = "--classes", "a,b", *RUN
    assert "row 151" in command("run", "in.parquet", *flags, status=1).err
    command("run", "in.parquet", *flags, "--rejects", "bad.jsonl")
    assert [row["key"] for row in written()] == [f"k{n}" for n in range(200) if n != 150]
    with open("bad.jsonl") as file:
        assert [json.loads(json.loads(line)["message"]) for line in file] == table[150:151].to_pylist()


def test_a_folder_of_parts(command, folder):
    for year in 1, 2:
        (folder / f"parts/year={year}").mkdir(parents=True)
        (folder / "parts/_SUCCESS").touch()
        pq.write_table(rows(100 * year - 100, 100 * year), f"parts/year={year}/part.parquet")
        command("run", "parts", "--ignore", "year", *RUN)
    assert written() == [row | {"year": 1 + n // 100} for n, row in enumerate(expected(rows(0, 200)))]
    assert "in the folder" in command("run", "parts", "--to", "parts/out.parquet", status=1).err
    pq.write_table(rows(0, 1).set_column(1, "x", [["text"]]), "parts/year=2/z.parquet")
    assert "has double in 'x', and no type" in command("run", "parts", status=1).err
    pq.write_table(pa.table({"z": [1]}), "parts/year=2/z.parquet")
    assert "z.parquet has other columns" in command("run", "parts", status=1).err


def test_bad_files_and_rows_are_named(command, folder):
    pq.write_table(rows(0, 50), "in.parquet")
    (folder / "cut.parquet").write_bytes((folder / "in.parquet").read_bytes()[:-9])
    assert "cut.parquet cannot be read as Parquet" in command("run", "cut.parquet", status=1).err
    assert "in.parquet, row 3" in command("run", "in.parquet", "--classes", "false", *RUN, status=1).err
    assert len(written()) == 2
    assert next(records("in.parquet")) == {"key": "k0", "x": None, "label": False}


def test_no_file_is_overwritten(command, folder):
    pq.write_table(rows(0, 50), "in.parquet")
    out = folder / "out.parquet"
    for theirs in (folder / "in.parquet").read_bytes(), b"notes":
        out.write_bytes(theirs)
        assert "never overwrites" in command("run", "in.parquet", *RUN, status=1).err
        assert out.read_bytes() == theirs
    out.unlink()
    for _ in range(2):
        command("run", "in.parquet", "--target", "label", "--to", out)
    ours = out.read_bytes()
    assert "other than" in command("run", "in.parquet", "--output", "interval", "--to", out, status=1).err
    assert out.read_bytes() == ours
    command("run", "in.parquet", *RUN)
    assert written() == expected(rows(0, 50))
    pq.write_table(rows(0, 20), "in.parquet")
    assert "holds more" in command("run", "in.parquet", "--target", "label", "--to", out, status=1).err
    out.unlink()
    assert "is gone or empty" in command("run", "in.parquet", *RUN, "--relearn").err
    assert len(written()) == 20


def test_text_sources(command, folder):
    (folder / "in.csv").write_text("x,code,label\n1,007,a\n2,008,b")
    command("run", "in.csv", *RUN)
    (folder / "in.csv").write_text("x,code,label\n1,007,a\n2,008,big\n,009,a\n")
    assert "half written" in command("run", "in.csv", *RUN).err
    assert [list(row.values()) for row in written()] == [[0, "007", "a"], [0, "008", "big"], [-1, "009", "a"]]
    (folder / "none.csv").write_text("a,b\n")
    command("run", "none.csv", "--to", "none.parquet")
    assert list(pd.read_parquet("none.parquet")) == ["a", "b"]


def append_values(command, folder, name, values, *flags, status=0):
    lines = [
        json.dumps({"v": value, "x": n, "label": 1, "file": name}) + "\n" for n, value in enumerate(values)
    ]
    (folder / f"{name}.jsonl").write_text("".join(lines))
    return command("run", f"{name}.jsonl", "--ignore", "v", *RUN, *flags, status=status).err


def test_a_new_column_of_mixed_types_is_text_and_then_takes_anything(command, folder):
    append_values(command, folder, "a", [None])
    append_values(command, folder, "b", [1, "x", {"a": 1}])
    append_values(command, folder, "c", [2.5])
    assert [row["v"] for row in written()] == [None, "1", "x", '{"a":1}', "2.5"]


def test_a_value_that_would_change_the_written_ones_is_a_bad_row(command, folder):
    ids = [2**60 + n for n in range(300)]
    append_values(command, folder, "a", ids)
    later = [2**60 - 1, 7.0, 0.5, "8", 9]
    assert "b.jsonl, row 3: 'v' is double here" in append_values(command, folder, "b", later, status=1)
    assert "rejected 2" in append_values(command, folder, "b", later, "--rejects", "bad")
    assert pq.read_table("out.parquet")["v"].equals(pa.chunked_array([[*ids, 2**60 - 1, 7, 9]]))
    assert streambin.load("state").n_rows == 303


@pytest.mark.parametrize("later", [[0.5, 2**60 + 1], [2**60 + 1, 0.5]])
def test_a_column_widens_while_every_value_stays_exact(command, folder, later):
    append_values(command, folder, "a", [1, 2])
    assert "rejected 1" in append_values(command, folder, "b", later, "--rejects", "bad")
    assert [row["v"] for row in written()] == [1, 2, later[0]]


@pytest.mark.parametrize(
    ("log", "source", "kind"),
    [
        ("_delta_log/0.json", "t", "Delta Lake"),
        ("_delta_log/0.json", "t/data/year=1", "Delta Lake"),
        ("_delta_log/0.json", ".", "Delta Lake"),
        ("metadata/v1.metadata.json", "t", "Iceberg"),
        ("metadata/v1.metadata.json", "t/data", "Iceberg"),
        (".hoodie/hoodie.properties", "t", "Hudi"),
    ],
)
def test_a_table_whose_log_says_which_rows_count_is_refused(command, folder, log, source, kind):
    for name in "data/year=1/part.parquet", log:
        (folder / "t" / name).parent.mkdir(parents=True)
        pq.write_table(rows(0, 5), folder / "t" / name)
    assert f"{kind} table" in command("run", source, status=1).err


def test_a_partition_keeps_its_spelling(command, folder):
    for name in "zip=00501/n=-1/s=a%2Fb", "zip=10001/n=__HIVE_DEFAULT_PARTITION__/s=7":
        (folder / "t" / name).mkdir(parents=True)
        pq.write_table(rows(1, 2), folder / "t" / name / "part.parquet")
    command("run", "t", "--ignore", "n", *RUN)
    made = pq.read_table("out.parquet", columns=["zip", "n", "s"]).to_pydict()
    assert made == {"zip": ["00501", "10001"], "n": [-1, None], "s": ["a/b", "7"]}


# Commits after every batch, and is killed just before the given one of its steps on the disk.
MORTAL = """
import os, signal, sys, pyarrow.compute
from streambin import cli
from streambin.formats import parquet_reader
from streambin.worker.checkpointer import Checkpointer
from streambin.connectors.files import parquet_sink, parquet_source
Checkpointer.due = property(lambda self: 0, lambda self, value: None)
parquet_reader.BATCH_ROWS = 64
def mortal(step):
    def call(*args):
        global left
        if (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return step(*args)
    return call
os.fsync, os.replace, os.remove = map(mortal, (os.fsync, os.replace, os.remove))
for line in sys.stdin:
    if not (child := os.fork()):
        left = int(line)
        os._exit(cli.main(sys.argv[1:]))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.long)])
def test_a_kill_at_every_step(spawn, folder, stride):
    runner = spawn("run", "in.parquet", *RUN, code=MORTAL, stderr=subprocess.DEVNULL, text=True)

    def run(step):
        print(step, file=runner.stdin, flush=True)
        return int(runner.stdout.readline())

    whole = expected(rows(0, 200))
    for step in range(1, 100, stride):
        for path in folder.iterdir():
            path.unlink()
        statuses = set()
        for count in 100, 200:
            pq.write_table(rows(0, count), "in.parquet")
            statuses.add(run(step))
            if os.path.exists("out.parquet"):
                assert written() in (whole[:100], whole)
            assert run(0) == 0
            assert written() == whole[:count]
            assert [name for name in os.listdir() if "out" in name] == ["out.parquet"]
        if statuses == {0}:
            break
    assert 10 < step < 99


OFTEN = """
import sys
from streambin import cli
from streambin.formats import parquet_reader
from streambin.snapshots.state_file import FileStore
parquet_reader.BATCH_ROWS, FileStore.interval = 100, 0
sys.exit(cli.main(sys.argv[1:]))
"""


@pytest.mark.long
def test_kills_at_random_moments(spawn, folder):
    table, rng, kills = rows(0, 40_000), random.Random(0), 0
    pq.write_table(table, "in.parquet")
    for _ in range(3):
        before = os.stat("state").st_mtime_ns if os.path.exists("state") else None
        process = spawn("run", "in.parquet", *RUN, code=OFTEN)
        while process.poll() is None and (
            not os.path.exists("state") or os.stat("state").st_mtime_ns == before
        ):
            time.sleep(0.005)
        time.sleep(rng.random() / 20)
        process.kill()
        kills += process.wait() != 0
    assert kills
    assert spawn("run", "in.parquet", *RUN).wait() == 0
    assert pd.read_parquet("out.parquet").to_dict("records") == expected(table)


def test_a_missing_extra_says_what_to_install(spawn):
    code = """
import sys
sys.modules.update(pyarrow=None, openpyxl=None)
from streambin import cli
for command in sys.argv[1:]:
    cli.main(["run", *command.split()])
"""
    said = spawn("in.parquet", "in.csv --to out.parquet", "in.xlsx", code=code, text=True).communicate()[1]
    assert re.findall(r"pip install '\.\[(\w+)]'", said) == ["parquet", "parquet", "excel"]


@pytest.mark.long
def test_a_run_loads_no_pandas(spawn):
    """Arrow imports it at the least excuse, and that takes longer than binning a million rows."""
    pq.write_table(rows(0, 100), "in.parquet")
    code = "import sys, streambin.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    loaded = spawn("run", "in.parquet", *RUN, code=code, text=True).communicate()[0].split()
    assert len(written()) == 100
    assert not {"pandas", "pyarrow.dataset"} & set(loaded)
