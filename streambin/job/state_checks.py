"""Holding a restored model against what the user has asked for.

`stated`, throughout, is `Job.stated`: the options that the user gave, by name. One that is left out takes the
state's value. One that is given either changes the model, where that spoils nothing it has learned, or must
agree with it. `whole` is the model that runs, which is a Discretizer or a classifier around one.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.errors import SETTINGS, ContradictionError, StreambinError, log, option, spelling
from streambin.estimators import classifiers
from streambin.estimators.classifiers import Classifier
from streambin.estimators.discretizer import Discretizer, refer_to, view_of
from streambin.estimators.model import Model
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import Scorecard
from streambin.methods import BY_NAME
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.classes import restrict
from streambin.schema import labels, names
from streambin.schema.options import FieldOptions
from streambin.schema.roles import Roles
from streambin.scorecard import scale

CARD_ARGUMENTS = "delay", "pairs"
_RULES_SHOWN = 5


def settings_of(model: Discretizer) -> dict[str, Any]:
    """Return a model's settings, in the form that compares equal however they were written."""
    held = view_of(model).settings
    return {name: getattr(model, name) for name in SETTINGS} | {
        "method": held.method,
        "halflife": held.halflife,
        "classes": held.classes,
        "rules": held.rules,
        "by": held.by,
    }


def classifier(model: Model, stated: Mapping[str, Any], frozen: bool) -> Model:
    """Return the model to run with. Plain bins get the classifier that is `stated` around them."""
    asked = stated.get("model")
    arguments = {name: stated[name] for name in CARD_ARGUMENTS if stated.get(name) is not None}
    _check_card_arguments(arguments, model, asked)
    try:
        if asked is not None and isinstance(model, Discretizer):
            model = classifiers.wrapped(asked, model, **arguments)
        elif asked is not None and isinstance(model, Classifier):
            _check_classifier(model, asked)
        if isinstance(model, Scorecard):
            model = _with_arguments(model, arguments, frozen)
        _take_scale(model, stated, frozen)
    except ValueError as error:
        raise StreambinError(str(error)) from None
    return model


def _take_scale(model: Model, stated: Mapping[str, Any], frozen: bool) -> None:
    """Any run may change a card's scale, since nothing that is learned depends on it."""
    if not isinstance(model, Scorecard):
        for name in scale.SETTINGS:
            if stated.get(name) is not None and stated[name] is not False:
                raise _no_scorecard(name)
        return
    held, model.scale = model.scale, scale.changed(model.scale, stated)
    if held not in (None, model.scale) and not frozen:
        log.warning("the scorecard's scale is %s from here on, and was %s", model.scale, held)


def _no_scorecard(name: str) -> StreambinError:
    advice = f"pass {option('model', 'scorecard')}, or leave it out"
    return StreambinError(f"{option(name)} is a setting of a scorecard, and this run has none: {advice}")


def _check_card_arguments(arguments: Mapping[str, Any], held: Model, asked: str | Classifier | None) -> None:
    """Refuse a scorecard's arguments for another model, and for a card that the user has made with others."""
    model = held if asked is None else asked
    for name, value in arguments.items():
        if model != "scorecard" and not isinstance(model, Scorecard):
            raise _no_scorecard(name)
        if isinstance(asked, Scorecard) and getattr(asked, name) != value:
            problem = f"{option(name, value)} contradicts the model, which has {getattr(asked, name)}"
            raise StreambinError(f"{problem}: give it to the Scorecard alone")


def _with_arguments(card: Scorecard, arguments: Mapping[str, Any], frozen: bool) -> Scorecard:
    """A delay describes the labels to come, so it may change. The pairs are part of what was learned."""
    if arguments.get("pairs", card.pairs) != card.pairs:
        raise _contradiction("pairs", arguments["pairs"], str(card.pairs))
    delay = arguments.get("delay", card.delay)
    if frozen or delay == card.delay:  # A frozen run has no use for the short memories that a delay asks for.
        return card
    twin = card.clone({"delay": delay}, include_attributes=True)
    log.warning("the scorecard's delay is %s from here on, and was %s", delay, names.plainly(card.delay))
    return twin


def _contradiction(name: str, given: Any, has: str) -> ContradictionError:
    advice = f"leave the {spelling.get().noun} out, or start with a new {option('state')}"
    return ContradictionError(f"{option(name, given)} contradicts the state, which has {has}: {advice}")


def _check_classifier(model: Classifier, asked: str | Classifier) -> None:
    """A name must be that of the state's classifier. An object must have its arguments too."""
    name = asked if isinstance(asked, str) else classifiers.name_of(asked)
    if name != classifiers.name_of(model):
        raise _contradiction("model", name, classifiers.name_of(model))
    if isinstance(asked, str):
        return
    given = classifiers.arguments_of(asked)
    for key, held in classifiers.arguments_of(model).items():
        if given[key] != held:
            raise _contradiction("model", name, f"{key}={held!r}")


def check(whole: Model, stated: Mapping[str, Any], frozen: bool) -> None:
    """Make the changes that a restored model can take, and refuse other settings that differ from its own."""
    model = classifiers.bins_of(whole)
    choose_raw(whole, stated)
    stated = _with_event(model, _with_time(whole, _with_groups(model, stated, frozen), frozen))
    if frozen:
        _change_output(model, stated)
        if whole is not model or model.output in ("woe", "mean"):
            target_checks.check_event(model.event, model.classes, more_to_come=True)
    elif stated.get("event") is not None:
        _take_event(model, stated["event"])
    _check_settings(model, stated)
    if frozen:
        return
    _check_spelling(view_of(model).features(), stated.get("features") or ())
    if stated.get("classes"):
        restrict(whole, stated["classes"])


def _check_settings(model: Discretizer, stated: Mapping[str, Any]) -> None:
    for name, saved in settings_of(model).items():
        given = stated.get(name, saved)
        if name == "classes" or (name == "features" and given):
            continue  # A run may change these.
        if name == "rules" and given:
            _check_rules(given, saved or ())
        elif name == "method":
            # A name stands for the method with any settings of its own.
            same = type(saved) is BY_NAME[given] if isinstance(given, str) else given == saved
            if not same:
                raise _contradiction(name, given, names.plainly(model.method))
        elif given != saved:
            raise _contradiction(name, given, names.plainly(saved))


def _with_event(model: Discretizer, stated: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give the stated event the type of the state's own label: a typed 1 may mean 1 or "1"."""
    if stated.get("event") is None:
        return stated
    known = list(model.classes)
    if model.event is not None:
        known.append(model.event)
    return {**stated, "event": labels.meant(str(stated["event"]), known)}


def _with_time(whole: Model, stated: Mapping[str, Any], frozen: bool) -> Mapping[str, Any]:
    """Give a state that has no time the stated one, so that bins from a file can go on with a timed wait."""
    model, given = classifiers.bins_of(whole), stated.get("time")
    if given is None:
        return stated
    if model.time is None:
        view = view_of(model)
        known = names.matches(given, [*view.numeric, *view.text])
        if not frozen and any(map(view.count, known)):
            advice = f"first drop that feature with streambin edit --drop-feature {names.plainly(known[0])}"
            raise ContradictionError(f"{option('time', given)} names a column that the state bins: {advice}")
        if known:
            whole.drop(features=known)
        try:
            model.time = given
        except ValueError as error:
            raise StreambinError(str(error)) from None
    if names.fold(given) == names.fold(model.time):
        return {**stated, "time": model.time}
    return stated


def _with_groups(model: Discretizer, stated: Mapping[str, Any], frozen: bool) -> Mapping[str, Any]:
    """Let a run change `max_groups`, and give the fields of `by` in any order and letter case."""
    held, given, most = view_of(model).settings.by, stated.get("by"), stated.get("max_groups")
    if held is None:
        return stated
    if given is not None and not _are_alike(given, held):
        return stated
    try:
        if most not in (None, model.max_groups) and not frozen:
            model.max_groups = most
    except ValueError as error:
        raise StreambinError(str(error)) from None
    return {**stated, "by": held, "max_groups": model.max_groups}


def _are_alike(fields: Iterable[Any], others: Iterable[Any]) -> bool:
    return sorted(map(names.fold, fields)) == sorted(map(names.fold, others))


def with_corrected_by(model: Model, stated: Mapping[str, Any]) -> Model:
    """Return the model to learn with. One that has found no group under its `by` may be given another."""
    given = stated.get("by")
    if given is None or not isinstance(model, Discretizer):
        return model
    view = view_of(model)
    if view.settings.by is None or view.n_groups or _are_alike(given, view.settings.by):
        return model
    model.drop([name for field in given for name in names.matches(field, [*view.numeric, *view.text])])
    try:
        return model.clone({"by": list(given)}, include_attributes=True)
    except ValueError as error:
        raise StreambinError(str(error)) from None


def choose_raw(whole: Model, stated: Mapping[str, Any]) -> None:
    """Any run may change whether values are kept, since nothing that is learned depends on it."""
    model = classifiers.bins_of(whole)
    if stated.get("keep_raw", model.keep_raw) != model.keep_raw:
        model.keep_raw = stated["keep_raw"]


def _take_event(model: Discretizer, event: Any) -> None:
    """A state that names none of its classes as the event may be told which it is."""
    if event in model.classes and model.event not in model.classes:
        model.event = event
        log.warning("the state's event is %s from here on", names.shown(event))


def report_on(model: Discretizer, typed: Any) -> None:
    """Make a class the event, for output alone: the bins stay as they are."""
    event = typed if typed in model.classes else labels.meant(str(typed), model.classes)
    if event not in model.classes:
        known = names.listed(model.classes) or "none"
        problem = f"{option('event', event)} is not one of the state's classes, which are {known}"
        raise StreambinError(problem + misspellings.hint(event, model.classes))
    refer_to(model, event)


def left_out(state: Checkpoint) -> list[Any]:
    """Return the features that a state keeps although its job no longer reads them."""
    options = FieldOptions(frozen=True)
    predicts = not isinstance(state.model, Discretizer)
    return Roles(options, view_of(state.discretizer), state.fields, predicts=predicts).left_out()


def _change_output(model: Discretizer, stated: Mapping[str, Any]) -> None:
    """How a bin is written is no part of what was learned, and a frozen run saves nothing."""
    try:
        if stated.get("event") not in (None, model.event):
            report_on(model, stated["event"])
        if "output" in stated:
            model.output = stated["output"]
    except ValueError as error:
        raise StreambinError(str(error)) from None


def _check_rules(given: Iterable[Rule], saved: Iterable[Rule]) -> None:
    """Refuse a demand that the state's rules do not make."""
    wanted, held = _demands(given), _demands(saved)
    for (feature, key), value in wanted.items():
        if (has := held.get((feature, key), held.get((None, key)))) != value:
            problem = f"{_worded(feature, key, value)} contradicts the state, which has {names.plainly(has)}"
            raise ContradictionError(f"{problem}: leave it out, or start with a new {option('state')}")
    if rest := [_worded(*place, value) for place, value in held.items() if place not in wanted]:
        if len(rest) > _RULES_SHOWN:
            rest = [*rest[:_RULES_SHOWN], "..."]
        log.warning("the state's other rules hold too: %s", "; ".join(rest))


def _demands(rules: Iterable[Rule]) -> dict[tuple[Any, str], Any]:
    """Return each setting in force, by its feature and its key. The feature None stands for all."""
    demands: dict[tuple[Any, str], Any] = {}
    for rule in rules:
        given = rule.given()
        features = given.pop("features", None)
        if features is None:  # A later rule for every feature overrides what was said of single ones.
            features = [None]
            demands = {place: value for place, value in demands.items() if place[1] not in given}
        if isinstance(given.get("method"), str):
            given["method"] = BY_NAME[given["method"]]()
        demands |= {(feature, key): value for feature in features for key, value in given.items()}
    return demands


def _worded(feature: Any, key: str, value: Any) -> str:
    whose = "every feature" if feature is None else names.shown(feature)
    return f"{key} = {names.plainly(value)} for {whose}"


def _check_spelling(learned: Collection[Any], features: Iterable[Any]) -> None:
    """Refuse a slip of the keyboard, which on a queue would leave a feature unbinned in silence."""
    chosen = names.as_known(features, learned)
    others = set(learned).difference(chosen)
    for name in chosen:
        if name not in learned and (close := names.nearest(name, others, cutoff=0.8)) is not None:
            advice = f"correct it, or first remove {names.shown(close)} with streambin edit"
            problem = f"lists {names.shown(name)} but not the state's {names.shown(close)}"
            raise StreambinError(f"{option('features')} {problem}: {advice}")
