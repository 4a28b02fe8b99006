import contextlib
import os
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spark_job
from pyspark.errors import StreamingQueryException
from spark_frames import class_counts, sample

import streambin
from streambin import Discretizer, RecordError, SnapshotError, StreambinError
from streambin.snapshots.state_file import FileStore
from streambin.spark import batch_handler, fit, transform


def write_files(folder, count):
    """Write files that make `count / 2` micro-batches, in a set order. The boundary moves, so the bins do."""
    folder.mkdir()
    tables = [sample(1000, seed=i, boundary=0.2 + i / 12) for i in range(count)]
    for i, table in enumerate(tables):
        pq.write_table(table, folder / f"{i}.parquet")
        os.utime(folder / f"{i}.parquet", (1e9 + i, 1e9 + i))
    return pa.concat_tables(tables)


def attempts(folder, batch_id):
    return [pq.read_table(path).sort_by("id") for path in sorted((folder / "out" / str(batch_id)).iterdir())]


class Job:
    """A handler that is called directly, as Spark would call it."""

    def __init__(self, spark, state, **options):
        self.spark, self.state, self.out = spark, state, []
        self.handle = batch_handler(self.sink, state=state, target="label", ignore=["id"], **options)

    def sink(self, df, batch_id):
        self.out.append((batch_id, df.toArrow()))

    def __call__(self, batch_id, table=None):
        table = sample(500, seed=batch_id) if table is None else table
        self.handle(self.spark.createDataFrame(table).coalesce(1), batch_id)


@pytest.fixture
def job(spark, tmp_path):
    return Job(spark, tmp_path / "state.bin")


@pytest.fixture(scope="module")
def two_batches(spark, tmp_path_factory):
    job = Job(spark, tmp_path_factory.mktemp("state") / "state.bin")
    job(0)
    job(1)
    return job.state.read_bytes()


def run_until_killed(source, folder, batch_id, moment):
    command = [sys.executable, spark_job.__file__, source, folder, str(batch_id), moment]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, start_new_session=True, stdout=log, stderr=log)
    try:
        assert process.wait(900) == -signal.SIGKILL, (folder / "log").read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_a_killed_stream_ends_as_an_unbroken_one(spark, tmp_path):
    source, broken, unbroken = tmp_path / "in", tmp_path / "broken", tmp_path / "unbroken"
    rows = write_files(source, 8)
    broken.mkdir()
    unbroken.mkdir()
    run_until_killed(source, broken, 1, "before the state is saved")
    assert streambin.load(broken / "state.bin").n_rows == 2000
    run_until_killed(source, broken, 2, "before Spark commits")
    assert streambin.load(broken / "state.bin").n_rows == 6000
    for folder in broken, unbroken:
        spark_job.run(spark, source, folder / "checkpoint", spark_job.handler(folder))

    model = streambin.load(broken / "state.bin")
    assert model.to_bytes() == streambin.load(unbroken / "state.bin").to_bytes()
    assert model.n_rows == len(rows)
    assert class_counts(model, "x") == {
        label: rows["label"].to_pylist().count(label) for label in ("no", "yes")
    }
    for batch_id, tries in enumerate([1, 2, 2, 1]):
        assert attempts(broken, batch_id) == attempts(unbroken, batch_id) * tries
    assert pa.concat_tables(attempts(broken, i)[-1] for i in range(4))["id"] == rows["id"]

    # A new checkpointLocation starts again from batch 0.
    before = (broken / "state.bin").read_bytes()
    with pytest.raises(StreamingQueryException, match=r"state\.bin belongs to query"):
        spark_job.run(spark, source, tmp_path / "another", spark_job.handler(broken))
    assert (broken / "state.bin").read_bytes() == before


def test_a_batch_is_binned_by_the_model_from_before_it_even_on_replay(job):
    job(0)
    first = streambin.load(job.state)
    shifted = sample(2000, seed=1, boundary=0.8)
    job(1, shifted)
    saved = job.state.read_bytes()
    job(1, shifted)
    assert job.state.read_bytes() == saved
    second = streambin.load(job.state)
    assert second.n_rows == 2500
    features = shifted.select(["x", "k"])
    assert first.transform_many(features) != second.transform_many(features)

    (_, cold), (_, binned), replayed = job.out
    assert set(cold["x"].to_pylist()) == {0, -1}
    assert cold.schema == binned.schema
    assert binned.select(["x", "k"]).to_pydict() == first.transform_many(features).to_pydict()
    assert binned.drop_columns(["x", "k"]) == shifted.drop_columns(["x", "k"])
    assert replayed == (1, binned)


def test_an_empty_batch_moves_only_the_position(job, two_batches):
    job.state.write_bytes(two_batches)
    job(2, sample(0))
    assert streambin.load(job.state).to_bytes() == streambin.from_bytes(two_batches).to_bytes()
    job(3)
    assert streambin.load(job.state).n_rows == 1500


def test_a_failed_batch_changes_nothing_and_can_be_tried_again(job, two_batches):
    job.state.write_bytes(two_batches)
    df = job.spark.createDataFrame(sample(500))
    with pytest.raises(ZeroDivisionError):
        batch_handler(lambda *_: 1 / 0, state=job.state, target="label", ignore="id")(df, 2)
    with pytest.raises(RecordError, match="a weight must be"):
        batch_handler(job.sink, state=job.state, target="label", weight="x")(df, 2)
    assert job.state.read_bytes() == two_batches
    assert not job.out
    assert not df.is_cached
    job(2)
    assert streambin.load(job.state).n_rows == 1500


@pytest.mark.parametrize(
    ("batch_id", "message"),
    [
        (0, "has learned up to batch 1"),
        (3, "has learned up to batch 1"),
        (1, "a batch 1 that had other rows"),
    ],
)
def test_another_querys_batches_are_refused(job, two_batches, batch_id, message):
    job.state.write_bytes(two_batches)
    with pytest.raises(StreambinError, match=message):
        job(batch_id, sample(500, seed=9))
    assert job.state.read_bytes() == two_batches
    assert not job.out


def test_a_lost_state_is_refused_and_a_plain_snapshot_is_adopted(job, two_batches, caplog):
    with pytest.raises(StreambinError, match="does not hold the model of the batches before"):
        job(7)
    job.state.write_bytes(two_batches)
    streambin.from_bytes(streambin.load(job.state).to_bytes()).save(job.state)
    job(7)
    assert streambin.load(job.state).n_rows == 1500
    assert "starts at batch 7" in caplog.text


def test_the_discretizer_seeds_only_a_new_state(spark, tmp_path):
    seed = Discretizer(output="interval", halflife=1e6)
    seed.learn_many(sample(300).select(["x"]), sample(300)["label"])
    for batch_id in range(2):
        Job(spark, tmp_path / "state.bin", discretizer=seed)(batch_id)
    assert (seed.n_rows, streambin.load(tmp_path / "state.bin").n_rows) == (300, 1300)
    with pytest.raises(
        StreambinError, match=r"the discretizer has halflife=None, but .* has halflife=1000000"
    ):
        Job(spark, tmp_path / "state.bin", discretizer=Discretizer())(2)


def test_a_second_writer_is_refused(job):
    with contextlib.closing(FileStore(job.state)) as other:
        other.open()
        with pytest.raises(StreambinError, match="in use by another"):
            job(0)
    assert not job.out


def test_a_foreign_file_is_left_alone(job):
    job.state.write_text("my notes")
    with pytest.raises(SnapshotError, match=r"state\.bin: this is not a streambin snapshot"):
        job(0)
    assert job.state.read_text() == "my notes"


def test_the_command_reads_the_state(job, two_batches):
    job.state.write_bytes(two_batches)
    command = [sys.executable, "-m", "streambin"]
    shown = subprocess.run([*command, "show", job.state], capture_output=True, text=True, check=True)
    assert "yes" in shown.stdout
    frozen = [*command, "run", "-", "--state", job.state, "--frozen"]
    done = subprocess.run(frozen, input="x,k\n0.9,8\n", capture_output=True, text=True, check=True)
    assert done.stdout == "x,k\n{x},{k}\n".format(
        **streambin.load(job.state).transform_one({"x": 0.9, "k": 8})
    )


def test_spark_connect(spark, connect_port, tmp_path):
    from pyspark.sql.connect.session import SparkSession as RemoteSession  # warns about pandas

    source = tmp_path / "in"
    write_files(source, 4)
    remote = RemoteSession(f"sc://127.0.0.1:{connect_port}")
    try:
        frames = [session.read.parquet(str(source)) for session in (remote, spark)]
        model, classic = (fit(df, target="label", ignore=["id"]) for df in frames)
        assert model.to_bytes() == classic.to_bytes()
        assert transform(frames[0], model).collect() == transform(frames[1], model).collect()
        spark_job.run(remote, source, tmp_path / "checkpoint", spark_job.handler(tmp_path))
    finally:
        remote.stop()
    assert class_counts(streambin.load(tmp_path / "state.bin"), "x") == class_counts(model, "x")
    assert len(attempts(tmp_path, 1)[0]) == 2000
