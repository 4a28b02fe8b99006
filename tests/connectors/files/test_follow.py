"""A followed file gives each row once and in order, however it is rotated and whenever the run stops."""

import csv
import gzip
import json
import logging
import os
import pathlib
import shutil
import tempfile
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.connectors.files import follow
from streambin.formats.layout import Reading

HEADER = "n,x,word\n"
HISTORIES = int(os.environ.get("STREAMBIN_ROTATIONS", 150 if os.environ.get("CI") else 40))


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(follow, "POLL", 0)
    monkeypatch.setattr(follow, "GRACE", 0)


class Log:
    """A writer of numbered rows, and what logrotate does to its file."""

    def __init__(self, folder, name="app.csv", *, headers=True, names="falling"):
        self.path, self.count, self.rest = pathlib.Path(folder, name), 0, b""
        self.headers, self.names, self.turns, self.tick = headers, names, 0, 0
        self.header = HEADER.encode() * name.endswith(".csv")
        self.path.write_bytes(self.header)

    def line(self):
        n, self.count = self.count, self.count + 1
        row = {"n": n, "x": n * 37 % 101 / 4, "word": f"é{n % 3}"}
        text = ",".join(map(str, row.values())) if self.header else json.dumps(row, ensure_ascii=False)
        return f"{text}\n".encode()

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        self.tick += 1  # The clock of a file system is too coarse for a test.
        os.utime(self.path, (1e9 + self.tick,) * 2)

    def write(self, rows, cut=0):
        data = self.rest + b"".join(self.line() for _ in range(rows))
        end = len(data) - (cut if rows else 0)
        self.append(data[:end])
        self.rest = data[end:]

    def rotate(self, how, pack=False):
        self.write(0)
        self.turns += 1
        name = {"falling": ".1", "rising": f".{self.turns}", "dated": f"-202501{self.turns:02}"}[self.names]
        for n in range(self.turns - 1, 0, -1) if self.names == "falling" else ():
            for old in self.path.parent.glob(f"{self.path.name}.{n}*"):
                if old.name.removesuffix(".gz").endswith(f".{n}"):
                    old.rename(f"{self.path}.{n + 1}" + ".gz" * (old.suffix == ".gz"))
        kept = pathlib.Path(f"{self.path}{name}")
        if how == "rename":
            self.path.rename(kept)
        else:
            shutil.copy2(self.path, kept)
        self.path.write_bytes(self.header * self.headers)
        if pack:
            packed = pathlib.Path(f"{kept}.gz")
            packed.write_bytes(gzip.compress(kept.read_bytes()))
            shutil.copystat(kept, packed)
            kept.unlink()


class Reader:
    """The source alone, restarted from its positions as the worker does."""

    def __init__(self, path):
        self.source = follow.Follower(str(path), "log", Reading(), stop_at_end=True)
        self.source.open(None)
        self.records, self.commit = [], (self.source.position(), 0)

    def read(self, times=10_000):
        for _ in range(times):
            if (batch := self.source.read()) is None:
                return
            assert [message.error for message in batch if message.error] == []
            self.records += [message.record for message in batch]
        assert times < 100

    def save(self):
        self.commit = self.source.position(), len(self.records)

    def restart(self):
        del self.records[self.commit[1] :]
        self.source.open(self.commit[0])


STEPS = st.one_of(
    st.tuples(st.just("write"), st.sampled_from([1, 2, 5, 400]), st.integers(0, 8)),
    st.tuples(st.just("rotate"), st.sampled_from(["rename", "copy"]), st.booleans()),
    st.tuples(st.just("read"), st.sampled_from([1, 2, 10_000])),
    st.tuples(st.sampled_from(["save", "restart"])),
)


@settings(max_examples=HISTORIES)
@given(
    st.sampled_from(["app.csv", "app.jsonl"]),
    st.booleans(),
    st.sampled_from(["falling", "dated"]),
    st.lists(STEPS, max_size=25),
)
def test_any_history_of_writes_rotations_and_kills_gives_each_row_once(name, headers, names, steps):
    with tempfile.TemporaryDirectory() as folder:
        log = Log(folder, name, headers=headers, names=names)
        reader = Reader(log.path)
        log.write(1)
        try:
            for step, *arguments in steps:
                getattr(log if step in ("write", "rotate") else reader, step)(*arguments)
            log.write(1)
            reader.read()
        finally:
            reader.source.close()
    assert [(int(row["n"]), row["word"]) for row in reader.records] == [
        (n, f"é{n % 3}") for n in range(log.count)
    ]


def catch_up(log, to="out.jsonl", **more):
    folder = log.path.parent
    arguments = {"state": folder / "state.bin", "ignore": ["n"], "follow": True, "stop_at_end": True}
    return streambin.run(log.path, folder / to, **arguments | more)


def written(log):
    return [json.loads(line) for line in (log.path.parent / "out.jsonl").read_text().splitlines()]


def numbers(log):
    return [int(row["n"]) for row in written(log)]


@pytest.mark.parametrize("names", ["falling", "rising", "dated"])
@pytest.mark.parametrize("how", ["rename", "copy"])
def test_rotations_during_a_stop_give_an_unbroken_runs_outputs_and_model(tmp_path, how, names):
    log = Log(tmp_path, names=names)
    log.write(30)
    log.rotate(how)  # before the job began, so these rows are not its own
    log.write(40)
    catch_up(log)
    for pack in (True, True, False):
        log.write(50)
        log.rotate(how, pack)
    log.write(60)
    model = catch_up(log).model
    whole, outputs = Log(tmp_path, "whole.csv"), []
    whole.count = 30
    whole.write(250)
    assert streambin.run(whole.path, outputs.append, ignore=["n"]).model.to_bytes() == model.to_bytes()
    assert written(log) == outputs


def test_a_half_written_line_waits_for_its_end(tmp_path, caplog):
    log = Log(tmp_path)
    log.write(5, cut=7)
    assert catch_up(log).rows == 4
    assert "is not finished" in caplog.text
    log.write(0)
    assert catch_up(log).rows == 1
    assert numbers(log) == list(range(5))


def test_the_last_line_of_a_rotated_file_needs_no_end(tmp_path, caplog):
    log = Log(tmp_path)
    log.write(5, cut=1)
    catch_up(log)
    log.rest = b""
    log.rotate("rename")
    log.write(2)
    catch_up(log)
    assert numbers(log) == list(range(7))
    assert "no end to its last line" in caplog.text


@pytest.mark.parametrize("cut", [1, 6])
def test_following_goes_on_from_a_run_that_did_not_follow_and_back(tmp_path, cut):
    log = Log(tmp_path)
    log.write(5, cut)
    catch_up(log, follow=False, rejects=tmp_path / "bad.jsonl")
    catch_up(log, rejects=tmp_path / "bad.jsonl")
    log.write(3)
    log.rotate("rename")
    log.write(2)
    catch_up(log, rejects=tmp_path / "bad.jsonl")
    log.write(2)
    assert catch_up(log, follow=False).model.n_rows == 12
    assert numbers(log) == list(range(12))


@pytest.mark.parametrize("to", ["out.csv", "out.parquet"])
def test_a_new_header_may_reorder_or_drop_the_columns_of_a_table_but_not_add_one(tmp_path, to):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    log = Log(tmp_path, headers=False)
    log.write(2)
    catch_up(log, to)
    for text in ("word;x;n\nb;1,5;2\n", "x,n\n2.5,3\n", "n,x,word,y\n4,1.5,c,7\n"):
        log.rotate("rename")
        log.append(text.encode())
    with pytest.raises(streambin.StreambinError, match="other columns"):
        catch_up(log, to)
    table = (pandas.read_csv if to == "out.csv" else pandas.read_parquet)(tmp_path / to)
    assert list(table.columns) == ["n", "x", "word"]
    assert table["n"].astype(int).tolist() == [0, 1, 2, 3]
    assert table["word"].fillna("").tolist() == ["é0", "é1", "b", ""]
    assert catch_up(log).model.n_rows == 5
    assert [list(row) for row in written(log)] == [["n", "x", "word", "y"]]


@pytest.mark.parametrize("header", ["", "exported on Tuesday\n\nCOLOUR,shape\n"])
def test_a_file_of_words_alone_keeps_its_first_row_with_or_without_a_header(tmp_path, header):
    log = Log(tmp_path, headers=False)
    log.path.write_text("exported on Monday\n\ncolour,shape\nred,round\n")
    catch_up(log, ignore=[], header_row=3)
    log.rotate("rename")
    log.append(f"{header}blue,square\n".encode())
    catch_up(log, ignore=[], header_row=3)
    assert [list(row.values()) for row in written(log)] == [["red", "round"], ["blue", "square"]]


def test_standard_output_gets_the_new_header(tmp_path, capfd):
    log = Log(tmp_path, headers=False)
    catch_up(log)
    log.write(1)
    log.rotate("rename")
    log.append(b"n,x,word,y\n1,2,c,3\n")
    streambin.run(log.path, "-", state=tmp_path / "state.bin", follow=True, stop_at_end=True)
    rows = list(csv.reader(capfd.readouterr().out.splitlines()))
    assert [(row[0], len(row)) for row in rows] == [("n", 3), ("0", 3), ("n", 4), ("1", 4)]


@pytest.mark.parametrize("stopped", [False, True])
def test_rows_that_a_truncation_may_have_taken_are_reported(tmp_path, caplog, stopped):
    log = Log(tmp_path)
    log.write(5)
    reader = Reader(log.path)
    reader.read()
    reader.save()
    log.write(3)
    log.path.write_text(HEADER)
    log.write(20)  # longer than it was, so its size shows nothing
    if stopped:
        reader.restart()
    reader.read()
    reader.source.close()
    assert [int(row["n"]) for row in reader.records] == [*range(5), *range(8, 28)]
    assert caplog.text.count("any rows after their row 6 are lost") == 1


def test_a_copy_that_is_not_yet_truncated_is_not_read_twice(tmp_path):
    log = Log(tmp_path, names="dated")
    log.write(3)
    catch_up(log)
    log.rotate("copy")
    log.write(3)
    shutil.copy2(log.path, f"{log.path}-20250102")
    log.write(1)
    catch_up(log)
    assert numbers(log) == list(range(7))


def test_a_writer_that_does_not_append_leaves_a_hole_which_is_passed_over(tmp_path):
    log = Log(tmp_path, "app.jsonl")
    with log.path.open("wb", buffering=0) as file:
        file.write(log.line() + log.line())
        catch_up(log)
        log.rotate("copy")
        file.write(log.line())
    catch_up(log)
    assert numbers(log) == [0, 1, 2]


def test_a_file_that_is_replaced_by_a_longer_one_goes_on(tmp_path):
    log = Log(tmp_path)
    log.write(3)
    reader = Reader(log.path)
    reader.read()
    shutil.copy(log.path, tmp_path / "draft")
    os.replace(tmp_path / "draft", log.path)
    log.write(2)
    reader.read()
    reader.source.close()
    assert [row["n"] for row in reader.records] == list("01234")


def test_a_link_that_is_turned_to_each_new_file_is_followed(tmp_path):
    log = Log(tmp_path)
    for day in (1, 2, 3):
        (tmp_path / f"app-2025010{day}.csv").write_text(HEADER)
        log.path.unlink()
        log.path.symlink_to(f"app-2025010{day}.csv")
        log.write(2)
        if day != 2:
            catch_up(log)
        log.write(1)
    assert numbers(log) == list(range(8))


def test_late_writes_to_a_renamed_file_are_read_or_reported(tmp_path, monkeypatch, caplog):
    log = Log(tmp_path)
    log.write(1)
    source = follow.Follower(str(log.path), "log", Reading(), stop_at_end=False)
    source.open(None)

    def read():
        return [message.record["n"] for _ in range(5) for message in source.read()]

    monkeypatch.setattr(follow, "GRACE", 1e12)
    with log.path.open("ab", buffering=0) as old:
        log.rotate("rename")
        log.write(1)
        assert read() == ["0"]
        old.write(log.line())
        assert read() == ["2"]
        monkeypatch.setattr(follow, "GRACE", 0)
        assert read() == ["1"]
        old.write(log.line())
        assert read() == []
    source.close()
    assert "still grows" in caplog.text


def test_a_run_waits_for_its_file_and_ends_when_told_to(tmp_path, caplog):
    stop, outputs = threading.Event(), []

    class Creator(logging.Handler):
        def emit(self, record):
            (tmp_path / "late.jsonl").write_text('{"x": 1}\n')

    logging.getLogger("streambin").addHandler(handler := Creator())
    try:
        streambin.run(
            tmp_path / "late.jsonl", lambda row: (outputs.append(row), stop.set()), follow=True, stop=stop
        )
    finally:
        logging.getLogger("streambin").removeHandler(handler)
    assert len(outputs) == 1
    assert "waiting for it" in caplog.text


@pytest.mark.parametrize("source", ["-", "river:Phishing", [{"x": 1}], "a.parquet", "a.csv.gz", "a.xlsx"])
def test_what_does_not_grow_in_place_is_refused(source):
    with pytest.raises(streambin.StreambinError, match=r"`follow` (is for a file|needs plain text)"):
        streambin.run(source, follow=True)
