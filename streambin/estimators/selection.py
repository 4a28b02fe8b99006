"""Which features a fitted card leaves out, each with the reason as words that follow its name."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping

import numpy as np
from scipy import special

from streambin.core.keys import is_barred
from streambin.core.method import Floats
from streambin.core.settings import Settings
from streambin.core.text_forms import is_moment
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import option
from streambin.estimators.column_learning import Coded
from streambin.estimators.held_out import HeldOut
from streambin.estimators.whole_rows import WholeRows

DATES, IDENTIFIERS = "holds dates or times", "holds identifiers"
BY_NAME = "is named as an id or a time"
OTHER_VALUES = "holds neither numbers nor text"
IDLE = "adds nothing to the others: its coefficient would have the wrong sign"
MIN_IV, MAX_P_VALUE, MAX_CORRELATION = 0.02, 0.2, 0.9
SUSPECT_IV = 4.0  # which a flag reaches when it is right for over nine rows in ten of each label
# Whole numbers are serial if none repeats, although chance would make so many pairs equal.
EXPECTED_TIES = 20
FREEDOM_A_DOUBLING = 1.2  # of the places to cut, as found on random columns
# A column gives a label away if this share of its rows lie apart, and chance would do that so seldom.
GIVEN_AWAY, BY_CHANCE = 0.25, 1e-12
MOST_AMOUNTS = 20  # So few, such as the rates of some products, do as categories.
_AMOUNT = re.compile(r"(?=.*[$€£¥%])(?=.*\d)[-+()$€£¥%\d.,'\s]{2,30}")


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """What a feature must show to stay. `sklearn.Scorecard` says what each one means."""

    min_iv: float = MIN_IV
    max_p_value: float = MAX_P_VALUE
    max_correlation: float = MAX_CORRELATION

    def __post_init__(self) -> None:
        for name, most in (("min_iv", 100), ("max_p_value", 1), ("max_correlation", 1)):
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, numbers.Real)
                or not 0 <= float(value) <= most
            ):
                raise ValueError(f"{option(name)} must be a number from 0 to {most}, not {value!r}")


def unusable(rows: WholeRows, settings: Settings) -> dict[Name, str]:
    """Return the columns that are empty, or that number the rows or hold amounts as text and have no rule."""
    found = {}
    for name in rows.columns:
        line = rows.line(name)
        values = line[~np.isnan(line)]
        is_meant = name in settings.by_feature or settings.features is not None or len(rows.columns) == 1
        if not len(values):
            found[name] = "is empty"
        elif not is_meant and not isinstance(rows.columns[name], Coded) and _are_serial(values):
            found[name] = IDENTIFIERS
        elif name not in settings.by_feature and (amount := _an_amount(rows.columns[name])):
            found[name] = f"holds amounts as text, such as {amount!r}: to use it, leave only the numbers"
    return found


def _an_amount(column: Floats | Coded) -> str | None:
    """Return a value of a column of money or percentages, whose order would be lost among categories."""
    if not isinstance(column, Coded):
        return None
    amounts = [value for value in column.values if isinstance(value, str) and _AMOUNT.fullmatch(value)]
    return min(amounts) if len(amounts) > max(MOST_AMOUNTS, len(column.values) / 2) else None


def _are_serial(values: Floats) -> bool:
    n, span = len(values), float(values.max()) - float(values.min()) + 1
    if not n * n / 2 > EXPECTED_TIES * span or (values % 1).any():
        return False
    return len(np.unique(values)) == n


def information_value(view: View, name: Name, thin: Mapping[Name, HeldOut]) -> float:
    return thin[name].information_value if name in thin else sum(part for _, part in view.evidence(name))


def p_value(view: View, name: Name, thin: Mapping[Name, HeldOut]) -> float:
    """Return about how often a column of pure noise would give bins whose event rates differ as much.

    With few events, noise has an information value far above any usual threshold. This is the likelihood
    ratio test of the bins. Their cut points were chosen to differ, so the degrees of freedom are those of the
    search, which under a trend grow with the log of the places to cut.
    """
    counts = (thin[name].counts if name in thin else view.pooled_counts(name)[:, 1:]) / view.row_weight
    bins = sum(id >= 0 for id, _ in view.places(name))
    own, searched = view.settings.of(name), 0.0
    if view.is_categorical(name) and not own.groups:
        searched = min(len(view.centroids(name)) - 1, own.max_bins)  # beyond that, shrinkage has judged them
    elif own.cuts is None and (places := len(view.spread(name).means)):
        searched = min(places - 1, FREEDOM_A_DOUBLING * math.log2(places))
    freedom = max(bins - 1, searched) + np.count_nonzero(counts[bins:].any(axis=1))
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return float(special.chdtrc(freedom, max(2 * special.rel_entr(counts, expected).sum(), 0.0)))


def weak_or_repeated(
    view: View, rows: WholeRows, thin: Mapping[Name, HeldOut], thresholds: Thresholds
) -> dict[Name, str]:
    """Return the features whose bins say too little, or say what a stronger feature's do.

    The strongest always stays, so that there is a card to look at.
    """
    found = {name: _dates_or_identifiers(rows, name) for name in view.numeric if view.is_identifier(name)}
    values = {name: information_value(view, name, thin) for name in view.features()}
    ranked = sorted(values, key=lambda name: -round(values[name], 12))  # copies keep the order of their names
    for name in ranked[1:]:
        if values[name] < 1e-12:
            found[name] = "adds nothing: no bins with different event rates were found"
        elif values[name] < thresholds.min_iv:
            found[name] = (
                f"adds too little: its information value is {values[name]:.4f}, under {thresholds.min_iv:g}"
            )
        elif (p := p_value(view, name, thin)) > thresholds.max_p_value:
            found[name] = f"may be noise: its bins have a p-value of {p:.2f}, over {thresholds.max_p_value:g}"
        if name in found and (leak := _gives_away(rows, name)):
            found[name] = leak
    ranked = [name for name in ranked if name not in found]
    if len(ranked) < 2:
        return found
    correlations, kept = _correlations(view, rows, ranked), [0]
    for j, name in enumerate(ranked[1:], 1):
        nearest = kept[correlations[j, kept].argmax()]
        if correlations[j, nearest] > thresholds.max_correlation:
            found[name] = (
                f"repeats {ranked[nearest]}: their weights of evidence have a correlation of"
                f" {correlations[j, nearest]:.2f}, over {thresholds.max_correlation:g}"
            )
        else:
            kept.append(j)
    return found


def _gives_away(rows: WholeRows, name: Name) -> str | None:
    """Return a reason, if much of one label lies where the other never does, as in a column filled in later.

    Such a column looks weak, because a bin needs both labels and so none can part them.
    """
    line, n = rows.line(name), len(rows)
    missing = np.isnan(line)
    for place, label in reversed(list(enumerate(rows.classes))):  # the usual event first
        own = rows.places == place
        others = line[~own & ~missing]
        if isinstance(rows.columns[name], Coded):
            values, cells, counts = np.unique(line, return_inverse=True, return_counts=True)
            is_common = counts * math.log(own.mean()) < math.log(BY_CHANCE)
            alone = (is_common & ~np.isin(values, others))[cells]
        else:
            alone = (line < others.min(initial=math.inf)) | (line > others.max(initial=-math.inf))
        alone[missing] = not (missing & ~own).any()
        count, whole = np.count_nonzero(alone), np.count_nonzero(own)
        if count >= GIVEN_AWAY * whole and (whole / n) ** count < BY_CHANCE:
            return (
                f"may leak the outcome: {count / whole:.0%} of the rows with the label {label}"
                " have values that the other label never has"
            )
    return None


def _dates_or_identifiers(rows: WholeRows, name: Name) -> str:
    column = rows.columns[name]
    assert isinstance(column, Coded)
    barred = np.unique(column.places[is_barred(rows.line(name))]).tolist()
    dates = sum(is_moment(str(column.values[place])) for place in barred)
    return DATES if dates > len(barred) / 2 else IDENTIFIERS


def _correlations(view: View, rows: WholeRows, names: list[Name]) -> Floats:
    """Return the weighted correlations of the rows' weights of evidence, of shape (names, names)."""
    tables = {name: np.array([woe for woe, _ in view.evidence(name)]) for name in names}
    sums, products = np.zeros(len(names)), np.zeros((len(names), len(names)))
    whole = rows.weights.sum()
    for features, _, weights in rows.batches(names):
        lines = np.array([tables[name][view.look_up(name, features.lines[name])] for name in names])
        weighted = lines * (weights / whole)
        sums += weighted.sum(axis=1)
        products += weighted @ lines.T
    covariances = products - np.outer(sums, sums)
    spreads = np.sqrt(covariances.diagonal().clip(min=1e-100))
    correlations: Floats = (covariances / np.outer(spreads, spreads)).clip(max=1.0)
    return correlations
