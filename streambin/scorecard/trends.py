"""Which way a feature's points must go, under a rule that gives it a trend."""

import math
from typing import Any

import numpy as np

from streambin.core.views import View
from streambin.methods._solver import LIKELIHOOD, Solver
from streambin.methods.ruled import BIN_UNDER_A_TREND, MAX_CELLS, TRENDS, best_starts
from streambin.scorecard.card import Card
from streambin.scorecard.mover import unpair

_SIGNS = {"up": 1, "peak": 1, "down": -1, "valley": -1}


def set_trends(card: Card, view: View) -> None:
    """Set the card's `signs` and `turns` from the event rates of the discretizer's bins."""
    if not view.settings.rules:
        return
    view = view.longest()
    for name, f in card.slots.items():
        trend = view.settings.of(name).trend
        if trend == "none" or card.shapes[f].home:
            continue
        if card.shapes[f].groups is None:
            card.signs[f], card.turns[f] = _sign_and_turn(trend, _rates(view, name, card.intervals[f], trend))
        else:  # groups are in the order of their event rates
            card.signs[f], card.turns[f] = 1, card.intervals[f] - 1
        unpair(card, f)


def _rates(view: View, name: Any, n: int, trend: str) -> list[float]:
    """Return the event's share of each interval's labels, or NaN if it has none.

    Fixed cut points, or counts since a refresh, may break the trend. The rates are then those of the best
    joins that keep it, so that a chance wiggle is not taken for the turn.
    """
    counts = view.pooled_counts(name)[:n, 1:] / view.row_weight
    totals = counts.sum(axis=1)
    events = np.zeros(n) if view.event is None else counts[:, view.classes[view.event]]
    held, rates = totals > 0, np.full(n, math.nan)
    events, totals = events[held], totals[held]
    rates[held] = events / totals
    steps = np.sign(np.diff(rates[held]))
    turns, (_, may_turn) = np.count_nonzero(np.diff(steps[steps != 0])), TRENDS[trend]
    if turns > may_turn and len(totals) <= MAX_CELLS:
        solver, outcomes = Solver(len(totals)), np.column_stack([totals - events, events])
        solver.rate(totals.data, outcomes.data, LIKELIHOOD, 0.0, events.sum() / totals.sum())
        starts = [0, *best_starts(solver, trend, BIN_UNDER_A_TREND, n + 1)]
        joined = np.add.reduceat(events, starts) / np.add.reduceat(totals, starts)
        rates[held] = np.repeat(joined, np.diff([*starts, len(totals)]))
    found: list[float] = rates.tolist()
    return found


def _sign_and_turn(trend: str, rates: list[float]) -> tuple[int, int]:
    """Return the way in which the points start, and the last bin before they go back."""
    held = [b for b, rate in enumerate(rates) if not math.isnan(rate)] or [0]
    first, last = held[0], held[-1]
    top, bottom = max(held, key=rates.__getitem__), min(held, key=rates.__getitem__)
    ends = rates[first], rates[last]
    if trend == "auto" and rates[top] > max(ends):
        trend = "peak"
    elif trend == "auto" and rates[bottom] < min(ends):
        trend = "valley"
    elif trend in ("auto", "monotonic"):
        trend = "down" if rates[last] < rates[first] else "up"
    return _SIGNS[trend], {"peak": top, "valley": bottom}.get(trend, len(rates) - 1)
