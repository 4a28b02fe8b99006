"""The periodic log line of a long run."""

import time

from streambin.connectors.protocols import Source
from streambin.core.views import View
from streambin.errors import log
from streambin.worker import logs

SECONDS = 10.0


class ProgressLog:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._time = time.monotonic()
        self._rows = 0

    def note(self, rows: int, rejected: int, view: View) -> None:
        """Take the run's counts, and log them if it is time to."""
        elapsed = time.monotonic() - self._time
        if elapsed < SECONDS:
            return
        rate, lag = max(0, rows - self._rows) / elapsed, self._source.lag()
        self._time, self._rows = self._time + elapsed, rows
        facts = f"rows={rows} rate={rate:.0f}/s lag={'unknown' if lag is None else lag}"
        counts = {
            "rows": rows,
            "rate": round(rate, 1),
            "lag": lag,
            "rejects": rejected,
            "refreshes": view.refreshes,
        }
        facts += f" rejects={rejected} refreshes={view.refreshes}"
        if view.settings.by is not None:
            counts |= {"groups": view.n_groups, "past_max_groups": view.rows_past_limit}
            facts += f" groups={view.n_groups} past_max_groups={view.rows_past_limit}"
        extra = logs.facts("progress", source=self._source.name, **counts)
        log.info("%s: %s", self._source.name, facts, extra=extra)
