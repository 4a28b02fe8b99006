"""A connection to NATS, and its errors."""

import asyncio
import contextlib
import pathlib
import re
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from nats import errors
from nats.aio.client import Client
from nats.js import errors as refusals

from streambin.connectors.brokers import base, topics
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError, needs_extra

T = TypeVar("T")

_PASSED_ON = ("token", "user_credentials", "nkeys_seed", "inbox_prefix", "tls_hostname")
# What a file of keys must hold. The client searches a wrong one for ever.
_SEED = rb"SU[A-Z2-7]{56}\s"
_KEY_FILES = {"nkeys_seed": _SEED, "user_credentials": rb".*BEGIN NATS USER JWT.*NKEY SEED-*\s+" + _SEED}
# JetStream gives a full account, and a stream with no room for a consumer, the status of a bad request.
_BAD_REQUEST, _FULL = 400, (10002, 10026)


def is_lasting(status: int | None, error_code: int | None) -> bool:
    """Tell whether no wait cures a refusal of JetStream's."""
    return status == _BAD_REQUEST and error_code not in _FULL


class Connection:
    """The client is asynchronous, and must answer pings while the worker is busy, so it has a thread."""

    def __init__(self, address: Address) -> None:
        address.allow("domain", *_PASSED_ON, *topics.TLS_OPTIONS)
        self._address = address
        self._reported: Exception | None = None
        self.nats: Any = Client()
        self.streams: Any = self.nats.jetstream(timeout=base.TIMEOUT, domain=address.options.get("domain"))

    def __enter__(self) -> "Connection":
        options = self._address.options
        settings = {name: str(options[name]) for name in _PASSED_ON if name in options}
        for name in settings.keys() & _KEY_FILES:
            if not _holds(settings[name], _KEY_FILES[name]):
                raise StreambinError(f"{self._address}: bad option: {name} must name a file of a user's keys")
        username, password = self._address.login()
        login: dict[str, Any]
        if username and password:
            login = {"user": username, "password": password}
        else:  # By NATS's custom, a login of one part is a token.
            login = {"token": username or password}
        secure = self._address.scheme == "tls" or options.keys() & topics.TLS_OPTIONS
        context = topics.tls(options) if secure else None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            with needs_extra("nats"):
                self.call(self._connect(login | settings | {"tls": context}))
        except BaseException:
            self.__exit__()
            raise
        return self

    async def _connect(self, settings: dict[str, Any]) -> None:
        self._broken = asyncio.Event()
        await self.nats.connect(
            [f"nats://{host}" for host in self._address.hosts.split(",")],
            name="streambin",
            error_cb=self._on_error,
            closed_cb=self._on_close,
            # The worker reconnects, at its position.
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=5,
            ping_interval=base.TIMEOUT,
            **settings,
        )
        self._reported = None
        self._broken.clear()

    async def _on_error(self, error: Exception) -> None:
        self._reported = error
        self._broken.set()

    async def _on_close(self) -> None:
        self._broken.set()

    def __exit__(self, *_: object) -> None:
        async def close() -> None:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self.nats.close(), 2)
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def call(self, action: Coroutine[Any, Any, T]) -> T:
        """Run `action` in the client's thread, and return its result."""
        try:
            return asyncio.run_coroutine_threadsafe(action, self._loop).result()
        except (errors.Error, OSError) as error:
            raise self._failure(self._reported or error) from None

    def ask(self, request: Awaitable[T], patience: float | None = 2 * base.TIMEOUT) -> T:
        """Return the answer to `request`, without waiting on once the connection is broken."""

        async def race() -> T:
            answer, broken = asyncio.ensure_future(request), asyncio.ensure_future(self._broken.wait())
            try:
                await asyncio.wait([answer, broken], timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                if not answer.done():
                    raise self.nats.last_error or TimeoutError("the server does not answer")
                return answer.result()
            finally:
                answer.cancel()
                broken.cancel()

        return self.call(race())

    def find(self, request: Awaitable[T]) -> T | None:
        """Return the answer to `request`, or None if what it asks for is not there."""

        async def found() -> T | None:
            try:
                return await request
            except refusals.NotFoundError:
                return None

        return self.ask(found())

    def listen(self, callback: Callable[[Any], Awaitable[None]], suffix: str = "") -> str:
        """Return a new subject for replies, which go to `callback` in the client's thread."""
        inbox: str = self.nats.new_inbox()
        self.ask(self.nats.subscribe(inbox + suffix, cb=callback))
        return inbox

    def stream(self) -> Any:
        """Return the facts of the address's stream, or None if there is none."""
        subject, name = self._address.queue, self._address.ours.get("stream")
        name = name or self.find(self.streams.find_stream_name_by_subject(subject))
        info: Any = self.find(self.streams.stream_info(name)) if name else None
        held = info.config.subjects if info else None  # A mirror has none of its own.
        if held and not (info.config.sources or any(self._address.overlaps(other) for other in held)):
            raise StreambinError(f"{self._address}: the stream {name} holds only {', '.join(held)}")
        return info

    def _failure(self, error: Exception) -> StreambinError:
        text, lasting = str(error) or type(error).__name__, False
        if "authorization violation" in text.lower() or "permissions violation" in text.lower():
            text, lasting = f"authentication failed: {text}", True
        elif isinstance(error, refusals.APIError):
            text = error.description or "JetStream is not enabled, or not ready"
            lasting = is_lasting(error.code, error.err_code)
        elif "maximum payload" in text.lower():
            lasting = True
        elif isinstance(error, ConnectionRefusedError):
            text = "connection refused"
        kind = StreambinError if lasting else base.BrokerLost
        return kind(self._address.describe(text))


def _holds(path: str, pattern: bytes) -> bool:
    try:
        return re.match(pattern, pathlib.Path(path).read_bytes() + b"\n", re.DOTALL) is not None
    except OSError:
        return False
