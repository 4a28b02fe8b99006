"""Store what the installed streambin writes, with what it must go on to do.

    python tests/releases/make.py tests/releases/v2 [PART ...]

Run it once for each release that stores something new, with that release installed, and the brokers and
Spark that the tests need. It uses public names alone. The files of earlier releases never change.
"""

import contextlib
import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import msgpack

import streambin
from streambin import Discretizer, NaiveBayes, methods

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[1] / "connectors" / "brokers"))
import clients
import servers
from releases import recipes, recipes_2, recipes_3, recipes_cards, recipes_files


def small(method="camna", **settings):
    return Discretizer(method, max_bins=5, n_centroids=16, **settings)


def taught(name, model):
    for row in recipes.lessons(name, 1, 2000):
        model.learn_one(*row)
    return model


def write_json(path, content):
    path.write_text(json.dumps(content, separators=(",", ":")) + "\n")


def expect(path, model, **more):
    write_json(path.with_suffix(".json"), {"behaviour": recipes.behaviour(model), **more})


def models(folder):
    outputs = ["ordinal", "onehot", "interval", "centroid", "woe"]
    samples = {
        "discretizer": Discretizer(),
        "naive-bayes": NaiveBayes(Discretizer(methods.ChiMerge(0.01), halflife=300)),
        "naive-bayes-without-halflife": NaiveBayes(small(), alpha=0.5),
        "halflife": small(halflife=150, refresh_every=70),
        "features": small(features=["gaps", 7]),
        # These labels are not numbers, so "variance" has its sample in `since_2`.
        **{f"method-{name}": small(name) for name in methods.BY_NAME if name != "variance"},
        **{f"output-{name}": small(output=name) for name in outputs},
    }
    for name, model in samples.items():
        taught(name, model).save(folder / f"{name}.msgpack")
        expect(folder / name, model)
    pickled = {
        "pickled-discretizer": small(methods.KMeans(3), output="interval"),
        "pickled-naive-bayes": NaiveBayes(small(halflife=500)),
        "pickled-own-method": small(recipes.Halves(0.25)),
    }
    for name, model in pickled.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(taught(name, model)))
        expect(folder / name, model)


def files(folder):
    """A row with too many cells stops a run in the middle of its file. The tests use the mended file."""
    for name, (style, flags) in recipes.FILE_JOBS.items():
        job = folder / name
        job.mkdir()
        lines = recipes.as_csv(recipes.records(600), **style).splitlines(keepends=True)
        states = []
        for stop in [310] if name == "stopped" else [310, 340]:
            bad = style["delimiter"].join("123456") + "\n"
            (job / "in.csv").write_text("".join([*lines[: stop + 1], bad, *lines[stop + 2 :]]))
            run = recipes.run_file_job(job, *flags, "--n-centroids=16", "--refresh-every=100")
            assert streambin.load(job / "state.msgpack").n_rows == stop, run.stderr
            states.append((job / "state.msgpack").read_bytes())
        if name == "killed":
            # What a kill between two commits leaves: output past the checkpoint, ending inside a row.
            (job / "state.msgpack").write_bytes(states[0])
            (job / "out.csv").write_bytes((job / "out.csv").read_bytes()[:-4])
        (job / "in.csv").unlink()
        expect(job / "state", streambin.load(job / "state.msgpack"))


@contextlib.contextmanager
def connected(server, client):
    with tempfile.TemporaryDirectory() as home, server(home) as up, contextlib.closing(client(up)) as made:
        yield made


def to_a_file(folder, url, **settings):
    folder.mkdir()
    state = folder / "state.msgpack"
    result = recipes.run_queue_job(url, folder / "out.jsonl", state=state, discretizer=small(), **settings)
    expect(state, result.model)


def redis(folder):
    source, sink = (f"{folder.parent.name}-{name}" for name in ("in", "out"))
    with connected(servers.RedisServer, clients.RedisClient) as client:
        client.put(source, recipes.records(80))
        result = recipes.run_queue_job(client.url(source), client.url(sink), discretizer=small())
        to_a_file(folder / "to-file", client.url(source))
        (frozen := folder / "frozen").mkdir()
        result.model.save(frozen / "state.msgpack")
        recipes.run_queue_job(client.url(source), None, state=frozen / "state.msgpack", frozen=True)
        dump = {"streams": {}, "hashes": {}}
        for key in sorted(map(bytes.decode, client.redis.keys())):
            if client.redis.type(key) == b"hash":
                dump["hashes"][key] = client.redis.hgetall(key)
            else:
                dump["streams"][key] = client.redis.xrange(key)
    (folder / "server.msgpack").write_bytes(msgpack.packb(dump))
    expect(folder / "server", result.model)


def topics_of(client):
    return {
        name: {
            "partitions": len(topic.partitions),
            "records": [
                [m.native.partition(), m.native.key(), m.body, m.headers, m.native.timestamp()[1]]
                for m in client.read(name)
            ],
        }
        for name, topic in sorted(client.admin.list_topics(timeout=30).topics.items())
        if not name.startswith("__")
    }


def kafka(folder):
    source, sink = (f"{folder.parent.name}-{name}" for name in ("in", "out"))
    with connected(servers.KafkaServer, lambda up: clients.KafkaClient(up.hosts)) as client:
        client.create(source, 2)
        client.put(source, recipes.records(80)[:50], partition=0)
        client.put(source, recipes.records(80)[50:], partition=1)
        result = recipes.run_queue_job(client.url(source), client.url(sink), discretizer=small())
        dump = topics_of(client)
    (folder / "server.msgpack").write_bytes(msgpack.packb(dump))
    expect(folder / "server", result.model)


def published(folder):
    """A learner has published to a Kafka topic, and a subscriber has binned the same rows."""
    source, sink, model = (f"{folder.parent.name}-shared-{name}" for name in ("in", "out", "model"))
    with connected(servers.KafkaServer, lambda up: clients.KafkaClient(up.hosts)) as client:
        client.create(source, 1)
        client.put(source, recipes.records(80))
        result = recipes.run_queue_job(
            client.url(source), None, publish=client.url(model), discretizer=small()
        )
        streambin.run(client.url(source), client.url(sink), subscribe=client.url(model), stop_at_end=True)
        dump = topics_of(client)
    (folder / "server.msgpack").write_bytes(msgpack.packb(dump))
    expect(folder / "server", result.model)


def nats(folder):
    source = f"{folder.parent.name}-in"
    with connected(servers.NatsServer, clients.NatsClient) as client:
        client.create(source)
        client.put(source, recipes.records(80), one_by_one=True)
        to_a_file(folder / "to-file", client.url(source))


def mqtt(folder):
    source = f"{folder.parent.name}-in"
    with connected(servers.MqttServer, clients.MqttClient) as client:
        recipes.run_queue_job(client.url(source), None, job=source)  # makes the session
        client.put(source, recipes.records(80))
        to_a_file(folder / "to-file", client.url(source), job=source)


def rabbitmq(folder):
    source = f"{folder.parent.name}-in"
    with connected(servers.RabbitServer, lambda up: clients.RabbitClient(up, "stream")) as client:
        client.create(source)
        client.put(source, recipes.records(80))
        to_a_file(folder / "to-file", client.url(source))


def spark(folder):
    """A classic session tells a handler its query's id. Spark Connect does not."""
    from pyspark.sql import SparkSession

    from streambin.spark import batch_handler

    local = {"spark.master": "local[1]", "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    with SparkSession.builder.config(map=local).getOrCreate() as session:
        for name, query in {"with-query": "the-query", "without-query": None}.items():
            session.sparkContext.setLocalProperty("sql.streaming.queryId", query)
            state, outputs = folder / f"{name}.msgpack", {}
            handle = batch_handler(
                lambda df, number, outputs=outputs: outputs.update({number: sorted(map(list, df.collect()))}),
                state=state,
                target="label",
                ignore=["n"],
                discretizer=small(),
            )
            for number in range(2):
                handle(recipes.spark_batch(session, number), number)
            expect(state, streambin.load(state), query=query, last_batch=outputs[1])


def since_2(folder):
    for name, model in recipes_2.models().items():
        for row in recipes_2.lessons(name, 1, 2000):
            model.learn_one(*row)
        model.save(path := folder / f"{name}.msgpack")
        path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
        write_json(path.with_suffix(".json"), recipes_2.behaviour(streambin.load(path)))
    (job := folder / "late").mkdir()
    recipes_2.run_late_job(job, 100)
    (job / "in.jsonl").unlink()
    with connected(servers.RedisServer, clients.RedisClient) as client:
        state, flags = folder / "journal.msgpack", "--key=id --target=label --nested --model=scorecard"
        command = [
            sys.executable,
            "-m",
            "streambin",
            "run",
            client.url("in"),
            "--state",
            state,
            *flags.split(),
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as worker:
            for start, learned in (0, 60), (150, 70):
                client.put("in", recipes_2.messages(100)[start : start + 150])
                servers.wait_until(lambda n=learned: state.exists() and rows_in(state) == n)
            worker.kill()
    check_journal(state)
    write_json(state.with_suffix(".json"), {"rows": rows_in(state)})


def cards(folder):
    for name, card in recipes_cards.cards().items():
        for row in recipes_cards.loans(1, 1500):
            card.learn_one(*row)
        card.save(path := folder / f"{name}.msgpack")
        write_json(path.with_suffix(".json"), recipes_cards.behaviour(card))


def killed(folder):
    """Each worker follows a file that grows twice, and is killed once it has committed all of it."""
    for name, make in recipes_cards.JOBS.items():
        (job := folder / name).mkdir()
        state, settings = job / "state.msgpack", {"discretizer": make(), "follow": True}
        recipes_cards.write_messages(job, 600)
        worker = multiprocessing.Process(target=recipes_cards.run_job, args=[job], kwargs=settings)
        worker.start()
        for events in 600, 620, 640:
            recipes_cards.write_messages(job, events)
            servers.wait_until(lambda state=state, n=events - 30: state.exists() and rows_in(state) == n)
        worker.kill()
        worker.join()
        check_journal(state)
        (job / "in.jsonl").unlink()
        bins = recipes.discretizer_of(streambin.load(state))
        outputs = [bins.transform_one(x) for x, _, _ in recipes_cards.loans(2, 40)]
        write_json(job / "state.json", {"rows": bins.n_rows, "outputs": outputs})


def sklearn(folder):
    from releases import recipes_sklearn

    for name, estimator in recipes_sklearn.estimators().items():
        estimator.fit(*recipes_sklearn.frame(1, 1500))
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        write_json(folder / f"{name}.json", recipes_sklearn.behaviour(estimator))


def since_3(folder):
    for name, model in recipes_3.models().items():
        for row in recipes_3.readings(1, 1500):
            model.learn_one(*row)
        model.save(folder / f"{name}.msgpack")
    with tempfile.TemporaryDirectory() as home:
        recipes_3.write_messages(Path(home), "fleet", 1500)
        source, flags = Path(home, "in.jsonl"), "--target=failed --weight=w --pdo=40 --whole-points"
        fit = [sys.executable, "-m", "streambin", "fit", source, "--state", folder / "fitted.msgpack"]
        subprocess.run([*fit, *flags.split()], check=True)
        (subscriber := folder / "subscriber").mkdir()
        learner = {"target": "failed", "weight": "w", "n_centroids": 16, **recipes_3.JOBS["fleet"]}
        streambin.run(source, publish=subscriber / "model.msgpack", **learner)
    recipes_3.run_subscriber(subscriber, 20)
    (subscriber / "in.jsonl").unlink()
    for name in recipes_3.JOBS:
        (job := folder / name).mkdir()
        recipes_3.write_messages(job, name, 200)
        worker = multiprocessing.Process(target=recipes_3.run_job, args=[job, name])
        worker.start()
        for rows in 200, 205, 210:
            recipes_3.write_messages(job, name, rows)
            wait_for_commit(job, rows)
        worker.kill()
        worker.join()
        check_journal(job / "state.msgpack")
        (job / "in.jsonl").unlink()
    for path in folder.rglob("*.msgpack"):
        write_json(path.with_suffix(".json"), recipes_3.behaviour(streambin.load(path)))


def positions(folder):
    for name, (source, _, _) in recipes_files.JOBS.items():
        (job := folder / name).mkdir()
        if name == "frozen":
            learner = {"target": "label", "ignore": ["n"], "discretizer": small()}
            streambin.run(recipes.records(recipes_files.STORED), state=job / "state.msgpack", **learner)
        recipes_files.write(job, name, 40 if name == "parquet" else recipes_files.STORED)
        recipes_files.run(job, name, discretizer=small())
        if name == "parquet":
            recipes_files.write(job, name, recipes_files.STORED)
            (worker := multiprocessing.Process(target=die_with_rows_pending, args=[job])).start()
            worker.join()
            assert (job / "out.parquet.pending").stat().st_size
        (shutil.rmtree if (job / source).is_dir() else os.remove)(job / source)


def die_with_rows_pending(job):
    replace = os.replace

    def replace_or_die(draft, path):
        if str(path).endswith("out.parquet"):
            os.remove(draft)
            os._exit(0)
        replace(draft, path)

    os.replace = replace_or_die
    recipes_files.run(job, "parquet")


def remembered(folder):
    for name, (settings, before, _) in recipes_3.REMEMBERING.items():
        streambin.run(iter(before), state=folder / f"{name}.msgpack", **settings)


def wait_for_commit(job, rows):
    """The outputs are written first, and then the state."""
    out, state = job / "out.jsonl", job / "state.msgpack"
    servers.wait_until(lambda: out.exists() and out.read_bytes().count(b"\n") == rows)
    servers.wait_until(lambda: state.exists() and state.stat().st_mtime_ns > out.stat().st_mtime_ns)


def check_journal(state):
    with state.open("rb") as file:
        (reader := msgpack.Unpacker(file)).skip()
        assert reader.tell() < state.stat().st_size, "the worker left no journal"


def rows_in(state):
    return recipes.discretizer_of(streambin.load(state)).n_rows


if __name__ == "__main__":
    makers = models, files, redis, kafka, rabbitmq, spark, since_2, cards, killed, sklearn, since_3
    parts = {part.__name__: part for part in (*makers, positions, published, nats, mqtt, remembered)}
    for name in sys.argv[2:] or parts:
        folder = Path(sys.argv[1], name).resolve()
        folder.mkdir(parents=True)  # refuses to change a sample that exists
        try:
            parts[name](folder)
        except BaseException:
            shutil.rmtree(folder)
            raise
        for lock in folder.rglob("*.lock"):
            lock.unlink()
