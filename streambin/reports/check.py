"""Frozen bins against new rows, of which only counts are kept."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streambin.core.limits import MAX_CLASSES
from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import RecordError
from streambin.reports import shift, trends
from streambin.reports.summary import FeatureSummary, Summary

# A difference of fewer standard errors than this may well be chance.
_BEYOND_CHANCE = 2.0


class Check:
    """A row of counts is the rows, the labelled rows, and the sums of the outcome and of its square.

    The outcome is 1 for the event and 0 for another class, or a numeric target less its earlier mean.
    """

    def __init__(self, view: View, features: Iterable[Name] | None = None) -> None:
        view = view.longest()
        self.then, self._view, self.rows = Summary(view, features), view, 0
        then = self.then
        self.outcome = "mean target" if then.numeric_target else None if then.event is None else "event rate"
        self._counts = {one.name: np.zeros((len(one.every_bin), 4)) for one in then.features}
        self._classes = dict.fromkeys(then.classes, 0)
        self._whole = np.zeros(4)
        self._fullest = max(then.features, key=lambda f: sum(b.labelled for b in f.every_bin), default=None)
        self._origin = (self._fullest and self._fullest.mean_target) or 0.0

    def add(self, rows: Sequence[dict[Any, Any]], labels: Sequence[Any]) -> None:
        view, numeric = self._view, self.then.numeric_target
        for label in () if numeric or not self.then.classes else (y for y in labels if y is not None):
            self._classes[label] = self._classes.get(label, 0) + 1
        if len(self._classes) > MAX_CLASSES:
            raise RecordError(f"more than {MAX_CLASSES:,} classes: the target looks continuous")
        outcomes = np.array(
            [0 if y is None else y - self._origin if numeric else y == self.then.event for y in labels], float
        )
        amounts = np.column_stack(
            [np.ones(len(rows)), [y is not None for y in labels], outcomes, outcomes**2]
        )
        self.rows += len(rows)
        self._whole += amounts.sum(axis=0)
        for feature in self.then.features:
            name, n, last = feature.name, len(feature.bins), len(feature.every_bin) - 1
            # As in learning, a record without the key is not counted for the feature.
            present = [r for r, row in enumerate(rows) if name in row]
            values = np.array([view.read(name, rows[r][name]) for r in present], dtype=np.float64)
            places = view.look_up(name, values, [*range(n), last, *range(n, last)])
            np.add.at(self._counts[name], places, amounts[present])

    def plain(self) -> dict[str, Any]:
        """Return the findings, the least stable feature first."""
        held = [one for one in self.then.features if self._counts[one.name].any()]
        return {
            "n_rows": self.rows,
            "n_labelled": int(self._whole[1]),
            "n_rows_then": self.then.n_rows,
            "event": self.then.event,
            "outcome": self.outcome if self._whole[1] else None,
            "labels": self._labels(),
            "absent": [one.name for one in self.then.features if not self._counts[one.name].any()],
            "features": sorted(map(self._feature, held), key=lambda found: -found["psi"]),
        }

    def _labels(self) -> dict[str, Any] | None:
        fullest, (_, n, total, squares) = self._fullest, self._whole.tolist()
        if n and fullest and fullest.mean_target is not None:
            weight, std = sum(one.labelled for one in fullest.every_bin), fullest.std_target or 0.0
            variance = max(0.0, squares / n - (total / n) ** 2)
            return {
                "mean_then": fullest.mean_target,
                "mean_now": self._origin + total / n,
                "std_then": std,
                "std_now": math.sqrt(variance),
                "shifted": abs(total / n) > _BEYOND_CHANCE * math.sqrt(variance / n + std**2 / weight),
            }
        if not (n and any(self.then.class_counts)):
            return None
        from scipy.special import chdtrc  # slow to import

        pairs = itertools.zip_longest(self.then.class_counts, self._classes.values(), fillvalue=0.0)
        counts = np.array(list(pairs), dtype=np.float64).T
        then, now = counts / counts.sum(axis=1, keepdims=True)
        counts = counts[:, counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        p = float(chdtrc(max(1, counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum()))
        shares = {"classes": list(self._classes), "shares_then": then.tolist(), "shares_now": now.tolist()}
        return shares | {"psi": shift.psi(then, now), "p_value": p, "shifted": p < 0.05}

    def _feature(self, feature: FeatureSummary) -> dict[str, Any]:
        counts, n = self._counts[feature.name], len(feature.bins)
        shares = counts[:, 0] / counts[:, 0].sum()
        parts = shift.terms(np.array([one.share for one in feature.every_bin]), shares)
        now = [self._origin + s / k if k and self.outcome else None for _, k, s, _ in counts.tolist()]
        bins = [
            {"id": one.id, "interval": one.interval, "kind": one.kind, "count_then": one.weight}
            | {"count_now": int(counts[b, 0]), "share_then": one.share, "share_now": float(shares[b])}
            | {"psi": float(parts[b]), "outcome_then": one.outcome, "outcome_now": now[b]}
            for b, one in enumerate(feature.every_bin)
        ]
        known = [b for b in range(n) if now[b] is not None]
        shape = trends.shape(now[:n]) if len(known) > 1 else None
        judged = shape is not None and feature.trend not in (None, "level", "mixed")
        return {
            "name": feature.name,
            "psi": float(parts.sum()),
            "exact": feature.exact,
            "iv_then": feature.iv,
            "iv_now": self._iv(counts, n) if self.then.event is not None else None,
            "trend_then": feature.trend,
            "trend_now": shape,
            "trend_holds": trends.meets(shape or "", feature.trend or "") if judged else None,
            "reversals": [
                {"bins": [bins[a]["id"], bins[b]["id"]], "beyond_chance": _differ(counts[a], counts[b])}
                for a, b in itertools.pairwise(known)
                if _step(bins, a, b, "outcome_then") * _step(bins, a, b, "outcome_now") < 0
            ],
            "bins": bins,
        }

    def _iv(self, counts: Floats, n: int) -> float | None:
        """Smooth as the model does, so that the rows that it counted give its own value."""
        used = counts[(np.arange(len(counts)) < n) | (counts[:, 0] > 0)]
        classes = np.column_stack([used[:, 1] - used[:, 2], used[:, 2]])
        if not classes.any(axis=0).all():
            return None
        classes += classes.sum(axis=0) / classes.sum()
        others, events = (classes / classes.sum(axis=0)).T
        return float((others - events) @ np.log(others / events))


def _step(bins: list[dict[str, Any]], a: int, b: int, key: str) -> int:
    return 0 if None in (bins[a][key], bins[b][key]) else trends.step(bins[a][key], bins[b][key])


def _differ(first: Floats, second: Floats) -> bool:
    _, n, total, squares = first + second
    error = math.sqrt(max(0.0, squares / n - (total / n) ** 2) * (1 / first[1] + 1 / second[1]))
    return bool(abs(first[2] / first[1] - second[2] / second[1]) > _BEYOND_CHANCE * error)
