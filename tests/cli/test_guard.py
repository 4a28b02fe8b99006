"""No command writes over a source or a state that it was not asked to change, and a state is private."""

import os
import stat

import pytest

import streambin


@pytest.fixture
def learned(command, folder, table):
    (folder / "train.csv").write_text("".join(table(50)))
    (folder / "new.csv").write_text("".join(table(50, seed=1)))
    (folder / "old.jsonl").write_text('{"a": 1, "b": 2, "label": "hi"}\n')
    (folder / "job.toml").write_text("")
    for source in "train.csv", "old.jsonl":
        command("run", source, "--target", "label", "--state", "s")
    links = {
        "to-train.csv": "train.csv",
        "to-train.png": "train.csv",
        "to-state.svg": "s",
        "to-old": "old.jsonl",
    }
    for link, target in links.items():
        (folder / link).symlink_to(target)
    os.link("new.csv", "same-as-new.png")
    (folder / "new.parquet.pending").write_text("".join(table(5, seed=2)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.mark.usefixtures("learned")
def test_nothing_is_written_over_a_source_or_a_state(command, folder):
    before = contents(folder)
    for args in [
        "show s --to train.csv",
        "show s --to to-train.csv",
        "show s --to new.csv",
        "show s --plot to-train.png",
        "show s --plot to-state.svg",
        "check s new.csv --plot same-as-new.png",
        "check s new.csv --plot to-train.png",
        "merge s --to train.csv",
        "edit new.csv --state s --drop-feature a",
        "recount s new.csv --rejects to-old",
        "recount s new.csv --rejects to-state.svg",
        "run new.csv --state s --to to-train.csv",
        "run new.csv --state s --rejects to-old",
        "run new.csv --state s --frozen --rejects old.jsonl",
        "run new.csv --state s --frozen --to to-state.svg",
        "run new.csv --state s --history old.jsonl",
        "run new.csv --state same-as-new.png",
        "run new.csv --config job.toml --to job.toml",
    ]:
        assert "will not" in command(*args.split(), status=1).err, args
    assert ".pending" in command("run", "new.parquet.pending", "--to", "new.parquet", status=1).err
    assert contents(folder) == before


@pytest.mark.usefixtures("learned")
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", pytest.param("t.svg", marks=pytest.mark.long)])
def test_a_report_replaces_an_earlier_one(command, folder, name):
    flag = "--plot" if name.endswith(".svg") else "--to"
    command("show", "s", flag, name, "--features", "a")
    before = (folder / name).read_bytes()
    command("show", "s", flag, name)
    assert (folder / name).read_bytes() != before


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.usefixtures("usual_umask", "learned")
def test_a_new_state_is_for_its_owner_and_an_old_one_keeps_its_mode(command, folder):
    command("merge", "s", "--to", "merged")
    streambin.load("s").save("saved")
    command("run", "new.csv", "--state", "s", "--frozen", "--follow", "--stop-at-end", "--to", "out.csv")
    states = [*folder.glob("s"), *folder.glob("s.*"), folder / "merged", folder / "saved"]
    assert any(path.suffix == ".frozen" for path in states)
    assert set(map(mode, states)) == {0o600}
    assert mode("out.csv") == 0o644
    os.chmod("s", 0o640)
    command("run", "new.csv", "--state", "s")
    assert mode("s") == 0o640


@pytest.mark.usefixtures("usual_umask")
def test_rows_that_wait_for_a_parquet_file_are_private(folder):
    seen = []
    replace = os.replace
    with pytest.MonkeyPatch.context() as patch:

        def note_pending(draft, target):
            seen.extend(map(mode, folder.glob("*.pending")))
            replace(draft, target)

        patch.setattr(os, "replace", note_pending)
        streambin.run([{"x": 1}], "out.parquet", state="s")
    assert set(seen) == {0o600}
    assert mode("out.parquet") == 0o644
