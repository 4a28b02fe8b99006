"""The classifiers by name, and the choice of a run's model from its arguments."""

import inspect
from typing import Any, TypeAlias, cast

from streambin.errors import option
from streambin.estimators.classifier_base import BinClassifier
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.model import Model, discretizer_of
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.estimators.scorecard import METHOD, Scorecard

Classifier: TypeAlias = BinClassifier

BY_NAME: dict[str, type] = {"scorecard": Scorecard, "naive-bayes": NaiveBayes}


def bins_of(model: Model) -> Discretizer:
    """Return the discretizer that bins a model's rows, which may be the model itself."""
    return cast(Discretizer, discretizer_of(model))


def name_of(model: Classifier) -> str:
    return next(name for name, kind in BY_NAME.items() if isinstance(model, kind))


def method_for(asked: Any) -> str:
    """Return the method of new bins for the classifier of this name, if any, unless the user gives one."""
    return METHOD if asked == "scorecard" else "camna"


def wrapped(asked: str | Classifier, discretizer: Discretizer, **arguments: Any) -> Classifier:
    """Return the classifier that is `asked` for, around `discretizer`. `arguments` go with a name."""
    kind: Any
    if isinstance(asked, str):
        kind = BY_NAME[asked]
    else:
        kind, arguments = type(asked), arguments_of(asked)
    return cast(Classifier, kind(discretizer, **arguments))


def arguments_of(model: Classifier) -> dict[str, Any]:
    """Return a classifier's own arguments."""
    names = inspect.signature(type(model)).parameters
    return {name: getattr(model, name) for name in names if name != "discretizer"}


def chosen(discretizer: Any, model: Any) -> tuple[Model | None, str | Classifier | None]:
    """From `run`'s two arguments, return the model to start with and the classifier that is asked for."""
    _check_is_model("discretizer", discretizer)
    if isinstance(model, str):
        if model not in BY_NAME:
            raise ValueError(f"{option('model')} must be {' or '.join(map(repr, BY_NAME))}, not {model!r}")
        if not isinstance(discretizer, Classifier):
            return discretizer, model
    else:
        _check_is_model("model", model)
        if model is None or discretizer is None:
            given = discretizer if model is None else model
            return given, given if isinstance(given, Classifier) else None
    raise ValueError(
        f"a classifier holds its own discretizer: pass {option('model')} alone, or only its name"
    )


def _check_is_model(argument: str, given: Any) -> None:
    if given is not None and not isinstance(given, Model):
        kinds = ", ".join(["Discretizer", *(kind.__name__ for kind in BY_NAME.values())])
        raise TypeError(
            f"{option(argument)} must be one of streambin's {kinds}, not a {type(given).__name__}"
        )
