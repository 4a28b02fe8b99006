"""A small job for each kind of position that a state keeps in files. As with recipes.py, only add to this."""

import gzip
import json

import pandas as pd
from releases import recipes

import streambin

STORED = 60  # the rows that a sample's job has read
BAD = 40  # and every such row after it, in the job that has rejects

# Each job's source, its output and its other settings.
JOBS = {
    "parquet": ("in.parquet", "out.parquet", {}),
    "parquet-folder": ("in", "out.csv", {}),
    "excel": ("in.xlsx", "out.csv", {}),
    "gzip": ("in.csv.gz", "out.csv", {"rejects": "rejects.csv"}),
    "half-row": ("in.csv", "out.csv", {}),
    "half-row-scored": ("in.csv", "out.csv", {"model": "naive-bayes"}),
    "rotated": ("in.jsonl", "out.csv", {"follow": True, "stop_at_end": True}),
    "frozen": ("in.jsonl", "out.csv", {"follow": True, "stop_at_end": True, "frozen": True}),
}


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(folder, name, n):
    """Write the job's source as it is when it has `n` rows."""
    path, records = folder / JOBS[name][0], recipes.records(n)
    frame = pd.DataFrame(records)
    match name:
        case "parquet":
            frame.to_parquet(path)
        case "parquet-folder":
            for start in range(0, n, 20):
                (part := path / f"part=p{start:03}").mkdir(parents=True, exist_ok=True)
                frame[start : start + 20].to_parquet(part / "rows.parquet", index=False)
        case "excel":
            frame.to_excel(path, index=False, startrow=1)
        case "gzip":
            frame["x"] = ["oops" if row["n"] % BAD == BAD - 1 else row["x"] for row in records]
            path.write_bytes(gzip.compress(frame.to_csv(index=False, lineterminator="\n").encode()))
        case "half-row" | "half-row-scored":
            text = frame[["n", "label", "gaps", "x"]].to_csv(index=False, lineterminator="\n")
            path.write_text(text[:-2] if n == STORED else text)
        case "rotated" if n > STORED:
            path.with_suffix(".jsonl.1").write_text(as_lines(records[: STORED + 10]))
            path.write_text(as_lines(records[STORED + 10 :]))
        case _:
            path.write_text(as_lines(records))


def run(folder, name, source=None, **more):
    usual, to, settings = JOBS[name]
    settings = {key: folder / value if key == "rejects" else value for key, value in settings.items()}
    shared = {"state": folder / "state.msgpack", "target": "label", "ignore": ["n"]}
    return streambin.run(folder / (source or usual), folder / to, **shared, **settings, **more)
