"""A file that is read at any moment of its writing ends as if it had been read once."""

import contextlib

import pytest

import streambin
from streambin.errors import StreambinError

CSV = 'x,y,note,z\r\n1.5,a,b,12\r\n2.5,é,"温\r\n3,a,b,4\r\nc ""d""",-1e3\r\n7,温,😀,25\r\n'
FILES = {
    "utf-8.csv": CSV.encode(),
    "utf-8-sig.csv": "x,y\n1,léger\n2,温\n".encode("utf-8-sig"),
    "utf-16.csv": 'x,y\r\n1,a\r\n2,"😀\r\nb"\r\n3,c\r\n'.encode("utf-16"),
    "in.jsonl": '{"x":1,"y":"a"}\r\n{"x":25,"y":"é温"}\r\n{"x":3,"y":"a"}'.encode(),
    "in.arff": b"@relation r\n@attribute x real\n@attribute y string\n@data\n1,ab\n25,'c d'\n{0 3,1 ab}\n",
}


def outcome(folder, name, rejects, sizes):
    folder.mkdir()
    source, out, state, bad = (folder / each for each in (name, "out", "state", "bad"))
    for size in sizes:
        source.write_bytes(FILES[name][:size])
        with contextlib.suppress(*([] if size is None else [StreambinError])):
            streambin.run(source, out, target="y", state=state, rejects=bad if rejects else None)
    assert not list(folder.glob("*.replaced*"))
    model = streambin.load(state)
    learned = model.n_rows, model.classes, {name: model.centroids(name) for name in model.cut_points}
    return out.read_bytes(), bad.read_bytes() if rejects else b"", learned


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.mark.parametrize("rejects", [False, True])
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.long)])
def test_a_cut_at_any_byte_changes_nothing(tmp_path, name, rejects, step):
    whole = outcome(tmp_path / "whole", name, rejects, [None])
    assert (whole[1], whole[2][0]) == (b"", 2 if "sig" in name else 3)
    sizes = range(len(FILES[name]))[::-step][::-1]
    for size in sizes:
        assert outcome(tmp_path / str(size), name, rejects, [size, None]) == whole, FILES[name][:size]
    assert outcome(tmp_path / "every", name, rejects, [*sizes, None]) == whole
