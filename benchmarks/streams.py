"""The data that the accuracy benchmarks run on, and how they print."""

import argparse
import random
from pathlib import Path

import pandas as pd
from river import datasets

import streambin

METHODS = [name for name in streambin.methods.BY_NAME if name not in ("variance", "camna-fine")]
MIN_ROWS = 1000  # fewer say more about the warm-up than about the method


def from_command_line(description):
    """Return `{name: (features, labels)}` for the streams that the arguments choose."""
    return chosen(arguments(description))[1]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="CSV files, gzipped or not, with the class in a column 'label' (default: river's own data)",
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="use just these streams")
    return parser


def chosen(parser):
    """Return the parsed arguments, and the streams."""
    args = parser.parse_args()
    streams = _from_folder(args.folder) if args.folder else _bundled()
    streams = {name: stream for name, stream in streams.items() if not args.only or name in args.only}
    if not streams:
        parser.error(f"found no stream with a column 'label' and at least {MIN_ROWS} rows")
    return args, streams


def _from_folder(folder):
    frames = {path.name.split(".")[0]: pd.read_csv(path) for path in sorted(folder.glob("*.csv*"))}
    return {
        name: (frame.drop(columns="label"), frame["label"])
        for name, frame in frames.items()
        if "label" in frame and len(frame) >= MIN_ROWS
    }


def _bundled():
    streams = {}
    for dataset in (datasets.Bananas(), datasets.ImageSegments(), datasets.Phishing(), datasets.Shuttle()):
        rows, labels = zip(*dataset, strict=True)
        streams[type(dataset).__name__] = pd.DataFrame(rows), pd.Series(labels)
    return streams


def split(X, y, seed, held_out=0.3):
    """Return training features and labels, then test features and labels."""
    order = random.Random(seed).sample(range(len(X)), len(X))
    train, test = order[int(held_out * len(X)) :], order[: int(held_out * len(X))]
    return X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells) + " |")
    print(flush=True)
