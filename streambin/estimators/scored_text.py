"""The text features of each classifier, as `reports.population.ScoredText` describes them."""

import math
from collections.abc import Callable, Hashable

import numpy as np

from streambin.core.keys import UNTRACKED
from streambin.core.values import Name, name_order
from streambin.core.views import View
from streambin.estimators.text_counts import GAP, TextCounts
from streambin.reports import population
from streambin.reports.population import Population


class GroupedText:
    """A scorecard's text, which it groups in `words`, a set of bins beside the user's `bins`."""

    def __init__(self, bins: View, words: View) -> None:
        self._bins, self._words = bins, words

    def names(self) -> list[Name]:
        return sorted(self._scored(), key=name_order)

    def _scored(self) -> list[Name]:
        words, text = self._words, self._bins.text
        return [
            name
            for name in words.numeric
            if name in text and words.count(name) and not words.is_identifier(name)
        ]

    def population(self, name: Name) -> Population:
        with self._bins.lock:  # It guards the words too.
            return population.learned(self._words, name, self._bins.rows)

    def groups(self, name: Name) -> list[list[Name]]:
        return [list(values) for id_, values in self._words.places(name) if id_ >= 0 and values]

    def revision(self) -> Hashable:
        return self._words.refreshes, tuple(self._scored())


class HashedText:
    """The text of naive Bayes, which counts the categories of labelled rows and keeps only their hashes."""

    def __init__(self, bins: View, counts: Callable[[], TextCounts]) -> None:
        """`counts` gives the model's present counts, which it replaces when it drops a feature."""
        self._bins, self._counts = bins, counts

    def names(self) -> list[Name]:
        return sorted(self._scored(), key=name_order)

    def _scored(self) -> list[Name]:
        binned = self._bins.numeric
        return [name for name in self._counts().telling_features() if name not in binned]

    def population(self, name: Name) -> Population:
        view = self._bins
        with view.lock:
            table, labelled = self._counts().tables[name], float(view.longest().totals()[1:].sum())
            scale = table.scale_at(view.now, view.settings.span)
            keys = [math.nan if key == GAP else key for key in table.counts]
            weights = [math.fsum(by_class.values()) / scale for by_class in table.counts.values()]
        # The labelled weight that the table lacks is that of records without the field, unless the table has
        # left out some of the new categories that it met.
        if table.judged - table.repeats != table.n_categories:
            keys.append(UNTRACKED)
            weights.append(max(0.0, labelled - math.fsum(weights)))
        total = math.fsum(weights)
        presence = min(1.0, total / labelled) if labelled else 0.0
        return Population(name, True, np.array(keys), np.array(weights), total / view.row_weight, presence)

    def groups(self, name: Name) -> list[list[Name]]:
        return []

    def revision(self) -> Hashable:
        return tuple(self._scored())
