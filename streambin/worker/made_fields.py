"""What a sink with a schema must know of a job, and cannot see in the values of one output."""

from typing import Any

from streambin.core import raw_values
from streambin.pipeline.feed import Feed
from streambin.schema.names import fold

_BIN_TYPES = {"id": int, "interval": str, "centroid": float}


class MadeFields:
    """Answers for the feed's present model, since a restore or a reload replaces that."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed

    def type_of(self, path: Any) -> type | None:
        roles = self._feed.roles
        if path in self._feed.added_types:
            return self._feed.added_types[path] or next(map(type, roles.view.classes), None)
        if roles.view.settings.keep_raw:
            if not str(path).endswith(raw_values.SUFFIX):
                return None
            path = path.removesuffix(raw_values.SUFFIX)
        columns = self._feed.reader.columns
        is_binned = path in columns.tallies and columns.is_binned(path)
        return _BIN_TYPES.get(roles.view.settings.output) if is_binned else None

    def opens(self, path: Any) -> bool:
        roles = self._feed.roles
        return roles.nested and fold(path) not in map(fold, roles.ignore)
