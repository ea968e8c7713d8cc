"""Separation and collinearity."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import CollinearityWarning, Logit, MNLogit, SeparationWarning, add_constant
from reference import make_data


def table(rows=300, classes=2):
    X, y = make_data(rows, 3, classes)
    return y, add_constant(
        pd.DataFrame(X * [1, 3e6, 1e-3] + [0, 1.7e9, 0], columns=["a", "time", "c"])
    )


@pytest.mark.parametrize("rows", [300, 100_000])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_a_flag_whose_rows_are_all_events(rows, cov_type):
    y, X = table(rows)
    y[:12] = 1
    with pytest.warns(SeparationWarning, match="Quasi-complete separation by 'flag':.*firth"):
        result = Logit(y, X.assign(flag=np.arange(rows) < 12)).fit(cov_type=cov_type)
    limit = Logit(y[12:], X[12:]).fit(cov_type=cov_type)
    assert_allclose(result.params[:4], limit.params, rtol=1e-6)
    assert_allclose(result.bse[:4], limit.bse, rtol=1e-6)
    assert np.isnan(result.pvalues["flag"])
    assert (result.separating, result.converged) == (["flag"], False)
    assert "separation by 'flag'" in str(result.summary())
    assert np.isnan(result.get_prediction().se).tolist() == [True] * 12 + [False] * (rows - 12)
    with pytest.raises(ValueError, match="no Wald test"):
        result.wald_test("flag = 0")


def test_the_profile_interval_is_one_sided():
    y, X = table()
    y[:12] = 1
    X = X.assign(flag=np.arange(300) < 12)
    with pytest.warns(SeparationWarning):
        result = Logit(y, X).fit()
    lower, upper = result.conf_int(method="profile").loc["flag"]
    assert upper == np.inf
    at_lower = Logit(y, X.drop(columns="flag"), offset=lower * X["flag"]).fit()
    assert 2 * (result.llf - at_lower.llf) == pytest.approx(3.841459, rel=1e-5)
    assert np.isfinite(Logit(y, X).fit(method="firth").conf_int(method="profile")).all(axis=None)


@pytest.mark.parametrize("rows", [100, 20_000])
def test_complete_separation_by_a_combination(rows):
    _, X = table(rows)
    X = X[np.abs(X["a"] + 1e3 * X["c"]) > 0.3]
    with pytest.warns(SeparationWarning, match="Complete separation"):
        result = Logit(X["a"] + 1e3 * X["c"] > 0, X).fit()
    assert {"a", "c"} <= set(result.separating)
    assert result.pvalues.isna().all()


def test_one_column_that_suffices_is_named_alone():
    _, X = table()
    X = X[X["a"].abs() > 0.5]
    with pytest.warns(SeparationWarning, match="Complete separation by 'a':"):
        Logit(X["a"] > 0, X).fit()


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_quasi_separation_by_a_combination(layout):
    y, X = table()
    u = np.arange(300) % 5
    v = u + np.r_[np.ones(6), -np.ones(6), np.zeros(288)]
    y[:12] = v[:12] > u[:12]
    with pytest.warns(SeparationWarning, match="Quasi-complete separation by 'x4', 'x5':"):
        result = Logit(y, layout(np.column_stack([X, u, v]))).fit()
    limit = Logit(y[12:], np.column_stack([X, u])[12:]).fit()
    assert_allclose(result.bse, [*limit.bse[:4], np.nan, np.nan], rtol=1e-6)
    assert result.wald_test("x4 + x5 = 0").pvalue == pytest.approx(limit.pvalues[4])


def test_a_level_that_one_outcome_never_has():
    y, X = table(600, 3)
    flag = (np.arange(600) < 60) & (y != 2)
    with pytest.warns(SeparationWarning, match="by 'flag'"):
        result = MNLogit(y, X.assign(flag=flag)).fit()
    assert result.bse.isna().to_numpy().nonzero() == ([4], [1])


def test_strong_but_finite_effects_are_not_separation():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    assert Logit(rng.random(3000) < expit(80 * x), add_constant(x)).fit().converged
    y, X = table()
    y[:40] = np.arange(40) > 0
    assert Logit(y, X.assign(flag=np.arange(300) < 40)).fit().bse.notna().all()
    X.loc[0, "a"] = 1e9
    assert Logit(y, X).fit().converged
    assert Logit(1 - y, X).fit().converged


@pytest.mark.parametrize(("model", "classes"), [(Logit, 2), (MNLogit, 3)])
@pytest.mark.parametrize("rows", [300, 50_000])
def test_the_dummy_trap(model, classes, rows):
    y, X = table(rows, classes)
    X = X.join(pd.get_dummies(pd.Series(np.arange(rows) % 3), prefix="g"))
    with pytest.warns(CollinearityWarning, match="'g_2'"):
        result = model(y, X).fit()
    expected = model(y, X.drop(columns="g_2")).fit()
    assert result.dropped == ["g_2"]
    assert np.isnan(result.params.loc["g_2"]).all()
    assert_allclose(result.bse.drop("g_2"), expected.bse, rtol=1e-6)
    assert_allclose([result.aic, result.df_model], [expected.aic, expected.df_model])
    assert_allclose(result.predict(X), expected.predict(), rtol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("method", ["newton", "firth"])
def test_collinearity_in_any_units(layout, method):
    y, X = table()
    extra = [1e9 * X["c"] - 1e-3 * X["a"] + 32, 0 * y, X["time"] / 86400, 0 * y + 5]
    with pytest.warns(CollinearityWarning, match="'x4', 'x5', 'x6', 'x7'"):
        result = Logit(y, layout(np.column_stack([X, *extra]))).fit(method=method)
    assert_allclose(result.tvalues[:4], Logit(y, X).fit(method=method).tvalues, rtol=1e-6)


def test_close_columns_are_kept():
    y, X = table()
    noise = np.random.default_rng(1).standard_normal(300)
    close, apart = (
        Logit(y, X.assign(b=X["a"] + 1e-4 * noise)).fit(),
        Logit(y, X.assign(b=noise)).fit(),
    )
    assert close.tvalues["b"] == pytest.approx(apart.tvalues["b"], rel=1e-6)
