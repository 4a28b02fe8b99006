import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from streambin import Rule
from streambin.sklearn import Discretizer

X = pd.DataFrame({"room": np.arange(400) % 2, "degrees": np.arange(400) % 2 * 70.0 + np.arange(400) // 2 % 4})


def test_each_group_is_fitted_on_its_own_rows():
    out = clone(Discretizer("quantile", max_bins=2, by="room")).fit_transform(X)
    assert out.tolist() == np.column_stack([X["room"], X["degrees"] % 70 >= 2]).tolist()


def test_one_hot_output_has_a_column_for_any_groups_bin():
    same = X.assign(degrees=X["degrees"].where(X["room"] == 1, 0.0))
    model = Discretizer("uniform", max_bins=4, output="onehot", by="room").set_output(transform="pandas")
    out = model.fit_transform(same)
    assert list(out) == ["room", *(f"degrees={id}" for id in range(-1, 4))]
    assert (out.drop(columns="room").sum(axis=1) == 1).all()


def test_what_groups_would_get_wrong_is_refused():
    with pytest.raises(ValueError, match="other values in each group"):
        Discretizer(by="room").fit(X).inverse_transform(X)
    with pytest.raises(ValueError, match="leak their labels"):
        Discretizer(by="room", rules=[Rule(categorical="auto")]).fit(X)
    with pytest.raises(ValueError, match="no column 'Room'"):
        Discretizer(by="Room").fit(X)
