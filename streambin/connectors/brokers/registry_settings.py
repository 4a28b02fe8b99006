"""The options that name a schema registry, taken out of those for a broker's client."""

import base64
import dataclasses
import os
import re
import urllib.parse
from typing import Any

from streambin.errors import StreambinError

PREFIX = "schema.registry."
_LOGIN = "basic.auth.user.info"
# Confluent's own files of settings have these without the prefix.
_BARE = ("basic.auth.", "bearer.auth.")
_NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.capacity")
_SECRET = re.compile("password|secret|token$")
_URL = re.compile(r"(https?://)(?:(.*)@)?([\w.:\[\]-]+(?:/[^@?#\s]*)?)", re.IGNORECASE | re.DOTALL)


@dataclasses.dataclass(frozen=True, repr=False)
class RegistrySettings:
    """The options without their prefix. It has no repr, since they hold a login."""

    options: dict[str, Any]

    @classmethod
    def take_from(cls, settings: dict[str, Any]) -> "RegistrySettings":
        """Remove the registry's options from `settings`. A login in the URL is moved out of it."""
        names = [name for name in settings if name.startswith((PREFIX, *_BARE))]
        options = {name.removeprefix(PREFIX): settings.pop(name) for name in names}
        if "url" in options:
            # A password may hold a comma, so only one before a scheme starts another URL.
            found = [
                _URL.fullmatch(url) for url in re.split(r",\s*(?=https?://)", str(options["url"]).strip())
            ]
            urls = list(filter(None, found))
            if len(urls) < len(found):
                raise StreambinError(f"{PREFIX}url must be an address such as https://registry:8081")
            options["url"] = ",".join(url[1].lower() + url[3].rstrip("/") for url in urls)
            if urls[0][2]:
                options.setdefault(_LOGIN, urllib.parse.unquote(urls[0][2]))
        if options.get("on.mismatch", "stop") not in ("stop", "reject"):
            raise StreambinError(f"{PREFIX}on.mismatch is stop or reject")
        return cls(options)

    @property
    def url(self) -> str | None:
        return self.options.get("url")

    @property
    def name(self) -> str:
        return f"the schema registry at {self.url}"

    def inherit(self, other: "RegistrySettings") -> "RegistrySettings":
        """Fill in what is missing from a source's settings, unless these name another registry."""
        if self.url not in (None, other.url):
            return self
        shared = {name: value for name, value in other.options.items() if name != "subject"}
        return RegistrySettings(shared | self.options)

    def for_client(self) -> dict[str, Any]:
        ours = ("subject", "on.mismatch", "basic.auth.credentials.source")
        options = {name: value for name, value in self.options.items() if name not in ours}
        if login := self._login():
            options[_LOGIN] = login
        return options | {name: float(options[name]) for name in _NUMBERS if name in options}

    def _login(self) -> str | None:
        if _LOGIN in self.options:
            return str(self.options[_LOGIN])
        if username := os.environ.get("STREAMBIN_REGISTRY_USERNAME"):
            return f"{username}:{os.environ.get('STREAMBIN_REGISTRY_PASSWORD', '')}"
        return None

    def hidden(self, problem: object) -> str:
        """Return a complaint as one line, without any secret that it quotes."""
        text = str(problem)
        secrets = [str(value) for name, value in self.options.items() if _SECRET.search(name)]
        if login := self._login():
            secrets += [base64.b64encode(login.encode()).decode(), login.split(":", 1)[-1]]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def describe(self, problem: object) -> str:
        return f"{self.name}: {self.hidden(problem)}"
