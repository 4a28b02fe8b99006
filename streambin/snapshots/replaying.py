"""What a model does differently while it replays the journal of an earlier version."""

import contextlib
from collections.abc import Iterator

from streambin.core.refreshing import settle
from streambin.core.state import State
from streambin.snapshots.migrations.version_2_ids import UnorderedRenamer


@contextlib.contextmanager
def as_version(version: int, state: State) -> Iterator[None]:
    renamer = state.bins.renamer
    if version <= 2:
        state.bins.renamer = UnorderedRenamer(state.bins.capacity)
    try:
        yield
        settle(state)
    finally:
        state.bins.renamer = renamer
