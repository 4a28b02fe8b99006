"""How well the default method finds a known cut, in 20 seeded trials on uniform values, and how
often it cuts noise.
"""

import numpy as np
import pandas as pd
from streams import print_table

import streambin

HALFLIVES = 1000, "auto"
NOISE_ROWS, NOISE_FEATURES = (100, 500, 2000, 10_000, 100_000), 40
SHARES = {
    "two equal classes": [0.5, 0.5],
    "10% events": [0.9, 0.1],
    "3 classes": [1 / 3] * 3,
    "10 classes": [0.1] * 10,
}


def cuts(x, y, **settings):
    d = streambin.Discretizer(**settings)
    d.learn_many(pd.DataFrame({"x": x}), y)
    return np.array(d.cut_points["x"])


def trial(seed):
    x, chance = np.random.default_rng(seed).random((2, 50_000))
    late = np.arange(len(x)) >= 45_000
    long = np.random.default_rng(seed).random(100_000)
    band = cuts(long, (long > 0.4) & (long < 0.402))
    found = (
        cuts(long, long > 0.998) - 0.998,
        cuts(long, long < 0.002) - 0.002,
        max(np.abs(band - edge).min() for edge in (0.4, 0.402)),
        cuts(x, chance < np.where(x < 0.8, 0.01, 0.1)) - 0.8,
        *(
            offsets
            for life in HALFLIVES
            for offsets in (
                cuts(x, x > np.where(late, 0.7, 0.3), halflife=life) - 0.7,
                cuts(x + 1000 * late, x > 0.3, halflife=life) - 1000.3,
                cuts(x, np.where(np.arange(len(x)) < 35_000, x > 0.3, None), halflife=life) - 0.3,
            )
        ),
        cuts(x, chance < np.where(x < 0.8, 0.00125, 0.02), halflife="auto") - 0.8,
    )
    return *(np.abs(offsets).min(initial=np.inf) for offsets in found), len(cuts(x, chance < 0.5)) == 0


def noise_cut(shares, n_rows):
    """Return the percentage of pure-noise features that have a cut, over ten seeded trials."""
    found = []
    for seed in range(10):
        rng, d = np.random.default_rng(seed), streambin.Discretizer()
        d.learn_many(rng.random((n_rows, NOISE_FEATURES)), rng.choice(len(shares), n_rows, p=shares))
        found += [len(points) > 0 for points in d.cut_points.values()]
    return 100 * np.mean(found)


if __name__ == "__main__":
    *misses, one_bin = zip(*map(trial, range(20)), strict=True)
    cases = (
        "100,000 rows, with a class above 0.998",
        "100,000 rows, with a class below 0.002",
        "100,000 rows, with a class from 0.4 to 0.402 (the worse edge)",
        "1% positives below 0.8 and 10% above",
        *(
            f"`halflife={life!r}`, {case}"
            for life in HALFLIVES
            for case in (
                "5,000 rows after the boundary jumps from 0.3 to 0.7",
                "5,000 rows after every value jumps by 1,000",
                "after 15,000 rows without labels",
            )
        ),
        "`halflife='auto'`, with 0.5% events: 0.125% below 0.8 and 2% above",
    )
    rows = [
        [case, f"a cut within {max(miss):.4f} in every trial"]
        for case, miss in zip(cases, misses, strict=True)
    ]
    print_table(["Stream", "Result"], [*rows, ["Pure noise", f"one bin in {sum(one_bin)} of 20 trials"]])
    print_table(
        ["Noise features with a cut (%)", *(f"{n:,} rows" for n in NOISE_ROWS)],
        [[name, *(noise_cut(shares, n) for n in NOISE_ROWS)] for name, shares in SHARES.items()],
    )
