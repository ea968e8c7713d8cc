import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression, logistic_path
from reference import kkt_violation, make_data, newton, objective


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.4},
        {"standardize": True},
        {"fit_intercept": False},
        {"multi_class": "ovr"},
        {"solver": "liblinear"},
        {"bounds": (0, None)},
        {"class_weight": "balanced"},
    ],
)
def test_the_grid_starts_where_the_first_coefficient_enters(classes, options):
    X, y = make_data(classes=classes)
    X = X * [1, 2, 3, 4, 5] + 1
    path = logistic_path(X, y, Cs=20, **options)
    assert path.n_nonzero[0] == 0
    assert path.Cs[-1] == pytest.approx(1e4 * path.Cs[0])
    assert (
        LogisticRegression(C=path.Cs[0] * 1.001, **{"l1_ratio": 1, **options}).fit(X, y).coef_.any()
    )


def test_free_columns_are_in_from_the_start():
    X, y = make_data()
    path = logistic_path(X, y, Cs=2, C_ratio=1.001, penalty_factor=[0, 1, 1, 2, 1])
    assert_array_equal(path.n_nonzero, [1, 2])


@pytest.mark.parametrize(
    ("shape", "density"), [((300, 12), 1), ((80, 3000), 1), ((20_000, 60), 1), ((600, 2000), 0.01)]
)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_each_point_is_as_accurate_as_a_single_fit(shape, density, l1_ratio):
    X, y = make_data(*shape, density=density)
    given = X if density == 1 else sp.csr_array(X)
    path = logistic_path(given, y, Cs=40, l1_ratio=l1_ratio)
    for point in range(0, 40, 3):
        C, model = path.Cs[point], (path.coefs[point], path.intercepts[point])
        best = LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-9).fit(given, y)
        assert kkt_violation(X, y, best.coef_, best.intercept_, C, l1_ratio) < 1e-8
        assert (
            objective(X, y, *model, C, l1_ratio)
            / objective(X, y, best.coef_, best.intercept_, C, l1_ratio)
            - 1
            < 1e-7
        )
        assert path.deviances[point] == pytest.approx(2 * objective(X, y, *model, np.inf), rel=1e-6)
    assert_array_equal(path.n_nonzero, (path.coefs != 0).sum(axis=(1, 2)))


def test_given_values_keep_their_order():
    X, y = make_data()
    path = logistic_path(X, y, Cs=[1, np.inf, 0.01, 0.1], penalty="l2")
    for C, coef in zip([1, np.inf, 0.01, 0.1], path.coefs, strict=True):
        assert_allclose(coef, LogisticRegression(C=C).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("Cs", [0, 10**9, [], [1, -1], 0.5, "many"])
def test_bad_grids(Cs):
    with pytest.raises(ValueError, match="Cs"):
        logistic_path(*make_data(), Cs=Cs)


@pytest.mark.parametrize(
    "options", [{"solver": "liblinear"}, {"fit_intercept": False}, {"l1_ratio": 1}]
)
def test_an_infinite_c_leaves_the_other_points_alone(options):
    X, y = make_data()
    X = np.c_[X + 5, np.ones(200)]
    options = {"l1_ratio": 0, **options}
    path = logistic_path(X, y, Cs=[np.inf, 0.1], **options)
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        single = LogisticRegression(C=C, **options).fit(X, y)
        assert_allclose(np.c_[coef, intercept], np.c_[single.coef_, single.intercept_], atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("units", [1, 1e-4, 1e5, [1, 1e3, 1e-3, 1, 10]])
def test_an_l2_path_runs_from_the_null_model_to_the_unpenalised_one(classes, units):
    X, y = make_data(1000, 5, classes)
    X = X * units
    path = logistic_path(X, y, penalty="l2")
    null = -2 * np.bincount(y) @ np.log(np.bincount(y) / 1000)
    best = 2 * objective(X, y, *newton(X, y, np.inf), np.inf)
    explained = (null - path.deviances) / (null - best)
    assert explained[0] < 0.03
    assert explained[-1] > 0.9999
    assert np.count_nonzero((explained > 0.05) & (explained < 0.99)) >= 15


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_path_predicts_as_its_single_fits_do(options, classes):
    X, y = make_data(300, 3, classes)
    frame = pd.DataFrame(X).add_prefix("x").assign(g=list("abc") * 100, y=np.array(list("uvw"))[y])
    path = pickle.loads(
        pickle.dumps(logistic_path(frame, "y", Cs=[0.05, 2], offset=0.5, **options))
    )
    for point, C in enumerate(path.Cs):
        single = LogisticRegression(C=C, l1_ratio=1, tol=1e-7, **options).fit(
            frame, "y", offset=0.5
        )
        expected = single.predict_proba(frame, offset=0.5)
        assert_allclose(path.predict_proba(frame, offset=0.5)[point], expected, atol=1e-4)
        assert_allclose(path.predict_proba(frame, C, offset=0.5), expected, atol=1e-4)
        assert list(path.predict(frame, offset=0.5)[point]) == list(
            path.model(C).predict(frame, offset=0.5)
        )
        assert_allclose(
            path.model(C).fit(frame, "y", offset=0.5).predict_proba(frame, offset=0.5),
            expected,
            atol=1e-4,
        )
    with pytest.raises(ValueError, match="nearest is at 2"):
        path.model(1.5)
    with pytest.raises(ValueError, match="fitted with an offset"):
        path.predict(frame)
