"""`get_margeff` gives a computed factor or a lag the effects that it has as a column."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import logit, mnlogit

pytestmark = pytest.mark.filterwarnings("ignore:.*have missing values")
BANDS = "pd.cut(x, [-9, -0.5, 0.5, 9])"


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "y": (x + x * z + rng.logistic(size=600) > 0) * 1,
            "k": np.arange(600) % 3,
            "job": rng.choice(["cook", "clerk", "nurse"], 600),
            "day": pd.date_range("2020", periods=600, freq="2D"),
        }
    )


def assert_as_columns_first(fit, formula, codes, data, **options):
    columns = {f"c{at}": eval(code, {**globals(), **data}) for at, code in enumerate(codes)}
    found = fit(formula.format(*codes), data).fit().get_margeff(**options)
    right = fit(formula.format(*columns), data.assign(**columns)).fit().get_margeff(**options)
    assert_allclose(found.margeff, right.margeff, rtol=1e-6)
    assert_allclose(found.margeff_se, right.margeff_se, rtol=1e-6)


@pytest.mark.parametrize("coding", ["{}", "0 + {}", "C({}, Sum)", "C({}, Poly)"])
def test_the_effect_of_a_band_is_the_difference_of_two_rates(data, coding):
    rates = data.y.groupby(eval(BANDS, {"pd": pd, **data}), observed=True).mean().to_numpy()
    found = logit(f"y ~ {coding.format(BANDS)}", data).fit().get_margeff(dummy=True)
    assert_allclose(found.margeff, rates[1:] - rates[0])


@pytest.mark.parametrize("options", [{}, {"dummy": True}, {"at": "mean", "dummy": True}])
@pytest.mark.parametrize(
    ("formula", "code"),
    [
        ("y ~ {} * z", BANDS),
        ("y ~ I({}) * z", "x > 0"),
        ("y ~ z + I({}):z", "x > 0"),
        ("y ~ I({}):z", "x > 0"),
        ("y ~ I({}) * I(x > 0)", "job == 'cook'"),
        ("y ~ C({}) + z", "day.dt.year"),
        ("y ~ C({}, Treatment('n')) + z", "job.str.replace('urse', '')"),
    ],
)
def test_a_computed_factor_moves_through_all_its_columns(data, formula, code, options):
    assert_as_columns_first(logit, formula, [code], data, **options)


def test_also_for_more_outcomes(data):
    assert_as_columns_first(mnlogit, "job ~ {} * z", [BANDS], data, dummy=True)


@pytest.mark.parametrize(
    ("formula", "codes"),
    [
        ("y ~ x + I({}) + I({}) + z + I(z**2)", ["x.shift()", "x.shift(2)"]),
        ("y ~ I({}) + I({})", ["x.diff().shift(1)", "x.diff().shift(2)"]),
        ("y ~ I({}) + I({})", ["x.rolling(3).mean()", "x.rolling(3).std()"]),
        ("y ~ C(k) + I({})", ["x.groupby(k).shift()"]),
        ("y ~ k + I({})", ["x.groupby(k).shift()"]),
        ("y ~ I({}) + I({})", ["np.exp(x)", "np.exp(x).shift()"]),
        ("y ~ I({}) + I({})", ["x.groupby(k).shift()", "z.groupby(k).shift()"]),
        ("y ~ I({}) + I({})", ["day.dt.year - x", "day.dt.year - z"]),
        ("y ~ I({}) + I({})", ["day > '2021'", "(day - pd.Timestamp('2020')).dt.days"]),
        ("y ~ I({}) + I({})", ["x > 0", "x > 1"]),
        ("y ~ I({}) + I({})", ["x > 0", "z / x > 1"]),
        ("y ~ I({}) + I({})", [f"pd.to_datetime(day).dt.{part}" for part in ("year", "month")]),
        ("y ~ I({}) + I({})", [f"x.rolling(min_periods=1, window={n}).mean()" for n in (3, 6)]),
        ("y ~ I({}) + I({})", ["day.dt.year", "day.dt.month"]),
        ("y ~ I({}) + I({})", ["job.str.count('o')", "job.str.count('n')"]),
    ],
)
def test_lags_and_parts_of_a_date_have_their_own_effects(data, formula, codes):
    assert_as_columns_first(logit, formula, codes, data, dummy=True)


@pytest.mark.parametrize(
    "terms",
    [
        "lag(x) * z",
        "x + I(x**2) + lag(x)",
        "x * z + lag(x)",
        "z + I(lag(x) * z)",
        "lag(x) + I(lag(x)**2)",
        "poly(lag(x), 2)",
        "x + I(x.shift().fillna(x))",
        "x + x.abs() + lag(x)",
        "lag(x) + lag(x**2)",
        "I(x > 0) + C(x > 0):z",
        "C(job.shift()):C(x > 0)",
        "I(job == 'cook') + z + I(job.eq('cook') * z)",
        "np.where(x > 0, 1, 0) * z",
        "np.where(x.round() == 0, 1, 0) + np.where(x.round() == 1, 1, 0)",
        "x.shift() + I(x.shift(periods=1) ** 2)",
        "x.diff() + I((x * z).diff())",
        "job + I((job == 'cook') * lag(x))",
        "C(job.shift()) + I((job.shift() == 'cook') * z)",
        "I(day > '2021') + z + I((day > '2021') * z)",
        "I(x > 0) + I((x > 0) & (job == 'cook'))",
        "C(job.shift()) * z",
        "I(day.dt.month) * z",
        "I(day.dt.month) + I(day.dt.month**2)",
        "ns(day.dt.dayofyear, 3)",
        "np.sin(day.dt.month / 2) + np.cos(day.dt.month / 2)",
        "data['x'] + I(data['x'] ** 2)",
        "poly(data['x'], 2)",
        "x.abs() + x.clip(0.5) + lag(x)",
    ],
)
def test_no_column_moves_alone_that_is_tied_to_another(data, terms):
    with pytest.warns(UserWarning, match="cannot move alone"):
        found = logit(f"y ~ k + {terms}", data).fit().get_margeff()
    assert np.isfinite(found.margeff[0])
    rows = found.summary_frame().drop(["k", "z", "lag(x)"], errors="ignore")
    assert len(rows)
    assert rows.isna().all(axis=None)


def test_the_other_variables_keep_their_effects(data):
    result = logit("y ~ x * z + ns(day.dt.dayofyear, 3)", data).fit()
    with pytest.warns(UserWarning, match="cannot move alone"):
        assert_allclose(result.get_margeff().margeff[:2], result.avg_slopes().estimate)
    with pytest.raises(ValueError, match="no average row"):
        result.get_margeff(at="mean")


@pytest.mark.parametrize(
    "terms",
    [
        "job / poly(day.dt.month, 2)",
        "z + z:np.exp(x) + lag(x)",
        "z * I(k.map({0: 1.5, 1: 4, 2: 2}).fillna(0))",
        "poly(x - k.map({0: 1.5, 1: 4, 2: 2}), 3)",
        "poly(x - job.map({'cook': 1.5, 'clerk': 4, 'nurse': 2}), 3)",
        "z + I((x > 0) * z)",
    ],
)
def test_there_is_no_average_row_where_a_variable_covers_the_tied_columns(data, terms):
    result = logit(f"y ~ {terms}", data).fit()
    with pytest.raises(ValueError, match="no average row"):
        result.get_margeff(at="mean")
    with pytest.warns(UserWarning, match="left out"):
        result.get_margeff()


def test_hashed_columns_have_a_slope_each(data):
    result = logit("y ~ 0 + hashed(job, levels=2)", data).fit()
    risks = result.predict()
    assert_allclose(result.get_margeff().margeff, np.mean(risks * (1 - risks)) * result.params)


@pytest.mark.parametrize(
    "terms",
    ["X", "X[:, 0] + X[:, 1]", "data['x'] + data['z']", "I(data.x) + I(data.z)", "data[both]"],
)
def test_the_columns_of_a_matrix_from_outside_are_apart(data, terms):
    both = ["x", "z"]
    X = data[both].to_numpy()  # noqa: F841
    found = logit(f"y ~ {terms}", data).fit().get_margeff()
    assert_allclose(found.margeff, logit("y ~ x + z", data).fit().get_margeff().margeff)


def test_a_lagged_factor_has_slopes_but_no_changes_of_level(data):
    assert_as_columns_first(logit, "y ~ C({})", ["job.shift()"], data)
    with pytest.warns(UserWarning, match="cannot move alone"):
        found = logit("y ~ C(job.shift())", data).fit().get_margeff(dummy=True)
    assert np.isnan(found.margeff).all()


@pytest.mark.parametrize("code", ["np.where(male == 1, x, 0)", "x * male.map({0: 0, 1: 1})"])
def test_the_average_row_is_partly_on_each_side_of_a_compared_flag(data, code):
    data["male"] = (data.z > 0.3) * 1
    result = logit(f"y ~ x + I({code}) + male", data).fit()
    _, of_x, of_product, _ = result.params
    risk = expit(
        result.params @ [1, data.x.mean(), data.x.mean() * data.male.mean(), data.male.mean()]
    )
    found = result.get_margeff(at="mean", dummy=True).margeff[0]
    assert_allclose(found, risk * (1 - risk) * (of_x + of_product * data.male.mean()))


@pytest.mark.parametrize("at", ["overall", "mean"])
@pytest.mark.parametrize(
    "terms",
    [
        "male + x + np.where(male, x, 0)",
        "male + x + I(male.astype(bool) * x)",
        "male + x + I((male > 0) * x)",
        "male + x + I(male == 1):x",
        "sex + x + I((sex == 2) * x)",
        "male + x + I(male * x)",
    ],
)
def test_a_flags_interaction_has_the_same_effects_in_every_spelling(data, terms, at):
    data["male"] = (data.z > 0.3) * 1
    data["sex"] = data.male + 1
    constant, of_male, of_x, of_both = logit("y ~ male * x", data).fit().params
    male, x = (data.male, data.x) if at == "overall" else (data.male.mean(), data.x.mean())
    risk = expit(constant + of_male * male + (of_x + of_both * male) * x)
    right = [np.mean(risk * (1 - risk) * b) for b in (of_male + of_both * x, of_x + of_both * male)]
    assert_allclose(logit(f"y ~ {terms}", data).fit().get_margeff(at).margeff, right, rtol=1e-6)


@pytest.mark.parametrize(
    "both", ["I(a & b)", "np.minimum(a, b)", "I((a == 1) & (b == 1))", "C(a * b)"]
)
def test_a_flag_moves_through_its_conjunction_with_another(data, both):
    data["a"], data["b"] = (data.x > 0) * 1, (data.z > 0.3) * 1
    result = logit(f"y ~ a + b + {both}", data).fit()
    risk, (_, of_a, _, of_both) = result.predict(), result.params
    right = np.mean(risk * (1 - risk) * (of_a + of_both * data.b))
    assert_allclose(result.get_margeff().summary_frame().loc["a"].iloc[0], right)


def test_two_years_move_as_a_factor_does_beside_a_large_column(data):
    data["year"], data["pay"] = np.where(data.k == 0, 78, 85), 1e7 * data.z
    result = logit("y ~ year * pay + x + I(year == 85):x", data).fit()
    found = result.get_margeff().summary_frame()
    right = logit("y ~ C(year) * (pay + x)", data).fit().get_margeff().summary_frame()
    assert_allclose(found.loc["year[T.85]"], right.loc["C(year)[T.85]"], rtol=1e-6)


def test_a_code_that_only_rows_without_weight_have_leaves_a_flag_a_flag(data):
    data["n"], data["male"] = data.k, np.where(data.k == 0, 9, data.z > 0)
    result = logit("y ~ male + x + I(male == 1):x", data, freq_weights="n").fit()
    right = logit("y ~ male * x", data.loc[data.index.repeat(data.n)]).fit()
    assert_allclose(result.get_margeff().margeff, right.get_margeff().margeff, rtol=1e-6)
    assert_allclose(result.avg_slopes().estimate, right.avg_slopes().estimate, rtol=1e-6)


def test_two_compared_codes_are_contrasted_also_in_one_new_row_of_a_stored_result(data):
    data = data.assign(sex=1 + (data.z > 0.3)).set_axis(data.index[::-1])
    result = logit("y ~ sex + x + I(sex == 2):x", data).fit()
    stored = pickle.loads(pickle.dumps(result))
    for rows, found in (
        (data, result.avg_slopes("sex")),
        (data[:1], stored.avg_slopes("sex", newdata=data[:1])),
    ):
        change = result.predict(rows.assign(sex=2)) - result.predict(rows.assign(sex=1))
        assert found.contrast.tolist() == ["2 - 1"]
        assert_allclose(found.estimate, change.mean())


@pytest.mark.parametrize("effect", ["avg_slopes", "avg_comparisons"])
@pytest.mark.parametrize(
    "terms",
    ["I(year == 85) * x", "C(year > 80) * x", "year + x + np.maximum(year - 80, 0):x"],
)
def test_two_years_are_contrasted_however_their_step_is_spelt(data, terms, effect):
    data["year"] = np.where(data.k == 0, 78, 85)
    right = logit("y ~ C(year) * x", data).fit().avg_comparisons("year")
    found = getattr(logit(f"y ~ {terms}", data).fit(), effect)("year")
    assert found.contrast.tolist() == ["85 - 78"]
    assert_allclose(found[["estimate", "std_error"]], right[["estimate", "std_error"]], rtol=1e-6)


def test_two_doses_keep_their_slope_in_a_smooth_term(data):
    data["dose"] = np.where(data.k == 0, 10, 50)
    result = logit("y ~ np.log10(dose) + x", data).fit()
    risk = result.predict()
    right = np.mean(risk * (1 - risk) * result.params.iloc[1] / (data.dose * np.log(10)))
    assert_allclose(result.avg_slopes("dose").estimate, right, rtol=1e-6)
