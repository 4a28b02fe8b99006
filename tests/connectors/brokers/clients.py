"""Each broker's own client, as the tests' independent way to fill and read queues."""

import asyncio
import base64
import contextlib
import dataclasses
import json
import socket
import threading
import urllib.parse
import uuid

from servers import wait_until

PASSWORD = "s3cret/pa@ss"


@dataclasses.dataclass
class Received:
    body: bytes | None
    headers: dict
    native: object = None

    @property
    def record(self):
        return json.loads(self.body)


def as_body(item):
    return json.dumps(item).encode() if isinstance(item, dict) else item


def as_text(value):
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class RedisClient:
    exactly_once = True

    def __init__(self, server):
        import redis

        self.server = server
        self.redis = redis.Redis("127.0.0.1", server.port, password=server.password, protocol=2)

    def url(self, name):
        login = f":{urllib.parse.quote(self.server.password, safe='')}@" if self.server.password else ""
        return f"redis://{login}127.0.0.1:{self.server.port}/0?stream={name}"

    def create(self, name):
        pass

    def put(self, name, items):
        self.put_entries(name, [{"data": as_body(item)} for item in items])

    def put_at(self, name, timed):
        """Add each (Unix seconds, item)."""
        pipeline = self.redis.pipeline(transaction=False)
        for seconds, item in timed:
            pipeline.xadd(name, {"data": as_body(item)}, f"{seconds * 1000}-*")
        pipeline.execute()

    def put_entries(self, name, entries):
        pipeline = self.redis.pipeline(transaction=False)
        for entry in entries:
            pipeline.xadd(name, entry)
        pipeline.execute()

    def read(self, name):
        entries = [{as_text(k): v for k, v in entry.items()} for _, entry in self.redis.xrange(name)]
        return [Received(entry.get("data"), {k: as_text(v) for k, v in entry.items()}) for entry in entries]

    def close(self):
        self.redis.close()


def _require_delivery(error, _):
    assert error is None, error


class KafkaClient:
    exactly_once = True

    def __init__(self, hosts):
        import confluent_kafka.admin

        self.kafka = confluent_kafka
        self.hosts = hosts
        self.settings = {"bootstrap.servers": hosts, "log_level": 0}
        self.admin = confluent_kafka.admin.AdminClient(self.settings)
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        # With one request in flight, one that is tried again stays in order.
        defaults = {"message.max.bytes": 4 << 20, "max.in.flight": 1, "on_delivery": _require_delivery}
        return self.kafka.Producer(self.settings | defaults | settings)

    def url(self, name):
        return f"kafka://{self.hosts}/{name}"

    def create(self, name, partitions=1, replicas=-1, **config):
        # Tests give records old timestamps, which retention would delete at a moment of its choosing.
        config = {"max.message.bytes": str(4 << 20), "retention.ms": "-1"} | config
        request = self.kafka.admin.NewTopic(name, partitions, replicas, config=config)
        self.admin.create_topics([request])[name].result()
        # The controller answers before the broker knows of the change.
        wait_until(lambda: self.partitions(name))
        self.ends(name)

    def delete(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: not self.partitions(name))
        self.producer = self.new_producer()  # The old one remembers the topic's partitions.

    def configure(self, name, setting, value):
        admin = self.kafka.admin
        entry = admin.ConfigEntry(setting, value, incremental_operation=admin.AlterConfigOpType.SET)
        resource = admin.ConfigResource("topic", name, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: self.setting(name, setting) == value)

    def setting(self, name, setting):
        resource = self.kafka.admin.ConfigResource("topic", name)
        return self.admin.describe_configs([resource])[resource].result()[setting].value

    def partitions(self, name):
        return self.admin.list_topics(timeout=30).topics.get(name, _NoTopic).partitions

    def ends(self, name, isolation="read_uncommitted"):
        """Return the offset at which each partition ends for such a reader, once all have a leader."""
        with self.consumer(**{"isolation.level": isolation}) as consumer:
            return self._ends(consumer, name)

    def _ends(self, consumer, name):
        def marks(number):
            with contextlib.suppress(self.kafka.KafkaException):
                return consumer.get_watermark_offsets(self.kafka.TopicPartition(name, number), 10)

        consumer.list_topics(name, 30)  # A new consumer would otherwise wait before it asks for the leaders.
        return {n: wait_until(lambda n=n: marks(n))[1] for n in self.partitions(name)}

    def put(self, name, items, **more):
        for item in items:
            self.producer.produce(name, as_body(item), **more)
        assert self.producer.flush(60) == 0

    def put_at(self, name, timed):
        for seconds, item in timed:
            self.producer.produce(name, as_body(item), timestamp=seconds * 1000)
        assert self.producer.flush(60) == 0

    def consumer(self, **settings):
        defaults = {"group.id": "tests", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        return contextlib.closing(self.kafka.Consumer(self.settings | defaults | settings))

    def read(self, name, isolation="read_committed"):
        ends = self.ends(name)
        unread, received = set(ends), []
        with self.consumer(**{"enable.partition.eof": True, "isolation.level": isolation}) as consumer:
            # A commit returns before its markers are written, and readers see nothing of it until they are.
            wait_until(lambda: all(end >= ends.get(n, 0) for n, end in self._ends(consumer, name).items()))
            consumer.assign([self.kafka.TopicPartition(name, n, self.kafka.OFFSET_BEGINNING) for n in unread])

            def drained():
                for item in consumer.consume(100_000, 0.02):
                    if item.error():
                        unread.discard(item.partition())
                    else:
                        headers = {key: as_text(value) for key, value in item.headers() or ()}
                        received.append(Received(item.value(), headers, item))
                return not unread

            wait_until(drained)
        return received

    def close(self):
        self.admin = self.producer = None


class _NoTopic:
    partitions = ()


class RabbitClient:
    """Fills queues of one type. Reading an ordinary queue empties it, so what was read is kept here."""

    exactly_once = False

    def __init__(self, server, queue_type="classic"):
        import pika

        self.pika = pika
        self.server = server
        self.queue_type = queue_type
        self._received = {}
        self._sent = 0

    def url(self, name):
        return f"amqp://{_login(self.server)}127.0.0.1:{self.server.port}/%2F?queue={name}"

    @contextlib.contextmanager
    def channel(self):
        ended = []

        def on_end(inner, reason):
            ended.append((inner.ioloop, threading.current_thread()))

        parameters = self.pika.URLParameters(self.url("any").partition("?")[0])
        connection = self.pika.Connection(parameters, None, on_end, work_queue_maxsize=0)
        try:
            yield connection.channel()
        finally:
            connection.abort(timeout=3)
            # pika leaves its event loop's sockets to the garbage collector.
            for loop, thread in ended:
                thread.join()
                loop.close()

    def create(self, name, **arguments):
        with self.channel() as channel:
            arguments = {"x-queue-type": self.queue_type} | arguments
            channel.queue_declare(name, durable=True, arguments=arguments, timeout=60)

    def put_at(self, name, timed):
        self.put(name, [item for _, item in timed], times=[seconds for seconds, _ in timed])

    def put(self, name, items, ids=True, times=None, **properties):
        confirmed, highest = set(), 0

        def on_confirm(frame):
            nonlocal highest
            assert isinstance(frame.method, self.pika.spec.Basic.Ack)
            tag = frame.method.delivery_tag
            confirmed.update(range(highest + 1, tag + 1) if frame.method.multiple else [tag])
            highest = max(highest, tag) if frame.method.multiple else highest

        with self.channel() as channel:
            channel.confirm_delivery(on_confirm)
            for item, seconds in zip(items, times or [None] * len(items), strict=True):
                self._sent += 1
                more = {"message_id": f"m{self._sent}" if ids else None, "timestamp": seconds} | properties
                channel.basic_publish(
                    "", name, as_body(item), self.pika.BasicProperties(delivery_mode=2, **more)
                )
            wait_until(lambda: len(confirmed) == len(items))

    def waiting(self, name):
        with self.channel() as channel:
            return channel.queue_declare(name, passive=True).method.message_count

    def read(self, name):
        received, arrived = self._received.setdefault(name, []), threading.Semaphore(0)

        def on_message(channel, method, properties, body):
            received.append(Received(body, properties.headers or {}, properties))
            arrived.release()

        with self.channel() as channel:
            count = channel.queue_declare(name, passive=True).method.message_count
            channel.basic_consume(name, on_message, auto_ack=True)
            assert all(arrived.acquire(timeout=60) for _ in range(count))
        return list(received)

    def close(self):
        pass


def _login(server):
    return f"worker:{urllib.parse.quote(server.password, safe='')}@" if server.password else ""


class MqttClient:
    """MQTT keeps nothing for those who come late, so this hears every topic from the start."""

    exactly_once = False

    def __init__(self, server, hears=("#",)):
        import paho.mqtt.client

        self.server, self._heard, self._answers = server, [], []
        self.paho = paho.mqtt.client.Client(
            paho.mqtt.client.CallbackAPIVersion.VERSION2, f"tests{uuid.uuid4().hex}", clean_session=False
        )
        if server.password:
            self.paho.username_pw_set("worker", server.password)
        self.paho.max_inflight_messages = 0
        self.paho.reconnect_delay_set(0.1, 0.1)
        self.paho.on_message = lambda _, __, packet, heard=self._heard: heard.append(packet)
        self.paho.on_subscribe = lambda *_, answers=self._answers: answers.append(True)
        self.paho.connect("127.0.0.1", server.port)
        self.paho.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.paho.loop_start()
        self.paho.subscribe([(topic, 1) for topic in hears])
        wait_until(lambda: self._answers)
        self._hears = hears

    def url(self, name):
        return f"mqtt://{_login(self.server)}127.0.0.1:{self.server.port}/{name}"

    def create(self, name, job=None):
        """Make the session of the job that tests run on `name`, as its first run would."""
        from streambin.connectors.brokers import address, mqtt

        job = job or f"{name}-to-{name.replace('in', 'out', 1)}"
        source = mqtt.Source(address.parse(self.url(name)), job, stop_at_end=True, accept_gap=False)
        with contextlib.closing(source):
            source.open(None)

    def put(self, name, items, qos=1, **more):
        wait_until(self.paho.is_connected)
        for sent in [self.paho.publish(name, as_body(item), qos, **more) for item in items]:
            sent.wait_for_publish(60)

    def read(self, name):
        # The broker keeps its order, so all that came before this mark is heard before it.
        mark = uuid.uuid4().hex
        self.put(mark, [b""])
        wait_until(lambda: any(packet.topic == mark for packet in self._heard[::-1]))
        received = []
        for packet in (packet for packet in list(self._heard) if packet.topic == name):
            record = json.loads(packet.payload) if packet.payload[:1] == b"{" else {}
            if "reason" in record:
                body, place = record["message"].encode(), "{source}#{position}".format(**record)
                body = base64.b64decode(body) if record["encoding"] == "base64" else body
                headers = {"streambin_reason": record["reason"], "streambin_position": place}
            else:
                headers = {"streambin_position": record.pop("streambin_position", None)}
                body = as_body(record) if record else packet.payload
            received.append(Received(body, headers, packet))
        return received

    def close(self):
        self.paho.unsubscribe(list(self._hears))
        self.paho.disconnect()
        self.paho.loop_stop()
        self.paho = None


class NatsClient:
    exactly_once = True

    def __init__(self, server):
        self.server = server

    def url(self, name):
        return f"nats://{_login(self.server)}127.0.0.1:{self.server.port}/{name}"

    def call(self, action):
        """Return the result of `action` on a JetStream context."""
        import nats

        async def connected():
            login = {"user": "worker", "password": self.server.password} if self.server.password else {}
            connection = await nats.connect(f"nats://127.0.0.1:{self.server.port}", **login)
            try:
                return await action(connection.jetstream(timeout=60))
            finally:
                await connection.close()

        return asyncio.run(connected())

    def create(self, name, subjects=None, **config):
        self.call(lambda streams: streams.add_stream(name=name, subjects=subjects or [name], **config))

    def put(self, name, items, **more):
        self.put_each([(name, item) for item in items], **more)

    def put_each(self, pairs, one_by_one=False, **more):
        async def put(streams):
            publish = streams.publish if one_by_one else streams.publish_async
            sent = [await publish(name, as_body(item), **more) for name, item in pairs]
            await asyncio.gather(*([] if one_by_one else sent))

        self.call(put)

    def read(self, name):
        async def read(streams):
            info = await streams.stream_info(await streams.find_stream_name_by_subject(name), name)
            subscription = await streams.subscribe(name, ordered_consumer=True)
            return [await subscription.next_msg(60) for _ in range((info.state.subjects or {}).get(name, 0))]

        return [Received(item.data, item.headers or {}, item) for item in self.call(read)]

    def close(self):
        pass
