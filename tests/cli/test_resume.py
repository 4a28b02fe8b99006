"""Running again: after a kill, a bad row or a full disk, and on files that grew or changed."""

import contextlib
import gzip
import json
import pathlib
import shutil

import pytest

import streambin
from streambin.snapshots.state_file import FileStore

RUN = "run", "in.csv", "--target", "label", "--state", "s", "--to", "out.csv"
IN, OUT = pathlib.Path("in.csv"), pathlib.Path("out.csv")

# Imports once, then forks run after run. Each is killed at its nth write or commit.
KILLER = """
import os, signal, sys
from streambin import cli
from streambin.connectors.files import source
from streambin.formats import lines
from streambin.snapshots import envelope, storage
from streambin.snapshots import state_file
import clevercsv

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def arm(when, calls):
    write, commit = os.write, storage.write
    def due():
        nonlocal calls
        calls -= 1
        return calls == 0
    def torn_write(fd, data):
        if when == "in a write" and due():
            write(fd, data[: len(data) // 2])
            die()
        return write(fd, data)
    def fatal_commit(path, data, **more):
        if when == "before a commit" and due():
            die()
        commit(path, data, **more)
        if when == "after a commit" and due():
            die()
    os.write, storage.write = torn_write, fatal_commit

state_file.FileStore.interval, lines.READ_BYTES, source.READS_PER_BATCH = 0, 2048, 2
for turn in range(KILLS):
    if not (pid := os.fork()):
        arm(["in a write", "before a commit", "after a commit"][turn % 3], 1 + turn % 2)
        os._exit(cli.main(sys.argv[1:]))
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


@pytest.fixture
def unbroken(command, folder):
    """Return the output and the model of one run over some lines."""

    def run(lines, *flags):
        (folder / "whole").mkdir()
        with contextlib.chdir("whole"):
            IN.write_text("".join(lines))
            command(*RUN, *flags)
            return outcome()

    return run


def outcome():
    return OUT.read_bytes(), streambin.load("s").to_bytes()


@pytest.mark.parametrize("kills", [6, pytest.param(18, marks=pytest.mark.long)])
def test_kills_at_every_step_change_nothing(command, spawn, table, unbroken, kills):
    lines = table(8000)
    lines[5::131] = ["oops,x,1,hi\n"] * len(lines[5::131])
    flags = "--rejects", "bad.jsonl"
    IN.write_text("".join(lines))
    out, err = spawn(*RUN, *flags, code=f"KILLS = {kills}" + KILLER).communicate(timeout=300)
    assert out.split() == [b"-9"] * kills, err
    assert 0 < streambin.load("s").n_rows < 7800
    command(*RUN, *flags)
    assert outcome() == unbroken(lines, *flags)
    assert pathlib.Path("bad.jsonl").read_bytes() == pathlib.Path("whole/bad.jsonl").read_bytes()


def test_a_finished_file_is_not_learned_twice(command, table):
    IN.write_text("".join(table(100)))
    command(*RUN)
    before = outcome()
    assert "nothing new" in command(*RUN).err
    IN.write_bytes(gzip.compress(IN.read_bytes().replace(b"\n", b"\r\n")))
    assert "nothing new" in command(*RUN).err
    assert outcome() == before


def test_a_grown_file_gives_only_its_new_rows(command, table, unbroken):
    lines = table(5000)
    for size in (1, 2, 70, 3000):
        IN.write_text("".join(lines[:size]).rstrip("\n"))
        command(*RUN)
    IN.write_text("".join(lines))
    assert "binned 2,001 rows" in command(*RUN).err
    assert outcome() == unbroken(lines)


def test_a_row_that_was_learned_half_written_is_done_again(command, table, unbroken):
    lines = table(50)
    IN.write_text("".join(lines)[:-2])
    command(*RUN)
    assert len(streambin.load("s").classes) == 3
    assert "nothing new" in command(*RUN).err
    IN.write_text("".join(lines))
    assert "half written" in command(*RUN).err
    assert outcome() == unbroken(lines)


def test_once_other_rows_were_learned_it_is_a_bad_row(command, table):
    lines = table(50)
    IN.write_text("".join(lines[:41])[:-2])
    pathlib.Path("b.csv").write_text("".join(table(7, seed=1)))
    command(*RUN)
    command("run", "b.csv", *RUN[2:])
    IN.write_text("".join(lines))
    for _ in range(2):
        assert "row 41: it was half written" in command(*RUN, status=1).err
    command(*RUN, "--rejects", "bad")
    assert json.loads(pathlib.Path("bad").read_text())["message"] == lines[40]
    assert streambin.load("s").n_rows == 57


@pytest.mark.parametrize("order", [("old.csv.gz", "in.csv"), ("in.csv", "old.csv.gz")])
def test_a_rotated_file_gives_only_its_unread_rows_under_its_new_name(command, table, order):
    old, new = table(100), table(30, seed=1)
    IN.write_text("".join(old[:81]))
    command(*RUN)
    pathlib.Path("old.csv.gz").write_bytes(gzip.compress("".join(old).encode()))
    IN.write_text("")
    command(*RUN)
    IN.write_text("".join(new))
    notes = "".join(command("run", name, *RUN[2:]).err for name in order * 2)
    assert notes.count("the 81 lines that were read from in.csv") == 1
    assert streambin.load("s").n_rows == 130
    written = [line.split(",")[1] for line in OUT.read_text().splitlines()]
    assert sorted(written) == sorted(line.split(",")[1] for line in old + new[1:])


@pytest.mark.parametrize("output", ["id", "interval", "centroid", "onehot"])
@pytest.mark.parametrize("sink", ["out.csv", "out.jsonl"])
def test_rows_that_a_killed_run_binned_otherwise_are_written_again(command, table, output, sink):
    lines, out, bad, state = table(400), pathlib.Path(sink), pathlib.Path("bad"), pathlib.Path("s")
    lines[300] = "oops,x,1,hi\n"
    run = *RUN[:-1], sink, "--output", output, "--rejects", bad

    def carry_on(rows):
        IN.write_text("".join(rows))
        command(*run)
        return out.read_bytes(), bad.read_bytes(), state.read_bytes()

    early, whole = carry_on(lines[:200]), carry_on(lines)
    out.write_bytes(early[0]), bad.write_bytes(early[1]), state.write_bytes(early[2])
    # Other values stand in for other cut points, and for a reason that is worded otherwise.
    killed = carry_on(
        lines[:200] + [line.replace("0.", "0.0", 1).replace("oops", "no") for line in lines[200:]]
    )
    out.write_bytes(killed[0][:-5]), state.write_bytes(early[2])
    assert carry_on(lines) == whole
    kept = pathlib.Path(f"{sink}.replaced-1").read_bytes()
    assert whole[0].startswith(killed[0][:-5].removesuffix(kept))


@pytest.mark.parametrize("size", [30, 100, 200])
def test_new_contents_are_read_from_the_first_row(command, table, unbroken, size):
    first, second = table(100), table(size, seed=1)
    IN.write_text("".join(first))
    command(*RUN)
    IN.write_text("".join(second))
    assert "new contents" in command(*RUN).err
    assert outcome() == unbroken(first + second[1:])


def test_one_changed_row_in_the_middle_is_noticed(command, table):
    lines = table(9000)
    IN.write_text("".join(lines))
    command(*RUN)
    lines[4500] = lines[4500].replace("n", "m")
    IN.write_text("".join(lines))
    assert "--relearn" in command(*RUN, status=1).err


def test_each_file_keeps_its_position_and_the_folder_can_move(command, folder, table, unbroken, monkeypatch):
    first, second = table(100), table(60, seed=1)
    (folder / "job").mkdir()
    with contextlib.chdir("job"):
        IN.write_text("".join(first))
        # The second file has its columns in another order, and the state remembers the target.
        swapped = [",".join(line.strip().split(",")[::-1]) + "\n" for line in second]
        pathlib.Path("b.csv").write_text("".join(swapped))
        command(*RUN)
        command("run", "b.csv", "--state", "s", "--to", "out.csv")
    shutil.move("job", "moved")
    for name in ("in.csv", "b.csv"):
        result = command("run", f"moved/{name}", "--state", "moved/s", "--to", "moved/out.csv")
        assert "nothing new" in result.err
    expected = unbroken(first + second[1:])
    monkeypatch.chdir("moved")
    assert outcome() == expected


def test_a_bad_row_stops_the_run_and_once_fixed_it_carries_on(command, table, unbroken):
    lines = table(3000)
    IN.write_text("".join([*lines[:2500], "0.5,x,oops,hi\n", *lines[2501:]]))
    for _ in range(2):
        assert "in.csv, row 2501: column 'b' holds 'oops'" in command(*RUN, status=1).err
        assert streambin.load("s").n_rows == 2499
    IN.write_text("".join(lines))
    command(*RUN)
    assert outcome() == unbroken(lines)


def test_rejected_rows_are_kept_with_their_reason_and_change_nothing(command, table, unbroken):
    lines = table(50)
    bad = ["0.5,x,oops,new class\n", "1,2\n", '1,"never closed,2,hi\n']
    IN.write_text("".join(lines[:10] + bad + lines[10:]))
    assert "rejected 3" in command(*RUN, "--rejects", "bad").err
    with open("bad") as file:
        letters = [json.loads(line) for line in file]
    assert [(letter["position"], letter["message"]) for letter in letters] == list(enumerate(bad, 11))
    for letter, cause in zip(letters, ["'oops'", "2 fields", "quote"], strict=True):
        assert cause in letter["reason"]
    assert outcome() == unbroken(lines)


@pytest.mark.parametrize(
    "theirs", ["precious\n", "a,note,b,label\n9,9,9,9\n", "a,note,b,label\n9,n0x0_,9,lo\n"]
)
def test_somebody_elses_file_is_never_touched(command, table, theirs):
    IN.write_text("".join(table(20)))
    OUT.write_text(theirs)
    for args in (RUN, RUN, ("run", "in.csv", "--to", "out.csv")):
        assert "never overwrites" in command(*args, status=1).err
    assert OUT.read_text() == theirs


@pytest.mark.parametrize("edit", [lambda old: old + b"mine\n", lambda old: old[:-9], lambda old: old.upper()])
def test_an_output_edited_between_runs_is_left_as_it_is(command, table, edit):
    lines = table(40)
    IN.write_text("".join(lines[:20]))
    command(*RUN)
    OUT.write_bytes(edited := edit(OUT.read_bytes()))
    IN.write_text("".join(lines))
    assert "never overwrites" in command(*RUN, status=1).err
    assert OUT.read_bytes() == edited
    assert streambin.load("s").n_rows == 19


def test_without_a_state_the_same_command_may_be_repeated_but_stale_rows_are_reported(command, table):
    lines = table(40)
    IN.write_text("".join(lines))
    for _ in range(2):
        command("run", "in.csv", "--to", "out.csv")
    assert len(OUT.read_text().splitlines()) == 41
    IN.write_text("".join(lines[:20]))
    assert "holds more" in command("run", "in.csv", "--to", "out.csv", status=1).err


def test_a_source_with_other_columns_is_not_appended(command, table):
    IN.write_text("".join(table(20)))
    command(*RUN)
    before = outcome()
    IN.write_text("a,c,label\n1,2,hi\n")
    assert "other columns" in command(*RUN, status=1).err
    assert outcome() == before


@pytest.mark.long
def test_a_full_disk_leaves_the_last_checkpoint_good(command, spawn, table, unbroken):
    lines = table(20_000)
    IN.write_text("".join(lines))
    limited = (
        "import resource, sys; from streambin import cli; from streambin.snapshots import state_file;"
        "state_file.FileStore.interval = 0; resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000));"
        "sys.exit(cli.main())"
    )
    process = spawn(*RUN, code=limited)
    assert b"cannot write out.csv" in process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert 0 < streambin.load("s").n_rows < 20_000
    command(*RUN)
    assert outcome() == unbroken(lines)


def test_a_second_writer_is_refused_but_a_frozen_reader_is_not(command, table):
    IN.write_text("".join(table(20)))
    command(*RUN)
    pathlib.Path("link").symlink_to("s")
    with contextlib.closing(FileStore("link")) as store:
        store.open()
        assert "in use" in command(*RUN, status=1).err
        assert "in use" in command("merge", "link", "--to", "s", status=1).err
        command("run", "in.csv", "--state", "s", "--frozen")


def test_a_file_that_is_not_a_snapshot_is_never_replaced(command, table):
    IN.write_text("".join(table(20)))
    pathlib.Path("s").write_text("my notes")
    assert "snapshot" in command(*RUN, status=1).err
    assert pathlib.Path("s").read_text() == "my notes"


@pytest.mark.parametrize("empty", ["\n", "\n \n\n", ",,,\n,,,\n"])
def test_a_file_may_grow_into_the_empty_rows_at_its_end(command, table, empty):
    lines = table(80)
    IN.write_text("".join(lines[:51]) + empty)
    command(*RUN)
    IN.write_text("".join(lines) + empty)
    command(*RUN)
    assert streambin.load("s").n_rows == 80
    assert OUT.read_text() == command("run", "in.csv", "--target", "label").out
