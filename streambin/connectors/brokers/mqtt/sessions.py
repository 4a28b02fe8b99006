"""A job's session in the broker: its client id, and how long it lasts."""

import contextlib
import time
from typing import Any

from paho.mqtt.subscribeoptions import SubscribeOptions

from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.mqtt.client import AT_LEAST_ONCE, Connection
from streambin.errors import StreambinError, log

# Mosquitto's pattern ACLs and plugins silently give nothing to a client whose id has one of these.
_ESCAPES = str.maketrans({"+": "%2B", "#": "%23", "/": "%2F"})
_SECONDS_TO_DELIVER = 2.0


def client_id(address: Address, job: str, *, escaped: bool = True) -> str:
    """Return the name of a job's session. Up to version 0.2 it was not `escaped`."""
    name = job.translate(_ESCAPES) if escaped else job
    return str(address.options.get("client_id") or f"streambin.{name}")


def drop(address: Address, name: str) -> None:
    with Connection(address, name, clean=True, lasting=False):
        pass


def escape(address: Address, job: str, topics: list[str]) -> bool:
    """Return whether a job that has received nothing so far takes the escaped client id.

    It may have a session under the other one. If that delivers a message, the job stays there. If not, the
    broker may be denying it everything, so the job moves.
    """
    old_id, new_id = client_id(address, job, escaped=False), client_id(address, job)
    if old_id == new_id:
        return True
    received: list[Any] = []
    old = Connection(address, old_id, clean=False, lasting=True)
    old.paho.on_message = lambda _, __, packet: received.append(packet.mid)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(old)
        except StreambinError:
            return True  # A broker that refuses the id has no session for it.
        if old.resumed and not _move(address, old, received, new_id, topics):
            return False
    drop(address, old_id)
    return True


def _move(address: Address, old: Connection, received: list[Any], new_id: str, topics: list[str]) -> bool:
    """Subscribe a new session, unless the old one has `received` a message by then. So none falls between."""
    deadline = time.monotonic() + _SECONDS_TO_DELIVER
    while not received and time.monotonic() < deadline:
        old.pump(0.1)
    if received:
        return False
    with Connection(address, new_id, clean=False, lasting=True) as new:
        no_retained = SubscribeOptions(AT_LEAST_ONCE, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        new.subscribe(topics, no_retained if new.modern else AT_LEAST_ONCE)
    try:
        old.unsubscribe(["streambin/nothing"])  # Its answer comes behind all that was sent before.
    except StreambinError:
        return False  # The broker may take the two ids for one client.
    if received:
        drop(address, new_id)
    return not received


def check_expiry(address: Address, connection: Connection) -> None:
    """Refuse a broker that keeps no session, and say so if it keeps one for less long than was asked."""
    asked, granted = connection.expiry_asked, connection.expiry_granted
    if granted >= asked:
        return
    if not granted:
        raise StreambinError(
            f"{address}: the broker keeps no session once a worker has left, so any stop would lose messages;"
            " let it keep sessions, or accept the loss with the setting session_expiry=0"
        )
    log.warning(
        "%s: the broker keeps the job's messages for only %s seconds after a worker has left, not %s",
        address,
        f"{granted:,}",
        f"{asked:,}",
    )
