import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import log_loss, log_loss_gradient, sigmoid
from reference import make_data, objective


def test_sigmoid_keeps_shape_and_extremes():
    assert sigmoid(0) == 0.5
    assert np.ndim(sigmoid(2.0)) == 0
    assert sigmoid(np.zeros((2, 0))).shape == (2, 0)
    assert_allclose(sigmoid([[-np.inf, -800], [800, np.inf]]), [[0, 0], [1, 1]])
    assert np.isnan(sigmoid(np.nan))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array])
def test_gradient_matches_finite_differences(classes, layout):
    X, y = make_data(37, 5, classes)
    rng = np.random.default_rng(1)
    outputs = 1 if classes == 2 else classes
    theta, weights = rng.standard_normal((outputs, 6)), rng.random(37)

    def loss(theta):
        return objective(X, y, theta[:, :-1], theta[:, -1], np.inf, 0, weights)

    steps = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    expected = np.reshape([(loss(theta + s) - loss(theta - s)) / 2e-6 for s in steps], theta.shape)
    arguments = theta[:, :-1], layout(X), y, theta[:, -1], weights
    assert log_loss(*arguments) == pytest.approx(loss(theta), rel=1e-13)
    assert_allclose(np.column_stack(log_loss_gradient(*arguments)), expected, atol=1e-7)


def test_loss_is_stable_at_any_score():
    assert log_loss([1.0], [[-800.0], [800.0]], [1, 0]) == 1600
    assert log_loss([1.0], [[40.0]], [1]) == pytest.approx(np.exp(-40), rel=1e-14, abs=0)
    assert log_loss([[1.0], [0], [0]], [[50.0]], [0]) == pytest.approx(
        2 * np.exp(-50), rel=1e-14, abs=0
    )


@pytest.mark.parametrize(
    ("coef", "X", "y", "message"),
    [
        ([1, 2], [[1.0]], [1], "coef has shape"),
        ([1], [[1.0]], [2], "between 0 and 1"),
        ([1], [[np.nan]], [1], "NaN"),
        ([1], [[1.0]], [1, 0], "inconsistent"),
    ],
)
def test_bad_input(coef, X, y, message):
    with pytest.raises(ValueError, match=message):
        log_loss(coef, X, y)
