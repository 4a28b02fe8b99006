"""The Discretizer as a scikit-learn transformer. Needs the extra `sklearn`."""

from streambin.errors import needs_extra

with needs_extra("sklearn"):
    from streambin.sklearn.transformer import Discretizer

__all__ = ["Discretizer"]
