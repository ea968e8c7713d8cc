"""The ordinal, conditional and fixed-effects likelihoods, written plainly in NumPy and SciPy.

Each returns the loss, and its gradient and Hessian by the slopes and then any other parameters.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from scipy.special import expit, log_expit


def dummies(codes, count=None):
    """Codes outside 0 ... count - 1 have no entry."""
    count = codes.max() + 1 if count is None else count
    rows = np.flatnonzero((codes >= 0) & (codes < count))
    return sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), count))


def weighted(left, weights, right):
    return left.T @ sp.diags_array(weights) @ right


def fixed_effects(X, y, factors, theta, weights=1.0, offset=0.0):
    A = sp.hstack([sp.csr_array(X), *map(dummies, factors)], "csr")
    z = A @ theta + offset
    loss = -np.sum(weights * (y * log_expit(z) + (1 - y) * log_expit(-z)))
    residuals = weights * ((1 - y) * expit(z) - y * expit(-z))
    return loss, A.T @ residuals, weighted(A, weights * expit(z) * expit(-z), A)


def ordinal_sides(X, codes):
    """The rows' upper and lower thresholds less their scores, as matrices."""
    return [sp.hstack([-sp.csr_array(X), dummies(codes - k, codes.max())], "csr") for k in (0, 1)]


def ordinal(X, codes, theta, weights=1.0, offset=0.0):
    U, L = ordinal_sides(X, codes)
    u = np.where(codes == codes.max(), np.inf, U @ theta - offset).astype(np.longdouble)
    low = np.where(codes == 0, -np.inf, L @ theta - offset).astype(np.longdouble)
    p = np.where(low > 0, expit(-low) - expit(-u), expit(u) - expit(low))
    a, b = expit(u) * expit(-u) / p, expit(low) * expit(-low) / p
    bends = [a * a + a * np.tanh(u / 2), b * b - b * np.tanh(low / 2), -a * b]
    uu, ll, ul = ((weights * one).astype(float) for one in bends)
    gradient = L.T @ (weights * b).astype(float) - U.T @ (weights * a).astype(float)
    hessian = weighted(U, uu, U) + weighted(L, ll, L) + weighted(U, ul, L) + weighted(L, ul, U)
    return float(-np.sum(weights * np.log(p))), gradient, hessian


def _one_group(X, y, z):
    """For each number of events so far: the log of the sum, and the mean and variance of y'X."""
    events, width = int(y.sum()), X.shape[1]
    logs = np.append(0, np.full(events, -1e300))
    means, variances = np.zeros((events + 1, width)), np.zeros((events + 1, width, width))
    for x, score in zip(X - np.median(X, axis=0), z, strict=True):
        lead = logs[:-1] + score - logs[1:]
        joined, left, jump = expit(lead)[:, None], expit(-lead)[:, None], means[:-1] + x - means[1:]
        own = joined[..., None] * (
            variances[:-1] + left[..., None] * jump[:, None] * jump[..., None]
        )
        variances[1:] = own + left[..., None] * variances[1:]
        means[1:] += joined * jump
        logs[1:] = np.logaddexp(logs[1:], logs[:-1] + score)
    return logs[-1] - y @ z, means[-1] - y @ (X - np.median(X, axis=0)), variances[-1]


def conditional_terms(X, y, groups, slopes, offset=0.0):
    """Of each group, in the order of the labels."""
    z, order = X @ slopes + offset, np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    terms = [_one_group(X[rows], y[rows], z[rows] - np.median(z[rows])) for rows in members]
    return [np.array(part) for part in zip(*terms, strict=True)]


def conditional(X, y, groups, slopes, weights=1.0, offset=0.0):
    own = np.broadcast_to(weights, len(y))[np.unique(groups, return_index=True)[1]]
    loss, gradient, hessian = (
        np.tensordot(own, part, 1) for part in conditional_terms(X, y, groups, slopes, offset)
    )
    return float(loss), gradient, sp.csr_array(hessian)


def eliminated(gradient, hessian, slopes, ridge=1e-13):
    """The slopes' gradient and information, and what the other parameters alone could gain.

    The ridge is for the redundant directions of fixed effects.
    """
    A, B = hessian[:slopes, :slopes].toarray(), hessian[slopes:, :slopes].toarray()
    if not len(B):
        return gradient, A, 0.0
    C = hessian[slopes:, slopes:]
    ridge = sp.diags_array(ridge * C.diagonal() + 1e-200)
    lu = splu(sp.csc_array(C + ridge), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    own, Z = lu.solve(gradient[slopes:]), lu.solve(B)
    information = A - B.T @ Z - Z.T @ (B - C @ Z)
    return gradient[:slopes] - Z.T @ gradient[slopes:], information, own @ gradient[slopes:] / 2


def varying_rows(y, factors):
    kept, before = np.ones(len(y), bool), None
    while before != (before := kept.sum()):
        for codes in factors:
            events, others = (np.bincount(codes, kept * own) for own in (y, 1 - y))
            kept &= ((events > 0) & (others > 0))[codes]
    return kept
