"""What is different in replaying the journal of an earlier version."""

import contextlib
from collections.abc import Iterator

from streambin.core.refreshing import settle
from streambin.core.state import State
from streambin.snapshots.migrations.version_2_ids import UnorderedRenamer
from streambin.snapshots.migrations.version_2_waiting import migrate_entry


def current_entries(version: int, entries: list[bytes]) -> list[bytes]:
    return list(map(migrate_entry, entries)) if version <= 2 else entries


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
