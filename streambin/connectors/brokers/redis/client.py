"""A connection to Redis, and its errors."""

import contextlib
from collections.abc import Iterator
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError

_PASSING = ("OOM", "maxmemory", "MISCONF", "BUSY", "NOREPLICAS", "MASTERDOWN", "read only", "UNBLOCKED")


@contextlib.contextmanager
def errors(address: Address) -> Iterator[None]:
    try:
        yield
    except (redis.AuthenticationError, redis.exceptions.NoPermissionError) as error:
        raise StreambinError(address.describe(f"authentication failed: {error}")) from None
    except redis.ResponseError as error:
        passing = any(word in str(error) for word in _PASSING)
        raise (base.BrokerLost if passing else StreambinError)(address.describe(error)) from None
    except (redis.RedisError, OSError) as error:
        raise base.BrokerLost(address.describe(error)) from None


def connect(address: Address) -> Any:
    username, password = address.login()
    url = address.url(socket_timeout=base.TIMEOUT, socket_connect_timeout=5, protocol=2)
    with errors(address):
        try:
            # The client must not send a command again by itself: the first may have been carried out.
            client = redis.Redis.from_url(
                url, username=username, password=password, retry=Retry(NoBackoff(), 0)
            )
            client.ping()
        except (TypeError, ValueError) as error:
            raise StreambinError(address.describe(f"bad option: {error}")) from None
    return client


def require_stream(client: Any, key: str) -> None:
    if (kind := client.type(key)) not in (b"stream", b"none"):
        raise StreambinError(f"the Redis key {key} holds a {kind.decode()}, not a stream")


def execute(pipeline: Any, commands: list[list[Any]]) -> None:
    for command in commands:
        pipeline.execute_command(*command)
    pipeline.execute()
