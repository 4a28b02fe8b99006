"""The note about a binned field that looks like an id or a timestamp."""

import random

import pytest

import streambin
from streambin import Discretizer, Rule

NOW = 1_760_000_000


def notes(caplog, name, value, count=300, **more):
    rng = random.Random(0)
    rows = [{"level": rng.random(), name: value(n, rng)} for n in range(count)]
    streambin.run(rows, **{"discretizer": Discretizer("quantile")} | more)
    return caplog.messages


@pytest.mark.parametrize("count", [25, 300])
@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("id_member", lambda n, _: 7 * n, "an id"),
        ("invoice_no", lambda n, _: 3 * n, "an id"),
        ("instant", lambda n, _: n + 1, "an id"),
        ("card", lambda _, rng: rng.randrange(4 * 10**15, 6 * 10**15), "an id"),
        ("t", lambda _, rng: NOW + rng.random() * 1e7, "a timestamp"),
        ("seen", lambda n, _: 1000 * NOW + 17 * n - 30 * (n % 20 == 1), "a timestamp"),
        ("sample_time", lambda n, _: n // 3, "a timestamp"),
        ("date_ordered", lambda _, rng: 2024_01_01 + rng.randrange(28), "a timestamp"),
    ],
)
def test_it_is_said_once(caplog, name, value, kind, count):
    advice = f"ignore={[name]} passes it through"
    assert notes(caplog, name, value, count) == [
        f"column {name!r} looks like {kind}, and is binned; {advice}"
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("paid", lambda _, rng: rng.randrange(2)),
        ("humid", lambda _, rng: rng.randrange(100)),
        ("id_checks", lambda _, rng: rng.randrange(4)),
        ("response_time", lambda _, rng: rng.expovariate(1)),
        ("time_zone", lambda n, _: int(n > 30)),
        ("memory", lambda _, rng: NOW + rng.randrange(10**7)),
        ("income", lambda n, _: 1000 + n * n),
        ("hour", lambda n, _: n % 24),
        ("huge", lambda n, _: 10**400 if n % 2 else float("inf")),
    ],
)
def test_a_measurement_gets_no_note(caplog, name, value):
    assert notes(caplog, name, value) == []


@pytest.mark.parametrize(
    "more",
    [
        {"ignore": ["seq"]},
        {"key": "seq", "target": "level", "discretizer": Discretizer("variance")},
        {"discretizer": Discretizer("quantile", features=["seq"])},
        {"discretizer": Discretizer("quantile", rules=[Rule("seq", max_bins=3)])},
    ],
)
def test_a_field_that_the_user_named_gets_no_note(caplog, more):
    assert not any("looks like an id" in note for note in notes(caplog, "seq", lambda n, _: n, **more))


def test_a_field_that_comes_late_is_judged_too(caplog):
    rows = [{"x": n % 7} | ({"meta": {"seq": n}} if n > 500 else {}) for n in range(600)]
    streambin.run(rows, discretizer=Discretizer("quantile"), nested=True)
    assert [note.partition(",")[0] for note in caplog.messages] == ["column 'meta.seq' looks like an id"]


def test_a_restart_does_not_say_it_again(caplog, tmp_path):
    for _ in range(2):
        assert len(notes(caplog, "seq", lambda n, _: n, state=tmp_path / "state")) == 1
