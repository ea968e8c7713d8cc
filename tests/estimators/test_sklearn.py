"""At home among scikit-learn's tools."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastlogit import LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression, plot
from reference import make_data

X, y = make_data(300, 6)
ESTIMATORS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=0.5, standardize=True),
    LogisticRegressionCV(),
    OnlineLogisticRegression(),
]


def excused(estimator):
    """As for SGDClassifier: one long step is not several short ones."""
    checks = (
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    )
    return dict.fromkeys(
        checks if isinstance(estimator, OnlineLogisticRegression) else (), "stochastic"
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names(estimator):
    """scikit-learn's own check of them demands a refusal of reordered columns, which we match."""
    frame = pd.DataFrame(X).add_prefix("col_")
    model = sklearn.clone(estimator).fit(frame, y)
    assert_array_equal(model.feature_names_in_, frame.columns.to_numpy(object), strict=True)
    reordered = frame.iloc[:, ::-1].assign(spare=1)
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert_array_equal(getattr(model, name)(reordered), getattr(model, name)(frame))
    assert model.score(reordered, y) == model.score(frame, y)
    for other in (frame.iloc[:, 1:], frame.add_prefix("other_")):
        with pytest.raises(ValueError, match="lacks the fit's column 'col_0'"):
            model.predict(other)
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        model.predict(X)
    with pytest.warns(UserWarning, match="X has feature names, but"):
        model.fit(X, y).predict(frame)


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_every_parameter_is_accepted(name):
    assert (
        getattr(linear_model, name)().get_params().keys() <= globals()[name]().get_params().keys()
    )


@pytest.mark.filterwarnings("ignore:.*(deprecated|penalty=None)")
@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (1, 1), (0, np.inf)])
def test_alpha_is_the_inverse_of_C(alpha, C):
    stock = linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(LogisticRegression(alpha=alpha).fit(X, y).coef_, stock.coef_, atol=1e-6)


def test_parameters_copied_from_scikit_learn():
    expected = LogisticRegression(C=0.5).fit(X, y).coef_
    for copied in ({"C": "deprecated", "alpha": 2}, {"C": 0.5, "alpha": 1.0}):
        assert_array_equal(LogisticRegression(**copied).fit(X, y).coef_, expected)
    for copied in ({"Cs": "deprecated", "alphas": [2]}, {"Cs": [0.5], "alphas": 10}):
        assert LogisticRegressionCV(**copied).fit(X, y).C_ == 0.5


# What get_params() gives in scikit-learn 1.6 to 1.10 for a parameter that was not set.
PLACEHOLDERS = [
    (LogisticRegression, "deprecated", "C dual intercept_scaling multi_class penalty"),
    (LogisticRegressionCV, "deprecated", "Cs dual intercept_scaling multi_class penalty"),
    (LogisticRegressionCV, "deprecated", "use_legacy_attributes"),
    (LogisticRegressionCV, "warn", "l1_ratios scoring use_legacy_attributes"),
]


@pytest.mark.parametrize("solver", ["auto", "liblinear"])
@pytest.mark.parametrize(("kind", "placeholder", "names"), PLACEHOLDERS)
def test_a_placeholder_means_the_default(kind, placeholder, names, solver):
    expected = kind(solver=solver).fit(X, y)
    found = kind(solver=solver, **dict.fromkeys(names.split(), placeholder)).fit(X, y)
    assert_array_equal(found.coef_, expected.coef_)
    assert_array_equal(found.n_iter_, expected.n_iter_)
    assert found.score(X, y) == expected.score(X, y)


def test_legacy_attributes_have_no_axis_for_a_placeholder_of_l1_ratios():
    search = LogisticRegressionCV(Cs=3, l1_ratios="warn", use_legacy_attributes=True).fit(X, y)
    assert search.scores_[1].shape == (5, 3)
    assert_allclose(plot.cv_curve(search).lines[0].get_ydata(), search.scores_[1].mean(axis=0))


@pytest.mark.parametrize(
    ("kind", "defaults"), [(LogisticRegression, {}), (LogisticRegressionCV, {"Cs": 10})]
)
def test_the_installed_scikit_learns_defaults_and_solvers(kind, defaults):
    stock, expected = getattr(linear_model, kind.__name__)(), kind(**defaults).fit(X, y)
    for solver in stock._parameter_constraints["solver"][0].options - {"liblinear"}:
        found = kind(**{**stock.get_params(), "solver": solver}).fit(X, y)
        assert_allclose(found.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("solver", ["newton-cd", "newton-cd-gram"])
def test_the_solvers_of_scikit_learn_1_10_mean_auto(solver):
    found, expected = (LogisticRegression(l1_ratio=0.5, solver=one) for one in (solver, "auto"))
    assert_array_equal(found.fit(X, y).coef_, expected.fit(X, y).coef_)


@pytest.mark.skipif(
    "enable_metadata_auto_requests" not in sklearn.get_config(), reason="needs scikit-learn 1.10"
)
@pytest.mark.parametrize("kind", [LogisticRegression, LogisticRegressionCV])
def test_routed_weights_need_no_request(kind):
    weights = 1.0 + np.arange(len(y)) % 3
    expected = kind().fit(X, y, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        found = make_pipeline(kind()).fit(X, y, sample_weight=weights)
        score = found.score(X, y, sample_weight=weights)
    assert_array_equal(found[-1].coef_, expected.coef_)
    assert score == expected.score(X, y, weights)


def test_alphas_are_the_inverses_of_Cs():
    found = LogisticRegressionCV(alphas=[100, 0.5, 4]).fit(X, y)
    assert_array_equal(found.scores_, LogisticRegressionCV(Cs=[0.01, 2, 0.25]).fit(X, y).scores_)
    assert_allclose(found.alphas_, [100, 0.5, 4])
    assert found.alpha_ == found.alphas_[found.scores_.mean(axis=0).argmax()]
    assert_allclose(LogisticRegressionCV(alphas=3).fit(X, y).alphas_, [1e4, 1, 1e-4])


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(alpha=2, C=2),
        LogisticRegression(alpha=-1),
        LogisticRegression(alpha=1e-200),
        LogisticRegressionCV(alphas=[1], Cs=[1]),
        LogisticRegressionCV(alphas=[1, -1]),
    ],
)
def test_a_bad_alpha_is_named(model):
    with pytest.raises(ValueError, match="alpha"):
        model.fit(X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"C": [0.01, 1]}, scoring="neg_log_loss", n_jobs=2),
        CalibratedClassifierCV,
        lambda model: RFE(model, n_features_to_select=3),
        TunedThresholdClassifierCV,
    ],
)
def test_meta_estimators_agree_with_the_stock_class(wrap):
    ours, stock = (
        wrap(model).fit(X, y)
        for model in (
            LogisticRegression(),
            linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12),
        )
    )
    assert_allclose(ours.predict_proba(X), stock.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), stock.predict(X))


@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"l1_ratio": 1}])
def test_select_from_model_keeps_the_non_zeros(options):
    selector = SelectFromModel(LogisticRegression(C=0.05, **options)).fit(X, y)
    assert 0 < selector.get_support().sum() < 6
    assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)


def test_permutation_importance():
    model = LogisticRegression().fit(X, y)
    found = permutation_importance(model, X, y, random_state=0).importances_mean
    assert found.argmax() == np.abs(model.coef_).argmax()


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LogisticRegression(), 2),
        (LogisticRegression(), 3),
        (LogisticRegression(multi_class="ovr"), 3),
        (LogisticRegressionCV(solver="liblinear"), 2),
        (OnlineLogisticRegression(), 3),
    ],
)
@pytest.mark.parametrize("names", [np.arange(3) + 4, np.array(["a", "b", "c"])])
def test_export_to_onnx(model, classes, names):
    X, y = make_data(100, 4, classes)
    stock = model.fit(X, names[y]).to_sklearn()
    assert type(stock).__module__.startswith("sklearn.")
    assert_allclose(stock.predict_proba(X), model.predict_proba(X))
    assert_array_equal(stock.predict(X), model.predict(X))

    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags scikit-learn
    single = X.astype(np.float32)
    graph = skl2onnx.to_onnx(stock, single[:1], options={id(stock): {"zipmap": False}})
    labels, chances = onnxruntime.InferenceSession(graph.SerializeToString()).run(
        None, {"X": single}
    )
    assert_allclose(chances, model.predict_proba(X), atol=1e-5)
    assert_array_equal(labels, model.predict(X))


def test_export_keeps_names():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    assert_array_equal(
        LogisticRegression().fit(frame, y).to_sklearn().feature_names_in_, frame.columns
    )


@pytest.mark.skipif(
    not sklearn.__version__.startswith("1.9."), reason="The tests to leave out are listed for 1.9."
)
def test_scikit_learns_own_tests_pass_on_our_classes(tmp_path):
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    module = "sklearn.linear_model.tests.test_logistic"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "swap_classes", "--pyargs", module],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": search_path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "223 passed" in run.stdout
