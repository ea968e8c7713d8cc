import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from fastlogit import LogisticRegression, SeparationWarning
from reference import assert_same_model, gap, make_data, newton, objective, violation


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton", "cd", "gd"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("C", [1e-3, 1.0, np.inf])
def test_every_solver_finds_the_optimum(solver, classes, intercept, C):
    X, y = make_data(300, 6, classes)
    model = LogisticRegression(C=C, solver=solver, fit_intercept=intercept).fit(X, y)
    coef, bias = newton(X, y, C, intercept=intercept)
    tolerance = 1e-3 if solver == "gd" else 1e-8
    assert_allclose(model.coef_, coef, atol=tolerance)
    assert_allclose(model.intercept_, bias, atol=tolerance)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_iris])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("C", [1e-4, 1, 1e4])
def test_raw_tables(load, l1_ratio, C):
    X, y = load(return_X_y=True)
    assert violation(LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y), X, y) < 1e-8


@pytest.mark.parametrize(
    ("rows", "columns", "classes"),
    [
        (150_000, 12, 2),
        (60_000, 20, 3),
        (4000, 300, 2),
        (3000, 60, 12),
        (150, 900, 2),
        (3000, 900, 2),
    ],
)
def test_larger_problems_meet_the_tolerance(rows, columns, classes):
    X, y = make_data(rows, columns, classes)
    X = X * np.logspace(-1, 2, columns) + 3
    assert gap(LogisticRegression().fit(X, y), X, y) < 1e-7


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "C", "density"),
    [
        (100_000, 15, 2, 1e-3, 1),  # a sampled Gram matrix
        (3000, 300, 3, 0.05, 1),  # working sets
        (100, 4000, 2, 0.5, 1),  # gathered columns
        (90, 2500, 3, 0.5, 1),
        (60, 2000, 2, 100, 1),  # too many for that
        (2000, 3000, 2, 3, 0.005),  # sparse columns
        (1500, 1500, 4, 3, 0.01),
        (8000, 300, 2, 1, 0.01),  # rare columns, which start on secant updates
        (8000, 150, 3, 1, 0.01),
    ],
)
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_l1_meets_the_kkt_conditions(rows, columns, classes, C, density, l1_ratio):
    X, y = make_data(rows, columns, classes, density=density)
    given = sp.csr_array(X) if density < 1 else X
    tight = LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-9).fit(given, y)
    assert violation(tight, X, y) < 1e-8
    assert (tight.coef_ == 0).any() or rows > 10_000
    model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(given, y)
    found, best = (objective(X, y, m.coef_, m.intercept_, C, l1_ratio) for m in (model, tight))
    assert found / best - 1 < 1e-7
    assert model.fit_report_.objective == pytest.approx(C * found, rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"solver": "gd"}, {"multi_class": "ovr"}])
def test_report(options):
    X, y = make_data(classes=3)
    model = LogisticRegression(C=0.5, **options).fit(X, y)
    report = model.fit_report_
    assert report.converged
    assert report.gap <= 1e-8
    assert len(report.history) == report.n_iter + 1 == model.n_iter_[0] + 1
    assert report.n_passes > report.n_iter
    assert (np.diff(report.history) <= 1e-12 * report.objective).all()
    assert report.history[-1] == pytest.approx(report.objective, rel=1e-8)
    if "multi_class" not in options:
        assert report.loss == pytest.approx(objective(X, y, model.coef_, model.intercept_, np.inf))
        assert report.objective == pytest.approx(
            0.5 * objective(X, y, model.coef_, model.intercept_, 0.5, model.l1_ratio)
        )


@pytest.mark.parametrize("solver", ["lbfgs", "newton", "cd", "gd"])
def test_running_out_of_iterations_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = LogisticRegression(max_iter=1, solver=solver).fit(*make_data())
    assert not model.fit_report_.converged


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"solver": "lbfgs"}])
@pytest.mark.parametrize("shape", [(200, 5), (20_000, 60), (100, 2000)])
def test_zero_tolerance_ends_quietly(options, shape):
    assert LogisticRegression(tol=0, **options).fit(*make_data(*shape)).fit_report_.converged


def test_penalty_spellings_agree():
    X, y = make_data()
    for old, new in [
        ({"penalty": None}, {"C": np.inf}),
        ({"penalty": "l1", "solver": "saga"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "solver": "newton-cg"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.4}, {"l1_ratio": 0.4}),
    ]:
        assert_same_model(
            LogisticRegression(**old).fit(X, y), LogisticRegression(**new).fit(X, y), 0
        )


@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.7}, {"solver": "liblinear"}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_standardize_is_a_scaler_pipeline(options, layout):
    X, y = make_data(classes=3, density=0.6)
    X = X * [1e-3, 1, 50, 1e4, 0] + [0, 1e6, 0, 0, 7]
    weights = np.random.default_rng(0).random(len(y))
    scaled = StandardScaler().fit_transform(X, sample_weight=weights)
    expected = LogisticRegression(C=0.1, **options).fit(scaled, y, weights).predict_proba(scaled)
    model = LogisticRegression(C=0.1, standardize=True, **options).fit(layout(X), y, weights)
    assert_allclose(model.predict_proba(X), expected, atol=1e-7)


def test_one_vs_rest_is_separate_fits():
    X, y = make_data(classes=3)
    model = LogisticRegression(multi_class="ovr").fit(X, y)
    assert_allclose(
        model.coef_, np.vstack([newton(X, (y == k) * 1)[0] for k in range(3)]), atol=1e-8
    )
    chances = expit(model.decision_function(X))
    assert_allclose(model.predict_proba(X), chances / chances.sum(axis=1, keepdims=True))
    assert np.isfinite(model.predict_log_proba(1e4 * X)).all()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_a_scaled_intercept(l1_ratio):
    X, y = make_data()
    model = LogisticRegression(
        C=0.1, l1_ratio=l1_ratio, solver="liblinear", intercept_scaling=3
    ).fit(X + 2, y)
    with_column = np.column_stack([X + 2, np.full(len(y), 3)])
    model.coef_, model.intercept_ = np.column_stack([model.coef_, model.intercept_ / 3]), 0
    assert violation(model, with_column, y, free_intercept=False) < 1e-9


def test_threshold():
    X, y = make_data()
    model = LogisticRegression().fit(X, np.array(["no", "yes"])[y])
    assert_array_equal(model.predict(X, threshold=0.3) == "yes", model.predict_proba(X)[:, 1] > 0.3)
    with pytest.raises(ValueError, match="threshold"):
        model.predict(X, threshold=30)
    with pytest.raises(ValueError, match="two classes"):
        LogisticRegression().fit(*make_data(classes=3)).predict(X, threshold=0.3)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_warm_start_resumes(l1_ratio):
    X, y = make_data(classes=3)
    model = LogisticRegression(warm_start=True, l1_ratio=l1_ratio).fit(X * 10 + 1e5, y)
    assert model.fit(X * 10 + 1e5, y).n_iter_[0] == 0


@pytest.mark.parametrize("rows", [300, 100_000])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_separating_flag_is_named(rows, layout):
    X, y = make_data(rows, 12)
    X[:, 2] = (y == 1) & (np.arange(rows) < 40)
    with pytest.warns(SeparationWarning, match="by column 2,"):
        model = LogisticRegression(penalty=None).fit(layout(X), y)
    rest = X[:, 2] == 0
    limits = newton(np.delete(X[rest], 2, axis=1), y[rest], np.inf)[0]
    assert_allclose(np.delete(model.coef_, 2, axis=1), limits, atol=1e-6)
    assert model.n_iter_[0] < 100


def test_one_separable_class_of_three():
    with pytest.warns(SeparationWarning):
        model = LogisticRegression(penalty=None).fit(*load_iris(return_X_y=True))
    assert model.fit_report_.loss == pytest.approx(5.949273, rel=1e-6)  # of the other two alone


@pytest.mark.parametrize("extra", ["every dummy", "a sum rounded to float32"])
def test_separation_beside_collinear_columns(extra):
    X, y = make_data(600, 4)
    level = np.where(np.arange(600) < 15, 0, 1 + np.arange(600) % 3)
    y[level == 0] = 1
    more = (
        np.eye(4)[level]
        if extra == "every dummy"
        else np.c_[level == 0, X.sum(axis=1).astype(np.float32)]
    )
    with pytest.warns(SeparationWarning, match="by column 4,"):
        LogisticRegression(penalty=None).fit(np.hstack([X, more]), y)
