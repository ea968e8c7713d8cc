"""A fit that reads a compact copy of X, or its distinct rows, gives the answer for X itself."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose

from fastlogit import (
    ConditionalLogit,
    LogisticRegression,
    LogisticRegressionCV,
    Logit,
    OrderedLogit,
    SeparationWarning,
)
from fastlogit._fit.strategy import forcing
from reference import gap, violation

STORAGES = [{"compact": "on"}, {"merge_rows": "on"}, {"compact": "on", "merge_rows": "on"}]
LAYOUTS = [np.asarray, np.asfortranarray, sp.csr_array, lambda X: X.astype(np.float32)]


def mixed(rows=3000, classes=2):
    """A count, two factors without their first levels, and rare counts."""
    rng = np.random.default_rng(0)
    factors = [np.eye(levels)[rng.integers(levels, size=rows), 1:] for levels in (3, 6)]
    X = np.column_stack([rng.integers(4, size=rows), *factors, rng.poisson(0.05, (rows, 3))])
    scores = X @ rng.normal(0, 0.5, (X.shape[1], classes)) + rng.gumbel(size=(rows, classes))
    return X, scores.argmax(axis=1)


@pytest.fixture(params=STORAGES, ids="+".join)
def storage(request):
    with forcing(**request.param):
        yield


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_optimum(storage, layout, classes):
    X, y = mixed(classes=classes)
    assert gap(LogisticRegression().fit(layout(X), y), X, y) < 1e-7
    lasso = LogisticRegression(C=0.1, l1_ratio=1, tol=1e-7).fit(layout(X), y)
    assert violation(lasso, X, y) < (1e-6 if lasso.coef_.dtype == float else 1e-3)


def test_weights_count_as_repeats(storage):
    X, y = mixed()
    times = np.arange(len(y)) % 3
    model = LogisticRegression().fit(X, y, sample_weight=times)
    assert gap(model, X.repeat(times, axis=0), y.repeat(times)) < 1e-7


def test_empty_columns_and_a_far_mean(storage):
    X, y = mixed()
    near = np.column_stack([X, np.zeros((len(y), 4))])
    far = near + np.eye(near.shape[1])[0] * 1e9
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    model = LogisticRegression(C=1e9).fit(far, y)
    assert_allclose(model.coef_[0], [*expected.params[1:], 0, 0, 0, 0], atol=1e-5)
    assert_allclose(model.predict_proba(far)[:, 1], expected.predict(), atol=1e-5)


@pytest.mark.parametrize("errors", ["nonrobust", "HC0"])
def test_inference(storage, errors):
    X, y = mixed()
    X = sm.add_constant(X)
    ours, theirs = Logit(y, X).fit(cov_type=errors), sm.Logit(y, X).fit(cov_type=errors, disp=0)
    for name in ("params", "bse", "llf", "nobs"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6)


def test_separation_is_found(storage):
    X, y = mixed()
    with pytest.warns(SeparationWarning):
        LogisticRegression(C=np.inf).fit(X, y | (X[:, 4] > 0))


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: LogisticRegressionCV(Cs=4, scoring="neg_log_loss").fit(X, y).coef_,
        lambda X, y: LogisticRegression().fit(X, y > 0, offset=np.sin(np.arange(len(y)))).coef_,
        lambda X, y: Logit(y > 0, X).fit(method="firth").params,
        lambda X, y: OrderedLogit(y, X).fit().bse,
        lambda X, y: ConditionalLogit(y > 0, X, groups=np.arange(len(y)) // 6).fit().bse,
    ],
)
@pytest.mark.parametrize("choices", STORAGES, ids="+".join)
def test_other_fits_do_not_change(fit, choices):
    X, y = mixed(classes=3)
    expected = fit(X, y)
    with forcing(**choices):
        assert_allclose(fit(X, y), expected, atol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_entry_is_named(storage, bad):
    X, y = mixed()
    X[1234, 5] = bad
    with pytest.raises(ValueError, match=r"(?i)(nan|inf).*column 5|column 5.*(nan|inf)"):
        LogisticRegression().fit(X, y)


def test_large_data_chooses_its_storage():
    def passes(X, y, **choices):
        with forcing(**choices):
            return LogisticRegression().fit(X, y).fit_report_.history.tobytes()

    X, y = mixed(40_000, classes=3)
    assert passes(X, y) == passes(X, y, merge_rows="on") != passes(X, y, merge_rows="off")
    X = np.random.default_rng(0).poisson(0.01, (2000, 500)).astype(float)
    y = y[:2000] > 0
    assert passes(X, y) == passes(X, y, compact="on") != passes(X, y, compact="off")
