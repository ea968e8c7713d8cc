"""Problems on which a solver can crawl. `max_iter` turns that into a warning, which fails."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import LogisticRegression
from fastlogit._fit.training import InMemory
from reference import make_data, objective, violation


def assert_optimal(X, y, max_iter, **options):
    tight = LogisticRegression(tol=1e-8, **options).fit(X, y)
    assert violation(tight, X, y) < 1e-8
    model = LogisticRegression(max_iter=max_iter, **options).fit(X, y)
    found, best = (objective(X, y, m.coef_, m.intercept_, m.C, m.l1_ratio) for m in (model, tight))
    assert found / best - 1 < 1e-7


def test_one_hot_blocks_that_add_up_to_the_intercept():
    rng, rows = np.random.default_rng(0), 12_000
    levels = [np.minimum(rng.zipf(1.3, rows) - 1, rng.integers(k, size=rows)) for k in (8, 60, 900)]
    X = sp.hstack([sp.eye(own.max() + 1, format="csr")[own] for own in levels], format="csr")
    scores = X @ rng.standard_normal(X.shape[1])
    y = (scores - scores.mean() + rng.logistic(size=rows) > 0).astype(int)
    assert_optimal(X, y, 15, C=10, l1_ratio=1)


@pytest.mark.parametrize("classes", [4, 5])
@pytest.mark.parametrize("l1_ratio", [1, 0.9])
def test_columns_that_every_class_uses(classes, l1_ratio):
    assert_optimal(*make_data(3000, 60, classes), 15, C=3, l1_ratio=l1_ratio)


def test_columns_that_are_sums_of_others():
    X, y = make_data(500, 100, 3)
    assert_optimal(np.c_[X, X[:, :50], X[:, :50] + X[:, 50:]], y, 30, C=100, l1_ratio=1)


def test_nearly_separable_data_with_almost_no_penalty():
    rng = np.random.default_rng(0)
    shades = rng.normal(size=(1000, 10)) @ rng.normal(size=(10, 400)) / 3
    X = 255 * np.maximum(shades + 0.3 * rng.normal(size=shades.shape) - np.linspace(0, 2.5, 400), 0)
    scores = X[:, :50].sum(axis=1)
    y = (scores + 300 * rng.logistic(size=1000) > scores.mean()).astype(int)
    C = 1e4
    model, tight = LogisticRegression(C=C, max_iter=180), LogisticRegression(C=C, tol=1e-10)
    found, best = (objective(X, y, m.fit(X, y).coef_, m.intercept_, C) for m in (model, tight))
    assert found / best - 1 < 1e-7
    # Strong convexity bounds the tight fit's own gap.
    signs = 1 - 2 * y
    residuals = signs * expit(signs * (X @ tight.coef_[0] + tight.intercept_))
    gradient = residuals @ X + tight.coef_[0] / C
    assert C * (gradient @ gradient + residuals.sum() ** 2) / 2 < 1e-8 * best


def with_separated_measurements(seed):
    """Two or three rows have measurements, which separate them. The other rows have gaps."""
    rng = np.random.default_rng(seed)
    others = rng.normal(size=(100, 3))
    y = (others[:, 0] + rng.logistic(size=100) > 0).astype(int)
    count, measured = 2 + seed % 2, np.full((100, 2), np.nan)
    steps = np.array([-14.0, 9, 20][:count])
    measured[:count] = rng.choice([5, 255]) + np.outer(steps, [1, rng.integers(2, 5)])
    y[:count] = steps > 0
    return np.column_stack([others, measured]), y, count


@pytest.mark.filterwarnings("ignore::fastlogit.SeparationWarning")
@pytest.mark.parametrize("route", ["table", "chunks", "filled", "sparse"])
def test_gaps_that_hold_the_mean_reach_their_limit_beside_separated_rows(route):
    for seed in range(40):
        X, y, count = with_separated_measurements(seed)
        model = LogisticRegression(C=np.inf, missing="indicator")
        if route in ("filled", "sparse"):
            X = np.column_stack(
                [np.where(np.isnan(X), np.nanmean(X, axis=0), X), np.isnan(X[:, -1])]
            )
            X = sp.csr_array(X) if route == "sparse" else X
        if route == "chunks":
            model.fit_chunks(lambda X=X, y=y: [(X[:50], y[:50]), (X[50:], y[50:])])
        else:
            model.fit(X, y)
        others = with_separated_measurements(seed)[0][count:, :3]
        limit = sm.Logit(y[count:], sm.add_constant(others)).fit(disp=0, tol=1e-12).predict()
        assert_allclose(model.predict_proba(X)[count:, 1], limit, atol=1e-8)


@pytest.mark.filterwarnings("ignore::fastlogit.SeparationWarning")
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_fit_ends_when_rounding_spoils_every_step(layout, monkeypatch):
    """Without the shift, line searches fail at points whose curvature is floored."""
    monkeypatch.setattr(InMemory, "often_at_mean", lambda _, columns: columns < 0)
    for seed in range(40):
        X, y, _ = with_separated_measurements(seed)
        model = LogisticRegression(C=np.inf, missing="indicator").fit(layout(X), y)
        assert model.fit_report_.stop_reason == "separated"
