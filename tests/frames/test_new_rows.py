"""Levels and gaps at prediction, and what is refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE, SelectFromModel

from fastlogit import LogisticRegression, OnlineLogisticRegression
from fastlogit._data.table import screening
from frames.loans import loans, one_hot

FRAME, Y = loans(branches=5)
LIBRARIES = [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas]


def scores(model, X):
    return X.to_numpy() @ model.coef_[0] + model.intercept_


def test_levels_are_matched_by_value_and_unseen_ones_add_nothing():
    model = LogisticRegression(missing="indicator").fit(FRAME, Y)
    new = FRAME[:4].assign(
        grade=pd.Categorical(["Z", "A", None, "D"], ["D", "Z", "A"]), amount=[1, np.nan, 2, 3]
    )
    assert_allclose(model.decision_function(new), scores(model, one_hot(new, like=FRAME)))


@pytest.mark.parametrize("convert", LIBRARIES)
def test_columns_without_any_value(convert):
    frame, y = loans(gaps=True)
    model = LogisticRegression(missing="indicator").fit(frame, y)
    new = frame[:2].assign(grade=None, amount=None)
    assert_allclose(model.decision_function(convert(new)), scores(model, one_hot(new, like=frame)))


def test_an_unpenalised_model_refuses_unseen_levels():
    model = LogisticRegression(penalty=None).fit(FRAME, Y)
    model.predict(FRAME[:3])  # its dictionary has a level that no row has
    for level, shown in (("Z", "'Z'"), (None, "'<missing>'")):
        with pytest.raises(ValueError, match=f"'grade' of X has level {shown}, which the fit did"):
            model.predict(FRAME[:3].assign(grade=level))


@pytest.mark.parametrize("least", [20, 20 / 1500])
@pytest.mark.parametrize("C", [1, np.inf])
def test_rare_and_unseen_levels_share_a_coefficient(least, C):
    frame, y = loans()
    common = frame.groupby("branch")["branch"].transform("size") >= 20
    pooled = frame.assign(branch=frame["branch"].where(common, "rare"))
    model = LogisticRegression(C=C, min_frequency=least).fit(frame, y)
    expected = LogisticRegression(C=C).fit(pooled, y)
    assert model.coef_table().loc["branch[<rare>]", "rows"] == sum(~common)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    found = model.predict_proba(frame.assign(branch="new"))
    assert_allclose(found, expected.predict_proba(frame.assign(branch="rare")), atol=1e-6)


def test_integer_levels_match_floats_and_their_own_text():
    model = LogisticRegression(categorical_features=["age"]).fit(FRAME, Y)
    assert_array_equal(
        model.predict_proba(FRAME.astype({"age": float})), model.predict_proba(FRAME)
    )
    assert_array_equal(model.predict_proba(FRAME.astype({"age": str})), model.predict_proba(FRAME))
    with pytest.raises(ValueError, match=r"'age' of X has 'old', .* of another type"):
        model.predict(FRAME.assign(age="old"))
    with pytest.raises(ValueError, match="'amount' of X held only numbers or gaps"):
        model.predict(FRAME.astype({"amount": str}))


def test_a_missing_number_names_the_remedy():
    frame, y = loans(gaps=True)
    with pytest.raises(ValueError, match=r"column 'amount'.*missing=\"indicator\""):
        LogisticRegression().fit(frame, y)
    with pytest.raises(ValueError, match=r"infinity.*column 'amount'"):
        LogisticRegression(missing="indicator").fit(frame.fillna({"amount": np.inf}), y)


DAYS = pd.Series(pd.date_range("2020-01-01", periods=10).repeat(150))
DOUBTFUL = {
    "decimals": (FRAME["amount"].round(-3).astype(str), "numbers as text"),
    "ages": (FRAME["age"].astype(str).where(FRAME["age"] > 18, "n/a"), "numbers as text"),
    "money": (FRAME["amount"].round(-3).map("${:,.0f}".format), "numbers as text"),
    "iso dates": (DAYS.astype(str), "dates as text"),
    "other dates": (DAYS.dt.strftime("%d %b %Y"), "dates as text"),
    "ids": (pd.Series(range(1500)).map("id{}".format), "like an id"),
    "dates": (DAYS, "dates or durations. Make a number"),
    "days": (DAYS.dt.date, "dates or durations"),
    "durations": (DAYS - DAYS[0], "dates or durations"),
}


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize("kind", DOUBTFUL)
def test_what_is_probably_no_factor_must_be_listed(kind, convert):
    column, complaint = DOUBTFUL[kind]
    X = convert(FRAME.assign(odd=column))
    with pytest.raises(ValueError, match=f"Column 'odd' of X.*{complaint}"):
        LogisticRegression().fit(X, Y)
    model = LogisticRegression(categorical_features=["odd"]).fit(X, Y)
    assert sum(model.coef_table()["variable"] == "odd") == column.nunique()


def test_whole_numbers_that_repeat_much_are_codes():
    months = FRAME.assign(month=(FRAME["age"] % 12).astype(str))
    assert "month[11]" in LogisticRegression().fit(months, Y).coef_names_


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"missing": "drop"}, "'missing' parameter"),
        ({"min_frequency": 0}, "'min_frequency' parameter"),
        ({"min_frequency": 1.5}, "'min_frequency' parameter"),
        ({"categorical_features": ["agee"]}, "'agee', which is not a column"),
        ({"categorical_features": [6]}, "6, which is not a column"),
        ({"categorical_features": [True]}, "mask of 1, but X has 6"),
    ],
)
def test_bad_parameters(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        LogisticRegression(**options).fit(FRAME, Y)


def test_bad_columns(monkeypatch):
    with pytest.raises(ValueError, match="'odd' of X is not numeric, and not all text"):
        LogisticRegression().fit(FRAME.assign(odd=[1, "a", 2.5] * 500), Y)
    corrupt = pd.Categorical.from_codes([0, 1, 7] * 500, ["a", "b"], validate=False)
    with pytest.raises(ValueError, match="corrupt"):
        LogisticRegression().fit(FRAME.assign(odd=corrupt), Y)
    monkeypatch.setattr(screening, "MOST_LEVELS", 4)
    with pytest.raises(ValueError, match="'branch' of X has 5 levels, and the limit is 4"):
        LogisticRegression().fit(FRAME, Y)


def test_selectors_pick_whole_columns_or_refuse():
    y = (FRAME["branch"] == "b0002") ^ (np.random.default_rng(0).random(1500) < 0.1)
    selector = SelectFromModel(LogisticRegression(), threshold=1).fit(FRAME, y)
    assert list(selector.get_feature_names_out()) == ["branch"]
    assert selector.transform(FRAME).shape == (1500, 1)
    coded = FRAME[["amount", "age", "owner"]].to_numpy(float)
    with pytest.raises(ValueError, match="RFE drops columns"):
        RFE(LogisticRegression(categorical_features=[1])).fit(coded, y)

    gappy = np.column_stack([coded[:, 1] / 100, np.where(y, np.nan, coded[:, 2]), coded[:, 2]])
    chosen = RFE(LogisticRegression(missing="indicator"), n_features_to_select=1).fit(gappy, y)
    assert chosen.support_.tolist() == [False, True, False]


DAYS = pd.date_range("2020-01-01", periods=3)
TENTHS = np.array([0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (DAYS, DAYS.date),
        (DAYS.tz_localize("UTC"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        (DAYS - DAYS[0], DAYS - DAYS[0]),
        (TENTHS, TENTHS.astype(np.float32)),
        (TENTHS.astype(np.float32), TENTHS),
        ([Decimal(one) for one in ("1.0", "2.5", "3")], [Decimal(f"{k:.2f}") for k in (1, 2.5, 3)]),
    ],
)
@pytest.mark.parametrize("convert", LIBRARIES)
def test_equal_values_of_another_type_are_the_same_level(fitted, new, convert):
    frame = pd.DataFrame({"g": pd.Series(fitted).take(np.arange(len(Y)) % 3)})
    model = LogisticRegression(categorical_features=["g"]).fit(frame, Y)
    found = model.decision_function(convert(pd.DataFrame({"g": new})))
    assert_allclose(found, model.intercept_ + model.coef_[0])


def test_bytes_in_place_of_text_are_that_text():
    model = LogisticRegression().fit(FRAME, Y)
    encoded = FRAME.assign(grade=FRAME["grade"].str.encode("ascii"))
    assert_array_equal(model.predict_proba(encoded), model.predict_proba(FRAME))


@pytest.mark.parametrize("getter", ["feature_importances_", lambda own: own.feature_importances_])
def test_rfe_is_refused_whatever_it_reads(getter):
    X = FRAME[["amount", "age"]].assign(code=np.arange(len(Y)) % 3).to_numpy()
    with pytest.raises(ValueError, match="RFE drops columns"):
        RFE(LogisticRegression(categorical_features=[2]), importance_getter=getter).fit(X, Y)


def test_a_count_is_refused_beside_weights_that_add_up_to_one():
    weights = np.full(len(Y), 1 / len(Y))
    with pytest.raises(ValueError, match="add up to only 1"):
        LogisticRegression(min_frequency=5).fit(FRAME, Y, weights)
    assert "grade[A]" in LogisticRegression(min_frequency=0.01).fit(FRAME, Y, weights).coef_names_


@pytest.mark.parametrize("blank", ["", "nan"])
def test_blank_text_is_a_gap_though_every_level_is_pooled(blank):
    notes = pd.Series([f"note {row % 100}" for row in range(len(Y))]).where(FRAME["age"] > 40)
    model = LogisticRegression(min_frequency=0.05).fit(pd.DataFrame({"note": notes}), Y)
    given, gap, rare = (model.predict_proba({"note": one}) for one in (blank, None, "note 1"))
    assert_array_equal(given, gap)
    assert not np.allclose(gap, rare)


@pytest.mark.filterwarnings("ignore:.*levels that differ only")
def test_a_later_batch_may_bring_a_third_spelling():
    model, y = OnlineLogisticRegression(), [0, 1, 0, 1]
    for titles in (["cook", "Cook", "nurse", "nurse"], [" COOK", "nurse", "cook", "Nurse"]):
        model.partial_fit(pd.DataFrame({"job": titles}), y, classes=[0, 1])
    assert set(model.coef_names_) == {"job[cook]", "job[Cook]", "job[ COOK]", "job[nurse]"}


@pytest.mark.parametrize(
    "later", [pd.to_datetime(["2021-01-05", "2021-02-05"]), pd.cut([20, 50], [0, 30, 100])]
)
def test_a_later_batch_of_another_sort_is_refused(later):
    model = OnlineLogisticRegression(categorical_features=["g"])
    model.partial_fit(pd.DataFrame({"g": ["01/05/2021", "02/05/2021"]}), [0, 1], classes=[0, 1])
    with pytest.raises(ValueError, match="another type"):
        model.partial_fit(pd.DataFrame({"g": later}), [0, 1])
