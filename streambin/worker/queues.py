"""The queues that a job names: their addresses, its name, and whether a broker holds its checkpoint."""

import dataclasses
import functools
import os
import re
import urllib.parse
from typing import Any, TypeGuard

from streambin.connectors import published, start_at
from streambin.connectors.brokers import address, merged
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.store import RepairedStore
from streambin.connectors.protocols import Source
from streambin.errors import StreambinError, option
from streambin.job.job import Job
from streambin.snapshots.state_file import FileStore


class Queues:
    """The addresses of those ends of a job that are queues. A later one inherits the login of an earlier."""

    def __init__(self, job: Job) -> None:
        self._job = job
        named = address.parse(job.source, job.source_options)
        self.sources = named.parts() if named else []
        self.output = address.parse(job.to, job.sink_options)
        self.rejects = address.parse(job.rejects)
        self.rejects_file: str | None = None
        """Where dead letters go by default, if the source's broker would not keep them."""
        self.job_name = job.job
        """The name under which a broker keeps the job's place."""
        self._home: Address | None = None
        """A queue of the broker that is to keep the checkpoint, if it can."""
        self._reads_kafka = named is not None and named.kind == "kafka"
        self.is_shared = self._reads_kafka and job.subscribe is not None
        """Whether the workers of this job share its partitions."""
        if self.sources:
            self._settle_by_source(self.sources[0])
        for other in filter(None, [self.output, *self.sources[:1]]):
            self.rejects = self.rejects and self.rejects.inherit(other)
        if job.codec is not None and not (self.sources or self.output):
            raise StreambinError(f"{option('codec')} is for a queue's messages, and this job has no queue")
        _require_apart("to", self.output, self.sources)
        _require_apart("rejects", self.rejects, [*self.sources, self.output])
        if self.is_shared:
            _require_no_files(job)

    def _settle_by_source(self, first: Address) -> None:
        """Choose the job's name, the home of its checkpoint, and where its dead letters go by default."""
        job = self._job
        self.output = self.output and self.output.inherit(first)
        only_publishes_to = job.publish if job.to is None else None
        if only_publishes_to is not None:
            self.job_name = job.job or f"{first.queue}-to-{_plain_name(only_publishes_to)}"
        else:
            self.job_name = job.job or first.queue + (f"-to-{self.output.queue}" if self.output else "")

        if self.output and self.output.kind == first.kind:
            self._home = self.output
        elif self.is_shared or only_publishes_to is not None:
            self._home = first

        if job.rejects is not None:
            return
        if not address.BROKERS[first.kind].stores:
            self.rejects_file = _rejects_file(job, self.job_name)
            return
        self.rejects = first.rejects()
        if only_publishes_to is not None:
            # Its subscribers read the same queue, and each bad message would be there twice.
            self.rejects = dataclasses.replace(self.rejects, queue=f"{self.rejects.queue}-of-learner")

    def source(self) -> Source:
        """Return the source that reads all of the job's queues, or this worker's share of them."""
        settings: dict[str, Any] = {"stop_at_end": self._job.stop_at_end, "accept_gap": self._job.accept_gap}
        if self.is_shared:
            shared: Source = (
                self.sources[0].connectors().SharedSource(self.sources, self.transaction, **settings)
            )
            return shared
        if self._reads_kafka:
            settings["role"] = self._role()
        return merged.source(self.sources, self.job_name, **settings)

    def _role(self) -> Any:
        sink = self.output.name if self.output else ""
        if is_file(self._job.to):
            sink = os.path.basename(self._job.to)
        return self.sources[0].connectors().Role(sink, self._job.frozen)

    @functools.cached_property
    def transaction(self) -> Any:
        """What commits outputs and checkpoint together, for a job within a broker that can; or None."""
        if self._home is None:
            return None
        connectors = self._home.connectors()
        if self.is_shared:
            sink, start = self._role().sink, start_at.start(self._job.start_at)
            return connectors.SharedTransaction(self._home, self.sources, self.job_name, sink, start)
        if self._reads_kafka:
            return connectors.Transaction(self._home, self.job_name, self._role())
        if not hasattr(connectors, "Transaction"):
            return None
        return connectors.Transaction(self._home, self.job_name)

    def keep_at_source(self) -> None:
        """Look for the checkpoint in the source's broker, as a job with no outputs keeps it there."""
        self._home = self.sources[0]

    def transaction_for(self, place: Address) -> Any:
        """Return the transaction if it can also cover what is sent to `place`."""
        # Workers that share a job make sure that these two are one cluster.
        homes = [self._home, self.sources[0]] if self.is_shared else [self._home]
        return self.transaction if any(home and place.beside(home) for home in homes) else None

    def history(self, spec: object) -> Address | None:
        if (place := address.parse(spec)) is None:
            return None
        place.require_one()
        return self.apart("history", place)

    def apart(self, argument: str, place: Address, also: Address | None = None) -> Address:
        """Refuse an option's queue if it is one of the job's others, and give it their login."""
        others = list(filter(None, [self.output, *self.sources, self.rejects, also]))
        if any(other.holds(place) for other in others):
            raise StreambinError(f"{option(argument)} needs a queue of its own")
        return functools.reduce(Address.inherit, others, place)


def is_file(spec: object) -> TypeGuard[str | os.PathLike[str]]:
    """Tell whether this is, or will be, the path of a file, and not of a queue, a stream or a device."""
    if not isinstance(spec, str | os.PathLike) or address.parse(spec) is not None:
        return False
    return spec not in ("-", "/dev/stdout") and (os.path.isfile(spec) or not os.path.exists(spec))


def _require_no_files(job: Job) -> None:
    """A file is kept right by the checkpoint of its one writer, and workers that share a job have none."""
    why = "since subscribing workers share a Kafka topic, and keep their place in its consumer group"
    if job.state is not None:
        raise StreambinError(f"leave out {option('state')}, {why}")
    for argument in ("to", "rejects"):
        if is_file(getattr(job, argument)):
            raise StreambinError(
                f"{option(argument)} cannot be a file, {why}: name a queue, or run one worker with"
                f" {option('frozen', True)} in place of {option('subscribe')}"
            )


def _plain_name(dest: published.Spec) -> str:
    """Return the name of the topic or the file that a job publishes to, as part of a job's name."""
    topic = published.topic_of(dest)
    return (
        topic.queue if topic else re.sub(r"[^A-Za-z0-9._-]", "_", os.path.basename(published.name_of(dest)))
    )


def _rejects_file(job: Job, job_name: str) -> str:
    name = urllib.parse.quote(job_name, safe="")
    if job.state is None:
        return f"{name}.rejects.jsonl"
    # Several frozen jobs may share one state.
    return os.fspath(job.state) + (f".{name}.rejects.jsonl" if job.frozen else ".rejects.jsonl")


def _require_apart(argument: str, place: Address | None, others: Any) -> None:
    if place is None:
        return
    place.require_one()
    if any(other and other.holds(place) for other in others):
        raise StreambinError(
            "the source, the sink and the dead-letter destination must be different queues:"
            f" name another than {place.queue} with {option(argument)}"
        )


def broker_store(job: Job) -> tuple[RepairedStore, str]:
    """Return the store of a job that keeps its checkpoint in a broker, and its name for messages."""
    queues = Queues(job)
    if queues.sources and job.to is None and job.job is not None:
        queues.keep_at_source()
    if queues.transaction is None:
        raise StreambinError(
            "only a job from Kafka to Kafka or from Redis to Redis has its checkpoint in the broker: give its"
            f" source and {option('to')} or {option('job')}, or else the state file alone"
        )
    copy = None if job.state is None else FileStore(job.state)
    return RepairedStore(queues.transaction, copy, queues.job_name), f"the job {queues.job_name}"


def may_be_a_copy(notes: dict[str, Any]) -> bool:
    """Tell whether a checkpoint was last written by a job that keeps its own in a broker."""
    if not notes["sources"]:
        return False
    latest_source, _ = notes["sources"][-1]
    kind = latest_source.partition(":")[0]
    return kind in ("kafka", "redis") and all(name.partition(":")[0] == kind for name, _ in notes["sinks"])
