"""Ordinary data on which logistic regressions go wrong, with default settings."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlogit import LogisticRegression, LogisticRegressionCV
from reference import assert_same_model, gap, make_data, newton, objective, violation

LAYOUTS = pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sp.csr_array])


def draw(rng, scores, classes=2):
    y = (rng.random(len(scores)) < expit(scores)).astype(int)
    return y if classes == 2 else y + (y & (rng.random(len(y)) < expit(scores / 2)))


def raw_columns(kind, rng, rows):
    signal, other = rng.standard_normal((2, rows))
    columns = {
        "seconds": [1.7e9 + 3e6 * other],
        "nanoseconds within a minute": [1.7e18 + 6e10 * other],
        "years": [np.round(2010 + 6 * other)],
        "years and their squares": [np.round(2010 + 6 * other), np.round(2010 + 6 * other) ** 2],
        "own units": [
            np.exp(10.5 + other / 2),
            40 + 12 * rng.standard_normal(rows),
            rng.random(rows) / 100,
        ],
        "tiny units": [1e-4 * other],
        "mean five": [5 + other, 5 + rng.standard_normal(rows)],
        "heavy tails": [rng.standard_cauchy(rows), np.exp(3 * other)],
        "near twins": [signal + 1e-5 * other],
    }[kind]
    return np.column_stack([signal, *columns]), 1.6 * signal + 0.8 * other


KINDS = [
    "seconds",
    "nanoseconds within a minute",
    "years",
    "years and their squares",
    "own units",
    "tiny units",
    "mean five",
    "heavy tails",
    "near twins",
]


@LAYOUTS
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "classes"), [(500, 2), (500, 3), (60_000, 2)])
def test_raw_columns(layout, kind, rows, classes):
    rng = np.random.default_rng(0)
    X, scores = raw_columns(kind, rng, rows)
    y = draw(rng, scores, classes)
    for C in (1.0, np.inf):
        assert gap(LogisticRegression(C=C).fit(layout(X), y), X, y, C) < 1e-8
    lasso = LogisticRegression(l1_ratio=1).fit(layout(X), y)
    assert violation(lasso, X, y) < (1e-7 if rows < 1000 else 1e-4)


@pytest.mark.parametrize("kind", ["seconds", "own units"])
def test_raw_columns_in_cross_validation(kind):
    rng = np.random.default_rng(0)
    X, scores = raw_columns(kind, rng, 600)
    y = draw(rng, scores)
    model = LogisticRegressionCV().fit(X, y)
    assert gap(model, X, y, model.C_) < 1e-10


@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"solver": "liblinear"}])
def test_timestamps_without_a_free_intercept(options):
    rng = np.random.default_rng(0)
    X, scores = raw_columns("seconds", rng, 2000)
    y = draw(rng, scores)
    model = LogisticRegression(**options).fit(X, y)
    full = np.column_stack([X, np.full(len(y), float("solver" in options))])
    assert_allclose(model.coef_, newton(full, y, intercept=False)[0][:, :2], rtol=1e-6)


@pytest.mark.parametrize("kind", ["years", "seconds"])
def test_float32(kind):
    rng = np.random.default_rng(0)
    X, scores = raw_columns(kind, rng, 3000)
    X, y = X.astype(np.float32), draw(rng, scores)
    assert gap(LogisticRegression().fit(X, y), X, y) < 1e-8


@LAYOUTS
@pytest.mark.parametrize("columns", [2, 40])
def test_rare_events_and_a_rare_flag(layout, columns):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((50_000, columns))
    X[:, 0] = rng.random(len(X)) < 0.002
    y = draw(rng, -7.3 + 3 * X[:, 0] + 0.7 * X[:, 1])
    assert_allclose(LogisticRegression().fit(layout(X), y).coef_, newton(X, y)[0], atol=1e-3)


def test_what_a_sample_of_rows_would_miss():
    X, y = make_data(120_000, 24)
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    X[:, 0] = 0
    X[[5, 70_000, 119_000, 119_500], 0] = 1  # a very rare flag
    X[:, 1] = X[:, 2]
    X[[9, 99, 119_990, 119_991, 119_992], 1] += 1  # a twin but for five rows
    X[:, 3], X[:, 4] = 7, X[:, 5]
    for C in (1.0, 1e4):
        assert gap(LogisticRegression(C=C).fit(X, y), X, y, C) < 1e-8
    assert violation(LogisticRegression(C=100, l1_ratio=1).fit(X, y), X, y) < 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_heavy_weights_are_repeated_rows(l1_ratio, classes):
    X, y = make_data(classes=classes)
    weights = np.where(np.arange(200) < 5, 500, 1)
    model = LogisticRegression(l1_ratio=l1_ratio)
    repeated = LogisticRegression(l1_ratio=l1_ratio).fit(
        X.repeat(weights, axis=0), y.repeat(weights)
    )
    assert_same_model(model.fit(X, y, weights), repeated, 1e-6)


@LAYOUTS
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"C": np.inf}])
def test_one_tiny_entry(layout, options):
    X, y = make_data()
    X[3, 1] = 0
    expected = LogisticRegression(**options).fit(X, y)
    X[3, 1] = 1e-170
    assert_same_model(LogisticRegression(**options).fit(layout(X), y), expected)


def test_a_tiny_column():
    X, y = make_data()
    X[:, 1] *= 1e-170
    assert_allclose(
        np.delete(LogisticRegression().fit(X, y).coef_, 1), newton(np.delete(X, 1, 1), y)[0][0]
    )
    with pytest.raises(ValueError, match="Column 1 of X varies by less"):
        LogisticRegression(penalty=None).fit(X, y)


@LAYOUTS
@pytest.mark.parametrize("size", [1e6, 1e10, 1e14])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"C": np.inf}, {"solver": "lbfgs"}])
@pytest.mark.parametrize("rows", [200, 40_000])
def test_one_huge_entry_on_the_right_side(layout, size, options, rows):
    """Its row ends up saturated, so the optimum is that of the other rows."""
    X, y = make_data(rows)
    rest = LogisticRegression(**options).fit(X[1:], y[1:])
    column = np.abs(rest.coef_).argmax()
    X[0, column] = size * np.sign(rest.coef_[0, column]) * (2 * y[0] - 1)
    model = LogisticRegression(**options).fit(layout(X), y)
    found, best = (objective(X, y, m.coef_, m.intercept_, m.C, m.l1_ratio) for m in (model, rest))
    assert found / best - 1 < 1e-7


@pytest.mark.parametrize("size", [1e6, 1e14])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"C": np.inf}])
def test_one_huge_entry_on_the_wrong_side(size, options):
    """It holds its coefficient at about zero, and then costs nothing."""
    X, y = make_data()
    signs = LogisticRegression(**options).fit(X, y).coef_[0]
    column = np.abs(signs).argmax()
    X[0, column] = -size * np.sign(signs[column]) * (2 * y[0] - 1)
    without = LogisticRegression(**options).fit(np.delete(X, column, axis=1)[1:], y[1:])
    model = LogisticRegression(**options).fit(X, y)
    assert_allclose(np.delete(model.coef_, column), without.coef_[0], atol=1e-3)


@LAYOUTS
@pytest.mark.parametrize("size", [1e20, 1e170, -1.7e308])
def test_an_entry_beyond_arithmetic_is_named(layout, size):
    X, y = make_data()
    X[3, 2] = size
    with pytest.raises(ValueError, match=r"Column 2 of X has an entry of size .* \(row 3\)"):
        LogisticRegression().fit(layout(X), y)


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}, {"l1_ratio": 1}])
def test_a_class_without_weight_gets_no_probability(options):
    X, y = make_data(classes=4)
    model = LogisticRegression(class_weight="balanced", **options).fit(X, y, y != 1)
    without = LogisticRegression(class_weight="balanced", **options).fit(X[y != 1], y[y != 1])
    assert_allclose(
        model.predict_proba(X), np.insert(without.predict_proba(X), 1, 0, axis=1), atol=1e-8
    )
    with pytest.raises(ValueError, match="zero for class 'b'"):
        model.fit(X, np.where(y == 1, "b", "a"), y != 1)


@pytest.mark.parametrize(
    ("weight", "message"), [(-1, "negative"), (np.nan, "NaN"), (np.inf, "infinity")]
)
def test_bad_weights(weight, message):
    X, y = make_data()
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        LogisticRegression().fit(X, y, np.r_[weight, np.ones(199)])
    with pytest.raises(ValueError, match=f"class_weight.*{message}"):
        LogisticRegression(class_weight={0: weight}).fit(X, y)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", [(200, 5), (60, 22_000)])
def test_the_unit_of_weights_trades_against_C(unit, l1_ratio, shape):
    X, y = make_data(*shape)
    expected = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert_same_model(
        LogisticRegression(C=1 / unit, l1_ratio=l1_ratio).fit(X, y, unit), expected, 1e-4
    )


@pytest.mark.parametrize("change", [(6, 2, 1), (5, 3, 1), (5, 2, 1e6), (5, 2, -40)])
def test_warm_start_on_other_data(change):
    model = LogisticRegression(warm_start=True).fit(*make_data())
    X, y = make_data(200, *change[:2], seed=1)
    assert gap(model.fit(X * change[2], y), X * change[2], y) < 1e-12


@pytest.mark.parametrize("classes", [2, 3])
def test_log_probabilities_at_extreme_scores(classes):
    model = LogisticRegression().fit(*make_data(50, 1, classes))
    model.coef_[:], model.intercept_[:] = 0, 0
    model.coef_[-1] = 1
    logs = model.predict_log_proba([[-40], [-800], [40], [800]])
    assert_allclose(logs[:2, -1] + np.log(classes - 1), [-40, -800])
    assert_allclose(logs[2:, 0], [-40, -800])
