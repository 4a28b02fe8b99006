import datetime
import decimal
import json
import os

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streambin.formats import codec
from streambin.schema.message import MAX_NESTING, MAX_RECORD_BYTES

seeded = settings(max_examples=100 if os.environ.get("CI") else 20)


def nest(leaves, keys):
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


def decode(body):
    return codec.decode(body, "0", codec.Envelope())


def strict_json(body):
    return json.loads(body.decode(), parse_constant=pytest.fail)


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.text()
ANYTHING = SCALARS | st.floats() | st.integers() | st.binary() | st.dates() | st.text(st.characters())


@seeded
@given(
    st.dictionaries(st.text(), nest(SCALARS | st.floats(allow_nan=False, allow_infinity=False), st.text()))
)
@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_round_trip(format, record):
    message = decode(codec.encode(record, format))
    assert (message.error, message.record, message.envelope.format) == (None, record, format)


@seeded
@given(st.sampled_from([b"", b"{", b'{"a":', b"\x81", b"\x82\xa1a", b"\xdf"]), st.binary(max_size=30))
def test_decoding_never_raises_and_what_it_gives_can_be_encoded(start, rest):
    message = decode(start + rest)
    assert message.error or isinstance(strict_json(codec.encode(message.record, "json")), dict)


@seeded
@given(st.dictionaries(ANYTHING, nest(ANYTHING, ANYTHING), max_size=3))
def test_encoding_never_raises(record):
    assert isinstance(strict_json(codec.encode(record, "json")), dict)
    assert isinstance(msgpack.unpackb(codec.encode(record, "msgpack"), strict_map_key=False), dict)


def test_values_that_json_lacks():
    record = {
        "nan": float("nan"),
        "bytes": b"\xff",
        "day": datetime.date(2020, 1, 2),
        "money": decimal.Decimal("1.10"),
        "numpy": np.int64(3),
        "huge": 10**30,
    }
    expected = {
        "nan": None,
        "bytes": "/w==",
        "day": "2020-01-02",
        "money": "1.10",
        "numpy": 3,
        "huge": 10**30,
    }
    assert strict_json(codec.encode(record, "json")) == expected


@pytest.mark.parametrize("pack", [lambda record: json.dumps(record).encode(), msgpack.packb])
def test_the_limits_are_exact(pack):
    record = {"x": 1}
    for _ in range(MAX_NESTING - 1):
        record = {"in": record}
    assert decode(pack(record)).error is None
    assert "nesting limit" in decode(pack({"in": record})).error
    room = MAX_RECORD_BYTES - (len(pack({"t": "a" * 100_000})) - 100_000)
    assert decode(pack({"t": "a" * room})).error is None
    assert "size limit" in decode(pack({"t": "a" * (room + 1)})).error


def test_json_as_producers_write_it():
    message = decode(b'\xef\xbb\xbf {"x": NaN, "smile": "\\ud83d\\ude00"}\r\n')
    assert message.record["x"] != message.record["x"]
    assert message.record["smile"] == "\N{GRINNING FACE}"


@seeded
@given(st.lists(st.floats() | st.integers() | st.text(), max_size=6))
def test_what_pythons_json_writes_is_read_as_it_reads_it(values):
    body = json.dumps({"values": values})
    assert repr(decode(body.encode()).record) == repr(json.loads(body))


def test_json_that_is_deeper_than_the_parser_goes_names_the_limit():
    assert "nesting limit" in decode(b'{"a":' * 5000).error


def test_a_given_codec_decides_and_not_the_first_byte():
    class Pairs(codec.MessageCodec):
        name = "pairs"

        def decode(self, body):
            if len(body) % 2:
                raise ValueError("a byte is left over")
            return dict(zip(body[::2], body[1::2], strict=True))

        def encode(self, record):
            return bytes(byte for pair in record.items() for byte in pair)

    message = codec.decode(b"\x81\x07", "0", codec.Envelope(), Pairs())
    assert (message.record, message.envelope.format) == ({0x81: 7}, "pairs")
    assert codec.decode(b"\x81", "0", codec.Envelope(), Pairs()).error == "a byte is left over"
