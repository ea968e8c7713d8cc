"""A lag in a formula gives the fit of a column that pandas computed first."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import logit

pytestmark = pytest.mark.filterwarnings("ignore:.*have missing values")
BY_FIRM = "x.groupby(firm).rolling(3).mean()"
LAGS = [
    "x.shift(1)",
    "np.log(x + 9).diff().shift(-1)",
    "x.mask(x > 2).groupby(firm).ffill()",
    "x.groupby([firm % 2, firm // 2]).cumsum()",
    "x.ewm(span=5).mean()",
    f"{BY_FIRM}.droplevel(0)",
    f"{BY_FIRM}.reset_index(level=0, drop=True)",
    "x.groupby(firm).transform(lambda one: one.shift(1))",
]
TABLES = {
    "plain": lambda one: one,
    "shuffled": lambda one: one.sample(frac=1, random_state=0),
    "dated": lambda one: one.set_axis(pd.date_range("2020", periods=600))[::-1],
    "gaps": lambda one: one.assign(
        x=one.x.mask(one.index % 47 == 7), firm=one.firm.mask(one.index == 300)
    ),
}


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    year, firm = np.divmod(np.arange(600), 30)
    x = rng.normal(size=600) + year / 10 - 1
    y = (x + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "y": y, "z": rng.normal(size=600), "firm": firm, "year": year})


def assert_as_column_first(formula, code, data, **options):
    column = eval(code, {"np": np, **data})
    right = logit(formula.format("c"), data.assign(c=column), **options).fit()
    found = logit(formula.format(code), data, **options).fit()
    assert found.nobs == right.nobs
    assert_allclose(found.params, right.params, rtol=1e-6)
    assert [name.replace(code, "c") for name in found.params.index] == list(right.params.index)


@pytest.mark.parametrize("formula", ["y ~ poly({}, 2)", "np.where({} > 0, 1, 0) ~ z"])
@pytest.mark.parametrize("code", LAGS)
@pytest.mark.parametrize("table", TABLES)
def test_a_lag_is_a_column(panel, formula, code, table):
    assert_as_column_first(formula, code, TABLES[table](panel))


@pytest.mark.parametrize("term", ["center({})", "bs({}, df=4)", "I({0} > {0}.median())"])
def test_under_a_subset_a_lag_reads_all_rows_and_the_rest_learns_from_the_chosen(panel, term):
    assert_as_column_first(f"y ~ {term}", "x.shift(1)", panel, subset=panel.year > 10)


@pytest.mark.parametrize(
    ("term", "code"),
    [
        ("I({} >= 0.7)", "dose.shift(1)"),
        ("C({})", "dose.shift(1)"),
        ("C({})", "kind.shift(1, fill_value=0)"),
        ("I({}.isin([1]))", "kind.shift(1)"),
        ("I({}.str.len())", "word.shift(1)"),
    ],
)
def test_a_lag_has_the_type_and_the_gaps_of_its_column(panel, term, code):
    panel["kind"] = panel.firm % 3
    panel["dose"] = np.float32([0.1, 0.7, 0.9])[panel.kind]
    panel["word"] = np.array(["a", "bb", "cccc"])[panel.kind]
    assert_as_column_first(f"y ~ {term}", code, panel)


@pytest.mark.parametrize("fill", ["fillna(0)", "where(year > 0, 0)", "mask(year == 0, 0)"])
def test_the_first_rows_may_be_filled(panel, fill):
    assert_as_column_first("y ~ I({})", f"x.groupby(firm).diff().{fill}", panel)


def test_a_calendar_lag_goes_by_date(panel):
    days = TABLES["dated"](panel)[panel.z.to_numpy() < 1]
    assert_as_column_first("y ~ I({})", "x.shift(1, freq='D')", days)


@pytest.mark.parametrize(
    ("code", "rows", "cause"),
    [
        (BY_FIRM, lambda one: one, "droplevel"),
        (f"{BY_FIRM}.reset_index(drop=True)", lambda one: one, "droplevel"),
        (f"{BY_FIRM}.droplevel(0)", lambda one: one.set_index("year"), "repeats labels"),
        ("(x > 0).astype(float).shift(1)", TABLES["gaps"], "meets a missing value"),
        ("(x != x.shift()).cumsum()", lambda one: one, "meets a missing value"),
        ("panel.x.shift(1)", lambda one: one[one.z < 1], "which row comes before"),
    ],
)
def test_a_lag_whose_rows_are_unclear_is_refused(panel, code, rows, cause):
    with pytest.raises(ValueError, match=cause):
        logit(f"y ~ poly({code}, 2)", rows(panel))


def test_an_outcome_that_hides_a_lag_is_refused_under_a_subset(panel):
    def rose(x, firm):
        return x.groupby(firm).diff() > 0

    def is_high(x):
        return x > 0

    late = panel.year > 10
    with pytest.raises(ValueError, match="changes with those that subset leaves out"):
        logit("rose(x, firm) ~ z", panel, subset=late)
    found = logit("is_high(x) ~ z", panel, subset=late).fit()
    assert_allclose(found.params, logit("I(x > 0) ~ z", panel[late]).fit().params)
