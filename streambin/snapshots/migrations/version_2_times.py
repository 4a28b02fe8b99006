"""The two notions of time in version 2, a model's clock and a timer for the waits, as one present."""

import math
import statistics
from typing import Any

import msgpack
import numpy as np

FARTHEST = 1e15
LAST_ROWS = 5  # the waiting rows that show the present


def migrate(body: dict[str, Any]) -> None:
    """Call it once the waiting rows have their new form."""
    waiting = (body.get("checkpoint") or {}).get("waiting")
    arrived = None  # the present by the rows that have come, which may be ahead of those that were learned
    if waiting is not None:
        timer = waiting.pop("timer")
        waiting["now"], arrived = timer["now"], timer["latest"]
        waiting["present"] = _present(arrived, waiting["counts"]["waiting"], waiting["counts"]["waiting"])
        if isinstance(dict(body["settings"]).get("halflife"), dict):
            waiting["present"] = []  # The model's serves both.
            if isinstance(waiting["wait"], int):
                arrived = _stamp_rows(waiting, body["settings"]["time"])
        else:
            arrived = None
    _migrate_clock(body, arrived)
    if "words" in body:
        _migrate_clock(body["words"], None)


def _migrate_clock(counts: dict[str, Any], arrived: float | None) -> None:
    counts["present"] = []
    if counts["clock"] is None:  # from version 1
        return
    packed, unlabelled, _, support = counts["clock"]
    now, quiet, held, learned, _ = np.frombuffer(packed, "<f8").tolist()
    time = learned if arrived is None else arrived
    lag = min(time - learned, FARTHEST) if time > learned else 0.0
    counts["clock"] = [np.array([now, quiet, held, lag], "<f8").tobytes(), unlabelled]
    counts["present"] = _present(time, held, max(support, 0) if arrived is None else held)


def _present(time: float | None, held: float, support: float) -> list[Any]:
    if time is None or math.isnan(time):
        return []
    numbers = [max(-FARTHEST, min(time, FARTHEST)), held, support, *[0.0] * 7]
    return [np.array(numbers, "<f8").tobytes(), 0, 0, 0, 0, 0]


def _stamp_rows(waiting: dict[str, Any], field: Any) -> float | None:
    """Work out when each row came, which a wait in rows did not note. Return the present, if they show it."""
    items = msgpack.unpackb(waiting["rows"], max_map_len=0)  # each row's key, number, stamp and data
    shapes, times = dict(enumerate(waiting["shapes"])), {}
    for at in range(0, len(items) - 3, 4):
        place, values, _, _ = msgpack.unpackb(items[at + 3], strict_map_key=False)
        x = dict(values if place is None else zip(shapes[place], values, strict=True))
        if abs(x.get(field, math.nan)) <= FARTHEST:
            times[at] = float(x[field])
    if not times:
        return None
    last = list(times.values())[-LAST_ROWS:]
    middle = statistics.median(last)
    present = max(time for time in last if time - middle <= 3 * (middle - min(last)))  # but for a fast clock
    for at, time in times.items():
        items[at + 2] = waiting["now"] + min(time - present, 0.0)
    waiting["rows"] = msgpack.packb(items)
    return present
