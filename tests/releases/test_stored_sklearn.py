"""Pickles of the estimators for scikit-learn that releases wrote."""

import json
import pickle

import pytest
from releases import recipes, recipes_sklearn
from sklearn.base import clone

SAMPLES = sorted(recipes.HERE.glob("v*/sklearn/*.pickle"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_an_estimator_behaves_as_before_and_can_be_fitted_again(path):
    estimator, new = pickle.loads(path.read_bytes()), recipes_sklearn.estimators()[path.stem]
    assert recipes_sklearn.behaviour(estimator) == json.loads(path.with_suffix(".json").read_text())
    assert repr(estimator) == repr(new)
    rows = recipes_sklearn.frame(3, 500)
    assert recipes_sklearn.behaviour(clone(estimator).fit(*rows)) == recipes_sklearn.behaviour(new.fit(*rows))
