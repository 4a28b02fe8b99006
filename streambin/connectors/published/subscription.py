"""Fetching each new model as it is published."""

import collections
import contextvars
import threading

from streambin.connectors.brokers.base import BrokerLost
from streambin.connectors.published import places
from streambin.errors import SnapshotError, log

_SECONDS_BETWEEN_LOOKS = 0.25


class Subscription:
    """Watches a file or a topic from a thread, so that a large model or a lost broker holds up no row."""

    def __init__(self, source: places.Spec) -> None:
        self._place = places.place_of(source)
        self.name = self._place.name
        self._news = collections.deque[bytes | Exception](maxlen=1)
        self._mark: object = None
        self._closed = threading.Event()
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=[self._watch], daemon=True
        )
        self.is_lost = False
        """Whether the place is out of reach."""

    def open(self) -> None:
        """Take the first look at once, so that a wrong address or login ends a run that is starting."""
        self._look()
        self._thread.start()

    def has_news(self) -> bool:
        return bool(self._news)

    def take(self) -> bytes:
        """Return the newest model, given `has_news`, or raise what kept it from being read."""
        news = self._news.pop()
        if isinstance(news, Exception):
            raise news
        return news

    def _look(self) -> None:
        if (mark := self._place.mark()) == self._mark:
            return
        try:
            if (data := self._place.read()) is not None:
                self._news.append(data)
            elif mark is None:
                self._news.append(SnapshotError("it is gone"))
        except BrokerLost:
            raise
        except Exception as error:  # It is the worker that decides what becomes of this.
            self._news.append(error)
        self._mark = mark

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                self._look()
            except Exception as error:  # Whatever it is, a thread that ended would leave the model to age.
                if not self.is_lost:
                    log.warning("no new model can be had for now: %s", error)
                self.is_lost = True
                self._closed.wait(4 * _SECONDS_BETWEEN_LOOKS)
            else:
                if self.is_lost:
                    log.warning("%s can be read again", self.name)
                self.is_lost = False
        self._place.close()

    def close(self) -> None:
        self._closed.set()
        if self._thread.ident is None:
            self._place.close()
        else:
            self._thread.join(5.0)  # A look at a lost broker takes longer, and then ends by itself.
