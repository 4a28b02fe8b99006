"""Waits among wrong clocks and real gaps, and what rows that are learned late are worth."""

import math

import numpy as np
import pytest

import streambin
from streambin import Discretizer, NaiveBayes, Scorecard

HOUR, DAY = 3600, 86_400
ROW = np.arange(1500)
STEADY = 1.7e9 + 20 * ROW  # 360 rows in a wait of two hours
LOT = np.random.default_rng(0).random(len(ROW))
JOB = {"key": "id", "target": "label", "wait": "2h"}
NO_SAMPLE = {"features": ["x"], "time": "ts"}


def messages(stamps, delays, labelled=None):
    """Return rows, and for those that are `labelled` a label that comes so many rows later."""
    timed = [(n, {"id": n, "ts": stamp, "x": n % 7 + 0.5}) for n, stamp in enumerate(stamps.tolist())]
    for n, delay in enumerate(np.broadcast_to(delays, len(stamps)).tolist()):
        if (labelled is None or labelled[n]) and n + delay < len(stamps):
            timed.append((n + delay + 0.5, {"id": n, "label": n % 2}))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def labelled_weight(model):
    return math.fsum(sum(one.class_counts.values()) for one in model.bins("x"))


ERRORS = {
    "one row 8 hours fast": 8 * HOUR * (ROW == 700),
    "one row an hour fast": HOUR * (ROW == 700),
    "a tenth a day fast": DAY * (LOT < 0.1),
    "a tenth a day fast, the first row too": DAY * (ROW % 10 == 0),
    "most a day slow": -DAY * (LOT < 0.7),
    "a slow burst": -DAY * (abs(ROW - 700) < 30),
    "a fast burst": DAY * (abs(ROW - 700) < 5),
    "a corrected clock": DAY * (ROW < 300),
}


@pytest.mark.parametrize("halflife", [None, "20m", "7d"])
@pytest.mark.parametrize("errors", ERRORS.values(), ids=ERRORS)
def test_wrong_clocks_lose_no_label_and_stop_no_wait(errors, halflife):
    given = messages(STEADY + errors, 340, ROW % 3 == 0)
    counts = streambin.run(given, halflife=halflife, **JOB, **NO_SAMPLE).labels
    assert counts.late == 0
    assert counts.waiting == pytest.approx(361 - 20 / 3, abs=5)


@pytest.mark.parametrize("gap", [3 * HOUR, 60 * HOUR])
def test_a_gap_ends_the_waits_before_it_and_none_after(gap):
    given = messages(STEADY[:1000] + gap * (ROW[:1000] >= 800), 190, ROW >= 800)
    counts = streambin.run(given, **JOB, **NO_SAMPLE).labels
    assert (counts.never, counts.matched, counts.late) == (800, 10, 0)


def test_rows_that_are_further_apart_than_the_wait_still_get_their_labels():
    given = messages(1.7e9 + DAY * ROW[:100], 0, ROW % 2 == 0)
    counts = streambin.run(given, **JOB, **NO_SAMPLE).labels
    assert (counts.matched, counts.late) == (50, 0)
    assert counts.waiting <= 2


@pytest.mark.parametrize("wait", ["2h", 360])
@pytest.mark.parametrize("fast", [0, 0.1])
@pytest.mark.parametrize("delays", [0, 150, 1 + ROW * 37 % 300], ids=["at once", "late", "in any order"])
def test_a_row_that_is_learned_late_counts_by_its_age(delays, fast, wait):
    labelled = LOT > 0.6
    given = messages(STEADY + DAY * fast * 10 * (ROW % 10 == 9), delays, labelled)
    model = streambin.run(given, halflife="20m", **JOB | {"wait": wait}, **NO_SAMPLE).model
    times = STEADY[labelled & (ROW + delays < len(ROW))]
    expected = math.fsum(0.5 ** ((times.max() - times) / 1200))
    assert labelled_weight(model) == pytest.approx(expected, rel=0.02 if fast else 1e-9)


@pytest.mark.parametrize("kind", [NaiveBayes, Scorecard])
def test_a_classifier_learns_late_rows_as_it_would_have_at_once(kind):
    given = [m | {"town": "abc"[m["id"] % 3]} if "x" in m else m for m in messages(STEADY[:400], 100)]
    late, direct = (kind(Discretizer(halflife="20m", time="ts")) for _ in range(2))
    streambin.run(given, model=late, **JOB)
    for row in [message for message in given if "x" in message][:300]:
        direct.learn_one({name: row[name] for name in ("x", "town", "ts")}, row["id"] % 2)
    asked = {"x": 1.5, "town": "a"}
    assert late.predict_proba_one(asked) == pytest.approx(direct.predict_proba_one(asked))
