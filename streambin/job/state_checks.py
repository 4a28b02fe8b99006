"""Holding a restored model against what the user has asked for."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.errors import SETTINGS, ContradictionError, StreambinError, log, option, spelling
from streambin.estimators import classifiers
from streambin.estimators.classifiers import AnyModel, Classifier
from streambin.estimators.discretizer import Discretizer, choose_features, refer_to, view_of
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import Scorecard
from streambin.methods import BY_NAME
from streambin.pipeline.classes import restrict
from streambin.schema import labels, names

CARD_ARGUMENTS = "delay", "pairs"


def settings_of(model: Discretizer) -> dict[str, Any]:
    held = view_of(model).settings
    return {name: getattr(model, name) for name in SETTINGS} | {
        "method": held.method,
        "halflife": held.halflife,
        "classes": held.classes,
        "rules": held.rules,
    }


def classifier(model: AnyModel, stated: Mapping[str, Any], frozen: bool) -> AnyModel:
    """Return the model to run with. Plain bins get the classifier that is `stated` around them."""
    asked = stated.get("model")
    arguments = {name: stated[name] for name in CARD_ARGUMENTS if stated.get(name) is not None}
    _check_card_arguments(arguments, model if asked is None else asked, is_users=asked is not None)
    try:
        if isinstance(model, Discretizer):
            return model if asked is None else classifiers.wrapped(asked, model, **arguments)
        if asked is not None:
            _check_classifier(model, asked)
        return _with_arguments(model, arguments, frozen) if isinstance(model, Scorecard) else model
    except ValueError as error:
        raise StreambinError(str(error)) from None


def _check_card_arguments(arguments: Mapping[str, Any], model: str | AnyModel, *, is_users: bool) -> None:
    """Refuse a scorecard's arguments for another model, and for a card that the user has made with others."""
    for name, value in arguments.items():
        if model != "scorecard" and not isinstance(model, Scorecard):
            advice = f"pass {option('model', 'scorecard')}, or leave it out"
            raise StreambinError(
                f"{option(name)} is a setting of a scorecard, and this run has none: {advice}"
            )
        if is_users and isinstance(model, Scorecard) and getattr(model, name) != value:
            problem = f"{option(name, value)} contradicts the model, which has {getattr(model, name)}"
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
    name, has = asked if isinstance(asked, str) else classifiers.name_of(asked), classifiers.name_of(model)
    if name == has and not isinstance(asked, str):
        given, held = classifiers.arguments_of(asked), classifiers.arguments_of(model)
        has = next((f"{key}={value!r}" for key, value in held.items() if given[key] != value), has)
    if name != has:
        raise _contradiction("model", name, has)


def check(whole: AnyModel, stated: Mapping[str, Any], frozen: bool) -> None:
    """Apply the `stated` "features", "ignore" and "classes", and refuse other settings that differ."""
    model = classifiers.bins_of(whole)
    choose_raw(whole, stated)
    stated = _with_time(whole, stated)
    if stated.get("event") is not None:
        known = [*model.classes, *[model.event] * (model.event is not None)]
        stated = {**stated, "event": labels.meant(str(stated["event"]), known)}
    if frozen:
        _rewrite(model, stated)
        if whole is not model or model.output in ("woe", "mean"):
            target_checks.check_event(model.event, model.classes, more_to_come=True)
    elif stated.get("event") is not None:
        _take_event(model, stated["event"])
    for name, saved in settings_of(model).items():
        given = stated.get(name, saved)
        if name == "rules" and given:
            _check_rules(given, saved or ())
            continue
        if name == "method" and isinstance(given, str) and type(saved) is BY_NAME[given]:
            continue
        if given != saved and name != "classes" and not (name == "features" and given):
            raise _contradiction(name, given, names.plainly(model.method if name == "method" else saved))
    learned = view_of(model).features()
    if stated.get("features"):
        _choose(model, stated["features"], () if frozen else learned)
    if frozen:
        return
    if stated.get("classes"):
        restrict(whole, stated["classes"])
    # A classifier has learned from the text that its bins pass through, too.
    binned = [*view_of(model).numeric, *(() if whole is model else view_of(model).text)]
    apart = [*stated.get("ignore", ()), *filter(None, [stated.get("key")])]
    if ignored := {feature for name in apart for feature in names.matches(name, binned)}:
        whole.drop(features=ignored)
    if gone := [name for name in learned if name not in view_of(model).numeric]:
        log.warning("the state forgets the bins of %s, which this run does not bin", names.listed(gone))


def _with_time(whole: AnyModel, stated: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give a state that has no time the stated one, so that bins from a file can go on with a timed wait."""
    model, given = classifiers.bins_of(whole), stated.get("time")
    if given is not None and model.time is None:
        view = view_of(model)
        if known := names.matches(given, [*view.numeric, *view.text]):
            log.warning("the state forgets %s, which is the time from now on", names.listed(known))
            whole.drop(features=known)
        try:
            model.time = given
        except ValueError as error:
            raise StreambinError(str(error)) from None
    same = given is not None and names.fold(given) == names.fold(model.time)
    return {**stated, "time": model.time} if same else stated


def choose_raw(whole: AnyModel, stated: Mapping[str, Any]) -> None:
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


def _rewrite(model: Discretizer, stated: Mapping[str, Any]) -> None:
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
        log.warning("the state's other rules hold too: %s", "; ".join(rest[:5]) + "; ..." * (len(rest) > 5))


def _demands(rules: Iterable[Rule]) -> dict[tuple[Any, str], Any]:
    """Return each setting in force, by its key and its feature or None."""
    demands: dict[tuple[Any, str], Any] = {}
    for rule in rules:
        given = rule.given()
        if (features := given.pop("features", None)) is None:
            demands = {place: value for place, value in demands.items() if place[1] not in given}
        if isinstance(given.get("method"), str):
            given["method"] = BY_NAME[given["method"]]()
        demands |= {(feature, key): value for feature in features or [None] for key, value in given.items()}
    return demands


def _worded(feature: Any, key: str, value: Any) -> str:
    whose = "every feature" if feature is None else names.shown(feature)
    return f"{key} = {names.plainly(value)} for {whose}"


def _choose(model: Discretizer, features: Collection[Any], learned: Collection[Any]) -> None:
    # The command can only type text, and a feature's name may be a number.
    known = {str(name): name for name in [*(model.features or ()), *learned]}
    chosen = [known.get(name, name) for name in features]
    leaving = set(learned).difference(chosen)
    for name in chosen:
        # A slip of the keyboard must not cost a feature all that it has learned.
        if str(name) not in known and (close := names.nearest(name, leaving, cutoff=0.8)) is not None:
            advice = f"correct it, or first remove {names.shown(close)} with streambin edit"
            problem = f"lists {names.shown(name)} but not the state's {names.shown(close)}"
            raise StreambinError(f"{option('features')} {problem}: {advice}")
    if set(chosen) != set(model.features or ()):
        try:
            choose_features(model, chosen)
        except ValueError as error:
            raise StreambinError(f"{option('features')}: {error}") from None
