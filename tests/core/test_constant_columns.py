"""Rounding errors do not make a feature of a column with one value. True differences do."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer

from fastlogit import (
    CollinearityWarning,
    LogisticRegression,
    Logit,
    OnlineLogisticRegression,
    logit,
    ologit,
)


def with_one_value(rows, value):
    """The second column's gaps tell of the outcome, and hold a mean that misses by rounding."""
    rng = np.random.default_rng(0)
    x, is_gap = rng.normal(size=rows), rng.random(rows) < 0.01
    y = (x + is_gap + rng.logistic(size=rows) > 1).astype(int)
    return SimpleImputer().fit_transform(np.c_[x, np.where(is_gap, np.nan, value)]), y


@pytest.mark.parametrize("options", [{"C": np.inf}, {"standardize": True}], ids=str)
@pytest.mark.parametrize("route", ["table", "weighted", "chunks", "filled"])
def test_the_one_value_of_a_column_with_gaps_does_not_matter(route, options):
    """Its mean misses that value by rounding, which must not become a feature."""
    rng = np.random.default_rng(0)
    others, is_gap = rng.normal(size=(5000, 2)), rng.random(5000) < 0.9
    y = (others[:, 0] + is_gap + rng.logistic(size=5000) > 1).astype(int)
    weights = rng.uniform(0.2, 3, 5000) if route == "weighted" else None

    def chances(value):
        X = np.column_stack([others, np.where(is_gap, np.nan, value)])
        X = SimpleImputer(add_indicator=True).fit_transform(X) if route == "filled" else X
        model = LogisticRegression(missing="indicator", **options)
        if route == "chunks":
            return model.fit_chunks(lambda: [(X[:5], y[:5]), (X[5:], y[5:])]).predict_proba(X)
        return model.fit(X, y, sample_weight=weights).predict_proba(X)

    for value in (0.1, 1, 37.2, -1e6 / 3):
        assert_allclose(chances(value), chances(0), atol=1e-8)


def test_the_online_model_gives_rounding_no_coefficient():
    X, y = with_one_value(3000, 37.3)
    assert np.ptp(X[:, 1])
    model = OnlineLogisticRegression(penalty=None, random_state=0).fit(X, y)
    right = sm.Logit(y, sm.add_constant(X[:, 0])).fit(disp=0).params
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], [*right, 0], atol=0.1)


def test_a_large_constant_has_no_term_test_and_leaves_the_others_theirs():
    X, y = with_one_value(300, 1)
    data = {"y": y + (X[:, 0] > 1), "x": X[:, 0], "day": np.full(300, 20130101)}
    with pytest.warns(CollinearityWarning):
        found = ologit("y ~ x + day", data).fit().anova().statistic
    assert_allclose(found, [ologit("y ~ x", data).fit().anova().statistic.x, np.nan])


def test_a_filled_column_of_one_value_stands_for_the_constant():
    X, y = with_one_value(200, 0.1)
    nearly = np.where(X[:, 0] > 0.5, 0.1, np.nextafter(0.1, 1))
    found = Logit(y, np.column_stack([nearly, X[:, 0]])).fit().get_margeff().margeff
    assert_allclose(found, sm.Logit(y, sm.add_constant(X[:, 0])).fit(disp=0).get_margeff().margeff)


def test_a_column_that_truly_varies_in_its_last_digits_is_a_feature():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    y = (x + rng.logistic(size=500) > 0).astype(int)
    for column in (1e6 + 1e-6 * x, 1e13 + (x > 0), 1.7e9 + 0.1 * (x > 0)):
        model = LogisticRegression(C=np.inf).fit(column[:, None], y)
        limit = sm.Logit(y, sm.add_constant((column - column[0]) / np.ptp(column))).fit(disp=0)
        assert_allclose(model.fit_report_.loss, -limit.llf)


@pytest.mark.parametrize("step", [-1e-3, 1e-3])
def test_a_drift_by_less_than_rounding_in_each_chunk_is_a_feature(step):
    rng = np.random.default_rng(0)
    X = np.repeat(1.7e9 + step * np.arange(200), 5)[:, None]
    y = (np.linspace(-2, 2, 1000) + rng.logistic(size=1000) > 0).astype(int)
    chunks = list(zip(np.split(X, 200), np.split(y, 200), strict=True))
    model = LogisticRegression(C=np.inf).fit_chunks(lambda: chunks)
    assert_allclose(
        model.coef_[0], sm.Logit(y, sm.add_constant(X - X[0])).fit(disp=0).params[1:], 1e-4
    )


@pytest.mark.parametrize("options", [{"C": np.inf}, {"standardize": True}], ids=str)
@pytest.mark.parametrize("value", [0.1, 37.2, -1e6 / 3])
def test_the_mean_of_a_long_column_may_miss_by_more(value, options):
    X, y = with_one_value(300_000, value)
    assert np.ptp(X[:, 1]) > 1e-12 * abs(value)
    found, wanted = (LogisticRegression(**options).fit(one, y) for one in (X, X[:, :1]))
    assert_allclose(found.predict_proba(X), wanted.predict_proba(X[:, :1]), atol=1e-8)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_the_scale_of_the_weights_does_not_decide_what_is_constant(weight):
    X, y = with_one_value(300_000, 0.1)
    X, y = np.c_[2459000.5 + 0.02 * (X[:2000, 0] > 0), X[:2000, 1]], y[:2000]
    found = LogisticRegression(C=np.inf).fit(X, y, np.full(2000, weight)).coef_[0]
    step = sm.Logit(y, sm.add_constant(X[:, 0] - X[:, 0].min())).fit(disp=0).params[1]
    assert_allclose(found, [step, 0], rtol=1e-5)


def test_a_long_column_of_many_values_is_a_feature_in_its_last_digits():
    X, y = with_one_value(300_000, 0.1)
    column = 1e6 + 1e-6 * X[:, :1]
    found, wanted = (LogisticRegression(C=np.inf).fit(one, y) for one in (column, column - 1e6))
    assert_allclose(found.coef_, wanted.coef_, rtol=1e-5)


@pytest.mark.parametrize("value", [0.1, 1, -1e9 / 3])
def test_a_dropped_column_of_one_value_has_no_slope(value):
    X, y = with_one_value(3000, value)
    with pytest.warns(CollinearityWarning):
        result = logit("y ~ x + z", {"y": y, "x": X[:, 0], "z": X[:, 1]}).fit()
    alone = sm.Logit(y, sm.add_constant(X[:, 0])).fit(disp=0).get_margeff().margeff
    assert_allclose(result.avg_slopes().estimate, [*alone, np.nan])
