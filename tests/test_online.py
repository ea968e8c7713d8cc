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
