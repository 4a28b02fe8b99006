"""Binning the very rows of a fit, where categories are so thin that a row helps to choose its own group.

The next step of a pipeline would find those groups far more telling than they are on new rows. So each row
gets the group that its category earns from the other rows, as scikit-learn's `TargetEncoder` does.
"""

from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import Bin, View
from streambin.estimators import containers, frames
from streambin.estimators.containers import Frame
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.rules import Rule

FOLDS = 5
THIN_ROWS = 100  # of a category, on average


def is_thin(view: View, name: Name, rows: int) -> bool:
    """Tell whether a feature has more categories than groups, and few rows for each."""
    if not view.is_categorical(name) or view.settings.of(name).groups:  # no label chose those
        return False
    categories = sum(len(one.values) for one in view.bins(name) if one.id >= 0)
    return categories > view.settings.of(name).max_bins and rows < THIN_ROWS * categories


def stand_ins(model: Discretizer, name: Any, frame: Frame, y: Any, w: Any) -> Frame:
    """Return the column with each grouped value replaced by one from the group that its row should get."""
    view, values = view_of(model), np.array(frame.get_column(name).to_list(), dtype="object")
    groups = [one for one in view.bins(name) if one.id >= 0]
    usual = float(
        np.average([one.mean_target or 0.0 for one in groups], weights=[one.weight for one in groups])
    )
    outcomes = np.array([_outcome(view, one, usual) for one in groups])
    labels = frames.as_array(y, "y", frame)
    weights = np.broadcast_to(np.asarray(1.0 if w is None else w), len(frame))
    grouped = _places(view, name, values) < len(groups)  # and not missing, rare or special
    found = values.copy()
    for fold in range(FOLDS):
        held_out = np.arange(len(values)) % FOLDS == fold
        rules = [*(model.rules or ()), Rule(name, categorical=True)]
        other = model.clone({"rules": rules, "halflife": None, "time": None})
        rows = _frame(name, values[~held_out]), labels[~held_out], weights[~held_out]
        view_of(other).hush("absent", "continuous", "event")  # the whole fit has been judged
        other.learn_many(*rows)
        other.recount(*rows, refresh=True)
        # The fold's groups are not the model's, so each is mapped to the one whose outcome is nearest.
        theirs = np.array([_outcome(view, one, usual) for one in view_of(other).bins(name)])
        nearest = ((theirs[:, None] - outcomes) ** 2).sum(axis=2).argmin(axis=1)
        members = np.array([groups[b].values[0] for b in nearest], dtype=object)
        found[held_out & grouped] = members[_places(view_of(other), name, values[held_out & grouped])]
    return _frame(name, found)


def _outcome(view: View, one: Bin, usual: float) -> Floats:
    """Return a bin's mean target or its class shares; the `usual` ones if it has no labels."""
    if view.settings.numeric_target:
        return np.array([usual if one.mean_target is None else one.mean_target])
    counts = np.array([one.class_counts.get(label, 0.0) for label in view.classes])
    if not counts.any():
        counts = view.totals()[1:]
    shares: Floats = counts / counts.sum()
    return shares


def _frame(name: Name, values: Any) -> Frame:
    return containers.of_columns({name: containers.as_frame(values).get_column(0)}, len(values))  # type: ignore[arg-type]


def _places(view: View, name: Name, values: Any) -> Any:
    return view.look_up(name, np.array([view.read(name, value) for value in values], dtype=np.float64))
