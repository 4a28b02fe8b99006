"""The queues that a job names: their addresses, its name, and whether a broker holds its checkpoint."""

import functools
import os
import re
import urllib.parse
from typing import Any

from streambin.connectors import published
from streambin.connectors.brokers import address
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.store import RepairedStore
from streambin.errors import StreambinError, option
from streambin.job.job import Job
from streambin.snapshots.state_file import FileStore


class Queues:
    """The addresses of those ends of a job that are queues. A later one inherits the login of an earlier."""

    def __init__(self, job: Job) -> None:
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
        if self.sources:
            first = self.sources[0]
            self.output = self.output and self.output.inherit(first)
            self.job_name = job.job or first.queue + (f"-to-{self.output.queue}" if self.output else "")
            if job.publish is not None and job.to is None:
                self._home = first
                self.job_name = job.job or f"{first.queue}-to-{_plain_name(job.publish)}"
            elif self.output and self.output.kind == first.kind:
                self._home = self.output
            if job.rejects is None and address.BROKERS[first.kind].stores:
                self.rejects = first.rejects()
            elif job.rejects is None:
                self.rejects_file = _rejects_file(job, self.job_name)
        for other in filter(None, [self.output, *self.sources[:1]]):
            self.rejects = self.rejects and self.rejects.inherit(other)
        if job.codec is not None and not (self.sources or self.output):
            raise StreambinError(f"{option('codec')} is for a queue's messages, and this job has no queue")
        _require_apart("to", self.output, self.sources)
        _require_apart("rejects", self.rejects, [*self.sources, self.output])

    @functools.cached_property
    def transaction(self) -> Any:
        """What commits outputs and checkpoint together, for a job within a broker that can; or None."""
        if self._home is None:
            return None
        connectors = self._home.connectors()
        if not hasattr(connectors, "Transaction"):
            return None
        return connectors.Transaction(self._home, self.job_name)

    def keep_at_source(self) -> None:
        """Look for the checkpoint in the source's broker, as a job with no outputs keeps it there."""
        self._home = self.sources[0]

    def transaction_for(self, place: Address) -> Any:
        """Return the transaction if it can also cover what is sent to `place`."""
        return self.transaction if self._home and place.beside(self._home) else None

    def history(self, spec: object) -> Address | None:
        if (place := address.parse(spec)) is None:
            return None
        place.require_one()
        others = list(filter(None, [self.output, *self.sources, self.rejects]))
        if any(other.holds(place) for other in others):
            raise StreambinError(f"{option('history')} needs a queue of its own")
        return functools.reduce(Address.inherit, others, place)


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
