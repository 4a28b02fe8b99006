"""Holding a restored model against what the user has asked for."""

from collections.abc import Collection, Mapping
from typing import Any

from streambin.errors import SETTINGS, StreambinError, log, option, spelling
from streambin.estimators.discretizer import Discretizer, choose_features, view_of
from streambin.methods import BUILT_IN
from streambin.schema import labels, names


def settings_of(model: Discretizer) -> dict[str, Any]:
    held = view_of(model).settings
    return {name: getattr(model, name) for name in SETTINGS} | {
        "method": held.method,
        "classes": held.classes,
        "rules": held.rules,
    }


def check(model: Discretizer, stated: Mapping[str, Any], frozen: bool) -> None:
    """Apply the `stated` "features", "ignore" and "classes", and refuse other settings that differ."""
    if frozen and "output" in stated:
        # How a bin is written is no part of what was learned, and a frozen run saves nothing.
        model.output = stated["output"]
    for name, saved in settings_of(model).items():
        given = stated.get(name, saved)
        if name == "method" and isinstance(given, str) and type(saved) is BUILT_IN[given]:
            continue
        if given != saved and name != "classes" and not (name == "features" and given):
            has = names.plainly(model.method if name == "method" else saved)
            advice = f"leave the {spelling.get().noun} out, or start with a new {option('state')}"
            raise StreambinError(f"{option(name, given)} contradicts the state, which has {has}: {advice}")
    learned = view_of(model).features()
    if stated.get("features"):
        _choose(model, stated["features"], () if frozen else learned)
    if frozen:
        return
    if stated.get("classes"):
        labels.restrict(model, stated["classes"])
    binned = view_of(model).numeric
    if ignored := {feature for name in stated.get("ignore", ()) for feature in names.matches(name, binned)}:
        model.drop(features=ignored)
    if gone := [name for name in learned if name not in view_of(model).numeric]:
        log.warning("the state forgets the bins of %s, which this run does not bin", names.listed(gone))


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
        choose_features(model, chosen)
