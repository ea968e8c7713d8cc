"""The folds of a search: shuffled by default, and with each group's rows together."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastlogit
from fastlogit import LogisticRegression, LogisticRegressionCV
from fastlogit._estimators import folds as folds_module
from reference import make_data

X, y = make_data()
GROUPS = np.random.default_rng(0).integers(23, size=len(y))
TABLE = pd.DataFrame(X).add_prefix("x").assign(site=[f"site {g}" for g in GROUPS], y=y)


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


def scores(**options):
    return LogisticRegressionCV(Cs=2, **options).fit(X, y).scores_


def validation_rows(labels, groups, **options):
    """The rows of each validation fold, as a scorer sees them."""
    folds = []

    def record(model, rows, labels):
        folds.append(rows[:, 0].astype(int))
        return 0.0

    numbered = np.arange(len(labels), dtype=float)[:, None]
    LogisticRegressionCV(Cs=[1], scoring=record, **options).fit(numbered, labels, groups=groups)
    return folds


@pytest.mark.parametrize(("given", "seed"), [(None, 0), (7, 7), (np.random.RandomState(7), 7)])
def test_the_default_folds_are_shuffled(given, seed):
    expected = scores(cv=StratifiedKFold(5, shuffle=True, random_state=seed))
    assert_array_equal(scores(random_state=given), expected)


def test_an_integer_keeps_the_rows_order():
    assert_array_equal(scores(cv=5, random_state=7), scores(cv=StratifiedKFold(5)))


def test_rows_in_date_order_are_tuned_as_well_as_shuffled_ones():
    """Each week has an effect of its own, which folds in date order could never confirm."""
    rng = np.random.default_rng(0)
    week = np.arange(4000) // 100
    rows = pd.DataFrame({"week": pd.Categorical(week)})
    events = rng.normal(0, 2, 40)[week] + rng.logistic(size=4000) > 0

    def loss(model):
        return log_loss(events[1::2], model.fit(rows[::2], events[::2]).predict_proba(rows[1::2]))

    untuned = loss(LogisticRegression())
    assert loss(LogisticRegressionCV()) < 1.01 * untuned
    assert loss(LogisticRegressionCV(cv=5)) > 1.1 * untuned


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("count", [2, 4, 23, 200])
def test_the_default_folds_keep_groups_whole(count):
    groups = np.random.default_rng(0).permutation(len(y)) % count
    folds = validation_rows(y, groups)
    assert len(folds) == min(count, 5)
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(len(y)))
    assert sum(len(set(groups[rows])) for rows in folds) == count


def test_grouped_folds_share_the_rare_class_and_the_rows():
    sizes = np.random.default_rng(0).integers(1, 20, 100)
    groups = np.repeat(np.arange(100), sizes)
    labels = np.isin(np.arange(len(groups)), sizes.cumsum()[:50:5] - 1)  # one row of ten groups
    seen = set()
    for seed in range(5):
        folds = validation_rows(labels, groups, random_state=seed)
        assert [labels[rows].sum() for rows in folds] == [2] * 5
        assert np.ptp([len(rows) for rows in folds]) < 2 * sizes.max()
        seen.add(tuple(folds[0]))
    assert len(seen) == 5


def test_the_default_folds_read_the_groups_once(monkeypatch):
    reads, read = [], folds_module._group_codes
    monkeypatch.setattr(
        folds_module, "_group_codes", lambda *given: reads.append(1) or read(*given)
    )
    LogisticRegressionCV(Cs=2).fit(X, y, groups=GROUPS)
    assert len(reads) == 1


def test_groups_stop_repeated_rows_from_rewarding_overfitting():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(60), 4)
    noise, labels = rng.standard_normal((60, 50))[people], people % 2
    assert LogisticRegressionCV().fit(noise, labels).C_ > 100
    assert LogisticRegressionCV().fit(noise, labels, groups=people).C_ < 0.1


@pytest.mark.usefixtures("routing")
def test_groups_reach_a_given_splitter():
    found = LogisticRegressionCV(Cs=2, cv=GroupKFold(3)).fit(X, y, groups=GROUPS)
    assert_array_equal(found.scores_, scores(cv=list(GroupKFold(3).split(X, y, GROUPS))))


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
@pytest.mark.parametrize("holder", [pd.DataFrame, pl.from_pandas, pa.table])
def test_groups_may_name_a_column(holder, cv, tmp_path):
    features = TABLE.drop(columns=["site", "y"])
    expected = LogisticRegressionCV(Cs=2, cv=cv).fit(features, y, groups=list(TABLE["site"]))
    model = LogisticRegressionCV(Cs=2, cv=cv).fit(holder(TABLE), "y", groups="site")
    assert_array_equal(model.scores_, expected.scores_)
    assert list(model.feature_names_in_) == list(features)
    model.save(tmp_path / "model.json")
    for own in (model, fastlogit.load(tmp_path / "model.json")):
        for rows in (TABLE, features, TABLE.assign(site="new")):
            assert_array_equal(own.predict_proba(holder(rows)), expected.predict_proba(features))
    assert model.score(holder(TABLE), "y") == expected.score(features, y)


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_routed_groups_pass_through_other_estimators(cv):
    search = LogisticRegressionCV(Cs=2, cv=cv)
    train = next(GroupKFold(2).split(X, y, GROUPS))[0]
    expected = sklearn.clone(search).fit(X[train], y[train], groups=GROUPS[train])
    with sklearn.config_context(enable_metadata_routing=True):
        nested = cross_validate(
            make_pipeline(FunctionTransformer(), search),
            X,
            y,
            cv=GroupKFold(2),
            scoring="accuracy",
            params={"groups": GROUPS},
            return_estimator=True,
        )
    assert_array_equal(nested["estimator"][0][-1].scores_, expected.scores_)


@pytest.mark.parametrize("cv", [3, [(range(100), range(100, 200))]])
def test_folds_that_would_ignore_groups_are_refused(cv):
    with pytest.raises(ValueError, match="ignore groups"):
        LogisticRegressionCV(cv=cv).fit(X, y, groups=GROUPS)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("ward", "groups names 'ward'"),
        (GROUPS[1:], "groups has 199"),
        (X, "one label for each row"),
        (3, "one label for each row"),
        (np.zeros(200), "only one label"),
        (np.where(GROUPS, GROUPS, np.nan), "missing"),
        (["a", "b", "c", np.nan] * 50, "missing"),
        (pd.array([1, 2, 3, None] * 50), "missing"),
        (np.array(["2020", "2021", "2022", "NaT"] * 50, "M8[ns]"), "missing"),
        (pa.chunked_array([pa.array(["a", "b", "c", None] * 50).dictionary_encode()]), "missing"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionCV().fit(TABLE, "y", groups=groups)


def test_other_metadata_needs_routing():
    with pytest.raises(ValueError, match=r"enable_metadata_routing.*\['sites'\]"):
        LogisticRegressionCV().fit(X, y, groups=GROUPS, sites=GROUPS)
