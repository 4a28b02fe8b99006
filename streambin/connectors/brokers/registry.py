"""A schema registry, through Confluent's client. It needs the extra `schemas`."""

import ssl
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from streambin.connectors.brokers import base
from streambin.connectors.brokers.registry_settings import RegistrySettings
from streambin.connectors.brokers.retrying import persist
from streambin.errors import StreambinError, log, needs_extra
from streambin.formats.schemas.base import Registered, Text

with needs_extra("schemas"):
    import grpc_tools  # noqa: F401  Else it would be missed only at the first Protobuf schema.
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
    from confluent_kafka.schema_registry.error import SchemaRegistryError

    from streambin.formats.schemas import avro, json_schema, proto_files, protobuf

T = TypeVar("T")

_LANGUAGES: dict[str, Callable[[list[Text]], Registered]] = {
    "AVRO": avro.AvroSchema,
    "PROTOBUF": protobuf.ProtobufFile,
    "JSON": json_schema.JsonSchema,
}
# The registry's own codes. A 404 with any other means that the address is not that of its API.
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403
_PASSING = (408, 429)
_FORBIDDEN = (401, 403)
_LONGEST_ANSWER = 400


class RegistryLost(base.BrokerLost):
    peer = "the schema registry"


class Registry:
    """Asks a registry for schemas, and tells a failure that may pass from one that stops the run.

    The first kind is waited out until `stop` is set. With no `stop`, it is raised at once as BrokerLost, for
    a worker that has a transaction open and must start over.
    """

    def __init__(self, settings: RegistrySettings, stop: threading.Event | None) -> None:
        self._settings, self._stop = settings, stop
        self.name = settings.name
        try:
            with self._client():
                pass
        except (ValueError, TypeError, OSError) as error:
            raise StreambinError(settings.describe(f"bad option: {error}")) from None

    def _client(self) -> Any:
        """Questions are rare, so each has a client of its own, and no connection is left open."""
        defaults = {"timeout": base.TIMEOUT, "max.retries": 0}  # The retrying is ours, which a signal ends.
        return SchemaRegistryClient(defaults | self._settings.for_client())

    def schema(self, name: int | uuid.UUID) -> Registered | None:
        """Return the schema that a message names, or None if the registry has no such schema."""
        found = self._ask(
            lambda client: _fetch(client, name), f"give the schema {name}", absent=(_NO_SCHEMA,)
        )
        if found is None:
            return None
        language, texts = found
        try:
            return _LANGUAGES[language](texts)
        except Exception as error:  # Each language's parser has errors of its own.
            problem = f"its {language} schema {name} cannot be read: {error}"
            raise StreambinError(self._settings.describe(problem)) from None

    def latest(self, subject: str) -> str | None:
        def get(client: Any) -> Any:
            return client.get_version(subject, "latest").schema.schema_str

        return self._ask(get, f"give the subject {subject}", absent=(_NO_SUBJECT, _NO_VERSION))

    def register(self, subject: str, schema: str) -> int:
        advice = (
            "; nothing was written under it. Give the sink another subject with schema.registry.subject,"
            " or change this one's compatibility"
        )
        id_: int | None = self._ask(
            lambda client: client.register_schema(subject, Schema(schema, "AVRO")),
            f"take the schema of the outputs under the subject {subject}",
            advice=advice,
        )
        if id_ is None:
            raise StreambinError(self._settings.describe("it answers, but not as a schema registry does"))
        log.info("outputs are written under the schema %d of the subject %s", id_, subject)
        return id_

    def _ask(
        self, request: Callable[[Any], T], what: str, absent: tuple[int, ...] = (), advice: str = ""
    ) -> T | None:
        """Return the answer, or None if it is an error with a code among `absent`."""

        def attempt() -> T | None:
            try:
                with self._client() as client:
                    return request(client)
            except SchemaRegistryError as error:
                if error.error_code in absent:
                    return None
                raise self._refusal(error, what, advice) from None
            except Exception as error:  # The client lets through those of whichever HTTP library it uses.
                raise self._failure(error) from None

        try:
            return attempt()
        except base.BrokerLost as error:
            if self._stop is None:
                raise
            return persist(attempt, self._stop, error)

    def _refusal(self, error: SchemaRegistryError, what: str, advice: str) -> StreambinError:
        status, describe = error.http_status_code, self._settings.describe
        answer = f"HTTP {status}, {self._settings.hidden(error.error_message)[:_LONGEST_ANSWER]}"
        if status >= 500 or status in _PASSING:
            return RegistryLost(describe(answer))
        if status in _FORBIDDEN:
            how = "schema.registry.basic.auth.user.info=USER:PASSWORD gives one"
            return StreambinError(describe(f"it refuses the login, and does not {what} ({answer}); {how}"))
        if status == 404 and error.error_code not in (_NO_SUBJECT, _NO_VERSION):
            advice = "; check that schema.registry.url has the whole path of its Confluent API"
        return StreambinError(describe(f"it does not {what} ({answer}){advice}"))

    def _failure(self, error: Exception) -> StreambinError:
        describe = self._settings.describe
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                how = "schema.registry.ssl.ca.location names the authority to trust"
                return StreambinError(
                    describe(f"its certificate is not trusted ({cause.verify_message}); {how}")
                )
            if type(cause) is ssl.SSLError:  # Its subclasses are for a connection that breaks.
                return StreambinError(describe(f"TLS has failed: {cause}"))
        # The names are those of httpx, and of its successor.
        if any(kind.__name__ == "TransportError" for cause in causes for kind in type(cause).__mro__):
            return RegistryLost(describe(str(error) or type(error).__name__))
        return StreambinError(describe(f"it does not answer as a schema registry does: {error}"))


class Subject:
    """One subject of a registry, as the writer of Avro sees it."""

    def __init__(self, registry: Registry, name: str) -> None:
        self._registry, self._name = registry, name

    def latest(self) -> str | None:
        return self._registry.latest(self._name)

    def register(self, schema: str) -> int:
        return self._registry.register(self._name, schema)


def _fetch(client: Any, name: int | uuid.UUID) -> tuple[str, list[Text]]:
    def get(format: str | None) -> Any:
        client.clear_caches()  # It would answer in the format that it was first asked for.
        if isinstance(name, int):
            return client.get_schema(name, fmt=format)
        return client.get_schema_by_guid(str(name), fmt=format)

    schema = get(None)
    language, format = schema.schema_type or "AVRO", None
    if language == "PROTOBUF":
        format = "serialized"
        schema = get(format)
    texts: dict[str, str] = {}
    if language != "JSON":
        _add_references(client, schema, format, texts)
    return language, [*map(Text._make, texts.items()), Text(f"schema-{name}.proto", schema.schema_str)]


def _add_references(client: Any, schema: Any, format: str | None, texts: dict[str, str]) -> None:
    """Add each schema that this one refers to, after those that it refers to in turn."""
    for reference in schema.references or ():
        if reference.name not in texts and not proto_files.is_well_known(reference.name):
            other: Any = client.get_version(reference.subject, reference.version, True, format)
            _add_references(client, other.schema, format, texts)
            texts[reference.name] = other.schema.schema_str


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
