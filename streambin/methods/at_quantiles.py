"""Cut points at given shares of the weight, for `Rule(quantiles=...)`."""

import dataclasses

from streambin.core.method import Centroids, Evidence
from streambin.core.state import State
from streambin.methods import _ranks
from streambin.methods._base import Unsupervised


@dataclasses.dataclass(frozen=True)
class AtQuantiles(Unsupervised):
    """Cuts so that the next value falls at or below each cut point with the chance given in `shares`.

    Of n sorted values, the i-th has i / (n + 1) of new ones below it, whatever their distribution. So the
    cut for a share q lies at the rank q (n + 1), as with NumPy's `method="weibull"`. Equal values cannot be
    parted, and go whole to the bin that holds the middle of their ranks: a constant is in the middle bin.

    Ties can leave a bin without a value. It is dropped, unless the bins are `named`. Then there is a cut
    point for every share or none at all, so that a bin's place always tells its name.
    """

    shares: tuple[float, ...]
    named: bool = False

    def cut_points(self, centroids: Centroids, max_bins: int) -> list[float]:
        if not isinstance(centroids, Evidence):
            raise TypeError("this method runs only inside a Discretizer")
        return _ranks.of_evidence(centroids).cut_points(self.shares, self.named)

    def _cut_in_place(self, state: State, f: int) -> list[float]:
        """Give the same without making `Evidence`, which takes far longer. `core.refreshing` calls this."""
        return _ranks.of_table(state, f).cut_points(self.shares, self.named)
