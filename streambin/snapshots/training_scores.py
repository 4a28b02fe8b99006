"""A card's training scores as plain data, and back. As in `packing`, nothing read here is trusted."""

from typing import Any

import numpy as np

from streambin.core.limits import MAX_ROWS
from streambin.core.method import Floats
from streambin.core.settings import whole
from streambin.scorecard.score_tally import EXPECTED, UNLABELLED, Ranking
from streambin.scorecard.training_scores import CELLS, TrainingScores
from streambin.snapshots.packing import require, to_bytes


def pack(scores: TrainingScores) -> dict[str, Any]:
    arrays = "ranking", "cuts", "cells", "fingerprint"
    return {"rows": scores.rows} | {key: to_bytes(getattr(scores, key)) for key in arrays}


def unpack(data: dict[str, Any]) -> TrainingScores:
    """Rebuild the scores, or raise ValueError, TypeError or KeyError."""
    ranking, cuts, fingerprint = _read(data, "ranking"), _read(data, "cuts"), _read(data, "fingerprint")
    cells = _read(data, "cells").reshape(len(cuts) + 1, EXPECTED + 1)
    require(len(cuts) < CELLS and len(fingerprint) == 2, "the training scores have the wrong size")
    require((cuts[1:] > cuts[:-1]).all(), "the training scores are out of order")
    require(
        (cells >= 0).all() and cells[:, :UNLABELLED].any(axis=0).all(), "the training scores lack a class"
    )
    require((abs(ranking) <= 2).all(), "the training scores' measures are out of range")
    rows = whole("rows", data["rows"], 2, MAX_ROWS)
    return TrainingScores(rows, Ranking(*ranking.tolist()), cuts, cells, fingerprint)


def _read(data: dict[str, Any], key: str) -> Floats:
    values = np.frombuffer(data[key], "<f8")
    require((abs(values) < 1e300).all(), f"the training scores' {key} are out of range")
    return values
