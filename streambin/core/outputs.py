"""Turning values into the chosen output. Nothing here changes what was learned."""

import functools
import math
from typing import Any

from streambin.core import bin_labels, group_keys, notices
from streambin.core.bins import IDENTIFIER
from streambin.core.measures import filling, mean_target, weight_of_evidence
from streambin.core.refreshing import settle
from streambin.core.state import State
from streambin.errors import RecordError, UnwritableError

LIVE = frozenset(["woe", "mean", "centroid-filled"])  # these change between refreshes
# Beyond so many features, bins no longer stay in the processor's nearer caches, and are fetched early.
FAR_SLOT, AHEAD = 128, 8
MAX_BLANKS = 256  # features never learned whose outputs are kept


def transform_row(state: State, x: Any) -> dict[Any, Any]:
    """Return a row with its features binned."""
    state.lock.acquire()  # quicker than `with`
    try:
        if state.unsettled:
            settle(state)
        output = state.settings.output
        by_id, names, guess = output == "id", state.in_order(), 0
        onehot, live = not by_id and output == "onehot", not by_id and output in LIVE
        if onehot:
            out = {}
        elif type(x) is dict:  # overwriting a copy is quicker than filling a new dict
            out = dict.copy(x)
        else:
            out = dict(x)
        numbers_only = not state.bins.has_categories
        groups, group = state.groups, None
        if groups is not None:
            group = groups.find_to_bin(group_keys.of_row(state.by, x))
        for name, value in x.items():
            # Rows tend to bring the same names in the same order, which saves looking each one up.
            f = guess if guess < len(names) and names[guess] is name else state.slots.get(name, -1)
            if f >= 0:
                guess = f + 1
            if f >= FAR_SLOT:
                state.bins.fetch(f + AHEAD)
            plain = f >= 0 and type(value) is float and numbers_only
            own = -1  # the group's slot, if that has the bins
            if group is not None and f >= 0:
                own = groups.own_slot(group, name, f)
            if plain and by_id:
                out[name] = state.bins.id_of(f, value) if own < 0 else groups.shared.bins.id_of(own, value)
                continue
            number = value if plain else state.read(name, value)
            if number is None or (not plain and f >= 0 and state.bins.kinds[f] == IDENTIFIER):
                if onehot and name in out:
                    raise clash(name)
                out[name] = value
                continue
            if f < 0 or (not plain and _turns_categorical(state, f, name, value)):
                if f < 0 and state.rows and "unlearned" not in state.warned:
                    notices.unlearned(state, name, 1)
                code = _before_learning(state, name, value, number)
            elif own < 0:
                code = code_of(state, f, number, live)
            elif groups.shared.codes[own] is not None and not live:  # which needs none of the group's totals
                code = code_of(groups.shared, own, number, live)
            else:
                code = code_of(groups.select(state, group), own, number, live)
            if not onehot:
                out[name] = code
            elif code in out:
                raise clash(code)
            else:
                out[code] = 1
    finally:
        state.lock.release()
    return out


def code_of(state: State, f: int, number: float, live: bool) -> Any:
    """Return the output for one value. `live` tells whether the output is one of `LIVE`."""
    b = state.bins.host(f, state.bins.row_of(f, number))
    if live and (b == state.bins.missing or state.settings.output != "centroid-filled"):
        return _live_code(state, f, b)
    known = state.codes[f]
    if known is None:
        known = _keep_codes(state, f)
    return known[b if b < state.bins.missing else b - state.bins.missing + state.bins.size[f]]


def _turns_categorical(state: State, f: int, name: Any, value: Any) -> bool:
    """Tell whether this is the first category of a feature that has had only missing values."""
    return not state.seen[f] and not state.bins.kinds[f] and state.is_categorical(name, value)


def clash(key: Any) -> RecordError:
    return UnwritableError(f"the one-hot output {key!r} has the name of another field: rename that field")


def _before_learning(state: State, name: Any, value: Any, number: float) -> Any:
    """Return the output for a value of a feature that was never learned.

    Only rules can give such a feature more than one interval, and finding its bins then takes a blank state.
    So they are kept until the next row is learned, which with late labels may take many rows.
    """
    kept: dict[Any, Any]
    rows, kept, settings = state.blanks or (None, {}, None)
    if rows != state.rows or settings is not state.settings:
        kept = {}
        state.blanks = state.rows, kept, state.settings
    ruled = state.settings.rules is not None
    categorical = ruled and state.is_categorical(name, value)
    found = kept.get((name, categorical))
    if found is None:
        if ruled:
            blank = bin_labels.blank(state, name, categorical)
            found = blank.bins, codes(blank, name)
        else:
            found = None, codes(state, name)
        if len(kept) < MAX_BLANKS:
            kept[name, categorical] = found
    bins, known = found
    if bins is None:
        interval, missing = known
        return missing if math.isnan(number) else interval
    return known[bins.rows(0).index(bins.row_of(0, number))]


def codes(state: State, name: Any) -> list[Any]:
    """Return a feature's output for each of its bins: the intervals or groups, then the others."""
    f = state.slots.get(name)
    if state.settings.output in ("woe", "mean"):
        if f is not None:
            return [_live_code(state, f, b) for b in state.bins.rows(f)]
        unseen = mean_target(state, -1, 0) if state.settings.output == "mean" else 0.0
        return [unseen, unseen]
    own = ids(state, f) if f is not None and state.settings.output == "id" else bin_labels.codes(state, name)
    if f is None or not state.bins.has_links:
        return own
    return [own[host] for host in state.bins.hosts(f)]


def ids(state: State, f: int) -> list[int]:
    """Return the id of each of a feature's bins, in the order of `codes`."""
    size = state.bins.size[f]
    others = len(state.bins.rows(f)) - size if state.bins.n_special else 1
    return [*[state.bins.ids[f, b] for b in range(size)], *range(-1, -others - 1, -1)]


def present_codes(state: State, f: int) -> list[Any]:
    """Do as `codes` does, from the cache where the output allows. The caller must not change the list."""
    if state.settings.output in LIVE:
        return codes(state, state.names[f])
    known = state.codes[f]
    return _keep_codes(state, f) if known is None else known


def _keep_codes(state: State, f: int) -> list[Any]:
    """Cache a feature's codes. Groups share those that are alike, so that a row need not wait for them."""
    known, settings = codes(state, state.names[f]), state.settings
    is_named = settings.output == "interval" and settings.of(state.names[f]).names
    if state.holds_groups and (is_named or settings.output == "ordinal"):
        known = _one_copy(tuple(known))
    state.codes[f] = known
    return known


@functools.lru_cache(maxsize=256)
def _one_copy(known: tuple[Any, ...]) -> list[Any]:
    return list(known)


def _live_code(state: State, f: int, b: int) -> float:
    output = state.settings.output
    if output == "centroid-filled":
        return filling(state, f)
    return weight_of_evidence(state, f, b) if output == "woe" else mean_target(state, f, b)
