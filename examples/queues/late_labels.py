"""Score payments on Redis while their fraud labels come late, and kill the worker on the way.

pip install '.[redis]'
python examples/queues/late_labels.py

It starts a redis-server of its own, which must be on PATH, unless it is given a server's URL.
"""

import bisect
import collections
import contextlib
import json
import math
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import redis

from streambin.connectors import records

PAYMENTS = 6000
FEATURES = "amount", "account_days", "km"
make_messages = runpy.run_path(str(Path(__file__).parents[1] / "payments.py"))["messages"]


def interval(history, output, feature):
    """Return what an output's bin id meant when it was written."""
    known = history[feature]
    record = known[
        bisect.bisect_right(known, output["streambin_version"], key=lambda one: one["version"]) - 1
    ]
    place, edges = record["ids"].index(output[feature]), [-math.inf, *record["cut_points"], math.inf]
    return edges[place], edges[place + 1]


def main(server, client):
    job = f"example-{uuid.uuid4().hex[:8]}"
    names = {name: f"{job}.{name}" for name in ("payments", "verdicts", "scored", "bins")}
    url = {name: f"{server}?stream={stream}" for name, stream in names.items()}
    # With -P, a run in the clone takes the installed package, and not the uncompiled source.
    worker = [sys.executable, "-P", "-m", "streambin", "run", f"{url['payments']},{names['verdicts']}"]
    worker += ["--to", url["scored"], "--history", url["bins"], "--job", job]
    worker += ["--key", "id", "--target", "fraud", "--model", "scorecard", "--event", "true"]

    def send(messages):
        for stream, message in messages:
            client.xadd(names[stream], {"data": json.dumps(message)})

    messages = make_messages(PAYMENTS)
    with subprocess.Popen(worker) as process:
        try:
            send(messages[:5000])
            while not client.xlen(names["scored"]) and process.poll() is None:
                time.sleep(0.05)
            send(messages[5000:8000])
        finally:
            process.kill()
    print(
        f"The worker was killed after {client.xlen(names['scored']):,} outputs. It starts again.", flush=True
    )
    send(messages[8000:])
    subprocess.run([*worker, "--stop-at-end"], check=True)

    # The consumer needs only the two streams. It is shown the payments here so that it can be checked.
    history = collections.defaultdict(list)
    for _, entry in client.xrange(names["bins"]):
        record = json.loads(entry[b"data"])
        history[record["feature"]].append(record)
    outputs = list(records(url["scored"], stop_at_end=True))
    payments, right = {message["id"]: message for stream, message in messages if stream == "payments"}, 0
    for output in outputs:
        meant = {feature: interval(history, output, feature) for feature in FEATURES}
        right += all(low < payments[output["id"]][name] <= high for name, (low, high) in meant.items())
    print(f"{len(outputs):,} outputs for {len({output['id'] for output in outputs}):,} payments.")
    print(f"In {right:,} of them, each id decodes to an interval that holds the payment's value.")
    riskiest = max(outputs[-100:], key=lambda output: output["probability"])
    print(f"Of the last 100, {riskiest['id']} is the likeliest fraud, at {riskiest['probability']:.0%}:")
    for feature in FEATURES:
        print(
            "  {} is in bin {}, ({:g}, {:g}]".format(
                feature, riskiest[feature], *interval(history, riskiest, feature)
            )
        )
    client.delete(*names.values(), f"streambin:{job}")


@contextlib.contextmanager
def own_server():
    if shutil.which("redis-server") is None:
        sys.exit(__doc__)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--appendonly", "yes"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            if not any("Ready to accept connections" in line for line in process.stdout):
                sys.exit("redis-server did not start")
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()


if __name__ == "__main__":
    with (
        contextlib.nullcontext(sys.argv[1]) if sys.argv[1:] else own_server() as address,
        redis.Redis.from_url(address) as connection,
    ):
        main(address, connection)
