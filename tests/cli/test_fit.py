import numpy as np
import pandas as pd
import pytest

import streambin
from streambin.sklearn import Scorecard

FIT = "fit", "loans.csv", "--target", "bad", "--state", "card.bin"


@pytest.fixture
def loans(folder):
    rng, n = np.random.default_rng(0), 1200
    rows = pd.DataFrame(
        {
            "loan_id": range(n),
            "opened": [f"2024-{month:02}-11" for month in rng.integers(1, 13, n)],
            "debt": rng.lognormal(size=n).round(3),
            "job": rng.choice(["clerk", "cook", "nurse"], n),
            "share": rng.integers(0, 9, n) / 4,
        }
    )
    rows["bad"] = (rng.logistic(size=n) < np.log(rows.debt) + (rows.job == "cook") - 1).astype(int)
    rows.loc[::9, "debt"], rows.loc[::14, "job"] = np.nan, None
    rows.to_csv("loans.csv", index=False)
    return rows


@pytest.mark.parametrize("name", ["loans.csv", "loans.jsonl", "loans.parquet"])
def test_a_file_in_any_order_gives_the_card_of_its_frame(command, loans, name):
    expected = Scorecard().fit(loans.drop(columns=["bad", "share"]), loans.bad, loans.share).model_
    rows = loans.sort_values(["bad", "debt"])
    if name.endswith("jsonl"):
        rows.to_json(name, orient="records", lines=True)
    else:
        (rows.to_csv if name.endswith("csv") else rows.to_parquet)(name, index=False)
    command("fit", name, *FIT[2:], "--weight", "share")
    assert streambin.load("card.bin").to_bytes() == expected.to_bytes()
    command("recount", "card.bin", name)
    assert streambin.load("card.bin").fitted.intercept == pytest.approx(expected.fitted.intercept)


def test_the_next_commands_take_the_same_file(command, loans):
    said = command(*FIT).err
    assert "left out: opened holds dates or times" in said
    assert "left out: loan_id is named as an id or a time" in said
    assert said.count("opened") == said.count("loan_id") == 1
    assert "debt" in command(*said.splitlines()[-1].split()[2:]).out
    assert "opened" not in command("export", "card.bin", "--sql", "sqlite", "--table", "loans").out
    command("check", "card.bin", "loans.csv")
    command("run", "loans.csv", "--state", "card.bin", "--frozen", "--to", "scored.csv")
    scored = pd.read_csv("scored.csv")
    chances = streambin.load("card.bin").predict_proba_many(loans)
    np.testing.assert_allclose(scored.probability, chances.max(axis=1))
    assert scored.opened.equals(loans.opened)


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows: rows.bad * (1 + rows.loan_id % 97),
        lambda rows: rows.bad.map({0: "paid", 1: "written off"}),
        lambda rows: rows.bad + rows.loan_id % 89 / 100,
    ],
)
def test_a_column_that_gives_the_label_away_is_not_said_to_add_nothing(command, loans, leak):
    loans.assign(later=leak(loans), same=1).to_csv("loans.csv", index=False)
    said = command(*FIT).err
    assert "left out: later may leak the outcome: 100% of the rows with the label" in said
    assert said.count("leak") == 1


def test_a_feature_that_all_but_tells_the_label_is_pointed_out(command, loans):
    loans.assign(later=loans.bad ^ (loans.loan_id % 100 == 0)).to_csv("loans.csv", index=False)
    said = command(*FIT).err
    assert "check for a leak: later" in said
    assert "leak" not in command(*FIT, "--overwrite", "--ignore", "later").err


@pytest.mark.parametrize("form", ["${:,.1f}", "{:.1f}%", "{:.1f} €"])
def test_amounts_as_text_are_not_grouped_unasked(command, loans, form):
    loans.assign(debt=loans.debt.map(form.format, na_action="ignore")).to_csv("loans.csv", index=False)
    assert "left out: debt holds amounts as text, such as" in command(*FIT).err
    assert "amounts" not in command(*FIT, "--overwrite", "--categorical", "debt").err


def test_a_run_learns_only_the_rows_that_were_added(command, loans):
    command(*FIT)
    loans[:30].to_csv("loans.csv", index=False, header=False, mode="a")
    command("run", "loans.csv", "--state", "card.bin", "--to", "scored.csv")
    card = streambin.load("card.bin")
    assert (card.fitted.rows, card.discretizer.n_rows) == (1200, 1230)


def test_it_overwrites_nothing_unasked(command, loans, folder):
    command(*FIT)
    before = (folder / "card.bin").read_bytes()
    assert "--overwrite" in command(*FIT, "--ignore", "job", status=1).err
    assert "no row has the event" in command(*FIT, "--overwrite", "--event", "7", status=1).err
    assert (folder / "card.bin").read_bytes() == before
    command(*FIT, "--overwrite", "--ignore", "job", "--whole-points")
    assert streambin.load("card.bin").scale.whole_points
    (folder / "notes.txt").write_text("mine")
    assert "not a state" in command(*FIT[:-1], "notes.txt", "--overwrite", status=1).err


def test_bad_and_unlabelled_rows(command, loans, folder):
    with open("loans.csv", "a") as file:
        file.write("1,2024-01-11,much,cook,1,1\n2,2024-01-11,1.5,cook,1,\n")
    assert "row 1202" in command(*FIT, status=1).err
    said = command(*FIT, "--rejects", "bad.jsonl").err
    assert "rejected 1 row" in said
    assert "1 row with no label" in said
    assert len((folder / "bad.jsonl").read_text().splitlines()) == 1
    assert streambin.load("card.bin").fitted.rows == 1200


def test_words_need_an_event_and_three_classes_are_refused(command, loans):
    loans.assign(bad=np.where(loans.bad, "bad", "good")).to_csv("loans.csv", index=False)
    assert "--event bad" in command(*FIT, status=1).err
    assert "the event is bad" in command(*FIT, "--event", "bad").err
    assert "two classes" in command(*FIT[:3], "job", "--state", "other.bin", "--event", "cook", status=1).err


def test_a_column_that_turns_out_to_hold_numbers_is_read_again(command, loans, folder):
    rows = pd.concat([loans] * 4, ignore_index=True).drop(columns="opened")
    expected = Scorecard().fit(rows[1100:].drop(columns="bad"), rows.bad[1100:]).model_
    rows.assign(debt=rows.debt.astype(object).mask(rows.index < 1100, "later")).to_csv(
        "loans.csv", index=False
    )
    assert "rejected 1,100 rows" in command(*FIT, "--rejects", "bad.jsonl").err
    assert len((folder / "bad.jsonl").read_text().splitlines()) == 1100
    assert streambin.load("card.bin").to_bytes() == expected.to_bytes()


@pytest.mark.long
@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("Y", "n"), ("YES", "no"), ("TRUE", "false")])
def test_yes_is_the_event(command, loans, yes, no):
    loans.assign(bad=np.where(loans.bad, yes, no)).to_csv("loans.csv", index=False)
    said = command(*FIT, "--trend", "up").err
    assert f"the event is {yes}, at a rate of {loans.bad.mean():.1%}".lower() in said.lower()
    assert f"the event is {no},".lower() in command(*FIT, "--overwrite", "--event", no.swapcase()).err.lower()
    assert Scorecard().fit(loans[["debt"]], np.where(loans.bad, yes, no)).model_.discretizer.event == yes


def test_the_rarer_word_is_suggested_as_the_event(command, loans):
    loans.assign(bad=np.where(loans.bad, "unpaid", "paid")).to_csv("loans.csv", index=False)
    assert "--event unpaid" in command(*FIT, status=1).err


@pytest.mark.parametrize("rows", [1, 300], ids=["a stray", "a common one"])
@pytest.mark.parametrize("flags", [(), ("--event", "1"), ("--features", "debt")])
def test_a_third_class_gets_no_advice_that_a_fit_cannot_take(command, loans, rows, flags):
    loans.assign(bad=np.where(loans.index < rows, 2, loans.bad)).to_csv("loans.csv", index=False)
    said = command(*FIT, *flags, status=1).err
    assert "a fit needs two classes" in said
    assert not [flag for flag in ("--event", "--method", "--classes") if flag in said]


def test_a_measurement_is_no_target(command, loans):
    said = command(*FIT[:3], "debt", *FIT[4:], status=1).err
    assert "a fit needs two classes" in said
    assert "--method" not in said


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "numerals"), [((), ["1", "2", "3"]), (("--rejects", "bad.jsonl"), ["1.50", "20"])]
)
def test_numerals_before_words_are_categories_as_in_any_other_order(command, loans, flags, numerals):
    rows = pd.concat([loans] * 4, ignore_index=True)[["debt", "job", "bad"]]
    rows["grade"] = rows["rank"] = np.resize([*numerals * 3, "A", "B", "C", "D"], len(rows))
    rows.loc[(rows.bad == 1) & (rows.index % 9 == 0), "grade"] = "D"
    cards = set()
    for ordered in (rows, rows.sort_values(["grade", "rank"]), rows.sort_values("grade", ascending=False)):
        ordered.to_csv("loans.csv", index=False)
        said = command(*FIT, "--overwrite", *flags).err
        assert "rejected" not in said
        assert "afresh" not in said
        cards.add(streambin.load("card.bin").to_bytes())
    assert len(cards) == 1
    assert streambin.load("card.bin").fitted.rows == len(rows)
    assert "grade" in [term.feature for term in streambin.load("card.bin").fitted.terms]
    command("run", "loans.csv", "--state", "card.bin", "--frozen", "--to", "scored.csv")


def test_numbers_among_the_words_of_records_are_categories(command, loans):
    rows = loans[["bad"]].assign(grade=np.resize(np.array([1, 2, "A", "B", "C"], object), len(loans)))
    rows.loc[(rows.bad == 1) & (rows.index % 2 == 0), "grade"] = 1
    rows.to_json("loans.jsonl", orient="records", lines=True)
    command("fit", "loans.jsonl", *FIT[2:])
    card = streambin.load("card.bin")
    assert card.predict_proba_one({"grade": "1"})[1] == pytest.approx(
        rows.bad[rows.grade == 1].mean(), abs=0.02
    )
    command("run", "loans.jsonl", "--state", "card.bin", "--frozen", "--to", "scored.csv")
    assert pd.read_csv("scored.csv").prediction.tolist() == (rows.grade == 1).tolist()
