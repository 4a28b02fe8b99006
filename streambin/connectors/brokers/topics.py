"""What MQTT and NATS share: topics in levels, with wildcards, whose messages may be bare numbers."""

import contextlib
import itertools
import ssl
from typing import Any, NamedTuple

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.schema.message import Message

TLS_OPTIONS = ("cafile", "certfile", "keyfile")
_LONGEST_NUMBER = 64


class Levels(NamedTuple):
    """How a broker spells its topics."""

    separator: str
    one: str
    """The wildcard for one level."""
    rest: str
    """The wildcard for all further levels."""
    rest_may_be_none: bool
    """Whether `rest` also matches no level at all. A broker that allows that also allows an empty level."""
    forbidden: str
    """What no other level may contain."""
    reserved: str = ""
    """What starts the broker's own topics, which no leading wildcard matches."""
    shared: str = ""
    """The first level of a subscription that a group shares. The group's name follows, and then the topic."""

    def unshared(self, topic: str) -> str:
        """Return what a subscription to `topic` reads."""
        levels = topic.split(self.separator, 2)
        if self.shared and levels[0] == self.shared:
            return levels[2] if len(levels) == 3 else ""
        return topic

    def plain(self, topic: str) -> str:
        """Return `topic` without its wildcards."""
        levels = topic.split(self.separator)
        return self.separator.join(level for level in levels if level not in (self.one, self.rest))

    def valid(self, topic: str) -> bool:
        if not self.unshared(topic):
            return False
        levels = topic.split(self.separator)
        named = [level for level in levels if level not in (self.one, self.rest)]
        if "" in levels and not self.rest_may_be_none:
            return False
        return self.rest not in levels[:-1] and set(self.forbidden).isdisjoint("".join(named))

    def overlap(self, first: str, second: str) -> bool:
        """Tell whether some message would match both."""
        first, second = self.unshared(first), self.unshared(second)
        if self.reserved and first.startswith(self.reserved) != second.startswith(self.reserved):
            return False
        for pair in itertools.zip_longest(first.split(self.separator), second.split(self.separator)):
            if self.rest in pair:
                return self.rest_may_be_none or None not in pair
            if None in pair or (pair[0] != pair[1] and self.one not in pair):
                return False
        return True


def bare_number(body: bytes) -> float | None:
    if body[:1] != b"{" and len(body) <= _LONGEST_NUMBER and b"_" not in body:
        with contextlib.suppress(ValueError):
            # Devices that are programmed in C often send their string's last byte too.
            return float(body.rstrip(b"\0"))
    return None


def decode(body: bytes, topic: str, origin: str, envelope: codec.Envelope, field: str | None) -> Message:
    """Return the message in `body`, which is a map or a number named by its topic. `field` gets the topic."""
    if (number := bare_number(body)) is None:
        message = codec.decode(body, origin, envelope)
    else:
        message = Message({topic: number}, origin, False, body, None, envelope)
    message.topic = topic
    if field:  # A bad message gets it too, since a schema may yet explain its body.
        message.record[field] = topic
    return message


def tls(options: dict[str, Any]) -> ssl.SSLContext:
    """Return a context that verifies the server, and shows it our certificate if there is one."""
    paths = {name: str(options[name]) for name in TLS_OPTIONS if name in options}
    try:
        context = ssl.create_default_context(cafile=paths.get("cafile"))
        if paths.keys() - {"cafile"}:
            # Without a password OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(paths.get("certfile", ""), paths.get("keyfile"), "")
    except OSError as error:
        named = " and ".join(f"{name}={path}" for name, path in paths.items())
        raise StreambinError(f"cannot load {named}: {error}") from None
    return context
