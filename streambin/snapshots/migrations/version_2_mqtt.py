"""The positions in MQTT that version 2 stored. The source calls this as it opens."""

from typing import Any

_WINDOW = 30_000


def position(stored: list[Any]) -> list[Any]:
    """Return a position as it is today. A current one is left as it is."""
    if len(stored) != 3:
        return stored
    count, topics, (last_id, digest, in_order) = stored
    runs = [[last_id, _WINDOW]] if last_id else []
    # The client id was not escaped. A job that has received messages under it keeps it, and with it its
    # session. Of any other, it is yet to be seen whether the broker denies that id.
    is_escaped = False if count else None
    return [count, topics, [runs, digest, in_order], is_escaped, None]
