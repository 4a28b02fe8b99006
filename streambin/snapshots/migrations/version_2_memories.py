"""The memories of `halflife="auto"` in version 2, as version 3 has them."""

from typing import Any

import numpy as np

MEMORIES, CHOSEN = 5, 2  # how many there are, and the place of the chosen one's number
HALFLIVES = {1: 4096, 2: 512}  # of those besides the longest that may still be chosen
ENOUGH_ROWS = 50
LOSSES = 3  # the place of the first recent loss
MARGIN = 5.0  # what version 3 adds to the recent loss of a thin memory


def migrate(body: dict[str, Any]) -> None:
    """Choose a memory that has enough weight. Version 2 kept no track of runs of one label."""
    sets_of_bins = [body, body["words"]] if "words" in body else [body]
    for counts in sets_of_bins:
        if "memories" in counts:
            numbers = np.frombuffer(counts["memories"], "<f8").tolist()
            if len(numbers) != 3 + 2 * MEMORIES:
                raise ValueError("the memories are wrong")
            enough = [k for k in HALFLIVES if k <= numbers[CHOSEN] and _holds_enough(counts, k)]
            numbers[CHOSEN] = max(enough, default=0)
            for k in (0, *HALFLIVES):  # so that the memories are mixed as they were
                numbers[LOSSES + k] += MARGIN
            counts["memories"] = np.array(numbers + [0.0] * (2 * MEMORIES + 1), "<f8").tobytes()


def _holds_enough(counts: dict[str, Any], k: int) -> bool:
    by_class = np.frombuffer(counts["totals"], "<f8").reshape(-1, MEMORIES)[1:, k]
    least = ENOUGH_ROWS * float(counts["scales"][f"classes {HALFLIVES[k]}"])
    return bool(np.count_nonzero(by_class >= least) >= 2)
