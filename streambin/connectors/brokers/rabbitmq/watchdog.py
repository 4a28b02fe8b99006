"""Notices a consumer that the broker has accepted, and then does not serve."""

import math
import time
from collections.abc import Callable

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address

SECONDS = 5.0
"""The time between two looks at a silent queue."""
SECONDS_FOR_A_LOOK = 0.25
"""How long a look waits for a stream's last message, since an empty stream gives no answer."""
_MOST_LOOKS = 3


class Watchdog:
    """AMQP pushes messages, so a consumer that is forgotten hears just what one on an empty queue hears.

    So during a silence, `has_unread` asks the broker in another way. What it finds may be on its way, but
    if it finds messages several times in a row and none comes, the broker counts as lost.
    """

    def __init__(self, address: Address, has_unread: Callable[[], bool]) -> None:
        self._address, self._has_unread = address, has_unread
        self.reset()

    def reset(self) -> None:
        """Take note that a silence begins now."""
        self.silent_since = time.monotonic()
        self._looked = -math.inf
        self._finds = 0

    def watch(self) -> None:
        """Raise BrokerLost if messages have long been kept from us. This is cheap to call often."""
        if time.monotonic() >= self.silent_since + SECONDS:
            self.finds_unread()

    def finds_unread(self) -> bool:
        """Tell whether messages waited at the latest look of this silence, and look if one is due."""
        if time.monotonic() >= self._looked + SECONDS:
            self._finds = self._finds + 1 if self._has_unread() else 0
            self._looked = time.monotonic()
        if self._finds >= _MOST_LOOKS:
            raise base.BrokerLost(f"{self._address}: the broker holds messages, and does not deliver them")
        return self._finds > 0
