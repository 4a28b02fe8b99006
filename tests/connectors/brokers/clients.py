"""Each broker's own client, as the tests' independent way to fill and read queues."""

import contextlib
import dataclasses
import json
import threading
import urllib.parse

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


class KafkaClient:
    exactly_once = True

    def __init__(self, hosts):
        import confluent_kafka.admin

        self.kafka = confluent_kafka
        self.hosts = hosts
        self.settings = {"bootstrap.servers": hosts, "log_level": 0}
        self.admin = confluent_kafka.admin.AdminClient(self.settings)
        self.producer = confluent_kafka.Producer(self.settings | {"message.max.bytes": 4 << 20})

    def url(self, name):
        return f"kafka://{self.hosts}/{name}"

    def create(self, name, partitions=1, **config):
        config = {"max.message.bytes": str(4 << 20)} | config
        self.admin.create_topics([self.kafka.admin.NewTopic(name, partitions, config=config)])[name].result()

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
        unread = set(self.admin.list_topics(timeout=30).topics.get(name, _NoTopic).partitions)
        received = []
        with self.consumer(**{"enable.partition.eof": True, "isolation.level": isolation}) as consumer:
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
        login = f"worker:{urllib.parse.quote(self.server.password, safe='')}@" if self.server.password else ""
        return f"amqp://{login}127.0.0.1:{self.server.port}/%2F?queue={name}"

    @contextlib.contextmanager
    def channel(self):
        from streambin.connectors.brokers import address
        from streambin.connectors.brokers.rabbitmq import client

        with client.connection(address.parse(self.url("any"))) as connection:
            yield connection.channel()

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
