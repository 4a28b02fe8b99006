"""Positions in Parquet as the releases up to version 2 took them.

They read each row as a line of JSON, and a mark was the number of lines, their length and their hash. The
lines are made here just as they were then, faults included, since only the same bytes give the same hash.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

Mark = tuple[int, int, bytes]


def is_old(mark: Mark) -> bool:
    """Today's marks in Parquet have no length."""
    _, length, _ = mark
    return length > 0


def fitting(
    marks: Collection[Mark], batches: Iterable[Any], encode: Callable[[dict[str, Any]], bytes]
) -> list[Mark]:
    """Return those of the old `marks` that some rows start with.

    `batches` are Arrow's, with INT96 in nanoseconds, and `encode` gives a record as JSON.
    """
    counts = {count for count, _, _ in marks}
    longest = max(length for _, length, _ in marks)
    found, digest, length = [], hashlib.sha256(), 0
    for count, record in enumerate(_records(batches), 1):
        line = encode(record) + b"\n"
        digest.update(line)
        length += len(line.decode())
        if count in counts and (mark := (count, length, digest.digest())) in marks:
            found.append(mark)
        if length >= longest:
            break
    return found


def _records(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        try:
            columns = [_values(column) for column in batch.columns]
        except (ValueError, OverflowError):
            # Those releases stopped at such a value, so a mark can only lie before it.
            if len(batch) > 1:
                yield from _records(batch.slice(row, 1) for row in range(len(batch)))
            return
        for row in zip(*columns, strict=True):
            yield dict(zip(batch.schema.names, row, strict=True))


def _values(column: Any) -> list[Any]:
    import pyarrow as pa  # It is an extra.

    type = column.type
    if getattr(type, "unit", None) != "ns":
        return list(column.to_pylist())
    coarse = pa.time64("us") if pa.types.is_time(type) else pa.duration("us")
    times = column.cast(pa.timestamp("us", type.tz) if pa.types.is_timestamp(type) else coarse, safe=False)
    ticks = column.cast(pa.int64()).to_pylist()
    triples = zip(ticks, times.to_pylist(), column.cast(pa.string()).to_pylist(), strict=True)
    return [text if tick and tick % 1000 else time for tick, time, text in triples]
