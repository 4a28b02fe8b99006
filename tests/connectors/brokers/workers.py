"""`streambin run` in processes that can be killed, and what an unbroken run would give."""

import contextlib
import importlib
import multiprocessing
import os
import random
import signal
import sys

from servers import wait_until

import streambin
from streambin import cli
from streambin.connectors import Sink
from streambin.connectors.brokers.address import BROKERS
from streambin.connectors.brokers.retrying import RetryingSource
from streambin.connectors.brokers.store import BrokerStore
from streambin.snapshots.state_file import FileStore
from streambin.worker import progress_log

# Forking from a process that has done the imports makes a start take milliseconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONNECTORS = [f"streambin.connectors.brokers.{kind}" for kind in BROKERS]
_CONTEXT.set_forkserver_preload(
    ["streambin.cli.run", "streambin.worker.running", *_CONNECTORS, "pytest", "tenacity"]
)

FLAGS = ["--target", "label", "--ignore", "n"]


def make_rows(count, seed=0):
    """Return numbered rows, of which one in ten has no label."""
    generator = random.Random(seed)
    rows = [
        {"n": n, "x": round(generator.random(), 4), "y": round(generator.gauss(0, 1), 4)}
        for n in range(count)
    ]
    for row in rows:
        if generator.random() < 0.9:
            row["label"] = "high" if row["x"] + generator.gauss(0, 0.1) > 0.6 else "low"
    return rows


def unbroken(rows, model=None):
    """Return the outputs and the model of the library's own loop."""
    model, outputs = model or streambin.Discretizer(), []
    for row in rows:
        x = {"x": row["x"], "y": row["y"]}
        outputs.append(row | model.transform_one(x))
        model.learn_one(x, row.get("label"))
    return outputs, model


def first_of_each(records):
    return list({record["n"]: record for record in reversed(records)}.values())


class Process:
    """`die` is "before commit", once output has been written, or "after commit", before acknowledging.

    With "pause before commit", it stops there until `resume`.
    """

    def __init__(self, log, arguments, *, die=None, environment=None, file_size_limit=None, stdin=None):
        self._log = log
        log.touch()
        arguments = ["run", *map(str, arguments)]
        settings = (str(log), arguments, die, environment or {}, file_size_limit, stdin)
        self._process = _CONTEXT.Process(target=_main, args=settings)
        self._process.start()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def running(self):
        return self._process.is_alive()

    def wait_for(self, text):
        wait_until(lambda: text in self.log or not self.running)
        assert text in self.log

    def send(self, number):
        if self.running:
            os.kill(self._process.pid, number)

    def resume(self):
        """A signal is lost if it comes between the word "pausing" and the pause, so keep sending it."""
        wait_until(lambda: self.send(signal.SIGCONT) or "resumed\n" in self.log or not self.running)
        assert "resumed\n" in self.log, f"the worker ended with {self._process.exitcode}"

    def wait(self):
        self._process.join(120)
        assert not self.running, self.log
        assert "Traceback" not in self.log, self.log
        return self._process.exitcode

    def terminate(self):
        self.send(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def kill(self):
        self.send(signal.SIGKILL)
        self._process.join()


def subclasses(kind):
    for child in kind.__subclasses__():
        yield child
        yield from subclasses(child)


class Watcher:
    """Follows a run through the methods of its connectors, and ends it at the first commit of any work.

    It also logs "writing" just before the first output.
    """

    def __init__(self, die):
        self.die = die
        self.has_worked = self.has_written = False
        self.transaction = None

    def attach(self):
        for module in _CONNECTORS:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        for sink in set(subclasses(Sink)):
            for name in {"write", "write_columns"} & vars(sink).keys():
                self.wrap(sink, name, self.write)
        self.wrap(RetryingSource, "read", self.read)
        self.wrap(BrokerStore, "__init__", self.make_store)
        self.wrap(BrokerStore, "commit", self.commit)
        self.wrap(FileStore, "commit", self.commit)

    def wrap(self, owner, name, wrapper):
        method = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **more: wrapper(method, *arguments, **more))

    def read(self, read, source):
        messages = read(source)
        if messages:  # Labels have no output, and are work all the same.
            self.has_worked = True
        return messages

    def write(self, write, sink, messages):
        if not self.has_written:
            os.write(2, b"writing\n")
        self.has_worked = self.has_written = True
        write(sink, messages)

    def make_store(self, make, store, transaction, *rest, **more):
        self.transaction = transaction
        make(store, transaction, *rest, **more)

    def commit(self, commit, store, checkpoint):
        is_a_copy = self.transaction is not None and isinstance(store, FileStore)
        die = self.die if self.has_worked and not is_a_copy else None
        if die in ("before commit", "pause before commit"):
            # Kafka must hold the outputs of the transaction that it will have to abort.
            if producer := getattr(self.transaction, "producer", None):
                producer.flush(30)
            if die == "before commit":
                os.kill(os.getpid(), signal.SIGKILL)
            self.die = None
            os.write(2, b"pausing\n")
            os.kill(os.getpid(), signal.SIGSTOP)
            os.write(2, b"resumed\n")
        commit(store, checkpoint)
        if die == "after commit":
            os.kill(os.getpid(), signal.SIGKILL)


def _main(log, arguments, die, environment, file_size_limit, stdin):
    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
    if stdin is not None:
        os.dup2(os.open(stdin, os.O_RDONLY), 0)
    if file_size_limit is not None:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    os.environ.update(environment)
    progress_log.SECONDS = 0.5
    Watcher(die).attach()
    sys.exit(cli.main(arguments))
