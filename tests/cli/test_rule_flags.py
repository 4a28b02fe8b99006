"""Rules, categories and numeric targets in the command, against the library on what pandas reads."""

import io
import json
import pathlib
import random

import pandas as pd
import pytest

import streambin
from streambin import Discretizer, Rule

STATE = "--state", "s.bin"
QUIET = *STATE, "--to", "/dev/null"
RULES = """
[[rule]]
features = "age"
special = [-1, 999]
round_to = 5

[[rule]]
features = ["grade"]
categorical = true
"""


def loans(rows=400, seed=0):
    rng, made = random.Random(seed), []
    for n in range(rows):
        age, grade = rng.choice([-1, 999, *range(18, 70)]), rng.randrange(1, 6)
        job = rng.choice(["clerk", "none", "cook", "vet", None])
        risk = 0.1 * grade + 0.3 * (job == "cook") + 0.2 * (age < 30)
        row = {"id": f"L{seed}-{n}", "age": age, "grade": grade, "job": job, "owner": rng.random() < 0.5}
        made.append(row | {"bad": int(rng.random() < risk)})
    return pd.DataFrame(made)


def write(name, text, encoding="utf-8"):
    pathlib.Path(name).write_text(text, encoding=encoding)


def write_records(name, records):
    write(name, "".join(json.dumps(record) + "\n" for record in records))


def categories(name):
    return {one.category for one in streambin.load("s.bin").centroids(name)} - {None}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_the_model_is_the_librarys_across_a_restart(command, name):
    frame = loans()
    write("r.toml", RULES, "utf-8-sig")
    flags = "--target", "bad", "--event", "1", "--trend", "auto", "--categorical", "auto", "--rules", "r.toml"
    for part, given in (frame[:150], flags), (frame[:300], flags), (frame, ()):
        as_json = part.to_json(orient="records", lines=True)
        write(name, part.to_csv(index=False) if name == "a.csv" else as_json)
        done = command("run", name, *given, *STATE, "--to", "out.csv")
    rules = [Rule(trend="auto", categorical="auto"), Rule("age", special=[-1, 999], round_to=5)]
    model = Discretizer(event=1, rules=[*rules, Rule(["grade"], categorical=True)])
    model.learn_many(frame.drop(columns=["id", "bad"]), frame["bad"])
    assert streambin.load("s.bin").to_bytes() == model.to_bytes()
    assert list(pd.read_csv("out.csv")["id"]) == list(frame["id"])
    assert "special: -1, 999" in done.err
    assert "{cook}" in done.err
    command("run", name, *STATE, "--frozen", "--to", "b.csv")
    binned = pd.read_csv("b.csv").drop(columns="id")
    assert (
        binned.values.tolist()
        == model.transform_many(frame.drop(columns=["id", "bad"])).join(frame["bad"]).values.tolist()
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3", "3.0", "2.50", "2.5"] * 10, {3, 2.5}),
        (["7", "7.0", "007"] * 10, {"7", "007"}),
        (["oops"] + ["1", "2"] * 20, {"oops", 1, 2}),
        (["1", "2", "3+"] * 10, {"1", "2", "3+"}),
        (["09", "10", "11"] * 10, {"09", "10", "11"}),
        (["True", "FALSE", "NA", ""] * 10, {True, False}),
        (["true", "maybe", "none"] * 10, {"true", "maybe", "none"}),
        (["9007199254740993", "9007199254740992", "-9"] * 10, {2**53 + 1, 2**53}),
    ],
)
def test_a_cell_is_the_category_that_it_spells_in_its_column(command, cells, expected):
    write("a.csv", "c,x,y\n" + "".join(f"{cell},{n},{n % 2}\n" for n, cell in enumerate(cells)))
    command("run", "a.csv", "--target", "y", "--categorical", "c", "--missing=-9", *QUIET)
    assert {(type(one), one) for one in categories("c")} == {(type(one), one) for one in expected}


def test_a_state_from_python_bins_a_file_as_it_bins_the_frame(command):
    frame = pd.DataFrame({"c": ["1", "2", "?", "many"] * 30, "k": [7, 8, 9, 7] * 30})
    model = Discretizer(output="interval", rules=[Rule(categorical=True)])
    model.learn_many(frame, [0, 1, 1, 0] * 30)
    model.save("s.bin")
    frame[:3].to_csv("a.csv", index=False)
    out = pd.read_csv(io.StringIO(command("run", "a.csv", *STATE, "--frozen").out))
    assert out.values.tolist() == model.transform_many(frame[:3]).values.tolist()


@pytest.mark.parametrize("features", [(), ("--features", "id,age,grade,job")])
def test_one_hot_columns_hold_rare_and_special_bins_and_no_identifier(command, features):
    loans(60).to_csv("a.csv", index=False)
    write("r.toml", RULES)
    flags = "--rules", "r.toml", "--categorical", "auto", "--output", "onehot", *features
    out = pd.read_csv(io.StringIO(command("run", "a.csv", "--target", "bad", *flags).out))
    assert list(out["id"]) == list(loans(60)["id"])
    assert list(out["age=-3"]) == list(loans(60)["age"] == 999)
    for name in ("age", "grade", "job"):
        assert (out.filter(like=f"{name}=").sum(axis=1) == 1).all()


def test_arff_nominals_are_grouped_and_every_id_is_declared(command):
    from scipy.io import arff

    rows = "".join(f"{'ab?'[n % 3]},{n % 2 + 1},{'ny'[n % 3 == 0]}\n" for n in range(90))
    head = "@relation r\n@attribute c {a,b}\n@attribute k {1,2}\n@attribute y {n,y}\n@data\n"
    write("a.arff", head + rows)
    command("run", "a.arff", "--target", "y", "--categorical", "auto", *STATE, "--to", "o.arff")
    data, _ = arff.loadarff("o.arff")
    assert {b"-2", b"-1"} < set(data["c"])
    assert (categories("c"), categories("k")) == ({"a", "b"}, {"1", "2"})


@pytest.mark.parametrize(("stray", "usual", "grouped"), [(3, ["a", "b"], True), ("oops", [1.5, 2.5], False)])
def test_a_stray_first_message_does_not_decide_what_is_grouped(stray, usual, grouped):
    rows, dead = [{"c": c, "y": n % 2} for n, c in enumerate([stray, *usual * 50])], []
    model = Discretizer(rules=[Rule(categorical="auto")])
    streambin.run(rows, discretizer=model, target="y", rejects=dead.append)
    assert len(dead) <= 1
    assert sorted(one.values for one in model.bins("c") if one.id >= 0) == (
        [("a",), ("b",)] if grouped else [(), ()]
    )


def test_a_column_named_auto_is_only_that_column(command):
    write("a.csv", "auto,town,y\n" + "1,Oslo,0\n2,Rome,1\n" * 20)
    assert "Rome" in command("run", "a.csv", "--target", "y", "--categorical", "auto", *STATE).out
    assert categories("auto") == {1, 2}


def test_cuts_make_codes_numbers_and_a_special_value_outranks_missing(command):
    write("a.csv", "zip,x\n" + "007,999\n020,1\n" * 5)
    write("r.toml", '[[rule]]\nfeatures="zip"\ncuts=[10]\n[[rule]]\nfeatures="x"\nspecial=999')
    out = command("run", "a.csv", "--rules", "r.toml", "--missing", "999", "--output", "ordinal").out
    assert out.split()[1:3] == ["0,-2", "1,0"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "[[rule]]\n[[rule]]\nminshare = 0.1",
            "r.toml, rule 2: there is no key 'minshare'; did you mean 'min_share'?",
        ),
        ("[[rule]]\nmin_share = 5", "r.toml, rule 1: min_share must be from 0 to 0.5"),
        ("[[rule]]\nfeatures = 2020-01-01", "r.toml, rule 1: features cannot be"),
        ("[[rule]]\ncuts = [1]\nround_to = 5", "r.toml, rule 1: a rule cannot have both cuts and round_to"),
        ("[rule]\ntrend = 'up'", "start each rule with the line [[rule]]"),
        ("[[rules]]\ntrend = 'up'", "has 'rules' outside any rule"),
        ("[[rule]]\ntrend = up", "r.toml is not valid TOML"),
        ("[[rule]]\nfeatures = 'Age'\ntrend = 'up'", "there is no column 'Age'; did you mean 'age'?"),
        ("[[rule]]\nfeatures = 'bad'\ncategorical = true", "'bad', which is the target"),
        ("[[rule]]\nmin_share = 0.2", "--min-share 0.1 contradicts rule 1 of r.toml"),
    ],
)
def test_a_wrong_rule_is_named_and_leaves_no_state(command, folder, text, problem):
    loans(30).to_csv("a.csv", index=False)
    write("r.toml", text)
    flags = "--target", "bad", "--rules", "r.toml", "--min-share", "0.1"
    assert problem in command("run", "a.csv", *flags, *QUIET, status=1).err
    assert not (folder / "s.bin").exists()


def test_later_runs_may_repeat_rules_but_not_contradict_them(command):
    loans().to_csv("a.csv", index=False)
    command("run", "a.csv", "--target", "bad", "--event", "1", "--trend", "up", "--min-share", "0.1", *QUIET)
    assert "other rules hold too: min_share = 0.1" in command("run", "a.csv", "--trend", "up", *QUIET).err
    for flags in ("--trend", "down"), ("--categorical", "job"), ("--event", "0"):
        assert "contradicts the state" in command("run", "a.csv", *flags, *QUIET, status=1).err
    frozen = "run", "a.csv", *STATE, "--frozen", "--output", "woe"
    one, other = (pd.read_csv(io.StringIO(command(*frozen, "--event", e).out))["grade"] for e in (1, 0))
    assert one.nunique() > 1
    assert list(one) == pytest.approx(list(-other))
    assert "not one of the state's classes" in command(*frozen, "--event", "2", status=1).err
    assert "the state's event" in command("edit", "s.bin", "--drop-class", "1", status=1).err


@pytest.mark.parametrize("classes", [(), ("--classes", "0,1,2")])
def test_the_event_takes_the_type_of_the_labels(command, classes):
    write_records("a.jsonl", [{"x": n % 3, "y": str(n % 3)} for n in range(60)])
    for _ in range(2):
        command("run", "a.jsonl", "--target", "y", "--event", "1", "--output", "woe", *classes, *QUIET)
    assert streambin.load("s.bin").event == "1"


def test_an_event_that_never_comes_and_a_trend_without_a_target_are_said(command):
    loans(30).to_csv("a.csv", index=False)
    flags = "--target", "bad", "--event", "yes"
    assert "no row has the event 'yes'" in command("run", "a.csv", *flags, status=1).err
    assert "a trend needs a target" in command("run", "a.csv", "--trend", "up", status=1).err


def test_a_numeric_target_is_read_in_the_files_notation(command):
    rows = [(n % 10, n % 10 // 5 * 10 + n % 7 / 4) for n in range(200)]
    write("a.csv", "x;y\n" + "".join(f"{x};{y}\n".replace(".", ",") for x, y in rows) + "1;\n2;dear\n")
    flags = "run", "a.csv", "--target", "y", "--method", "variance", *QUIET
    assert "row 203: column 'y' holds 'dear' but the target must be a number" in command(*flags, status=1).err
    model = Discretizer("variance")
    for x, y in [*rows, (1, None)]:
        model.learn_one({"x": x}, y)
    assert streambin.load("s.bin").to_bytes() == model.to_bytes()
    assert "needs classes" in command("run", "a.csv", *STATE, "--frozen", "--output", "woe", status=1).err


def test_an_unsupervised_method_passes_over_a_numeric_target(command):
    write("a.csv", "x,y\n" + "".join(f"{n % 9},{n / 8 + 0.01}\n" for n in range(5000)))
    assert "binned 5,000 rows" in command("run", "a.csv", "--target", "y", "--method", "quantile", *QUIET).err


def test_states_with_categories_merge_and_are_edited(command):
    for seed in (0, 1):
        loans(seed=seed).to_csv(f"{seed}.csv", index=False)
        command("run", f"{seed}.csv", "--target", "bad", "--categorical", "auto", "--state", f"{seed}.bin")
    command("merge", "0.bin", "1.bin", "--to", "s.bin")
    assert categories("job") == {"clerk", "none", "cook", "vet"}
    command("edit", "s.bin", "--drop-feature", "job")
    out = pd.read_csv(io.StringIO(command("run", "0.csv", *STATE).out))
    assert list(out["id"]) == list(loans()["id"])
    assert sum(one.weight for one in streambin.load("s.bin").bins("job")) == loans()["job"].count()


@pytest.mark.long
def test_a_column_that_repeats_late_holds_bins_in_every_row(command):
    write("a.csv", "shop,y\n" + "".join(f"shop_{n % 3000},{n % 2}\n" for n in range(7000)))
    flags = "--target", "y", "--categorical", "auto", "--output", "onehot"
    out = pd.read_csv(io.StringIO(command("run", "a.csv", *flags).out))
    assert (out.filter(like="shop=").sum(axis=1) == 1).all()


def test_dates_and_identifiers_pass_through_and_are_not_stored(command):
    rows = "".join(f"2024-01-0{1 + n % 4},p{n}@example.org,{'ab'[n % 2]},{n % 2}\n" for n in range(300))
    write("a.csv", "day,mail,job,y\n" + rows)
    done = command("run", "a.csv", "--target", "y", "--categorical", "auto", *STATE)
    assert [line.split(",")[:2] for line in done.out.split()[1:]] == [
        row.split(",")[:2] for row in rows.split()
    ]
    assert "'day' holds dates or times" in done.err
    state = pathlib.Path("s.bin").read_bytes()
    assert b"2024-01" not in state
    assert b"@example" not in state


def test_codes_that_a_file_taught_as_text_are_found_when_json_gives_numbers(command):
    write("a.csv", "c,y\n" + "1,0\n2,1\n3+,1\n" * 30)
    write("r.toml", "[[rule]]\ncategorical = true\nmax_categories = 50")
    command("run", "a.csv", "--target", "y", "--rules", "r.toml", *QUIET)
    write_records("b.jsonl", [{"c": 1}, {"c": 2.0}])
    out = command("run", "b.jsonl", *STATE, "--frozen", "--output", "ordinal").out
    assert [json.loads(line)["c"] for line in out.splitlines()] == [0, 1]
    assert "at most 50 categories" in command("show", "s.bin").out


@pytest.mark.long
def test_a_frozen_run_groups_what_only_began_as_identifiers(command):
    shops = [f"shop_{n}" for n in range(10_000)] + ["big", "small"] * 2000
    write("a.csv", "shop,y\n" + "".join(f"{shop},{n % 2}\n" for n, shop in enumerate(shops)))
    assert "small,1" in command("run", "a.csv", "--target", "y", "--categorical", "auto", *STATE).out
    assert "small" not in command("run", "a.csv", *STATE, "--frozen").out


def test_compare_passes_over_no_label_of_a_numeric_target(command):
    write("a.csv", "x,y\n" + "".join(f"{n % 9},{n}.5\n" for n in range(50)))
    assert "looks continuous, with 50" in command("compare", "a.csv", "--target", "y", status=1).err
