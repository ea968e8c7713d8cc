import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    OnlineLogisticRegression,
    logistic_path,
)
from fastlogit._data.table.rules import TableRules
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.settings import Settings
from fastlogit._fit.training import EstimatorData
from reference import assert_same_model, make_data

X, y = make_data(80, 8, 3, density=0.4)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5, "standardize": True}])
def test_every_format(kind, form, options):
    given = getattr(sp, f"{form}_{kind}")(X)
    model, expected = (
        LogisticRegression(**options).fit(given, y),
        LogisticRegression(**options).fit(X, y),
    )
    assert_same_model(model, expected)
    assert_allclose(model.predict_proba(given), expected.predict_proba(X), atol=1e-8)


def untidy(form, index_type, dtype, duplicates):
    tidy = form(np.round(X * 8).astype(dtype))
    lines = np.repeat(np.arange(len(tidy.indptr) - 1), np.diff(tidy.indptr))
    copies = 2 if duplicates else 1
    order = np.lexsort((np.random.default_rng(0).random(copies * tidy.nnz), np.tile(lines, copies)))
    tidy.data = np.tile(tidy.data, copies)[order]
    tidy.indices, tidy.indptr = (
        np.tile(tidy.indices, copies)[order].astype(index_type),
        (copies * tidy.indptr).astype(index_type),
    )
    for array in (tidy.data, tidy.indices, tidy.indptr):
        array.flags.writeable = False
    return tidy


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize("duplicates", [False, True])
def test_untidy_read_only_entries(form, index_type, dtype, duplicates):
    given = untidy(form, index_type, dtype, duplicates)
    indices = given.indices.copy()
    for options in ({}, {"l1_ratio": 1}, {"standardize": True}):
        assert_same_model(
            LogisticRegression(**options).fit(given, y),
            LogisticRegression(**options).fit(given.toarray(), y),
        )
    assert_array_equal(given.indices, indices)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("array", "at", "value"),
    [
        ("indices", 3, 10**6),
        ("indices", 0, -1),
        ("indptr", 2, 10**6),
        ("indptr", -1, 10**6),
        ("indptr", 0, -5),
    ],
)
def test_a_corrupt_structure_is_refused(form, array, at, value):
    given = form(X)
    getattr(given, array)[at] = value
    with pytest.raises(ValueError, match="corrupt"):
        LogisticRegression().fit(given, y)
    with pytest.raises(ValueError, match="corrupt"):
        LogisticRegression().fit(X, y).predict(given)


def test_corrupt_coordinates_are_refused():
    given = sp.coo_array(X)
    given.row[0] = 10**6
    with pytest.raises(ValueError, match="exceeds"):
        LogisticRegression().fit(given, y)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_empty_columns_cost_no_solver_state(l1_ratio):
    narrow, labels = make_data(200, 30, 10, density=0.2)
    used = np.arange(30) * 1000
    wide = sp.lil_array((200, 32_768))
    wide[:, used] = narrow
    fit = Formulation.of(
        EstimatorData(wide, labels, None, None, None, TableRules(), 1), Settings(), [1.0], l1_ratio
    )
    assert fit.scaling.width == 31
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-10).fit(wide, labels)
    assert_allclose(
        model.predict_proba(wide),
        LogisticRegression(l1_ratio=l1_ratio, tol=1e-10).fit(narrow, labels).predict_proba(narrow),
        atol=1e-8,
    )
    assert not np.delete(model.coef_, used, axis=1).any()


def hashed(narrow, columns=1 << 22):
    used = np.arange(1, narrow.shape[1] + 1) * 100_003
    rows = sp.csr_array(narrow)
    return sp.csr_array((rows.data, used[rows.indices], rows.indptr), (len(narrow), columns)), used


FITS = {
    "fit": lambda X, y: LogisticRegression().fit(X, y),
    "csc": lambda X, y: LogisticRegression(l1_ratio=1).fit(X.tocsc(), y),
    "chunks": lambda X, y: LogisticRegression().fit_chunks(
        lambda: [(X[:3], y[:3]), (X[3:], y[3:])]
    ),
    "online": lambda X, y: (
        OnlineLogisticRegression(random_state=0)
        .partial_fit(X[:3], y[:3], classes=[0, 1])
        .partial_fit(X[3:], y[3:])
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_hashed_features_cost_little_more_than_their_coefficients(name):
    narrow, labels = make_data(200, 30, density=0.2)
    wide, used = hashed(narrow)
    expected = FITS[name](sp.csr_array(narrow), labels)
    tracemalloc.start()
    model = FITS[name](wide, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * wide.shape[1]
    assert_allclose(model.coef_[:, used], expected.coef_, atol=1e-7)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(expected.coef_)
    assert_allclose(model.predict_proba(wide), expected.predict_proba(narrow), atol=1e-7)


def test_options_go_by_position_among_all_hashed_columns():
    narrow, labels = make_data(200, 3)
    wide, used = hashed(narrow, 400_000)
    options = [
        {"penalty_factor": {at[0]: 0}, "bounds": {at[1]: (0.7, 1), **empty}}
        for at, empty in ((used, {7: (2, 3)}), (range(3), {}))
    ]
    for fit in (
        lambda X, **own: LogisticRegression(**own).fit(X, labels).coef_,
        lambda X, **own: LogisticRegressionCV(Cs=2, **own).fit(X, labels).coefs_paths_[..., :-1],
        lambda X, **own: logistic_path(X, labels, Cs=3, **own).coefs,
    ):
        found = fit(wide, **options[0])
        assert_allclose(found[..., used], fit(narrow, **options[1]), atol=1e-7)
        assert (found[..., 7] == 2).all()
    wide.data[1] = np.nan
    with pytest.raises(ValueError, match=f"NaN.*column {used[1]}"):
        LogisticRegression().fit(wide, labels)


def test_no_entries_at_all():
    model = LogisticRegression().fit(sp.csr_array((80, 4)), y)
    assert_allclose(model.predict_proba(sp.csr_array((1, 4)))[0], np.bincount(y) / 80)


def test_nan_is_named():
    given = sp.csr_array(X)
    given.data[5] = np.nan
    with pytest.raises(ValueError, match=f"NaN.*column {given.indices[5]}"):
        LogisticRegression().fit(given, y)


def test_sparsify_and_densify():
    model = LogisticRegression(C=0.2, l1_ratio=1).fit(X, y)
    coef, expected = model.coef_, model.predict_proba(X)
    assert model.sparsify().coef_.nnz == np.count_nonzero(coef) < coef.size
    assert_array_equal(model.predict_proba(X), expected)
    assert_array_equal(model.densify().coef_, coef)
