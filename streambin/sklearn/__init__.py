"""A scikit-learn transformer of bins, and a classifier of points. Needs the extra `sklearn`."""

from streambin.errors import needs_extra

with needs_extra("sklearn"):
    from streambin.sklearn.classifier import Scorecard
    from streambin.sklearn.transformer import Discretizer

__all__ = ["Discretizer", "Scorecard"]
