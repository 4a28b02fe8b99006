"""A scorecard of version 2, as a steady one that predicts the same.

Version 2 added to a bin's points the evidence of four memories, each times a trust. All of that is folded
into the points here, and the trust starts again from nothing. The constants are those of version 2.
"""

import math
from typing import Any

import numpy as np

HALFLIVES = np.array([math.inf, 512.0, 32.0, 2.0])
PERIOD = 256
LONG_SMOOTHING, SHORT_SMOOTHING = 4.0, 2.0
LONG_BOUND, SHORT_BOUND = 4.0, 3.0


def migrate(body: dict[str, Any]) -> None:
    old, n = body["card"], len(body["classes"])
    slots = np.repeat(np.arange(len(old["features"]) + 1), _widths(body))
    counts = _floats(old["counts"], len(slots), len(HALFLIVES), n + 1)
    trust = _floats(old["trust"], slots[-1] + 2, 2, len(HALFLIVES))[:, 0]
    trust = np.where(slots[:, None] > 0, trust[slots + 1] + trust[0], trust[1])
    with np.errstate(all="ignore"):  # what is damaged is refused when the result is read
        evidence = _evidence(counts, old["clock"])
        parts = _floats(old["points"], len(slots), 2, n)[:, 0] + (trust[..., None] * evidence).sum(axis=1)
        shares, base = _shares(counts[0, 0, :n], np.frombuffer(old["weights"], "<f8"))
    parts[0] -= base
    # Without their squared slopes the points take long steps, and soon lose what the last labels left.
    points = np.stack([parts, np.zeros_like(parts)], axis=1)
    body["card"] = {
        "features": old["features"],
        "unit": _bytes(1.0),
        "counts": _bytes(counts[:, 0]),
        "points": _bytes(points),
        "trust": _bytes(np.zeros((slots[-1] + 1, 2))),
        "priors": _bytes(np.zeros(slots[-1] + 1)),
        "signs": old["signs"],
        "turns": old["turns"],
        "pace": {"misses": old["mean_misses"], "wear": _bytes(0.0), "steps": old["clock"]},
        "shares": shares,
        "backlog": dict.fromkeys(["waiting", "sampled", "turns"], bytes(2 * n))
        | dict.fromkeys(["wear", "luck", "debts"], bytes(8 * n))
        | {"rows": b""},
        "recent": {"clock": old["clock"], "kept": 0}
        | dict.fromkeys(["rows", "labels", "rivals", "weights", "misses"], b""),
        "pairs": old["pairs"],
        "short": None,
    }


def _widths(body: dict[str, Any]) -> list[int]:
    """Return the number of bins in each slot."""
    widths = {}
    for bins in (body["words"], body):
        for feature in bins["features"]:
            if not feature.get("identifier"):
                size = len(feature["bin_counts"]) + len(feature["other_counts"])
                widths[feature["name"]] = size // max(len(bins["totals"]), 1)
    return [1, *(widths[name] for name in body["card"]["features"])]


def _evidence(counts: Any, clock: int) -> Any:
    """Return the evidence by bin, memory and class."""
    n = counts.shape[2] - 1
    one = (2.0 ** (clock % PERIOD / HALFLIVES))[:, None]
    held, totals = counts[..., :n], counts[..., n:]
    rarity = (totals[0] + n * one) / (held[0] + one)
    lifted, usual = held * rarity + SHORT_SMOOTHING * one, totals + SHORT_SMOOTHING * one
    evidence = SHORT_BOUND * (lifted - usual) / (lifted + usual)
    lifted, usual = np.sqrt(held[:, 0] * rarity[0] + LONG_SMOOTHING), np.sqrt(totals[:, 0] + LONG_SMOOTHING)
    evidence[:, 0] = LONG_BOUND * (lifted - usual) / (lifted + usual)
    evidence[0] = np.log(n / rarity)
    return evidence


def _shares(totals: Any, recent_weights: Any) -> tuple[dict[str, Any], Any]:
    """Return the class shares, and what they add to the base in version 3."""
    n, total = len(totals), float(totals.sum())
    rows = total / recent_weights.mean() if len(recent_weights) else total
    labels = math.ceil(min(rows, 2.0**60)) if rows > 0 else 0
    memory = max(labels, 1)
    fractions = totals / total if labels else np.zeros(n)
    shares = {
        "labels": labels,
        "age": labels,
        "strayed": 0,
        "last": -1,
        "run": 0,
        "spans": _bytes([0.0, memory]),
        "means": _bytes([[fractions, totals / memory]] * 4),
    }
    return shares, np.log(n * (fractions * memory + 1) / (memory + n))


def _floats(data: bytes, *shape: int) -> Any:
    return np.frombuffer(data, "<f8").reshape(shape)


def _bytes(values: Any) -> bytes:
    return np.asarray(values, "<f8").tobytes()
