"""Errors name what the user passed."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from fastlogit import LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression, log_loss
from fastlogit._data.design import Design

X, y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 0, 1])


def test_integers_too_large_for_a_float():
    rows = [[1, 2], [3, -(10**400)], [5, 6], [7, 8]]
    with pytest.raises(ValueError, match="Column 1 of X has a number that is too large"):
        LogisticRegression().fit(rows, y)
    with pytest.raises(ValueError, match="Column 'b' of X has a number that is too large"):
        LogisticRegression().fit(pd.DataFrame(rows, columns=["a", "b"], dtype=object), y)
    with pytest.raises(ValueError, match=r"sample_weight .* too large"):
        LogisticRegression().fit(X, y, [1, 1, 1, 10**400])
    with pytest.raises(ValueError, match="'C' parameter is too large"):
        LogisticRegression(C=10**400).fit(X, y)


def test_too_many_classes_before_the_rows_are_counted():
    with pytest.raises(ValueError, match=r"y has 10001 classes\. Is it an id"):
        OnlineLogisticRegression().partial_fit(X, y, classes=np.arange(10_001))
    chunks = [(np.ones((6000, 1)), np.arange(6000) + first) for first in (0, 6000)]
    with pytest.raises(ValueError, match=r"y has 12000 classes\. Is it an id"):
        LogisticRegression().fit_chunks(lambda: chunks)


@pytest.mark.parametrize("name", ["Cs", "alphas"])
def test_a_grid_of_no_values(name):
    with pytest.raises(ValueError, match=f"The '{name}' parameter"):
        LogisticRegressionCV(**{name: 0}).fit(X, y)


def test_more_intercepts_than_rows_of_coef():
    with pytest.raises(ValueError, match=r"intercept has shape \(2,\), but coef has 1 row"):
        log_loss([1, 1], X, y, intercept=[1, 2])


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_many_large_sparse_columns_are_checked_together(layout, monkeypatch):
    X = sp.random_array((300, 500), density=0.05, format=layout, random_state=0)
    y = np.arange(300) % 2
    plain = LogisticRegression().fit(X, y)
    with monkeypatch.context() as patched:
        patched.delattr(Design, "column")
        large = LogisticRegression(C=1e-40).fit(X * 1e20, y)
    np.testing.assert_allclose(large.coef_ * 1e20, plain.coef_, atol=1e-3)
    X.data[7] = 1e20
    with pytest.raises(ValueError, match=r"has an entry of size 1e\+20"):
        LogisticRegression().fit(X, y)
