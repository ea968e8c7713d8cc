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


def test_forcing_lasts_for_its_block():
    def passes():
        return LogisticRegression().fit(*make_data(500, 10)).fit_report_.n_passes

    usual = passes()
    with forcing(preconditioner="diagonal"), forcing(quantize="off"):
        assert passes() > usual
    assert passes() == usual
