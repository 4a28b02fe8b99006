"""`streambin run` in processes that can be killed, and what an unbroken run would give."""

import multiprocessing
import os
import random
import signal
import sys

from servers import wait_until

import streambin

# Forking from a process that has done the imports makes a start take milliseconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["streambin.cli", "pytest", "redis", "pika", "confluent_kafka", "paho.mqtt.client", "nats", "tenacity"]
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
    """`die` is "before commit", once output has been written, or "after commit", before acknowledging."""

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


def _main(log, arguments, die, environment, file_size_limit, stdin):
    from streambin import cli, worker
    from streambin.worker import progress_log
    from streambin.worker.checkpointer import Checkpointer

    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
    if stdin is not None:
        os.dup2(os.open(stdin, os.O_RDONLY), 0)
    if file_size_limit is not None:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    os.environ.update(environment)
    progress_log.SECONDS = 0.5
    save, write = Checkpointer._save, worker.Worker._write

    def save_and_die(self, *record):
        if self.dirty and die == "before commit":
            if producer := getattr(getattr(self._route.store, "_transaction", None), "producer", None):
                producer.flush(30)
            os.kill(os.getpid(), signal.SIGKILL)
        save(self, *record)
        if self.dirty and die == "after commit":
            os.kill(os.getpid(), signal.SIGKILL)

    def write_and_tell(self, *batches):
        if not self._result.rows:
            os.write(2, b"writing\n")
        write(self, *batches)

    Checkpointer._save, worker.Worker._write = save_and_die, write_and_tell
    sys.exit(cli.main(arguments))
