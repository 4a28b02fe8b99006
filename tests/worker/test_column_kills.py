"""Kills among rows that travel as columns, with a bad row now and then."""

import random

import mortal
import pandas as pd
import pytest

import streambin

ROWS = 4000


@pytest.mark.long
@pytest.mark.parametrize(("source", "sink"), [("csv", "csv"), ("csv", "parquet"), ("parquet", "parquet")])
def test_a_killed_run_writes_what_the_library_gives_row_by_row(tmp_path, source, sink):
    rng = random.Random(0)
    x = [None if rng.random() < 0.1 else round(rng.random(), 4) for _ in range(ROWS)]
    labels = [rng.choice(["low", "high" if value and value > 0.6 else "low"]) for value in x]
    labels[250::250] = ["hgih"] * len(labels[250::250])
    frame = pd.DataFrame({"n": range(ROWS), "x": x, "city": rng.choices("abc", k=ROWS), "label": labels})
    path, out, bad, state = (
        tmp_path / name for name in (f"in.{source}", f"out.{sink}", "bad.jsonl", "state")
    )
    if source == "csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path, row_group_size=300)
    good, library, bins = frame[frame.label != "hgih"], streambin.Discretizer(classes=["low", "high"]), []
    for value, label in zip(good.x, good.label, strict=True):
        bins.append(library.transform_one({"x": value})["x"])
        library.learn_one({"x": value}, label)

    job = [path, "--to", out, "--rejects", bad, "--state", state, "--target", "label", "--ignore", "n"]
    job += ["--classes", "low,high"]
    kills, wanted = 0, mortal.KILLS / 6
    while kills < wanted:
        for left in (out, bad, state):
            left.unlink(missing_ok=True)
        while mortal.run(job, tmp_path / "log", mortal.draw(rng, batches=[150]) if kills < wanted else None):
            kills += 1
        written = getattr(pd, f"read_{sink}")(out).astype({"n": int})  # A cell passes through as text.
        assert written.to_dict("list") == good.assign(x=bins).to_dict("list")
        assert len(bad.read_text().splitlines()) == ROWS - len(good)
        assert streambin.load(state).bins("x") == library.bins("x")
