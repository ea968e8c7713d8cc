"""A lag in a formula gives the fit of the column that pandas computes."""

import pickle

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


def rise(x):
    return x.diff()


def assert_as_column_first(formula, code, data, **options):
    column = eval(code, {**globals(), **data})
    right = logit(formula.format("c"), data.assign(c=column), **options).fit()
    found = logit(formula.format(code), data, **options).fit()
    assert found.nobs == right.nobs
    assert_allclose(found.params, right.params, rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ poly({}, 2)", "np.where({} > 0, 1, 0) ~ z"])
@pytest.mark.parametrize("code", LAGS)
@pytest.mark.parametrize("table", TABLES)
def test_a_lag_is_a_column(panel, formula, code, table):
    assert_as_column_first(formula, code, TABLES[table](panel))


@pytest.mark.parametrize(
    "code",
    [
        "x.shift(1) - x.shift(1).mean()",
        "sum(x.groupby(firm).shift(k) for k in (1, 2, 3))",
        "np.mean([x.shift(k) for k in range(1, 4)], axis=0)",
        "x.groupby(firm).shift() - x.groupby(firm).transform('first')",
        "x.cumsum() / np.arange(1, len(x) + 1)",
        "x.mask(x > 1).bfill()",
        "x.mask(x > 1).interpolate()",
        "x.groupby(firm).cummax()",
        "x.groupby(firm).cummin()",
        "(1 + x / 9).groupby(firm).cumprod()",
        "x.groupby(firm).cumcount()",
    ],
)
def test_under_a_subset_a_term_with_a_lag_reads_the_whole_table(panel, code):
    assert_as_column_first("y ~ I({})", code, panel, subset=panel.year > 10)


def test_a_cut_off_on_a_lag_of_float32_falls_where_pandas_puts_it(panel):
    panel["dose"] = np.float32([0.1, 0.7, 0.9])[panel.firm % 3]
    assert_as_column_first("y ~ I({} >= 0.7)", "dose.shift(1)", panel)


@pytest.mark.parametrize(
    "code",
    [
        "x.groupby(firm).diff().fillna(0)",
        "x.groupby(firm).diff().abs().where(year > 0, 0)",
        "(x - x.groupby(firm).shift()).mask(year == 0, 0)",
        "(x.shift(30) > 0) & x.shift(30).notna()",
        "(x > 0).groupby(firm).shift().fillna(0)",
    ],
)
def test_the_first_rows_may_be_filled(panel, code):
    assert_as_column_first("y ~ I({})", code, panel)


@pytest.mark.parametrize(
    "code",
    [
        "x / np.diff(np.percentile(x, [25, 75]))[0]",
        "x / x.quantile([0.25, 0.75]).diff().iloc[1]",
        "x / x.groupby(year).mean().diff().std()",
        "year.map(2 * x.groupby(year).mean().shift())",
        f"{BY_FIRM}.to_numpy()",
        f"{BY_FIRM}.reset_index(drop=True)",
    ],
)
def test_a_lag_of_other_values_and_one_of_sorted_groups_are_left_as_they_are(panel, code):
    assert_as_column_first(
        "y ~ I({})", code, panel.sort_values(["firm", "year"], ignore_index=True)
    )


@pytest.mark.parametrize(
    "lag",
    [
        "{}.shift(-1)",
        "lag({}, 2)",
        "{}.groupby(firm).shift(periods=2, fill_value=False)",
        "{}.rolling(3).sum()",
        "{}.rolling(2, closed='left').sum()",
        "(1 + {}).pct_change()",
        "{}.groupby(firm).rolling(3).sum().droplevel(0)",
        "{}.astype(float).diff()",
        "{}.cumsum()",
    ],
)
def test_a_comparison_with_a_gap_has_no_answer_in_the_row_that_a_lag_moves_it_to(panel, lag):
    panel = TABLES["gaps"](panel)
    panel["high"] = (panel.x > 0).astype(float).where(panel.x.notna())
    panel["was_high"] = (panel.z.shift(9) > 0).astype(float).where(panel.index >= 9)
    right = logit(
        f"y ~ I(was_high + 2.0 * {lag.format('high').replace('False', '0')})", panel
    ).fit()
    found = logit(f"y ~ I((z.shift(9) > 0) + 2.0 * {lag.format('(x > 0)')})", panel).fit()
    assert found.nobs == right.nobs
    assert_allclose(found.params, right.params)


@pytest.mark.parametrize("term", ["np.where({}, 1, 0)", "I({}.astype(int))", "I(~{})"])
def test_a_lagged_comparison_stays_a_boolean(panel, term):
    panel = TABLES["gaps"](panel)
    code = "(x > 0).shift(fill_value=False)"
    panel["c"] = eval(code, dict(panel))
    right = logit(f"y ~ {term.format('c')}", panel[panel.x.shift(fill_value=0).notna()]).fit()
    assert_allclose(logit(f"y ~ {term.format(code)}", panel).fit().params, right.params)


@pytest.mark.parametrize(
    "code",
    [
        f"{BY_FIRM}.droplevel(0).shift(1)",
        f"{BY_FIRM}.droplevel(0).diff().bfill()",
        f"{BY_FIRM}.droplevel(0) - {BY_FIRM}.droplevel(0).shift()",
        f"{BY_FIRM}.droplevel(0).pipe(rise)",
        f"{BY_FIRM}.groupby(level=0).shift().droplevel(0)",
        "firm.map(x.groupby(firm).apply(lambda one: one.diff().std()))",
        "x.shift(1, freq='D').rolling('7D').mean()",
        "x - x.shift(30, freq='D').reindex(x.index, method='ffill')",
        f"{BY_FIRM}.fillna(0).droplevel(0)",
        f"x.clip(upper=np.median({BY_FIRM}.droplevel(0).dropna()))",
        f"x.clip(*{BY_FIRM}.droplevel(0).quantile([0.1, 0.9]))",
        "x.set_axis(x.index + pd.Timedelta(days=1)).rolling('7D').mean().values",
        "year.map(x.groupby(firm).diff().groupby(year).mean().shift())",
        f"x / np.nanstd({BY_FIRM}.droplevel(0).groupby(year).mean())",
    ],
)
def test_a_lag_of_a_lag_reads_its_rows_in_pandas_order(panel, code):
    days = panel.set_axis(pd.bdate_range("2020", periods=600))
    assert_as_column_first("y ~ I({})", code, days)


def test_a_lag_within_spells_keeps_their_second_rows(panel):
    code = "x.groupby([firm, (year.groupby(firm).diff() != 1).groupby(firm).cumsum()]).shift()"
    assert_as_column_first("y ~ I({})", code, panel[panel.z < 1])


def test_a_rolling_quantile_is_no_summary_where_a_key_is_missing(panel):
    panel, code = TABLES["gaps"](panel), "x.groupby(firm).rolling(3).quantile(0.5).droplevel(0)"
    assert_as_column_first("y ~ I({} > 0)", code, panel)


def test_no_rows_are_stored_as_a_quantile(panel):
    code = "x.groupby(firm).rolling(3).quantile(0.5).droplevel(0)"
    stored = pickle.dumps(logit(f"y ~ I({code})", TABLES["gaps"](panel)).fit())
    assert not any(value.tobytes() in stored for value in panel.x.to_numpy())


@pytest.mark.parametrize("has_gaps", [True, False])
@pytest.mark.parametrize(
    "code",
    [
        "member.diff()",
        "member.groupby(firm).diff()",
        "member.groupby(firm).transform(lambda one: one.diff())",
        "member.fillna(False).astype(int).diff()",
    ],
)
def test_the_difference_of_booleans_held_as_objects_has_a_sign(panel, code, has_gaps):
    panel["member"] = (panel.z > 0).astype(object).mask(has_gaps & (panel.index % 47 == 7))
    column = eval(code, dict(panel)).astype(float)
    assert column.min() == -1
    found = logit(f"y ~ I({code})", panel).fit()
    assert_allclose(found.params, logit("y ~ c", panel.assign(c=column)).fit().params)


def test_a_cast_among_the_keys_does_not_keep_gaps_from_moving(panel):
    found, right = (
        logit(f"y ~ I((x > 0).groupby({key}).shift())", TABLES["gaps"](panel).dropna(subset="firm"))
        for key in ("firm.astype(int)", "firm")
    )
    assert_allclose(found.fit().params, right.fit().params)


def test_the_next_rise_is_an_outcome(panel):
    panel["rose"] = (panel.x.shift(-1) > panel.x).where(panel.index < 599)
    found = logit("I((x.diff() > 0).shift(-1)) ~ z", panel).fit()
    assert_allclose(found.params, logit("rose ~ z", panel).fit().params)


def test_a_cumulative_lag_counts_spells(panel):
    spells = (panel.year != panel.year.shift()).cumsum()[1:]
    found = logit("y ~ I((year != year.shift()).cumsum())", panel).fit()
    assert_allclose(found.params, logit("y ~ c", panel.assign(c=spells)).fit().params)


def test_a_calendar_lag_goes_by_date(panel):
    days = TABLES["dated"](panel)[panel.z.to_numpy() < 1]
    assert_as_column_first("y ~ I({})", "x.shift(1, freq='D')", days)


@pytest.mark.parametrize(
    ("code", "rows", "cause"),
    [
        (BY_FIRM, lambda one: one, "droplevel"),
        (f"{BY_FIRM}.reset_index(drop=True)", lambda one: one, "droplevel"),
        (f"{BY_FIRM}.droplevel(0)", lambda one: one.set_index("year"), "repeats labels"),
        (f"{BY_FIRM}.droplevel(0)", lambda one: one.set_axis(one.index % 20), "repeats labels"),
        ("panel.groupby('firm').x.shift()", TABLES["shuffled"], "has another index"),
        ("sum(panel.x.shift(k) for k in (1, 2))", lambda one: one[9:], "has another index"),
        (f"({BY_FIRM}.droplevel(0) > 0).shift()", lambda one: one, "meets a missing"),
        (f"{BY_FIRM}.droplevel(0).gt(0).shift()", lambda one: one, "meets a missing"),
        (
            f"{BY_FIRM}.droplevel(0)",
            lambda one: one.set_index("year").sort_values("firm"),
            "repeats",
        ),
        ("lag(C(firm))", lambda one: one, "lags a factor"),
        (
            f"{BY_FIRM}.droplevel(0).mul(np.sign({BY_FIRM}.droplevel(0)))",
            lambda one: one,
            "by the groups",
        ),
        (f"{BY_FIRM}.droplevel(0).values", lambda one: one, "droplevel"),
        ("C(year).groupby(firm).shift()", lambda one: one, "lags a factor"),
        (
            f"{BY_FIRM}.droplevel(0) + rise({BY_FIRM}.droplevel(0))",
            lambda one: one,
            "by the groups",
        ),
        (f"{BY_FIRM}.reset_index(drop=True).shift()", lambda one: one, "droplevel"),
        ("(x > 0).groupby(firm).transform(lambda s: s.shift())", TABLES["gaps"], "meets a missing"),
        (
            "(x > 0).set_axis(x.index + 1).rolling(3).sum().values",
            TABLES["gaps"],
            "meets a missing",
        ),
        (
            "(x > 0).groupby(firm).rolling(3).sum().droplevel(0)",
            lambda one: TABLES["gaps"](one).set_index("year"),
            "repeats labels",
        ),
        ("lag(np.where(x > 0, x, 0))", TABLES["gaps"], "meets a missing"),
        ("panel.x.shift(1)", lambda one: one[one.z < 1], "has another index"),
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
    for outcome in ("rose(x, firm)", "x.pipe(rose, firm)", "I(~firm.duplicated())"):
        with pytest.raises(ValueError, match="changes with those that subset leaves out"):
            logit(f"{outcome} ~ z", panel, subset=late)
    found = logit("is_high(x) ~ z", panel, subset=late).fit()
    assert_allclose(found.params, logit("I(x > 0) ~ z", panel[late]).fit().params)
    panel["text"] = panel.y.astype(str).where(late, "not asked")
    found = logit("text.astype(int) ~ z", panel, subset=late).fit()
    assert_allclose(found.params, logit("y ~ z", panel[late]).fit().params)
