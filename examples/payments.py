"""Send made-up payments to the queue `payments`, and their late verdicts to `verdicts`.

python examples/payments.py redis://localhost:6379/0
python examples/payments.py kafka://localhost:9092

Fraud is likelier for a large amount, on a new account, and far from home.
"""

import json
import math
import random
import sys
import time

SHOPS = "books", "fuel", "games", "groceries", "shoes", "travel"
UNJUDGED = 200  # the last payments, whose verdicts have not come yet


def messages(payments=10_000):
    """Return the payments and the verdicts in order of time, each after the name of its queue."""
    rng, timed = random.Random(0), []
    for n in range(payments):
        amount = round(rng.lognormvariate(3.5, 1), 2)
        days, km = int(rng.expovariate(1 / 300)), round(rng.lognormvariate(2, 1.5))
        log_odds = -5.5 + 3.5 * (amount > 120) + 3.5 * (days < 30) + 3 * (km > 50)
        fraud = rng.random() < 1 / (1 + math.exp(-log_odds))
        payment = {"id": f"p{n}", "shop": rng.choice(SHOPS), "amount": amount, "account_days": days, "km": km}
        timed.append((n, "payments", payment))
        if n < payments - UNJUDGED:
            timed.append((n + rng.expovariate(1 / 200), "verdicts", {"id": f"p{n}", "fraud": fraud}))
    return [(queue, message) for _, queue, message in sorted(timed, key=lambda item: item[0])]


def send_to_redis(address):
    import redis

    with redis.Redis.from_url(address) as client:
        for queue, message in messages():
            client.xadd(queue, {"data": json.dumps(message)})


def send_to_kafka(address):
    from confluent_kafka import Producer
    from confluent_kafka.admin import AdminClient, NewTopic

    settings = {"bootstrap.servers": address.removeprefix("kafka://")}
    admin, producer = AdminClient(settings), Producer(settings)
    for topic in {"payments", "verdicts"} - set(admin.list_topics(timeout=30).topics):
        admin.create_topics([NewTopic(topic, num_partitions=6)])[topic].result()
    timed, now = messages(), int(time.time() * 1000)
    for n, (queue, message) in enumerate(timed):
        sent = now - 10 * (len(timed) - n)  # as if they had come 10 ms apart
        producer.produce(queue, json.dumps(message), key=message.get("shop"), timestamp=sent)
    if producer.flush(60):
        sys.exit("Kafka did not take every message")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].startswith(("redis://", "kafka://")):
        sys.exit(__doc__)
    send = send_to_redis if sys.argv[1].startswith("redis://") else send_to_kafka
    send(sys.argv[1])
    print("sent 10,000 payments and 9,800 verdicts")
