"""The main strategies, forced through the estimators, against an independent optimum."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastlogit import LogisticRegression, _core
from fastlogit._fit.strategy import forcing
from reference import gap, make_data, violation

CHOICES = _core.Strategy.choices()
PROBLEMS = [make_data(4300, 11, 2), make_data(700, 23, 4)]
# The C++ tests show that each of the others takes effect.
FORCED = [
    (name, value)
    for name in ("preconditioner", "l1_model", "warm_up", "quantize", "screen", "hessian_products")
    for value in CHOICES[name]
]


@pytest.mark.parametrize(("name", "value"), FORCED)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_every_strategy_reaches_the_optimum(name, value, layout):
    for X, y in PROBLEMS:
        with forcing(**{name: value}):
            smooth = LogisticRegression(solver="lbfgs").fit(layout(X), y)
            lasso = LogisticRegression(C=0.1, l1_ratio=1, tol=1e-7).fit(layout(X), y)
        assert gap(smooth, X, y) < 1e-7
        assert violation(lasso, X, y) < 1e-6


@pytest.mark.parametrize("apart", [0, 1e-6, 1e-5, 1e-4, 1e-3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_many_near_twins_hide_no_gain(apart, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((700, 300))
    y = (X[:, :20].sum(axis=1) + rng.logistic(size=700) > 0).astype(int)
    X = np.hstack([X, X + apart * rng.standard_normal(X.shape)])
    with forcing(l1_model="gram"):
        best = LogisticRegression(l1_ratio=l1_ratio, tol=1e-7).fit(X, y)
    assert violation(best, X, y) < 1e-9
    for choice in ("on", "off"):
        with forcing(quantize_columns=choice):
            found = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
        assert found.fit_report_.objective / best.fit_report_.objective - 1 < 1e-6


@pytest.mark.parametrize("size", [1e4, 1e8, 1e12])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_an_outlier_hides_no_gain_from_the_model_on_columns(size, layout):
    for seed in range(4):
        X, y = make_data(300, 150, seed=seed, density=0.2)
        X[np.arange(6), np.arange(6)] = size * np.array([1, -1, 1, -1, 1, -1])
        with forcing(l1_model="gram"):
            best = LogisticRegression(l1_ratio=1, tol=1e-7).fit(X, y)
        with forcing(l1_model="columns"):
            found = LogisticRegression(l1_ratio=1).fit(layout(X), y)
        assert found.fit_report_.objective / best.fit_report_.objective - 1 < 1e-6


def test_forcing_lasts_for_its_block():
    def passes():
        return LogisticRegression().fit(*make_data(500, 10)).fit_report_.n_passes

    usual = passes()
    with forcing(preconditioner="diagonal"), forcing(quantize="off"):
        assert passes() > usual
    assert passes() == usual
