"""Text, times, bands and containers reach a model and a formula's code as the user meant them."""

import array
import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone

import fastlogit
from fastlogit import LogisticRegression

URGENT = ["HELP", "HELLO"]
SCORES = {"HELP": 9, "help": 1, "ok": 2, "HELLO": 3, "THANKS": 4, "bye": 5}


@pytest.fixture
def jobs():
    rng = np.random.default_rng(0)
    x, job = rng.normal(size=600), rng.choice(["fixed", "temp", "self"], 600)
    y = (x + 2 * (job == "fixed") - 1 + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "job": job, "y": y})


def with_dictionary(jobs, holder):
    if holder == "polars":
        return pl.from_pandas(jobs).cast({"job": pl.Categorical})
    return pa.table(
        {"x": jobs.x, "y": jobs.y, "job": pa.array(jobs.job.tolist()).dictionary_encode()}
    )


def by_hand(result, term):
    constant, slope = np.asarray(result.params)
    return expit(constant + slope * np.asarray(term, float))


@pytest.mark.parametrize(
    ("term", "new", "right"),
    [
        ("w.str.isupper()", ["HELP", "thanks"], [1, 0]),
        ("w.str.len()", ["ok  ", "bye"], [4, 3]),
        ("w.str.len()", ["", "bye"], [0, 3]),
        ("w.isin(['HELP', 'HELLO'])", ["HELP", "bye"], [1, 0]),
    ],
)
def test_code_that_reads_the_spelling_sees_the_new_rows_own_text(term, new, right):
    rng = np.random.default_rng(0)
    w = pd.Series(rng.choice(["ok", "help", "HELLO", "THANKS", "bye"], 600))
    y = (3 * w.str.isupper() - 1.5 + rng.logistic(size=600) > 0) * 1
    result = fastlogit.logit(f"y ~ I({term})", pd.DataFrame({"w": w, "y": y})).fit()
    assert_allclose(result.predict(pd.DataFrame({"w": new})), by_hand(result, right), atol=1e-7)


def test_new_durations_keep_their_fractions_of_a_second(jobs):
    jobs["took"] = (np.arange(600) % 4 + jobs.y.to_numpy()).astype("m8[s]")
    result = fastlogit.logit("y ~ I(took.dt.total_seconds())", jobs).fit()
    new = pd.DataFrame({"took": pd.to_timedelta([1.9, 2.5], unit="s")})
    assert_allclose(result.predict(new), by_hand(result, [1.9, 2.5]), atol=1e-7)


@pytest.mark.parametrize("holder", ["polars", "arrow"])
def test_a_dictionary_of_text_that_spells_numbers_is_a_factor(jobs, holder):
    jobs["job"] = jobs.job.map({"fixed": "1.5", "temp": "2.5", "self": "$3"})
    found = fastlogit.logit("y ~ job", with_dictionary(jobs, holder)).fit().params
    assert_allclose(found, fastlogit.logit("y ~ C(job)", jobs).fit().params)
    with pytest.raises(ValueError, match="holds numbers as text"):
        fastlogit.logit("y ~ job", jobs)


@pytest.mark.parametrize("holder", ["polars", "arrow"])
def test_code_on_an_undeclared_dictionary_of_text_sees_text(jobs, holder):
    formula = "y ~ x + I(job.map({'fixed': 1, 'temp': 2, 'self': 5}))"
    found = fastlogit.logit(formula, with_dictionary(jobs, holder)).fit().params
    assert_allclose(found, fastlogit.logit(formula, jobs).fit().params)


@pytest.mark.parametrize("make", [lambda x: map(float, x), lambda x: dict(enumerate(x)).values()])
def test_a_dict_whose_column_is_an_iterator(jobs, make):
    found = fastlogit.logit("y ~ x", {"y": jobs.y.to_numpy(), "x": make(jobs.x)}).fit().params
    assert_allclose(found, fastlogit.logit("y ~ x", jobs).fit().params)


def test_a_share_of_one_third_is_undecided_at_its_rounded_edge():
    rng = np.random.default_rng(0)
    share = pd.Series(rng.integers(1, 7, 1000) / 6)
    X = pd.DataFrame({"b": pd.cut(share, [0, 1 / 3, 0.5, 1], include_lowest=True)})
    model = LogisticRegression().fit(X, rng.random(1000) < 0.2 + 0.6 * (X.b.cat.codes % 2))
    rows = share == 1 / 3
    raw = pd.DataFrame({"b": share[rows]})
    with pytest.raises(ValueError, match="'b'"):
        model.predict_proba(raw)


def test_a_rounded_edge_that_ends_in_0_is_rounded_too():
    v = pd.Series(np.random.default_rng(4).normal(5, 1, 5000))
    X = pd.DataFrame({"b": pd.qcut(v, 10)})
    model = LogisticRegression().fit(
        X, np.random.default_rng(0).random(5000) < 0.2 + 0.6 * (X.b.cat.codes % 2)
    )
    rows = v.between(5.85, 5.8501)
    raw = pd.DataFrame({"b": v[rows]})
    with pytest.raises(ValueError, match="'b'"):
        model.predict_proba(raw)


def test_a_comparison_matches_spelling_however_many_levels_the_column_has(jobs):
    jobs["city"] = np.where(jobs.job == "fixed", "Paris", [f"town {i % 200}" for i in range(600)])
    result = fastlogit.logit("y ~ I(city == 'Paris')", jobs).fit()
    new = pd.DataFrame({"city": ["paris", "Paris "]})
    assert_allclose(result.predict(new), by_hand(result, [1, 1]), atol=1e-7)


@pytest.mark.parametrize("rows", ["series", "named tuples"])
def test_named_rows_that_lack_a_column_are_not_read_by_position(jobs, rows):
    jobs["k"], jobs["g"] = np.arange(600) % 3, np.arange(600) % 20
    model, new = LogisticRegression().fit(jobs[["x", "k"]], jobs.y), jobs[["k", "g"]][:5]
    new = (
        [row for _, row in new.iterrows()]
        if rows == "series"
        else list(new.itertuples(index=False))
    )
    with pytest.raises(ValueError, match="'x'"):
        model.predict_proba(new)


def test_a_dict_of_arrays_that_changes_after_the_fit(jobs):
    data = {"y": jobs.y.to_numpy(), "x": jobs.x.to_numpy(), "g": (jobs.x > 0).to_numpy() * 1}
    right = fastlogit.logit("y ~ x", pd.DataFrame(data)).fit().avg_predictions(by="g")
    result = fastlogit.logit("y ~ x", data).fit()
    np.random.default_rng(0).shuffle(data["g"])
    assert_allclose(result.avg_predictions(by="g").estimate, right.estimate)


def test_by_groups_respelt_new_rows_under_their_level(jobs):
    result = fastlogit.logit("y ~ x + job", jobs).fit()
    new = jobs.assign(job=jobs.job.where(jobs.x > 0, jobs.job.str.upper()))
    right = result.avg_predictions(newdata=jobs, by="job").estimate
    assert_allclose(result.avg_predictions(newdata=new, by="job").estimate, right)


def test_a_refitted_stock_pipeline_does_not_keep_the_old_transform(jobs):
    X = pd.DataFrame({2019: jobs.x, 2020: (jobs.job == "fixed") * 1.0})
    stock, X = LogisticRegression().fit(X, jobs.y).to_sklearn(), X[[2020, 2019]]
    right = clone(stock).fit(X, jobs.y).predict_proba(X)
    assert_allclose(stock.fit(X, jobs.y).predict_proba(X), right, atol=1e-4)


def test_an_ordered_outcome_whose_chunks_leave_the_order_open(jobs):
    jobs = jobs.sort_values("y")
    chunks = [
        pa.DictionaryArray.from_arrays(np.zeros((jobs.y == at).sum(), "i1"), [label], ordered=True)
        for at, label in enumerate(["good", "bad"])
    ]
    table = pa.table({"y": pa.chunked_array(chunks), "x": jobs.x.to_numpy()})
    right = fastlogit.logit("y ~ x", table.to_pandas()).fit().params
    assert_allclose(fastlogit.logit("y ~ x", table).fit().params, right, atol=1e-7)


def test_an_unseen_code_that_arrives_as_a_number_is_text_for_the_code(jobs):
    jobs["code"] = jobs.job.map({"fixed": "1", "temp": "2", "self": "3"})
    result = fastlogit.logit("y ~ I(code.isin(['1', '9']))", jobs).fit()
    assert_allclose(result.predict(pd.DataFrame({"code": [9]})), by_hand(result, [1]), atol=1e-7)


def test_a_fixed_offset_with_a_name_is_not_taken_for_the_zone_of_that_name(jobs):
    zone = dt.timezone(dt.timedelta(hours=1), "CET")
    jobs["t"] = pd.date_range("2020-07-01", periods=600, freq="37min", tz="UTC").tz_convert(zone)
    result = fastlogit.logit("y ~ I(t.dt.hour)", jobs).fit()
    new = jobs.assign(t=jobs.t.dt.tz_convert("UTC"))
    assert_allclose(result.predict(new), result.predict(jobs), atol=1e-7)


@pytest.mark.parametrize("kind", ["offset", "fixed effect"])
def test_one_value_beside_a_list_of_offsets_or_groups(jobs, kind):
    if kind == "offset":
        result = fastlogit.logit("y ~ x", jobs.assign(off=jobs.x**2), offset="off").fit()
        new = {"x": 1.0, "off": [0, 1, 2]}
    else:
        result, new = (
            fastlogit.logit("y ~ x | job", jobs).fit(),
            {"x": 1.0, "job": ["fixed", "temp"]},
        )
    assert_allclose(result.predict(new), result.predict(pd.DataFrame(new)))


@pytest.mark.parametrize("term", ["job == 'fixed'", "job > 'g'"])
def test_code_on_an_undeclared_dictionary_takes_any_text(jobs, term):
    new, formula = {"job": ["new", "fixed"]}, f"y ~ I({term})"
    found = fastlogit.logit(formula, with_dictionary(jobs, "polars")).fit().predict(new)
    assert_allclose(found, fastlogit.logit(formula, jobs).fit().predict(new))


def test_the_users_exact_edges_in_eighths_take_raw_numbers():
    rate = pd.Series(np.random.default_rng(0).integers(8, 40, 1000) / 8)
    X = pd.DataFrame({"b": pd.cut(rate, [0, 2.125, 3.375, 4.625, np.inf], precision=15)})
    model = LogisticRegression().fit(X, X.b.cat.codes % 2)
    assert_allclose(model.predict_proba(pd.DataFrame({"b": rate})), model.predict_proba(X))


def test_text_dates_in_code_take_new_dates_beside_known_ones(jobs):
    jobs["day"] = jobs.job.map({"fixed": "2021-01-01", "temp": "2020-01-01", "self": "2019-01-01"})
    result = fastlogit.logit("y ~ I(day > '2020-06')", jobs).fit()
    new = pd.DataFrame({"day": pd.to_datetime(["2021-01-01", "2023-01-01"])})
    assert_allclose(result.predict(new), by_hand(result, [1, 1]))


@pytest.mark.parametrize("zone", ["tzutc", "gettz"])
def test_a_fit_in_a_dateutil_zone_takes_rows_in_utc(jobs, zone):
    zone = tz.tzutc() if zone == "tzutc" else tz.gettz("America/New_York")
    jobs["t"] = pd.date_range("2020-07-01", periods=600, freq="37min", tz="UTC").tz_convert(zone)
    result = fastlogit.logit("y ~ I(t.dt.hour)", jobs).fit()
    assert_allclose(
        result.predict(jobs.assign(t=jobs.t.dt.tz_convert("UTC"))), result.predict(jobs)
    )


def test_code_that_counts_a_times_unit_refuses_fractions_of_it(jobs):
    jobs["took"] = (np.arange(600) % 4 + jobs.y.to_numpy()).astype("m8[s]")
    result = fastlogit.logit("y ~ I(took.astype('int64'))", jobs).fit()
    with pytest.raises(ValueError, match=r"'took'.*fractions"):
        result.predict({"took": pd.to_timedelta([1.9], unit="s")})


@pytest.fixture
def words():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    w = pd.Series(rng.choice(["ok", "help", "HELLO", "THANKS", "bye"], 600))
    y = (x + 3 * w.str.isupper() - 1.5 + rng.logistic(size=600) > 0) * 1
    return pd.DataFrame({"x": x, "w": w, "k": np.arange(600) % 3, "y": y})


@pytest.mark.parametrize("seed", [1, 2])
def test_float_noise_in_the_lowest_label_does_not_hide_rounded_edges(seed):
    v = pd.Series(np.random.default_rng(seed).normal(5, 1, 5000))
    X = pd.DataFrame({"b": pd.qcut(v, 10)})
    model = LogisticRegression().fit(
        X, np.random.default_rng(0).random(5000) < 0.2 + 0.6 * (X.b.cat.codes % 2)
    )
    raw = pd.DataFrame({"b": v})
    with pytest.raises(ValueError, match="'b'"):
        model.predict_proba(raw)


@pytest.mark.parametrize(
    ("term", "new", "right"),
    [
        ("w.fillna('').str.isupper()", ["HELP", "thanks"], [1, 0]),
        ("w.fillna('').str.len()", ["ok  ", "bye"], [4, 3]),
        ("w.replace('bye', 'ciao').str.len()", ["ok  ", ""], [4, 0]),
        ("w.replace('[A-Z]+', 'U', regex=True) == 'U'", ["HELP", "thanks"], [1, 0]),
        ("w.map(func=len)", ["ok  ", "bye"], [4, 3]),
        ("w.fillna('').isin(['HELP', 'HELLO'])", ["HELP", "bye"], [1, 0]),
    ],
)
def test_code_that_reads_the_letters_after_fillna_or_replace(words, term, new, right):
    result = fastlogit.logit(f"y ~ I({term})", words).fit()
    assert_allclose(result.predict({"w": new}), by_hand(result, right), atol=1e-7)


def test_two_columns_of_text_that_are_compared_with_each_other():
    rng = np.random.default_rng(0)
    a, b = rng.choice(["Paris", "Rome"], 600), rng.choice(["Paris", "Rome", "Oslo"], 600)
    y = (3 * (a == b) - 1.5 + rng.logistic(size=600) > 0) * 1
    result = fastlogit.logit("y ~ I(a == b)", pd.DataFrame({"a": a, "b": b, "y": y})).fit()
    new = {"a": ["oslo"], "b": ["oslo"]}
    assert_allclose(result.predict(new), by_hand(result, [1]), atol=1e-7)


@pytest.mark.parametrize(
    ("term", "right"),
    [
        ("w.isin(URGENT)", 1),
        ("w.map(SCORES)", 9),
        ("w.isin(sorted(URGENT)[:9])", 1),
        ("w.isin([w.max(), 'HELP'])", 1),
        ("w.isin(values=['HELP', 'HELLO'])", 1),
        ("w.isin('HELP HELLO'.split())", 1),
    ],
)
def test_texts_that_the_code_takes_from_a_variable(words, term, right):
    result = fastlogit.logit(f"y ~ I({term})", words).fit()
    assert_allclose(result.predict({"w": ["HELP"]}), by_hand(result, [right]), atol=1e-7)


def test_new_timestamps_for_iso_text(words):
    times = pd.date_range("2020-07-01", periods=600, freq="37min").floor("12h")
    words["t"] = times.strftime("%Y-%m-%dT%H:%M:%S")
    result = fastlogit.logit("y ~ I(t > '2020-07-05T06')", words).fit()
    new = pd.DataFrame({"t": pd.to_datetime(["2020-07-05 11:00", "2020-07-05 05:00"])})
    assert_allclose(result.predict(new), by_hand(result, [1, 0]))


def test_an_unseen_number_for_codes_with_leading_zeros(words):
    words["code"] = np.array(["01", "02", "10"])[words.k]
    result = fastlogit.logit("y ~ I(code.str[0] == '0')", words).fit()
    with pytest.raises(ValueError, match="'code'"):
        result.predict({"code": [1, 3]})


@pytest.mark.parametrize("term", ["np.float64(u)", "pd.Index(u).asi8"])
def test_code_that_counts_units_in_any_way_refuses_fractions(words, term):
    words["u"] = (np.arange(600) % 7).astype("m8[s]")
    result = fastlogit.logit(f"y ~ I({term})", words).fit()
    new = pd.DataFrame({"u": pd.to_timedelta([1.5], unit="s")})
    with pytest.raises(ValueError, match="'u'"):
        result.predict(new)


@pytest.mark.parametrize(
    "make", [pd.Categorical, pd.array, pl.Series, lambda v: array.array("q", v)]
)
def test_a_dict_of_other_arrays_that_change_after_the_fit(words, make):
    g = make((words.x > 0).to_numpy() * 1)
    result = fastlogit.logit(
        "y ~ x", {"y": words.y.to_numpy(), "x": words.x.to_numpy(), "g": g}
    ).fit()
    right = result.avg_predictions(by="g").estimate
    for at in range(300):
        g[at] = 0
    assert_allclose(result.avg_predictions(by="g").estimate, right)


def test_by_groups_codes_that_arrive_as_text_under_their_level(words):
    result = fastlogit.logit("y ~ x + C(k)", words).fit()
    new = words.assign(k=words.k.astype(str).where(words.x > 0, words.k.astype(str) + " "))
    right = result.avg_predictions(newdata=words, by="k").estimate
    assert_allclose(result.avg_predictions(newdata=new, by="k").estimate, right)


def test_by_keeps_the_order_of_the_new_rows_categorical(words):
    order = ["ok", "help", "bye", "THANKS", "HELLO"]
    new = words.assign(w=pd.Categorical(words.w, order, ordered=True))
    table = fastlogit.logit("y ~ x + w", words).fit().avg_predictions(newdata=new, by="w")
    assert table.w.tolist() == order


@pytest.mark.parametrize("fields", [["k k", "x"], ["k k", "other"]])
def test_named_tuples_with_a_renamed_field_in_another_order(words, fields):
    words = words.rename(columns={"k": "k k"}).assign(other=1.0)
    model, new = LogisticRegression().fit(words[["x", "k k"]], words.y), words[fields][:5]
    with pytest.raises(ValueError, match="lacks"):
        model.predict_proba(list(new.itertuples(index=False)))


def test_logit_on_arrays_takes_the_event_of_ordered_chunks_as_a_formula_does(words):
    words = words.sort_values("y")
    y = pa.chunked_array(
        pa.DictionaryArray.from_arrays(np.zeros((words.y == at).sum(), "i1"), [label], ordered=True)
        for at, label in enumerate(["good", "bad"])
    )
    X = words[["x"]].to_numpy()
    right = fastlogit.Logit(y.to_pandas(), X).fit().params
    assert_allclose(fastlogit.Logit(y, X).fit().params, right, atol=1e-7)


def test_a_formula_takes_a_list_of_named_tuples(words):
    result = fastlogit.logit("y ~ x + w", words).fit()
    rows = list(words[:3].itertuples(index=False))
    assert_allclose(result.predict(rows), result.predict(words[:3]))


def test_times_that_the_fit_held_as_objects_keep_their_zone(words):
    utc = pd.Series(pd.date_range("2020-07-01", periods=600, freq="37min", tz="UTC"))
    words["t"] = utc.dt.tz_convert("America/New_York").astype(object)
    result = fastlogit.logit("y ~ I(t.map(lambda v: v.hour))", words).fit()
    assert_allclose(result.predict(words.assign(t=utc)), result.predict())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 1"])
def test_a_dict_of_new_rows_is_read_without_copies(jobs, formula):
    class Uncopyable(list):
        def copy(self):
            raise AssertionError("The column was copied.")

    result = fastlogit.logit(formula, jobs).fit()
    new = {"x": Uncopyable([0.5, 2.0]), "spare": Uncopyable("ab")}
    expected = by_hand(result, [0.5, 2.0]) if "x" in formula else [jobs.y.mean()] * 2
    assert_allclose(result.predict(new), expected)


def test_ordered_chunks_that_leave_the_order_open_have_one_reference_on_every_route(jobs):
    jobs, order = jobs.sort_values("job", ascending=False), ["temp", "self", "fixed"]
    job = pa.chunked_array(
        pa.DictionaryArray.from_arrays(np.zeros((jobs.job == one).sum(), "i1"), [one], ordered=True)
        for one in order
    )
    table = pa.table({"job": job, "y": jobs.y.to_numpy()})
    model = LogisticRegression(penalty=None, tol=1e-10).fit(table, "y")
    assert list(model.coef_names_) == ["job[self]", "job[fixed]"]
    params = np.asarray(fastlogit.logit("y ~ job", table).fit().params)
    assert_allclose(model.coef_[0], params[1:], atol=1e-6)
