"""From version 2 to version 3."""

from typing import Any

import numpy as np

from streambin.snapshots.migrations import (
    version_2_cards,
    version_2_categories,
    version_2_memories,
    version_2_times,
    version_2_waiting,
)

FIRST_TARGETS = 5  # with as many as this, the origin stays where it is


def migrate(body: dict[str, Any]) -> None:
    if "card" in body:
        version_2_cards.migrate(body)
    if "waiting" in (body.get("checkpoint") or {}):
        version_2_waiting.migrate(body["checkpoint"]["waiting"])
    if "scores" in (body.get("checkpoint") or {}) and len(body["classes"]) < 2:
        body["checkpoint"]["scores"] = {"count": 0, "hits": 0, "loss": 0.0}  # every one was a hit
    # A scorecard counts its text features in a second set of bins.
    sets_of_bins = [body, body["words"]] if "words" in body else [body]
    for counts in sets_of_bins:
        del counts["even_smoothing"]
        counts["row_weights"] = bytes(8 * 4 * max(len(counts["classes"]), 1))
        counts["first_targets"] = _first_targets(counts.pop("origin"), counts["totals"])
    version_2_categories.migrate(body)
    version_2_memories.migrate(body)
    version_2_times.migrate(body)


def _first_targets(origin: float | None, totals: bytes) -> list[float]:
    """Keep the origin for good, unless it was a stray value that the targets to come should overrule."""
    if origin is None:
        return []
    _, weight, total, squares = np.frombuffer(totals, "<f8").tolist()
    is_stray = total * total > 0.99 * weight * squares  # ten standard deviations or more from the mean
    return [origin] if is_stray or not squares else [origin] * FIRST_TARGETS
