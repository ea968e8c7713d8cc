"""Offsets, penalty factors and bounds."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import Bounds

from fastlogit import LogisticRegression, LogisticRegressionCV, SeparationWarning, logistic_path
from reference import assert_same_model, kkt_violation, make_data, violation

FACTORS = np.array([0, 1, 5, 0.2, 1])
LOWER, UPPER = np.array([0, -np.inf, -0.1, 0.3, -np.inf]), np.array([np.inf, 0, 0.1, 0.7, np.inf])


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("bounds", [None, (LOWER, UPPER)])
def test_all_together_in_fit_path_and_cv(layout, classes, l1_ratio, bounds):
    X, y = make_data(classes=classes, density=0.7)
    X = X * [1, 3, 0.1, 1, 7] + [0, 0, 0, 20, 0]
    offset = np.random.default_rng(0).standard_normal((200, classes) if classes > 2 else 200)
    options = {"penalty_factor": FACTORS, "bounds": bounds}
    single = LogisticRegression(C=0.1, l1_ratio=l1_ratio, **options).fit(
        layout(X), y, offset=offset
    )
    search = LogisticRegressionCV(Cs=[0.01, 0.1], l1_ratios=[l1_ratio], **options).fit(
        layout(X), y, offset=offset
    )
    path = logistic_path(layout(X), y, Cs=4, l1_ratio=l1_ratio, offset=offset, **options)
    limits = bounds or (-np.inf, np.inf)
    for coef, intercept, C in [
        (single.coef_, single.intercept_, 0.1),
        (search.coef_, search.intercept_, search.C_),
        *zip(path.coefs, path.intercepts, path.Cs, strict=True),
    ]:
        assert (coef >= limits[0]).all()
        assert (coef <= limits[1]).all()
        assert (
            kkt_violation(X, y, coef, intercept, C, l1_ratio, None, offset, FACTORS, limits) < 1e-8
        )


def test_prediction_asks_for_the_offset():
    X, y = make_data()
    model = LogisticRegression().fit(X[:, 1:], y, offset=X[:, 0])
    assert_allclose(
        model.decision_function(X[:, 1:], offset=X[:, 0]),
        X[:, 1:] @ model.coef_[0] + model.intercept_ + X[:, 0],
    )
    assert model.score(X[:, 1:], y, offset=100 * (y - 0.5)) == 1
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X[:, 1:])
    with pytest.raises(ValueError, match=r"needs \(200, 3\)"):
        LogisticRegression().fit(*make_data(classes=3), offset=X[:, 0])


def test_columns_by_name():
    X, y = make_data()
    frame = pd.DataFrame(X, columns=list("abcde"))
    expected = LogisticRegression(penalty_factor=FACTORS, bounds=Bounds(LOWER, UPPER)).fit(frame, y)
    model = LogisticRegression(
        penalty_factor=pd.Series({"d": 0.2, "a": 0, "c": 5}),
        bounds={"a": (0, None), "b": (None, 0), 2: (-0.1, 0.1), "d": (0.3, 0.7)},
    )
    assert_same_model(model.fit(frame, y), expected, 0)


@pytest.mark.parametrize("shape", [(300, 20), (80, 3000)])
@pytest.mark.parametrize("options", [{"C": 0.3, "l1_ratio": 1}, {"C": 0.01}])
def test_signs_and_bounds_that_exclude_zero(shape, options):
    X, y = make_data(*shape)
    X[:, 1], X[:, 2] = 0, 4
    lower = np.where(np.arange(shape[1]) < 4, 0.25, 0)
    model = LogisticRegression(bounds=(lower, None), tol=1e-8, **options).fit(X, y)
    assert (model.coef_ >= lower).all()
    assert violation(model, X, y, bounds=(lower, np.inf)) < 1e-7


def test_bounds_give_separable_data_an_optimum():
    X = np.array([[-2.0], [-1], [1], [2]])
    assert LogisticRegression(penalty=None, bounds=(None, 9)).fit(X, [0, 0, 1, 1]).coef_ == 9
    with pytest.warns(SeparationWarning):
        LogisticRegression(penalty=None, bounds=(0, None)).fit(X, [0, 0, 1, 1])
    with pytest.warns(SeparationWarning):
        LogisticRegression(penalty_factor=[0, 1]).fit(np.hstack([X, X**2]), [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (1, 0)}, "leave no value"),
        ({"bounds": (np.nan, 0)}, "leave no value"),
        ({"bounds": ([0, 0], 1)}, "each of the 5 columns"),
        ({"bounds": [(0, 1)] * 5}, r"\(lower, upper\)"),
        ({"bounds": {"z": (0, 1)}}, "'z', which is not a column"),
        ({"penalty_factor": [1, 1]}, "5 columns"),
        ({"penalty_factor": -FACTORS}, "negative for column 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(*make_data())
