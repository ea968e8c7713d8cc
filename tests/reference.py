"""Independent answers: NumPy only, and none of fastlogit's code."""

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp, softmax


def make_data(rows=200, columns=5, classes=2, seed=0, density=1.0, signal=1.5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) + 0.5 * rng.standard_normal((rows, 1))
    X *= rng.random(X.shape) < density
    scores = X @ rng.standard_normal((columns, classes))
    y = (signal * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:classes] = range(classes)
    return X, y


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=float)


def _all_scores(X, coef, intercept, offset):
    scores = dense(X).astype(np.longdouble) @ np.atleast_2d(coef).T + intercept
    scores = (scores + (0 if offset is None else np.reshape(offset, scores.shape))).astype(float)
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores


def objective(X, y, coef, intercept, C=1.0, l1_ratio=0.0, weights=1.0, offset=None, factors=1.0):
    scores = _all_scores(X, coef, intercept, offset)
    loss = (weights * (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y])).sum()
    coef = np.asarray(coef, float)
    penalty = (factors * (l1_ratio * np.abs(coef) + (1 - l1_ratio) * coef**2 / 2)).sum()
    return loss + penalty / C


def newton(X, y, C=1.0, weights=None, offset=None, factors=1.0, intercept=True):
    """The L2 optimum by damped Newton steps, with the gradient in extended precision."""
    X = dense(X).astype(np.longdouble)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    classes = int(y.max()) + 1
    outputs = 1 if classes == 2 else classes
    centre = X.mean(axis=0) * intercept
    scale = np.sqrt(((X - centre) ** 2).mean(axis=0))
    scale[scale == 0] = 1
    U = np.column_stack([(X - centre) / scale, np.full(len(y), float(intercept))])
    ridge, flat = np.append(factors / scale**2 / C, 0).astype(float), U.astype(float)

    def value(theta):
        return (
            objective(flat, y, theta, 0, np.inf, 0, weights, offset) + (ridge * theta**2).sum() / 2
        )

    theta = np.zeros((outputs, U.shape[1]))
    for _ in range(200):
        p = softmax(_all_scores(flat, theta, 0, offset), axis=1)
        residuals = (weights[:, None] * (p - np.eye(classes)[y]))[:, -outputs:]
        gradient = (residuals.T @ U + ridge * theta).astype(float).ravel()
        p = p[:, -outputs:]
        blocks = [
            [(flat.T * (weights * p[:, a] * ((a == b) - p[:, b]))) @ flat for b in range(outputs)]
            for a in range(outputs)
        ]
        hessian = np.block(blocks) + np.diag(np.tile(ridge, outputs))
        unit = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-300))
        step = -unit * (
            np.linalg.pinv(hessian * np.outer(unit, unit), 1e-14, True) @ (unit * gradient)
        )
        length, before = 1.0, value(theta)
        while value(theta + length * step.reshape(theta.shape)) > before * (1 + 1e-13):
            length /= 2
        theta = theta + length * step.reshape(theta.shape)
        if -gradient @ step < 1e-21 * before:
            break
    if outputs > 1:
        theta -= theta.mean(axis=0)
    coef = theta[:, :-1] / scale
    return coef.astype(float), (theta[:, -1] * intercept - coef @ centre).astype(float)


def gap(model, X, y, C=1.0, weights=None, **options):
    """The true relative gap of a smooth fit."""
    by_row = 1.0 if weights is None else weights
    best = newton(X, y, C, weights, **options)
    options.pop("intercept", None)
    ours = objective(X, y, model.coef_, model.intercept_, C, 0, by_row, **options)
    return ours / objective(X, y, *best, C, 0, by_row, **options) - 1


def kkt_violation(
    X,
    y,
    coef,
    intercept,
    C=1.0,
    l1_ratio=0.0,
    weights=None,
    offset=None,
    factors=1.0,
    bounds=(-np.inf, np.inf),
    free_intercept=True,
):
    """The steepest feasible descent of the mean loss, along any standardised column."""
    X, coef = dense(X), np.asarray(coef, float)
    weights = np.ones(len(y)) if weights is None else weights
    p = softmax(_all_scores(X, coef, intercept, offset), axis=1)
    residuals = (weights[:, None] * (p - np.eye(p.shape[1])[y]))[:, -len(coef) :]
    X = X - X.mean(axis=0) * free_intercept
    slope = residuals.T @ X + factors * (1 - l1_ratio) * coef / C
    kink = factors * l1_ratio / C
    up = np.where(coef < bounds[1], -slope - np.where(coef >= 0, kink, -kink), 0)
    down = np.where(coef > bounds[0], slope + np.where(coef > 0, kink, -kink), 0)
    # A column's curvature is the data's or, if that is larger, the penalty's.
    sizes = np.sqrt((X**2).mean(axis=0) + factors * (1 - l1_ratio) / C / weights.sum())
    steepest = (np.maximum(up, down) / np.where(sizes > 0, sizes, 1)).max()
    return max(steepest, np.abs(residuals.sum(axis=0)).max() * free_intercept) / weights.sum()


def violation(model, X, y, **options):
    return kkt_violation(X, y, model.coef_, model.intercept_, model.C, model.l1_ratio, **options)


def assert_same_model(a, b, tolerance=1e-7):
    np.testing.assert_allclose(a.coef_, b.coef_, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(a.intercept_, b.intercept_, rtol=tolerance, atol=tolerance)
