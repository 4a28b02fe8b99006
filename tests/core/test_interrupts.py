"""A call that is cut short leaves the model that some whole number of rows gives."""

import contextlib
import copy
import functools
import gc
import itertools
import random
import signal
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import fed, long, memory_of

import streambin
from streambin import Discretizer, NaiveBayes, Scorecard


def make_rows(n):
    rng = random.Random(1)
    return [
        (
            {"a": rng.random(), "b": np.float32(rng.random()), "word": f"w{rng.randrange(3 + i // 9)}"},
            i % (2 + i // 20),
            1.0,
        )
        for i in range(n)
    ]


ROWS = make_rows(60)
FRAME = pd.DataFrame([x for x, _, _ in ROWS]), [y for _, y, _ in ROWS]
MODELS = [
    lambda: Discretizer(n_centroids=4, event=1, rules=[streambin.Rule(trend="auto", categorical="auto")]),
    lambda: Discretizer(n_centroids=8),
    lambda: Discretizer("kmeans", n_centroids=8, halflife=3),
    lambda: Discretizer(n_centroids=8, halflife=9, by="word"),
    lambda: NaiveBayes(Discretizer(n_centroids=8, halflife=3)),
    lambda: Scorecard(Discretizer(n_centroids=8)),
]


def n_rows(model):
    return getattr(model, "discretizer", model).n_rows


@functools.cache
def after_each_row(make):
    model = make()
    return [model.to_bytes(), *(fed(model, [row]).to_bytes() for row in ROWS)]


def by_rows(model):
    fed(model, ROWS)


def by_frame(model):
    model.learn_many(*FRAME)


def binning_each_row(model):
    model.transform_learn_many(*FRAME)


def cut_short(call, error, line):
    """Raise `error` before the given Python line of the package that `call` runs; tell if it got there."""
    lines = itertools.count()

    def trace(frame, event, _):
        if "streambin" not in frame.f_globals.get("__name__", ""):
            return None
        if event == "line" and next(lines) == line:
            raise error
        return trace

    sys.settrace(trace)
    try:
        call()
    except error:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.skipif(not streambin.core.COMPILED, reason="there would be a million lines to try")
@pytest.mark.parametrize(
    ("error", "first", "stride"),
    [(KeyboardInterrupt, 2, 211), long(KeyboardInterrupt, 0, 37), long(MemoryError, 1, 37)],
)
@pytest.mark.parametrize(
    ("make", "learn"),
    [
        *itertools.product(MODELS, [by_rows, by_frame]),
        *itertools.product([*MODELS[:4], lambda: Discretizer(output="woe", event=1)], [binning_each_row]),
    ],
)
def test_a_failure_at_any_line_leaves_whole_rows(make, learn, error, first, stride):
    expected, reached = after_each_row(make), set()
    for line in itertools.count(first, stride):
        model = make()
        if not cut_short(functools.partial(learn, model), error, line):
            break
        reached.add(done := n_rows(model))
        assert model.to_bytes() == expected[done]
        assert fed(model, ROWS[done:]).to_bytes() == expected[-1]
    assert len(reached) > (3 if stride < 100 else 1)


@pytest.mark.skipif(not streambin.core.COMPILED, reason="there would be a million lines to try")
@pytest.mark.parametrize(
    ("make", "change"),
    [
        *((make, lambda model, other: model.merge(other)) for make in MODELS[:-1]),  # scorecards do not merge
        *((make, lambda model, _: model.drop(["a", "word"], [1])) for make in MODELS),
    ],
)
@pytest.mark.parametrize("stride", [41, long(5)])
def test_a_merge_or_a_drop_is_whole_or_not_begun(make, change, stride):
    start, other = fed(make(), ROWS[:25]), fed(make(), [(x | {"c": 1.0}, y, w) for x, y, w in ROWS[25:]])
    change(finished := copy.deepcopy(start), other)
    before, after = start.to_bytes(), finished.to_bytes()
    for line in itertools.count(0, stride):
        model = copy.deepcopy(start)
        if not cut_short(lambda m=model: change(m, other), KeyboardInterrupt, line):
            break
        assert model.to_bytes() in (before, after)
    assert line > 50


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
@pytest.mark.parametrize("make", MODELS)
def test_real_interrupts_lose_and_repeat_nothing(make):
    rows, model, rng, interrupts = make_rows(200) * 3, make(), random.Random(0), 0
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # An interrupt inside a collector's callback, such as Hypothesis's, would fail the test.
    try:
        while n_rows(model) < len(rows):
            with contextlib.suppress(KeyboardInterrupt):
                interrupts += 1
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-4 * 1.02**interrupts))
                fed(model, rows[n_rows(model) :])
                signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)
    assert model.to_bytes() == fed(make(), rows).to_bytes()


def test_a_refresh_that_keeps_running_out_of_memory_is_done_once_it_can_be(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    d = fed(Discretizer(), ROWS[:7])
    with monkeypatch.context() as patch:
        patch.setattr(streambin.core.lineage, "mark", exhausted)
        for _ in range(3):
            with pytest.raises(MemoryError):
                d.learn_one(*ROWS[d.n_rows])
    assert d.to_bytes() == fed(Discretizer(), ROWS[: d.n_rows]).to_bytes()


@pytest.mark.skipif(not streambin.core.COMPILED, reason="uncompiled calls are guarded by a copy")
@pytest.mark.parametrize("make", [Discretizer, NaiveBayes])
def test_a_small_batch_or_merge_does_not_copy_a_wide_model(make):
    wide = fed(make(), [({f"f{i}": 1.0 for i in range(2000)} | {f"t{i}": "a" for i in range(2000)}, 0, 1)])
    small, frame = fed(make(), [({"f1": 2.0, "t1": "a"}, 0, 1)]), pd.DataFrame({"f1": [1.0, 2.0], "t1": "b"})
    wide.learn_many(frame, [0, 0])
    tracemalloc.start()
    wide.learn_many(frame, [0, 0])
    wide.merge(small)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < memory_of(wide) / 5
