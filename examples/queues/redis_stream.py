"""Bin a Redis stream in two runs: the second picks up from the checkpoint that the first left in Redis.

pip install '.[redis]'
redis-server --bind 127.0.0.1 --save '' &
python examples/queues/redis_stream.py redis://127.0.0.1:6379/0
"""

import json
import sys
import uuid

import redis
from river import datasets, metrics, naive_bayes

import streambin
from streambin.connectors import records


def main(server):
    client = redis.Redis.from_url(server)
    job = f"example-{uuid.uuid4().hex[:8]}"
    raw, binned = f"{job}.raw", f"{job}.binned"
    messages = [json.dumps(x | {"kind": y}) for x, y in datasets.ImageSegments()]

    for part in (messages[:1000], ["not JSON", *messages[1000:]]):
        for message in part:
            client.xadd(raw, {"data": message})
        source, sink = f"{server}?stream={raw}", f"{server}?stream={binned}"
        result = streambin.run(source, sink, target="kind", job=job, stop_at_end=True)
        print(f"binned {result.rows}, rejected {result.rejected}, learned {result.model.n_rows} in all")

    for _, letter in client.xrange(f"{raw}.rejects"):
        print("dead letter:", letter[b"streambin_reason"].decode())

    # Downstream, any river model can learn from the bins.
    model, accuracy = naive_bayes.CategoricalNB(), metrics.Accuracy()
    for x in records(sink, stop_at_end=True):
        y = x.pop("kind")
        accuracy.update(y, model.predict_one(x))
        model.learn_one(x, y)
    print(f"{accuracy}, where guessing among the seven kinds gets 14%")

    client.delete(raw, binned, f"{raw}.rejects", f"streambin:{job}")
    client.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
