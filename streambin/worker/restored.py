"""Holding a restored model against what the user has asked for."""

from collections.abc import Mapping
from typing import Any

from streambin.errors import SETTINGS, StreambinError, option, spelling
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.methods import BY_NAME
from streambin.schema import names


def settings_of(model: Discretizer) -> dict[str, Any]:
    held = view_of(model).settings
    return {name: getattr(model, name) for name in SETTINGS} | {
        "method": held.method,
        "classes": held.classes,
    }


def check(model: Discretizer, stated: Mapping[str, Any], frozen: bool) -> None:
    """Refuse the `stated` settings that contradict the model, and an "ignore" of what it bins."""
    if frozen and "output" in stated:
        # How a bin is written is no part of what was learned, and a frozen run saves nothing.
        model.output = stated["output"]
    afresh = f"start with a new {option('state')}"
    for name, saved in settings_of(model).items():
        given = stated.get(name, saved)
        if name == "method" and isinstance(given, str) and type(saved) is BY_NAME[given]:
            continue
        if name == "features" and given and saved:
            given, saved = (tuple(sorted(set(map(str, listed)))) for listed in (given, saved))
        if given != saved:
            has = names.plainly(model.method if name == "method" else saved)
            advice = f"leave the {spelling.get().noun} out, or {afresh}"
            raise StreambinError(f"{option(name, given)} contradicts the state, which has {has}: {advice}")
    for name in () if frozen else stated.get("ignore", ()):
        for feature in names.matches(name, model.cut_points):
            problem = f"{option('ignore', name)} contradicts the state, which bins {feature!r}"
            raise StreambinError(f"{problem}: {afresh}")
