"""A job's file means what its flags mean, to the command and to `streambin.run`."""

import inspect
import json
import re

import pytest

import streambin
from streambin import cli
from streambin.cli import run
from streambin.estimators import classifiers

JOB = """\
source = "data.csv"
to = "out.csv"
state = "model.bin"
target = "label"
event = "hi"
max-bins = 5
halflife = 500
ignore = ["note"]
missing = [-9, "none"]
trend = "auto"
escape_formulas = true

[[rule]]
features = "b"
cuts = [-3, 3]
"""
FLAGS = "data.csv --to out.csv --state model.bin --target label --event hi --max-bins 5 --halflife 500"
FLAGS += " --ignore note --missing=-9 --missing none --trend auto --escape-formulas --rules rules.toml"


@pytest.fixture
def job(folder, table):
    (folder / "data.csv").write_text("".join(table(300)) + "none,=1,-9,hi\n")
    (folder / "job.toml").write_text(JOB)
    return folder / "job.toml"


@pytest.fixture(params=["command", "python"])
def do(request, command):
    """Run job.toml with some overrides."""

    def do(**given):
        if request.param == "python":
            return streambin.run(config="job.toml", **given)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        return command("run", "--config", "job.toml", *flags)

    return do


@pytest.fixture
def parsed(folder, monkeypatch, command):
    def parsed(text, *flags):
        (folder / "job.toml").write_text(text)
        monkeypatch.setattr(run, "execute", (found := []).append)
        command("run", "--config", "job.toml", *flags)
        return found[0]

    return parsed


def take(folder):
    files = [folder / "out.csv", folder / "model.bin"]
    found = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    return found


@pytest.mark.parametrize(
    "saved",
    [
        JOB.encode(),
        JOB.replace("\n", "\r\n").encode("utf-8-sig"),
        JOB.encode("utf-16"),
        JOB.replace("max-bins = 5", '--Max-Bins = "5"').replace('["note"]', '"note"').encode(),
        JOB.replace("[[rule]]", "[[rules]]").replace("true", '"yes"').encode(),
    ],
    ids=["plain", "notepad", "powershell", "as typed", "near enough"],
)
def test_a_file_gives_the_outputs_and_state_of_its_flags(job, folder, command, do, saved):
    (folder / "rules.toml").write_text(JOB[JOB.index("[[rule]]") :])
    command("run", *FLAGS.split())
    wanted = take(folder)
    job.write_bytes(saved)
    do()
    assert streambin.load("model.bin").cut_points["b"] == (-3, 3)
    assert take(folder) == wanted


@pytest.mark.parametrize("kind", classifiers.BY_NAME)
def test_a_file_for_late_labels_gives_what_its_flags_do(folder, command, do, kind):
    events = [{"id": n, "reading": {"x": n % 10}} for n in range(200)]
    labels = [{"id": n - 5, "y": (n - 5) % 10 > 4} for n in range(200)]
    (folder / "in.jsonl").write_text(
        "".join(json.dumps(one) + "\n" for pair in zip(events, labels, strict=True) for one in pair)
    )
    job = {
        "to": "out.csv",
        "state": "model.bin",
        "target": "y",
        "key": "id",
        "wait": 50,
        "model": kind.upper(),
    }
    job |= {"history": "history.jsonl", "halflife": 99.5}
    command("run", "in.jsonl", "--nested", "--keep-raw", *(f"--{key}={value}" for key, value in job.items()))
    wanted = take(folder)
    (folder / "history.jsonl").unlink()
    job |= {"source": "in.jsonl", "nested": True, "keep-raw": True}
    (folder / "job.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in job.items()))
    do()
    do()
    assert b"probability" in wanted[0]
    assert take(folder) == wanted


@pytest.mark.parametrize("halflife", ['"7d"', '"AUTO"', '"500"', "5e2"])
def test_each_kind_of_half_life_is_the_flags_and_agrees_with_its_own_state(folder, command, do, halflife):
    (folder / "in.csv").write_text(
        "ts,x,y\n" + "".join(f"{1e9 + 3600 * n},{n % 9},{n % 9 > 3}\n" for n in range(99))
    )
    job = {"to": "out.csv", "state": "model.bin", "target": "y", "time": "ts"}
    command(
        "run",
        "in.csv",
        "--halflife",
        halflife.strip('"'),
        *(f"--{key}={value}" for key, value in job.items()),
    )
    wanted = take(folder)
    lines = [f'{key} = "{value}"' for key, value in job.items()]
    (folder / "job.toml").write_text("\n".join([*lines, 'source = "in.csv"', f"halflife = {halflife}"]))
    do()
    do()
    assert take(folder) == wanted


@pytest.mark.parametrize("start", ["2001-09-09T01:48:10Z", '"2001-09-09 01:48:10"', "1000000090"])
def test_a_time_to_start_at_as_toml_writes_it(folder, do, start):
    (folder / "in.csv").write_text("ts,x\n" + "".join(f"{10**9 + n},{n % 9}\n" for n in range(100)))
    job = 'source = "in.csv"\nto = "out.csv"\ntime = "ts"\nkeep_raw = false\n'
    (folder / "job.toml").write_text(f"{job}start-at = {start}\n")
    do()
    lines = (folder / "out.csv").read_text().splitlines()
    assert (lines[0], len(lines)) == ("ts,x", 11)


def test_a_job_goes_on_from_its_state_and_can_be_overridden(job, folder, do, table):
    do()
    (folder / "data.csv").write_text("".join(table(50, seed=1)))
    do(to="other.jsonl")
    assert len((folder / "other.jsonl").read_text().splitlines()) == 50
    assert streambin.load("model.bin").n_rows == 351


def test_the_command_line_overrides_each_kind_of_value(parsed):
    text = 'source = "a.csv"\nto = "b.csv"\nfrozen = true\nignore = ["id", "a,b"]\nmax-bins = 4\n'
    text += '[source-options]\nclient.id = "one"\n"ssl.verify" = false\n'
    args = parsed(text)
    assert (args.source, args.to, args.frozen, args.ignore, args.max_bins) == (
        "a.csv",
        "b.csv",
        True,
        ["id", "a,b"],
        4,
    )
    args = parsed(
        text, "c.csv", "--to", "-", "--no-frozen", "--ignore", "n", "--source-option", "client.id=two"
    )
    assert (args.source, args.to, args.frozen, args.ignore, args.max_bins) == ("c.csv", "-", False, ["n"], 4)
    assert dict(args.source_option) == {"client.id": "two", "ssl.verify": "false"}


def test_flags_override_a_files_rules(job, folder, command):
    job.write_text(JOB.replace('trend = "auto"\n', "") + '[[rule]]\ntrend = "down"\n')
    command("run", "--config", job, "--trend", "up")
    assert len(streambin.load("model.bin").cut_points["a"]) > 1
    take(folder)
    (folder / "rules.toml").write_text('[[rule]]\nfeatures = "b"\ncuts = [1]\n')
    command("run", "--config", job, "--rules", "rules.toml")
    assert streambin.load("model.bin").cut_points["b"] == (1,)


def test_every_flag_is_a_key_in_python_too(folder, capfd):
    with pytest.raises(SystemExit):
        cli.main(["run", "--help"])
    flags = set(re.findall(r"(?m)^  --([a-z-]+)", capfd.readouterr().out)) - {"config"}
    assert len(flags) > len(inspect.signature(streambin.Discretizer).parameters)
    (folder / "job.toml").write_text("".join(f"{flag} = 1\n" for flag in sorted(flags)) + "zzz = 1\n")
    with pytest.raises(streambin.StreambinError, match="no option 'zzz'"):
        streambin.run(config="job.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('taget = "y"', "the nearest is .*target"),
        ("target = y", "text goes in quotes"),
        ('to = "C:\\Users\\me"', "single quotes"),
        ('[streambin]\ntarget = "y"', "no section"),
        ('[[rule]]\ntrend = "auto"\nstate = "model.bin"', "move it above the first rule"),
        ('[[rule]]\ntrned = "auto"', "did you mean 'trend'"),
        ('max-bins = "many"', "max.bins"),
        ('frozen = "perhaps"', "true or false"),
        ('to = ["a", "b"]', "takes one value"),
        ("max-bins = 2\nmax_bins = 3", "repeats"),
        ('config = "other.toml"', "cannot name another"),
        ('source-option = "hunter2"', "KEY=VALUE"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(job, folder, command, text, words):
    job.write_text(f'source = "data.csv"\n{text}\n')
    with pytest.raises(streambin.StreambinError, match=words) as caught:
        streambin.run(config=job)
    said = command("run", "--config", job, status=2).err
    assert re.search(words, said)
    assert "hunter2" not in said + str(caught.value)
    assert sorted(path.name for path in folder.iterdir()) == ["data.csv", "job.toml"]


def test_a_source_is_still_needed(job, command):
    job.write_text('target = "label"\n')
    assert "SOURCE" in command("run", "--config", job, status=2).err
    assert "SOURCE" in command("run", status=2).err
    assert "absent.toml" in command("run", "--config", "absent.toml", status=1).err
