"""A connection to Redis, and its errors."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError

# Refusals that waiting may cure. The client takes the code off the text of those that it has a class for.
_PASSING = (exceptions.OutOfMemoryError, exceptions.ReadOnlyError, exceptions.MasterDownError)
_PASSING_CODE = re.compile(
    "(^|error: |because of: )(OOM|READONLY|MASTERDOWN|MISCONF|BUSY|NOREPLICAS|UNBLOCKED) "
)
# These change only the shape of replies. They are passed over, so that an application's own URL will do.
_SHAPES = ("protocol", "decode_responses", "legacy_responses")
_DEFAULT_SIZE_LIMIT = 512 << 20


@contextlib.contextmanager
def errors(address: Address) -> Iterator[None]:
    try:
        yield
    except (redis.AuthenticationError, exceptions.NoPermissionError) as error:
        raise StreambinError(address.describe(f"authentication failed: {error}")) from None
    except redis.ResponseError as error:
        passing = isinstance(error, _PASSING) or _PASSING_CODE.search(str(error))
        raise (base.BrokerLost if passing else StreambinError)(address.describe(error)) from None
    except (redis.RedisError, OSError) as error:
        raise base.BrokerLost(address.describe(error)) from None


def connect(address: Address) -> Any:
    username, password = address.login()
    options = {name: value for name, value in address.options.items() if name not in _SHAPES}
    address = dataclasses.replace(address, options=options)
    url = address.url(socket_timeout=base.TIMEOUT, socket_connect_timeout=5, protocol=2)
    with errors(address):
        try:
            # The client must not send a command again by itself: the first may have been carried out.
            client = redis.Redis.from_url(
                url, username=username, password=password, retry=Retry(NoBackoff(), 0)
            )
            client.ping()
        except (TypeError, ValueError, AttributeError, LookupError, exceptions.DataError) as error:
            raise StreambinError(address.describe(f"bad option: {error}")) from None
    return client


def size_limit(client: Any) -> int:
    """Return the most bytes in one value. The server hangs up on a client that sends more."""
    try:
        settings = client.config_get("proto-max-bulk-len", "client-query-buffer-limit")
    except redis.ResponseError:  # Hosted servers seldom allow CONFIG.
        return _DEFAULT_SIZE_LIMIT
    return min(map(int, settings.values()), default=_DEFAULT_SIZE_LIMIT)


def require_stream(client: Any, key: str) -> bool:
    """Refuse a key of another type, and return whether the stream exists."""
    if (kind := client.type(key)) not in (b"stream", b"none"):
        raise StreambinError(f"the Redis key {key} holds a {kind.decode()}, not a stream")
    return bool(kind == b"stream")


def execute(pipeline: Any, commands: list[list[Any]]) -> None:
    for command in commands:
        pipeline.execute_command(*command)
    pipeline.execute()
