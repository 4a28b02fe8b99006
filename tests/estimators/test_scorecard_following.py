"""A scorecard is told of whatever happens to its discretizer, whoever does it."""

import copy
import gc
import pickle
import tracemalloc

import pytest
from card_streams import made
from support import as_batch, fed

import streambin
from streambin import Discretizer, Rule, Scorecard
from streambin.estimators.discretizer import declare


def loans(n, seed=0, boundary=0.3):
    return list(made(lambda _, a, b, c: a > boundary, n, seed=seed, noise=0.05))


def assert_follows(card):
    """Its points are for the discretizer's present bins, so a snapshot holds the same card."""
    bins, restored = card.discretizer, streambin.from_bytes(card.to_bytes())
    assert {row["feature"] for row in card.table()} == {None, *bins.cut_points}
    for x, _, _ in loans(20, seed=9):
        chances = card.predict_proba_one(x)
        assert tuple(chances) == bins.classes
        assert chances == restored.predict_proba_one(x)


def refreshed(bins):
    fed(bins, loans(7, seed=2, boundary=0.9)).refresh()


CHANGES = {
    "rows": lambda bins: fed(bins, loans(900, seed=1, boundary=0.7)),
    "frame": lambda bins: bins.learn_many(*as_batch(loans(900, seed=1, boundary=0.7))),
    "refresh": refreshed,
    "feature": lambda bins: bins.learn_one({"new": 1.0}, True),
    "class": lambda bins: bins.learn_one({"x0": 0.5}, "third"),
    "merge": lambda bins: bins.merge(fed(bins.clone(), loans(900, seed=1, boundary=0.7))),
    "drop": lambda bins: bins.drop(["x1"]),
    "drop a class": lambda bins: bins.drop(classes=[True]),
    "max_bins": lambda bins: bins.mutate({"max_bins": 2}),
    "recount": lambda bins: bins.recount(*as_batch(loans(300, seed=1, boundary=0.7)), refresh=True),
}
COPIES = {
    "itself": lambda card: card,
    "pickle": lambda card: pickle.loads(pickle.dumps(card)),
    "deepcopy": copy.deepcopy,
    "clone": lambda card: card.clone(include_attributes=True),
}


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize("change", CHANGES)
def test_a_card_and_its_copies_follow_a_direct_change(change, copied):
    card = COPIES[copied](fed(Scorecard(), loans(200)))
    CHANGES[change](card.discretizer)
    assert_follows(card)


def test_two_cards_on_one_discretizer_are_both_told():
    bins = Discretizer()
    first, second = Scorecard(bins), Scorecard(bins)
    fed(first, loans(200))
    fed(second, loans(900, seed=1, boundary=0.7))
    assert_follows(first)
    second.recount(*as_batch(loans(300, seed=2, boundary=0.5)), refresh=True)
    assert_follows(first)
    assert_follows(second)


def test_it_is_told_of_a_new_event():
    card = fed(Scorecard(), loans(200))
    points = [row["points"] for row in card.table()]
    card.discretizer.event = False
    assert [-row["points"] for row in card.table()] == points


def test_it_follows_a_merge_that_brings_the_first_values_of_a_feature():
    card = fed(Scorecard(), [(dict.fromkeys(x), y, w) for x, y, w in loans(20)])
    card.discretizer.merge(fed(card.discretizer.clone(), loans(300)))
    assert len(card.discretizer.bins("x0")) > 1
    assert_follows(card)


def test_it_lets_go_of_a_known_feature_whose_first_value_is_a_date():
    bins = fed(Discretizer(rules=[Rule(categorical="auto")]), loans(50))
    declare(bins, ["day"], [], ["day"])
    card = Scorecard(bins)
    assert "day" in {row["feature"] for row in card.table()}
    card.learn_one({"day": "2024-01-01"}, True)
    assert_follows(card)


class Median:
    """A method of a user's own, which can be made to fail on a later call."""

    supervised = False
    calls_left = float("inf")

    def cut_points(self, centroids, max_bins):
        Median.calls_left -= 1
        if Median.calls_left < 0:
            raise KeyboardInterrupt
        return [centroids.means[len(centroids.means) // 2]]


def test_a_row_that_is_interrupted_between_two_refreshes_changes_nothing():
    rows, bins = loans(100), {"refresh_every": 10, "rules": [Rule("x0", trend="auto")]}
    whole, broken = (fed(Scorecard(Discretizer(Median(), **bins)), rows[:49]) for _ in range(2))
    Median.calls_left = 1
    try:
        with pytest.raises(KeyboardInterrupt):
            broken.learn_one(*rows[49])
    finally:
        Median.calls_left = float("inf")
    assert pickle.dumps(broken) == pickle.dumps(whole)
    assert pickle.dumps(fed(broken, rows[49:])) == pickle.dumps(fed(whole, rows[49:]))


@pytest.mark.long
def test_discarded_cards_leave_nothing_on_their_discretizer():
    bins = Discretizer()

    def held_after(cards):
        for _ in range(cards):
            Scorecard(bins, pairs=0)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, second = held_after(50), held_after(150)
    finally:
        tracemalloc.stop()
    assert second - first < 150 * 40  # an inbox and a reference to it take more than that
