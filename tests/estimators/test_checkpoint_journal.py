import contextlib
import copy
import random

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streambin
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.journal import GROWTH, Journal
from streambin.snapshots import journal
from streambin.snapshots.state_file import FileStore


def commits(rows, chained=False, **settings):
    """Yield what a commit after each row holds, and the snapshot that it stands for."""
    checkpoint, log, digests = Checkpoint(streambin.Discretizer(**settings)), None, b""
    pipeline = checkpoint.pipeline()
    for number, (x, y) in enumerate(rows):
        pipeline.take_row(x, y, None)
        digests = (digests + random.Random(number).randbytes(8))[-800:]
        checkpoint.sources["queue"] = [False, number, digests]
        whole = checkpoint.to_bytes()
        data = log and log.extend(checkpoint.notes())
        if data is None:
            data, log = whole, Journal(whole, pipeline, checkpoint.notes())
        yield data if chained else bytes(data), whole


def plain_rows(count, features=2):
    generator = random.Random(0)
    return [({f"f{n}": generator.random() for n in range(features)}, row % 2) for row in range(count)]


@pytest.mark.parametrize("settings", [{}, {"halflife": 5}, {"features": ["a", 7]}, {"method": "quantile"}])
def test_a_journal_gives_the_bytes_of_the_snapshot_that_it_stands_for(settings):
    generator, rows = random.Random(1), []
    for number in range(150):
        odd = [None, float("nan"), float("inf"), 10**30, -3, *(generator.random() for _ in range(20))]
        x = {name: generator.choice(odd) for name in generator.sample(["a", "b", 7, f"c{number // 50}"], 3)}
        x["late"] = None if number < 30 else "words" if number < 90 else 1.5
        rows.append((x, generator.choice([None, "yes", True, number // 60])))
    journalled = 0
    for data, whole in commits(rows, **settings):
        assert Checkpoint.from_bytes(data).to_bytes() == whole
        journalled += data != whole
    assert journalled > 100


def test_a_commit_costs_under_a_hundredth_of_a_snapshot():
    last, written, snapshots = None, 0, 0
    for number, (data, whole) in enumerate(commits(plain_rows(400, 50), chained=True)):
        if number >= 100:
            written, snapshots = written + len(journal.added(last, data) or data), snapshots + len(whole)
        last = data
    assert written * (1 + 1 / GROWTH) < snapshots / 100


def test_a_journal_is_bounded_and_holds_no_text():
    rows = [(x | {"note": "private"}, y) for x, y in plain_rows(900, 1)]
    sizes = [
        len(data) / len(journal.split(data)[0])
        for data, _ in commits(rows, n_centroids=16)
        if b"private" not in data
    ]
    assert len(sizes) == len(rows)
    assert GROWTH / 2 < max(sizes) <= GROWTH + 1


def test_a_crash_at_any_byte_leaves_the_commit_before():
    (before, whole), (after, _) = list(commits(plain_rows(6)))[-2:]
    for size in range(len(before), len(after)):
        assert Checkpoint.from_bytes(after[:size]).to_bytes() == whole
    for size in (len(before), len(before) + 20):
        assert Checkpoint.from_bytes(after[:size].ljust(len(after), b"\0")).to_bytes() == whole


def test_damage_is_not_taken_for_a_crash():
    *_, (first, _), (second, _), (data, _) = commits(plain_rows(6))
    for at in range(len(journal.split(data)[0]), len(data) - 1):
        with pytest.raises(streambin.SnapshotError, match="altered"):
            streambin.from_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
    with pytest.raises(streambin.SnapshotError, match="altered"):
        streambin.from_bytes(first + data[len(second) :])


def test_a_file_is_appended_to_unless_it_was_replaced(tmp_path):
    path, steps = tmp_path / "state", [data for data, _ in commits(plain_rows(8), chained=True)][4:]
    with contextlib.closing(FileStore(path)) as store:
        store.open()
        store.commit(steps[0])
        inode = path.stat().st_ino
        store.commit(steps[1])
        assert (path.stat().st_ino, path.read_bytes()) == (inode, bytes(steps[1]))
        for data, meddle in zip(steps[2:], [streambin.Discretizer().save, type(path).unlink], strict=True):
            meddle(path)
            store.commit(data)
            assert path.read_bytes() == data


PLAIN = st.recursive(
    st.sampled_from(
        [None, 1, True, 1.0, float("nan"), "a", b"", b"ab" * 9, b"ab" * 10 + b"c", b"b" + b"ab" * 9]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", 0]), inner),
    max_leaves=4,
)


@given(PLAIN, PLAIN)
def test_a_difference_makes_the_new_data(old, new):
    patched = journal.patched(copy.deepcopy(old), journal.difference(old, new))
    assert msgpack.packb(patched) == msgpack.packb(new)


def test_a_journal_holds_the_values_of_an_identifier():
    rows = [({"id": f"n{n}", "x": n % 5}, n % 2) for n in range(200)]
    for data, whole in commits(rows, rules=[streambin.Rule(categorical="auto")]):
        assert Checkpoint.from_bytes(data).to_bytes() == whole
