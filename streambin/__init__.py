"""Turn numeric streams into categories as they arrive.

Start with `Discretizer`, whose bins a `Rule` constrains. `Scorecard` and `NaiveBayes` predict from the bins,
`run` bins a file or a queue, and `load` restores a saved model.
"""

import importlib
from typing import TYPE_CHECKING, Any

from streambin import methods
from streambin.core.views import Bin, Centroid
from streambin.errors import NumericTextWarning, RecordError, SnapshotError, StreambinError, TargetError
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.estimators.rules import Rule
from streambin.estimators.scorecard import Scorecard
from streambin.pipeline.restore import from_bytes, load

if TYPE_CHECKING:
    from streambin import connectors as connectors
    from streambin import sklearn as sklearn
    from streambin.worker.running import run
else:
    # A program that only bins should not wait for the readers and their dependencies.
    def __getattr__(name: str) -> Any:
        if name == "run":
            return importlib.import_module("streambin.worker.running").run
        if name in ("connectors", "sklearn"):
            return importlib.import_module(f"streambin.{name}")
        raise AttributeError(f"module 'streambin' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), "connectors", "run"})


__version__ = "0.3.0"

__all__ = [
    "Bin",
    "Centroid",
    "Discretizer",
    "NaiveBayes",
    "NumericTextWarning",
    "RecordError",
    "Rule",
    "Scorecard",
    "SnapshotError",
    "StreambinError",
    "TargetError",
    "from_bytes",
    "load",
    "methods",
    "run",
]
