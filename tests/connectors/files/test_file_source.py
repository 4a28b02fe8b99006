import contextlib
import csv
import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.connectors import files
from streambin.errors import StreambinError
from streambin.formats import lines
from streambin.formats.layout import Reading

notes = st.text('ab,;"\né温', max_size=8).map(lambda text: f"<{text}>")
tables = st.lists(st.tuples(st.integers(0, 99).map(str), notes), min_size=1, max_size=12)


def examples(count):
    return settings(max_examples=count if os.environ.get("CI") else count // 4)


@contextlib.contextmanager
def opened(path, chunk, position=None, **reading):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "READ_BYTES", chunk)
        with contextlib.closing(files.file_source(str(path), Reading(**reading))) as source:
            source.open(position)
            yield source


def drain(source):
    return [message for batch in iter(source.read, None) for message in batch]


@examples(60)
@given(tables, st.sampled_from(["utf-8", "utf-16"]), st.sampled_from(["\n", "\r\n"]), st.integers(8, 60))
def test_any_position_resumes_at_its_row_whatever_the_reads(tmp_path_factory, table, encoding, end, chunk):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("x", "note"), *table])
    path = tmp_path_factory.getbasetemp() / "positions.csv"
    path.write_bytes(text.getvalue().replace("\n", end).encode(encoding))
    table = [(x, note.replace("\n", end)) for x, note in table]
    reading = {"delimiter": ",", "encoding": encoding}
    positions, rows = {}, []
    with opened(path, chunk, **reading) as source:
        for batch in iter(source.read, None):
            rows += [tuple(message.record.values()) for message in batch]
            positions |= {len(rows) - unused: source.position(unused) for unused in range(len(batch) + 1)}
    assert rows == table
    for done, position in positions.items():
        with opened(path, 1 << 16, position, **reading) as source:
            assert [tuple(message.record.values()) for message in drain(source)] == table[done:]


pieces = [
    b"x",
    b"1",
    b".",
    b",",
    b";",
    b"\t",
    b'"',
    b"'",
    b" ",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"{",
    b"}",
    b"%",
]
starts = [
    b"",
    b"x,y\n",
    b'{"x":1}\n',
    b"\xff\xfe",
    b"@relation r\n@attribute x real\n@attribute y {a}\n@data\n",
]


@examples(400)
@given(st.sampled_from(starts), st.lists(st.sampled_from(pieces), max_size=30))
def test_any_bytes_give_rows_in_order_or_a_clear_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "noise"
    path.write_bytes(start + b"".join(rest))
    with contextlib.suppress(StreambinError), opened(path, 1 << 16) as source:
        origins = [message.origin for message in drain(source)]
        assert origins == sorted(set(origins))


cells = st.text('ab1 ,;"\t\r\né', max_size=6)


@examples(150)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t "), st.data())
def test_cells_pass_through_as_the_csv_module_reads_them(tmp_path_factory, table, delimiter, data):
    folder = tmp_path_factory.mktemp("trip")
    end, out = data.draw(st.sampled_from(["\n", "\r\n", "\r"])), data.draw(st.sampled_from(["csv", "tsv"]))
    with open(folder / "in.csv", "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=end, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("a", "x", "b"), *((a, 1, b) for a, b in table)])
    streambin.run(folder / "in.csv", folder / f"out.{out}", ignore=["a", "b"], delimiter=delimiter)
    with open(folder / f"out.{out}", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="," if out == "csv" else "\t"))
    assert rows == [["a", "x", "b"], *([a, "0", b] for a, b in table)]


parts = st.sampled_from(["1", "2.5", "a", "b", "", "kg", "$1", "NA", '"', '"q"', '"q', 'q"', " ", "Total"])


@examples(500)
@given(st.lists(st.lists(parts, max_size=4).map(",".join), max_size=10), st.integers(4, 60))
def test_every_line_is_the_header_a_row_a_reject_blank_or_counted_as_skipped(tmp_path_factory, text, chunk):
    path = tmp_path_factory.getbasetemp() / "lines.csv"
    text = [line + "\n" for line in text]
    path.write_text("".join(text))
    with contextlib.suppress(StreambinError), opened(path, chunk, delimiter=",") as source:
        messages, left = drain(source), dict(enumerate(text, 1))
        for message in messages:
            numbers = range(message.origin, message.origin + message.raw.count("\n"))
            assert "".join(left.pop(number) for number in numbers) == message.raw
        filled = [number for number, line in left.items() if line.strip(', "\n')]
        assert all(number < message.origin for number in filled for message in messages)
        if source.preview:
            header = 1 + sum(name.count("\n") for name in source.preview.header)
            # A line of nothing but quotes may be blank, or the edge of a name.
            quotes = sum('"' in left[number] for number in left.keys() - filled)
            assert source.preview.skipped <= len(filled) + quotes - 1
            assert len(filled) <= source.preview.skipped + header + sum('"' in line for line in left.values())
            if not any('"' in line for line in left.values()):
                assert len(filled) == source.preview.skipped + 1
        else:
            assert not filled
