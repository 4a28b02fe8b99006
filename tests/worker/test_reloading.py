"""A frozen run takes new bins between batches, and keeps its own if the new ones will not do."""

import json
import os
import signal
import threading

import pytest

import streambin
from streambin.connectors import Message, Source
from streambin.estimators import classifiers


def learned(edge, name="x", **settings):
    rows = [{name: n % 10, "y": n % 10 > edge} for n in range(200)]
    return streambin.run(
        rows, target="y", discretizer=streambin.Discretizer(output="interval", **settings)
    ).model


class Script(Source):
    """Gives a row before and after each of its steps."""

    name, replays = "script", False

    def __init__(self, *steps):
        self.steps = [*steps, lambda: None]
        self.records = [{"x": 5, "y": True} for _ in self.steps]

    def read(self):
        if not self.steps:
            return None
        self.steps.pop(0)()
        return [Message(self.records.pop(0), 0)]


@pytest.fixture
def state(tmp_path):
    learned(2).save(tmp_path / "model.bin")
    return tmp_path / "model.bin"


def test_sighup_loads_the_file_and_the_old_handler_comes_back(state):
    def replace():
        learned(7).save(state)

    outputs, before = [], signal.getsignal(signal.SIGHUP)
    source = Script(replace, lambda: os.kill(os.getpid(), signal.SIGHUP))
    result = streambin.run(source, outputs.append, state=state, frozen=True, reload=True, target="y")
    assert [row["x"] for row in outputs] == ["(2.5, inf)", "(2.5, inf)", "(-inf, 7.5]"]
    assert (result.rows, result.model.cut_points) == (3, {"x": (7.5,)})
    assert signal.getsignal(signal.SIGHUP) == before


SPOILERS = {
    "empty": lambda path: path.write_bytes(b""),
    "half copied": lambda path: path.write_bytes(learned(7).to_bytes()[:-20]),
    "text": lambda path: path.write_text("x,y\n"),
    "gone": lambda path: path.unlink(),
    "untrained": lambda path: streambin.Discretizer(output="interval").save(path),
    "other features": lambda path: learned(7, "z").save(path),
    "other output": lambda path: streambin.run([{"x": 1}] * 50).model.save(path),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_bad_file_leaves_the_old_bins_and_a_good_one_is_taken_afterwards(state, spoil, caplog):
    request, outputs, good = threading.Event(), [], learned(7).to_bytes()
    source = Script(lambda: (spoil(state), request.set()), lambda: (state.write_bytes(good), request.set()))
    streambin.run(source, outputs.append, state=state, frozen=True, reload=request, target="y")
    assert [row["x"] for row in outputs] == ["(2.5, inf)", "(2.5, inf)", "(-inf, 7.5]"]
    assert caplog.text.count("the old bins stay") == 1


@pytest.mark.parametrize("change", [{"nested": False}, {"key": None}, {"target": "other"}])
def test_a_file_that_would_read_the_messages_otherwise_is_refused(tmp_path, change, caplog):
    job, request = {"nested": True, "key": "id", "target": "y"}, threading.Event()
    for name, arguments in (("old", job), ("new", job | change)):
        streambin.run([{"id": "a", "x": 1, arguments["target"]: True}], state=tmp_path / name, **arguments)
    source = Script(lambda: ((tmp_path / "new").replace(tmp_path / "old"), request.set()))
    source.records = [{"id": "b", "x": 5}, {"id": "b", "y": True}]
    result = streambin.run(source, state=tmp_path / "old", frozen=True, reload=request)
    assert (result.rows, result.labels.matched) == (1, 1)
    assert f"start the run with {next(iter(change))}=" in caplog.text


def test_the_history_explains_the_outputs_on_both_sides_of_a_reload(state):
    request, outputs, records = threading.Event(), [], []
    source = Script(lambda: (learned(7).save(state), request.set()))
    streambin.run(source, outputs.append, state=state, frozen=True, reload=request, history=records.append)
    cuts = {record["version"]: record["cut_points"] for record in records}
    assert [list(cuts[row["streambin_version"]]) for row in outputs] == [[2.5], [7.5]]
    assert outputs[0]["streambin_version"] < outputs[1]["streambin_version"]


@pytest.mark.parametrize("kind", classifiers.BY_NAME)
def test_a_scoring_service_takes_a_new_classifier_and_scores_the_rows_that_waited(tmp_path, kind, caplog):
    def trained(edge):
        return streambin.run(
            [{"x": n % 10, "y": n % 10 > edge} for n in range(500)], target="y", model=kind
        ).model

    old, new, state = trained(2), trained(7), tmp_path / "model.bin"
    old.save(state)
    request, outputs = threading.Event(), []
    source = Script(
        lambda: (new.discretizer.save(state), request.set()),
        lambda: (new.save(state), request.set()),
        list,
        list,
    )
    source.records = [{"id": n, "x": 5} for n in range(3)] + [{"id": 0, "y": True}, {"id": 2, "y": True}]
    result = streambin.run(
        source, outputs.append, state=state, frozen=True, reload=request, target="y", key="id"
    )
    assert [row["probability"] for row in outputs] == [
        max(one.predict_proba_one({"x": 5}).values()) for one in (old, old, new)
    ]
    assert [row["prediction"] for row in outputs] == [True, True, False]
    assert "only one of the two models predicts" in caplog.text
    assert (result.scores.count, result.scores.hits, result.labels.waiting) == (2, 1, 1)


def test_bins_that_would_change_a_tables_columns_are_refused(tmp_path, caplog):
    def save(*special):
        model = streambin.Discretizer("uniform", output="onehot", rules=[streambin.Rule(special=special)])
        streambin.run([{"x": n} for n in range(50)], discretizer=model).model.save(tmp_path / "model.bin")

    class SecondLook(threading.Event):
        """Asks once the run has read its file, and ends it afterwards."""

        def is_set(self):
            return (tmp_path / "out.csv").stat().st_size and not stop.is_set()

        def clear(self):
            save(-8, -9)
            stop.set()

    save(-9)
    (tmp_path / "in.jsonl").write_text(json.dumps({"x": 1}) + "\n")
    stop, files = threading.Event(), (tmp_path / "in.jsonl", tmp_path / "out.csv")
    more = {"state": tmp_path / "model.bin", "frozen": True, "follow": True}
    model = streambin.run(*files, **more, reload=SecondLook(), stop=stop).model
    assert [one.values for one in model.bins("x") if one.values] == [(-9,)]
    assert "would change the columns" in caplog.text


def test_only_a_frozen_run_with_a_file_can_reload(state):
    with pytest.raises(ValueError, match="frozen=True"):
        streambin.run([], state=state, reload=threading.Event())


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("settings", [{"model": "scorecard"}, {"output": "woe", "event": True}])
def test_another_model_with_the_same_bins_has_another_version(tmp_path, settings, in_a_file):
    def learn(turned):
        rows = [{"x": n % 10, "y": (n % 10 > 2) != turned} for n in range(400)]
        streambin.run(rows, target="y", **settings).model.save(tmp_path / "model.bin")
        reload.set()

    def run(*steps):
        outputs = []
        streambin.run(Script(*steps), outputs.append, history=history, reload=reload, **frozen)
        return [(row.pop("streambin_version"), row) for row in outputs]

    reload, frozen = threading.Event(), {"state": tmp_path / "model.bin", "frozen": True}
    history = tmp_path / "history.jsonl" if in_a_file else lambda record: None
    learn(False)
    (first, old), (second, new), same = run(lambda: learn(True), reload.set)
    assert (old != new, first < second, same) == (True, True, (second, new))
    if in_a_file:
        assert run() == [(second, new)]
    learn(False)
    assert run()[0][0] > second
