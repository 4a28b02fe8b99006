"""Keeping a worker that was cut off from taking its job back."""

import time

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.mqtt import marks
from streambin.connectors.brokers.mqtt.client import Connection
from streambin.errors import StreambinError

_BITS = [f"worker/{bit}" for bit in range(43)]  # enough for Unix milliseconds until the year 2248


class Fence:
    """The number of the worker that started last, kept beside the job's session.

    A broker gives a session to whoever connects last, and can only tell the loser if that is connected. So a
    worker that comes back must find out about a successor before it connects. It asks a second session, in
    which nobody stays. That holds the number in binary, with a mark for each bit that is set.

    A number is no less than the time at which its worker started. So the later worker has the higher one even
    if the broker has forgotten the session, or has gone back to an older copy of it.
    """

    def __init__(self, address: Address, client_id: str, job: str) -> None:
        self._address, self._client_id, self._job = address, f"{client_id}.fence", job
        self._number = 0
        self.refusal: StreambinError | None = None
        """Why the broker keeps no number, if it was asked to."""
        self._is_new = False

    @property
    def stands(self) -> bool:
        """Whether this worker has a number, which shows that the broker keeps marks."""
        return self._number > 0

    def claim(self) -> None:
        """Become the job's latest worker."""
        connection = self._connection()
        if not connection.modern:
            return
        try:
            with connection:
                self._is_new = not connection.resumed
                number = max(_take_number(connection) + 1, time.time_ns() // 10**6)
                _put_number(connection, number)
            self._number = number
        except StreambinError as error:
            self.refusal = error

    def verify(self) -> None:
        """Raise Fenced if a later worker has claimed the job."""
        if not self.stands:
            return
        try:
            with self._connection() as connection:
                self._is_new = not connection.resumed
                latest = max(_take_number(connection), self._number)
                _put_number(connection, latest)
        except base.Fenced:
            raise base.BrokerLost(f"{self._address}: another worker of the job is connecting") from None
        if latest > self._number:
            raise base.Fenced(self._job)

    def has_made(self, connection: Connection) -> bool:
        """Tell whether the session of `connection` is only there because the fence has just made it.

        That happens where a user's clients all get one id, as with Mosquitto's `use_username_as_clientid`.
        """
        if not (self.stands and self._is_new):
            return False
        return _take_number(connection) > 0

    def _connection(self) -> Connection:
        return Connection(self._address, self._client_id, clean=False, lasting=True)


def _take_number(connection: Connection) -> int:
    return sum(1 << _BITS.index(name) for name in marks.take(connection, _BITS))


def _put_number(connection: Connection, number: int) -> None:
    marks.put(connection, [name for bit, name in enumerate(_BITS) if number >> bit & 1])
