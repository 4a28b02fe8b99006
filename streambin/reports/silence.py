"""When a group counts as silent, for the reports and the metrics alike."""

from typing import Any

from streambin.core.views import View

_SILENT_GAPS = 20  # A group that sends at random is quiet for so many usual gaps once in 500 million times.


def is_silent(quiet: int, usual_gap: float, n_groups: int, longest_gap: int = 0) -> bool:
    """Judge a group by the rows of others since its last, so that a pause of the whole source silences none.

    No gap counts as shorter than one round of all groups. Twice the longest allows for sending in bursts.
    """
    return quiet > max(_SILENT_GAPS * max(usual_gap, n_groups), 2 * longest_gap)


def silent_in(view: View) -> list[Any]:
    """Return the groups that were silent in the last rows that a model has learned."""
    rows, groups = view.rows, view.group_rows()
    return [
        one.key
        for one in groups
        if is_silent(rows - one.last_row, one.last_row / max(one.rows, 1), len(groups))
    ]
