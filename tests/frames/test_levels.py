"""Which level a value stands for, where that is not the level that it equals."""

import pickle
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, make_scorer

import fastlogit
from fastlogit import LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression

ROWS = 600
NOISE = np.random.default_rng(0).logistic(size=ROWS)
allows_twins = pytest.mark.filterwarnings("ignore:.*levels that differ only")


def table_of(levels, codes=None):
    codes = np.arange(ROWS) % len(levels) if codes is None else codes
    values = pd.Series(levels, dtype=object).take(codes).to_numpy()
    return pd.DataFrame({"g": values, "y": codes - 1 + NOISE > 0})


def fitted(levels, codes=None, **options):
    return LogisticRegression(categorical_features=["g"], **options).fit(
        table_of(levels, codes), "y"
    )


def effects(model, values):
    """Of each value in a frame, which must be that of the value alone in a dict."""
    together = model.decision_function(pd.DataFrame({"g": pd.Series(values, dtype=object)}))
    assert_allclose([model.decision_function({"g": value})[0] for value in values], together)
    return together - model.intercept_


def coefficient(model, level):
    return model.coef_table().loc[f"g[{level}]", "coefficient"]


def test_numbers_among_text_are_their_text():
    model = fitted(["1", "2", "none"])
    expected = [coefficient(model, level) for level in ("1", "2", "none")]
    assert_allclose(effects(model, [1, 2.0, " None", 3, "other"]), [*expected, 0, 0], atol=1e-12)


def test_text_finds_a_number_among_text_levels():
    model = fitted([1, 2.5, "none"])
    expected = [coefficient(model, 1), coefficient(model, 1), coefficient(model, 2.5), 0]
    assert_allclose(effects(model, ["1", "1.0", " 2.5", "other"]), expected, atol=1e-12)


def test_bytes_are_matched_as_text_is():
    model = fitted([b"1", b"2"])
    assert_allclose(
        effects(model, [b" 1", b"01", b"x"]), [coefficient(model, b"1"), 0, 0], atol=1e-12
    )


def test_two_texts_are_not_compared_as_numbers():
    model = fitted(["01", "1e3", "1.10"])
    assert_allclose(effects(model, ["1", "1000", "1.1"]), 0, atol=1e-12)
    assert_allclose(
        effects(model, [1, 1000]), [coefficient(model, "01"), coefficient(model, "1e3")]
    )


def test_other_objects_are_their_text():
    ids = [UUID(int=2**100 + 171 * step) for step in range(3)]
    table, as_text = table_of(ids), table_of([str(one).upper() for one in ids])
    for predict in (fitted(ids).predict_proba, fastlogit.logit("y ~ g", table).fit().predict):
        assert_allclose(predict(as_text), predict(table))
        assert len(np.unique(predict(table), axis=0)) == 3


@pytest.mark.parametrize("levels", [[1, 2, None], ["a", "b", None]])
def test_blank_text_is_a_gap(levels):
    model = fitted(levels)
    assert_allclose(effects(model, ["", " ", "nan", "<NA>"]), coefficient(model, "<missing>"))


@allows_twins
@pytest.mark.parametrize(
    ("levels", "value", "complaint"),
    [
        (["yes", "Yes", "no"], "YES", "could be any of several"),
        (["1", "01", "2"], 1, "could be any of several"),
        ([2**60, 2**60 + 1], float(2**60), "could be any of several"),
        ([1, 2], "one", "another type"),
        (["a", "b"], 1, "another type"),
        (["a", "b"], pd.Timestamp("2020-01-01"), "another type"),
        (list(pd.date_range("2020", periods=2)), "01/01/2020", "another type"),
        (list(pd.date_range("2020", periods=2)), pd.Timestamp("2020", tz="UTC"), "another type"),
        (list(pd.interval_range(0, 2)), "low", "another type"),
        (list(pd.interval_range(0, 2)), 0, "none of the fit's bands"),
        (list(pd.interval_range(0, 2)), np.inf, "none of the fit's bands"),
    ],
)
def test_what_may_be_a_level_is_never_taken_for_unseen(levels, value, complaint):
    model = fitted(levels)
    result = fastlogit.logit("y ~ C(g)", table_of(levels)).fit()
    beside_a_known_one = pd.DataFrame({"g": pd.Series([levels[0], value], dtype=object)})
    for predict in (model.predict, result.predict):
        for rows in ({"g": value}, beside_a_known_one[1:], beside_a_known_one):
            if len(rows) == 2 and isinstance(value, float) and value == levels[0]:
                continue  # pandas takes the two for one value
            with pytest.raises(ValueError, match=f"'g'.*{complaint}"):
                predict(rows)


@pytest.mark.parametrize(
    "fit",
    [
        lambda table: LogisticRegression().fit(table, "y"),
        lambda table: LogisticRegressionCV(Cs=2).fit(table, "y"),
        lambda table: LogisticRegression().fit_chunks(lambda: [(table[:1], "y"), (table[1:], "y")]),
        lambda table: OnlineLogisticRegression().partial_fit(table, "y", [False, True]),
        lambda table: fastlogit.logit("y ~ g", table).fit(),
        lambda table: fastlogit.logit("y ~ x | g", table.assign(x=np.sin(table.index))).fit(),
    ],
)
@pytest.mark.parametrize("twin", ["Yes", "yes "])
def test_a_fit_warns_once_of_levels_that_differ_in_spelling(fit, twin):
    with pytest.warns(UserWarning, match=f"differ only in .*{twin!r}") as caught:
        fit(table_of(["yes", twin, "no"]))
    assert len(caught) == 1


@allows_twins
@pytest.mark.parametrize("rare", ["YES", 7])
def test_a_pooled_level_stays_in_its_pool(rare):
    codes = np.where(np.arange(ROWS) < 10, 2, np.arange(ROWS) % 2)
    model = pickle.loads(pickle.dumps(fitted(["no", "yes", rare], codes, min_frequency=20)))
    expected = [coefficient(model, "<rare>"), coefficient(model, "yes")]
    assert_allclose(effects(model, [rare, "yes"]), expected)


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize("least", [None, 100])
def test_a_raw_number_is_scored_as_pd_cut_would_band_it(right, least):
    edges = [-np.inf, 0, 0.1, 5, 40, 41, 100]
    age = np.random.default_rng(1).uniform(-20, 100, ROWS)
    age = np.where((age > 0) & (age < 1), np.nan, age)  # which leaves a band without rows
    table = pd.DataFrame({"g": pd.cut(age, edges, right=right), "y": NOISE < age / 50})
    model = LogisticRegression(min_frequency=least).fit(table, "y")
    raw = np.array([*edges[1:-1], *np.nextafter(edges[1:-1], 99), -1e9, 99.9, np.nan])
    expected = model.predict_proba(pd.DataFrame({"g": pd.cut(raw, edges, right=right)}))
    assert len(np.unique(expected[:, 1])) >= 3
    for rows in (pd.DataFrame({"g": raw}), pl.DataFrame({"g": raw}), [{"g": g} for g in raw]):
        assert_allclose(model.predict_proba(rows), expected)


def test_the_float32_of_an_edge_could_be_on_either_side():
    dose = pd.Series(np.resize([1.0, 1.1, 1.2, 1.2, 1.5, 2.0], ROWS), dtype="float32", name="g")
    by_quantile, by_edges = pd.qcut(dose, 2), pd.cut(dose, [0, 1.2, 2])
    assert (by_quantile.cat.codes[2], by_edges.cat.codes[2]) == (0, 1)
    for bands in (by_quantile.to_frame(), by_edges.to_frame()):
        model = LogisticRegression().fit(bands, NOISE < dose - 1)
        for rows in (dose.to_frame(), dose.to_frame()[2:3]):
            with pytest.raises(ValueError, match=r"'g' of X has 1\.2.*either side"):
                model.predict(rows)
        others = dose != dose[2]
        assert_allclose(
            model.predict_proba(dose[others].to_frame()), model.predict_proba(bands[others])
        )


def test_polars_bands_take_raw_numbers_too():
    age = pl.Series("g", np.random.default_rng(1).uniform(0, 90, ROWS))
    bands = age.cut([30, 60]).to_frame()
    model = LogisticRegression().fit(bands, age.to_numpy() / 30 + NOISE > 1)
    assert_allclose(model.predict_proba(age.to_frame()), model.predict_proba(bands))


def test_chunks_whose_bands_have_edges_of_two_types():
    age = np.random.default_rng(1).uniform(1, 90, ROWS)
    whole, floats = (
        pd.DataFrame({"g": pd.cut(age, np.array([0, 30, 90], kind)), "y": NOISE < age / 50})
        for kind in (int, float)
    )
    model = LogisticRegression().fit_chunks(lambda: [(whole[:300], "y"), (floats[300:], "y")])
    assert_allclose(model.coef_, LogisticRegression().fit(whole, "y").coef_, atol=1e-6)


def test_the_first_pass_over_chunks_reads_each_level_a_few_times(monkeypatch):
    from fastlogit._data.table import survey

    read, distinct = [], survey.distinct
    monkeypatch.setattr(
        survey, "distinct", lambda *given: read.append(len(given[0])) or distinct(*given)
    )
    table = pd.DataFrame({"g": [f"k{at // 2}" for at in range(4000)], "y": [0, 1] * 2000})
    chunks = [(table[at : at + 40], "y") for at in range(0, len(table), 40)]
    assert len(LogisticRegression().fit_chunks(lambda: chunks).coef_names_) == 2000
    assert 2000 <= sum(read) < 4 * 2000


def test_blank_text_among_periods_is_a_gap():
    model = fitted([*pd.period_range("2020-01", periods=2, freq="M"), None])
    assert_allclose(effects(model, ["", "NaT"]), coefficient(model, "<missing>"))


def test_a_level_is_matched_alike_in_every_term_and_request_of_a_formula():
    table = table_of(["a", "b", "c"]).assign(x=np.sin(np.arange(ROWS)))
    table["band"] = pd.cut(np.cos(np.arange(ROWS)), [-9, 0, 9])
    result = fastlogit.logit("y ~ g + I(g == 'a'):x + band", table).fit()
    assert_allclose(result.predict(table.assign(g=table["g"].str.upper())), result.predict())
    found, expected = (
        result.avg_predictions(request).estimate
        for request in ({"g": ["A "], "band": [1.0]}, {"g": ["a"], "band": [pd.Interval(0, 9)]})
    )
    assert_allclose(found, expected)


def test_code_in_a_formula_sees_text_as_the_fit_spelt_it():
    table = table_of(["fixed", "2", "free"])
    result = fastlogit.logit("y ~ I(g == 'fixed') + g.isin(['2'])", table).fit()
    new = pd.DataFrame({"g": ["FIXED ", 2, "other"]})
    assert_allclose(result.predict(new), result.predict()[:3])
    names = table.assign(name=[f"Dr {at}" if at % 2 else f"Mx {at}" for at in range(ROWS)])
    assert b"Dr 11" not in pickle.dumps(fastlogit.logit("y ~ name.str.contains('Dr')", names).fit())


def test_rounded_labels_leave_the_numbers_at_an_inner_edge_undecided():
    raw = pd.DataFrame({"g": np.random.default_rng(1).beta(2, 30, ROWS)})
    y = NOISE < 20 * raw["g"] - 1
    for precision, refused in ((3, range(1, 20)), (15, [0])):
        banded = raw.assign(g=pd.qcut(raw["g"], 10, precision=precision))
        model, refusals = LogisticRegression().fit(banded, y), []
        for row, expected in zip(raw.to_dict("records"), model.predict_proba(banded), strict=True):
            try:
                assert_allclose(model.predict_proba(row)[0], expected)
            except ValueError as refusal:
                refusals.append((row["g"], str(refusal)))
        assert len(refusals) in refused
        assert all(raw["g"].min() < g < raw["g"].max() and "retbins" in why for g, why in refusals)


TENTHS = np.resize(np.arange(11, 62), ROWS) / 10


@pytest.mark.parametrize(
    ("raw", "cut"),
    [
        ((TENTHS + 0.3).astype("float32").astype(float), lambda x: pd.qcut(x, 5)),
        (np.nextafter(TENTHS, 9), lambda x: pd.qcut(x, 5)),
        (np.maximum(TENTHS + 0.0302, 1.2), lambda x: pd.qcut(x, 3)),
        (np.sqrt(TENTHS), lambda x: pd.qcut(x, 10, precision=15)),
        (np.log(TENTHS), lambda x: pd.qcut(x, 5, precision=5)),
        (np.resize(np.arange(61), ROWS) / 10, lambda x: pd.cut(x, 5)),
        (np.resize(np.arange(20, 45), ROWS) / 10, lambda x: pd.cut(x, 4, right=False)),
    ],
)
def test_a_number_at_a_computed_edge_gets_its_own_band_or_is_refused(raw, cut):
    banded = pd.DataFrame({"g": cut(raw)})
    model, refused = LogisticRegression().fit(banded, NOISE < 0), 0
    numbers, rows = np.unique(raw, return_index=True)
    for number, expected in zip(numbers, model.predict_proba(banded)[rows], strict=True):
        try:
            found = model.predict_proba({"g": number})[0]
        except ValueError:
            refused += 1
        else:
            assert_allclose(found, expected)
    assert refused < banded["g"].nunique()


@pytest.mark.parametrize(
    "cut",
    [
        lambda x: pd.qcut(x, 5),
        lambda x: pd.cut(x, [1.1, 2.1, 3.1, 4.1, 5.1, 6.1], include_lowest=True),
        lambda x: pd.cut(x, [0, 1.85, 2.5, 3.15, 9], include_lowest=True),
        lambda x: pd.cut(x, [-0.0001, 1.3, 2.6, 3.9, 5.2, 6.5]),
    ],
)
def test_a_number_that_equals_a_short_edge_is_in_the_band_that_its_label_says(cut):
    raw = pd.DataFrame({"g": np.append(TENTHS[2:], [1.85, 3.15])})
    banded = raw.apply(cut)
    model = LogisticRegression().fit(banded, NOISE < 0)
    assert_allclose(model.predict_proba(raw), model.predict_proba(banded))


def test_written_edges_that_include_the_lowest_take_every_number():
    raw = pd.DataFrame({"g": np.linspace(1.84, 1.86, ROWS)})
    banded = raw.apply(pd.cut, bins=[0, 1.85, 9], include_lowest=True)
    model = LogisticRegression().fit(banded, NOISE < 0)
    assert_allclose(model.predict_proba(raw), model.predict_proba(banded))


def test_what_hides_a_level_is_refused():
    Job = Enum("Job", {"FIXED": "fixed"})
    edges = pd.date_range("2020", periods=3, tz="UTC")
    in_utc, in_tokyo = (
        list(pd.IntervalIndex.from_breaks(one)) for one in (edges, edges.tz_convert("Asia/Tokyo"))
    )
    for levels, value, complaint in (
        (["fixed", "free"], Job.FIXED, "another type"),
        (in_utc, in_tokyo[0], "another type"),
        (list(pd.interval_range(0, 60, 2)), pd.Interval(0, 25), "overlaps the fit's bands"),
        (list(pd.interval_range(0, 60, 2)), 10**400, "none of the fit's bands"),
        ([1, 2], "999999999 days, 99:00:00", "another type"),
        (["a", "b"], ["a", "b"], "A dict is one row"),
    ):
        with pytest.raises(ValueError, match=complaint):
            fitted(levels).predict({"g": value})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([0.1, 0.2]), np.array([0.1, 0.2], np.float32)),
        (pd.date_range("2020", periods=2), ["2020-01-01 00:00:00", "2020-01-02 00:00:00"]),
        (2**60 + np.array([1, 10**6 + 1]), 2.0**60 + np.array([1, 10**6 + 1])),
    ],
)
def test_chunks_that_hold_one_level_in_two_types_are_refused(first, second):
    chunks = [(pd.DataFrame({"g": values}), [0, 1]) for values in (first, second)]
    with pytest.raises(ValueError, match=r"'g' of X has .* another type or precision"):
        LogisticRegression(categorical_features=["g"]).fit_chunks(lambda: chunks)


def test_an_online_model_matches_pooled_and_new_codes_that_arrive_as_text():
    codes = np.random.default_rng(0).integers(40, size=ROWS)
    codes[:100] %= 30

    def learnt(later):
        model = OnlineLogisticRegression(
            categorical_features=["g"], min_frequency=9, random_state=0
        )
        model.partial_fit(pd.DataFrame({"g": codes[:100]}), NOISE[:100] > 0, [False, True])
        return model.partial_fit(pd.DataFrame({"g": later}), NOISE[100:] > 0).coef_table()

    pd.testing.assert_frame_equal(learnt(codes[100:].astype(str)), learnt(codes[100:]))


def test_outcomes_and_a_searchs_groups_are_checked_for_twins():
    X = NOISE[:, None]
    with pytest.warns(UserWarning, match="y has levels that differ only"):
        LogisticRegression().fit(X, ["yes", "no", "Yes"] * 200)
    with pytest.raises(ValueError, match="groups has 7 both as a number and as text"):
        LogisticRegressionCV().fit(X, [0, 1] * 300, groups=[7, "7", 8] * 200)


def test_a_class_that_lives_in_one_group_does_not_swamp_the_scores():
    rng = np.random.default_rng(0)
    X, groups = rng.standard_normal((ROWS, 2)), np.arange(ROWS) % 5
    y = np.where((groups == 0) & (X[:, 1] > 0), 2, 2 * X[:, 0] + NOISE > 0)
    search = LogisticRegressionCV(selection="1se").fit(X, y, groups=groups)
    assert search.scores_.min() > -2
    assert search.C_ > 1e-3


@allows_twins
def test_a_fold_matches_its_validation_rows_as_its_model_would():
    codes = np.where(np.arange(ROWS) < 400, np.arange(ROWS) % 4, np.arange(ROWS) % 6)
    table = table_of(["nurse", "cook", "Cook", "clerk", "NURSE ", "COOK"], codes)
    train, test = table[:400], table[400:].replace({"COOK": "unseen, as it fits two levels"})
    expected = -log_loss(test["y"], LogisticRegression().fit(train, "y").predict_proba(test))
    by_object = make_scorer(log_loss, response_method="predict_proba", greater_is_better=False)
    for scoring in ("neg_log_loss", by_object):
        folds = [(np.arange(400), np.arange(400, ROWS))]
        search = LogisticRegressionCV(Cs=[1], cv=folds, scoring=scoring).fit(table, "y")
        assert search.scores_.item() == pytest.approx(expected, abs=1e-6)


def test_rare_numbers_beside_common_words_are_levels():
    levels = ["none", "some", *map(str, np.arange(1, 12) / 2)]
    table = table_of(
        levels, np.where(np.arange(ROWS) < 132, 2 + np.arange(ROWS) % 11, np.arange(ROWS) % 2)
    )
    assert LogisticRegression().fit(table, "y").coef_.size == len(levels)
    assert len(fastlogit.logit("y ~ g", table).exog_names) == len(levels)
