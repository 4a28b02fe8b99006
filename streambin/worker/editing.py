"""Taking features, classes and groups out of a stored checkpoint, whose positions stay as they are."""

import contextlib
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from streambin.connectors.protocols import Store
from streambin.errors import StreambinError, option
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import seal
from streambin.job import typed_groups
from streambin.pipeline import restore
from streambin.pipeline.waiting import Waiting
from streambin.schema import columns, labels, names
from streambin.snapshots import envelope


class Edited(NamedTuple):
    model: Discretizer
    features: list[Any]
    classes: list[Any]
    groups: list[Any]
    notes: dict[str, Any] | None
    """What the checkpoint holds beside the model."""


def drop(
    store: Store, where: str, features: Iterable[str], classes: Iterable[str], groups: Iterable[str] = ()
) -> Edited:
    """Drop all that the user has typed, or nothing."""
    with contextlib.closing(store):
        if (data := store.open()) is None:
            raise StreambinError(f"there is no checkpoint in {where}")
        # This replays the rows committed since the last snapshot, so the new one holds them.
        model, notes = restore.with_checkpoint(data)
        bins = bins_of(model)
        fields, view = notes and notes.get("fields"), view_of(bins)
        learned = dict.fromkeys([*sorted(view.numeric, key=str), *sorted(view.text, key=str)])
        known = learned | dict.fromkeys(columns.named(fields) if fields else ())
        dropped_features = _find_all("drop_feature", features, known)
        for name in view.settings.by or ():
            if names.matches(name, dropped_features):
                problem = f"{names.shown(name)} names the group, so it is no feature"
                raise StreambinError(f"{option('drop_feature')}: {problem}; see {option('drop_group')}")
        dropped_classes = _find_all(
            "drop_class", [labels.meant(typed, bins.classes) for typed in classes], bins.classes
        )
        if bins.event is not None and bins.event in dropped_classes:
            raise StreambinError(f"{names.shown(bins.event)} is the state's event, so it cannot be dropped")
        keys = [typed_groups.find(option("drop_group"), typed, view) for typed in groups]
        if dropped_groups := list(dict.fromkeys(keys)):
            bins.drop(groups=dropped_groups)
        model.drop([name for name in dropped_features if name in learned], dropped_classes)
        if fields:
            columns.forget(fields, dropped_features)
        if notes and "waiting" in notes:
            with envelope.malformed():
                waiting = Waiting.unpack(notes["waiting"])
            waiting.forget(dropped_features)
            notes["waiting"] = waiting.pack()
        store.commit(seal(model, notes))
    return Edited(bins, dropped_features, dropped_classes, dropped_groups, notes)


def _find_all(argument: str, typed: Iterable[Any], known: Collection[Any]) -> list[Any]:
    return list(dict.fromkeys(_find(argument, one, known) for one in typed))


def _find(argument: str, typed: Any, known: Collection[Any]) -> Any:
    found = names.matches(typed, known)
    if len(found) == 1:
        return found[0]
    close = names.nearest(typed, known)
    if not found and close is not None:
        hint = f"did you mean {names.shown(close)}?"
    else:
        hint = f"it has {names.listed(found or known) or 'none'}"
    raise StreambinError(f"{option(argument)}: the state has no {names.shown(typed)}; {hint}")
