"""What a score, reasons and a decision add to the cost of a job that predicts.

Usage: python benchmarks/serving.py [ROWS]

The rows are dicts of ten numbers and a label. The figure is processor time, the best of three rounds in
which the jobs take turns.
"""

import sys
import time

import numpy as np

import streambin

JOBS = {
    "A prediction": {},
    "With a decision": {"threshold": 0.1},
    "With a score": {"whole_points": True},
    "With a score and three reasons": {"whole_points": True, "reasons": 3},
}
ROUNDS = 3


def made(n):
    rng = np.random.default_rng(0)
    labels = rng.random(n) < 0.1
    values = rng.normal(labels[:, None] * np.linspace(0, 1, 10))
    rows = zip(values.tolist(), labels.tolist(), strict=True)
    return [{f"x{i}": value for i, value in enumerate(x)} | {"y": y} for x, y in rows]


def seconds(rows, card, frozen, job):
    card, start = streambin.from_bytes(card), time.process_time()
    streambin.run(rows, lambda output: None, target="y", model=card, frozen=frozen, **job)
    return time.process_time() - start


def main(n):
    rows = made(n)
    card = streambin.run(rows, target="y", model="scorecard", pairs=0).model.to_bytes()
    cases = [(frozen, title) for title in JOBS for frozen in (True, False)]
    rounds = [[seconds(rows, card, frozen, JOBS[title]) for frozen, title in cases] for _ in range(ROUNDS)]
    best = dict(zip(cases, np.min(rounds, axis=0), strict=True))
    print("| Job | Frozen, µs a row | Ratio | Learning, µs a row | Ratio |")
    print("|---|---:|---:|---:|---:|")
    for title in JOBS:
        cells = [
            f"{1e6 * best[frozen, title] / n:.0f} | {best[frozen, title] / best[frozen, 'A prediction']:.1f}"
            for frozen in (True, False)
        ]
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
