"""Writes a job on Parquet with the release on the path: `python make_parquet.py v2/parquet`.

The job read 100 rows and ended. It then read 100 more, and was killed with their outputs still pending.
"""

import os
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import streambin


def write(path, start, stop):
    numbers = range(start, stop)
    columns = {
        "key": [f"é{n}" for n in numbers],
        "x": [n * 37 % 101 / 4 if n % 9 else float("nan") for n in numbers],
        "price": [Decimal(n) / 4 for n in numbers],
        "at": pa.array([n * 500 for n in numbers], pa.timestamp("ns")),
        "until": [datetime(9999, 12, 31) if n % 2 else None for n in numbers],
        "tags": [[b"\xff"] * (n % 3) for n in numbers],
        "label": [n * 37 % 101 > 40 for n in numbers],
    }
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False)


def run(folder, source="in.parquet"):
    return streambin.run(
        folder / source, folder / "out.parquet", target="label", state=folder / "state.msgpack"
    )


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()  # refuses to change a sample that exists
    write(folder / "in.parquet", 0, 100)
    run(folder)
    write(folder / "in.parquet", 0, 200)
    replace = os.replace

    def die_before_the_output(draft, path):
        if str(path).endswith("out.parquet"):
            for needless in draft, folder / "in.parquet", folder / "state.msgpack.lock":
                os.remove(needless)
            os._exit(0)
        replace(draft, path)

    os.replace = die_before_the_output
    run(folder)
