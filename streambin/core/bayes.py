"""Naive Bayes on the bins' class counts."""

import math
from typing import Any

from streambin.core.measures import is_neutral
from streambin.core.refreshing import settle
from streambin.core.state import State

TINY = 1e-300  # keeps the log finite for a class that was wholly forgotten


def posterior(
    state: State, x: Any, alpha: float, categories: Any, view: Any, steady: bool = False
) -> dict[Any, float]:
    """Return each class's probability; `categories` speaks for the values that are not binned.

    Memories are mixed by their recent loss, which suits the next row. A `steady` answer, for a model that has
    stopped learning, comes from the memory that tables show.
    """
    state.lock.acquire()
    try:
        settle(state)
        mixing, width = state.memories.n > 1, state.bins.width
        scores = [0.0 if mixing else log_prior(state, c) for c in range(len(state.classes))]
        if mixing:
            state.memories.begin(state.totals, state.layout, width)
        for name, value in x.items():
            slot = state.slots.get(name)
            plain = slot is not None and type(value) is float and not state.bins.has_categories
            number = value if plain else state.read(name, value)
            if number is None:
                categories.add_evidence(scores, view, name, value, alpha)
            elif slot is not None and mixing:
                b = state.bins.host(slot, state.bins.row_of(slot, number))
                if not is_neutral(state, slot, b):
                    state.memories.weigh(state.bins, slot, b, state.layout, alpha)
            elif slot is not None:
                f = slot
                b = state.bins.row_of(f, number)
                for c in range(len(scores)):
                    score = scores[c]
                    scores[c] = score + log_likelihood(state, f, b, c, alpha)
        if mixing:
            state.memories.finish(width)
            for c in range(len(scores)):
                if steady:
                    scores[c] += math.log(state.memories.probability(c, state.memories.chosen) + TINY)
                else:
                    scores[c] += math.log(state.memories.mixed(c) + TINY)
        # Scores go through `score`, which is compiled as a double.
        top = max(scores) if scores else 0.0
        total = 0.0
        for c in range(len(scores)):
            score = scores[c]
            scores[c] = score = math.exp(score - top)
            total += score
        probabilities = {}
        for c, label in enumerate(state.classes):
            score = scores[c]
            probabilities[label] = score / total
        return probabilities
    finally:
        state.lock.release()


def log_prior(state: State, c: int) -> float:
    return math.log(state.totals[state.layout.column(c)] + TINY)


def log_likelihood(state: State, f: int, b: int, c: int, alpha: float) -> float:
    b = state.bins.host(f, b)
    if state.bins.is_unused(f, b) or is_neutral(state, f, b):
        return 0.0  # a feature that was never missing says nothing by missing now
    return math.log(state.bins.share(f, b, state.layout.column(c), alpha * state.layout.one_row(0)) + TINY)


def unbinned(state: State, x: Any) -> dict[Any, Any]:
    """Return the part of a row that passes through the discretizer."""
    rest = {}
    for name, value in x.items():
        if (state.chosen is not None or type(value) is not float) and state.read(name, value) is None:
            rest[name] = value
    if state.time is not None:
        rest.pop(state.time, None)
    return rest
