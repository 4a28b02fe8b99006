"""A broker's URL, taken apart so that its secrets stay out of names, logs and errors."""

import dataclasses
import importlib
import os
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any, NamedTuple

from streambin.errors import StreambinError, log, needs_extra


class Broker(NamedTuple):
    ports: dict[str, int]
    """Each scheme's default port. Checkpoints know the broker by the first scheme."""
    noun: str
    """What holds the messages."""
    example: str
    space: str = ""
    """The default path. A broker without one has the queue's name there, and not in the query."""
    spaces: str = ".*"
    ours: tuple[str, ...] = ("format",)
    formats: tuple[str, ...] = ("json", "msgpack")
    cluster: bool = False
    """Whether an address may have several hosts."""


# The key names the broker's folder and its extra.
BROKERS = {
    "kafka": Broker({"kafka": 9092}, "topic", "kafka://host:9092/topic", cluster=True),
    "redis": Broker(
        {"redis": 6379, "rediss": 6379},
        "stream",
        "redis://host:6379/0?stream=name",
        space="0",
        spaces=r"\d+",
        ours=("format", "field", "maxlen"),
        formats=("json", "msgpack", "flat"),
    ),
    "rabbitmq": Broker({"amqp": 5672, "amqps": 5671}, "queue", "amqp://host:5672/vhost?queue=name", "/"),
}
_KINDS = {scheme: kind for kind, broker in BROKERS.items() for scheme in broker.ports}
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://([^/?#]*)([^?]*)\??(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.IGNORECASE)
_SECRET = re.compile("password|secret|token|jaas|key.pem|ssl_options|oauthbearer.config")


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    kind: str
    scheme: str
    hosts: str
    space: str
    """The Redis database or the RabbitMQ virtual host."""
    queue: str
    """The topic, stream or queue."""
    username: str | None
    password: str | None
    options: dict[str, Any]
    """Settings for the broker's client."""
    ours: dict[str, str]
    """Settings for the connector."""
    several: tuple[str, ...] = ()
    """The queues that a source reads, when `queue` has commas that were not percent-encoded."""

    @property
    def name(self) -> str:
        """What checkpoints know it by. It has no host, since a broker may move or go by several names."""
        space = "" if self.space in ("", "/") else f"{self.space}/"
        return f"{next(iter(BROKERS[self.kind].ports))}:{space}{self.queue}"

    def __repr__(self) -> str:
        return f"{self.name} at {self.hosts}"

    def parts(self) -> list["Address"]:
        """Return the address of each queue that a source reads."""
        if not self.several:
            return [self]
        noun = BROKERS[self.kind].noun
        # Version 0.1.0 took a comma as part of the name.
        if self.connectors().Source.exists(self):
            log.warning(
                "%s is read as one %s, since there is one of that name: write its commas as %%2C", self, noun
            )
            return [dataclasses.replace(self, several=())]
        if "" in self.several or len(set(self.several)) < len(self.several):
            raise StreambinError(f"{self} must name each {noun} once, with one comma between two")
        return [dataclasses.replace(self, queue=queue, several=()) for queue in self.several]

    def connectors(self) -> Any:
        """Return the broker's folder."""
        with needs_extra(self.kind):
            importlib.import_module("tenacity")  # Else it would be missed only once the broker is lost.
            return importlib.import_module(f"streambin.connectors.brokers.{self.kind}")

    def beside(self, other: "Address") -> bool:
        """Return whether one connection reaches both."""
        return (self.scheme, self.hosts, self.space) == (other.scheme, other.hosts, other.space)

    def inherit(self, other: "Address") -> "Address":
        """Fill in credentials and client settings from another address on the same broker."""
        if (self.scheme, self.hosts) != (other.scheme, other.hosts):
            return self
        login = self if self.username or self.password else other
        options = other.options | self.options
        return dataclasses.replace(self, username=login.username, password=login.password, options=options)

    def login(self) -> tuple[str | None, str | None]:
        prefix = f"STREAMBIN_{self.kind.upper()}"
        return (
            self.username or os.environ.get(f"{prefix}_USERNAME"),
            self.password or os.environ.get(f"{prefix}_PASSWORD"),
        )

    def url(self, **defaults: Any) -> str:
        """Return the URL for a client that reads its settings from one. It has no credentials."""
        query = urllib.parse.urlencode(defaults | self.options)
        return f"{self.scheme}://{self.hosts}/{urllib.parse.quote(self.space, safe='')}?{query}"

    def describe(self, problem: object) -> str:
        """Return a client's complaint as one line about this address, hiding any secret it quotes."""
        text = str(problem) or repr(problem)
        secrets = [str(value) for name, value in self.options.items() if _SECRET.search(name)]
        for secret in filter(None, [*secrets, self.login()[1]]):
            text = text.replace(secret, "***")
        return f"{self}: {' '.join(text.split())}"


def redact(text: str) -> str:
    """Hide the secrets in text that repeats what a user typed, such as an address in the wrong place."""
    text = re.sub(r"(\w\w:/+[^/\s:]*:)\S*@", r"\1***@", text)
    return re.sub(rf"((?:{_SECRET.pattern})[\w.]*=).*", r"\1***", text)


def parse(url: object, options: Mapping[str, Any] | None = None) -> Address | None:
    """Read `url`, if it is one, with `options` overriding its query. No error quotes it, or its password."""
    if not (isinstance(url, str) and (match := _URL.fullmatch(url))):
        if options:
            raise StreambinError("source and sink options are for a queue's client, and this is not a queue")
        return None
    scheme, authority, path, query = match[1].lower(), match[2], match[3], match[4]
    if scheme not in _KINDS:
        raise StreambinError(f"{scheme}:// is not a known scheme: use {', '.join(_KINDS)} or a file's path")
    kind, broker = _KINDS[scheme], BROKERS[_KINDS[scheme]]
    if "@" in path + query:
        raise StreambinError(
            f"the {scheme} URL has an @ after its host: write it as %40, and percent-encode the password "
            f"or put it in STREAMBIN_{kind.upper()}_PASSWORD"
        )
    login, _, hosts = authority.rpartition("@")
    username, _, password = (urllib.parse.unquote(part) or None for part in login.partition(":"))
    found = [_HOST.fullmatch(host) for host in (hosts.split(",") if broker.cluster else [hosts])]
    places = [(host[1].lower(), int(host[2] or broker.ports[scheme])) for host in found if host]
    if len(places) < len(found) or any(port > 65535 for _, port in places):
        raise StreambinError(f"the {scheme} URL has no valid host and port, as in {broker.example}")

    settings: dict[str, Any] = {}
    for name, value in urllib.parse.parse_qsl(query, keep_blank_values=True):
        if settings.setdefault(name, value) != value:
            advice = "name several with commas between them" if name == broker.noun else "keep one"
            raise StreambinError(f"the {scheme} URL gives {name} more than once: {advice}")
    settings = {name: _resolve(name, value) for name, value in (settings | dict(options or {})).items()}
    typed = dict(pair.partition("=")[::2] for pair in query.split("&")).get(broker.noun, "")
    typed = typed.replace("+", " ") if broker.space else path[1:]
    path = urllib.parse.unquote(path[1:])
    space, queue = (path or broker.space, str(settings.pop(broker.noun, ""))) if broker.space else ("", path)
    if not (queue and re.fullmatch(broker.spaces, space, re.DOTALL)):
        raise StreambinError(f"the {scheme} URL must name a {broker.noun}, as in {broker.example}")
    ours = {name: str(settings.pop(name)) for name in settings.keys() & broker.ours}
    if ours.get("format", "json") not in broker.formats:
        raise StreambinError(f"the format of a {scheme} sink is one of {', '.join(broker.formats)}")
    if not ours.get("maxlen", "1").isdecimal():
        raise StreambinError("maxlen must be a number of entries")
    username, password = settings.pop("username", username), settings.pop("password", password)
    hosts = ",".join(sorted(f"{host}:{port}" for host, port in places))
    names = [urllib.parse.unquote(name) for name in typed.split(",")]
    if ",".join(names) != queue:  # It came from an option or the environment, where nothing is encoded.
        names = queue.split(",")
    several = tuple(name.strip() for name in names) if len(names) > 1 else ()
    return Address(kind, scheme, hosts, space, queue, username, password, settings, ours, several)


def _resolve(name: str, value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    if value[4:] not in os.environ:
        raise StreambinError(
            f"the option {name} reads the environment variable {value[4:]}, which is not set"
        )
    return os.environ[value[4:]]
