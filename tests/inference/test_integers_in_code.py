"""A formula's code sees integers that neither wrap around, nor lose digits, nor gain a ".0"."""

import functools
import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastlogit

WEIGHTS = np.array([0.5, 1.0, 3.0])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=600), np.arange(600)
    y = (x + rows % 3 - 1 + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "k": rows % 3, "y": y})


def by_hand(result, term):
    constant, slope = np.asarray(result.params)
    return expit(constant + slope * np.array(term, float))


def hour_of(clock):
    return clock.map(lambda one: int(f"{one}".zfill(4)[:2]))


@pytest.mark.parametrize(
    "code",
    [
        "clock.astype(str).str.zfill(4).str[:2].astype(int)",
        "clock.astype('string').str.zfill(4).str[:2].astype(float)",
        "clock.map('{}'.format).str.zfill(4).str[:2].astype(int)",
        "hour_of(clock)",
        "clock.pipe(hour_of)",
        "clock.map(lambda one: int(('%s' % one)[:-2] or 0))",
    ],
)
def test_integers_are_spelt_without_a_decimal_point(data, code):
    data["clock"] = 100 * (np.arange(600) % 24) + 30
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ I(clock // 100)", data).fit().params)
    assert_allclose(result.predict({"clock": [930.0, None]}), by_hand(result, [9, np.nan]))
    with pytest.raises(ValueError, match="whole numbers in 'clock'"):
        result.predict({"clock": [930, 930.5]})


def fourth_power(values):
    assert values.min() >= 0, f"{values.min()} is negative"
    return values**4 / 1e20


def halves(values):
    result = np.zeros_like(values)
    result[:] = values / 2
    return result


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("fourth_power(income)", "(income / 1e5) ** 4"),
        ("halves(k)", "k / 2"),
        ("center(halves(`k`))", "center(k / 2)"),
        ("log_or_zero(income) > 10.5", "income > np.exp(10.5)"),
        ("log_or_zero(income).round(2)", "np.log(np.maximum(income, 1)).round(2)"),
        ("np.where(income**4 > 1e19, 'yes', 'no')", "income > 1e19**0.25"),
        ("serial % 10", "k"),
        ("serial > 10**18", "k > 0"),
        ("income.map(abs) ** 4 / 1e20", "(income / 1e5) ** 4"),
        ("pd.to_numeric(income) ** 4 / 1e20", "(income / 1e5) ** 4"),
        ("np.subtract(k.values, 2, out=0 * x.values, where=k.values > 0)", "-1 * (k == 1)"),
        ("income.astype(str).isin(['170', '340', '510'])", "income.between(170, 510)"),
        ("x - x[k.where(k > 0).eq(1)].mean() + 0 * k", "x - x[k == 1].mean()"),
    ],
)
def test_integers_neither_wrap_nor_lose_digits(data, code, right):
    data["income"], data["serial"] = 170 * np.arange(600), 10**18 + data.k
    found, wanted = (fastlogit.logit(f"y ~ I({one})", data).fit() for one in (code, right))
    assert_allclose(found.params, wanted.params)
    assert_allclose(found.predict(data), wanted.predict())


def test_only_the_integer_that_is_spelt_must_be_whole(data):
    data["age"] = 20 + np.arange(600) % 50
    result = fastlogit.logit("y ~ I(age * (10**k).astype(str).str.len())", data).fit()
    assert_allclose(result.predict({"age": [40.5], "k": [2]}), by_hand(result, [121.5]))


def test_a_spelt_integer_has_no_slope_and_leaves_the_others_theirs(data):
    data["code"] = 10**data.k
    result = fastlogit.logit("y ~ x + I(code.astype(str).str.len())", data).fit()
    with pytest.warns(UserWarning, match="'code' enters only in steps"):
        found = result.avg_slopes().estimate
    right = fastlogit.logit("y ~ x + k", data).fit().avg_slopes("x").estimate
    assert_allclose(found, [right[0], np.nan])


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("hour_of(clock) * np.log(age)", "clock // 100 * np.log(age)"),
        ("hour_of(clock) * cents**2 / 1e22", "clock // 100 * (cents / 1e11) ** 2"),
        ("hour_of(clock) * age**-1", "clock // 100 / age"),
        ("center(hour_of(clock))", "center(clock // 100)"),
        ("x - hour_of(clock.dropna()).mean()", "x - (clock // 100).mean()"),
        ("(clock // 100).astype(str).str.len()", "1 + (clock >= 1000)"),
        ("clock.map(abs).astype(str).str.len()", "2 + (clock >= 100) + (clock >= 1000)"),
        ("WEIGHTS[k] * cents**2 / 1e22", "(0.5 + k**2 * 0.75 - k / 4) * (cents / 1e11) ** 2"),
        ("serial % 10 * cents**2 / 1e22", "k * (cents / 1e11) ** 2"),
        ("(serial + 5) - serial // 10 * 10", "k + 5"),
        ("serial**2 / 1e36 * x", "x"),
    ],
)
def test_each_column_of_a_term_has_the_type_that_it_needs(data, code, right, gaps):
    rows = np.arange(600)
    data["clock"], data["age"] = 100 * (rows % 24) + 30, 20 + rows % 50
    data["cents"], data["serial"] = 10**9 * (rows % 97), 10**18 + data.k
    if gaps:
        data[["clock", "cents"]] = data[["clock", "cents"]].astype("Int64").mask(data.x > 2)
    found, wanted = (fastlogit.logit(f"y ~ I({one})", data).fit() for one in (code, right))
    assert_allclose(found.params, wanted.params)
    assert_allclose(found.predict(data), wanted.predict(data))


def test_long_ids_are_told_apart_in_a_lookup(data):
    data["serial"] = 10**18 + data.k
    result = fastlogit.logit("y ~ I(1 * serial.isin([10**18 + 1]))", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ I(1 * (k == 1))", data).fit().params)


def test_an_integer_is_spelt_right_though_no_row_of_the_fit_showed_the_difference(data):
    data["clock"] = 100 * (10 + np.arange(600) % 14) + 30
    result = fastlogit.logit("y ~ hour_of(clock)", data).fit()
    assert_allclose(result.predict({"clock": [930]}), by_hand(result, [9]))


def test_levels_that_are_words_do_not_wrap_around_on_new_rows(data):
    data["n"] = np.arange(600)
    result = fastlogit.logit("y ~ np.where(n**4 > 1e9, 'high', 'low')", data).fit()
    assert_allclose(result.predict({"n": [2**16, 1.5]}), result.predict({"n": [599, 1]}))


@pytest.mark.parametrize(
    "code",
    ["n.astype(str).str.len() * n**4", "WEIGHTS[n % 3] * n**4", "logged(n + 1) * halves(n + 1)"],
)
def test_a_column_that_needs_both_types_is_refused(data, code):
    data["n"] = 170 * np.arange(600)
    with pytest.raises(ValueError, match=r"integers of 'n'.*Compute the term as a column"):
        fastlogit.logit(f"y ~ I({code})", data).fit()


def guarded(clock):
    return int(str(clock).zfill(4)[:2]) if isinstance(clock, int | float) else np.nan


@functools.cache
def cached(clock):
    return int(str(clock).zfill(4)[:2])


def only_integers(clock):
    return clock // 100 if isinstance(clock, int) else -1


@pytest.mark.parametrize(
    "code",
    [
        "k.astype(str).map({'0': 5, '1': 2, '2': 9})",
        "clock.astype(str).str.zfill(4).str[:2].map({f'{h:02}': h % 5 for h in range(24)})",
        "np.where(k > 1, '2+', k)",
        "clock.astype(str).str.extract('^([0-9]+)..$', expand=False).astype(float)",
        "(10**8 + clock) * 2654435761 % 100",
        "x.groupby(10**17 + k).shift(1)",
        "x.groupby(serial).shift(1)",
    ],
)
def test_integers_that_do_not_wrap_give_the_answer_of_pandas(data, code):
    data["clock"], data["serial"] = 100 * (np.arange(600) % 24) + 30 + data.k, 10**17 + data.k
    data["term"] = eval(code, globals(), dict(data))
    found, wanted = (fastlogit.logit(f"y ~ {one}", data).fit() for one in (f"I({code})", "term"))
    assert_allclose(found.params, wanted.params)


def log_or_zero(values):
    result = np.zeros_like(values)
    result[values > 0] = np.log(values[values > 0])
    return result


def log_with_a_half(values):
    values = np.array(values)
    values[values < 100] = 1.5
    return np.log(values)


@pytest.mark.parametrize(
    "code",
    [
        "{}.map(guarded)",
        "{}.map(cached)",
        "{}.map(only_integers)",
        "hour_of(pd.to_numeric({}))",
        "log_with_a_half({})",
    ],
)
def test_where_the_type_matters_for_no_visible_cause_the_user_must_name_it(data, code):
    data["clock"] = 100 * (np.arange(600) % 24) + 30 + data.k
    with pytest.raises(ValueError, match=r"whether 'clock' is read.*clock.astype\('int64'\)"):
        fastlogit.logit(f"y ~ I({code.format('clock')})", data)
    named = code.format("clock.astype(float)" if "log" in code else "clock.astype('int64')")
    data["term"] = eval(named, globals(), dict(data))
    found, wanted = (fastlogit.logit(f"y ~ {one}", data).fit() for one in (f"I({named})", "term"))
    assert_allclose(found.params, wanted.params)


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("grade.cat.codes ** 2", "n**2"),
        ("np.square(grade.cat.codes)", "n**2"),
        ("grade.cat.codes.mul(10)", "10 * n"),
        ("np.log1p(grade.cat.codes)", "np.log1p(n)"),
        ("np.where(n > 9, day.dt.isocalendar().week, -1)", "np.where(n > 9, n + 1, -1)"),
        ("-day.dt.isocalendar().week + 53", "52 - n"),
        ("day.dt.isocalendar().week - 26", "n - 25"),
        ("day.dt.day_of_year ** 4", "(7 * n + 1) ** 4"),
        ("np.minimum(2000 * n, 60000) ** 4", "(2000.0 * n - (n > 30) * 2000 * (n - 30)) ** 4"),
    ],
)
def test_integers_that_the_code_makes_do_not_wrap_around(data, code, right):
    data["n"] = np.arange(600) % 50
    data["grade"] = data.n.astype("category")
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * data.n, "D")
    found, wanted = (fastlogit.logit(f"y ~ I({one})", data).fit() for one in (code, right))
    assert_allclose(found.params, wanted.params)
    assert_allclose(found.predict(data[-1:]), wanted.predict(data[-1:]))


def test_code_that_runs_only_on_the_spelling_of_floats_fails_as_in_pandas(data):
    data["clock"] = 100 * (np.arange(600) % 24) + 30
    with pytest.raises(ValueError, match="invalid literal"):
        fastlogit.logit("y ~ I(clock.astype(str).str[:-2].astype(int))", data)


def test_code_that_fails_in_both_types_gets_the_message_of_its_integers(data):
    with pytest.raises(ValueError, match="'0x'"):
        fastlogit.logit("y ~ I((k.astype(str) + 'x').astype(float))", data)


@pytest.mark.parametrize("is_other", ["n.isna()", "n.fillna(9) > 5"])
def test_integers_with_gaps_may_stand_among_text(data, is_other):
    data["n"] = data.k.astype("Int64").mask(data.x > 1)
    result = fastlogit.logit(f"y ~ C(np.where({is_other}, 'unknown', n))", data).fit()
    right = data.y.groupby(data.n.fillna(9)).mean()
    assert_allclose([result.predict({"n": one}).iloc[0] for one in (0, 1, 2, None)], right)


def test_narrow_integers_in_c_are_still_levels(data):
    assert len(fastlogit.logit("y ~ C((k > 0) ** 2 + (k > 1) ** 2)", data).exog_names) == 3


def test_text_for_the_gaps_of_one_column_joins_the_integers_of_another(data):
    data["n"] = data.k.astype("Int64").mask(data.x > 1)
    assert len(fastlogit.logit("y ~ C(np.where(n.isna(), '0', k))", data).exog_names) == 3


@pytest.mark.parametrize("is_top", ["n > 1", "k > 1"])
def test_a_count_with_gaps_may_be_top_coded(data, is_top):
    data["n"] = data.k.astype("Int64").mask(data.x > 1)
    result = fastlogit.logit(f"y ~ C(np.where({is_top}, '2+', n))", data).fit()
    assert is_top == "k > 1" or result.params.index[1].endswith("[T.1]")
    right = data.y.groupby(data.n).mean()[:2]
    assert_allclose(result.predict({"n": [0, 1], "k": [0, 1]}), right)


def test_integers_keep_their_labels_if_no_row_takes_the_text(data):
    result = fastlogit.logit("y ~ C(np.where(k == 99, 'refused', k), Treatment('1'))", data).fit()
    assert [name.split("[T.")[1] for name in result.params.index[1:]] == ["0]", "2]"]


def test_an_applied_fill_that_needs_integers_keeps_its_rows(data):
    data["n"] = data.k.astype("Int64").mask(data.x > 1)
    code = "n.astype(object).apply(lambda one: 'none' if pd.isna(one) else 'abc'[one])"
    result = fastlogit.logit(f"y ~ C({code})", data).fit()
    assert_allclose(result.predict(), data.y.groupby(data.n.fillna(3)).transform("mean"))


def test_a_gap_alone_is_filled_with_an_integer(data):
    data["clock"] = pd.Series(100 * (np.arange(600) % 24) + 30, dtype="Int64").mask(data.x > 2)
    result = fastlogit.logit("y ~ hour_of(clock.fillna(930))", data).fit()
    assert_allclose(result.predict({"clock": None}), by_hand(result, [9]))


@pytest.mark.parametrize(
    "code",
    [
        "(actual // 100).fillna(hour_of(planned))",
        "hour_of(actual.combine_first(planned))",
        "hour_of(actual.astype('string').fillna(planned.astype(str)))",
    ],
)
def test_a_column_that_counts_only_in_the_gaps_of_another_is_spelt_whole(data, code):
    data["planned"] = 100 * (np.arange(600) % 24) + 30
    data["actual"] = data.planned.astype("Int64").mask(data.index % 5 == 0)
    found = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(found.params, fastlogit.logit("y ~ I(planned // 100)", data).fit().params)


def test_columns_that_fill_each_other_are_spelt_whole(data):
    whole = data.k.astype("Int64")
    data["a"], data["b"] = whole.where(data.x > 0), whole.mask(data.x > 0)
    found = fastlogit.logit("y ~ I(a.fillna(b).astype(str) == '1')", data).fit()
    assert_allclose(found.params, fastlogit.logit("y ~ I(k == 1)", data).fit().params)


def softened(age):
    result = np.array(age)
    result[age < 25] = 25 - (25 - age[age < 25]) / 2
    return result


def test_the_shorter_numbers_of_a_trial_do_not_cost_new_rows_their_fractions(data):
    data["age"] = 30 + np.arange(600) % 30
    result = fastlogit.logit("y ~ softened(age)", data).fit()
    assert_allclose(result.predict({"age": 18}), by_hand(result, [21.5]))


def test_a_wrap_is_found_in_code_that_takes_only_numbers(data):
    data["cents"] = 10**9 * (np.arange(600) % 97)
    found = fastlogit.logit("y ~ I(np.where(np.isnan(cents), 0, cents**2))", data).fit()
    assert_allclose(found.params, fastlogit.logit("y ~ I(cents**2)", data).fit().params)


def test_the_integers_of_the_callers_frame_are_spelt_whole(data):
    frame = data.assign(clock=100 * (np.arange(600) % 24) + 30)
    found = fastlogit.logit("y ~ hour_of(frame.clock)", data).fit()
    assert_allclose(found.params, fastlogit.logit("y ~ I(clock // 100)", frame).fit().params)
    assert fastlogit.logit("y ~ C(frame['k'])", data).exog_names[1].endswith("[T.1]")


def logged(age):
    logging.getLogger(__name__).debug(f"Ages start at {age.min()}.")
    return np.log(age)


def test_text_that_does_not_reach_the_result_leaves_a_variable_its_slope(data):
    data["age"] = 20 + np.arange(600) % 50
    found, right = (fastlogit.logit(f"y ~ {f}(age)", data).fit() for f in ("logged", "np.log"))
    assert_allclose(found.avg_slopes().estimate, right.avg_slopes().estimate, rtol=1e-6)


def test_a_whole_variable_has_whole_quartiles_and_no_slope(data):
    data["clock"] = 4 * np.arange(600) + 1
    result = fastlogit.logit("y ~ x + clock + hour_of(clock)", data).fit()
    assert result.avg_predictions("clock").clock.tolist() == [1, 600, 1199, 1798, 2397]
    with pytest.warns(UserWarning, match="'clock' enters only in steps"):
        assert result.avg_slopes().estimate.isna().tolist() == [False, True]
