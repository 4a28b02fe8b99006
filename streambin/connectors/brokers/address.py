"""A broker's URL, taken apart so that its secrets stay out of names, logs and errors."""

import dataclasses
import os
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any

from streambin.errors import StreambinError

# Each scheme's extra, default port, and word for what holds the messages.
_SCHEMES = {
    "kafka": ("kafka", 9092, "topic"),
    "redis": ("redis", 6379, "stream"),
    "rediss": ("redis", 6379, "stream"),
    "amqp": ("rabbitmq", 5672, "queue"),
    "amqps": ("rabbitmq", 5671, "queue"),
}
_EXAMPLES = {
    "kafka": "kafka://host:9092/topic",
    "redis": "redis://host:6379/0?stream=name",
    "rabbitmq": "amqp://host:5672/vhost?queue=name",
}
_OURS = {"kafka": {"format"}, "redis": {"format", "field", "maxlen"}, "rabbitmq": {"format"}}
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

    @property
    def name(self) -> str:
        """What checkpoints know it by. It has no host, since a broker may move or go by several names."""
        space = "" if self.space in ("", "/") else f"{self.space}/"
        return f"{'amqp' if self.kind == 'rabbitmq' else self.kind}:{space}{self.queue}"

    def __repr__(self) -> str:
        return f"{self.name} at {self.hosts}"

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


def is_url(spec: object) -> bool:
    return isinstance(spec, str) and _URL.fullmatch(spec) is not None


def parse(url: str, options: Mapping[str, Any] | None = None) -> Address:
    """Read `url`, with `options` overriding its query. No error quotes it, as it may hold a password."""
    match = _URL.fullmatch(url)
    assert match is not None
    scheme, authority, path, query = match[1].lower(), match[2], match[3], match[4]
    if scheme not in _SCHEMES:
        raise StreambinError(f"{scheme}:// is not a known scheme: use {', '.join(_SCHEMES)} or a file's path")
    kind, default_port, noun = _SCHEMES[scheme]
    if "@" in path + query:
        raise StreambinError(
            f"the {scheme} URL has an @ after its host: write it as %40, and percent-encode the password "
            f"or put it in STREAMBIN_{kind.upper()}_PASSWORD"
        )
    login, _, hosts = authority.rpartition("@")
    username, _, password = (urllib.parse.unquote(part) or None for part in login.partition(":"))
    found = [_HOST.fullmatch(host) for host in (hosts.split(",") if kind == "kafka" else [hosts])]
    places = [(host[1].lower(), int(host[2] or default_port)) for host in found if host]
    if len(places) < len(found) or any(port > 65535 for _, port in places):
        raise StreambinError(f"the {scheme} URL has no valid host and port, as in {_EXAMPLES[kind]}")

    settings = dict(urllib.parse.parse_qsl(query, keep_blank_values=True)) | dict(options or {})
    settings = {name: _resolve(name, value) for name, value in settings.items()}
    path = urllib.parse.unquote(path[1:])
    if kind == "kafka":
        space, queue = "", path
    else:
        space, queue = path or ("0" if kind == "redis" else "/"), str(settings.pop(noun, ""))
    if not queue or (kind == "redis" and not space.isdecimal()):
        raise StreambinError(f"the {scheme} URL must name a {noun}, as in {_EXAMPLES[kind]}")
    ours = {name: str(settings.pop(name)) for name in _OURS[kind] & settings.keys()}
    formats = ["json", "msgpack", "flat"] if kind == "redis" else ["json", "msgpack"]
    if ours.get("format", "json") not in formats:
        raise StreambinError(f"the format of a {scheme} sink is one of {', '.join(formats)}")
    if not ours.get("maxlen", "1").isdecimal():
        raise StreambinError("maxlen must be a number of entries")
    username, password = settings.pop("username", username), settings.pop("password", password)
    hosts = ",".join(sorted(f"{host}:{port}" for host, port in places))
    return Address(kind, scheme, hosts, space, queue, username, password, settings, ours)


def _resolve(name: str, value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    if value[4:] not in os.environ:
        raise StreambinError(
            f"the option {name} reads the environment variable {value[4:]}, which is not set"
        )
    return os.environ[value[4:]]
