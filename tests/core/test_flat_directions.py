"""Problems on which a solver can crawl. `max_iter` turns that into a warning, which fails."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import ConditionalLogit, LogisticRegression, OrderedLogit, SeparationWarning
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


def with_separated_measurements(seed, rows=100):
    """Two or three rows have measurements, which separate them. The other rows have gaps."""
    rng = np.random.default_rng(seed)
    others = rng.normal(size=(rows, 3))
    y = (others[:, 0] + rng.logistic(size=rows) > 0).astype(int)
    count, measured = 2 + seed % 2, np.full((rows, 2), np.nan)
    steps = np.array([-14.3, 9.1, 20.2][:count])
    measured[:count] = rng.choice([5, 255]) + np.outer(steps, [1, rng.integers(2, 5)])
    y[:count] = steps > 0
    return np.column_stack([others, measured]), y, count


def filled(X):
    return np.column_stack([np.where(np.isnan(X), np.nanmean(X, axis=0), X), np.isnan(X[:, -1])])


def fit_by(route, model, X, y, weights):
    if route == "chunks":
        return model.fit_chunks(lambda: [(X[:5], y[:5]), (X[5:], y[5:])])
    return model.fit(X, y, sample_weight=weights)


def glm_chances(X, y, weights=None):
    model = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights)
    return model.fit(tol=1e-13).predict()


@pytest.mark.parametrize("route", ["table", "chunks", "filled", "sparse", "float32", "weighted"])
def test_gaps_that_hold_the_mean_reach_their_limit_beside_separated_rows(route):
    for seed in range(40):
        X, y, count = with_separated_measurements(seed)
        X = X.astype(np.float32) if route == "float32" else X
        weights = np.linspace(0.2, 3, len(y)) if route == "weighted" else np.ones(len(y))
        limit = glm_chances(X[count:, :3].astype(float), y[count:], weights[count:])
        if route in ("filled", "sparse"):
            X = sp.csr_array(filled(X)) if route == "sparse" else filled(X)
        model = LogisticRegression(C=np.inf, missing="indicator")
        with pytest.warns(SeparationWarning):
            fit_by(route, model, X, y, weights)
        found = model.predict_proba(X)[count:, 1]
        assert_allclose(found, limit, atol=1e-6 if route == "float32" else 1e-8)


def test_gaps_in_every_second_row_reach_their_limit():
    for seed in range(40):
        X, y, _ = with_separated_measurements(seed, 1024)
        steps = np.random.default_rng(seed).uniform(3, 20, 512) * np.tile([-1, 1], 256)
        X[:, 3], X[::2, 3], y[::2] = np.nan, 50 + steps, steps > 0
        X = X[:, :4].astype(np.float32)
        with pytest.warns(SeparationWarning):
            model = LogisticRegression(C=np.inf, missing="indicator").fit(X, y)
        limit = glm_chances(X[1::2, :3].astype(float), y[1::2])
        assert_allclose(model.predict_proba(X)[1::2, 1], limit, atol=1e-6)


@pytest.mark.filterwarnings("ignore::fastlogit.CollinearityWarning")
def test_structured_models_reach_their_limit_beside_separated_rows():
    groups = np.arange(100) % 20
    for seed in range(40):
        X, y, count = with_separated_measurements(seed)
        rest = y[count:], X[count:, :3]
        with pytest.warns(SeparationWarning):
            ordered = OrderedLogit(y, filled(X)).fit()
        assert_allclose(ordered.predict()[count:, 1], glm_chances(*rest[::-1]), atol=1e-7)
        with pytest.warns(SeparationWarning):
            conditional = ConditionalLogit(y, filled(X), groups=groups).fit()
        assert_allclose(conditional.llf, ConditionalLogit(*rest, groups=groups[count:]).fit().llf)


@pytest.mark.parametrize("weight", [1e-40, 1e-15, 1e9])
def test_the_scale_of_the_weights_does_not_cut_a_step(weight):
    rng = np.random.default_rng(0)
    start, took = 43200 * rng.uniform(-1, 1, 200), rng.exponential(size=200)
    y = (took - 1 + rng.logistic(size=200) > 0).astype(int)
    X = 1.7e9 + np.column_stack([start, start + took])
    model = LogisticRegression(C=np.inf).fit(X, y, np.full(200, weight))
    assert_allclose(model.predict_proba(X)[:, 1], glm_chances(np.c_[start, took], y), atol=1e-5)


@pytest.mark.filterwarnings("ignore::fastlogit.SeparationWarning")
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_fit_ends_when_rounding_spoils_every_step(layout, monkeypatch):
    """Without the shift, line searches fail at points whose curvature is floored."""
    monkeypatch.setattr(InMemory, "often_at_mean", lambda _, columns: columns < 0)
    for seed in range(40):
        X, y, _ = with_separated_measurements(seed)
        model = LogisticRegression(C=np.inf, missing="indicator").fit(layout(X), y)
        assert model.fit_report_.stop_reason == "separated"
