"""A job's file means what its flags mean, to the command and to `streambin.run`."""

import inspect
import json
import operator
import os
import pathlib
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import streambin
from streambin import cli
from streambin.cli import flags, options
from streambin.errors import JobFileError, OptionError
from streambin.estimators import classifiers
from streambin.job.job import Job
from streambin.job.options import OPTIONS

PARSER = cli.parser(["run"])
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


def of_flags(*words):
    return options.job(PARSER.parse_args(["run", *words]))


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
        JOB.replace("max-bins = 5", '--Max-Bins = "5"').replace('["note"]', '"note"').encode(),
        JOB.replace("[[rule]]", "[[rules]]").replace("true", '"yes"').encode(),
    ],
    ids=["plain", "notepad", "as typed", "near enough"],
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


def test_the_command_line_overrides_each_kind_of_value(folder):
    text = 'source = "a.csv"\nto = "b.csv"\nfrozen = true\nignore = [2024, "a,b"]\nmax-bins = 4\n'
    (folder / "job.toml").write_text(text + '[source-options]\nclient.id = "one"\n"ssl.verify" = false\n')
    held = operator.attrgetter("source", "to", "frozen", "ignore", "max_bins")
    assert held(of_flags("--config", "job.toml")) == ("a.csv", "b.csv", True, ("2024", "a,b"), 4)
    flags = "c.csv --config job.toml --to - --no-frozen --ignore n --source-option client.id=two"
    given = {"source": "c.csv", "config": "job.toml", "to": "-", "frozen": False, "ignore": "n"}
    for job in of_flags(*flags.split()), Job.of(given | {"source_options": {"client.id": "two"}}):
        assert held(job) == ("c.csv", "-", False, ("n",), 4)
        assert job.source_options == {"client.id": "two", "ssl.verify": "false"}


def test_a_model_of_ones_own_replaces_a_files_settings_but_no_argument(job):
    model = streambin.Discretizer(max_bins=3)
    assert streambin.run(config=job, discretizer=model).model is model
    assert (model.max_bins, model.halflife, model.rules, model.n_rows) == (3, None, None, 301)
    with pytest.raises(ValueError, match="`max_bins` cannot go with a model of your own"):
        streambin.run(config=job, discretizer=model, max_bins=4)


def test_a_file_that_is_not_utf_8_is_told_how_to_be_saved(job, command):
    job.write_text(JOB, encoding="utf-16")
    assert "is not UTF-8 text: save it as that" in command("run", "--config", job, status=2).err


def test_flags_override_a_files_rules(job, folder, command):
    job.write_text(JOB.replace('trend = "auto"\n', "") + '[[rule]]\ntrend = "down"\n')
    command("run", "--config", job, "--trend", "up")
    assert len(streambin.load("model.bin").cut_points["a"]) > 1
    take(folder)
    (folder / "rules.toml").write_text('[[rule]]\nfeatures = "b"\ncuts = [1]\n')
    command("run", "--config", job, "--rules", "rules.toml")
    assert streambin.load("model.bin").cut_points["b"] == (1,)


def outcome(make, name):
    try:
        return getattr(make(), name)
    except (SystemExit, OptionError, JobFileError):
        return "refused"


def check_three_ways(name, value):
    """Give one value as a flag, in a file and from Python. Return what the job holds, or "refused"."""
    pathlib.Path("job.toml").write_text(f"{name} = {json.dumps(value, ensure_ascii=False)}", "utf-8")
    kind = OPTIONS[name].kind
    typed = value if isinstance(value, str) else json.dumps(value)
    found = outcome(lambda: Job.of({"config": "job.toml"}), name)
    if kind.shape != "switch":
        words = ["--", typed] if name == "source" else [f"{flags.flag(name)}={typed}"]
        # No flag can be a TOML boolean, which is not text.
        if not isinstance(value, bool):
            assert outcome(lambda: of_flags(*words), name) == found
    elif found != "refused":
        assert getattr(of_flags(flags.flag(name if found else f"no_{name}")), name) is found
    # Only Python can name a column by a number, so there a name is the text that the others give.
    assert outcome(lambda: Job.of({name: typed if kind.as_text else value}), name) == found
    if found != "refused":
        assert getattr(Job(**{name: found}), name) == found
    return found


KEYS = [name for name in OPTIONS if name not in ("config", "publish_every")]  # That needs `publish` too.
VALUES = [0, 1, 2, -1, 0.25, 5.0, True, "", " ", "3", "AUTO", "7d", "a,b", "k=v", "tab", "no", "nan", "excel"]


@pytest.mark.parametrize("name", KEYS)
def test_a_value_means_the_same_as_a_flag_in_a_file_and_in_python(folder, name):
    choices = [word.upper() for word in OPTIONS[name].kind.choices or ()]
    found = [check_three_ways(name, value) for value in [*VALUES, *choices]]
    assert any(one != "refused" for one in found)


@settings(
    max_examples=2000 if os.environ.get("CI") else 40,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from(KEYS),
    st.integers(-5, 70_000) | st.floats(-2, 1e6) | st.text(' ,."=:_+0159eDMé\t\n', max_size=6),
)
def test_so_does_any_value(folder, name, value):
    check_three_ways(name, value)


def test_the_values_that_once_differed(folder):
    assert check_three_ways("data_row", 0) is None
    assert check_three_ways("event", " ") == "refused"


def test_every_option_is_an_argument_and_in_the_full_help(command):
    arguments = inspect.signature(streambin.run).parameters
    assert set(arguments) == {*OPTIONS, "discretizer", "codec", "reload", "stop"}
    assert all(f"\n{name}\n" in streambin.run.__doc__ for name in arguments)
    short, full = (re.findall(r"(?m)^  (--[a-z-]+)", command("run", ask).out) for ask in ("-h", "--help-all"))
    assert set(full) == {"--help-all", *(flags.flag(name) for name in OPTIONS if name != "source")}
    assert len(short) == 13
    assert {"--to", "--target", "--state", "--frozen"} < set(short) < set(full)


def test_a_job_is_frozen_and_shows_no_password():
    job = Job("kafka://me:hunter2@host/raw", source_options="sasl.password=hunter2")
    assert "hunter2" not in repr(job)
    with pytest.raises(AttributeError):
        job.frozen = True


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
def test_a_slip_as_textd_and_nothing_is_written(job, folder, command, text, words):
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
