"""Kafka clients: their settings, their errors, and the topics that they need."""

import contextlib
import dataclasses
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import tenacity
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.errors import StreambinError, option

T = TypeVar("T")

MAX_MESSAGE_BYTES = 1_000_000
_SAFE_REPLICAS = 3
_NO_TOPIC_ID = "A" * 22  # zero, in Base64

# The guarantees rest on these, so the user cannot set them.
_RESERVED = {
    "transactional.id",
    "enable.auto.commit",
    "auto.commit.enable",
    "auto.offset.reset",
    "enable.partition.eof",
}
# Only workers that share a job join a group.
_OF_A_MEMBER = {"partition.assignment.strategy", "group.remote.assignor"}
# Words in the names of the errors that waiting does not cure.
_LASTING = re.compile(
    "AUTH|TOO_LARGE|POLICY|TOPIC_EXCEPTION|UNSUPPORTED|INCONSISTENT_GROUP_PROTOCOL"
    "|INVALID_(ARG|CONFIG|RECORD|REPLICATION|SESSION_TIMEOUT|TRANSACTION_TIMEOUT)"
)
_UNREADY = re.compile("LEADER|UNKNOWN_TOPIC|UNKNOWN_PARTITION|OFFSET_NOT_AVAILABLE")
_NO_COORDINATOR = re.compile("COORD|TIMED_OUT|TRANSPORT")
# librdkafka has one code for every failed login, a connection that broke before the broker's answer included.
_DROPPED = re.compile("Local: (Broker transport failure|Timed out)|Disconnected")
_OTHER_REPLICAS_MAY_DO = (
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_CONFIG,
    KafkaError.POLICY_VIOLATION,
)


def about(address: Address, topic: str) -> Address:
    """Return the address by which messages name another topic of the cluster."""
    return dataclasses.replace(address, queue=topic)


def failure(address: Address, error: Any) -> StreambinError:
    """Return a KafkaError as ours: BrokerLost if waiting may cure it."""
    text = error.str()
    if "AUTHENTICATION" in error.name() and _DROPPED.search(text):
        return base.BrokerLost(address.describe(f"the connection broke during the login: {text}"))
    if "TOO_LARGE" in error.name():
        text += "; set the option message.max.bytes to the topic's max.message.bytes"
    elif "AUTHENTICATION" in error.name():
        text = f"authentication failed: {text}"
    elif "AUTHORIZATION" in error.name():
        text += "; docs/reference/brokers.md lists the ACLs that a job needs"
    kind = StreambinError if _LASTING.search(error.name()) else base.BrokerLost
    return kind(address.describe(text))


@contextlib.contextmanager
def errors(address: Address) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise failure(address, error.args[0]) from None


def size_limit(address: Address, topic_settings: dict[str, str]) -> int:
    """Return the most bytes that the producer sends and the topic takes, in a record or a batch of them."""
    options = address.options
    limit = int(options.get("message.max.bytes", MAX_MESSAGE_BYTES))
    if options.get("compression.type", options.get("compression.codec", "none")) != "none":
        return limit  # The topic counts what is left after compression, which we cannot foresee.
    return min(limit, int(topic_settings.get("max.message.bytes", limit)))


def check_job_name(job: str) -> None:
    """It becomes part of a topic's name."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,220}", job):
        raise StreambinError(
            "a Kafka job's name is at most 220 letters, digits, dots, dashes and underscores"
        )


def check_options(address: Address, *, joins_group: bool) -> None:
    """Refuse the options that would not do what they do for other programs."""
    # librdkafka takes a topic's option with this prefix too.
    names = {name.removeprefix("topic.") for name in address.options}
    if reserved := _RESERVED & names:
        raise StreambinError(f"the Kafka option {min(reserved)} is set by streambin and cannot be changed")
    cure = (
        f"workers share a topic's partitions if they have {option('subscribe')} and the same {option('job')}"
    )
    if "group.id" in names:
        raise StreambinError(f"the Kafka option group.id is refused, since the job names its group: {cure}")
    if "group.instance.id" in names:
        raise StreambinError(
            f"the Kafka option group.instance.id is refused, since a worker always joins anew: {cure}"
        )
    if not joins_group and (ignored := _OF_A_MEMBER & names):
        raise StreambinError(
            f"the Kafka option {min(ignored)} would do nothing, since this job reads every partition: {cure}"
        )


def create(kind: Any, address: Address, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
    """Return a client of this class. The user's options override the `defaults`, but not what is `fixed`."""
    check_options(address, joins_group=True)  # A source that joins none checks again.
    settings = {
        "bootstrap.servers": address.hosts,
        "client.id": "streambin",
        "allow.auto.create.topics": False,
        # Failures reach the log through us, once and without secrets.
        "log_level": 0,
    }
    username, password = address.login()
    if username:
        settings["sasl.username"] = username
    if password:
        settings |= {"security.protocol": "SASL_SSL", "sasl.password": password}
        if "sasl.mechanisms" not in address.options:
            settings["sasl.mechanism"] = "PLAIN"
    with errors(address):
        try:
            return kind(settings | defaults | address.options | fixed)
        except (TypeError, ValueError) as error:
            raise StreambinError(address.describe(f"bad option: {error}")) from None


def consumer(address: Address, group: str, **fixed: Any) -> Any:
    defaults = {
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 50,
        "queued.min.messages": 20 * base.BATCH,
        "fetch.queue.backoff.ms": 10,
        # We join no group, so this only bounds the wait for a lost broker when closing.
        "session.timeout.ms": 6000,
    }
    # Nor does the protocol of groups matter, whichever the user names. The newer one refuses that bound.
    fixed |= {"group.id": group, "group.protocol": "classic"}
    fixed |= {"enable.auto.commit": False, "auto.offset.reset": "error", "enable.partition.eof": True}
    return create(Consumer, address, defaults, fixed)


def _unready(error: BaseException) -> bool:
    return isinstance(error, KafkaException) and bool(_UNREADY.search(error.args[0].name()))


def _patiently(action: Callable[[], T]) -> T:
    """Call `action` until its topic has leaders, which a new one gets only after it is said to be made."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_unready),
        wait=tenacity.wait_exponential(0.05, max=1),
        stop=tenacity.stop_after_delay(3 * base.TIMEOUT),
        reraise=True,
    )(action)


def watermarks(reader: Any, topic: str, number: int, cached: bool = False) -> tuple[int, int]:
    """Return a partition's first offset, and the one after its last."""
    marks: tuple[int, int] | None = _patiently(
        lambda: reader.get_watermark_offsets(TopicPartition(topic, number), base.TIMEOUT, cached)
    )
    if marks is None:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"partition {number} does not answer"))
    return marks


def group_offsets(address: Address, group: str, partitions: list[tuple[str, int]]) -> list[Any]:
    """Return a TopicPartition for each offset that a group has of these, or none if it may not be read.

    A consumer asks, since librdkafka's admin client crashes if the group's broker is starting or has moved.
    """
    asked = [TopicPartition(*one) for one in partitions]
    deadline = time.monotonic() + 3 * base.TIMEOUT
    with contextlib.closing(consumer(address, group)) as reader:
        while True:
            try:
                return [one for one in reader.committed(asked, 1.0) if one.offset >= 0]
            except KafkaException as error:
                # A refusal of the group comes as an event, while the question itself only times out.
                event = reader.poll(0)
                cause = error.args[0] if event is None else event.error()
            if cause.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                return []
            if not _NO_COORDINATOR.search(cause.name()) or time.monotonic() > deadline:
                raise failure(address, cause)
            time.sleep(base.IDLE_WAIT)


class Layout(NamedTuple):
    """What changes when a topic is made again, or another replica's log takes the place of a partition's."""

    topic_id: str
    leaders: dict[int, int | None]
    """Each partition's broker, or None while it has none."""

    @property
    def has_id(self) -> bool:
        """Whether the broker gives its topics ids. Before Kafka 2.8, every topic has the same."""
        return self.topic_id != _NO_TOPIC_ID


class Cluster:
    """Answers questions about topics, and fails fast when no broker does."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._reported: list[Any] = []
        self._admin = create(AdminClient, address, {}, {"error_cb": self._reported.append})

    def partitions(self, topic: str) -> list[int] | None:
        """Return the topic's partitions, or None if there is no such topic."""
        with errors(about(self._address, topic)):
            return _patiently(lambda: self._partitions(topic, exists=False))

    def has(self, topic: str) -> bool | None:
        """Tell whether the topic is there, or return None if this login may not know."""
        error = self._metadata(topic).topics[topic].error
        code = None if error is None else error.code()
        if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return None
        # A job whose place is in a file may have a name that no topic can.
        return code != KafkaError.TOPIC_EXCEPTION and self.partitions(topic) is not None

    def _partitions(self, topic: str, *, exists: bool) -> list[int] | None:
        found = self._metadata(topic).topics[topic]
        if found.error is None:
            return sorted(found.partitions)
        if exists or found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        return None

    def settings(self, topic: str) -> dict[str, str]:
        """Return the topic's settings, or none if the cluster will not tell."""
        return self._settings(ConfigResource("topic", topic))

    def size_limit(self, topic: str) -> int:
        """Return the `size_limit` of a topic, which need not exist yet."""
        return size_limit(self._address, {} if self.partitions(topic) is None else self.settings(topic))

    def _settings(self, resource: Any) -> dict[str, str]:
        def ask() -> Any:
            return self._admin.describe_configs([resource], request_timeout=base.TIMEOUT)[resource].result()

        try:
            entries = _patiently(ask)
        except KafkaException as error:
            if error.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                raise failure(self._address, error.args[0]) from None
            return {}
        return {name: entry.value for name, entry in entries.items() if entry.value is not None}

    def layout(self, topic: str) -> Layout:
        """Ask a broker, which takes one round trip."""

        def ask() -> Any:
            answer = self._admin.describe_topics(TopicCollection([topic]), request_timeout=base.TIMEOUT)
            return answer[topic].result()

        with errors(self._address):
            found = _patiently(ask)
        leaders = {part.id: part.leader.id if part.leader else None for part in found.partitions}
        return Layout(str(found.topic_id), leaders)

    def identity(self, topic: str) -> str:
        """Return what tells the topic from one of the same name, made later or in another cluster."""
        return f"{self.id(topic)}/{self.layout(topic).topic_id}"

    def id(self, topic: str) -> str:
        """Return the cluster's own id, which comes with the answer about any topic."""
        return str(self._metadata(topic).cluster_id)

    def ensure(self, topic: str, partitions: int = -1, config: dict[str, str] | None = None) -> None:
        """Create the topic if it is missing. -1 leaves the number of partitions to the broker."""
        if self.partitions(topic) is not None:
            return
        try:
            self._create(topic, partitions, config or {})
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                cause = failure(about(self._address, topic), error.args[0])
                raise type(cause)(f"cannot create the topic {cause}") from None
        with errors(about(self._address, topic)):
            _patiently(lambda: self._partitions(topic, exists=True))

    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        """Kafka's own default is one replica however many brokers there are, so we ask for more.

        Only the controller knows how many there are, since clients are not told of those that are down.
        """

        def create_with(replicas: int, config: dict[str, str]) -> None:
            request = NewTopic(topic, partitions, replicas, config=config)
            self._admin.create_topics([request], request_timeout=3 * base.TIMEOUT)[topic].result()

        if not self._replicates_by_default(topic):
            for replicas in range(_SAFE_REPLICAS, 1, -1):
                try:
                    create_with(replicas, config | {"min.insync.replicas": str(replicas - 1)})
                    return
                except KafkaException as error:
                    if error.args[0].code() not in _OTHER_REPLICAS_MAY_DO:
                        raise
        create_with(-1, config)

    def _replicates_by_default(self, topic: str) -> bool:
        broker = ConfigResource("broker", str(min(self._metadata(topic).brokers)))
        return int(self._settings(broker).get("default.replication.factor", 1)) > 1

    def _metadata(self, topic: str) -> Any:
        # The request itself only times out. The causes come through the callback, and the longest says most.
        for timeout in (1.0, 3.0, base.TIMEOUT):
            try:
                metadata = self._admin.list_topics(topic, timeout)
            except KafkaException as error:
                self._admin.poll(0)
                causes = [cause for cause in self._reported if cause.code() != KafkaError._ALL_BROKERS_DOWN]
                cause = max(causes, key=lambda cause: len(cause.str()), default=error.args[0])
                if len(causes) < len(self._reported):  # All brokers are down, so a longer wait is no use.
                    break
            else:
                self._admin.poll(0)
                self._reported.clear()
                return metadata
        raise failure(self._address, cause)
