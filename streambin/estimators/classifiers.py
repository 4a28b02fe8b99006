"""The models that a run can hold: a discretizer, or a classifier around one."""

import inspect
from typing import Any, TypeAlias

from streambin.errors import option
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.estimators.scorecard import METHOD, Scorecard

Classifier: TypeAlias = NaiveBayes | Scorecard
AnyModel: TypeAlias = Discretizer | Classifier

BY_NAME: dict[str, type[Classifier]] = {"scorecard": Scorecard, "naive-bayes": NaiveBayes}


def bins_of(model: AnyModel) -> Discretizer:
    return model if isinstance(model, Discretizer) else model.discretizer


def needed_columns(model: AnyModel) -> dict[Any, float]:
    """Return the columns that a model's predictions read, each with the share of rows that have had it."""
    if isinstance(model, Discretizer):  # bins alone predict nothing
        return {}
    return {name: model._share_of_rows(name) for name in model._needed_columns()}  # noqa: SLF001


def name_of(model: Classifier) -> str:
    return next(name for name, kind in BY_NAME.items() if isinstance(model, kind))


def method_for(asked: Any) -> str:
    """Return the method of new bins for the classifier of this name, if any, unless the user gives one."""
    return METHOD if asked == "scorecard" else "camna"


def wrapped(asked: str | Classifier, discretizer: Discretizer, **arguments: Any) -> Classifier:
    """Return the classifier that is `asked` for, around `discretizer`. `arguments` go with a name."""
    if isinstance(asked, str):
        return BY_NAME[asked](discretizer, **arguments)
    return type(asked)(discretizer, **arguments_of(asked))


def arguments_of(model: Classifier) -> dict[str, Any]:
    """Return a classifier's own arguments."""
    names = inspect.signature(type(model)).parameters
    return {name: getattr(model, name) for name in names if name != "discretizer"}


def chosen(discretizer: Any, model: Any) -> tuple[AnyModel | None, str | Classifier | None]:
    """From `run`'s two arguments, return the model to start with and the classifier that is asked for."""
    for name, given in (("discretizer", discretizer), ("model", model)):
        named = name == "model" and isinstance(given, str)
        if named and given not in BY_NAME:
            raise ValueError(f"{option(name)} must be {' or '.join(map(repr, BY_NAME))}, not {given!r}")
        if not (named or isinstance(given, AnyModel | None)):
            kinds = ", ".join(["Discretizer", *(kind.__name__ for kind in BY_NAME.values())])
            raise TypeError(
                f"{option(name)} must be one of streambin's {kinds}, not a {type(given).__name__}"
            )
    if model is None or (discretizer is None and not isinstance(model, str)):
        fresh = discretizer if model is None else model
        return fresh, None if isinstance(fresh, Discretizer) else fresh
    if isinstance(model, str) and isinstance(discretizer, Discretizer | None):
        return discretizer, model
    raise ValueError(
        f"a classifier holds its own discretizer: pass {option('model')} alone, or only its name"
    )
