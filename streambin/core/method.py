"""What a method is given and what it must answer."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Centroids(NamedTuple):
    """One feature's centroids, at least one, in value order. The arrays are copies.

    If the rows' weights were fractional, the weights and counts here are effective numbers of rows.

    Attributes
    ----------
    means
        Finite and strictly increasing.
    weights
        Positive; they include rows without a label.
    class_counts
        A row for each centroid and a column for each class seen with this feature.
    low
        The least finite value.
    high
        The greatest finite value.

    Examples
    --------
    >>> counts = np.array([[20.0, 0.0], [0.0, 20.0]])
    >>> centroids = streambin.methods.Centroids(np.array([1.0, 3.0]), counts.sum(axis=1), counts, 1.0, 3.0)
    >>> streambin.methods.CAMNA().cut_points(centroids, max_bins=16)
    [2.0]
    """

    means: Floats
    weights: Floats
    class_counts: Floats
    low: float
    high: float


@runtime_checkable
class Method(Protocol):
    """A pure function from one feature's centroids to its cut points.

    Any object with `supervised` and `cut_points` is one. A snapshot holds no code, so a model with a method
    of your own can be pickled but not saved.

    Examples
    --------
    >>> class Midrange:
    ...     supervised = False
    ...
    ...     def cut_points(self, centroids, max_bins):
    ...         return [(centroids.low + centroids.high) / 2]
    >>> d = streambin.Discretizer(Midrange())
    >>> d.learn_many(np.array([0, 1, 10]))
    >>> d.refresh()
    >>> d.cut_points
    {0: (5.0,)}
    """

    @property
    def supervised(self) -> bool:
        """Whether it needs labels, which decides the order of calls in a river pipeline."""

    def cut_points(self, centroids: Centroids, max_bins: int) -> Iterable[float]:
        """Return at most `max_bins - 1` finite, strictly increasing cut points.

        Parameters
        ----------
        centroids
            The feature's `Centroids`.
        max_bins
            The most bins that it may have.
        """


class Evidence(Centroids):
    """Centroids with what a rule or a numeric target needs besides."""

    loads: Floats
    """The weights, with the infinities in the outer two."""
    outcomes: Floats
    """For each centroid, those too: its class counts; or those of the other classes and of the event; or
    if `numeric`, the weight that has a target, and the sums of the target and of its square."""
    numeric: bool
    whole: Floats
    """The feature's weight and its outcomes, missing and special values included."""
    infinite: tuple[float, float]
    """The weights of -inf and of +inf."""
    tied: NDArray[np.bool_]
    """For each centroid, whether it is known to stand for one value, however often that came."""
    row: float
    """What one row weighs in `weights`: 1, or less if rows without labels came with lighter weights."""
    seen: int
    """How many values the feature has had, whatever they weigh now."""


class CategoryEvidence(NamedTuple):
    """The m categories of a feature that are to be grouped, at least one."""

    loads: Floats
    """Their weights, of shape (m,)."""
    outcomes: Floats
    """A row for each, as in `Evidence`."""
    shrunk: Floats
    """A row for each: the shares of the outcomes, or the mean target, that new rows are expected to have."""
    before: NDArray[np.short]
    """The group that each was in, or -1."""
    numeric: bool
    whole: Floats


class Grouper(Protocol):
    """What joins a feature's categories into groups, as a method joins centroids into intervals."""

    def groups(self, found: CategoryEvidence, max_bins: int) -> NDArray[np.intp]:
        """Return each category's group. They are numbered from 0 with no gap, and at most `max_bins`."""
