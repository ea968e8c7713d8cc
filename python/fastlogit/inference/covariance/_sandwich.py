"""Covariances that hold when the model's variance does not, as in R's sandwich (Zeileis 2006)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlogit._types import Floats, Integers
from fastlogit.inference.covariance._grouping import Grouping
from fastlogit.inference.covariance._wald import SINGULAR
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.likelihood._maximum import Estimate, probabilities

COVARIANCES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "survey")
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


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
    estimate: Estimate, cov_type: str, grouping: Grouping | None, rank: int
) -> tuple[Floats, Floats, bool]:
    """A factor of the covariance, and the directions in the parameters that it cannot measure.

    The meat is summed where the bread is the identity. Two-way clusters can make it indefinite.
    Its negative eigenvalues then become 0 (Cameron, Gelbach and Miller 2011), and the flag says so.
    """
    data, size = estimate.data, estimate.factor.shape[1]
    fitted = probabilities(data, estimate.params)[:, 1:]
    emphasis = np.broadcast_to(data.emphasis, data.rows)
    residuals = (data.outcomes()[:, 1:] - fitted) * emphasis[:, None]
    meat = np.zeros((size, size))
    partitions = [] if grouping is None else grouping.partitions
    sums = [np.zeros((codes.max() + 1, size)) for codes in partitions]
    for place, rows in row_products(data.design, estimate.factor):
        own = residuals[place]
        if cov_type in _LEVERAGE_POWERS:
            own = _inflated(own, rows, fitted[place], emphasis[place], _LEVERAGE_POWERS[cov_type])
        scores = np.einsum("ik,ikr->ir", own, rows)
        if grouping is None:
            meat += (scores.T * data.repeats[place]) @ scores
        for codes, totals in zip(partitions, sums, strict=True):
            present, members = np.unique(codes[place], return_inverse=True)
            totals[present] += (
                sp.csr_array((data.repeats[place], (members, np.arange(len(members))))) @ scores
            )

    if grouping is not None:
        meat = grouping.meat(sums, data.nobs, rank)
    elif cov_type == "HC1":
        if data.nobs <= rank:
            raise ValueError("cov_type='HC1' needs more rows than coefficients.")
        meat *= data.nobs / (data.nobs - rank)
    values, vectors = np.linalg.eigh(meat)
    lost = values < SINGULAR**2 * max(values.max(initial=0), 1)
    unsupported, is_indefinite = vectors[:, lost], bool(values.min(initial=0) < -SINGULAR)
    if grouping is not None and lost.any():
        unsupported = np.hstack(
            [_within_one_cluster(estimate, codes, fitted, unsupported) for codes in grouping.ways]
        )
    directions = estimate.factor @ unsupported
    directions *= np.abs(directions) > 1e-5 * np.linalg.norm(estimate.factor, axis=1)[:, None]
    factor = estimate.factor @ (vectors * np.sqrt(np.where(lost, 0, values)))
    return factor, directions, is_indefinite
