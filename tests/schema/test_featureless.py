"""A run with nothing to bin, or with one class because NA was the other, stops and names the cause."""

import pytest
from late import write

import streambin
from streambin.errors import StreambinError, TargetError

ENDLESS = {"follow": True, "stop_at_end": True}


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ({"id": 1, "note": None, "sensor": {"heat": 1.5}}, {}, "'sensor' has numbers nested.*nested=True"),
        ({"values": [1, 2]}, {"nested": True}, "make each a field"),
        ({"amount": "1.5"}, {}, "'amount' holds the string '1.5'"),
        ({"order_id": 1, "town": "Oslo"}, {}, "'order_id' is an id or a time"),
        ({"town": "Oslo"}, {}, "no feature holds numbers among 'town'"),
    ],
)
def test_nothing_to_bin(tmp_path, row, options, cause):
    source = write(tmp_path / "in.jsonl", [row] * 3)
    with pytest.raises(StreambinError, match=f"nothing to bin: .*{cause}"):
        streambin.run(source, tmp_path / "out.jsonl", state=tmp_path / "state", **options)
    assert not (tmp_path / "out.jsonl").exists()
    assert not (tmp_path / "state").exists()
    with pytest.raises(StreambinError, match=f"nothing to bin: .*{cause}"):
        streambin.run([row] * 3, **options)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_state_is_left_alone(tmp_path, frozen):
    state = tmp_path / "state"
    streambin.run([{"x": 1}], state=state)
    before = state.read_bytes()
    with pytest.raises(StreambinError, match="nothing to bin"):
        streambin.run(write(tmp_path / "in.jsonl", [{"body": {"x": 1}}]), state=state, frozen=frozen)
    assert state.read_bytes() == before


def test_a_source_with_no_end_stops_only_for_numbers_that_it_cannot_bin(tmp_path):
    beats = [{"ts": n, "kind": "beat"} for n in range(150)]
    assert streambin.run(write(tmp_path / "a.jsonl", [{"a": {"x": 1}}, *beats]), **ENDLESS).rows == 151
    with pytest.raises(StreambinError, match="nested=True"):
        streambin.run(write(tmp_path / "b.jsonl", [{"a": {"x": 1}}] * 150), **ENDLESS)


@pytest.mark.parametrize("options", [{"model": "naive-bayes"}, {"categorical": "auto"}])
def test_text_is_enough_for_a_job_that_reads_it(tmp_path, options):
    rows = [{"town": "ab"[n % 2], "y": n % 2} for n in range(30)]
    for source in rows, write(tmp_path / "in.csv", rows):
        assert streambin.run(source, target="y", **options).rows == 30


@pytest.mark.parametrize(("row", "options"), [({"x": None, "town": "Oslo"}, {}), ({"x": 1}, {"ignore": "x"})])
def test_empty_or_ignored_columns_are_no_fault(tmp_path, row, options):
    for source in [row], write(tmp_path / "in.jsonl", [row]):
        assert streambin.run(source, **options).rows == 1


def test_numbers_may_come_late_in_a_file(tmp_path):
    source = write(tmp_path / "in.jsonl", [{"kind": "beat"}] * 1100 + [{"x": 1}])
    assert list(streambin.run(source).model.cut_points) == ["x"]


@pytest.mark.parametrize("labels", [["EU", "NA"] * 5, ["EU"] * 1100 + ["NA"]], ids=["mixed", "sorted"])
def test_one_class_beside_na(tmp_path, labels):
    rows = [{"x": n, "y": label} for n, label in enumerate(labels)]
    source, to = write(tmp_path / "in.csv", rows), tmp_path / "out.csv"
    for one, sink in (source, to), (rows, None):
        with pytest.raises(TargetError, match="'EU' is the only class, since the label 'NA'"):
            streambin.run(one, sink, target="y")
    assert not to.exists()
    assert streambin.run(source, target="y", classes="EU,NA").model.classes == ("EU", "NA")
    assert streambin.run(source, target="y", missing="NA").model.classes == ("EU",)


def test_a_source_with_no_end_is_judged_by_a_thousand_labels(tmp_path):
    rows = [{"x": n % 7, "y": ["EU", "NA"][n % 2]} for n in range(2010)]
    source, outputs = write(tmp_path / "in.jsonl", rows), []
    with pytest.raises(TargetError, match="'EU' is the only class, since the label 'NA'"):
        streambin.run(source, outputs.append, target="y", **ENDLESS)
    assert len(outputs) <= 2000
    assert streambin.run(source, target="y", classes="EU,NA", **ENDLESS).rows == len(rows)
    rows[1900]["y"] = "AS"
    assert streambin.run(write(tmp_path / "rare.jsonl", rows), target="y", **ENDLESS).rows == len(rows)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["EU", ""], {}),
        (["NA"], {}),
        (["1", "NA"], {}),
        (["EU", "NA"] * 600 + ["AS"], {}),
        (["NA", "fraud"], {"key": "k"}),
        (["EU", "NA"], {"method": "quantile"}),
    ],
)
def test_a_job_of_one_class_may_be_right(tmp_path, labels, options):
    rows = [{"k": n, "x": n % 7, "y": label} for n, label in enumerate(labels)]
    assert streambin.run(write(tmp_path / "in.csv", rows), target="y", **options).rows == len(rows)
