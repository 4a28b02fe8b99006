"""The positions in brokers that version 1 stored, which had no digest of the last message read.

A position is opaque to a snapshot, so its source calls these as it opens. They leave a current one as it is.
"""

from typing import Any


def kafka(position: list[Any]) -> list[Any]:
    return [*position, []] if len(position) == 2 else position


def redis(position: list[Any]) -> list[Any]:
    return [*position, None] if len(position) == 2 else position
