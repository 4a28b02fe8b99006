"""The label that a row gets when its wait ends, for a source that reports only some classes."""

import dataclasses
from collections.abc import Collection
from typing import Any, Self

from streambin.core.learning import check_label
from streambin.core.values import as_label, as_name
from streambin.core.views import View
from streambin.errors import BadLabelError, StreambinError, option
from streambin.estimators.discretizer import Discretizer, state_of, view_of
from streambin.schema import labels, names
from streambin.snapshots.packing import require

_ROUNDING = 1e-6


@dataclasses.dataclass(slots=True)
class DefaultLabel:
    """What the user gave as `unlabelled`.

    A typed "0" may stand for the number, the text or false, and the source may never send that label. So it
    takes the type of the source's other labels, and keeps the type with which it was first used.
    """

    label: Any
    is_typed: bool = False
    example: Any = None
    """The first label that came from the source."""

    def note(self, label: Any) -> None:
        """Take note of a label from the source."""
        if self.example is None:
            self.example = label

    def typed(self, classes: Collection[Any]) -> Any:
        """Return the label, for a row whose wait has ended, in a model that has these `classes`."""
        if not self.is_typed:
            self.label, self.is_typed = self.among(classes), True
        return self.label

    def among(self, classes: Collection[Any]) -> Any:
        """Return what `typed` would, and change nothing."""
        for known in classes:
            if labels.are_alike(known, self.label):
                return known
        example = next(iter(classes), None) if self.example is None else self.example
        if example is None:
            return labels.like(self.label, None)
        label = labels.like(str(self.label), example)
        if isinstance(example, int) and label in (0, 1):
            return bool(label) if isinstance(example, bool) else int(label)
        return label

    def spelt_alike(self, label: Any) -> Any:
        """Return this label for one that is spelt otherwise, as it may have been used before any came."""
        is_same = type(label) is type(self.label) and label == self.label
        if self.is_typed and not is_same and labels.are_alike(label, self.label):
            return self.label
        return label

    def pack(self) -> list[Any]:
        return [self.label, self.is_typed, self.example]

    @classmethod
    def unpack(cls, content: Any) -> Self:
        """Rebuild from untrusted plain data, or raise ValueError or TypeError."""
        label, is_typed, example = content
        require(type(is_typed) is bool, "its label for unlabelled rows is damaged")
        example = None if example is None else as_name(example, "a label")
        return cls(as_name(label, "a label"), is_typed, example)


def chosen(given: Any, kept: DefaultLabel | None, model: Discretizer) -> DefaultLabel | None:
    """Return the label for a run: the one that was `given`, if any, or else the one that its state `kept`."""
    default = kept
    if given is not None and (kept is None or not labels.are_alike(given, kept.label)):
        default = DefaultLabel(as_label(given))
        _check_not_one_sided(view_of(model), default.among(model.classes))
    if default is not None:
        try:
            check_label(state_of(model), default.among(model.classes))
        except BadLabelError as error:
            raise StreambinError(f"{option('unlabelled')}: {error}") from None
    return default


def _check_not_one_sided(view: View, label: Any) -> None:
    """Refuse a model that has learned the other classes from rows among which this one went uncounted."""
    totals = view.totals().tolist()
    learned = [known for known, place in view.classes.items() if totals[1 + place] > 0]
    has_unlabelled_rows = totals[0] - sum(totals[1:]) > _ROUNDING * totals[0]
    if learned and label not in learned and has_unlabelled_rows:
        raise StreambinError(
            f"{option('unlabelled')}: the state has counted {names.listed(learned)} while its other rows"
            f" counted for no class, so {names.shown(label)} would seem too rare: start a new state, or first"
            " drop those classes with streambin edit"
        )
