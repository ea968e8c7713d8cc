"""What must hold on any data, above all where a sampled Hessian is weakest."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression
from reference import gap, objective, violation

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

COLUMNS = {
    "normal": lambda rng, n, last: rng.standard_normal(n),
    "heavy tail": lambda rng, n, last: rng.standard_t(1.5, n),
    "skewed": lambda rng, n, last: np.exp(2 * rng.standard_normal(n)),
    "rare flag": lambda rng, n, last: (rng.random(n) < 4 / n) * 1.0,
    "constant": lambda rng, n, last: np.full(n, rng.integers(3) * 2.5),
    "twin": lambda rng, n, last: last,
    "correlated": lambda rng, n, last: last + 0.05 * last.std() * rng.standard_normal(n),
    "far from zero": lambda rng, n, last: 1e6 + 10 * rng.standard_normal(n),
    "small units": lambda rng, n, last: 1e-3 * rng.standard_normal(n),
}
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csc_array]


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    options: dict
    rng: np.random.Generator

    def fit(self, X=None, y=None, weights=None, **more):
        model = LogisticRegression(**self.options, **more)
        return model.fit(self.X if X is None else X, self.y if y is None else y, weights)

    def value(self, model, weights=1.0):
        return objective(
            self.X, self.y, model.coef_, model.intercept_, model.C, model.l1_ratio, weights
        )


@st.composite
def cases(draw, kinds=tuple(COLUMNS), penalised=True):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, classes = (
        draw(st.sampled_from([40, 500, 20_000] if penalised else [500, 20_000])),
        draw(st.sampled_from([2, 2, 3])),
    )
    columns = [rng.standard_normal(rows)]
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=14)):
        columns.append(COLUMNS[kind](rng, rows, columns[-1]))
    X = np.column_stack(columns)
    bounded = np.tanh((X - np.median(X, axis=0)) / (X.std(axis=0) + 1e-9))
    y = (
        bounded @ rng.standard_normal((X.shape[1], classes)) + rng.gumbel(size=(rows, classes))
    ).argmax(axis=1)
    y[:classes] = range(classes)
    if draw(st.booleans()):
        X, y = X[np.argsort(y)], np.sort(y)
    solver, l1_ratio = draw(
        st.sampled_from(
            [("auto", 0), ("lbfgs", 0), ("newton", 0), ("cd", 0), ("auto", 0.5), ("auto", 1)]
        )
    )
    C = draw(st.sampled_from([1e-3, 1.0, 1e3])) if penalised else np.inf
    return Case(X, y, {"solver": solver, "l1_ratio": l1_ratio, "C": C}, rng)


@seeded
@given(cases(), st.sampled_from(LAYOUTS))
def test_the_fit_is_the_optimum(case, layout):
    model, tight = case.fit(layout(case.X)), case.fit(layout(case.X), tol=1e-10)
    assert violation(tight, case.X, case.y) < 1e-8
    assert case.value(model) / case.value(tight) - 1 < 1e-7
    if model.l1_ratio == 0:
        assert gap(model, case.X, case.y, model.C) < 1e-7


@seeded
@given(cases())
def test_weights_are_repeated_rows(case):
    times = case.rng.integers(0, 4, len(case.y))
    times[np.unique(case.y, return_index=True)[1]] = 1
    repeated = case.fit(case.X.repeat(times, axis=0), case.y.repeat(times))
    assert_allclose(
        case.value(case.fit(weights=times), times), case.value(repeated, times), rtol=1e-7
    )


@seeded
@given(cases(), st.sampled_from(LAYOUTS))
def test_row_order_and_layout_change_nothing(case, layout):
    order = case.rng.permutation(len(case.y))
    assert_allclose(
        case.value(case.fit(layout(case.X[order]), case.y[order])),
        case.value(case.fit()),
        rtol=1e-7,
    )


@seeded
@given(cases(("normal", "constant", "twin", "correlated", "small units"), penalised=False))
def test_units_do_not_change_unpenalised_predictions(case):
    columns = case.X.shape[1]
    moved = (
        case.X + case.rng.integers(0, 2, columns) * 1e3 * case.X.std(axis=0)
    ) * 10.0 ** case.rng.integers(-8, 9, columns)
    assert_allclose(
        case.fit(moved, tol=1e-7).predict_proba(moved),
        case.fit(tol=1e-7).predict_proba(case.X),
        atol=1e-5,
    )


@seeded
@given(cases(), st.sampled_from(LAYOUTS), st.integers(2, 5), st.sampled_from([1, 6]))
def test_threads_do_not_change_a_bit(case, layout, threads, copies):
    X, y = layout(np.tile(case.X, (copies, 1))), np.tile(case.y, copies)
    one, many = case.fit(X, y, n_jobs=1), case.fit(X, y, n_jobs=threads)
    assert_array_equal(one.coef_, many.coef_)
    assert_array_equal(one.predict_proba(X), many.predict_proba(X))
