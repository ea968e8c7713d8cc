"""Code that numbers its rows afresh is not paired with the wrong rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import logit

RATES = pd.DataFrame({"k": [0, 1, 2], "v": [5.0, 1, 2]})
UNPAIRED = "numbers its rows from 0"
OTHER_LABELS = [
    lambda one: one.sort_values("x"),
    lambda one: one.drop(590),
    lambda one: one.set_axis(one.index + 1000),
]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = (x + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "z": z, "k": np.arange(600) % 3, "y": y, "id": range(600)})


def flag(z):
    return pd.Series(np.where(z > -1, 1, 0))


def is_yes(answer):
    return pd.Series([int(one.lower() == "yes") for one in answer])


def rate(k):
    return k.to_frame("k").merge(RATES, on="k")["v"]


@pytest.mark.parametrize(
    "code", ["pd.Series(np.where(k > 0, x, 0))", "pd.DataFrame(np.c_[x * (k > 0)])"]
)
def test_a_fresh_index_does_not_shift_the_rows_after_a_gap(data, code):
    result = logit(f"y ~ {code}", data).fit()
    found = result.predict({"x": [1, None, 2, 3, 4], "k": [1, 1, 1, 0, 2]})
    constant, slope = result.params
    assert_allclose(found, expit(constant + slope * np.array([1, np.nan, 2, 0, 4])))


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("I(pd.Series(np.where(y, 1, 0)){}) ~ x", "y ~ x"),
        ("y ~ I(pd.Series(np.array(x)){})", "y ~ x"),
        ("I(y * flag(z){}) ~ x", "I(y * (z > -1)) ~ x"),
        ("I((y > 0) | (flag(z){} == 0)) ~ x", "I((y > 0) | (z <= -1)) ~ x"),
        ("I(y.where(flag(z){} > 0, 0)) ~ x", "I(y * (z > -1)) ~ x"),
        ("y ~ I(x.shift(1).fillna(0) * flag(z){})", "y ~ I(x.shift(1).fillna(0) * (z > -1))"),
    ],
)
@pytest.mark.parametrize("rows", OTHER_LABELS)
def test_a_fresh_index_is_not_aligned_with_the_tables(data, formula, right, rows):
    with pytest.raises(ValueError, match=UNPAIRED):
        logit(formula.format(""), rows(data))
    expected = logit(right, rows(data)).fit().params
    assert_allclose(logit(formula.format(".to_numpy()"), rows(data)).fit().params, expected)
    plain = rows(data).reset_index(drop=True)
    assert_allclose(logit(formula.format(""), plain).fit().params, expected)


def test_nor_with_the_rows_that_a_subset_or_gaps_leave(data):
    with pytest.raises(ValueError, match=UNPAIRED):
        logit("I(y * flag(z)) ~ x", data, subset=data.id % 2 == 0)
    data["answer"] = data.y.map({0: "No", 1: "Yes"}).mask(data.id % 50 == 3)
    with pytest.raises(ValueError, match=UNPAIRED):
        logit("I(is_yes(answer) * (z > -1)) ~ x", data)


@pytest.mark.parametrize("ids", [np.delete(np.arange(600), 7), np.r_[7, :600]])
@pytest.mark.parametrize("rows", [lambda one: one, *OTHER_LABELS[::2]])
def test_a_merge_that_loses_or_repeats_a_row_does_not_shift_the_outcomes(data, ids, rows):
    events = data.loc[ids, ["id", "y"]]

    def event(id):
        return id.to_frame("id").merge(events, on="id")["y"]

    with pytest.raises(ValueError, match=UNPAIRED):
        logit("event(id) ~ x", rows(data))


@pytest.mark.parametrize("code", ["pd.merge(k, RATES).v", "rate(k)"])
def test_a_merge_that_loses_a_new_row_does_not_shift_the_others(data, code):
    result = logit(f"y ~ I({code})", data).fit()
    constant, slope = result.params
    found = result.predict({"k": [2, 0]})
    assert_allclose(found, expit(constant + slope * np.array([2, 5])))
    with pytest.raises(ValueError, match=UNPAIRED):
        result.predict({"k": [2, 7, 1, 0, 0]})


@pytest.mark.filterwarnings("ignore:.*have missing values")
@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("x.sort_index().shift(1)", lambda one: one[::-1]),
        ("x.reindex(range(600)).shift(1)", lambda one: one[one.k > 0]),
        ("x[id < 500].shift(1)", lambda one: one),
        ("x.reindex(range(600)).shift(1).reindex(x.index)", lambda one: one[one.k > 0]),
        ("x.shift(1, freq='D')", lambda one: one.set_axis(pd.date_range("2020", periods=600))),
        ("pd.Series(np.where(x > z.dropna().median(), 1, 0))", lambda one: one),
        (
            "k.to_frame().merge(RATES.set_index('k')[:2], left_on='k', right_index=True).v",
            lambda one: one.sort_values("k", ignore_index=True),
        ),
    ],
)
def test_code_that_keeps_the_labels_may_reorder_lose_or_add_rows(data, code, rows):
    data = rows(data)
    column = eval(code, {**globals(), **data})
    right = logit("y ~ c", data.assign(c=column)).fit().params
    assert_allclose(logit(f"y ~ I({code})", data).fit().params, right)


@pytest.mark.filterwarnings("ignore:.*have missing values")
@pytest.mark.parametrize("term", ["poly({}, 2)", "bs({}, df=4)", "I({} > 0)"])
@pytest.mark.parametrize(
    "code", ["x.groupby(k).rolling(30).mean().droplevel(0)", "x.sort_index().rolling(30).mean()"]
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_lag_that_returns_its_rows_in_another_order_is_paired_by_label(data, term, code, step):
    data = data[::step]
    right = logit(f"y ~ {term.format('c')}", data.assign(c=eval(code, dict(data)))).fit().params
    assert_allclose(logit(f"y ~ {term.format(code)}", data).fit().params, right)


@pytest.mark.filterwarnings("ignore:.*have missing values")
def test_centring_keeps_the_order_of_a_sorted_series(data):
    data = data.set_axis(pd.date_range("2020", periods=600))[::-1]
    right = logit("y ~ c", data.assign(c=data.x.shift(-1) - data.x.mean())).fit().params
    assert_allclose(logit("y ~ I(center(x.sort_index()).shift(1))", data).fit().params, right)
