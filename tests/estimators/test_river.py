"""The discretizer in river's own machinery."""

import copy
import pickle

import pytest
from river import base, checks, compose, datasets, evaluate, linear_model, metrics, naive_bayes, tree
from support import METHODS, long, two_classes

from streambin import Discretizer, NaiveBayes, Scorecard

X, Y = two_classes(1500)
ROWS = list(zip(X.to_dict("records"), Y.tolist(), strict=True))


class Spy(base.MiniBatchClassifier):
    def __init__(self):
        self.seen = []

    def learn_one(self, x, y):
        self.seen.append(x)

    def learn_many(self, X, y):
        self.seen += X.to_dict("records")


# river gives transformers a regression, which a method for classes refuses. The next test covers those.
@pytest.mark.parametrize(
    "model",
    [Discretizer("variance"), *map(long, [Discretizer("quantile"), NaiveBayes(), Scorecard()])],
    ids=repr,
)
def test_check_estimator(model):
    checks.check_estimator(model)


@pytest.mark.parametrize(
    "method", [name if name in ("camna", "quantile") else long(name) for name in METHODS]
)
def test_the_checks_on_a_stream_with_classes(method):
    model = Discretizer(method, refresh_every=5, n_centroids=8)
    for check in checks.yield_checks(model):
        if "dataset" in getattr(check, "keywords", ()):
            check(model.clone(), dataset=ROWS[:60])


def binned_before_learning(d, rows):
    for x, y in rows:
        yield d.transform_one(x)
        d.learn_one(x, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda d: d,
        lambda d: compose.Select(*X) | d,
        lambda d: d + compose.Discard(*X),
    ],
    ids=["first", "middle", "union"],
)
def test_the_next_model_learns_from_bins_made_before_the_label_was_known(wrap):
    model = wrap(Discretizer(refresh_every=1)) | Spy()
    for x, y in ROWS[:300]:
        model.learn_one(x, y)
    assert model[-1].seen == list(binned_before_learning(Discretizer(refresh_every=1), ROWS[:300]))
    assert len({x["x2"] for x in model[-1].seen}) > 1


def test_a_rows_label_does_not_reach_its_own_bin():
    start = Discretizer("caim", refresh_every=1) | Spy()
    start.learn_one({"x": 0.0}, "a")
    same, other = copy.deepcopy(start), copy.deepcopy(start)
    same.learn_one({"x": 1.0}, "a")
    other.learn_one({"x": 1.0}, "b")
    assert same[0].cut_points != other[0].cut_points
    assert same[1].seen == other[1].seen


@pytest.mark.parametrize("union", [False, True])
def test_mini_batches_are_binned_and_then_learned(union):
    model = (compose.TransformerUnion(Discretizer()) if union else Discretizer()) | Spy()
    d, expected = Discretizer(), []
    for start in range(0, 1500, 500):
        batch = X[start : start + 500], Y[start : start + 500]
        model.learn_many(*batch)
        expected += d.transform_many(batch[0]).to_dict("records")
        d.learn_many(*batch)
    assert model[-1].seen == expected


@pytest.mark.parametrize(("method", "gets_labels"), [("camna", True), ("kmeans", False)])
def test_as_the_last_step(method, gets_labels):
    model, d = compose.Select(*X) | Discretizer(method), Discretizer(method)
    for x, y in ROWS[:200]:
        model.learn_one(x, y)
        d.learn_one(x, y if gets_labels else None)
    assert model.transform_one(ROWS[0][0]) == d.transform_one(ROWS[0][0])
    assert model[-1].to_bytes() == d.to_bytes()


def test_an_unsupervised_method_needs_no_label_in_a_pipeline():
    model = Discretizer("quantile") | compose.Select("x0")
    for x, _ in ROWS[:200]:
        model.learn_one(x)
    assert model[0].n_rows == 200
    assert len(model[0].bins("x0")) > 10


def test_a_pipeline_passes_weights_on():
    model = Discretizer() | Spy()
    model.learn_one({"x": 1.0}, 0, w=3.0)
    assert model[0].bins("x")[0].weight == 3


@pytest.mark.parametrize(
    ("output", "make"),
    [
        ("id", lambda: naive_bayes.CategoricalNB()),
        ("onehot", naive_bayes.MultinomialNB),
        ("onehot", linear_model.LogisticRegression),
        ("woe", linear_model.LogisticRegression),
        ("centroid", tree.HoeffdingTreeClassifier),
        (
            "id",
            lambda: tree.HoeffdingTreeClassifier(nominal_attributes=list(next(iter(datasets.Phishing()))[0])),
        ),
    ],
)
def test_real_models_learn_and_their_pipelines_copy(output, make):
    model = Discretizer(output=output) | make()
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.82
    x = next(iter(datasets.Phishing()))[0]
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.predict_proba_one(x) == pytest.approx(model.predict_proba_one(x))
    assert model.clone()[0].cut_points == {}


@pytest.mark.parametrize("make", [long(naive_bayes.MultinomialNB), linear_model.LogisticRegression])
def test_real_models_learn_from_onehot_mini_batches(make):
    model = Discretizer(output="onehot") | make()
    for start in list(range(0, 1500, 50)) * 10:
        model.learn_many(X[start : start + 50], Y[start : start + 50])
    assert sum(int(model.predict_one(x)) == y for x, y in ROWS) > 0.78 * len(ROWS)
