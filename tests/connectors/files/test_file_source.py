import contextlib
import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streambin.connectors import files
from streambin.errors import StreambinError
from streambin.formats import lines
from streambin.formats.layout import Reading

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
notes = st.text('ab,;"\né温', max_size=8).map(lambda text: f"<{text}>")
tables = st.lists(st.tuples(st.integers(0, 99).map(str), notes), min_size=1, max_size=12)


@contextlib.contextmanager
def opened(path, chunk, position=None, **reading):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_CHUNK", chunk)
        with contextlib.closing(files.file_source(str(path), Reading(**reading))) as source:
            source.open(position)
            yield source


def drain(source):
    return [message for batch in iter(source.read, None) for message in batch]


@quick
@given(tables, st.sampled_from(["utf-8", "utf-16"]), st.sampled_from(["\n", "\r\n"]), st.integers(8, 60))
def test_any_position_resumes_at_its_row_whatever_the_reads(tmp_path_factory, table, encoding, end, chunk):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("x", "note"), *table])
    path = tmp_path_factory.getbasetemp() / "positions.csv"
    path.write_bytes(text.getvalue().replace("\n", end).encode(encoding))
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


@settings(quick, max_examples=400)
@given(st.sampled_from(starts), st.lists(st.sampled_from(pieces), max_size=30))
def test_any_bytes_give_rows_in_order_or_a_clear_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "noise"
    path.write_bytes(start + b"".join(rest))
    with contextlib.suppress(StreambinError), opened(path, 1 << 16) as source:
        origins = [message.origin for message in drain(source)]
        assert origins == sorted(set(origins))
