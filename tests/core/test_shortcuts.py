"""Fits large enough to start on a 16-bit copy of X, and to try steps on a sample of rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression, SeparationWarning, logistic_path
from reference import gap, kkt_violation, make_data, newton, objective, violation

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda X: X.astype(np.float32)]
ROWS, COLUMNS = 4203, 141  # neither fills whole vectors or blocks


def data(classes=2):
    X, y = make_data(ROWS, COLUMNS if classes == 2 else 37, classes)
    return X.astype(np.float32).astype(float), y


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 5])
def test_the_result_has_more_digits_than_the_copy(layout, classes):
    X, y = data(classes)
    model = LogisticRegression(tol=1e-9).fit(layout(X), y)
    coef, intercept = newton(X, y)
    # A float32 model is rounded to 6e-8. The copy's own optimum is off by about 1e-5.
    assert_allclose(model.coef_, coef, atol=5e-8)
    assert_allclose(model.intercept_, intercept, atol=5e-8)


@pytest.mark.parametrize("shape", [(1500, 700, 2), (4203, 37, 5), (9000, 20, 2)])
def test_both_orders_give_one_result(shape):
    X, y = make_data(*shape)
    rows, columns = (LogisticRegression().fit(np.asarray(X, order=o), y) for o in "CF")
    assert_allclose(rows.coef_, columns.coef_, atol=1e-9)


def outlier(X):
    X[7, 3] = 1e9
    return X


def twins(X):
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    return X * 1e6


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("spoil", [outlier, twins, lambda X: X + 1e9, lambda X: np.exp(3 * X)])
def test_what_rounding_hides(spoil, order):
    X, y = data()
    X = np.asarray(spoil(X), order=order)
    assert gap(LogisticRegression().fit(X, y), X, y) < 1e-7


@pytest.mark.parametrize("options", [{"C": np.inf}, {"C": 1e4, "l1_ratio": 1}])
@pytest.mark.parametrize("classes", [2, 5])
def test_rounding_errors_do_not_pass_for_a_column(options, classes):
    X, y = data(classes)
    redundant = np.c_[X, X[:, 1] + X[:, 2]]
    model = LogisticRegression(max_iter=30, **options).fit(redundant, y)
    plain = LogisticRegression(**options).fit(X, y)
    assert_allclose(model.predict_proba(redundant), plain.predict_proba(X), atol=1e-4)
    assert np.abs(model.coef_).max() < 5


@pytest.mark.parametrize("classes", [2, 5])
def test_separation_that_one_long_step_reaches(classes):
    X, y = data(classes)
    X[:, 0] = (y == 1) & (np.arange(ROWS) % 50 == 0)
    with pytest.warns(SeparationWarning, match="column 0"):
        LogisticRegression(penalty=None).fit(X, y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_weights_past_float32_and_wild_rows_without_weight(unit, order):
    X, y = data()
    rng = np.random.default_rng(1)
    weights, offset = rng.random(ROWS) * (np.arange(ROWS) % 1500 > 600), rng.normal(size=ROWS)
    wild = np.asarray(np.where(weights[:, None] > 0, X, 1e6 * X), order=order)
    model = LogisticRegression(C=1 / unit).fit(wild, y, unit * weights, offset=offset)
    assert gap(model, X, y, weights=weights, offset=offset) < 1e-7


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_report_is_of_x_itself(l1_ratio):
    X, y = data()
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    report, exact = model.fit_report_, objective(X, y, model.coef_, model.intercept_, 1, l1_ratio)
    assert report.objective == pytest.approx(exact, rel=1e-8)
    assert report.history[-1] == pytest.approx(exact, rel=1e-6)
    assert len(report.history) == report.n_iter + 1
    assert (np.diff(report.history) <= 0).all()


@pytest.mark.parametrize("layout", [*LAYOUTS, sp.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_threads_do_not_change_a_bit(layout, l1_ratio):
    X, y = make_data(6000, 400, density=0.2)
    one, many = (LogisticRegression(l1_ratio=l1_ratio, n_jobs=n).fit(layout(X), y) for n in (1, 3))
    assert_array_equal(one.coef_, many.coef_)


def test_rows_sorted_by_label():
    X, y = make_data(9000, 60)
    X, y = X[np.argsort(y)], np.sort(y)
    assert gap(LogisticRegression().fit(X, y), X, y) < 1e-7


def test_a_column_that_only_x_itself_shows_to_enter():
    X, y = make_data(120, 4000)
    # Beside this entry, the rest of the column rounds to zero.
    X[:, 9] = 2 * y - 1 + X[:, 9]
    X[np.argmax(y), 9] = 1e7
    model = LogisticRegression(C=0.1, l1_ratio=1, tol=1e-8).fit(X, y)
    assert model.coef_[0, 9] > 0.1
    assert violation(model, X, y) < 1e-7


@pytest.mark.parametrize("order", "CF")
def test_every_point_of_a_wide_path_is_optimal(order):
    X, y = make_data(150, 4000)
    path = logistic_path(np.asarray(X, order=order), y, Cs=25, C_ratio=20, tol=1e-8)
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert kkt_violation(X, y, coef, intercept, C, 1) < 1e-7
