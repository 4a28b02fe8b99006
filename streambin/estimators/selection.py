"""Which features a fitted card leaves out, each with the reason as words that follow its name."""

import dataclasses
import numbers

import numpy as np

from streambin.core.keys import is_barred
from streambin.core.method import Floats
from streambin.core.settings import Settings
from streambin.core.text_forms import is_moment
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import option
from streambin.estimators.column_learning import Coded
from streambin.estimators.whole_rows import WholeRows

DATES, IDENTIFIERS = "holds dates or times", "holds identifiers"
BY_NAME = "is named as an id or a time"
OTHER_VALUES = "holds neither numbers nor text"
IDLE = "adds nothing to the others: its coefficient would have the wrong sign"
MIN_IV, MAX_CORRELATION = 0.02, 0.9
# Whole numbers are serial if none repeats, although chance would make so many pairs equal.
EXPECTED_TIES = 20


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """A feature's least information value, and how closely its evidence may follow a stronger one's."""

    min_iv: float = MIN_IV
    max_correlation: float = MAX_CORRELATION

    def __post_init__(self) -> None:
        for name, most in (("min_iv", 100), ("max_correlation", 1)):
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, numbers.Real)
                or not 0 <= float(value) <= most
            ):
                raise ValueError(f"{option(name)} must be a number from 0 to {most}, not {value!r}")


def unusable(rows: WholeRows, settings: Settings) -> dict[Name, str]:
    """Return the columns that are empty, or that number the rows and have no rule of their own."""
    found = {}
    for name in rows.columns:
        line = rows.line(name)
        values = line[~np.isnan(line)]
        is_meant = name in settings.by_feature or settings.features is not None or len(rows.columns) == 1
        if not len(values):
            found[name] = "is empty"
        elif not is_meant and not isinstance(rows.columns[name], Coded) and _are_serial(values):
            found[name] = IDENTIFIERS
    return found


def _are_serial(values: Floats) -> bool:
    n, span = len(values), float(values.max()) - float(values.min()) + 1
    if not n * n / 2 > EXPECTED_TIES * span or (values % 1).any():
        return False
    return len(np.unique(values)) == n


def information_value(view: View, name: Name) -> float:
    return sum(part for _, part in view.evidence(name))


def weak_or_repeated(view: View, rows: WholeRows, thresholds: Thresholds) -> dict[Name, str]:
    """Return the features whose bins say too little, or say what a stronger feature's do.

    The strongest always stays, so that there is a card to look at.
    """
    found = {name: _dates_or_identifiers(rows, name) for name in view.numeric if view.is_identifier(name)}
    values = {name: information_value(view, name) for name in view.features()}
    ranked = sorted(values, key=lambda name: -round(values[name], 12))  # copies keep the order of their names
    for name in ranked[1:]:
        if values[name] < 1e-12:
            found[name] = "adds nothing: no bins with different event rates were found"
        elif values[name] < thresholds.min_iv:
            found[name] = (
                f"adds too little: its information value is {values[name]:.4f}, under {thresholds.min_iv:g}"
            )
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
