"""What new counts are worth: as rows, and as evidence for the event."""

from typing import Any

import numpy as np

from streambin.core.method import Floats


class Evidence:
    """Keeps `unit`, the weight that is as much evidence as one row, as `core.effective_rows` does.

    A whole weight says that a row came so many times. Fractions only say how much rows matter beside others.
    """

    def __init__(self) -> None:
        self._weights = self._squares = 0.0
        self._has_fractions = False

    def add(self, weights: Floats) -> None:
        self._weights += float(weights.sum())
        self._squares += float(weights @ weights)
        self._has_fractions |= bool((weights % 1).any())

    @property
    def unit(self) -> float:
        return self._squares / self._weights if self._has_fractions else 1.0


def weights_of_evidence(
    others: Floats, events: Floats, in_use: Any, neutral: Any
) -> tuple[list[Any], float | None]:
    """Return each bin's weight of evidence and their information value, which are None without both classes.

    Smooth as a model does, so that the rows that it counted give its own values.
    """
    classes = np.column_stack([others, events]).clip(min=0)
    if not classes.any(axis=0).all():
        return [None] * len(classes), None
    classes += classes.sum(axis=0) / classes.sum()
    others, events = (classes / classes[in_use].sum(axis=0)).T
    woes = np.where(in_use & ~neutral, np.log(others / events), 0.0)
    return woes.tolist(), float((others - events) @ woes)


def plain_count(weight: float) -> float:
    """Return a sum of weights for JSON, in which a count of rows has no decimal point."""
    return int(weight) if weight % 1 == 0 and weight < 2**53 else float(weight)
