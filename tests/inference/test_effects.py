"""Effects of variables, against R's marginaleffects and against predictions on changed tables."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from births import BIRTHS, FORMULA, R
from numpy.testing import assert_allclose

from fastlogit import CollinearityWarning, Logit, SeparationWarning, add_constant, logit, mnlogit
from fastlogit.inference.models import _effects, _population
from tables import table

FIT, D = logit(FORMULA, BIRTHS).fit(), table()
NUMBERS = ["estimate", "std_error"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("slopes", FIT.avg_slopes),
        ("slopes_by", lambda: FIT.avg_slopes("lwt", by="race")),
        ("difference", FIT.avg_comparisons),
        ("lnratio", lambda: FIT.avg_comparisons(comparison="lnratio")),
        ("lnor", lambda: FIT.avg_comparisons(comparison="lnor")),
        ("between", lambda: FIT.avg_comparisons({"age": (20, 30)})),
        ("robust", lambda: FIT.model.fit(cov_type="HC3").avg_comparisons("smoke")),
        ("by_race", lambda: FIT.avg_predictions(by="race")),
        ("standardised", lambda: FIT.avg_predictions("smoke")),
    ],
)
def test_as_in_r(name, found):
    assert_allclose(found()[NUMBERS].T, [R[name][one] for one in NUMBERS], rtol=1e-5)


def test_labels_and_ratios():
    assert FIT.avg_slopes()["contrast"].tolist() == ["dY/dX", "dY/dX", "2 - 1", "3 - 1", "1 - 0"]
    ratio, logs = (FIT.avg_comparisons(comparison=one) for one in ("ratio", "lnratio"))
    limits = ["estimate", "conf_low", "conf_high"]
    assert_allclose(ratio[limits], np.exp(logs[limits]))
    assert_allclose(ratio["p_value"], logs["p_value"])
    other = logit("low ~ C(race, Treatment(3))", BIRTHS).fit()
    assert other.avg_comparisons()["contrast"].tolist() == ["1 - 3", "2 - 3"]


def by_differences(fit, mean):
    """The value of `mean(fit)`, and its error from differences in each coefficient."""
    twin, rows = pickle.loads(pickle.dumps(fit)), []
    for step in np.diag(1e-4 * np.ravel(fit.bse.T)):
        ends = []
        for sign in (1, -1):
            twin._params = fit._params + sign * step.reshape(fit._params.shape)
            ends.append(np.atleast_1d(mean(twin)))
        rows.append((ends[0] - ends[1]) / (2 * step.sum()))
    gradient = np.array(rows)
    return np.atleast_1d(mean(fit)), np.sqrt(
        np.diag(gradient.T @ fit.cov_params().values @ gradient)
    )


@pytest.mark.parametrize(
    ("make", "formula"),
    [
        (logit, "y ~ bs(x, df=4) + age:x + g"),
        (logit, "y ~ 0 + C(g, Sum) * center(x) + I(x * z)"),
        (mnlogit, "k ~ x * g + I(x**2)"),
    ],
)
def test_against_predictions(make, formula, monkeypatch):
    monkeypatch.setattr(_population, "_BLOCK_ROWS", 150)
    fit = make(formula, D, sampling_weights="educ", offset="x" if make is logit else None).fit()

    def change(high, low):
        return lambda own: np.average(own.predict(high) - own.predict(low), 0, D["educ"])

    slope = change(D.assign(x=D.x + 1e-4), D.assign(x=D.x - 1e-4))
    expected = np.divide(by_differences(fit, slope), 2e-4)
    assert_allclose(fit.avg_slopes("x")[NUMBERS].T, expected, rtol=1e-5)
    expected = by_differences(fit, change(D.assign(g="c"), D.assign(g="b")))
    assert_allclose(fit.avg_comparisons({"g": ("b", "c")})[NUMBERS].T, expected, rtol=1e-6)


def test_frequencies_repeat_rows_and_new_rows_are_like_the_fits():
    gaps = D.assign(x=D.x.mask(D.index % 9 == 0)).set_axis(D.index % 50)
    fit = logit("y ~ x * g + I(x**2)", gaps, freq_weights="k").fit()
    repeated = logit("y ~ x * g + I(x**2)", gaps.iloc[np.arange(400).repeat(D.k)]).fit()
    expected = repeated.avg_slopes(by="flag")[NUMBERS]
    assert_allclose(fit.avg_slopes(by="flag")[NUMBERS], expected, rtol=1e-6)
    stored = pickle.loads(pickle.dumps(fit))
    found = stored.avg_slopes(by="flag", newdata=pl.from_pandas(gaps))
    assert_allclose(found[NUMBERS], expected, rtol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sp.csc_array])
def test_columns_are_variables_without_a_formula(convert):
    X = add_constant(D[["x", "flag"]].astype(float))
    expected = logit("y ~ x + flag", D).fit().avg_slopes()[NUMBERS]
    assert_allclose(Logit(D.y, convert(X.values)).fit().avg_slopes()[NUMBERS], expected, rtol=1e-6)


def test_many_levels():
    wide = D.assign(h=np.arange(400) % 40, y=np.arange(400) // 40 % 2 * (D.x > -1) + 0)
    fit = logit("y ~ C(h) + z", wide).fit()
    expected = [fit.predict(wide.assign(h=level)).mean() for level in range(40)]
    assert_allclose(fit.avg_predictions("h")["estimate"], expected)


def test_groups_by_more_combinations_than_an_integer_can_count():
    rng = np.random.default_rng(0)
    labels = pd.DataFrame(rng.standard_normal((150, 12))).add_prefix("by")
    labels = labels.mask(labels > 2).iloc[rng.integers(150, size=len(D))].set_axis(D.index)
    fit, by = logit("y ~ x", D.join(labels)).fit(), list(labels)
    expected = labels.assign(estimate=fit.predict()).groupby(by, dropna=False).mean().reset_index()
    assert_allclose(fit.avg_predictions(by=by)[[*by, "estimate"]], expected)


@pytest.mark.parametrize(
    ("make", "outcome", "values", "by"),
    [(logit, "y", 500, None), (logit, "y", 100, "x"), (mnlogit, "k", 300, None)],
)
def test_too_many_settings_are_refused_before_any_is_made(make, outcome, values, by, monkeypatch):
    fit = make(f"{outcome} ~ x + z + age", D).fit()
    monkeypatch.setattr(_effects, "Setting", lambda *_: pytest.fail("A setting was made."))
    with pytest.raises(ValueError, match=f"{values**3} values .* past the limit"):
        fit.avg_predictions(dict.fromkeys(["x", "z", "age"], range(values)), by)


def test_a_step_has_no_slope_at_its_edge():
    fit = logit("y ~ age + I(1 * (age > 40)) + I(educ > 12)", D).fit()
    p = fit.predict()
    with pytest.warns(UserWarning, match="'educ' enters only in steps"):
        found = fit.avg_slopes()["estimate"]
    assert_allclose(found, [(p * (1 - p)).mean() * fit.params["age"], np.nan])


def test_an_empty_cell_has_no_estimate_and_a_separated_level_no_error():
    with pytest.warns(CollinearityWarning):
        fit = logit("y ~ g * flag + x", D[~(D.flag & (D.g == "c"))]).fit()
    assert fit.avg_slopes()["estimate"].isna().tolist() == [False, True, True, False]
    with pytest.warns(SeparationWarning):
        fit = logit("y ~ g + x", D.assign(y=D.y * (D.g != "c"))).fit()
    limit = fit.avg_comparisons({"g": ("a", "c")})
    assert_allclose(limit.estimate, -fit.predict(D.assign(g="a")).mean())
    assert fit.avg_predictions("g")["std_error"].isna().tolist() == [False, False, True]


def test_get_margeff_goes_through_variables():
    fit = logit("y ~ age + I(age**2) + flag * x + g + I(z.shift(1))", D).fit()
    found = fit.get_margeff(dummy=True).summary_frame()
    assert list(found.index) == ["age", "flag", "x", "g[T.b]", "g[T.c]", "I(z.shift(1))"]
    assert_allclose(found.iloc[:5, :2], fit.avg_slopes()[NUMBERS])
    fit = logit("y ~ age + I(age**2)", D).fit()
    mean, (_, linear, square) = D.age.mean(), fit.params
    (p,) = fit.predict({"age": mean})
    assert_allclose(fit.get_margeff(at="mean").margeff, p * (1 - p) * (linear + 2 * square * mean))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.avg_slopes("bwt"), "variables names 'bwt'"),
        (lambda: FIT.avg_slopes(by="town"), "by names 'town'"),
        (lambda: FIT.avg_comparisons({"race": (1, 4)}), "no level 4"),
        (lambda: FIT.avg_comparisons({"age": (1, 2, 3)}), "two values"),
        (lambda: FIT.avg_predictions({"age": ["old"]}), "finite numbers"),
        (lambda: FIT.avg_comparisons(comparison="lift"), "comparison"),
        (lambda: FIT.avg_slopes(newdata=BIRTHS.assign(age=pd.NA)), "no complete row"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_new_rows_are_weighted_as_the_fits_were():
    counts = D.assign(yes=D.y * D.k, no=D.educ)
    for fit in (logit("yes + no ~ x", counts), logit("y ~ x", counts, sampling_weights=D.educ)):
        found, expected = (fit.fit().avg_slopes(newdata=rows)[NUMBERS] for rows in (counts, None))
        assert_allclose(found, expected)
        with pytest.warns(UserWarning, match="count equally"):
            fit.fit().avg_slopes(newdata=D[["x"]])


@pytest.mark.parametrize(
    ("term", "exists"),
    [
        ("np.sqrt(ftv)", False),
        ("np.cbrt(ftv)", False),
        ("np.where(ftv > 1, 1, 0)", False),
        ("np.log1p(ftv)", True),
        ("I(ftv**3)", True),
    ],
)
def test_a_slope_may_not_exist(term, exists):
    with nullcontext() if exists else pytest.warns(UserWarning, match="Use avg_comparisons"):
        found = logit(f"low ~ {term}", BIRTHS).fit().avg_slopes()
    assert found["estimate"].notna().item() == exists


def test_a_risks_interval_stays_above_zero():
    fit = logit("low ~ age + smoke", BIRTHS).fit()
    assert fit.avg_predictions(newdata={"age": 45, "smoke": 0})["conf_low"].item() == 0


def test_a_stored_fit_knows_which_variables_are_0_or_1():
    X = add_constant(BIRTHS[["smoke", "ftv"]])
    for model in (Logit(BIRTHS.low, X), logit("low ~ smoke + ftv", BIRTHS)):
        fit, some = model.fit(), X.query("smoke == 1 and ftv < 2")
        stored = pickle.loads(pickle.dumps(fit))
        pd.testing.assert_frame_equal(stored.avg_slopes(newdata=some), fit.avg_slopes(newdata=some))
