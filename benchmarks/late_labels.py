"""A worker with 100,000 rows waiting for their labels: throughput against a plain one, and memory.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/late_labels.py [--only files] [--peer PYTHON]

An event is JSON with a key and ten features, and its label comes 99,999 events later. The plain worker gets
the same events with their labels in them, so it reads half as many messages. On Redis the labels have a
stream of their own. A timed run includes loading a checkpoint in which the rows already wait.

With `--peer`, the plain worker is that of another install, such as an earlier release's.
"""

import argparse
import contextlib
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import servers

WAITING = 100_000
CHUNK = 25_000
NAMES = (f"q{number}" for number in itertools.count())
HEAD = "| Route | Plain, events/s | Late labels, events/s | Ratio by events | By messages |"
TIMED_RUN = """
import json, sys, time, streambin
source, sink, settings = json.loads(sys.argv[1])
streambin.run([], target="label")  # so that importing the worker is not timed
wall, cpu = time.perf_counter(), time.process_time()
result = streambin.run(source, sink, **settings)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
labels = result.labels and [result.labels.waiting, result.labels.never]
print(json.dumps({"rows": result.rows, "wall": wall, "cpu": cpu, "labels": labels}))
"""


class Stream:
    """The same events every time, with their labels inside them or `late`."""

    def __init__(self, late):
        generator, self.late, self.made, self._pool = random.Random(0), late, 0, []
        for _ in range(20_011):
            label = generator.randrange(2)
            values = {f"f{n}": round(generator.gauss(label * n / 10, 1), 6) for n in range(10)}
            self._pool.append((json.dumps(values)[1:-1], label))

    def more(self, events):
        """Yield each message's moment, whether it is a label, and its body."""
        first, self.made = self.made, self.made + events
        for n in range(first, self.made):
            values, label = self._pool[n % len(self._pool)]
            inside = "" if self.late else f', "label": {label}'
            yield n, False, f'{{"id": "e{n}", {values}{inside}}}'.encode()
            if self.late and (old := n - WAITING + 1) >= 0:
                yield n, True, f'{{"id": "e{old}", "label": {self._pool[old % len(self._pool)][1]}}}'.encode()


class Files:
    def __init__(self, folder, client, stream):
        self.stream, name = stream, next(NAMES)
        self.source, self.sink, self.state = (
            folder / f"{name}.{end}" for end in ("jsonl", "out.jsonl", "bin")
        )

    def put(self, events):
        with open(self.source, "ab") as file:
            file.writelines(body + b"\n" for _, _, body in self.stream.more(events))

    def forget(self):
        self.source.unlink()
        self.sink.unlink()


class Redis:
    def __init__(self, folder, client, stream):
        self.stream, self.redis, self.names = stream, client.redis, [next(NAMES) for _ in range(3)]
        self.source, self.sink = (
            client.url(",".join(self.names[: 1 + stream.late])),
            client.url(self.names[2]),
        )
        self.state = None

    def put(self, events):
        for start in range(0, events, CHUNK):
            pipeline = self.redis.pipeline(transaction=False)
            for n, is_label, body in self.stream.more(min(CHUNK, events - start)):
                pipeline.xadd(self.names[is_label], {"data": body}, f"{n + 1}-0")
            pipeline.execute()

    def written(self):
        return (
            self.redis.xinfo_stream(self.names[2])["entries-added"] if self.redis.exists(self.names[2]) else 0
        )

    def forget(self, keep=0):
        for name in self.names:
            self.redis.xtrim(name, keep)


def timed(python, job, settings):
    """Run a job in a process of its own, and return what `TIMED_RUN` prints."""
    arguments = json.dumps([job.source, job.sink, settings], default=str)
    # With -P, the folder that we are in does not come before the install.
    return json.loads(subprocess.check_output([python, "-P", "-c", TIMED_RUN, arguments]))


def throughput(kind, folder, client, args):
    rates = {False: [], True: []}
    for _, late in itertools.product(range(args.repeats), rates):
        job = kind(folder, client, Stream(late))
        settings = {"key": "id"} if late else {"ignore": ["id"]}
        settings |= {"target": "label", "state": job.state, "stop_at_end": True, "model": args.model}
        for events in (WAITING, args.events):
            job.put(events)
            run = timed(sys.executable if late else args.peer, job, settings)
        rates[late].append(run["rows"] / run["cpu" if args.cpu else "wall"])
        assert run["rows"] == args.events
        assert not late or run["labels"] == [WAITING - 1, 0]
        job.forget()
    plain, late = map(statistics.median, rates.values())
    cells = f"{plain:,.0f} | {late:,.0f} | {late / plain:.2f} | {2 * late / plain:.2f}"
    print(f"| {kind.__name__} | {cells} |", flush=True)


def memory(folder, client, args):
    job, sizes = Redis(folder, client, Stream(True)), []
    command = [sys.executable, "-m", "streambin", "run", job.source, "--to", job.sink, "--key", "id"]
    command += ["--target", "label", *(["--model", args.model] if args.model else [])]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while 2 * job.stream.made - WAITING < args.long_run:
                job.put(CHUNK)
                peak = 0
                while not peak or job.written() < job.stream.made - CHUNK:
                    assert process.poll() is None
                    peak = max(peak, psutil.Process(process.pid).memory_info().rss / 2**20)
                    time.sleep(0.02)
                sizes.append(peak)
                job.forget(4 * CHUNK)
        finally:
            process.terminate()
    fifth = -(-len(sizes) // 5)
    peaks = ", ".join(f"{max(sizes[start : start + fifth]):.0f}" for start in range(0, len(sizes), fifth))
    print(f"Peak resident MiB in each fifth of {2 * job.stream.made - WAITING:,} messages on Redis: {peaks}")


def main():
    measures = ["redis", "files", "memory"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--peer", default=sys.executable, help="the Python that runs the plain worker")
    parser.add_argument("--events", type=int, default=500_000, help="in each timed run")
    parser.add_argument("--repeats", type=int, default=3, help="of each timed run, for a median")
    parser.add_argument("--cpu", action="store_true", help="time the worker's own CPU, on a busy machine")
    parser.add_argument("--long-run", type=int, default=5_000_000, help="messages for memory")
    parser.add_argument("--model", help="a model that both workers predict with")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder, client = stack.enter_context(tempfile.TemporaryDirectory()), None
        if args.only != ["files"]:
            server = stack.enter_context(servers.RedisServer(folder))
            client = stack.enter_context(contextlib.closing(clients.RedisClient(server)))
        if kinds := [kind for kind in (Redis, Files) if kind.__name__.lower() in args.only]:
            print(f"{HEAD}\n{'|---' * 5}|")
        for kind in kinds:
            throughput(kind, Path(folder), client, args)
        if "memory" in args.only:
            memory(Path(folder), client, args)


if __name__ == "__main__":
    main()
