import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import streambin
from streambin import Rule
from streambin.worker import drift

LIKE = "model.bin", "new.csv", "--target", "y"


@pytest.fixture
def shifted(capfd):
    """Run a command that must find a shift, and return what it printed."""

    def run(*arguments):
        assert streambin.cli.main(list(arguments)) == 3
        return capfd.readouterr()

    return run


def loans(seed, slope=1):
    rng = np.random.default_rng(seed)
    age, job = rng.uniform(20, 70 if slope > 0 else 50, 2000).round(2), rng.choice(list("abcd"), 2000)
    y = rng.random(2000) < 0.35 + slope * (age - 45) / 100 + 0.2 * (job == "a")
    age[:100], age[100:150], job[:seed] = -1, np.nan, "z"
    return pd.DataFrame({"age": age, "job": job, "y": y.astype(int)})


def fit(rows, **settings):
    rules = [Rule(trend="monotonic", min_share=0.1, categorical="auto"), Rule("age", special=[-1])]
    model = streambin.Discretizer(rules=rules, **settings)
    model.learn_many(rows[["age", "job"]], rows.y)
    model.recount(rows[["age", "job"]], rows.y, refresh=True)
    return model


@pytest.mark.parametrize("method", ["camna", "variance"])
def test_figures_equal_a_group_by(folder, command, method):
    old, new = loans(1), loans(5, -1)
    model = fit(old, method=method)
    model.save("model.bin")
    new.to_csv("new.csv", index=False)
    out = command("check", *LIKE, "--json", "--plot", "a.svg", "--max-psi", "99").out
    for feature in json.loads(out)["features"]:
        bins = pd.DataFrame(feature["bins"]).set_index("id")
        for side, rows in (("then", old), ("now", new)):
            groups = rows.y.groupby(model.transform_many(rows[["age", "job"]])[feature["name"]])
            assert list(bins[f"outcome_{side}"][groups.mean().index]) == pytest.approx(list(groups.mean()))
            assert list(bins[f"count_{side}"][groups.size().index]) == list(groups.size())
        assert feature["psi"] == pytest.approx(bins.psi.sum())
        assert feature["exact"]
    assert "BROKEN" in command("check", *LIKE).out
    assert (folder / "model.bin").read_bytes() == model.to_bytes()


def test_the_same_rows_show_no_change(command):
    fit(loans(1)).save("model.bin")
    loans(1).to_csv("new.csv", index=False)
    found = json.loads(command("check", *LIKE, "--json").out)
    assert not found["labels"]["shifted"]
    for one in found["features"]:
        assert (one["psi"], one["iv_now"], one["trend_holds"]) == pytest.approx((0, one["iv_then"], True))


def test_a_limit_without_the_target_or_a_feature(command):
    fit(loans(1)).save("model.bin")
    fit(loans(5, -1)).save("newer.bin")
    loans(5, -1)[["age"]].to_csv("new.csv", index=False)
    assert "no column 'job'" in command("check", "model.bin", "new.csv", status=1).err
    assert "not in the new rows: job" in command("check", "model.bin", "new.csv", "--ignore", "job").out
    assert streambin.cli.main(["check", "model.bin", "new.csv", "--features", "age", "--max-psi", "0.1"]) == 3
    assert streambin.cli.main(["show", "newer.bin", "--against", "model.bin", "--max-psi", "0.1"]) == 3


@pytest.mark.parametrize("move", [1000, -1000])
def test_every_report_gives_one_index_for_a_shift_inside_a_bin(command, shifted, move):
    def learned(rows):
        model = streambin.Discretizer()
        model.learn_many(rows[["x"]], rows.y)
        return model

    old = pd.DataFrame({"x": np.arange(800) // 2 % 40, "y": np.arange(800) % 2})
    new = old.assign(x=old.x + move)
    older = learned(old)
    assert older.cut_points == {"x": ()}
    older.save("model.bin")
    learned(new).save("newer.bin")
    new.to_csv("new.csv", index=False)
    checked = shifted("check", *LIKE, "--json", "--max-psi", "0.25")
    shown = command("show", "newer.bin", "--against", "model.bin", "--json")
    indexes = [json.loads(report.out)["features"][0]["psi"] for report in (checked, shown)]
    indexes.append(learned(new).table(against=older)[0]["psi"])
    indexes.append(next(drift.drifts(older, new.to_dict("records"), lambda name: True)).psi)
    # Ten deciles empty into one new part, and an empty share counts as half a row.
    least = 0.5 / 800
    assert indexes == pytest.approx(
        [10 * (0.1 - least) * np.log(0.1 / least) + (1 - least) * np.log(1 / least)] * 4
    )


@pytest.mark.long
@pytest.mark.parametrize("model", ["naive-bayes", "scorecard"])
def test_text_that_a_classifier_scores_is_checked(command, shifted, model):
    rows = loans(0).assign(mail=[f"user{n}@example.org" for n in range(2000)])
    rows.to_csv("old.csv", index=False)
    command("run", "old.csv", "--target", "y", "--model", model, "--state", "model.bin", "--to", "out.csv")

    def job(new, run):
        new.to_csv("new.csv", index=False)
        found = json.loads(run("check", *LIKE, "--json", "--max-psi", "0.25").out)
        assert {one["name"] for one in found["features"]} == {"age", "job"}
        return next(one for one in found["features"] if one["name"] == "job")

    assert job(rows, command)["psi"] < 0.001
    assert job(rows.replace({"job": {"a": "A"}}), shifted)["psi"] > 2
    emptied = job(rows.assign(job=rows.job.where(rows.index % 4 > 0)), shifted)
    assert (emptied["missing_then"], emptied["missing_now"]) == pytest.approx((0, 0.25), abs=0.001)
    assert "missing now" in command("check", *LIKE, "--plot", "a.svg").out
    rows.rename(columns={"job": "work"}).to_csv("new.csv", index=False)
    assert "no column 'job'" in command("check", *LIKE, status=1).err

    rows.replace({"job": {"a": "A"}}).to_csv("new.csv", index=False)
    command("run", "new.csv", "--target", "y", "--model", model, "--state", "newer.bin", "--to", "out2.csv")
    assert "for 'job'" in shifted("show", "newer.bin", "--against", "model.bin", "--max-psi", "1").err


def test_a_field_that_records_lack_fails_the_check(folder, command, shifted):
    fit(loans(1)).save("model.bin")
    records = loans(1).to_json(orient="records", lines=True).splitlines(keepends=True)
    renamed = [line.replace('"age"', '"years"') for line in records]
    (folder / "few.jsonl").write_text("".join(renamed[200:210]))
    assert "no column 'age'" in command("check", "model.bin", "few.jsonl", status=1).err
    (folder / "half.jsonl").write_text("".join(records[:1000] + renamed[1000:]))
    assert "for 'age'" in shifted("check", "model.bin", "half.jsonl", "--max-psi", "0.25").err
    newer = fit(loans(1))
    newer.drop(["age"])
    newer.save("newer.bin")
    assert "for 'age'" in shifted("show", "newer.bin", "--against", "model.bin", "--max-psi", "9").err


def test_the_table_states_a_rule_that_is_not_met(command):
    model, few = fit(loans(1)), loans(5, -1)
    assert "NOT MET" not in str(model.table())
    model.recount(few[["age", "job"]], few.y)
    assert "each bin holds at least 10%; special values -1\nNOT MET: bin" in str(model.table())


def test_a_spreadsheet_keeps_text_and_spares_the_state(folder, command):
    model = streambin.Discretizer()
    model.learn_one({"007": 1, "=1+1": 2, "a\x07": 3})
    model.save("model.csv")
    command("show", "model.csv", "--to", "t.xlsx")
    command("show", "model.csv", "--to", "t.csv")
    cells = openpyxl.load_workbook("t.xlsx").active["A"][1::2]
    assert [(c.value, c.data_type) for c in cells] == [("007", "s"), ("=1+1", "s"), ("a\\x07", "s")]
    assert list(pd.read_csv("t.csv").feature[::2]) == ["'007", "'=1+1", "a\\x07"]
    assert "overwrite" in command("show", "model.csv", "--to", "model.csv", status=1).err


@pytest.mark.parametrize("by", [None, "job"])
def test_a_whole_weight_is_so_many_rows(command, by):
    old, new = loans(0), loans(5, -1).assign(w=np.arange(2000) % 3)
    model = streambin.Discretizer(by=by)
    model.learn_many(old[["age", "job"]], old.y)
    model.save("model.bin")

    def figures(rows, *flags):
        rows.to_csv("new.csv", index=False)
        age = json.loads(command("check", *LIKE, "--json", *flags).out)["features"][0]
        return [age["psi"], *sorted(one["psi"] for one in age["groups" if by else "bins"])]

    assert figures(new, "--weight", "w") == pytest.approx(figures(new.loc[new.index.repeat(new.w)]))
