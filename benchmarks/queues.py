"""The worker on each broker: throughput against a bare loop, resident memory, and latency when idle.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/queues.py [--brokers redis kafka] [--only memory]

It starts the test suite's servers on loopback, so Kafka is the emulator. A message is JSON with ten features
and one of two labels.
"""

import argparse
import contextlib
import itertools
import json
import queue
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import streambin

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import servers

BATCH = 1000
NAMES = (f"q{number}" for number in itertools.count())


class Redis(clients.RedisClient):
    Server = servers.RedisServer

    def bare_loop(self, source, sink, count):
        last = b"0-0"
        while reply := self.redis.xread({source: last}, BATCH):
            pipeline = self.redis.pipeline(transaction=False)
            for last, entry in reply[0][1]:  # noqa: B007
                pipeline.xadd(sink, {"data": json.dumps(json.loads(entry[b"data"]))})
            pipeline.execute()

    def forget(self, source, sink, keep):
        self.redis.xtrim(source, keep)
        self.redis.xtrim(sink, 0)

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        last = b"0-0"

        def once(body):
            nonlocal last
            self.redis.xadd(source, {"data": body})
            while not (reply := self.redis.xread({sink: last}, block=1000)):
                pass
            last = reply[0][1][-1][0]

        yield once


class Kafka(clients.KafkaClient):
    Server = servers.KafkaServer

    def __init__(self, server):
        super().__init__(f"127.0.0.1:{server.port}")

    def bare_loop(self, source, sink, count):
        with self.consumer(**{"fetch.queue.backoff.ms": 10}) as consumer:
            consumer.assign([self.kafka.TopicPartition(source, 0, 0)])
            while count:
                for item in consumer.consume(min(BATCH, count), 1):
                    self.producer.produce(sink, json.dumps(json.loads(item.value())), item.key())
                    count -= 1
                self.producer.poll(0)
            self.producer.flush()

    def forget(self, source, sink, keep):
        with self.consumer() as consumer:
            for topic in (source, sink):
                end = consumer.get_watermark_offsets(self.kafka.TopicPartition(topic, 0), 30)[1]
                before = self.kafka.TopicPartition(topic, 0, max(0, end - keep))
                for deletion in self.admin.delete_records([before]).values():
                    deletion.result()

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        def once(body):
            self.put(source, [body])
            consumer.poll()

        with self.consumer() as consumer:
            consumer.assign([self.kafka.TopicPartition(sink, 0, 0)])
            yield once


class Rabbit(clients.RabbitClient):
    Server = servers.RabbitServer

    def bare_loop(self, source, sink, count):
        done, persistent = queue.SimpleQueue(), self.pika.BasicProperties(delivery_mode=2)

        def on_message(channel, method, properties, body):
            channel.basic_publish("", sink, json.dumps(json.loads(body)), persistent)
            if method.delivery_tag % BATCH == 0 or method.delivery_tag == count:
                channel.basic_ack(method.delivery_tag, multiple=True)
            if method.delivery_tag == count:
                done.put(True)

        with self.channel() as channel:
            channel.basic_qos(prefetch_count=2 * BATCH)
            channel.basic_consume(source, on_message)
            done.get()
            servers.wait_until(
                lambda: channel.queue_declare(sink, passive=True).method.message_count == count
            )

    def forget(self, source, sink, keep):
        with self.channel() as channel:
            channel.queue_purge(sink, timeout=120)

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        def once(body):
            channel.basic_publish("", source, body, self.pika.BasicProperties(delivery_mode=2))
            arrived.get()

        arrived = queue.SimpleQueue()
        with self.channel() as channel:
            channel.basic_consume(sink, lambda *delivery: arrived.put(delivery), auto_ack=True)
            yield once


def make_bodies(count):
    generator, bodies = random.Random(0), []
    for _ in range(count):
        label = generator.randrange(2)
        record = {f"f{n}": round(generator.gauss(label * n / 10, 1), 6) for n in range(10)}
        bodies.append(json.dumps(record | {"label": label}).encode())
    return bodies


def new_queues(client):
    source, sink = next(NAMES), next(NAMES)
    client.create(source)
    client.create(sink)
    return source, sink


@contextlib.contextmanager
def worker(client, source, sink, state):
    arguments = ["run", client.url(source), "--to", client.url(sink), "--target", "label", "--state", state]
    with subprocess.Popen(
        [sys.executable, "-m", "streambin", *arguments], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def throughput(client, folder, args):
    def ours(source, sink, count):
        settings = {"target": "label", "state": folder / source, "stop_at_end": True}
        assert streambin.run(client.url(source), client.url(sink), **settings).rows == count

    bodies, rates = make_bodies(args.messages), {client.bare_loop: [], ours: []}
    for _, loop in itertools.product(range(3), rates):
        source, sink = new_queues(client)
        for start in range(0, len(bodies), 50_000):
            client.put(source, bodies[start : start + 50_000])
        began = time.perf_counter()
        loop(source, sink, len(bodies))
        rates[loop].append(len(bodies) / (time.perf_counter() - began))
        client.forget(source, sink, 0)
    bare, full = map(statistics.median, rates.values())
    return f"{full:,.0f}/s against {bare:,.0f}/s: {full / bare:.2f}"


def memory(client, folder, args):
    bodies, sizes = make_bodies(50_000), []
    source, sink = new_queues(client)
    state = folder / source

    def wait_for(rows):
        while not state.exists() or streambin.load(state).n_rows < rows:
            assert process.poll() is None
            time.sleep(0.2)

    with worker(client, source, sink, state) as process:
        for sent in range(0, args.long_run, len(bodies)):
            client.put(source, bodies)
            wait_for(sent - len(bodies))
            client.forget(source, sink, 3 * len(bodies))
            sizes.append(psutil.Process(process.pid).memory_info().rss / 2**20)
        wait_for(args.long_run)
    fifth = max(1, len(sizes) // 5)
    peaks = [max(sizes[start : start + fifth]) for start in range(0, len(sizes), fifth)]
    return ", ".join(f"{peak:.0f}" for peak in peaks)


def latency(client, folder, args):
    source, sink = new_queues(client)
    generator, delays = random.Random(0), []
    with worker(client, source, sink, folder / source), client.round_trip(source, sink) as once:
        for body in make_bodies(101):
            began = time.perf_counter()
            once(body)
            delays.append(1000 * (time.perf_counter() - began))
            time.sleep(generator.uniform(0.1, 0.4))
    # The first message waited for the worker to start.
    return f"{statistics.median(delays[1:]):.0f}, {max(delays[1:]):.0f}"


def main():
    brokers = {"kafka": Kafka, "redis": Redis, "rabbitmq": Rabbit}
    measures = {measure.__name__: measure for measure in (throughput, memory, latency)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--brokers", nargs="+", choices=brokers, default=list(brokers))
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--messages", type=int, default=200_000, help="for throughput")
    parser.add_argument("--long-run", type=int, default=5_000_000, help="messages for memory")
    args = parser.parse_args()
    titles = {
        "throughput": "Throughput against a bare loop (median of 3)",
        "memory": f"Peak resident MiB in each fifth of {args.long_run:,} messages",
        "latency": "Idle latency in ms (median, worst of 100)",
    }
    print("| Broker |", " | ".join(titles[name] for name in args.only), "|")
    print("|---" * (len(args.only) + 1) + "|")
    for name in args.brokers:
        with tempfile.TemporaryDirectory() as folder, brokers[name].Server(folder) as server:
            with contextlib.closing(brokers[name](server)) as client:
                cells = [measures[measure](client, Path(folder), args) for measure in args.only]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
