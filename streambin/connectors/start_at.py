"""Where a job's first run starts, when that is not at the oldest message."""

import dataclasses
import datetime
import math
import time
from typing import Any

from streambin.core import times
from streambin.errors import RecordError, StreambinError, option


@dataclasses.dataclass(frozen=True)
class Start:
    """Stands for a position. Opening a broker's source there gives a real one, which is committed at once."""

    time: float | None
    """Unix seconds, or None for just after the newest message."""


def start(value: Any) -> Start | None:
    """Read the option `start_at`. None is the oldest message."""
    word = value.strip().lower() if isinstance(value, str) else ""
    if value is None or word in ("oldest", "newest"):
        return Start(None) if word == "newest" else None
    ago, now = times.duration(value) if word else None, time.time()
    # Python's small numbers are seconds as they stand, and only one that spells a date is not.
    form = times.SECONDS if not word and times.needs_form(value) else None
    try:
        seconds = now - ago.total_seconds() if ago else times.seconds(value, "", form)
    except times.UnclearTimeError as error:
        advice = "write it as 2026-01-31 or 2026-01-31T09:00Z"
        raise StreambinError(f"{option('start_at', value)} {error.doubt}: {advice}") from None
    except RecordError:
        seconds = math.nan
    # A length with no unit would be a time in 1970, and mean the oldest in silence.
    lacks_unit = word.isdecimal() and len(word) < 9 and times.form_shown(word) != times.DIGITS
    if math.isnan(seconds) or lacks_unit or isinstance(value, bool | datetime.timedelta):
        raise StreambinError(
            f"{option('start_at')} is oldest, newest, a time such as 2026-01-31T09:00Z, epoch seconds,"
            f" or how long ago, such as 2h; not {value!r}"
        )
    if seconds > now:
        advice = "a time with no zone is UTC"
        raise StreambinError(f"{option('start_at', value)} is in the future: {advice}")
    return Start(max(seconds, 1.0))


def refusal(source: object, why: str) -> StreambinError:
    return StreambinError(f"{option('start_at')} does not fit {source}: {why}")
