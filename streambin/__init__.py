"""Turn numeric streams into categories as they arrive."""

from streambin import methods
from streambin.core.views import Bin, Centroid
from streambin.errors import NumericTextWarning, RecordError, SnapshotError, StreambinError
from streambin.estimators.discretizer import Discretizer
from streambin.estimators.naive_bayes import NaiveBayes
from streambin.estimators.restore import from_bytes, load
from streambin.worker import run

__version__ = "0.1.0"

__all__ = [
    "Bin",
    "Centroid",
    "Discretizer",
    "NaiveBayes",
    "NumericTextWarning",
    "RecordError",
    "SnapshotError",
    "StreambinError",
    "from_bytes",
    "load",
    "methods",
    "run",
]
