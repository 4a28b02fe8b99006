"""The ids that version 2 gave, for replaying the journals that it left.

Others have seen those ids, so a state must still have them when it is loaded. Today's rule would put them in
order at the first refresh in the journal.
"""

from streambin.core.arrays import View
from streambin.core.ids import Renamer


class UnorderedRenamer(Renamer):
    """Ids pass on by the most shared weight first. A bin left without one takes the longest retired."""

    def __init__(self, max_bins: int) -> None:
        Renamer.__init__(self, max_bins)
        self.meetings: list[tuple[float, int, int, int]] = []

    def meet(self, new: int, old: int, weight: float) -> None:
        self.meetings.append((-weight, len(self.meetings), new, old))

    def rename(self, ids: View, f: int, size: int, n: int) -> None:
        line = [ids[f, b] for b in range(self.pool)]
        passed_on: dict[int, int] = {}
        for _, _, new, old in sorted(self.meetings):
            if new not in passed_on and line[old] not in passed_on.values():
                passed_on[new] = line[old]
        self.meetings = []
        retired = line[size:] + [i for i in line[:size] if i not in passed_on.values()]
        for b in range(self.pool):
            ids[f, b] = passed_on[b] if b in passed_on else retired.pop(0)
