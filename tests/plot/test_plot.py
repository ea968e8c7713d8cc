import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    Logit,
    MNLogit,
    OnlineLogisticRegression,
    add_constant,
    logistic_path,
    logit,
    plot,
)
from reference import make_data

# The first would not even parse as mathematics.
NAMES = [r"cost $\nope{ and $", "_private", "a very long name " * 8, "d"]
RAW, y = make_data(200, 4)
X, y3 = pd.DataFrame(RAW, columns=NAMES), make_data(200, 4, 3)[1]
LABELS = np.array([r"$\a$", "_b", "c"])


def legend(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


def test_sigmoid_of_an_estimator():
    model = LogisticRegression().fit(X[NAMES[:1]], LABELS[y])
    ax = plot.sigmoid_fit(model, X[NAMES[:1]], LABELS[y], threshold=0.3)
    x, curve = ax.lines[0].get_data()
    assert_allclose(np.log(curve / (1 - curve)), x * model.coef_.item() + model.intercept_)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (NAMES[0].replace("$", r"\$"), "probability of _b")
    assert ax.lines[1].get_ydata() == [0.3, 0.3]


@pytest.mark.parametrize("given", [(), (RAW[:, 3], y), (add_constant(RAW[:, 3]), y)])
def test_sigmoid_of_a_result_has_a_band(given):
    result = Logit(y, add_constant(RAW[:, 3])).fit()
    ax = plot.sigmoid_fit(result, *given)
    limits = result.get_prediction(add_constant(ax.lines[0].get_xdata())).conf_int()
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [limits.min(), limits.max()])


def test_formula_results_are_drawn_on_the_raw_columns():
    data = pd.DataFrame({"y": LABELS[y], "u": np.exp(RAW[:, 0]) + 1, "v": RAW[:, 1]})
    assert plot.sigmoid_fit(logit("y ~ np.log(u)", data).fit()).get_xlabel() == "u"
    assert plot.decision_surface(logit("y ~ u * v", data).fit()).get_ylabel() == "v"


@pytest.mark.parametrize("codes", [y, y3])
def test_the_boundary_lies_where_classes_tie(codes):
    model = LogisticRegression().fit(X[NAMES[:2]], LABELS[codes])
    _, own = plt.subplots()
    assert plot.decision_surface(model, X[NAMES[:2]], LABELS[codes], ax=own) is own
    boundary = pd.DataFrame(own.collections[0].get_paths()[0].vertices, columns=NAMES[:2])
    chances = np.sort(model.predict_proba(boundary), axis=1)
    assert_allclose(chances[:, -1], chances[:, -2], atol=0.01)
    assert legend(own)[:2] == [r"\$\a\$", "_b"]


def test_coefficients():
    model = LogisticRegression().fit(X, y)
    effects = model.coef_[0] * RAW.std(axis=0)
    largest = sorted(np.argsort(np.abs(effects))[1:], key=effects.__getitem__)
    for standardize, expected in ((False, model.coef_[0]), (True, effects)):
        bars = plot.coefficients(model, top=3, standardize=standardize).patches
        assert_allclose([bar.get_width() for bar in bars], expected[largest])
    assert len(plot.coefficients(model.fit(X, LABELS[y3]).sparsify()).patches) == 12
    result = Logit(y, add_constant(X)).fit()
    slopes = result.params.to_numpy()[1:]
    assert_allclose(
        plot.coefficients(result).lines[0].get_xdata(),
        np.exp(slopes[np.argsort(slopes * RAW.std(axis=0))]),
    )
    assert legend(plot.coefficients(MNLogit(LABELS[y3], add_constant(X)).fit())) == ["_b", "c"]


def test_income_is_not_hidden_behind_a_rare_flag():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": np.arange(3000) < 30, "income": rng.normal(5e4, 2e4, 3000)})
    events = rng.logistic(size=3000) + 2 * table.flag + (table.income - 5e4) / 2e4 > 0
    for model in (
        LogisticRegression().fit(table, events),
        LogisticRegressionCV().fit(table, events),
        OnlineLogisticRegression(random_state=0).fit(table, events),
        Logit(events, add_constant(table)).fit(),
    ):
        ax = plot.coefficients(pickle.loads(pickle.dumps(model)), top=1)
        assert [label.get_text() for label in ax.get_yticklabels()] == ["income"]
    assert legend(plot.path(logistic_path(table, events), top=1)) == ["income"]


def test_labels_may_name_a_column():
    table = X[["d"]].assign(event=y)
    model = LogisticRegression().fit(table, "event")
    assert plot.sigmoid_fit(model, table, "event").get_xlabel() == "d"
    assert "F1" in legend(plot.thresholds(model, table, "event"))


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("codes", [y, y3])
def test_path_and_cv_curve_mark_the_choice(legacy, codes):
    search = LogisticRegressionCV(
        Cs=[1, 0.01, 10], l1_ratios=[0.5, 1], use_legacy_attributes=legacy
    ).fit(X, codes)
    scores = search.scores_[1].swapaxes(1, 2) if legacy else search.scores_
    assert_allclose(
        plot.cv_curve(search).lines[1].get_ydata(), scores[:, 1].mean(axis=0)[[1, 0, 2]]
    )
    for draw in (plot.path, plot.cv_curve):
        assert draw(search).lines[-1].get_xdata()[0] == np.ravel(search.C_)[0]


def test_path():
    path = logistic_path(X, LABELS[y3], Cs=12)
    with pytest.raises(ValueError, match="'top' parameter"):
        plot.path(path, label="c", top=-1)
    ax = plot.path(path, label="c", top=1)
    assert_allclose(
        ax.lines[-1].get_ydata(), path.coefs[:, 2, np.abs(path.coefs[:, 2]).max(axis=0).argmax()]
    )


def test_thresholds():
    model = LogisticRegression().fit(X, y)
    cuts, f1 = plot.thresholds(model, X, y).lines[2].get_data()
    assert f1[50] == pytest.approx(f1_score(y, model.predict_proba(X)[:, 1] >= cuts[50]))
    assert "F1" in legend(plot.thresholds(Logit(y, add_constant(X)).fit()))


def test_convergence():
    fits = [LogisticRegression(solver=solver).fit(X, y) for solver in ("gd", "newton")]
    ax = plot.convergence(fits)
    assert legend(ax) == ["gd", "newton"]
    assert [len(line.get_ydata()) for line in ax.lines] == [fit.n_iter_[0] + 1 for fit in fits]


def test_the_wrong_model_is_explained():
    with pytest.raises(ValueError, match="1 feature"):
        plot.sigmoid_fit(LogisticRegression().fit(X, y), X, y)
    with pytest.raises(ValueError, match="two classes"):
        plot.thresholds(LogisticRegression().fit(X, y3), X, y3)
    with pytest.raises(ValueError, match="LogisticRegressionCV"):
        plot.cv_curve(LogisticRegression().fit(X, y))
