"""A broker's URL, taken apart so that its secrets stay out of names, logs and errors."""

import dataclasses
import importlib
import itertools
import os
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any, NamedTuple

from streambin.connectors.brokers.registry_settings import RegistrySettings
from streambin.connectors.brokers.topics import Levels
from streambin.errors import StreambinError, needs_extra


class Broker(NamedTuple):
    """How the addresses of one kind of broker are written."""

    ports: dict[str, int]
    """Each scheme's default port. Checkpoints know the broker by the first scheme."""
    noun: str
    """What holds the messages."""
    example: str
    space: str = ""
    """The default path. A broker without one has the queue's name there, and not in the query."""
    spaces: str = ".*"
    """The pattern of a valid path, for a broker that has a `space`."""
    ours: tuple[str, ...] = ("format",)
    """The settings that are for our connector. All others go to the broker's client."""
    formats: tuple[str, ...] = ("json", "msgpack", "avro")
    cluster: bool = False
    """Whether an address may have several hosts."""
    levels: Levels | None = None
    """How wildcards are written, where there are any."""
    together: bool = False
    """Whether one source reads several queues by itself, in the broker's order."""
    stores: bool = True
    """Whether it keeps a message that nobody has asked for yet."""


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
        formats=("json", "msgpack", "avro", "flat"),
    ),
    "rabbitmq": Broker({"amqp": 5672, "amqps": 5671}, "queue", "amqp://host:5672/vhost?queue=name", "/"),
    "mqtt": Broker(
        {"mqtt": 1883, "mqtts": 8883},
        "topic",
        "mqtt://host:1883/topic",
        ours=("format", "topic_field", "no_subscriber"),
        levels=Levels(
            "/", one="+", rest="#", rest_may_be_none=True, forbidden="+#\0", reserved="$", shared="$share"
        ),
        together=True,
        stores=False,
    ),
    "nats": Broker(
        {"nats": 4222, "tls": 4222},
        "subject",
        "nats://host:4222/subject?stream=name",
        ours=("format", "topic_field", "stream", "no_subscriber"),
        cluster=True,
        levels=Levels(".", one="*", rest=">", rest_may_be_none=False, forbidden=" \t\r\n\0"),
    ),
}
_KINDS = {scheme: kind for kind, broker in BROKERS.items() for scheme in broker.ports}
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://([^/?#]*)([^?]*)\??(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.IGNORECASE)
_SECRET = re.compile("password|secret|token|jaas|key.pem|ssl_options|oauthbearer.config|user.info")


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    """One queue of a broker, or several for a source, with all that it takes to connect.

    It prints without its login or options, so it is safe in any message. Text that comes from a client
    may quote them, and must go through `describe`.
    """

    kind: str
    """A key of `BROKERS`."""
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
    registry: RegistrySettings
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
        parts = [dataclasses.replace(self, queue=queue, several=()) for queue in self.several]
        if "" in self.several or any(a.overlaps(b.queue) for a, b in itertools.combinations(parts, 2)):
            raise StreambinError(f"{self} must name each {noun} once, with one comma between two")
        if BROKERS[self.kind].together:
            return [dataclasses.replace(parts[0], several=self.several)]
        if "," in (streams := self.ours.get("stream", "")):
            if streams.count(",") != len(parts) - 1:
                raise StreambinError(f"{self} must name one stream, or one for each {noun}")
            pairs = zip(parts, streams.split(","), strict=True)
            return [dataclasses.replace(part, ours=self.ours | {"stream": name}) for part, name in pairs]
        return parts

    def overlaps(self, queue: str) -> bool:
        """Tell whether a message of `queue` could be one of this address too."""
        if (levels := BROKERS[self.kind].levels) is None:
            return queue == self.queue
        return any(levels.overlap(own, queue) for own in self.several or [self.queue])

    def holds(self, other: "Address") -> bool:
        """Tell whether what is written to `other` lands here."""
        same = (self.kind, self.hosts, self.space) == (other.kind, other.hosts, other.space)
        return same and self.overlaps(other.queue)

    def rejects(self) -> "Address":
        """Return where this source's dead letters go by default, out of its wildcards' reach."""
        levels = BROKERS[self.kind].levels
        plain = levels.plain(self.queue) if levels else self.queue
        has_wildcard = plain != self.queue
        queue = f"{plain or 'streambin'}-rejects" if has_wildcard else f"{plain}.rejects"
        return dataclasses.replace(self, queue=queue, ours={}, several=())

    def require_one(self) -> None:
        """Refuse what only a source may be."""
        broker = BROKERS[self.kind]
        wild = broker.levels and broker.levels.plain(self.queue) != self.queue
        if wild or (self.several and not broker.space):
            raise StreambinError(f"{self} is written to, so it must be one {broker.noun}, with no wildcard")
        if broker.levels and broker.levels.unshared(self.queue) != self.queue:
            raise StreambinError(f"{self} is written to, and {broker.levels.shared} is only for a source")
        if "topic_field" in self.ours:
            raise StreambinError(f"{self} is written to, and topic_field is a setting for a source")

    def allow(self, *names: str) -> None:
        """Refuse any other option, for a client that would not."""
        if unknown := self.options.keys() - names:
            raise StreambinError(f"{self}: bad option: {min(unknown)} is none of {', '.join(names)}")

    def connectors(self) -> Any:
        """Return the broker's folder."""
        with needs_extra(self.kind):
            importlib.import_module("tenacity")  # Else it would be missed only once the broker is lost.
            return importlib.import_module(f"streambin.connectors.brokers.{self.kind}")

    def beside(self, other: "Address") -> bool:
        """Return whether one connection reaches both."""
        return (self.scheme, self.hosts, self.space) == (other.scheme, other.hosts, other.space)

    def inherit(self, other: "Address") -> "Address":
        """Fill in the registry from another address, and on the same broker its login and settings too."""
        registry = self.registry.inherit(other.registry)
        if (self.scheme, self.hosts) != (other.scheme, other.hosts):
            return dataclasses.replace(self, registry=registry)
        login = self if self.username or self.password else other
        options = other.options | self.options
        return dataclasses.replace(
            self, username=login.username, password=login.password, options=options, registry=registry
        )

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
    text = re.sub(r"((?:nats|tls):/+)[^/\s:]*@", r"\1***@", text)  # A token.
    text = re.sub(rf"( --[\w-]*(?:{_SECRET.pattern}) +)\S+", r"\1***", text)  # A flag that we do not have.
    return re.sub(rf"((?:{_SECRET.pattern})[\w.]*=).*", r"\1***", text)


def parse(url: object, options: Mapping[str, Any] | None = None) -> Address | None:
    """Read `url`, if it is one, with `options` overriding its query. No error quotes it, or its password."""
    match = _URL.fullmatch(url.strip()) if isinstance(url, str) else None
    if match is None:
        _require_no_queue(url, options)
        return None
    scheme, authority, path, query = match[1].lower(), match[2], match[3].removeprefix("/"), match[4]
    if scheme not in _KINDS:
        raise StreambinError(f"{scheme}:// is not a known scheme: use {', '.join(_KINDS)} or a file's path")
    kind = _KINDS[scheme]
    broker = BROKERS[kind]
    if "@" in path + query:
        raise StreambinError(
            f"the {scheme} URL has an @ after its host: write it as %40, and percent-encode the password "
            f"or put it in STREAMBIN_{kind.upper()}_PASSWORD"
        )
    login, _, hosts = authority.rpartition("@")
    username, _, password = (urllib.parse.unquote(part) or None for part in login.partition(":"))
    hosts = _hosts(scheme, broker, hosts)
    settings = _settings(scheme, broker, query, options or {})

    if broker.space:
        space, queue = urllib.parse.unquote(path) or broker.space, str(settings.pop(broker.noun, ""))
        encoded = dict(pair.partition("=")[::2] for pair in query.split("&"))
        typed = encoded.get(broker.noun, "").replace("+", " ")
    else:
        space, queue, typed = "", urllib.parse.unquote(path), path
    if not (queue and re.fullmatch(broker.spaces, space, re.DOTALL)):
        raise StreambinError(f"the {scheme} URL must name a {broker.noun}, as in {broker.example}")

    ours = {name: str(settings.pop(name)) for name in settings.keys() & broker.ours}
    username, password = settings.pop("username", username), settings.pop("password", password)
    registry, several = RegistrySettings.take_from(settings), _several(queue, typed)
    address = Address(
        kind, scheme, hosts, space, queue, username, password, settings, ours, registry, several
    )
    _check(address, broker)
    return address


def _require_no_queue(place: object, options: Mapping[str, Any] | None) -> None:
    """Refuse what is no URL, but was meant for a queue."""
    has_login = isinstance(place, str) and re.search(":.*@", place)
    # As a path it could only fail, with an error that quotes it.
    if has_login and not os.path.isdir(os.path.dirname(str(place)) or "."):
        raise StreambinError("an address with a login must start with its scheme and ://, as in redis://")
    if options:
        raise StreambinError("source and sink options are for a queue's client, and this is not a queue")


def _hosts(scheme: str, broker: Broker, typed: str) -> str:
    """Return the hosts in one spelling, so that two addresses of one broker compare equal."""
    hosts: list[str] = []
    for host in typed.split(","):
        match = _HOST.fullmatch(host)
        if match is None or int(match[2] or 0) > 65535 or (hosts and not broker.cluster):
            raise StreambinError(f"the {scheme} URL has no valid host and port, as in {broker.example}")
        hosts.append(f"{match[1].lower()}:{int(match[2] or broker.ports[scheme])}")
    return ",".join(sorted(hosts))


def _settings(scheme: str, broker: Broker, query: str, options: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in urllib.parse.parse_qsl(query, keep_blank_values=True):
        if settings.setdefault(name, value) != value:
            advice = "name several with commas between them" if name == broker.noun else "keep one"
            raise StreambinError(f"the {scheme} URL gives {name} more than once: {advice}")
    return {name: _resolve(name, value) for name, value in (settings | dict(options)).items()}


def _several(queue: str, typed: str) -> tuple[str, ...]:
    """Split `queue` at the commas that are not percent-encoded in `typed`. One name gives nothing."""
    names = [urllib.parse.unquote(name) for name in typed.split(",")]
    if ",".join(names) != queue:  # It came from an option or the environment, where nothing is encoded.
        names = queue.split(",")
    return tuple(name.strip() for name in names) if len(names) > 1 else ()


def _check(address: Address, broker: Broker) -> None:
    scheme, ours, levels = address.scheme, address.ours, broker.levels
    if ours.get("format", "json") not in broker.formats:
        raise StreambinError(f"the format of a {scheme} sink is one of {', '.join(broker.formats)}")
    if ours.get("no_subscriber", "wait") not in ("wait", "drop"):
        raise StreambinError("no_subscriber is wait or drop")
    if not ours.get("maxlen", "1").isdecimal():
        raise StreambinError("maxlen must be a number of entries")
    if levels and not all(levels.valid(queue) for queue in address.several or [address.queue] if queue):
        raise StreambinError(
            f"the {scheme} URL has no valid {broker.noun}: {levels.one} stands for one whole level, and"
            f" {levels.rest} for the last ones, as in sensors{levels.separator}{levels.rest}"
        )
    # Several subjects may each have their stream, with commas between them.
    streams = r"[^\s.*>/\\]+" if address.several else r"[^\s.*>/\\,]+"
    if "stream" in ours and not re.fullmatch(streams, ours["stream"]):
        raise StreambinError(
            f"the {scheme} URL must give each subject one stream, with no dot or space in its name"
        )


def _resolve(name: str, value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    variable = value.removeprefix("env:")
    if variable not in os.environ:
        raise StreambinError(f"the option {name} reads the environment variable {variable}, which is not set")
    return os.environ[variable]
