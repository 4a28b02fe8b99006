"""`streambin run` in a process that kills itself at a chosen point of its work."""

import itertools
import multiprocessing
import os
import signal
import sys
from typing import NamedTuple

# Forking from a process that has done the imports makes a start take milliseconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["streambin.cli.run", "clevercsv", "pytest", "redis", "pika", "confluent_kafka", "tenacity"]
)

KILLS = int(os.environ.get("STREAMBIN_KILLS", "36"))
STAGES = ["Worker.open", "Worker.process", "Worker.write", "Checkpointer.commit", "Checkpointer.save"]


class Fate(NamedTuple):
    """Death comes `steps` calls and returns after the `nth` start of `stage`. A call into C counts too."""

    stage: str
    nth: int
    steps: int
    batch: int


def draw(rng, batches=(3, 20, 150)):
    stage = rng.choice(STAGES)
    nth = 1 if stage == "Worker.open" else rng.randint(1, 6)
    return Fate(stage, nth, int(2 ** rng.uniform(0, 12)), rng.choice(batches))


def run(arguments, log, fate=None):
    """Return whether the run was killed."""
    process = _CONTEXT.Process(target=_main, args=(["run", *map(str, arguments)], str(log), fate))
    process.start()
    process.join(120)
    code = process.exitcode
    process.kill()
    assert code in (0, -signal.SIGKILL), (fate, log.read_text()[-2000:])
    return code != 0


def _main(arguments, log, fate):
    from streambin import cli
    from streambin.connectors.brokers import base
    from streambin.formats import lines
    from streambin.snapshots.state_file import FileStore
    from streambin.worker.checkpointer import Checkpointer
    from streambin.worker.loop import Worker

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    if fate is not None:
        # Short reads and frequent commits, so that a short run has many boundaries to get wrong.
        base.BATCH, lines.READ_BYTES, FileStore.interval = fate.batch, 60 * fate.batch, 0
        if "redis:" in arguments[1]:
            from streambin.connectors.brokers.redis.transaction import Transaction

            Transaction.interval = 0
        owner, name = fate.stage.split(".")
        owner = {"Worker": Worker, "Checkpointer": Checkpointer}[owner]
        stage, starts, steps = getattr(owner, name), itertools.count(1), itertools.count(1)

        def step(*_):
            if next(steps) == fate.steps:
                os.kill(os.getpid(), signal.SIGKILL)

        def doomed(*args, **more):
            if next(starts) == fate.nth:
                sys.setprofile(step)
            return stage(*args, **more)

        setattr(owner, name, doomed)
    code = cli.main(arguments)
    sys.setprofile(None)
    sys.exit(code)
