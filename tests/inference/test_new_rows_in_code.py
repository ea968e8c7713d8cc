"""New rows reach a formula's code with the meaning that they had in the fit."""

import re
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastlogit

WORDS = ["ok", "help", "HELLO", "THANKS", "bye"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=600), pd.Series(rng.choice(WORDS, 600))
    y = (x + 3 * w.str.isupper() + (w == "ok") - 1.5 + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "w": w, "k": np.arange(600) % 3, "y": y})


def by_hand(result, *terms):
    constant, *slopes = np.asarray(result.params)
    return expit(constant + np.dot(slopes, np.array(terms, float)))


def test_a_comparison_matches_spelling_beside_a_term_that_reads_letters(data):
    result = fastlogit.logit("y ~ I(w == 'ok') + I(w.str.isupper())", data).fit()
    new = pd.DataFrame({"w": ["ok ", "OK", "HELP", "thanks"]})
    right = by_hand(result, [1, 1, 0, 0], [0, 1, 1, 0])
    assert_allclose(result.predict(new), right)
    assert_allclose(result.avg_predictions(newdata=new).estimate, right.mean())


def test_effects_on_new_rows_move_a_column_that_one_term_compares_and_another_reads(data):
    result = fastlogit.logit("y ~ I(w == 'ok') + I(w.str.isupper())", data).fit()
    found = result.avg_comparisons(variables={"w": ["bye", "ok"]}, newdata={"w": ["OK", "help "]})
    assert_allclose(found.estimate, np.diff(by_hand(result, [0, 1], [0, 0])))


@pytest.mark.parametrize("holder", ["category", "enum", "factor"])
def test_another_spelling_of_a_level_is_refused_only_if_it_changes_a_term(data, holder):
    table = {
        "category": data.astype({"w": "category"}),
        "enum": pl.from_pandas(data).cast({"w": pl.Enum(WORDS)}),
        "factor": data,
    }[holder]
    formula = "y ~ x:I(w.str.isupper() * 1)" + " + w" * (holder == "factor")
    result = fastlogit.logit(formula, table).fit()
    with pytest.raises(ValueError, match=r"'w' has 'HELP'.*reads the letters"):
        result.predict({"x": 1.0, "w": ["HELP"]})
    assert_allclose(*(result.predict({"x": 1.0, "w": [word]}) for word in ("help ", "help")))


def test_code_on_a_categoricals_codes_takes_another_spelling(data):
    data["w"] = pd.Categorical(data.w, WORDS)
    result = fastlogit.logit("y ~ I(w.cat.codes)", data).fit()
    assert_allclose(result.predict({"w": ["HELP", "Bye"]}), by_hand(result, [1, 4]))


@pytest.mark.parametrize("others", ["bands", "free text"])
def test_code_on_text_that_looks_like_a_band_takes_other_text(data, others):
    rest = "[11,20]" if others == "bands" else [f"note {at}" for at in range(600)]
    data["c"] = np.where(data.k == 0, "[0,10]", rest)
    result = fastlogit.logit("y ~ I(c == '[0,10]')", data).fit()
    assert_allclose(result.predict({"c": ["unknown", "[0,10]"]}), by_hand(result, [0, 1]))


@pytest.mark.parametrize(
    "term",
    [
        "w.map(lambda w: len(w))",
        "np.array([len(w) for w in w])",
        "w.map(lambda v, w=0: len(v) + w)",
    ],
)
def test_a_name_that_the_code_binds_hides_a_column_only_in_its_own_scope(data, term):
    result = fastlogit.logit(f"y ~ I({term})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ I(w.str.len())", data).fit().params)
    assert_allclose(result.predict({"w": ["four"]}), by_hand(result, [4]))


def hour(times):
    return times.dt.hour


@pytest.mark.parametrize("term", ["t.dt.hour.astype(int)", "t.dt.hour.values", "hour(t)"])
def test_code_that_counts_no_units_takes_times_finer_than_the_fits(data, term):
    data["t"] = pd.date_range("2020-01-01", periods=600, freq="37min").as_unit("s")
    result = fastlogit.logit(f"y ~ I({term})", data).fit()
    now = pd.DataFrame({"t": pd.to_datetime(["2020-01-02 13:59:59.5", None])})
    assert_allclose(result.predict(now), by_hand(result, [13, np.nan]))


@pytest.mark.parametrize("seconds", [0.5, -0.5, 1.5])
def test_code_that_counts_units_refuses_even_less_than_one(data, seconds):
    data["u"] = (np.arange(600) % 7).astype("m8[s]")
    result = fastlogit.logit("y ~ I(u.astype('int64'))", data).fit()
    with pytest.raises(ValueError, match="'u' has fractions"):
        result.predict(pd.DataFrame({"u": pd.to_timedelta([seconds], unit="s")}))


def test_one_value_beside_a_list_that_an_argument_names(data):
    new = {"x": 1.0, "g": ["ok", "bye"]}
    result = fastlogit.logit("y ~ x", data).fit()
    assert_allclose(result.avg_predictions(newdata=new, by="g").estimate, by_hand(result, [1, 1]))
    absorbed = fastlogit.logit("y ~ x | w", data).fit()
    right = absorbed.predict(pd.DataFrame({"x": 1.0, "w": new["g"]}))
    assert_allclose(absorbed.predict({"x": 1.0, "w": new["g"]}, fixed_effects="w"), right)


@pytest.mark.parametrize("call", ["effects", "fixed effects", "choices"])
def test_new_rows_whose_columns_are_iterators(data, call):
    def run(new):
        if call == "effects":
            return fastlogit.logit("y ~ x", data).fit().avg_predictions(newdata=new).estimate
        if call == "choices":
            return fastlogit.clogit("y ~ x", data, groups="w").fit().predict(new, events=1)
        return fastlogit.logit("y ~ x | w", data).fit().predict(new)

    right = run({"x": [1.0, 2.0], "w": ["ok", "ok"]})
    assert_allclose(run({"x": map(float, "12"), "w": iter(["ok", "ok"])}), right)


@pytest.mark.parametrize("took", [0, 5])
def test_code_that_counts_the_units_between_two_finer_columns_refuses_them(data, took):
    data["start"] = pd.date_range("2020-01-01", periods=600, freq="37min").as_unit("s")
    data["end"] = data.start + (np.arange(600) % 7).astype("m8[s]")
    result = fastlogit.logit("y ~ I((end - start).astype('int64'))", data).fit()
    start = pd.to_datetime(["2020-01-02 13:00:00.25"])
    new = pd.DataFrame({"start": start, "end": start + pd.Timedelta(took + 0.5, "s")})
    with pytest.raises(ValueError, match="'end', 'start' has fractions"):
        result.predict(new)


def test_timestamps_are_days_for_code_that_was_fitted_on_days_or_on_their_text(data):
    times = pd.Series(pd.date_range("2020-01-01", periods=600, unit="ns"))
    formula = "y ~ I(pd.to_datetime(day).astype('int64') / 1e9)"
    result = fastlogit.logit(formula, data.assign(day=times.dt.date)).fit()
    assert_allclose(result.predict({"day": times}), result.predict())
    with pytest.raises(ValueError, match="'day' held days"):
        result.predict({"day": times + pd.Timedelta(1, "h")})
    assert_allclose(result.predict({"day": times.astype(str)}), result.predict())
    with pytest.raises(ValueError, match="'day' held days"):
        result.predict({"day": 20200901})
    result = fastlogit.logit(formula, data.assign(day=times.astype(str))).fit()
    for new in (times, times.dt.date):
        assert_allclose(result.predict({"day": new}), result.predict())
    with pytest.raises(ValueError, match="'day' held text"):
        result.predict({"day": times + pd.Timedelta(1, "h")})


def test_code_that_parses_text_takes_the_times_themselves(data):
    times = pd.Series(pd.date_range("2020-01-01", periods=600, freq="37min"))
    formula = "y ~ I(pd.to_datetime(when).dt.hour)"
    result = fastlogit.logit(formula, data.assign(when=times.astype(str))).fit()
    assert_allclose(result.predict({"when": times}), by_hand(result, times.dt.hour))


WHEN = pd.Series(pd.date_range("2020-01-01", periods=600, freq="37h"))
HOLIDAYS = list(WHEN.dt.date[::3])
TOKYO = WHEN.dt.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(
    ("term", "fitted", "new"),
    [
        ("day.isin(HOLIDAYS)", WHEN.dt.date, [WHEN.dt.date[0], WHEN[1].to_pydatetime()]),
        ("day.isin(HOLIDAYS)", WHEN.dt.date, ["2020-01-01T00:00:00.000Z"]),
        ("pd.to_datetime(day).dt.hour", TOKYO.astype(str), TOKYO.dt.tz_convert("UTC")),
        ("pd.to_datetime(day).dt.hour", TOKYO.astype(str), TOKYO.dt.tz_convert(None)),
        ("day >= '12:00'", WHEN.dt.strftime("%H:%M"), WHEN),
        ("pd.to_datetime(day).dt.month", WHEN.dt.strftime("%Y%m%d"), [20200901]),
        ("day.astype(str).str[:2].astype(int)", WHEN.dt.strftime("%d/%m/%Y"), WHEN),
    ],
)
def test_times_that_the_code_would_read_otherwise_than_the_fits_are_refused(
    data, term, fitted, new
):
    result = fastlogit.logit(f"y ~ I({term})", data.assign(day=fitted)).fit()
    with pytest.raises(ValueError, match="'day' held"):
        result.predict({"day": new})


def test_code_that_parses_text_to_utc_takes_times_in_any_zone(data):
    formula = "y ~ I(pd.to_datetime(day, utc=True).dt.hour)"
    result = fastlogit.logit(formula, data.assign(day=TOKYO.astype(str))).fit()
    assert_allclose(result.predict({"day": TOKYO.dt.tz_convert("Europe/Paris")}), result.predict())


@pytest.mark.filterwarnings("ignore:200 of 600 rows have missing")
@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S.%f"]
)
@pytest.mark.parametrize(
    "term",
    [
        "day.notna()",
        "I(day <= '2020-06-01')",
        "I(day == other)",
        "day.between('2020-03-01', '2020-09-01')",
        "I(day.isna() | (day > '2020-06-01'))",
        "C(day.str[3].fillna('none'))",
    ],
)
def test_times_are_spelt_as_the_fits_iso_text_was(data, term, layout):
    days = WHEN.dt.normalize().where(data.k > 0)
    other = (days + pd.to_timedelta(data.k - 1, "D")).dt.strftime(layout)
    table = data.assign(day=days.dt.strftime(layout), other=other)
    result = fastlogit.logit(f"y ~ {term}", table).fit()
    for new in (days, days.dt.date):
        assert_allclose(result.predict(table.assign(day=new)), result.predict(table))


@pytest.mark.parametrize("gap", [pd.NaT, None])
def test_one_new_row_may_lack_a_time_that_the_code_fills(data, gap):
    ends = (WHEN + pd.Timedelta(30, "D")).where(data.k > 0)
    formula = "y ~ I((end.fillna(pd.Timestamp('2023')) - start).dt.days)"
    result = fastlogit.logit(formula, data.assign(start=WHEN, end=ends)).fit()
    assert_allclose(result.predict({"start": WHEN[0], "end": gap}), by_hand(result, [1096]))


@pytest.mark.parametrize("unit", ["D", "M"])
def test_text_with_the_day_before_the_month_is_not_taken_for_iso(data, unit):
    days = WHEN.dt.to_period(unit).dt.start_time
    formula = "y ~ I(pd.to_datetime(day, format='%Y-%d-%m').dt.month)"
    result = fastlogit.logit(formula, data.assign(day=days.dt.strftime("%Y-%d-%m"))).fit()
    assert_allclose(result.predict({"day": days}), result.predict())


def test_one_column_with_the_day_first_leaves_the_others_as_they_are(data):
    days = WHEN.dt.normalize()
    table = data.assign(
        born=days.dt.strftime("%d/%m/%Y"),
        day=days.dt.strftime("%Y-%m-%d"),
        seen=TOKYO.dt.strftime("%d/%m/%Y %H:%M%z"),
    )
    formula = (
        "y ~ I(pd.to_datetime(born, dayfirst=True).dt.month) + I(day >= '2021-01-01')"
        " + I(pd.to_datetime(seen, dayfirst=True, utc=True).dt.hour)"
    )
    result = fastlogit.logit(formula, table).fit()
    assert_allclose(result.predict(table.assign(day=days)), result.predict())
    with pytest.raises(ValueError, match="'seen' held text with a zone"):
        result.predict(table.assign(seen=WHEN))


@pytest.mark.parametrize(
    ("term", "day"),
    [
        ("day.map(lambda s: pd.to_datetime(s, format='%Y-%d-%m').month)", 1),
        ("day.str[8:10].astype(int)", 15),
    ],
)
def test_other_code_that_puts_the_day_first_refuses_times(data, term, day):
    months = WHEN.dt.to_period("M").dt.start_time + pd.Timedelta(day - 1, "D")
    result = fastlogit.logit(
        f"y ~ I({term})", data.assign(day=months.dt.strftime("%Y-%d-%m"))
    ).fit()
    with pytest.raises(ValueError, match="'day' held text"):
        result.predict({"day": months})


DAY_FIRST, MONTH_FIRST = "%Y-%d-%m", "%Y-%m-%d"


def month_of_day_first(text):
    return pd.to_datetime(text, format=DAY_FIRST).dt.month


def month_of_iso(text):
    return pd.to_datetime(text, format=MONTH_FIRST).dt.month


def test_a_format_counts_in_a_variable_or_a_function_too(data):
    months = WHEN.dt.to_period("M").dt.start_time + pd.Timedelta(4, "D")

    def fit(term, layout):
        return fastlogit.logit(f"y ~ I({term})", data.assign(day=months.dt.strftime(layout))).fit()

    for result in (
        fit("pd.to_datetime(day, format=DAY_FIRST).dt.month", DAY_FIRST),
        fit("month_of_iso(day)", MONTH_FIRST),
    ):
        assert_allclose(result.predict({"day": months}), by_hand(result, months.dt.month))
    with pytest.raises(ValueError, match="'day' held text"):
        fit("month_of_day_first(day)", DAY_FIRST).predict({"day": months})


@pytest.mark.parametrize("blank", ["", " ", "nan"])
@pytest.mark.parametrize("distinct", [3, 600])
@pytest.mark.parametrize(
    "term", ["I(note.isna())", "C(note.fillna('z').str[0])", "I(note.fillna('none').str.len())"]
)
def test_blank_text_is_the_gap_that_the_fit_had(data, term, distinct, blank):
    notes = pd.Series([f"n{row % distinct}" for row in range(600)]).where(data.w != "ok")
    result = fastlogit.logit(f"y ~ {term}", data.assign(note=notes)).fit()
    for frame in (pd.DataFrame, pl.DataFrame):
        assert_allclose(
            result.predict(frame({"note": notes.fillna(blank).tolist()})), result.predict()
        )


def test_blank_text_stays_text_where_the_fit_had_it_or_had_no_gaps(data):
    words = data.w.replace("bye", "")
    for column in (data.w, words, words.where(data.x < 1.5)):
        result = fastlogit.logit("y ~ I(w.str.len())", data.assign(w=column)).fit()
        assert_allclose(result.predict({"w": [""]}), by_hand(result, [0]))


@pytest.mark.parametrize("rows", [3, 60_000])  # the latter are kept as codes
def test_blank_text_that_code_makes_is_not_the_reference_level(data, rows):
    table = data.assign(w=[f" w{row % 20}" for row in range(600)])
    result = fastlogit.logit("y ~ C(w.str.strip())", table).fit()
    found = result.predict({"w": [None, " ", " w0"] * (rows // 3)})
    assert_allclose(found, [np.nan, np.nan, table.y[::20].mean()] * (rows // 3), rtol=1e-6)


@pytest.mark.parametrize("term", ["C(k):C(w.str.strip())", "C(w.str.strip(), levels=WORDS)"])
def test_blank_text_that_code_makes_is_missing_in_any_coding(data, term):
    result = fastlogit.logit(f"y ~ {term}", data.assign(y=data.x > 0)).fit()
    found = result.predict({"w": [data.w[0], " "], "k": [0, 0]})
    assert_allclose(found, [np.asarray(result.predict())[0], np.nan])


def test_an_effect_gives_no_level_to_blank_text_that_code_makes(data):
    table = data.assign(w=data.w.where(data.k > 0, ""))
    result = fastlogit.logit("y ~ C(np.where(k > 0, w, 'single'))", table).fit()
    with pytest.raises(ValueError, match="has no level"):
        result.avg_predictions({"k": [1]})


def test_a_term_of_one_level_leaves_the_other_effects(data):
    with pytest.warns(UserWarning, match="'k' enters only in steps"):
        found = fastlogit.logit("y ~ x + C(k.clip(5, 6))", data).fit().avg_slopes()["estimate"]
    plain = fastlogit.logit("y ~ x", data).fit().avg_slopes()["estimate"]
    assert_allclose(found.iloc[0], plain.iloc[0])


@pytest.mark.parametrize(
    ("layout", "term"),
    [
        ("%Y-%d-%m", "pd.to_datetime(day, format='%Y-%d-%m', errors='coerce').dt.month"),
        ("%Y-%m-%d", "day.str[5:7].astype(int)"),
    ],
)
def test_one_timestamp_keeps_its_month_among_few_days_and_a_code_for_no_date(data, layout, term):
    days = pd.Series(pd.date_range("2021-01-01", periods=100).repeat(6)).dt.strftime(layout)
    days[0] = "9999-99-99"
    result = fastlogit.logit(f"y ~ I({term})", data.assign(day=days)).fit()
    for day in map(pd.Timestamp, ["2021-02-03", "2021-05-20"]):
        assert_allclose(result.predict({"day": [day]}), by_hand(result, [day.month]))


@pytest.mark.parametrize("no_date", ["9999-99-99", "0000-00-00", "9999-12-31", "1900-01-01"])
def test_a_code_for_no_date_does_not_make_other_text_iso(data, no_date):
    days = pd.Series(pd.date_range("2021-01-01", periods=100).repeat(6)).dt.strftime("%d/%m/%Y")
    days[0] = no_date
    result = fastlogit.logit("y ~ I(day.str[:2].astype(int))", data.assign(day=days)).fit()
    with pytest.raises(ValueError, match="'day' held text"):
        result.predict({"day": [pd.Timestamp("2021-05-03")]})


@pytest.mark.parametrize("word", ["", "unknown"])
@pytest.mark.parametrize("count", [20, 300])
def test_iso_text_beside_a_word_takes_timestamps(data, word, count):
    days = pd.Series(np.resize(pd.date_range("2021-01-01", periods=count), len(data)))
    days = days.dt.strftime("%Y-%m-%d").astype(object)
    days[:30], days[30:60] = "0000-00-00", word
    result = fastlogit.logit("y ~ I(day == '0000-00-00')", data.assign(day=days)).fit()
    for new in ([pd.Timestamp("2021-05-03")], [pd.Timestamp("2021-05-03"), word]):
        assert_allclose(result.predict({"day": new}), data.y[30:].mean(), rtol=1e-6)


@pytest.mark.parametrize("word", ["unknown", "walk-in", "drop-out"])
def test_a_word_among_iso_days_is_matched_and_says_nothing_of_their_order(data, word):
    days = pd.Series(np.resize(pd.date_range("2021-01-01", periods=30, freq="5D"), len(data)))
    data = data.assign(day=days.dt.strftime("%Y-%m-%d").where(data.index >= 40, word))
    result = fastlogit.logit("y ~ I(day.str[5:7] == '03')", data).fit()
    assert_allclose(result.predict({"day": [pd.Timestamp("2022-03-04")]}), by_hand(result, [1]))
    month = "pd.to_datetime(day, format='%Y-%d-%m', errors='coerce').dt.month.fillna(0)"
    result = fastlogit.logit(f"y ~ I(day == {word!r}) + I({month})", data).fit()
    assert_allclose(result.predict({"day": [word.title()]}), by_hand(result, [1], [0]))


@pytest.mark.parametrize(
    ("zone", "other", "term"),
    [
        (None, "1900-01-01", "day == '1900-01-01'"),
        ("CET", "0000-00-00 00:00:00", "pd.to_datetime(day, errors='coerce', utc=True).dt.hour"),
    ],
)
@pytest.mark.parametrize("new", ["1900-01-01", "2021-02-11 01:00"])
def test_times_are_refused_if_one_text_in_thousands_leaves_their_spelling_open(
    zone, other, term, new
):
    day = pd.Series(pd.date_range("2021-01-20 01:00", periods=2500, freq="h", tz=zone)).astype(str)
    day[306:312] = other
    data = {"day": day, "y": day.index % 3 == 0}
    result = fastlogit.logit(f"y ~ I({term})", data).fit()
    with pytest.raises(ValueError, match="'day' held text"):
        result.predict({"day": [pd.Timestamp(new)]})


@pytest.mark.parametrize("layout", ["%Y-%d-%m", "%Y-%m-%d %X.0", "%d/%m/%Y"])
@pytest.mark.parametrize("dtype", ["M8[ns]", "category"])
def test_code_that_only_parses_repeated_text_gets_the_times_themselves(data, layout, dtype):
    days = pd.Series(np.resize(pd.date_range("2021-01-03", periods=60, freq="4D"), len(data)))
    text = days.dt.strftime(layout).where(days.index != 100, "unknown")
    term = f"pd.to_datetime(day, format={layout!r}, errors='coerce').dt.month.fillna(0)"
    result = fastlogit.logit(f"y ~ I({term})", data.assign(day=text)).fit()
    found = result.predict({"day": days[:60].astype(dtype)})
    assert_allclose(found, by_hand(result, days[:60].dt.month))


def test_times_that_cannot_be_spelt_are_refused_in_any_holder(data):
    days = pd.Series(np.resize(pd.date_range("2021-01-03", periods=60, freq="4D"), len(data)))
    data = data.assign(day=days.dt.strftime("%Y%m%d"))
    result = fastlogit.logit("y ~ I(day >= '20210503')", data).fit()
    for new in (days.dt.to_period("D"), [data.day[0], days.to_numpy()[35]], days.dt.date):
        with pytest.raises(ValueError, match="'day' held text"):
            result.predict({"day": new})


@pytest.mark.parametrize("layout", ["%a %b %d %X %z %Y", "%m/%d/%Y %I:%M:%S %p %z"])
def test_code_that_converts_to_utc_needs_a_zone(data, layout):
    times = pd.Series(pd.date_range("2021-01-03", periods=len(data), freq="7h", tz="US/Eastern"))
    term = f"pd.to_datetime(day, utc=True, format={layout!r}).dt.hour"
    result = fastlogit.logit(f"y ~ I({term})", data.assign(day=times.dt.strftime(layout))).fit()
    hours = times.dt.tz_convert("UTC").dt.hour
    assert_allclose(result.predict({"day": times}), by_hand(result, hours))
    with pytest.raises(ValueError, match=r"'day' held text.* a zone: 'UTC', if"):
        result.predict({"day": times.dt.tz_localize(None)})


@pytest.mark.parametrize(
    "new",
    [
        pd.period_range("2021-05-03", periods=2),
        pd.to_timedelta(["08:00:00", "20:00:00"]),
        ["03/05/2021", pd.Timedelta(8, "h")],
        [pd.Timestamp("2021-05-03"), pd.Timedelta(0)],
        [pd.Timestamp("2021-05-03"), pd.Timestamp(0).time()],  # as `read_excel` gives a zero date
    ],
)
@pytest.mark.parametrize("count", [60, 600])
def test_what_a_lenient_parser_would_make_a_gap_of_is_refused(data, new, count):
    days = pd.Series(np.resize(pd.date_range("2021-01-03", periods=count), len(data)))
    term = "pd.to_datetime(day, format='%d/%m/%Y', errors='coerce').dt.month.fillna(0)"
    result = fastlogit.logit(f"y ~ I({term})", data.assign(day=days.dt.strftime("%d/%m/%Y"))).fit()
    with pytest.raises(ValueError, match="'day' held text"):
        result.predict({"day": new})


@pytest.mark.parametrize("stray", [time(0, 0), timedelta(days=1), 45000], ids=repr)
@pytest.mark.parametrize("first", [date(2020, 1, 1), datetime(2020, 1, 1)], ids=repr)
def test_times_among_other_objects_are_refused_by_name(data, stray, first):
    """Excel's zero date is read as a clock time. As text, midnights would be lost with it."""
    times = [datetime(2020, 1, 1) + timedelta(hours=6 * at) for at in range(1, 600)]
    data["when"] = pd.Series([first, *times], dtype=object)
    formula = "y ~ I(pd.to_datetime(when, errors='coerce').dt.hour)"
    result = fastlogit.logit(formula, data).fit()
    data.loc[5, "when"] = stray
    for call in (result.predict, lambda table: fastlogit.logit(formula, table)):
        with pytest.raises(ValueError, match=f"'when' mixes times.*{re.escape(repr(stray))}"):
            call(data)


def test_the_refusal_of_mixed_times_for_text_shows_the_stray_one(data):
    data["day"] = [f"2020-01-{1 + at % 28:02}" for at in range(600)]
    result = fastlogit.logit("y ~ I(pd.to_datetime(day).dt.day)", data).fit()
    new = pd.DataFrame({"day": [datetime(2020, 1, 2), time(0, 0), datetime(2020, 1, 3)]})
    with pytest.raises(ValueError, match=r"time\(0, 0\).*text like the fit's"):
        result.predict(new)


@pytest.mark.parametrize(
    "code",
    [
        "w.str.contains('l', na=False)",
        "w.str.startswith('h', na=True)",
        "w.str.fullmatch('ok', na=False)",
        "w.map(str.upper, na_action='ignore').str.contains('L', na=False)",
        "w.str.cat(w, na_rep='NA').str.len()",
        "z.add(k, fill_value=0)",
        "z.to_numpy(na_value=-1)",
    ],
)
def test_an_option_that_fills_gaps_keeps_their_rows(data, code):
    data["w"], data["z"] = data.w.mask(data.x > 1), data.x.mask(data.x > 1)
    values = np.asarray(eval(code, globals(), dict(data)), float)
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(
        result.params, fastlogit.Logit(data.y, np.c_[np.ones(600), values]).fit().params
    )
    gap = np.flatnonzero(data.x > 1)[:1]
    assert_allclose(result.predict(data.iloc[gap]), by_hand(result, values[gap]))


def is_high(values, na=0):
    return np.greater(values, na)


@pytest.mark.parametrize(
    "code",
    [
        "np.greater(z.to_numpy(na_value=np.nan), 0)",
        "np.greater(z.add(k, fill_value=None), 0)",
        "is_high(z, na=0)",
    ],
)
def test_an_option_that_fills_nothing_leaves_gaps_incomplete(data, code):
    data["z"] = data.x.mask(data.x > 1)
    assert fastlogit.logit(f"y ~ I({code})", data).fit().nobs == data.z.count()


def between(values, low, high):
    return np.where(values.isna(), 0.0, (values >= low) & (values <= high))


def test_a_function_of_the_users_is_no_comparison_by_its_name(data):
    data["z"] = data.x.mask(data.k == 0)
    assert fastlogit.logit("y ~ between(z, 0, 1)", data).fit().nobs == len(data)


def test_a_result_that_was_stored_before_methods_counted_keeps_its_logical_or(data):
    data["a"], data["b"] = data.x > 0, data.k == 1
    result = fastlogit.logit("y ~ I(a.add(b).astype(float))", data).fit()
    new = {"a": [True], "b": [True]}
    assert_allclose(result.predict(new), by_hand(result, [2]))
    for learnt in result._encoding["learnt"].values():
        del learnt["sees_methods"], learnt["needs_whole"]
    assert_allclose(result.predict(new), by_hand(result, [1]))


@pytest.mark.parametrize(
    ("method", "operator"),
    [
        ("z.add(z, fill_value=0).gt(1)", "z + z > 1"),
        ("k.add(z.gt(0), fill_value=0)", "k + (z > 0)"),
        ("np.digitize(z.fillna(z), [0])", "1 * (z >= 0)"),
        ("x.shift(1).between(0, 9)", "x.shift(1) >= 0"),
        ("a.add(b, fill_value=False)", "a.fillna(False) + b"),
        ("b.add(b.shift(0))", "2 * b"),
        ("b.sub(other=k.eq(1))", "b - (k == 1)"),
        ("x.le(other=k.shift(1))", "x <= k.shift(1)"),
    ],
)
def test_methods_treat_gaps_and_booleans_as_operators_do(data, method, operator):
    data["z"], data["b"] = data.x.mask(data.index % 9 == 0), data.x > 0
    data["a"] = (data.k == 1).astype(object).mask(data.x > 1)
    found, right = (fastlogit.logit(f"y ~ I({code})", data).fit() for code in (method, operator))
    assert found.nobs == right.nobs
    assert_allclose(found.params, right.params)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_day_and_its_midnight_are_one_level(data, dtype):
    kinds = [date, pd.Timestamp] * 300
    data["day"] = [kind(2020, 1, 1 + k) for kind, k in zip(kinds, data.k, strict=True)]
    result = fastlogit.logit("y ~ day", data.astype({"day": dtype})).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ C(k)", data).fit().params)
    assert_allclose(result.predict(data), result.predict())


def test_a_clock_time_for_dates_is_refused_by_name(data):
    data["when"] = pd.date_range("2020-01-01", periods=600, freq="5h")
    result = fastlogit.logit("y ~ I(when.dt.hour)", data).fit()
    with pytest.raises(ValueError, match=r"'when'.*time\(0, 0\)"):
        result.predict({"when": [time(0, 0)]})


@pytest.mark.filterwarnings("ignore:Parsing dates in")
def test_dates_that_the_formula_lists_are_left_to_pandas(data):
    data["when"] = pd.date_range("2020-01-01", periods=600)
    edges = "pd.to_datetime(['31/12/2019', '01/06/2020', '31/12/2021'])"
    result = fastlogit.logit(f"y ~ C(pd.cut(when, {edges}))", data).fit()
    assert_allclose(result.predict(), data.y.groupby(data.when > "2020-06-01").transform("mean"))


@pytest.mark.filterwarnings("ignore:Parsing dates in", "ignore:Could not infer format")
@pytest.mark.parametrize(
    ("texts", "is_day_first"),
    [
        (["unknown", "2020-03-02"], True),
        (["2020-03-02"], True),
        ([None, "13/01/2020"], False),
        (["01/02/2020 12:30 pm", "01/02/2020 07:00 pm"], False),
        (["01/02/2020", "13/02/2020"], False),
        (["2020-03-02", "-99"], False),
    ],
)
def test_new_text_that_pandas_would_misread_is_refused(data, texts, is_day_first):
    code = f"pd.to_datetime(day, errors='coerce', dayfirst={is_day_first}).dt.month"
    result = fastlogit.logit(f"y ~ I({code})", with_days(data, "%b %d %Y")[:100]).fit()
    with pytest.raises(ValueError, match="guess the format"):
        result.predict({"day": texts})


def with_days(data, layout):
    days = pd.Series(pd.Timestamp("2020-01-13") + pd.to_timedelta(np.arange(600) % 365, "D"))
    return data.assign(day=days.dt.strftime(layout).mask(days.index == 0, ""), month=days.dt.month)


@pytest.mark.parametrize(
    ("layout", "option"),
    [
        ("%d/%m/%Y", ""),
        ("%d. %m. %Y", ""),
        ("%d/%m/%y", ""),
        ("%d/%m/%Y %I:%M %p", ""),
        ("%m/%d/%y", ", dayfirst=True"),
        ("%Y-%m-%d", ", dayfirst=True"),
        ("%m/%d/%Y", ", 'raise', True"),
    ],
)
@pytest.mark.filterwarnings("ignore:Parsing dates in")
def test_a_guess_that_could_swap_day_and_month_is_refused(data, layout, option):
    data = with_days(data, layout)
    with pytest.raises(ValueError, match=r"guess the format.*format="):
        fastlogit.logit(f"y ~ I(pd.to_datetime(day{option}).dt.month)", data)
    result = fastlogit.logit(f"y ~ I(pd.to_datetime(day, format={layout!r}).dt.month)", data).fit()
    new = {"day": [date(2020, 3, 2).strftime(layout)]}
    assert_allclose(result.predict(new), by_hand(result, [3]))


@pytest.mark.parametrize(
    ("layout", "is_day_first"), [("%d/%m/%Y", True), ("%m/%d/%Y", False), ("%Y-%m-%d", False)]
)
def test_a_safe_guess_loses_words_and_no_dates(data, layout, is_day_first):
    data = with_days(data, layout)
    data.loc[7, "day"] = "unknown"
    code = f"pd.to_datetime(day, errors='coerce', dayfirst={is_day_first}).dt.month"
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ month", data.drop([0, 7])).fit().params)
    days = [date(2020, 3, 2).strftime(layout + clock) for clock in ("", " 14:30")]
    for day in days:
        assert_allclose(result.predict({"day": [day]}), by_hand(result, [3]))
    with pytest.raises(ValueError, match=r"14:30.*lose some dates"):
        result.predict({"day": [None, *days]})


@pytest.mark.parametrize(
    "dates",
    [
        "day.apply(pd.to_datetime).dt",
        "day.map(pd.Timestamp).dt",
        "day.transform(pd.to_datetime).dt",
        "day.astype('M8[ns]').dt",
        "day.astype('datetime64[ns]').dt",
        "day.astype('period[M]').dt",
        "pd.DatetimeIndex(day)",
        "pd.Index(day).astype('datetime64[ns]')",
        "day.pipe(pd.to_datetime).dt",
        "pd.Series(day, dtype='datetime64[ns]').dt",
        "pd.to_datetime(day, format='mixed').dt",
    ],
)
@pytest.mark.filterwarnings("ignore:Parsing dates in")
def test_dates_that_are_read_one_by_one_do_not_swap_day_and_month(data, dates):
    formula = f"y ~ I({dates}.month)"
    with pytest.raises(ValueError, match="guess the format"):
        fastlogit.logit(formula, with_days(data, "%d/%m/%Y"))
    result = fastlogit.logit(formula, with_days(data, "%m/%d/%Y")).fit()
    assert_allclose(result.predict({"day": ["03/02/2020"]}), by_hand(result, [3]))


def sign_or_zero(value):
    return 0 if pd.isna(value) else np.sign(value)


@pytest.mark.parametrize(
    "code",
    [
        "z.apply(sign_or_zero)",
        "z.map(lambda one: 0 if np.isnan(one) else np.sign(one))",
        "z.pipe(lambda column: column.fillna(0))",
        "z.apply(lambda one: sign_or_zero(one - 1))",
        "z.apply(np.nan_to_num)",
        "z.pipe(lambda one: one.to_frame('part').fillna(0))['part']",
        "z.apply(lambda one: [] if pd.isna(one) else [1, 2]).str.len()",
        "z.apply(lambda one, other: other if pd.isna(one) else one, other=z.max())",
        "z.fillna(z.mode()[0])",
    ],
)
def test_an_applied_function_or_a_mode_may_fill_gaps(data, code):
    data["z"] = data.x.round().mask(data.index % 5 == 0)
    term = eval(code, globals(), dict(data))
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ term", data).fit().params)
    assert_allclose(result.predict({"z": None}), by_hand(result, term[:1]))


def is_positive(value):
    return None if pd.isna(value) else value > 0


@pytest.mark.parametrize("code", ["np.where({}, 1, 0)", "{}.astype(bool)", "{}.astype(int)"])
def test_an_applied_function_that_hands_a_gap_on_leaves_its_row_incomplete(data, code):
    data["z"] = data.x.mask(data.index % 5 == 0)
    result = fastlogit.logit(f"y ~ I({code.format('z.apply(is_positive)')})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ I(x > 0)", data.dropna()).fit().params)
    assert result.predict({"z": None}).isna().all()


def imputed(column):
    return column.fillna(column.mean())


@pytest.mark.parametrize(
    "code",
    [
        "imputed(k)",
        "np.where(k.isna(), imputed(k), k)",
        "k.pipe(lambda one: one.fillna(one.mean()))",
        "k.pipe(lambda one: one.fillna(one.mode()[0]))",
        "k.fillna(k.describe()['mean'])",
    ],
)
def test_a_new_gap_is_not_filled_from_its_batch(data, code):
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.predict({"k": [1, 2]}), by_hand(result, [1, 2]))
    with pytest.raises(ValueError, match="fills gaps from the other new rows"):
        result.predict({"k": [None, 2]})


def without_codes(column):
    return imputed(column.replace(999, np.nan))


@pytest.mark.parametrize("batch", [[1, 999, 2], [1, 999, 1], [0, 1, 1, 999, 2]])
@pytest.mark.parametrize(
    "code",
    [
        "without_codes(k)",
        "k.pipe(without_codes)",
        "k.pipe(lambda one: one.replace(999, one.min()))",
        "k.replace(999, np.nan).fillna(k[k < 9].describe()['50%'])",
    ],
)
def test_a_code_for_no_answer_is_not_filled_from_its_batch(data, code, batch):
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    with pytest.raises(ValueError, match="fills gaps from the other new rows"):
        result.predict({"k": batch})


def carried_forward(x, k):
    return x.groupby(k).ffill().fillna(0)


def carried_score(x, k, z):
    return carried_forward(x, k) + z.fillna(0)


def commonest_in_group(x, k):
    return x.fillna(x.groupby(k).transform(lambda group: group.mode()[0]))


def filled_product(x, k):
    return x.fillna(x.mean()) * k


@pytest.mark.parametrize(
    ("code", "batch"),
    [
        ("carried_forward(x, k)", {"k": [0, 0, 1, 1, 1, 2], "x": [1, 9, None, 2, None, None]}),
        (
            "carried_score(x, k, z)",
            {"k": [0, 0, 1, 2, 2, 3], "x": [1, 2, None, 9, None, None], "z": [1, 1, 1, None, 1, 1]},
        ),
        ("commonest_in_group(x, k)", {"k": [0, 0, 1, 1, 2], "x": [1, 1, None, 2, 3]}),
        ("filled_product(x, k)", {"k": [None, 1], "x": [9, None]}),
    ],
)
def test_a_gap_is_not_filled_from_its_group_or_from_a_dropped_row(data, code, batch):
    result = fastlogit.logit(f"y ~ {code}", data.assign(z=data.k**2)).fit()
    with pytest.raises(ValueError, match="fills gaps from the other new rows"):
        result.predict(batch)


def rounded_by_batch(column):
    """As a matrix product in float32 is."""
    return column + 1e-7 * (len(column) == 20)


def test_rounding_that_varies_with_the_batch_is_no_fill(data):
    result = fastlogit.logit("y ~ rounded_by_batch(k)", data).fit()
    assert_allclose(result.predict(data.head(20)), by_hand(result, data.k[:20]), rtol=1e-6)


def top_coded(column):
    return np.where(column.isna() | (column >= 2), "2+", column)


def test_a_batch_with_a_gap_may_spell_its_integers_as_floats(data):
    result = fastlogit.logit("y ~ top_coded(k)", data).fit()
    right = data.y.groupby(data.k).mean()[[0, 2, 1, 2]]
    assert_allclose(result.predict({"k": [0, None, 1, 3]}), right)


def test_a_constant_fill_may_fail_on_a_gap_alone(data):
    data["pair"] = "9/" + data.k.astype(str)
    # The fill from a column is there because a term with constant fills alone is never probed.
    code = "pair.str.split('/', expand=True)[1].astype(float).fillna(pair.str.len())"
    result = fastlogit.logit(f"y ~ I({code}.fillna(5))", data).fit()
    assert_allclose(result.predict({"pair": ["9/1", None]}), by_hand(result, [1, 5]))


def test_fitted_integers_may_come_as_float32(data):
    result = fastlogit.logit("y ~ I(k.astype(str) == '1')", data).fit()
    assert_allclose(result.predict({"k": np.float32([1, 2])}), by_hand(result, [1, 0]))
    result = fastlogit.logit("y ~ I((k + 22) * 0.1 > 2.3)", data).fit()
    assert_allclose(result.predict({"k": np.float32([1, 0.5])}), by_hand(result, [1, 0]))


def test_a_mode_within_each_row_reads_no_other_row(data):
    votes = pd.concat([data.x > 0, data.k > 0, data.k > 1], axis=1, ignore_index=True)
    code = "pd.concat([x > 0, k > 0, k > 1], axis=1, ignore_index=True).mode(axis=1)[0]"
    right = data.y.groupby(votes.sum(axis=1) > 1).transform("mean")
    assert_allclose(fastlogit.logit(f"y ~ I({code})", data).fit().predict(), right)


@pytest.mark.parametrize("name", ["x", "k"])
def test_columns_of_one_name_are_all_fitted(data, name):
    result = fastlogit.logit(f"y ~ pd.concat([{name}, {name} ** 2], axis=1)", data).fit()
    right = fastlogit.logit(f"y ~ {name} + I({name} ** 2)", data).fit()
    assert_allclose(result.params, right.params)
    assert_allclose(result.predict(data), right.predict())
    both = pd.concat([data[name], data[name] ** 2], axis=1)  # noqa: F841
    assert_allclose(fastlogit.logit("y ~ both", data).fit().params, right.params)


def test_a_result_that_was_stored_before_floats_had_names_sees_none(data):
    result = fastlogit.logit("y ~ I(x * (1 if x.name else 2))", data).fit()
    assert_allclose(result.predict({"x": [1.5]}), by_hand(result, [1.5]))
    for learnt in result._encoding["learnt"].values():
        del learnt["names_columns"]
    assert_allclose(result.predict({"x": [1.5]}), by_hand(result, [3]))


def test_a_function_fills_the_gaps_that_a_lookup_hands_on(data):
    data["z"] = data.k.mask(data.index % 5 == 0)
    code = "z.map({0: -1, 1: 0, 2: 1}).apply(sign_or_zero)"
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.predict(), by_hand(result, (data.z - 1).fillna(0)))


@pytest.mark.parametrize(
    "code", ["k.fillna(k.value_counts().index[0])", "k.isin(k.value_counts().index[:3])"]
)
def test_counts_of_values_may_choose_a_reference_but_no_rows(data, code):
    with pytest.raises(ValueError, match="depends on the other rows"):
        fastlogit.logit(f"y ~ I({code})", data)
    result = fastlogit.logit("y ~ C(k, Treatment(k.value_counts().index[0]))", data).fit()
    assert_allclose(result.predict(), data.y.groupby(data.k).transform("mean"))


def test_a_function_does_not_fill_a_gap_that_an_earlier_one_has_swallowed(data):
    data["z"] = data.x.mask(data.index % 5 == 0)
    assert (
        fastlogit.logit("y ~ I(z.map(lambda one: int(one > 0)).map(sign_or_zero))", data).fit().nobs
        == 480
    )


def test_the_modes_of_a_column_without_ties_are_not_stored(data):
    data["z"] = data.x.mask(data.index % 5 == 0)
    with pytest.raises(ValueError, match="depends on the other rows"):
        fastlogit.logit("y ~ I(z.fillna(z.mode()[0]))", data)


def test_code_sees_each_column_under_its_name(data):
    code = "pd.concat([x, k], axis=1).apply(lambda row: row['x'] * row['k'], axis=1)"
    result = fastlogit.logit(f"y ~ I({code})", data).fit()
    assert_allclose(result.params, fastlogit.logit("y ~ I(x * k)", data).fit().params)
    assert_allclose(result.predict({"x": [1.5], "k": [2]}), by_hand(result, [3]))


def test_pandas_is_a_library_wherever_it_is_installed(data, monkeypatch):
    monkeypatch.setattr(pd, "__file__", "/opt/python/pandas/__init__.py")
    result = fastlogit.logit("y ~ I(pd.to_numeric(x))", data).fit()
    assert_allclose(result.predict({"x": [1.0]}), by_hand(result, [1]))
