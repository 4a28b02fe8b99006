"""A large batch gives the same bytes on any number of threads, and takes no more of them than it may."""

import _thread
import concurrent.futures
import multiprocessing
import signal

import numpy as np
import pandas as pd
import pytest

import streambin
from streambin import Discretizer, Rule
from streambin.core import threads

compiled = pytest.mark.skipif(not streambin.core.COMPILED, reason="plain Python uses one thread")
ROWS = 6000


def batch(gaps=False):
    """Return 70 features, labels of which one is rare and one comes late, and weights."""
    rng = np.random.default_rng(0)
    y = rng.choice(3, size=ROWS, p=[0.6, 0.38, 0.02])
    y[-1500::50] = 3
    X = pd.DataFrame(rng.lognormal(y[:, None] / 3, size=(ROWS, 70)).round(2))
    if gaps:
        X = X.mask(rng.random(X.shape) < 0.02).mask(rng.random(X.shape) < 0.001, np.inf)
    return X, y, rng.exponential(size=ROWS)


@pytest.fixture
def started(monkeypatch):
    """Allow three threads, and list the ones that are started."""
    calls, start = [], _thread.start_new_thread
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(_thread, "start_new_thread", lambda *call: calls.append(start(*call)))
    return calls


def by_rows(X, y, w, **settings):
    d = Discretizer(refresh_every=2000, **settings)
    for row in zip(X.to_dict("records"), y.tolist(), w.tolist(), strict=True):
        d.learn_one(*row)
    return d.to_bytes()


@compiled
@pytest.mark.parametrize(
    ("gaps", "settings"),
    [
        (False, {}),
        (True, {"halflife": 300}),
        (True, {"method": "variance"}),
        (False, {"rules": [Rule(quantiles=[0.01, 0.5])]}),
    ],
)
def test_threads_give_the_bytes_of_single_rows(started, gaps, settings):
    d = Discretizer(refresh_every=2000, **settings)
    d.learn_many(*batch(gaps))
    assert started
    assert d.to_bytes() == by_rows(*batch(gaps), **settings)


@compiled
def test_threads_give_the_outputs_of_one(started, monkeypatch):
    shared = Discretizer(refresh_every=2000).transform_learn_many(*batch())
    assert started
    started.clear()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = Discretizer(refresh_every=2000)
    assert alone.transform_learn_many(*batch()).equals(shared)
    assert alone.to_bytes() == by_rows(*batch())
    assert not started


@compiled
@pytest.mark.parametrize("error", [RuntimeError, MemoryError])
def test_no_row_is_lost_if_a_thread_cannot_start(monkeypatch, error):
    def refuse(*_):
        refusals.append(error)
        raise error

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(_thread, "start_new_thread", refuse)
    d, refusals, (X, y, w) = Discretizer(refresh_every=2000), [], batch()
    while d.n_rows < ROWS:
        try:
            d.learn_many(X[d.n_rows :], y[d.n_rows :], w[d.n_rows :])
        except MemoryError:
            assert error is MemoryError
    assert refusals
    assert d.to_bytes() == by_rows(X, y, w)


@compiled
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_interrupts_among_threads_lose_and_repeat_nothing(monkeypatch):
    def interrupt(_, frame):
        if "streambin" in frame.f_globals["__name__"]:  # a library might wrap it or swallow it
            raise KeyboardInterrupt

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    d, (X, y, w), delay = Discretizer(refresh_every=2000), batch(), 1e-3
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        while d.n_rows < ROWS:
            rest = X[d.n_rows :], y[d.n_rows :], w[d.n_rows :]
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                d.learn_many(*rest)
            except KeyboardInterrupt:
                delay *= 1.1
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert d.to_bytes() == by_rows(X, y, w)


@pytest.mark.parametrize(("text", "expected"), [("1", 1), ("3", 3), (" 6, 2", 6), ("1000", 64)])
def test_the_environment_sets_the_number_of_threads(monkeypatch, text, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert threads.allowed() == expected


def machine(monkeypatch, cores, granted, load):
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(granted), raising=False)
    monkeypatch.setattr("os.getloadavg", lambda: (load, 0.0, 0.0), raising=False)


@pytest.mark.parametrize(
    ("cores", "granted", "load", "expected"),
    [(2, 2, 1.4, 2), (2, 2, 2.0, 1), (8, 8, 6.0, 3), (8, 8, 50.0, 1), (64, 2, 10.0, 2), (None, 1, 0.0, 1)],
)
def test_by_default_only_idle_cores_are_taken(monkeypatch, cores, granted, load, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    machine(monkeypatch, cores, granted, load)
    assert threads.allowed() == expected


@pytest.mark.parametrize("text", ["", "0", "-1", "many"])
def test_by_default_only_the_main_thread_of_the_main_process_starts_others(monkeypatch, text):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    machine(monkeypatch, cores=32, granted=32, load=0.0)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert pool.submit(threads.allowed).result() == 1
    assert threads.allowed() == 4
    monkeypatch.setattr(multiprocessing, "parent_process", multiprocessing.current_process)
    assert threads.allowed() == 1
