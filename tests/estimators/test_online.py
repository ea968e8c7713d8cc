import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification

from fastlogit import LogisticRegression, OnlineLogisticRegression
from reference import assert_same_model, make_data, objective


@pytest.mark.parametrize("seed", range(5))
def test_defaults_come_close_to_the_exact_coefficients(seed):
    X, y = make_classification(10000, 10, n_informative=10, n_redundant=0, random_state=101)
    online, exact = (
        OnlineLogisticRegression(random_state=seed).fit(X, y),
        LogisticRegression(penalty=None).fit(X, y),
    )
    assert_allclose(online.coef_, exact.coef_, atol=0.02)
    assert_allclose(online.intercept_, exact.intercept_, atol=0.02)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("penalty", "l1_ratio"), [("l2", 0), ("l1", 1), ("elasticnet", 0.5)])
def test_raw_columns_reach_the_same_objective(classes, penalty, l1_ratio):
    X, y = make_data(5000, 6, classes, density=0.5)
    X = X * [1, 1e4, 1e-4, 3e6, 1, 0] + [0, 0, 0, 1.7e9, 2000, 0]
    online = OnlineLogisticRegression(penalty, alpha=1e-3, l1_ratio=l1_ratio, random_state=0).fit(
        X, y
    )
    exact = LogisticRegression(C=0.2, l1_ratio=l1_ratio).fit(X, y)
    found, best = (objective(X, y, m.coef_, m.intercept_, 0.2, l1_ratio) for m in (online, exact))
    assert found / best - 1 < 1e-3
    if penalty != "l2":
        assert not online.coef_[:, 2].any()


@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array, np.asfortranarray])
def test_layouts_agree(layout):
    X, y = make_data(300, 8, 3, density=0.4)
    X[:, 2] += 5
    a, b = (
        OnlineLogisticRegression(max_iter=3, tol=None, random_state=0).fit(rows, y)
        for rows in (X, layout(X))
    )
    assert_same_model(a, b, 1e-10)


@pytest.mark.parametrize("size", [1, 250])
def test_one_pass_over_a_stream(size):
    X, y = make_data(4000, 5)
    X[:, 0] += 2000
    model = OnlineLogisticRegression(random_state=0)
    for first in range(0, 4000, size):
        model.partial_fit(X[first : first + size], y[first : first + size], classes=[0, 1])
    exact = LogisticRegression().fit(X, y)
    assert objective(X, y, model.coef_, model.intercept_) / exact.fit_report_.objective < 1.02
    assert model.t_ == 4001


def test_a_stored_model_resumes_exactly():
    X, y = make_data(300, 5, 3)
    model = OnlineLogisticRegression("elasticnet").partial_fit(X[:100], y[:100], classes=[0, 1, 2])
    resumed = pickle.loads(pickle.dumps(model))
    assert_array_equal(
        resumed.partial_fit(X[100:], y[100:]).coef_, model.partial_fit(X[100:], y[100:]).coef_
    )


def test_the_seed_decides_the_result():
    X, y = make_data()
    a, b, c = (OnlineLogisticRegression(random_state=seed).fit(X, y).coef_ for seed in (1, 1, 2))
    assert_array_equal(a, b)
    assert (a != c).any()


@pytest.mark.parametrize("intercept", [True, False])
def test_threads_do_not_change_a_bit(monkeypatch, intercept):
    X, y = make_data(20_000, 12, density=0.2)  # several batches, and some empty rows
    found = []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = OnlineLogisticRegression(fit_intercept=intercept, random_state=0)
        found.append(model.partial_fit(sp.csr_array(X), y, classes=[0, 1]).coef_)
    assert_array_equal(*found)
    exact = LogisticRegression(fit_intercept=intercept).fit(X, y)
    assert objective(X, y, model.coef_, model.intercept_) / exact.fit_report_.objective < 1.02


def test_empty_rows_leave_the_intercept_unpenalised():
    y = np.arange(3000) % 10 > 0
    model = OnlineLogisticRegression(alpha=10, random_state=0).fit(sp.csr_array((3000, 2)), y)
    assert model.intercept_[0] == pytest.approx(np.log(9), abs=0.02)


def test_a_bad_batch_changes_nothing():
    X, y = make_data()
    with pytest.raises(ValueError, match="classes must be passed"):
        OnlineLogisticRegression().partial_fit(X, y)
    model = OnlineLogisticRegression().partial_fit(X, y, classes=[0, 1])
    before = pickle.dumps(model)
    for batch, message in [
        ((X, y + 1), "not among the classes"),
        ((X * np.nan, y), "NaN"),
        ((X[:, :2], y), "features"),
        ((X, y, [0, 1, 2]), "before"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def stream(model, X, y, size, **options):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        model.partial_fit(X[rows], y[rows], classes=np.unique(y), **options)
    return model


def mean_loss(model, X, y):
    return objective(X, y, model.coef_, model.intercept_, np.inf) / len(y)


COLUMNS = {
    "plain": lambda X: X,
    "far from zero": lambda X: X * [1, 1e4, 1e-3] + [0, 1e9, 5],
    "small at first": lambda X: X * np.where(np.arange(len(X)) < 3, 1e-5, 1)[:, None],
    "rare": lambda X: sp.csr_array(X * (np.abs(X) > 1) + 1e-4 * (np.arange(len(X)) < 2)[:, None]),
}


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("form", COLUMNS)
def test_tiny_batches_do_no_lasting_harm(size, form):
    for seed in range(3):
        X, y = make_data(900, 3, 2 + seed % 2, seed=seed)
        X = COLUMNS[form](X)
        model = stream(OnlineLogisticRegression(None, random_state=0), X, y, size)
        best = LogisticRegression(penalty=None).fit(X, y)
        assert mean_loss(model, X, y) < mean_loss(best, X, y) + 0.02


def test_a_late_outlier_leaves_what_was_learnt():
    X, y = make_data(3000, 3)
    model = stream(OnlineLogisticRegression(random_state=0), X, y, 100)
    before, column = model.coef_.copy(), np.abs(model.coef_).argmax()
    model.partial_fit(1e6 * np.eye(3)[[column]] * np.sign(before), [1])
    assert_allclose(model.coef_, before, atol=0.01)


@pytest.mark.parametrize("class_weight", [None, {0: 2, 1: 1}])
def test_rows_without_weight_teach_nothing(class_weight):
    X, y = make_data(600, 4)
    kept = np.arange(600) % 3 > 0
    wild = np.where(kept[:, None], X, 1e6)
    a, b = (OnlineLogisticRegression(random_state=0, class_weight=class_weight) for _ in range(2))
    a.partial_fit(wild[:9], y[:9], classes=[0, 1], sample_weight=np.zeros(9))
    assert_same_model(
        a.partial_fit(wild, y, sample_weight=kept), b.partial_fit(X[kept], y[kept], [0, 1]), 1e-10
    )
    assert_same_model(a.partial_fit(wild, y, sample_weight=np.zeros(600)), b, 1e-10)
    assert a.t_ == b.t_ == 401
    assert_same_model(a.fit(wild, y, kept), b.fit(X[kept], y[kept]), 1e-10)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("penalty", [None, "l2", "l1"])
@pytest.mark.parametrize("size", [1, 10])
def test_learning_goes_on_from_assigned_coefficients(classes, penalty, size):
    X, y = make_data(2000, 4, classes)
    X = X * [1, 100, 0.01, 1] + [0, 0, 0, 50]
    start, online = (
        LogisticRegression(C=1e3).fit(X, y),
        OnlineLogisticRegression(penalty, alpha=1e-6),
    )
    online.coef_, online.intercept_, online.classes_ = start.coef_, start.intercept_, start.classes_
    kept = start.coef_.copy()
    for first in range(0, 100, size):
        online.partial_fit(X[first : first + size], y[first : first + size])
        assert mean_loss(online, X, y) < mean_loss(start, X, y) + 0.01
    assert (online.coef_ != kept).all()
    assert_array_equal(start.coef_, kept)


def test_coefficients_assigned_in_mid_stream_are_used():
    X, y = make_data(2000, 4)
    model = OnlineLogisticRegression(random_state=0).partial_fit(X + 9, y, classes=[0, 1])
    model.coef_[0, 1], model.intercept_ = 3, model.intercept_ - 20
    expected = np.c_[model.coef_, model.intercept_]
    model.partial_fit(X[:1] + 9, y[:1])
    assert_allclose(np.c_[model.coef_, model.intercept_], expected, atol=0.01)
    model.coef_ = np.ones((1, 5))
    with pytest.raises(ValueError, match="coef_"):
        model.partial_fit(X, y)


@pytest.mark.parametrize(("size", "shuffle"), [(1, True), (100, True), (900, False)])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_stream_sorted_by_label_is_announced(size, shuffle, classes):
    X, y = make_data(900, 3, classes)
    with pytest.warns(UserWarning, match="sorted by label"):
        stream(OnlineLogisticRegression(shuffle=shuffle), X[np.argsort(y)], np.sort(y), size)


def test_rare_events_are_not_taken_for_sorting():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((20_000, 2)), (rng.random(20_000) < 1e-3).astype(int)
    model = stream(OnlineLogisticRegression(random_state=0), X, y, 50)
    assert model.predict_proba(X)[:, 1].mean() < 0.005


def test_the_parameters_of_sgd_classifier():
    X, y = make_data()
    a, b = (
        OnlineLogisticRegression(random_state=0, **own)
        for own in ({}, {"loss": "log_loss", "n_jobs": -1})
    )
    assert_array_equal(a.fit(X, y).coef_, b.fit(X, y).coef_)
    with pytest.raises(ValueError, match="'log_loss'"):
        OnlineLogisticRegression(loss="hinge").fit(X, y)


@pytest.mark.parametrize("batch", [50, 1000, 60_000])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_half_life_weighs_rows_by_their_age(batch, form):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60_000, 3))
    slopes = np.where(np.arange(60_000)[:, None] < 54_000, [1, -0.5, 0.5], [0, 0.5, 0.5])
    y = (X * slopes).sum(axis=1) > rng.logistic(size=60_000)
    found = {}
    for half_life in (None, 1000, 6000):
        model = OnlineLogisticRegression(half_life=half_life, random_state=0)
        for first in range(0, 60_000, batch):
            model.partial_fit(
                form(X[first : first + batch]), y[first : first + batch], [False, True]
            )
        found[half_life] = model.coef_[0]
        assert model.t_ == 60_001
    assert found.pop(None)[0] > 0.6
    for half_life, coef in found.items():
        old = 0.5 ** (6000 / half_life)  # the weight of the rows before the change
        assert_allclose(coef, old * slopes[0] + (1 - old) * slopes[-1], atol=0.07)
