"""Text starts with dual ascent. Its fits are judged by the conditions for an optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax

from fastlogit import LogisticRegression, logistic_path
from fastlogit._fit.strategy import forcing
from search.problems import documents


def corpus(classes=2):
    rng = np.random.default_rng(classes)
    X = documents(np.random.default_rng(1), 5000, 4000, 10)
    X = sp.csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None])
    scores = X @ rng.normal(0, 3, (4000, classes)) + rng.gumbel(size=(5000, classes))
    return X, scores.argmax(axis=1)


def worst_slope(X, y, coef, intercept, C, l1_ratio, weights=1.0, offset=0.0):
    scores = X @ np.atleast_2d(coef).T + intercept + offset
    outputs = scores.shape[1]
    if outputs == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    residuals = (softmax(scores, axis=1) - np.eye(scores.shape[1])[y]).T[-outputs:] * C * weights
    slope = residuals @ X + (1 - l1_ratio) * coef
    left = np.where(coef == 0, np.abs(slope) - l1_ratio, np.abs(slope + l1_ratio * np.sign(coef)))
    return max(left.max(), np.abs(residuals.sum(axis=1)).max())


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_text_takes_it_by_default_and_reaches_the_optimum(classes, l1_ratio, layout):
    X, y = corpus(classes)
    rng = np.random.default_rng(0)
    weights = rng.choice([0, 0.5, 2], len(y))
    offset = rng.normal(0, 0.3, (len(y), 1 if classes == 2 else classes))
    given = X.asformat(layout), y, weights
    model = LogisticRegression(C=3, l1_ratio=l1_ratio, tol=1e-7)
    with forcing(dual_start="off"):
        without = model.fit(*given, offset=offset.squeeze()).fit_report_
    report = model.fit(*given, offset=offset.squeeze()).fit_report_
    assert worst_slope(X, y, model.coef_, model.intercept_, 3, l1_ratio, weights, offset) < 1e-4
    assert (
        report.history[1] / report.objective - 1 < 0.01 < without.history[1] / without.objective - 1
    )
    assert report.history[0] == pytest.approx(without.history[0], 1e-12)
    assert len(report.history) == report.n_iter + 1


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_each_point_of_a_path_is_optimal(l1_ratio):
    X, y = corpus()
    path = logistic_path(X, y, Cs=[0.01, 1, 4, 4.1, 50], l1_ratio=l1_ratio, tol=1e-9)
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert worst_slope(X, y, coef, intercept, C, l1_ratio) < 1e-4
    with forcing(dual_start="off"):
        without = logistic_path(X, y, Cs=path.Cs, l1_ratio=l1_ratio, tol=1e-9)
    assert path.n_iter[2] < without.n_iter[2]


def test_its_work_counts_as_one_iteration_and_the_threads_change_nothing(capsys):
    X, y = corpus()
    one, two = (LogisticRegression(C=3, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert 1 <= one.n_iter_[0] <= 3
    np.testing.assert_array_equal(one.coef_, two.coef_)
    limited = LogisticRegression(C=3, max_iter=int(one.n_iter_[0]), verbose=2).fit(X, y)
    np.testing.assert_array_equal(limited.coef_, one.coef_)
    assert len(capsys.readouterr().out.splitlines()) == one.n_iter_[0]


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_near_the_optimum_is_kept(l1_ratio):
    X, y = corpus()
    model = LogisticRegression(C=3, l1_ratio=l1_ratio, warm_start=True)
    before = model.fit(X, y).fit_report_
    after = model.fit(X, y).fit_report_
    assert after.n_iter == 0
    assert after.objective <= before.objective * (1 + 1e-12)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("size", [1e4, 1e14])
def test_an_outlier_in_a_rare_column_does_no_harm(classes, size):
    X, y = corpus(classes)
    X.data[np.flatnonzero(X.indices == 3000)[0]] = size
    with forcing(dual_start="off"):
        without = LogisticRegression(C=3).fit(X, y).fit_report_
    with forcing(dual_start="on"):
        report = LogisticRegression(C=3).fit(X, y).fit_report_
    assert report.objective == pytest.approx(without.objective, 1e-6)
    assert report.history[1] <= report.history[0]
