"""Whatever is saved can be loaded, at every limit of a model and of what a run keeps beside it."""

import contextlib
import copy
import os
import pickle

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fed

import streambin
from streambin import Discretizer, NaiveBayes, SnapshotError
from streambin.core import limits
from streambin.estimators.model import seal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def near(limit):
    return st.sampled_from([limit - 1, limit, limit + 1])


def many_classes(model, n):
    fed(model, [({}, label, 1) for label in range(n)])


def doubled(model, n):
    for _ in range(n):
        model.merge(copy.deepcopy(model))


def row(x, y=0, w=1.0):
    return lambda model: model.learn_one(x, y, w)


steps = st.one_of(
    near(limits.MAX_FEATURES).map(lambda n: row(dict.fromkeys(range(n), "text"))),
    near(limits.MAX_CLASSES).map(lambda n: lambda model: many_classes(model, n)),
    near(limits.MAX_NAME_BYTES).map(lambda n: row({"n" * n: 1.0, "t": "c" * n}, "y" * n)),
    st.sampled_from([-(2**63) - 1, -(2**63), 2**64 - 1, 2**64]).map(lambda n: row({n: 1.0}, n)),
    st.builds(row, st.fixed_dictionaries({"x": st.floats()}), w=st.sampled_from([1e-100, 1e-99, 1e100])),
    st.sampled_from([1, 70]).map(
        lambda n: lambda model: doubled(model, n if len(model.to_bytes()) < 9000 else 1)
    ),
)


@settings(max_examples=40 if os.environ.get("CI") else 20)
@given(st.sampled_from([None, 1e-3, 2]), st.lists(steps, min_size=1, max_size=3))
def test_a_model_at_its_limits_loads(halflife, steps):
    model = Discretizer(n_centroids=2, max_bins=2, halflife=halflife)
    for step in steps:
        with contextlib.suppress(ValueError):
            step(model)
    assert streambin.from_bytes(data := model.to_bytes()).to_bytes() == data


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "x"),
    [
        (Discretizer(), dict.fromkeys(range(limits.MAX_FEATURES), 1.0)),
        (NaiveBayes(), dict.fromkeys(range(limits.MAX_FEATURES), "a")),
        (Discretizer(max_bins=limits.MAX_BINS, n_centroids=2), dict.fromkeys(range(2043), 1.0)),
    ],
    ids=["features", "categories", "numbers"],
)
def test_the_widest_models_load(model, x):
    model.learn_one(x, 0)
    with pytest.raises(streambin.RecordError, match="more than"):
        model.learn_one({"more": x[0]}, 0)
    assert streambin.from_bytes(data := model.to_bytes()).to_bytes() == data


def nested(depth):
    inner = []
    for _ in range(depth):
        inner = [inner]
    return inner


positions = st.one_of(
    near(65_536).map(lambda n: [0] * n),
    near(65_536).map(lambda n: dict.fromkeys(range(n))),
    st.sampled_from([4, 5]).map(lambda n: [[[]] * 60_000] * n),
    st.sampled_from([100, 500, 520, 1100]).map(nested),
    st.sampled_from([{(1, 2): 3}, msgpack.ExtType(1, b"x"), 2**64, object(), "\ud800"]),
)


@pytest.mark.long
@settings(max_examples=30 if os.environ.get("CI") else 12)
@given(positions)
def test_a_checkpoint_is_refused_or_loads(position):
    try:
        data = seal(Discretizer(), {"sources": position})
    except SnapshotError as error:
        data = str(error)
    assert "cannot be written" in data if isinstance(data, str) else streambin.from_bytes(data).n_rows == 0


@pytest.mark.parametrize("again", [lambda model: model, lambda model: pickle.loads(pickle.dumps(model))])
def test_loading_and_saving_a_state_keeps_its_position(tmp_path, again):
    source, state = tmp_path / "in.csv", tmp_path / "state"
    source.write_text("x,y\n" + "1,a\n2,b\n" * 5)
    for model in (streambin.run(source, state=state, target="y").model, streambin.load(state)):
        model.refresh()
        again(model).save(state)
        assert streambin.run(source, state=state).model.n_rows == 10
    streambin.from_bytes(model.to_bytes()).save(state)
    assert streambin.run(source, state=state, target="y").model.n_rows == 20
