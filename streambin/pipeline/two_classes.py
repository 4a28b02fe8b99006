"""Which two labels are the classes of a model that has room for only two."""

from typing import Any

from streambin.core import target_checks
from streambin.core.values import as_label
from streambin.errors import BadLabelError, TargetError, log
from streambin.pipeline.pipeline import Pipeline
from streambin.schema import labels, names
from streambin.schema.reader import Reader

_MOST_COUNTED = 16


class TwoClasses:
    """Gives the two places to the commonest labels, whichever came first.

    A trend or a weight of evidence with no event needs two classes, and a third label makes a bad row. A
    file is read ahead, so a stray label is known from its first row. On a queue it takes a place, and loses
    it once a label that is being refused has come more often. If three labels are all common, the run stops.

    `needed_by` names a part of the output that needs two classes, though the model would take more.
    """

    def __init__(self, pipeline: Pipeline, reader: Reader, needed_by: str | None = None) -> None:
        self._pipeline, self._labels, self._view = pipeline, reader.labels, reader.roles.view
        self._sets_aside = reader.roles.options.sets_aside
        settings = self._view.settings
        self._needed_by = needed_by if settings.binary is None else None
        is_needed = settings.binary is not None or needed_by is not None
        self.is_on = reader.learns_classes and is_needed and settings.classes is None

    def see(self, label: Any) -> None:
        """Look at a label before it is learned, and make room for it if that is due."""
        label, classes = as_label(label), self._view.classes
        if label is None or label in classes:
            return
        if len(classes) < 2:
            if labels.meant(label, ()) in self._labels.strays:
                raise BadLabelError(target_checks.third_class(self._view.settings, label))
        elif self._sets_aside:  # If not, the run stops at this row, which will come again.
            self._count(label)
        if self._needed_by is not None and len(self._view.classes) >= 2:
            raise BadLabelError(self._third(label))

    def _third(self, label: Any) -> str:
        return f"{self._needed_by} needs two classes, but {names.shown(label)} is a third"

    def _count(self, label: Any) -> None:
        view, unlearned = self._view, self._labels.unlearned
        count = unlearned.get(label, 0) + 1
        rows = {one: n + unlearned.get(one, 0) for one, n in self._labels.rows_by_class().items()}
        try:
            target_checks.check_third_class(view.settings, rows | {label: count})
        except TargetError:
            if self._needed_by is None:
                raise
            raise TargetError(f"{self._third(label)}, and too common to be a slip") from None
        rarer = min(rows, key=rows.__getitem__)
        if label not in unlearned and len(unlearned) >= _MOST_COUNTED:
            del unlearned[min(unlearned, key=unlearned.__getitem__)]
        unlearned[label] = count
        if count > max(rows[rarer], 1):
            self._pipeline.model.drop(classes=[rarer])
            self._pipeline.steps = None
            self._labels.start_afresh()
            unlearned[rarer] = rows[rarer]
            problem = f"the label {names.shown(label)} is more common than {names.shown(rarer)}"
            log.warning("%s, and takes its place as one of the two classes", problem)
