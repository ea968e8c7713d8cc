"""The core's sigmoid, loss and gradient, for people who write their own optimiser."""

from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.constraints import in_column_order
from fastlogit._data.design import Design, classifier_family
from fastlogit._data.labels import check_length, numbers, row_weights
from fastlogit._threads import default_threads
from fastlogit._types import Floats


def sigmoid(z: Any) -> Any:
    """`1 / (1 + exp(-z))` for a number or an array, without overflow at any z."""
    scores = np.require(z, float, ["C", "A"])
    column = _core.dense(scores.reshape(-1, 1))
    both, _ = column.predict(
        np.ones(1),
        np.zeros(1),
        None,
        _core.Family.binomial(),
        _core.Prediction.probabilities,
        default_threads(),
    )
    return both[:, 1].copy().reshape(np.shape(z))[()]


def _sums(
    coef: Any, X: Any, y: Any, intercept: Any, sample_weight: Any
) -> tuple[float, Floats, Floats]:
    design = Design(X)
    coef = in_column_order(coef, Columns(design.columns, design.labels), "coef", None)
    coef, targets = numbers(coef, "coef"), numbers(y, "y")
    if coef.ndim not in (1, 2) or coef.shape[-1] != design.columns or not coef.size:
        raise ValueError(f"coef has shape {coef.shape}, but X has {design.columns} columns.")
    outputs = coef.size // design.columns
    if targets.ndim != 1:
        raise ValueError(f"y should be a 1d array, got shape {targets.shape}.")
    check_length("y", len(targets), design.rows)
    if (
        targets.min() < 0
        or targets.max() > max(outputs - 1, 1)
        or (outputs > 1 and (targets % 1).any())
    ):
        raise ValueError(
            "y must lie between 0 and 1, or for several rows of coef hold their numbers."
        )
    intercept = numbers(0 if intercept is None else intercept, "intercept")
    if intercept.size not in (1, outputs):
        raise ValueError(f"intercept has shape {intercept.shape}, but coef has {outputs} row(s).")
    theta = np.zeros((outputs, design.columns + 1))
    theta[:, :-1], theta[:, -1] = coef, intercept
    ones = np.ones(design.columns + 1)
    unscaled = _core.Scaling(centre=0 * ones, scale=ones, max_abs=ones)
    family = classifier_family(outputs)
    weights = row_weights(sample_weight, design.rows)
    problem = _core.in_memory(design.view, targets, weights, family=family, scaling=unscaled)
    sums = problem.sums(theta, None, default_threads())
    if not np.isfinite(loss := sums.loss):
        # This raises an error that names the cause.
        design.predict(coef, theta[:, -1], None, _core.Prediction.probabilities, 1)
    gradient = sums.gradient.reshape(theta.shape)
    return loss, gradient[:, :-1].reshape(coef.shape), gradient[:, -1].reshape(coef.shape[:-1])


def log_loss(coef: Any, X: Any, y: Any, intercept: Any = None, sample_weight: Any = None) -> float:
    """The weighted sum of log losses of a linear model, with no penalty.

    Parameters
    ----------
    coef : array of shape (features,) or (classes, features)
        One row is the binomial model, and several are the multinomial.
    X : array, sparse matrix or data frame of shape (rows, features)
        The data.
    y : array of shape (rows,)
        Numbers from 0 to 1, or for the multinomial each row's class number.
    intercept : float or array of shape (classes,), default=None
        Added to the scores.
    sample_weight : array of shape (rows,), default=None
        Multiplies each row's loss.
    """
    return _sums(coef, X, y, intercept, sample_weight)[0]


def log_loss_gradient(
    coef: Any, X: Any, y: Any, intercept: Any = None, sample_weight: Any = None
) -> Any:
    """The gradient of `log_loss`, shaped like `coef` and in the order of X's columns.

    If `intercept` is given, a pair: that gradient, and the intercept's.
    """
    _, of_coef, of_intercept = _sums(coef, X, y, intercept, sample_weight)
    return of_coef if intercept is None else (of_coef, of_intercept[()])
