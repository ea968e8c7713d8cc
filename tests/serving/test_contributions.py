import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression


def test_rows_add_up_to_the_score(fitted):
    model, new = fitted
    found = model.contributions(new.set_axis(new.index + 100))
    assert list(found) == [*new, "baseline"]
    assert found.index.get_level_values(0)[0] == 100
    assert_allclose(found.sum(axis=1), model.decision_function(new).ravel(), atol=1e-12)
    assert_allclose(model.contributions(new.to_dict("records")), found, atol=1e-12)


@pytest.mark.parametrize(
    "kind", [LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression]
)
def test_a_share_is_the_change_from_the_other_rows_values(kind, table):
    X, y = table
    weights = np.arange(len(y)) % 3
    model = kind(missing="indicator").fit(X, y, weights)
    found, row = model.contributions(X[:1]).iloc[0], X.iloc[[0] * len(X)].reset_index(drop=True)
    for name in X:
        others = np.average(model.decision_function(row.assign(**{name: X[name]})), weights=weights)
        assert found[name] == pytest.approx(model.decision_function(X[:1])[0] - others, abs=1e-10)
    assert found["baseline"] == pytest.approx(
        np.average(model.decision_function(X), weights=weights)
    )


def test_matrices_offsets_and_clashing_names():
    rng = np.random.default_rng(0)
    X, y, offset = rng.poisson(0.5, (200, 2)) * 1.0, rng.integers(3, size=200), rng.random((200, 3))
    model = LogisticRegression().fit(X, y, offset=offset)
    found = model.contributions(sp.csc_array(X), offset=offset)
    assert list(found) == ["x0", "x1", "offset", "baseline"]
    assert_allclose(found.xs(2, level="class")[["x0", "x1"]], (X - X.mean(axis=0)) * model.coef_[2])
    assert_allclose(found.sum(axis=1), model.decision_function(X, offset=offset).ravel())
    frame = pd.DataFrame(X, columns=["baseline", "b"])
    assert list(LogisticRegression().fit(frame, y).contributions(frame)) == [
        "baseline",
        "b",
        "baseline_",
    ]
    with pytest.raises(ValueError, match="NaN"):
        model.contributions(X * np.nan, offset=0)
