import shutil

import pytest

import streambin


@pytest.fixture
def shards(command, folder, table):
    for seed, name in enumerate("ab"):
        (folder / f"{name}.csv").write_text("".join(table(200, seed)))
        command("run", f"{name}.csv", "--target", "label", "--state", name)
    merged = streambin.load("a")
    merged.merge(streambin.load("b"))
    return merged.to_bytes()


def test_a_new_state_is_the_librarys_merge_and_has_read_nothing(command, folder, shards):
    before = (folder / "a").read_bytes()
    command("merge", "a", "b", "--to", "c")
    assert streambin.load("c").to_bytes() == shards
    assert (folder / "a").read_bytes() == before
    assert "binned 200 rows" in command("run", "a.csv", "--state", "c").err
    assert streambin.load("c").classes == streambin.load("a").classes


def test_merging_into_an_input_keeps_its_positions(command, shards):
    command("merge", "a", "b", "--to", "a")
    assert "nothing new" in command("run", "a.csv", "--state", "a").err
    assert streambin.load("a").to_bytes() == shards


@pytest.mark.usefixtures("shards")
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["a", "./a", "--to", "c"], "twice"),
        (["a", "other", "--to", "c"], "cannot merge other"),
        (["a", "by-note", "--to", "c"], "different targets: 'label' in a and 'note' in by-note"),
        (["a", "b.csv", "--to", "c"], "b.csv"),
        (["a", "absent", "--to", "c"], "absent"),
        (["a", "b", "--to", "a.csv"], "will not overwrite"),
    ],
)
def test_what_cannot_be_merged_is_refused(command, folder, args, message):
    streambin.Discretizer(method="quantile").save("other")
    command("run", "b.csv", "--target", "note", "--state", "by-note")
    text = (folder / "a.csv").read_text()
    assert message in command("merge", *args, status=1).err
    assert not (folder / "c").exists()
    assert (folder / "a.csv").read_text() == text


@pytest.mark.usefixtures("shards")
def test_only_an_earlier_merge_of_the_same_states_is_replaced(command, folder, table):
    command("merge", "a", "--to", "c")
    for _ in range(2):
        command("merge", "a", "b", "--to", "c")
    assert streambin.load("c").n_rows == 400
    (folder / "link").symlink_to("b")
    (folder / "more.csv").write_text("".join(table(10, 5)))
    command("merge", "a", "b", "--to", "learning")
    command("run", "more.csv", "--state", "learning")
    for name in "old", "new":
        shutil.copy("a", name)
    command("merge", "old", "b", "--to", "window")
    command("merge", "b", "new", "--to", "window")
    (folder / "new").unlink()
    refused = ["a", "b"], ["a", "link"], ["old", "c"], ["a", "b", "window"], ["a", "b", "learning"]
    for *states, to in refused:
        before = (folder / to).read_bytes()
        assert "will not overwrite" in command("merge", *states, "--to", to, status=1).err
        assert (folder / to).read_bytes() == before
