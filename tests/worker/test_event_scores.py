"""AUC and the mean prediction, against scikit-learn."""

import msgpack
import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import streambin
from streambin.pipeline.counts import Scores


def scored(p, y, w=None, scores=None):
    scores = scores or Scores()
    weights = np.ones(len(p)) if w is None else w
    for chance, label, weight in zip(p.tolist(), y.tolist(), weights.tolist(), strict=True):
        scores.add({False: 1 - chance, True: chance}, label, weight, True)
    return scores


@pytest.mark.parametrize(
    ("centre", "spread"), [(-6.5, 1.2), (-6, 0.2), (-11, 3), (0, 1), (0, 0.05), (6, 1), (-30, 40)]
)
def test_the_figures_are_those_of_scikit_learn_at_any_rate(centre, spread):
    rng = np.random.default_rng(0)
    p = expit(rng.normal(centre, spread, 30_000))
    y, w = rng.random(len(p)) < p, rng.choice([0.5, 1, 8], len(p))
    scores = scored(p, y, w)
    assert scores.auc == pytest.approx(roc_auc_score(y, p, sample_weight=w), abs=0.002)
    assert scores.mean_prediction == pytest.approx(np.average(p, weights=w))
    assert scores.event_rate == pytest.approx(np.average(y, weights=w))
    assert len(msgpack.packb(scores.pack())) < 100_000


def test_recent_figures_follow_a_model_that_breaks():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-4, 1.5, 20_000))
    y = rng.random(len(p)) < p
    assert scored(p[:500], y[:500]).of_event.recent() is None
    scores = scored(p, y)
    assert scores.of_event.recent().auc == pytest.approx(scores.auc, abs=0.05)
    recent = scored(p[:5000] / 3, y[5000:10_000], scores=scores).of_event.recent()
    assert recent.auc < 0.6 < 0.75 < scores.auc
    assert recent.mean_prediction < recent.event_rate / 2


def test_a_run_scores_what_it_wrote_and_restarts_change_nothing(tmp_path):
    rng, outputs = np.random.default_rng(0), []
    rows = [{"x": x, "y": int(rng.random() < expit(x - 2))} for x in rng.normal(size=2500).tolist()]
    job = {"target": "y", "event": 1, "model": "scorecard"}
    scores = streambin.run(rows, outputs.append, **job).scores
    y, p = np.array([(one["y"], one["probability"]) for one in outputs if one["probability"]]).T
    assert scores.auc == pytest.approx(roc_auc_score(y, p), abs=0.001)
    assert (scores.mean_prediction, scores.event_rate) == pytest.approx((p.mean(), y.mean()))
    for start in range(0, len(rows), 700):
        last = streambin.run(rows[start : start + 700], state=tmp_path / "state", **job).scores
    assert (last, last.auc, last.of_event.recent().auc) == (scores, scores.auc, scores.of_event.recent().auc)


def test_many_classes_have_an_auc_only_with_an_event():
    rows = [{"x": n % 9, "y": n % 9 // 3} for n in range(300)]
    assert streambin.run(rows, target="y", model="naive-bayes").scores.auc is None
    assert streambin.run(rows, target="y", model="naive-bayes", event=2).scores.auc > 0.9


def test_scores_that_were_stored_without_an_event_go_on():
    scores = scored(np.array([0.1, 0.7]), np.array([False, True]), None, Scores.unpack(OLD))
    assert (scores.count, scores.accuracy, scores.auc, scores.event_rate) == (10, 0.8, 1.0, 0.5)


OLD = {"count": 8, "hits": 6, "loss": 3.0}


@pytest.mark.parametrize("cells", [b"short", np.array([1e9, 1.0]).tobytes(), np.array([3, np.nan]).tobytes()])
def test_damaged_cells_are_refused(cells):
    with pytest.raises(ValueError, match=r"damaged|size"):
        Scores.unpack(OLD | {"event": 1, "blocks": [[cells, b"", 1, 0, 0.5]] * 3})
