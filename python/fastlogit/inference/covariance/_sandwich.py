"""Covariances that hold when the model's variance does not, as in R's sandwich (Zeileis 2006)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlogit._data.labels import check_length, encode
from fastlogit._types import Floats, Integers
from fastlogit.inference.covariance._wald import SINGULAR
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.likelihood._maximum import Estimate, probabilities

COVARIANCES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


def cluster_codes(groups: Any, rows: int) -> Integers:
    labels = np.asarray(groups)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1:
        raise ValueError(f"groups must hold one label for each row, got shape {labels.shape}.")
    check_length("groups", len(labels), rows)
    try:
        return encode(
            labels.astype(str) if labels.dtype.kind == "f" and np.isfinite(labels).all() else labels
        )[1]
    except ValueError:
        raise ValueError("groups has missing labels, or labels of mixed types.") from None


def _inflated(
    residuals: Floats, rows: Floats, fitted: Floats, emphasis: Floats, power: float
) -> Floats:
    """Residuals times (I - H) ** -power, where H is each row's own block of the hat matrix."""
    identity = np.eye(fitted.shape[1])
    variances = emphasis[:, None, None] * fitted[:, :, None] * (identity - fitted[:, None, :])
    remaining = identity - variances @ rows @ rows.swapaxes(1, 2)
    # A row with a coefficient of its own has leverage 1 and no residual.
    if len(identity) == 1:
        return residuals / np.maximum(remaining[:, 0], 1e-8) ** power
    values, vectors = np.linalg.eig(remaining)
    scaled = (
        np.linalg.solve(vectors, residuals[..., None])
        / np.maximum(values.real, 1e-8)[..., None] ** power
    )
    return (vectors @ scaled)[..., 0].real


def _within_one_cluster(
    estimate: Estimate, clusters: Integers, fitted: Floats, directions: Floats
) -> Floats:
    """The combinations of these directions that move the scores of one cluster only.

    That cluster's leverage is 1 along them, so its residuals sum to zero whatever its noise.
    """
    data, factor = estimate.data, estimate.factor @ directions
    weights = data.explicit_weights

    def roots(chosen: Integers | None) -> Iterator[tuple[slice, Floats]]:
        """Their squares add up to the identity."""
        for place, rows in row_products(data.design, factor, chosen):
            own = place if chosen is None else chosen[place]
            mean = np.einsum("ik,ikr->ir", fitted[own], rows)[:, None]
            chances = np.column_stack([1 - fitted[own].sum(axis=1), fitted[own]]).clip(0)
            deviations = np.concatenate([-mean, rows - mean], axis=1)
            yield place, deviations * np.sqrt(chances * weights[own, None])[..., None]

    leverages = np.concatenate([(own**2).sum(axis=(1, 2)) for _, own in roots(None)])
    found = [np.zeros((factor.shape[1], 0))]
    for cluster in np.flatnonzero(np.bincount(clusters, leverages) > 1 - 1e-6):
        stacked: Any = np.zeros((0, factor.shape[1]))
        for _, own in roots(np.flatnonzero(clusters == cluster)):
            stacked = np.vstack([stacked, own.reshape(-1, factor.shape[1])])
            stacked = np.linalg.qr(stacked, mode="r") if len(stacked) > factor.shape[1] else stacked
        _, sizes, combinations = np.linalg.svd(stacked, full_matrices=False)
        found.append(combinations[sizes > 1 - 1e-7].T)
    return directions @ np.hstack(found)


def robust_factor(
    estimate: Estimate, cov_type: str, clusters: Integers | None, rank: int
) -> tuple[Floats, Floats]:
    """A factor of the covariance, and the directions in the parameters that it cannot measure.

    The meat is summed where the bread is the identity.
    """
    data, size = estimate.data, estimate.factor.shape[1]
    fitted = probabilities(data, estimate.params)[:, 1:]
    emphasis = np.broadcast_to(data.emphasis, data.rows)
    residuals = (data.outcomes()[:, 1:] - fitted) * emphasis[:, None]
    meat = np.zeros((size, size))
    sums = np.zeros((0 if clusters is None else clusters.max() + 1, size))
    for place, rows in row_products(data.design, estimate.factor):
        own = residuals[place]
        if cov_type in _LEVERAGE_POWERS:
            own = _inflated(own, rows, fitted[place], emphasis[place], _LEVERAGE_POWERS[cov_type])
        scores = np.einsum("ik,ikr->ir", own, rows)
        if clusters is None:
            meat += (scores.T * data.repeats[place]) @ scores
        else:
            present, members = np.unique(clusters[place], return_inverse=True)
            sums[present] += (
                sp.csr_array((data.repeats[place], (members, np.arange(len(members))))) @ scores
            )

    if cov_type in ("HC1", "cluster") and data.nobs <= rank:
        raise ValueError(f"cov_type={cov_type!r} needs more rows than coefficients.")
    if clusters is not None:
        count = len(np.unique(clusters[data.repeats > 0]))
        if count < 2:
            raise ValueError("cov_type='cluster' needs at least 2 groups.")
        meat = sums.T @ sums * count / (count - 1) * (data.nobs - 1) / (data.nobs - rank)
    elif cov_type == "HC1":
        meat *= data.nobs / (data.nobs - rank)
    values, vectors = np.linalg.eigh(meat)
    lost = values < SINGULAR**2 * max(values.max(initial=0), 1)
    unsupported = vectors[:, lost]
    if clusters is not None and lost.any():
        unsupported = _within_one_cluster(estimate, clusters, fitted, unsupported)
    directions = estimate.factor @ unsupported
    directions *= np.abs(directions) > 1e-5 * np.linalg.norm(estimate.factor, axis=1)[:, None]
    return estimate.factor @ (vectors * np.sqrt(np.where(lost, 0, values))), directions
