"""A scorecard from rows that are all at hand: their bins, the features worth keeping, and the points."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streambin.core import target_checks
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.values import Name, as_label, listed, name_order
from streambin.errors import RecordError, TargetError
from streambin.estimators import card_refit, column_learning, held_out, selection
from streambin.estimators.discretizer import Discretizer, choose_features, renumber, state_of, view_of
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import METHOD, Scorecard, note_fit, scorer_of
from streambin.estimators.selection import Thresholds
from streambin.estimators.whole_rows import WholeRows

CENTROIDS = 256  # as many cells as the search under rules takes
NEVER = 10**12  # rows between two refreshes
USUAL_RULE = {"trend": "auto", "min_share": 0.05, "min_events": 1, "categorical": "auto", "round_to": "auto"}


def blank_bins(rules: Iterable[Rule] | None, **settings: Any) -> Discretizer:
    """Return bins under a modeller's rule and then the user's, which find no cut points until told to."""
    given = [rules] if isinstance(rules, Rule) else list(rules or ())
    usual: dict[str, Any] = dict(USUAL_RULE)
    for rule in given:
        if isinstance(rule, Rule) and rule.features is None:
            # What is said of every feature may leave nothing to round, or nothing to search.
            if rule.cuts is not None or rule.groups or rule.categorical is True:
                usual.pop("round_to", None)
            if rule.quantiles:
                usual = {"categorical": "auto"}
    if any(isinstance(rule, Rule) and rule.names for rule in given):
        settings.setdefault("output", "interval")  # the one that gives the names
    every = [Rule(**usual), *given]
    return Discretizer(METHOD, n_centroids=CENTROIDS, refresh_every=NEVER, rules=every, **settings)


def two_classes(labels: Iterable[Any]) -> list[Name]:
    """Return the distinct labels in order, or raise TargetError unless they are two."""
    classes = sorted(dict.fromkeys(map(as_label, labels)), key=name_order)
    if len(classes) != 2:
        held = "only one class" if len(classes) == 1 else f"{len(classes):,} classes"
        shown = ", ".join(f"{label!r:.30}" for label in classes[:5])
        raise TargetError(f"a fit needs two classes, but the target has {held}: {shown}")
    return classes


def event_among(classes: list[Name], given: Name | None) -> Name | None:
    """Return the class that is `given` in any letter case. Without one, yes is the event rather than no."""
    if given is None:
        return target_checks.affirmative(classes) if isinstance(classes[0], str) else None
    alike = [label for label in classes if str(label).casefold() == str(given).casefold()]
    return alike[0] if len(alike) == 1 and isinstance(alike[0], str) and isinstance(given, str) else given


def fit(
    blank: Discretizer, rows: WholeRows, thresholds: Thresholds, left_out: Mapping[Name, str]
) -> Scorecard:
    """Return the card of these rows, whatever their order. They are mixed in place.

    `blank` has the settings, from `blank_bins`. `left_out` has the columns that the caller has set aside.
    """
    blank.event = event_among(rows.classes, blank.event)
    settings = view_of(blank).settings
    target_checks.check_event(settings.event, rows.classes, more_to_come=False)
    target_checks.check_classes(settings, rows.classes)
    left_out = {**left_out, **selection.unusable(rows, settings)}
    rows.columns = {name: column for name, column in rows.columns.items() if name not in left_out}
    rows.mix()

    bins = _binned(blank, rows, list(rows.columns), left_out)
    left_out |= selection.weak_or_repeated(
        view_of(bins), rows, held_out.judge(view_of(bins), rows), thresholds
    )
    card = Scorecard(_narrowed(bins, blank, rows, left_out), pairs=0)
    fitted, training = card_refit.fit_whole(scorer_of(card), rows)

    idle = [term.feature for term in fitted.terms if not term.coefficient > 0]
    if len(idle) == len(fitted.terms):
        idle = idle[1:]
    if idle:  # They have no points, so the others' stay as they are.
        left_out |= dict.fromkeys(idle, selection.IDLE)
        fitted = fitted.without(idle, selection.IDLE)
        if (bins := _narrowed(card.discretizer, blank, rows, left_out)) is not card.discretizer:
            card = Scorecard(bins, pairs=0)
            fitted, training = card_refit.fit_whole(scorer_of(card), rows)
    in_order = {name: left_out[name] for name in sorted(left_out, key=name_order)}
    note_fit(card, dataclasses.replace(fitted, left_out=in_order), training)
    return card


def _narrowed(
    bins: Discretizer, blank: Discretizer, rows: WholeRows, left_out: Mapping[Name, str]
) -> Discretizer:
    """Return the bins without what is `left_out`. Rules are fixed, so new bins are made if one must go."""
    kept = [name for name in rows.columns if name not in left_out]
    if not kept or not view_of(bins).settings.by_feature.keys().isdisjoint(left_out):
        return _binned(blank, rows, kept, left_out)
    choose_features(bins, kept)
    return bins


def _binned(
    blank: Discretizer, rows: WholeRows, names: list[Name], left_out: Mapping[Name, str]
) -> Discretizer:
    """Return the bins of some features, counted exactly. They refresh as usual if they go on learning."""
    if not names:
        reasons = "; ".join(f"{name!r:.60} {reason}" for name, reason in list(left_out.items())[:5])
        raise RecordError(f"there is no feature to fit{': ' if reasons else ''}{reasons}")
    rules = _rules_for(view_of(blank).settings.rules or (), names)
    bins = blank.clone({"rules": rules, "features": names, "classes": rows.classes})
    state = state_of(bins)
    view_of(bins).hush("absent", "continuous", "event")
    with state.lock:
        for features, labels, weights in rows.batches(names):
            given = column_learning.Labels.of(state, labels)
            column_learning.learn(state, features, given, weights, np.empty(0))
        for name in names:
            if not view_of(bins).is_categorical(name):
                _space_centroids(state, name, rows.line(name), rows.weights)
    bins.recount(_Passes(rows, names), refresh=True)
    bins.refresh_every = None
    renumber(bins)
    return bins


@dataclasses.dataclass
class _Passes:
    """The batches of some features, as often as they are asked for."""

    rows: WholeRows
    names: list[Name]

    def __iter__(self) -> Any:
        return self.rows.batches(self.names)


def _rules_for(rules: Sequence[Rule], names: list[Name]) -> list[Rule]:
    """Return the rules without what they say of other features."""
    kept, wanted = [], listed(names)
    for rule in rules:
        if rule.features is None:
            kept.append(rule)
        elif own := [name for name in rule.features if name in wanted]:
            given: dict[str, Any] = {**rule.given(), "features": own}
            kept.append(Rule(**given))
    return kept


def _space_centroids(state: State, name: Name, values: Floats, weights: Floats) -> None:
    """Put a feature's centroids at the means of equal shares of its sorted values, for a recount to fill.

    Running centroids follow the rows that came first. These are even, and the same for a row of weight 2 as
    for two rows. Equal values are never parted, so a value that is common has a centroid to itself.
    """
    f, table = state.slots[name], state.centroids
    held = np.isfinite(values) & ~np.isin(values, np.asarray(state.bins.special)[f])
    means, places = np.unique(values[held] + 0.0, return_inverse=True)
    if len(means) > table.capacity:
        loads = np.bincount(places, weights[held])
        middles = (loads.cumsum() - loads / 2) / loads.sum()
        shares = np.minimum(middles * table.capacity, table.capacity - 1).astype(np.intp)
        _, starts, cells = np.unique(shares, return_index=True, return_inverse=True)
        found = np.add.reduceat(means * (loads / np.bincount(cells, loads)[cells]), starts)
        means = found.clip(means[starts], np.maximum.reduceat(means, starts))  # against rounding
    table.absorb(f, means, np.zeros((len(means), table.width)))
