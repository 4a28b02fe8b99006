import contextlib
import functools
import hashlib
import io
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import msgpack
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from releases.recipes import rows
from support import fed, trained

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard, SnapshotError
from streambin.snapshots import groups

HERE = Path(__file__).parent
GOOD = fed(NaiveBayes(Discretizer(n_centroids=8, max_bins=4, halflife=90)), rows(0, 200)).to_bytes()
RULES = [
    Rule(7, categorical=True, special=[2]),
    Rule("gaps", cuts=[1]),
    Rule(trend="auto", categorical="auto"),
]
RULED = fed(NaiveBayes(Discretizer(n_centroids=4, event=1, rules=RULES)), rows(0, 200)).to_bytes()
CROSSED = [(x | {"z": w}, (x["x"] > 0.3) ^ (w > 0.8), w) for x, _, w in rows(0, 800)]
CARD = fed(Scorecard(Discretizer(n_centroids=8, rules=[Rule(7, trend="auto")]), delay=5), CROSSED).to_bytes()


def body(data):
    return msgpack.unpackb(msgpack.unpackb(data)["body"])


def sealed(content, version=3):
    packed = content if isinstance(content, bytes) else msgpack.packb(content)
    checksum = hashlib.sha256(packed).digest()
    return msgpack.packb({"format": "streambin", "version": version, "checksum": checksum, "body": packed})


def test_the_documented_layout_is_enough_to_bin_a_value():
    d = fed(Discretizer(), rows(0, 500))
    assert sealed(body(d.to_bytes())) == d.to_bytes()
    feature = next(f for f in body(d.to_bytes())["features"] if f["name"] == "x")
    for x in np.linspace(0, 1, 30):
        ordinal = sum(np.frombuffer(feature["cuts"], "<f8") < x)
        assert d.transform_one({"x": x}) == {"x": feature["ids"][ordinal]}


CONTINUE = """
import itertools, json, sys, streambin
from releases.recipes import rows
d = streambin.load(sys.argv[1])
for x, y, w in itertools.islice(rows(5, 600), d.n_rows, None):
    print(json.dumps(list(d.transform_one(x).items())))
    d.learn_one(x, y, w)
d.save(sys.argv[1])
"""


@pytest.mark.parametrize("stop", [*(pytest.param(n, marks=pytest.mark.long) for n in (0, 7)), 333])
def test_another_process_carries_on_as_if_nothing_had_stopped(tmp_path, stop):
    d, expected = Discretizer(halflife=40), []
    for i, (x, y, w) in enumerate(rows(5, 600)):
        if i == stop:
            d.save(tmp_path / "s")
        expected.append(json.dumps(list(d.transform_one(x).items())))
        d.learn_one(x, y, w)
    env = os.environ | {"PYTHONHASHSEED": str(stop)}
    out = subprocess.check_output(
        [sys.executable, "-c", CONTINUE, tmp_path / "s"], cwd=HERE.parent, env=env, text=True
    )
    assert out.splitlines() == expected[stop:]
    assert (tmp_path / "s").read_bytes() == d.to_bytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GOOD[:5], "truncated"),
        (GOOD[:-1], "truncated"),
        (GOOD[:-1] + b"?", "altered: its checksum"),
        (GOOD + b"\n", "altered"),
        (b"a,b\n1,2\n", "not a streambin snapshot"),
        (msgpack.packb({"format": "other"}), "not a streambin snapshot"),
        (sealed({"anything": 1}, version=4), "version 4, which is newer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_never_overwritten(tmp_path, data, cause):
    path = tmp_path / "state"
    path.write_bytes(data)
    with pytest.raises(SnapshotError, match=f"state: .*{cause}"):
        streambin.load(path)
    with pytest.raises(SnapshotError, match=f"will not overwrite .*{cause}"):
        Discretizer().save(path)
    assert path.read_bytes() == data


def test_every_truncation_and_every_flipped_byte_is_refused():
    for i in range(len(GOOD)):
        for data in (GOOD[:i], GOOD[:i] + bytes([GOOD[i] ^ 1 << i % 8]) + GOOD[i + 1 :]):
            with pytest.raises(SnapshotError):
                streambin.from_bytes(data)


@pytest.mark.long
def test_huge_claims_are_refused_in_little_memory(tmp_path):
    with open(tmp_path / "big", "wb") as file:
        file.write(GOOD)
        file.truncate(1 << 32)
    wide = body(GOOD)
    wide["settings"]["n_centroids"] = 4096
    wide["features"] = [{"name": i} for i in range(30_000)]
    nested = b"\xdc\xff\xff" + (b"\xdc\x01\x00" + b"\x90" * 256) * 0xFFFF
    cases = {
        "counts": sealed(wide),
        "exceeds": sealed(b"\xdd\xff\xff\xff\xff"),
        "too many items": sealed(nested),
    }
    tracemalloc.start()
    with pytest.raises(SnapshotError, match="too large"):
        streambin.load(tmp_path / "big")
    for cause, data in cases.items():
        with pytest.raises(SnapshotError, match=cause):
            streambin.from_bytes(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 << 20


def places(node):
    for key, child in list(node.items() if isinstance(node, dict) else enumerate(node[:3])):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


WHOLE_NUMBERS = "signs", "turns", "rows", "labels", "rivals", "marks", "waiting", "sampled"
junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=3)
    | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=2500 if os.environ.get("CI") else 300)
@given(st.data())
def test_a_forged_body_under_a_valid_checksum_is_refused_or_safe_to_use(data):
    content = body(data.draw(st.sampled_from([GOOD, RULED, CARD])))
    node, key = data.draw(st.sampled_from(list(places(content))))
    holds_whole = key in WHOLE_NUMBERS and not (key == "rows" and "sampled" in node)  # a backlog has floats
    if isinstance(node[key], bytes) and node[key] and holds_whole and data.draw(st.booleans()):
        numbers = np.frombuffer(node[key], "<i2").copy()
        numbers[data.draw(st.integers(0, len(numbers) - 1))] = data.draw(st.integers(-3, 50))
        node[key] = numbers.tobytes()
    elif isinstance(node[key], bytes) and not holds_whole and data.draw(st.booleans()):
        numbers = np.frombuffer(node[key], "<f8").tolist()
        changed = [*numbers, 0.0]
        changed[data.draw(st.integers(0, len(numbers)))] = data.draw(st.floats())
        options = [changed, changed[:-1], changed[:-1], numbers[::-1], numbers[1:], numbers * 2]
        node[key] = np.array(data.draw(st.sampled_from(options)), "<f8").tobytes()
    elif data.draw(st.integers(0, 9)):
        node[key] = data.draw(junk | st.integers(0, 70))
    else:
        del node[key]
    try:
        model = streambin.from_bytes(sealed(content))
    except SnapshotError:
        return
    for x, y, w in rows(1, 30):
        with contextlib.suppress(streambin.RecordError):  # a renamed feature may now be the wrong kind
            assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)
            model.learn_one(x, y, w)
    model.discretizer.transform_many(pd.DataFrame({"x": [0.5, None]}))
    assert streambin.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


def grouped_rows(seed, n):
    return [(x | {"g": "ab"[i % 2], "t": i}, y, w) for i, (x, y, w) in enumerate(rows(seed, n))]


@functools.cache
def grouped(kind):
    arguments = [{"halflife": "auto", "event": 1, "rules": RULES}, {"method": "quantile", "halflife": "1m"}][
        kind
    ]
    return fed(
        Discretizer(n_centroids=4, max_bins=4, time="t", by="g", **arguments), grouped_rows(0, 300)
    ).to_bytes()


def forged_items(data, packed):
    items = [msgpack.unpackb(item, strict_map_key=False) for item in msgpack.Unpacker(io.BytesIO(packed))]
    if items and data.draw(st.integers(0, 9)):
        item = data.draw(st.sampled_from(items))
        heads = [(item[0], k) for k in range(len(item[0]))] if 0 in item else []
        node, key = data.draw(st.sampled_from([*places(item), *heads]))
        node[key] = data.draw(junk | st.integers(0, 70))
    else:
        items = data.draw(st.sampled_from([items[1:], items * 2, items[::-1]]))
    return b"".join(msgpack.packb(msgpack.packb(item)) for item in items)


def forged_column(data, packed):
    numbers = np.frombuffer(packed, groups.TYPES[packed[0]], offset=1).tolist() or [0]
    number = data.draw(st.integers(0, 70) | st.integers(0, 2**64 - 1) | st.floats())
    numbers[data.draw(st.integers(0, len(numbers) - 1))] = number
    kind = 3 if all(type(one) is int for one in numbers) else 4
    return bytes([kind]) + np.array(numbers, groups.TYPES[kind]).tobytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=1500 if os.environ.get("CI") else 100)
@given(st.data())
def test_forged_groups_are_refused_or_safe_to_use(data):
    content = body(grouped(data.draw(st.integers(0, 1))))
    node = content["groups"]
    key = data.draw(st.sampled_from([*node, *["heads", "categories"] * 4]))
    if not isinstance(node[key], bytes) or not data.draw(st.integers(0, 9)):
        node[key] = data.draw(junk)
    else:
        node[key] = (forged_items if key in ("heads", "categories") else forged_column)(data, node[key])
    try:
        model = streambin.from_bytes(sealed(content))
    except SnapshotError:
        return
    for x, y, w in grouped_rows(1, 30):
        with contextlib.suppress(streambin.RecordError):
            model.transform_one(x)
            model.learn_one(x, y, w)
    model.refresh()
    assert all(model.group(key).cut_points.keys() == model.cut_points.keys() for key in model.groups)
    assert streambin.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=400 if os.environ.get("CI") else 100)
@given(st.data())
def test_forged_categories_of_version_2_are_refused_or_migrated(data):
    name = data.draw(st.sampled_from(["young", "naive-bayes"]))
    content = body((HERE.parent / "releases" / "v2" / "categories" / f"{name}.msgpack").read_bytes())
    parts = [content["features"] or content["categories"], content["settings"]["rules"] or []]
    node, key = data.draw(st.sampled_from(list(places(parts))))
    node[key] = data.draw(junk | st.integers(0, 70))
    with contextlib.suppress(SnapshotError):
        migrated = streambin.from_bytes(sealed(content, version=2)).to_bytes()
        assert streambin.from_bytes(migrated).to_bytes() == migrated


def test_the_forged_scorecard_has_pairs_to_forge():
    assert body(CARD)["card"]["pairs"]


def test_saving_syncs_the_file_then_renames_then_syncs_the_folder(tmp_path, monkeypatch):
    path, fsync, existed = tmp_path / "state", os.fsync, []
    monkeypatch.setattr(os, "fsync", lambda descriptor: (existed.append(path.exists()), fsync(descriptor)))
    Discretizer().save(path)
    assert existed == [False, True]


def test_a_failed_save_leaves_the_old_snapshot_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "state"
    Discretizer().save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*state"):
        trained([1.0]).save(path)
    assert (list(tmp_path.iterdir()), streambin.load(path).n_rows) == ([path], 0)


def test_saving_keeps_a_link_and_the_files_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    trained([1.0]).save(tmp_path / "link")
    assert streambin.load(tmp_path / "real").n_rows == 1
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
