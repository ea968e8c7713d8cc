"""The default fit with fixed effects does not report slopes that short groups have biased."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import SeparationWarning, clogit, logit


def panel_of(length, people=400):
    rng, rows = np.random.default_rng(length), length * people
    data = pd.DataFrame({"g": np.arange(rows) // length, "t": np.arange(rows) % length})
    data["x"], data["z"] = rng.normal(size=(2, rows))
    return data.assign(y=(data.x + np.sin(data.g) > rng.logistic(size=rows)) * 1, site=data.g % 20)


@pytest.mark.parametrize("length", [2, 4, 10])
@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC1"}, {"cov_type": "cluster", "cov_kwds": {"groups": "site"}}]
)
def test_one_factor_gets_the_conditional_likelihood(length, options):
    data = panel_of(length)
    result = logit("y ~ x + z | g", data).fit(**options)
    right = clogit("y ~ x + z", data, groups="g").fit(**options)
    for name in ("params", "bse", "pvalues", "llf", "llnull", "aic"):
        assert_allclose(getattr(result, name), getattr(right, name), rtol=1e-6)
    assert "Conditional" in str(result.summary())
    assert_allclose(pickle.loads(pickle.dumps(result)).predict(data).dropna(), result.predict())


def test_its_ratios_and_profiles_are_conditional_too():
    data = panel_of(2)
    result, right = logit("y ~ x + z | g", data).fit(), clogit("y ~ x + z", data, groups="g").fit()
    assert_allclose(result.anova("lr"), right.anova("lr"), rtol=1e-6)
    assert_allclose(copy.deepcopy(result).anova("lr"), right.anova("lr"), rtol=1e-6)
    assert_allclose(result.conf_int(method="profile"), right.conf_int(method="profile"), rtol=1e-6)
    for method in ("auto", "ml"):
        ratio = result.compare_lr_test(logit("y ~ x | g", data).fit(method=method))[0]
        assert ratio == pytest.approx(right.anova("lr").statistic["z"])
    assert_allclose(result.model.fit(method="ml").params, 2 * right.params, rtol=1e-6)


def test_counts_and_frequencies_are_conditioned_as_their_rows():
    data = panel_of(4).assign(x=lambda d: (d.x > 0) * 1)
    right = clogit("y ~ x", data, groups="g").fit()
    counts = data.groupby(["g", "x"]).y.agg(["sum", "size"]).reset_index()
    repeats = data.groupby(["g", "x", "y"]).size().rename("n").reset_index()
    for model in (
        logit("sum ~ x | g", counts, trials="size"),
        logit("y ~ x | g", repeats, freq_weights="n"),
    ):
        result = model.fit()
        assert_allclose([result.params, result.bse], [right.params, right.bse], rtol=1e-6)


def test_two_factors_are_corrected_or_refused():
    model = logit("y ~ x | g + t", panel_of(8))
    assert_allclose(model.fit().params, model.fit(method="bias_corrected").params)
    with pytest.raises(ValueError, match=r"several factors.*method='ml'"):
        logit("y ~ x | g + t", panel_of(2)).fit()
    with pytest.raises(ValueError, match="do not lie within the clusters"):
        logit("y ~ x | g", panel_of(2)).fit(cov_type="cluster", cov_kwds={"groups": "t"})


@pytest.mark.parametrize("factors", ["g", "g + t"])
def test_a_separating_column_leaves_the_other_slope_its_remedy(factors):
    data = panel_of(8).assign(flag=lambda d: d.y * (d.z > 2))
    with pytest.warns(SeparationWarning, match="flag"):
        result = logit(f"y ~ x + flag | {factors}", data).fit()
    right = logit(f"y ~ x | {factors}", data[data.flag == 0]).fit()
    assert result.method == right.method != "MLE"
    assert_allclose([result.params.x, result.bse.x], [right.params.x, right.bse.x], rtol=1e-5)


def test_long_groups_keep_the_plain_maximum():
    assert logit("y ~ x | g", panel_of(200, 10)).fit().method == "MLE"


def test_too_many_trials_are_refused_before_each_gets_a_row():
    data = panel_of(2, 2000).assign(k=lambda d: d.y, n=10**5)
    with pytest.raises(ValueError, match="a row for each trial"):
        logit("k ~ x | g", data, trials="n").fit(method="conditional")


@pytest.mark.parametrize("method", ["ml", "conditional", "bias_corrected"])
def test_a_new_row_that_separation_leaves_undecided_has_no_prediction(method):
    data = panel_of(8).assign(dose=lambda d: (2 * d.y - 1) * (d.z > 1.5) * d.z)
    with pytest.warns(SeparationWarning):
        result = logit("y ~ x + dose | g", data).fit(method=method)
    rest = logit("y ~ x | g", data[data.dose == 0]).fit(method=method)
    new = pd.DataFrame({"x": 0.5, "g": data.g[rest.fittedvalues.index[0]], "dose": [0, 0.01, 3]})
    assert_allclose(result.predict(new), [rest.predict(new)[0], np.nan, 1], rtol=1e-6)


def test_a_new_choice_that_separation_leaves_undecided_has_no_prediction():
    data = panel_of(2).assign(dose=lambda d: (2 * d.y - 1) * (d.z > 1.5) * d.z)
    with pytest.warns(SeparationWarning):
        result = clogit("y ~ x + dose", data, groups="g").fit()
    new = pd.DataFrame({"x": 0.0, "g": [1, 1, 2, 2, 3, 3], "dose": [2, 2, 0, 0.01, 0, 3]})
    assert_allclose(result.predict(new), [0.5, 0.5, np.nan, np.nan, 0, 1], atol=1e-6)
