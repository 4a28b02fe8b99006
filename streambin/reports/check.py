"""Frozen bins against new rows, of which only counts are kept."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streambin.core.limits import MAX_CLASSES
from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.errors import RecordError
from streambin.reports import rule_report, shift, trends
from streambin.reports.baseline import Baselines
from streambin.reports.evidence import Evidence, plain_count, weights_of_evidence
from streambin.reports.summary import FeatureSummary, Summary, chosen

# A difference of fewer standard errors than this may well be chance.
_BEYOND_CHANCE = 2.0
_LEVEL = 0.05  # of the chi-square test of the classes' shares
_OF_ITS_STRENGTH = 0.75  # A trend is gone only if it is surely below this, since a fit flatters weak ones.
_SURELY_MET = 20  # rows that should have had a feature
# The columns of a row of counts.
_ROWS, _LABELLED, _SUM, _SQUARES = _COLUMNS = range(4)


class Check:
    """Compares new rows ("now") with what a model has counted ("then"), on the model's own bins.

    The stability index has finer cells of its own, and covers the text that a classifier scores as well.

    Rows are added a batch at a time and only their counts are kept, so memory does not grow with them. The
    model is never changed: unlike a recount, a check can take labels that the model has not met.

    A binned feature has an array of shape (bins, 4), in the order of `FeatureSummary.every_bin`. It counts
    the rows, the labelled rows, and the sums of the outcome and of its square, all by weight. The
    *outcome* is 1 for the event and 0 for another class, or a numeric target less its earlier mean, which
    keeps the squares small.
    """

    def __init__(self, baselines: Baselines, features: Iterable[Name] | None = None) -> None:
        self._view = baselines.view
        self.baselines = {name: baselines.of(name) for name in chosen(features, baselines.names)}
        self._cells = {name: np.zeros(len(one.weights)) for name, one in self.baselines.items()}
        self._text = [name for name in baselines.text if name in self.baselines]
        self.then = then = Summary(self._view, self.baselines.keys() - set(self._text))
        self.rows = self._labelled = 0
        self._evidence = Evidence()
        self.outcome: str | None = None
        if then.numeric_target:
            self.outcome = "mean target"
        elif then.event is not None:
            self.outcome = "event rate"
        self._counts = {one.name: np.zeros((len(one.every_bin), len(_COLUMNS))) for one in then.features}
        self._classes = dict.fromkeys(then.classes, 0.0)
        self._whole = np.zeros(len(_COLUMNS))
        # The feature with the most labelled rows stands for all the targets that the model has seen.
        self._fullest = max(then.features, key=lambda f: sum(b.labelled for b in f.every_bin), default=None)
        self._origin = (self._fullest and self._fullest.mean_target) or 0.0

    def add(self, rows: Sequence[dict[Any, Any]], labels: Sequence[Any], weights: Floats) -> None:
        if self.then.classes and not self.then.numeric_target:
            self._count_classes(labels, weights)
        outcomes = np.array([self._outcome_of(label) for label in labels], float)
        amounts = np.column_stack(
            [np.ones(len(rows)), [y is not None for y in labels], outcomes, outcomes**2]
        )
        self.rows += len(rows)
        self._labelled += int(amounts[:, _LABELLED].sum())
        self._evidence.add(weights)
        amounts *= weights[:, None]
        self._whole += amounts.sum(axis=0)
        for feature in self.then.features:
            name = feature.name
            present, values = self._view.read_column(name, rows)
            np.add.at(self._counts[name], self._places(feature, values), amounts[present])
            self._cells[name] += self.baselines[name].count(values, weights[present])
        for name in self._text:
            baseline, present = self.baselines[name], [r for r, row in enumerate(rows) if name in row]
            values = baseline.read([rows[r][name] for r in present])
            self._cells[name] += baseline.count(values, weights[present])

    def _places(self, feature: FeatureSummary, values: Floats) -> Any:
        """Return each value's place among `every_bin`."""
        n, last = len(feature.bins), len(feature.every_bin) - 1
        # The model has its bin of missing values right after the intervals, and a summary has it last.
        return self._view.look_up(feature.name, values, [*range(n), last, *range(n, last)])

    def _count_classes(self, labels: Sequence[Any], weights: Floats) -> None:
        for label, weight in zip(labels, weights.tolist(), strict=True):
            if label is not None:
                self._classes[label] = self._classes.get(label, 0.0) + weight
        if len(self._classes) > MAX_CLASSES:
            raise RecordError(f"more than {MAX_CLASSES:,} classes: the target looks continuous")

    def _outcome_of(self, label: Any) -> Any:
        if label is None:
            return 0.0
        if self.then.numeric_target:
            return label - self._origin
        return 1.0 if label == self.then.event else 0.0

    def misses(self, name: Name) -> bool:
        """Tell whether it is no accident that every row lacks a feature, as it may be with a sparse one."""
        baseline = self.baselines[name]
        return baseline.is_expected or self.rows * baseline.learned.presence >= _SURELY_MET

    def plain(self) -> dict[str, Any]:
        """Return the findings, the least stable feature first."""
        absent = [name for name, cells in self._cells.items() if not cells.any()]
        held = [self._feature(one) for one in self.then.features if one.name not in absent]
        held += [self._text_feature(name) for name in self._text if name not in absent]
        return {
            "n_rows": self.rows,
            "n_labelled": self._labelled,
            "n_rows_then": self.then.n_rows,
            "event": self.then.event,
            "outcome": self.outcome if self._whole[_LABELLED] else None,
            "labels": self._labels(),
            "absent": absent,
            "features": sorted(held, key=lambda found: -found["psi"]),
        }

    def _labels(self) -> dict[str, Any] | None:
        """Return how the labels as a whole have shifted, or None if either side has none."""
        if not self._whole[_LABELLED]:
            return None
        if self._fullest and self._fullest.mean_target is not None:
            return self._target_shift(self._fullest)
        if any(self.then.class_counts):
            return self._class_shift()
        return None

    def _target_shift(self, fullest: FeatureSummary) -> dict[str, Any]:
        _, n, total, squares = (self._whole / self._evidence.unit).tolist()
        weight, std = sum(one.labelled for one in fullest.every_bin), fullest.std_target or 0.0
        weight /= self._view.row_weight
        variance = max(0.0, squares / n - (total / n) ** 2)
        return {
            "mean_then": fullest.mean_target,
            "mean_now": self._origin + total / n,
            "std_then": std,
            "std_now": math.sqrt(variance),
            "shifted": abs(total / n) > _BEYOND_CHANCE * math.sqrt(variance / n + std**2 / weight),
        }

    def _class_shift(self) -> dict[str, Any]:
        from scipy.special import chdtrc  # slow to import

        pairs = itertools.zip_longest(self.then.class_counts, self._classes.values(), fillvalue=0.0)
        counts = np.array(list(pairs), dtype=np.float64).T / [[self._view.row_weight], [self._evidence.unit]]
        then, now = counts / counts.sum(axis=1, keepdims=True)
        counts = counts[:, counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        p = float(chdtrc(max(1, counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum()))
        shares = {"classes": list(self._classes), "shares_then": then.tolist(), "shares_now": now.tolist()}
        psi = float(shift.terms(then, now, counts.sum(axis=1).min()).sum())
        return shares | {"psi": psi, "p_value": p, "shifted": p < _LEVEL}

    def _stability(self, name: Name) -> tuple[dict[str, Any], Floats]:
        """Return the findings that every feature has, and each cell's part of the index."""
        baseline, cells = self.baselines[name], self._cells[name] / self._evidence.unit
        rows = float(self._whole[_ROWS]) / self._evidence.unit
        moved = baseline.of_records(cells, rows)
        missing = {
            "missing_then": baseline.learned.missing,
            "missing_now": max(0.0, round(1 - float(cells[:-1].sum()) / rows, 12)),
        }
        return {"name": name, "psi": moved.psi} | missing, moved.by_cell

    def _text_feature(self, name: Name) -> dict[str, Any]:
        unknown = dict.fromkeys(
            ["iv_then", "iv_now", "outcome_now", "trend_then", "trend_now", "trend_holds", "verdict"]
        )
        return self._stability(name)[0] | unknown | {"exact": True, "reversals": [], "bins": []}

    def _feature(self, feature: FeatureSummary) -> dict[str, Any]:
        counts, n = self._counts[feature.name], len(feature.bins)
        shares = counts[:, _ROWS] / counts[:, _ROWS].sum()
        stability, by_cell = self._stability(feature.name)
        parts = np.bincount(self._places(feature, self.baselines[feature.name].members), by_cell, len(counts))
        now = self._outcomes(counts)
        bins = [
            {
                "id": one.id,
                "interval": one.interval,
                "kind": one.kind,
                "count_then": one.weight,
                "count_now": plain_count(counts[b, _ROWS]),
                "share_then": one.share,
                "share_now": float(shares[b]),
                "psi": float(parts[b]),
                "outcome_then": one.outcome,
                "outcome_now": now[b],
            }
            for b, one in enumerate(feature.every_bin)
        ]
        # A bin that a rule joins to another is judged as part of that one.
        order = np.array([*range(n), len(counts) - 1, *range(n, len(counts) - 1)])  # as in `_places`
        hosts, pooled = self._view.hosts(feature.name), np.zeros_like(counts)
        np.add.at(pooled, order[hosts], counts[order] / self._evidence.unit)
        neutral = np.array(self._view.neutral(feature.name))[order.argsort()]
        then = [one.outcome for one in rule_report.judged([feature.every_bin[b] for b in order], hosts)]
        now = self._outcomes(pooled)
        known = [b for b in range(n) if now[b] is not None]
        shape = trends.shape(now[:n]) if len(known) > 1 else None
        judged = shape is not None and feature.trend not in (None, "level", "mixed")
        holds = trends.meets(shape or "", feature.trend or "") if judged else None
        reversals = [
            {"bins": [bins[a]["id"], bins[b]["id"]], "beyond_chance": _differ(pooled[a], pooled[b])}
            for a, b in itertools.pairwise(known)
            if _is_reversed((then[a], then[b]), (now[a], now[b]))
        ]
        is_broken = holds is False and any(one["beyond_chance"] for one in reversals)
        woes, iv = self._weights_of_evidence(pooled, n, neutral)
        for b, host in zip(order.tolist(), order[hosts].tolist(), strict=True):
            bins[b] |= {"woe_then": feature.every_bin[b].woe, "woe_now": woes[host]}
        return stability | {
            "exact": feature.exact,
            "iv_then": feature.iv,
            "iv_now": iv,
            "outcome_now": self._outcomes(counts.sum(axis=0, keepdims=True))[0],
            "trend_then": feature.trend,
            "trend_now": shape,
            "trend_holds": holds,
            "verdict": _verdict(feature, counts / self._evidence.unit, is_broken) if self.outcome else None,
            "reversals": reversals,
            "bins": bins,
        }

    def _outcomes(self, counts: Floats) -> list[float | None]:
        return [
            self._origin + total / labelled if labelled and self.outcome else None
            for _, labelled, total, _ in counts.tolist()
        ]

    def _weights_of_evidence(self, counts: Floats, n: int, neutral: Any) -> tuple[list[Any], float | None]:
        in_use = (np.arange(len(counts)) < n) | (counts[:, _ROWS] > 0)
        events = counts[:, _SUM] * (self.then.event is not None)
        return weights_of_evidence(counts[:, _LABELLED] - events, events, in_use, neutral)


def _verdict(feature: FeatureSummary, counts: Floats, is_broken: bool) -> str | None:
    """Say whether the bins' outcomes still differ as they did, by a regression of the new on the old.

    Its slope is 1 if they differ as much as then, and 0 if the feature has stopped telling anything.
    """
    then = np.array([one.outcome for one in feature.every_bin], dtype=np.float64)
    known = ~np.isnan(then) & (counts[:, _LABELLED] > 0)
    then, (_, labelled, totals, squares) = then[known], counts[known].T
    if len(set(then.tolist())) < 2:
        return None
    n, apart = labelled.sum(), then - np.average(then, weights=labelled)
    variance = squares.sum() / n - (totals.sum() / n) ** 2
    if variance <= 0:
        return "unclear"
    slope = apart @ totals / (apart**2 @ labelled)
    by_chance = _BEYOND_CHANCE * math.sqrt(variance / (apart**2 @ labelled))
    if abs(slope) <= by_chance and slope + by_chance < _OF_ITS_STRENGTH:
        return "gone"
    if is_broken or slope < -by_chance:
        return "broken"
    return "holds" if slope > by_chance else "unclear"


def _is_reversed(then: tuple[Any, Any], now: tuple[Any, Any]) -> bool:
    """Tell whether the outcome rose from one bin to the other then and falls now, or the other way round."""
    return None not in then and {trends.step(*then), trends.step(*now)} == {-1, 1}


def _differ(first: Floats, second: Floats) -> bool:
    """Tell whether the mean outcomes of two rows of counts differ beyond chance."""
    _, n, total, squares = first + second
    variance = max(0.0, squares / n - (total / n) ** 2)
    error = math.sqrt(variance * (1 / first[_LABELLED] + 1 / second[_LABELLED]))
    gap = first[_SUM] / first[_LABELLED] - second[_SUM] / second[_LABELLED]
    return bool(abs(gap) > _BEYOND_CHANCE * error)
