"""`--by`: reading a row's group from any source, and holding a job with groups against its state."""

import collections
import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fleets import LEVELS, readings

import streambin
from streambin import Discretizer, Rule
from streambin.errors import StreambinError

FLAGS = ["--by", "device", "--ignore", "n", "--quantiles", "0.05,0.95", "--names", "low,normal,high"]


def write(path, rows):
    if path.suffix == ".jsonl":  # As many writers do, it leaves out a null device.
        rows = [{k: v for k, v in row.items() if v is not None or k != "device"} for row in rows]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        rows = [row | {"device": row["device"] and str(row["device"])} for row in rows]
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        with open(path, "w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path.name


def outputs(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_every_format_gives_the_groups_and_bins_that_python_gives(command, folder, format):
    rows = readings(1500)
    err = command(
        "run", write(folder / f"in.{format}", rows), *FLAGS, "--to", "out.jsonl", "--state", "s"
    ).err
    library = Discretizer(by="device", output="interval", rules=[Rule(**LEVELS)])
    for row, output in zip(rows, outputs(folder / "out.jsonl"), strict=True):
        x = {name: row[name] for name in ("device", "load", "heat")}
        expected = library.transform_one(x)
        assert (output["load"], output["heat"]) == (expected["load"], expected["heat"])
        assert str(output.get("device") or "") == str(row["device"] or "")
        library.learn_one(x)
    model = streambin.load("s")
    assert model.groups == library.groups
    assert set(model.groups) == {7, "007", "pump, 1", "NA", "a@example.com"}
    assert all(model.group(key).bins("load") == library.group(key).bins("load") for key in model.groups)
    assert "5 groups by device" in err
    assert f"{sum(row['device'] is None for row in rows)} rows of no group" in err
    assert "camna" not in err


@pytest.mark.parametrize(
    "more", [[], ["--keep-raw"], ["--output", "onehot"], ["--categorical", "auto"]], ids=str
)
def test_the_field_passes_through_as_it_came(command, folder, more):
    spelt = ["7", "7.0", "007", "8"]
    rows = [{"Unit": spelt[n % 4], "load": n % 11 + 0.5} for n in range(400)]
    flags = ["--by", "unit", "--method", "quantile", "--state", "s", "--to", "out.csv"]
    command("run", write(folder / "in.csv", rows), *flags, *more)
    with open("out.csv", newline="") as file:
        found = list(csv.DictReader(file))
    assert [row["Unit"] for row in found] == [row["Unit"] for row in rows]
    assert [name for name in found[0] if "unit" in name.lower()] == ["Unit"]
    assert streambin.load("s").groups == [7, "007", 8]


def test_several_fields_and_paths_from_a_jobs_file(command, folder):
    rows = [{"meta": {"site": "ab"[n % 2], "unit": n % 3, "v": 2}, "load": n % 13} for n in range(60)]
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "job.toml").write_text(
        'by = ["meta.site", "meta.unit"]\nmax-groups = 4\nquantiles = [0.5]\nnames = ["low", "high"]\n'
    )
    job = ["run", "in.jsonl", "--config", "job.toml", "--to", "out.jsonl", "--state", "s"]
    assert "pass --nested" in command(*job, status=1).err
    err = command(*job, "--nested", "--ignore", "meta").err
    assert [row["meta"] for row in outputs(folder / "out.jsonl")] == [row["meta"] for row in rows]
    assert streambin.load("s").groups == [("a", 0), ("b", 1), ("a", 2), ("b", 0)]
    assert "20 rows got those bins, since --max-groups was reached" in err
    command("edit", "s", "--drop-group", "b, 1")
    assert streambin.load("s").groups == [("a", 0), ("a", 2), ("b", 0)]
    assert "no group 'b,1'" in command("edit", "s", "--drop-group", "b,1", status=1).err
    assert "names the group" in command("edit", "s", "--drop-feature", "meta.site", status=1).err


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_file_without_the_column_is_refused_before_any_output(command, folder, format):
    name = write(folder / f"in.{format}", readings(50))
    err = command("run", name, "--by", "devise", "--to", "out.jsonl", "--state", "s", status=1).err
    assert "--by: there is no column 'devise'; did you mean 'device'?" in err
    command("run", name, *FLAGS, "--to", "other.jsonl", "--state", "s")
    lacking = write(folder / f"later.{format}".replace("parquet", "csv"), [{"n": 1, "load": 2, "heat": 3}])
    for frozen in ([], ["--frozen"]):
        err = command("run", lacking, "--to", "out.jsonl", "--state", "s", *frozen, status=1).err
        assert "--by: there is no column 'device'" in err
    assert not (folder / "out.jsonl").exists()


@pytest.mark.parametrize("rows", [3, 500])
def test_a_stream_without_the_field_stops_and_the_name_can_be_corrected(tmp_path, rows):
    job = {"state": tmp_path / "state", "method": "quantile"}
    with pytest.raises(StreambinError, match=r"has the field 'devise'; did you mean 'device'\?"):
        streambin.run(iter([{"status": "up"}, *readings(rows)]), by="devise", **job)
    assert len(streambin.run(iter(readings(500)), by="device", **job).model.groups) == 5


def test_a_stray_message_stops_nothing_and_a_bad_key_is_a_bad_row():
    rows, rejects = [{"uptime": 3}, *readings(199), {"DEVICE": " 7 "}, {"device": [1], "load": 1.0}], []
    result = streambin.run(iter(rows), by="Device", method="quantile", rejects=rejects.append)
    assert (result.rows, len(result.model.groups)) == (201, 5)
    assert "names the row's group" in rejects[0]["reason"]


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--by", "n"], "--by n contradicts the state, which has device"),
        (["--quantiles", "0.1,0.9"], "contradicts the state"),
        (["--model", "naive-bayes", "--target", "n"], "--by"),
        (["--features", "device,load"], "'device'"),
        (["--target", "device"], "cannot be both the target and the group"),
    ],
)
def test_a_job_is_held_against_its_state(command, folder, flags, problem):
    command("run", write(folder / "a.csv", readings(50)), *FLAGS, "--state", "s")
    before = (folder / "s").read_bytes()
    assert (
        problem
        in command("run", write(folder / "b.csv", readings(50, seed=1)), *flags, "--state", "s", status=1).err
    )
    assert (folder / "s").read_bytes() == before


def test_a_later_run_may_raise_the_limit(command, folder):
    err = command("run", write(folder / "a.csv", readings(99)), *FLAGS, "--max-groups", 2, "--state", "s").err
    assert "as many as --max-groups allows" in err
    command(
        "run",
        write(folder / "b.csv", readings(99, seed=1)),
        "--by",
        "DEVICE",
        "--max-groups",
        9,
        "--state",
        "s",
    )
    assert len(streambin.load("s").groups) == 5


def test_groups_cannot_be_added_to_a_state_or_limited_without_by(command, folder):
    name = write(folder / "a.csv", readings(50))
    assert "--max-groups needs --by" in command("run", name, "--max-groups", 5, status=1).err
    command("run", name, "--state", "s")
    assert "contradicts the state" in command("run", name, "--by", "device", "--state", "s", status=1).err


def test_merged_shards_bin_each_device_by_its_own_level(command, folder):
    for shard in range(2):
        command(
            "run", write(folder / f"{shard}.csv", readings(3000, seed=shard)), *FLAGS, "--state", f"s{shard}"
        )
    command("merge", "s0", "s1", "--to", "both")
    command(
        "run",
        write(folder / "new.csv", readings(3000, seed=2)),
        "--state",
        "both",
        "--frozen",
        "--to",
        "o.jsonl",
    )
    normal = collections.defaultdict(list)
    for row in outputs(folder / "o.jsonl"):
        normal[row["device"]].append(row["heat"] == "normal")
    assert all(0.85 < sum(rows) / len(rows) < 0.95 for device, rows in normal.items() if device)


def test_a_subscriber_bins_by_the_published_groups(command, folder):
    command("run", write(folder / "a.csv", readings(1000)), *FLAGS, "--publish", "model", "--state", "s")
    name = write(folder / "b.jsonl", readings(200, seed=1))
    command("run", name, "--subscribe", "model", "--to", "subscribed.jsonl")
    command("run", name, "--state", "s", "--frozen", "--to", "frozen.jsonl")
    found = [row["load"] for row in outputs(folder / "subscribed.jsonl")]
    assert found == [row["load"] for row in outputs(folder / "frozen.jsonl")]
    assert found.count("normal") > 140


def test_a_recount_counts_each_group(command, folder):
    command("run", write(folder / "a.csv", readings(1000)), *FLAGS, "--state", "s")
    rows = readings(600, seed=1)
    command("recount", "s", write(folder / "b.jsonl", rows))
    bins = streambin.load("s").group("007").bins("heat")
    values = [row["heat"] for row in rows if row["device"] == "007"]
    assert [one.weight for one in bins] == [sum(one.low < x <= one.high for x in values) for one in bins]


def test_the_summary_counts_a_device_that_has_stopped(command, folder):
    rows = readings(500, devices="abc") + readings(300, devices="ab")
    assert (
        "1 had no row for far longer than is usual: 'c'"
        in command("run", write(folder / "a.csv", rows), *FLAGS).err
    )


def test_compare_says_that_it_has_no_groups(command, folder):
    name = write(folder / "a.csv", readings(50))
    assert (
        "does not keep bins by group"
        in command("compare", name, "--target", "n", "--by", "device", status=2).err
    )
