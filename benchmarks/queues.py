"""The worker on each broker: throughput against a bare loop, memory, idle latency, and a trickle's cost.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/queues.py [--brokers redis kafka] [--only memory]

It starts the test suite's servers on loopback, each as one node. A message is JSON with ten features
and one of two labels. A trickle's have 50 features and come ten a second; its figures are the bytes of
checkpoints that the broker stored and that the worker wrote to its state file. The bare loop reads, decodes,
encodes and writes with each client's everyday calls and Python's `json`. The worker can beat it because it
has a faster JSON library and hands over whole batches.

With --sharing, it measures instead a learner that publishes, and its subscribers on six Kafka partitions:
one alone, and two side by side. Their start is left out, and the broker runs on the same cores.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import queue
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nats
import paho.mqtt.client as paho
import psutil
from nats.js.api import ConsumerConfig
from paho.mqtt.properties import Properties

import streambin

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import servers

BATCH = 1000
PARTITIONS = 6
NAMES = ((f"in{number}", f"out{number}") for number in itertools.count())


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

    def checkpoint_bytes(self, source, sink):
        """Return the size of the commands in the server's own log, but for those that add messages."""
        self.redis.config_set("auto-aof-rewrite-percentage", 0)
        log = b"".join(path.read_bytes() for path in self.server.folder.glob("**/*.incr.aof"))
        commands = re.split(rb"(?=\*\d+\r\n\$\d\r\n[A-Z]+\r\n)", log)
        return sum(len(command) for command in commands if b"XADD" not in command[:20])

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
    class Server(servers.KafkaServer):
        java_options = ("-Xms1g", "-Xmx1g")  # the heap of Kafka's own start script, and the full compiler

    def __init__(self, server):
        super().__init__(server.hosts)
        # The bare loop gets the client's own defaults, and not the tests' cautious ones.
        self.producer = self.kafka.Producer(self.settings)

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

    def checkpoint_bytes(self, source, sink):
        # A batch's header, a record's framing and a transaction's marker take about 160 bytes.
        return sum(len(item.body) + 160 for item in self.read(f"streambin.{source}-to-{sink}.checkpoint"))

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

    def checkpoint_bytes(self, source, sink):
        return 0

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        def once(body):
            channel.basic_publish("", source, body, self.pika.BasicProperties(delivery_mode=2))
            arrived.get()

        arrived = queue.SimpleQueue()
        with self.channel() as channel:
            channel.basic_consume(sink, lambda *delivery: arrived.put(delivery), auto_ack=True)
            yield once


class Mqtt(clients.MqttClient):
    Server = servers.MqttServer
    most = 60_000  # the bare loop's outputs pile up, and there are 65,535 packet ids

    def __init__(self, server):
        super().__init__(server, hears=["nothing"])

    def join(self, session, clean=False):
        """Return a client in the session that `create` made, which gets messages as fast as the worker."""
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, session, protocol=paho.MQTTv5)
        limits = Properties(paho.PacketTypes.CONNECT)
        limits.ReceiveMaximum, limits.SessionExpiryInterval = 2 * BATCH, 3600
        client.connect("127.0.0.1", self.server.port, clean_start=clean, properties=limits)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client

    def bare_loop(self, source, sink, count):
        client, confirmed = self.join(f"streambin.{source}-to-{sink}"), itertools.count(1)

        def on_message(client, _, packet):
            client.publish(sink, json.dumps(json.loads(packet.payload)), 1)

        client.on_message = on_message
        client.on_publish = lambda *_: next(confirmed) == count and client.disconnect()
        client.loop_forever()

    def forget(self, source, sink, keep):
        client = self.join(f"streambin.{sink}-to-{sink}", clean=True)
        client.subscribe(sink, 1)
        client.on_subscribe = lambda *_: client.disconnect()
        client.loop_forever()

    def checkpoint_bytes(self, source, sink):
        return 0

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        def once(body):
            self.paho.publish(source, body, 1)
            arrived.get()

        arrived = queue.SimpleQueue()
        self.paho.message_callback_add(sink, lambda *delivery: arrived.put(delivery))
        self.paho.subscribe(sink, 1)
        yield once


class Nats(clients.NatsClient):
    Server = servers.NatsServer

    def bare_loop(self, source, sink, count):
        async def copy(streams):
            # Like the worker, it acknowledges nothing, and has each output stored.
            config = ConsumerConfig(ack_policy="none")
            subscription, stored = await streams.pull_subscribe(source, config=config), []
            while len(stored) < count:
                for item in await subscription.fetch(min(BATCH, count - len(stored)), 60):
                    body = json.dumps(json.loads(item.data)).encode()
                    stored.append(await streams.publish_async(sink, body))
            await streams.publish_async_completed()

        self.call(copy)

    def forget(self, source, sink, keep):
        self.call(lambda streams: streams.purge_stream(source, keep=keep))
        self.call(lambda streams: streams.purge_stream(sink))

    def checkpoint_bytes(self, source, sink):
        return 0

    @contextlib.contextmanager
    def round_trip(self, source, sink):
        async def once(body):
            await connection.publish(source, body)
            await outputs.next_msg(60)

        with asyncio.Runner() as runner:
            connection = runner.run(nats.connect(f"nats://127.0.0.1:{self.server.port}"))
            outputs = runner.run(connection.subscribe(sink))
            yield lambda body: runner.run(once(body))
            runner.run(connection.close())


def make_bodies(count, features=10):
    generator, bodies = random.Random(0), []
    for _ in range(count):
        label = generator.randrange(2)
        record = {f"f{n}": round(generator.gauss(label * n / 10, 1), 6) for n in range(features)}
        bodies.append(json.dumps(record | {"label": label}).encode())
    return bodies


def new_queues(client):
    source, sink = next(NAMES)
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

    bodies = make_bodies(min(args.messages, getattr(client, "most", args.messages)))
    rates = {client.bare_loop: [], ours: []}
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


def trickle(client, folder, args):
    source, sink = new_queues(client)
    # RabbitMQ's position grows until it holds the ids of 15,000 messages.
    state, first = folder / source, 15_000
    bodies = make_bodies(first + args.trickle, 50)

    def written(rows):
        while not state.exists() or streambin.load(state).n_rows < rows:
            assert process.poll() is None
            time.sleep(0.5)
        return client.checkpoint_bytes(source, sink), psutil.Process(process.pid).io_counters().write_chars

    client.put(source, bodies[:first])
    with worker(client, source, sink, state) as process:
        before, began = written(first), time.monotonic()
        for number, body in enumerate(bodies[first:]):
            time.sleep(max(0, began + number / 10 - time.monotonic()))
            client.put(source, [body])
        after = written(len(bodies))
    return ", ".join(f"{(new - old) / args.trickle:,.0f}" for old, new in zip(before, after, strict=True))


def subscribers(client, server, model, source, total, count):
    """Return the messages a second of each worker, and those for a processor-second of theirs and Kafka's."""
    _, sink = next(NAMES)
    client.create(sink, PARTITIONS)
    group = f"streambin-workers.{source}-to-{sink}"
    command = [sys.executable, "-m", "streambin", "run", client.url(source), "--to", client.url(sink)]
    command += ["--target", "label", "--subscribe", model]
    partitions = [client.kafka.TopicPartition(source, number) for number in range(PARTITIONS)]
    (broker,) = (child for child in psutil.Process().children() if child.cwd() == str(server.folder))

    def has_settled():
        members = client.admin.describe_consumer_groups([group])[group].result().members
        return sum(bool(member.assignment.topic_partitions) for member in members) == count

    def sample(least):
        while (done := sum(max(0, one.offset) for one in monitor.committed(partitions, 30))) < least:
            assert all(process.poll() is None for process in workers)
            time.sleep(0.05)
        ours = sum(sum(process.cpu_times()[:2]) for process in workers)
        return done, time.perf_counter(), ours, sum(broker.cpu_times()[:2])

    with contextlib.ExitStack() as stack:
        settings = {"group.id": group, "isolation.level": "read_uncommitted"}
        monitor = stack.enter_context(client.consumer(**settings))
        workers = [
            stack.enter_context(psutil.Popen(command, stderr=subprocess.DEVNULL)) for _ in range(count)
        ]
        for process in workers:
            stack.callback(process.terminate)
        sample(1)
        servers.wait_until(has_settled)
        # The end is left out too, where one worker has finished before the other.
        first = sample(sample(0)[0] + total // 10)
        assert first[0] < total // 2, "give more --messages"
        last = sample(total * 8 // 10)
    done, seconds, ours, kafkas = (after - before for before, after in zip(first, last, strict=True))
    return done / seconds / count, done / ours, done / kafkas


def sharing(messages):
    with tempfile.TemporaryDirectory() as folder, Kafka.Server(folder) as server:
        client, model, (source, _) = Kafka(server), Path(folder, "published.bin"), next(NAMES)
        client.create(source, PARTITIONS)
        bodies = make_bodies(messages // PARTITIONS)
        for number, start in itertools.product(range(PARTITIONS), range(0, len(bodies), 50_000)):
            client.put(source, bodies[start : start + 50_000], partition=number)
        began = time.perf_counter(), time.process_time()
        total = streambin.run(client.url(source), publish=model, target="label", stop_at_end=True).rows
        rates = total / (time.perf_counter() - began[0]), total / (time.process_time() - began[1])
        print("| Job | Messages a second, each | For a processor-second | For one of the broker |")
        print("|---|---|---|---|")
        print(f"| A learner with no output, its start included | {rates[0]:,.0f} | {rates[1]:,.0f} | |")
        runs = {1: [], 2: []}
        for _, count in itertools.product(range(3), runs):
            runs[count].append(subscribers(client, server, model, source, total, count))
        for count, title in (1, "A subscriber alone"), (2, "A subscriber beside a second"):
            medians = map(statistics.median, zip(*runs[count], strict=True))
            print(f"| {title} (median of 3) |", " | ".join(f"{rate:,.0f}" for rate in medians), "|")


def main():
    brokers = {"kafka": Kafka, "redis": Redis, "rabbitmq": Rabbit, "mqtt": Mqtt, "nats": Nats}
    measures = {measure.__name__: measure for measure in (throughput, memory, latency, trickle)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--brokers", nargs="+", choices=brokers, default=list(brokers))
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--messages", type=int, default=200_000, help="for throughput")
    parser.add_argument("--long-run", type=int, default=5_000_000, help="messages for memory")
    parser.add_argument("--trickle", type=int, default=4500, help="messages, enough for a new snapshot")
    parser.add_argument("--sharing", action="store_true", help="on three times as many messages")
    args = parser.parse_args()
    if args.sharing:
        sharing(3 * args.messages)
        return
    titles = {
        "throughput": "Throughput against a bare loop (median of 3)",
        "memory": f"Peak resident MiB in each fifth of {args.long_run:,} messages",
        "latency": "Idle latency in ms (median, worst of 100)",
        "trickle": "Bytes of checkpoint a message in a trickle (broker, state file)",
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
