"""Putting another model into a learning job's checkpoint, whose place and waiting rows stay as they are."""

import contextlib
import dataclasses
import hashlib
import math
from typing import Any

from streambin.connectors.brokers.store import RepairedStore, keeper_of
from streambin.connectors.protocols import Store
from streambin.errors import StreambinError, log, option
from streambin.estimators.discretizer import state_of, view_of
from streambin.job import state_checks
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema import columns, names

# Consumers read the outputs by these, and the waiting rows were kept by them.
_FIXED_SETTINGS = ("output", "time", "by")


def promote(store: Store, where: str, data: bytes) -> Checkpoint:
    """Give a job the model in the snapshot `data`, or change nothing. Return the new checkpoint."""
    if isinstance(store, RepairedStore):
        # Opening the store fences the job's worker, which a model that is refused must not do.
        _with_model(_of_learning_job(store.peek(), where), data)
        store.promoted = data
    with contextlib.closing(store):
        stored = store.open()
        old = _of_learning_job(stored, where)
        if not isinstance(store, RepairedStore) and (keeper := keeper_of(stored or b"")) is not None:
            raise StreambinError(
                f"{where} is only a copy of a checkpoint in a broker: name the job's source in its place,"
                f" with {option('job', keeper)} {option('state', where)}"
            )
        new = _with_model(old, data)
        store.commit(new.to_bytes())
    _note_changes(old, new)
    return new


def _of_learning_job(stored: bytes | None, where: str) -> Checkpoint:
    if stored is None:
        raise StreambinError(f"there is no checkpoint in {where}")
    checkpoint = Checkpoint.from_bytes(stored)
    if "subscribed" in checkpoint.extras:
        advice = f"promote the model into the job that has {option('publish')}"
        raise StreambinError(f"{where} is the place of a subscriber, which learns nothing: {advice}")
    return checkpoint


def _with_model(old: Checkpoint, data: bytes) -> Checkpoint:
    offered = Checkpoint.from_bytes(data)
    state_checks.choose_raw(offered.model, {"keep_raw": old.discretizer.keep_raw})
    if (
        problem := _unlike_outputs(old, offered)
        or _unlike_labels(old, offered)
        or _unlike_columns(old, offered)
    ):
        raise StreambinError(f"the model does not fit the job: {problem}")
    _hand_over_present(old, offered)
    # The job's state file may hold the model already, and must then not be taken for a foreign one.
    extras = old.extras | {"promoted": True, "promoted_file": hashlib.sha256(data).digest()}
    return dataclasses.replace(
        old, model=offered.model, fields=_fields(old, offered), undo=None, extras=extras
    )


def _predicts(checkpoint: Checkpoint) -> bool:
    return checkpoint.model is not checkpoint.discretizer


def _unlike_outputs(old: Checkpoint, new: Checkpoint) -> str | None:
    if _predicts(old) != _predicts(new):
        return "only one of the two models predicts, so outputs would have other fields"
    ours, theirs = state_checks.settings_of(old.discretizer), state_checks.settings_of(new.discretizer)
    for name in _FIXED_SETTINGS:
        if ours.get(name) != theirs.get(name):
            its, jobs = names.plainly(theirs[name]), names.plainly(ours[name])
            return f"its {option(name)} is {its}, and the job's is {jobs}"
    return None


def _unlike_labels(old: Checkpoint, new: Checkpoint) -> str | None:
    ours, theirs = view_of(old.discretizer), view_of(new.discretizer)
    our_target, their_target = ((one.fields or {}).get("target") for one in (old, new))
    if None not in (our_target, their_target) and names.fold(our_target) != names.fold(their_target):
        return f"its target is {names.shown(their_target)}, and the job's is {names.shown(our_target)}"
    if ours.settings.numeric_target != theirs.settings.numeric_target:
        return "only one of the two models has a numeric target"
    if ours.classes and theirs.classes and set(ours.classes).isdisjoint(theirs.classes):
        return (
            f"its classes are {names.listed(theirs.classes)}, and the job's are {names.listed(ours.classes)}"
        )
    if ours.settings.event != theirs.settings.event and (_predicts(old) or ours.settings.output == "woe"):
        events = [names.plainly(view.settings.event) for view in (theirs, ours)]
        return f"its {option('event')} is {events[0]}, and the job's is {events[1]}"
    return None


def _unlike_columns(old: Checkpoint, new: Checkpoint) -> str | None:
    ours, theirs, fields = view_of(old.discretizer), view_of(new.discretizer), old.fields or {}
    features = theirs.features()
    known = {*ours.numeric, *ours.text, *(columns.named(fields) if fields else ())}
    if not features or (known and known.isdisjoint(features)):
        return f"it has no bins for any of {names.listed(ours.features()) or 'the features'}"
    # A job may learn bins for more columns than it has had, but predictions need every one.
    unread = {fields.get("target"), fields.get("key")}.intersection(features)
    if _predicts(new) and known:
        unread |= set(features) - known | set(features).intersection(fields.get("ignore", ()))
    if unread:
        return f"it reads {names.listed(sorted(unread, key=str))}, which the job does not have as a feature"
    for name in features:
        if (
            name in ours.numeric
            and ours.count(name)
            and ours.is_categorical(name) != theirs.is_categorical(name)
        ):
            return f"{names.shown(name)} is categorical in only one of the two models"
    return None


def _fields(old: Checkpoint, new: Checkpoint) -> dict[str, Any] | None:
    """The job goes on reading as it did, but spells categories as the new model has learned them."""
    if old.fields is None:
        return None
    learned, theirs = view_of(new.discretizer).numeric, (new.fields or {}).get("categories", [])
    styles = {name: style for name, style in old.fields.get("categories", []) if name not in learned}
    # The evidence for the decimal mark is kept as a difference from the model's rows.
    lead = old.fields.get("mark_lead", 0) + old.discretizer.n_rows - new.discretizer.n_rows
    return {**old.fields, "categories": list(map(list, (styles | dict(theirs)).items())), "mark_lead": lead}


def _hand_over_present(old: Checkpoint, new: Checkpoint) -> None:
    """Keep the job's idea of the time. An older one would leap at the next rows, and end every wait."""
    ours, theirs = state_of(old.discretizer).clock, state_of(new.discretizer).clock
    present = ours.present if ours.timed or old.waiting is None else old.waiting.present
    if old.waiting is None or math.isnan(present.time):
        return
    if theirs.timed:
        if present.time > theirs.present.time:  # The model then ages by the gap when it next learns.
            (*others, lag), unlabelled = theirs.reading()
            theirs.set([*others, lag + present.time - theirs.present.time], unlabelled)
        theirs.present.become(present)
    elif ours.timed:
        old.waiting.present.become(present)


def _note_changes(old: Checkpoint, new: Checkpoint) -> None:
    ours, theirs = state_checks.settings_of(old.discretizer), state_checks.settings_of(new.discretizer)
    changed = [name for name in ours if ours[name] != theirs[name] and name != "classes"]
    if type(old.model) is not type(new.model):
        changed.append("model")
    if changed:
        listed = ", ".join(map(option, changed))
        log.warning(
            "the model differs from the old one in %s, so the job must not state the old value", listed
        )
    if lost := [
        name for name in view_of(old.discretizer).features() if name not in view_of(new.discretizer).numeric
    ]:
        log.warning(
            "the model has no bins for %s: any that the job reads is learned afresh", names.listed(lost)
        )
