"""Which way a feature's points must go, under a rule that gives it a trend."""

import math

from streambin.core.views import Bin, View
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
        if trend != "none" and card.shapes[f].groups is None:
            rates = [_event_rate(one, view) for one in view.bins(name)[: card.intervals[f]]]
            card.signs[f], card.turns[f] = _sign_and_turn(trend, rates)
            unpair(card, f)


def _event_rate(one: Bin, view: View) -> float:
    """Return the event's share of a bin's labels, or NaN if it has none."""
    event, total = view.event, sum(one.class_counts.values())
    if not total:
        return math.nan
    return 0.0 if event is None else one.class_counts[event] / total


def _sign_and_turn(trend: str, rates: list[float]) -> tuple[int, int]:
    """Return the way in which the points start, and the last bin before they go back."""
    held = [b for b, rate in enumerate(rates) if not math.isnan(rate)] or [0]
    first, last = held[0], held[-1]
    top, bottom = max(held, key=rates.__getitem__), min(held, key=rates.__getitem__)
    if trend == "auto" and first < top < last:
        trend = "peak"
    elif trend == "auto" and first < bottom < last:
        trend = "valley"
    elif trend in ("auto", "monotonic"):
        trend = "down" if rates[last] < rates[first] else "up"
    return _SIGNS[trend], {"peak": top, "valley": bottom}.get(trend, len(rates) - 1)
