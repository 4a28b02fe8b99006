"""How far the cut points of `Rule(quantiles=...)` are from a sample's own quantiles.

An error is the rows on the wrong side of a cut point, in standard errors of that count: the square root of
n q (1 - q). Each cell has the root mean square, and the worst, over the shapes, the seeds and both tails.
The shapes are normal, skewed, heavy-tailed, bounded and multimodal.
"""

import numpy as np

from streambin import Discretizer, Rule

SHAPES = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 1.5, n),
    lambda rng, n: rng.standard_cauchy(n),
    lambda rng, n: rng.beta(0.5, 0.5, n),
    lambda rng, n: rng.normal(size=n) + rng.choice([-40, 0, 9, 100], n, p=[0.05, 0.6, 0.34, 0.01]),
]
CASES = {
    "300 rows": (300, lambda values: [values]),
    "3,000": (3000, lambda values: [values]),
    "100,000": (100_000, lambda values: [values]),
    "Merged from 8 parts": (100_000, lambda values: np.split(values, 8)),
    "Sorted": (100_000, lambda values: [np.sort(values)]),
}
SEEDS = 5


def errors(parts, shares):
    models = [Discretizer(rules=[Rule(quantiles=shares)]) for _ in parts]
    for model, part in zip(models, parts, strict=True):
        model.learn_many(part)
    for other in models[1:]:
        models[0].merge(other)
    models[0].refresh()
    values, cuts = np.sort(np.concatenate(parts)), models[0].cut_points[0]
    wanted = shares * len(values)
    return np.abs(values.searchsorted(cuts, side="right") - wanted) / np.sqrt(wanted * (1 - shares))


def main():
    print("| Tails |", " | ".join(CASES), "|")
    print("|---" * (len(CASES) + 1) + "|")
    for share in (0.05, 0.01, 0.001):
        cells = []
        for rows, parted in CASES.values():
            samples = [shape(np.random.default_rng(seed), rows) for shape in SHAPES for seed in range(SEEDS)]
            found = np.concatenate([errors(parted(one), np.array([share, 1 - share])) for one in samples])
            cells.append(f"{np.sqrt(np.mean(found**2)):.1f} ({found.max():.1f})")
        print(f"| {100 * share:g}% |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
