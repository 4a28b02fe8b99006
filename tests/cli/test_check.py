import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import streambin
from streambin import Rule

LIKE = "model.bin", "new.csv", "--target", "y"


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
        bins, shares = pd.DataFrame(feature["bins"]).set_index("id"), []
        for side, rows in (("then", old), ("now", new)):
            groups = rows.y.groupby(model.transform_many(rows[["age", "job"]])[feature["name"]])
            assert list(bins[f"outcome_{side}"][groups.mean().index]) == pytest.approx(list(groups.mean()))
            shares.append((groups.size().reindex(bins.index).fillna(0) / len(rows)).clip(lower=1e-4))
        assert feature["psi"] == pytest.approx(
            ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()
        )
        assert feature["exact"]
    assert "BROKEN" in command("check", *LIKE).out
    assert (folder / "model.bin").read_bytes() == model.to_bytes()


def test_the_same_rows_show_no_change(command):
    fit(loans(1)).save("model.bin")
    loans(1).to_csv("new.csv", index=False)
    found = json.loads(command("check", *LIKE, "--json").out)
    assert not found["labels"]["shifted"]
    for one in found["features"]:
        assert (one["psi"], one["iv_now"], one["trend_holds"]) == (0, pytest.approx(one["iv_then"]), True)


def test_a_limit_without_the_target_or_a_feature(command):
    fit(loans(1)).save("model.bin")
    fit(loans(5, -1)).save("newer.bin")
    loans(5, -1)[["age"]].to_csv("new.csv", index=False)
    assert "no column 'job'" in command("check", "model.bin", "new.csv", status=1).err
    assert "not in the new rows: job" in command("check", "model.bin", "new.csv", "--ignore", "job").out
    assert streambin.cli.main(["check", "model.bin", "new.csv", "--features", "age", "--max-psi", "0.1"]) == 3
    assert streambin.cli.main(["show", "newer.bin", "--against", "model.bin", "--max-psi", "0.1"]) == 3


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
