"""Covariances that hold when the model's variance does not, as in R's sandwich (Zeileis 2006)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.covariance._grouping import Clusters, Grouping, SurveyDesign
from fastlogit.inference.covariance._jackknife import leverages, moves_without
from fastlogit.inference.covariance._wald import SINGULAR
from fastlogit.inference.data._groups import add_by_group
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.likelihood._maximum import Estimate, probabilities

COVARIANCES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "survey")
_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}

Blocks = Iterator[tuple[Any, Floats]]  # the places of some units, and their rows
# For some directions, and the flagged units or all: rows whose squares add up to their information.
Roots = Callable[[Floats, Flags | None], Blocks]


class Units(NamedTuple):
    """The independent units: rows, or groups of them."""

    repeats: Floats
    rank: int  # the parameters that count against them
    rows: Integers | slice = slice(None)  # one of each


class Sandwich(NamedTuple):
    factor: Floats  # of the covariance
    unsupported: Floats  # directions in the parameters that it cannot measure
    is_indefinite: bool
    # Of a survey: each sampling unit's score, in the coordinates of the bread's columns.
    unit_scores: Floats | None = None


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


def _within_one_cluster(roots: Roots, clusters: Integers, directions: Floats) -> Floats:
    """The combinations of these directions that move the scores of one cluster only.

    That cluster's leverage is 1 along them, so its residuals sum to zero whatever its noise.
    """
    size = directions.shape[1]
    found = [np.zeros((size, 0))]
    for cluster in np.flatnonzero(leverages(roots(directions, None), clusters) > 1 - 1e-6):
        stacked: Any = np.zeros((0, size))
        for _, own in roots(directions, clusters == cluster):
            stacked = np.vstack([stacked, own.reshape(-1, size)])
            stacked = np.linalg.qr(stacked, mode="r") if len(stacked) > size else stacked
        _, sizes, combinations = np.linalg.svd(stacked, full_matrices=False)
        found.append(combinations[sizes > 1 - 1e-7].T)
    return directions @ np.hstack(found)


def _meat(
    scores: Blocks, size: int, units: Units, cov_type: str, grouping: Grouping | None
) -> tuple[Floats, list[Floats]]:
    """And for each way of grouping, the sum of each group's scores."""
    meat, count = np.zeros((size, size)), float(units.repeats.sum())
    partitions = [] if grouping is None else [codes[units.rows] for codes in grouping.partitions]
    sums = [np.zeros((codes.max() + 1, size)) for codes in partitions]
    for place, own in scores:
        if grouping is None:
            meat += (own.T * units.repeats[place]) @ own
        for codes, own_sums in zip(partitions, sums, strict=True):
            add_by_group(own_sums, codes[place], units.repeats[place], own)
    if grouping is not None:
        return grouping.meat(sums, count, units.rank), sums
    if cov_type == "HC1" and count <= units.rank:
        raise ValueError("cov_type='HC1' needs more rows than coefficients.")
    return meat * count / (count - units.rank) if cov_type == "HC1" else meat, sums


def _sandwich(
    factor: Floats, meat: Floats, unmeasured: Callable[[Floats], Floats] | None
) -> Sandwich:
    """The meat is that where the bread is the identity. `unmeasured` picks among its null space.

    Two-way clusters can make it indefinite. Its negative eigenvalues then become 0 (Cameron,
    Gelbach and Miller 2011).
    """
    values, vectors = np.linalg.eigh(meat)
    lost = values < SINGULAR**2 * max(values.max(initial=0), 1)
    directions = factor @ (
        unmeasured(vectors[:, lost]) if unmeasured and lost.any() else vectors[:, lost]
    )
    directions *= np.abs(directions) > 1e-5 * np.linalg.norm(factor, axis=1)[:, None]
    robust = factor @ (vectors * np.sqrt(np.where(lost, 0, values)))
    return Sandwich(robust, directions, bool(values.min(initial=0) < -SINGULAR))


def _by_jackknife(
    plain: Sandwich,
    factor: Floats,
    moves: Callable[[Integers, Floats], Floats],
    grouping: Clusters,
    sums: list[Floats],
) -> Sandwich:
    """It can measure what the plain sandwich can, and no more."""
    # The crossing of two ways is subtracted, so it keeps its plain scores (MacKinnon, Nielsen and
    # Webb 2024), which cannot outgrow the ways' own.
    moved = [moves(codes, own) for codes, own in zip(grouping.ways, sums, strict=False)]
    meat = grouping.jackknife_meat(moved + sums[len(moved) :])
    return _sandwich(factor, meat, None)._replace(unsupported=plain.unsupported)


def robust_factor(
    estimate: Estimate, cov_type: str, grouping: Grouping | None, rank: int
) -> Sandwich:
    """For `Logit` and `MNLogit`."""
    data = estimate.data
    fitted, weights = probabilities(data, estimate.params)[:, 1:], data.explicit_weights
    emphasis = np.broadcast_to(data.emphasis, data.rows)
    residuals = (data.outcomes()[:, 1:] - fitted) * emphasis[:, None]

    def scores() -> Blocks:
        for place, rows in row_products(data.design, estimate.factor):
            own = residuals[place]
            if cov_type in _LEVERAGE_POWERS:
                own = _inflated(
                    own, rows, fitted[place], emphasis[place], _LEVERAGE_POWERS[cov_type]
                )
            yield place, np.einsum("ik,ikr->ir", own, rows)

    def roots(directions: Floats, flags: Flags | None) -> Blocks:
        chosen = None if flags is None else np.flatnonzero(flags)
        for place, rows in row_products(data.design, estimate.factor @ directions, chosen):
            own = place if chosen is None else chosen[place]
            mean = np.einsum("ik,ikr->ir", fitted[own], rows)[:, None]
            chances = np.column_stack([1 - fitted[own].sum(axis=1), fitted[own]]).clip(0)
            deviations = np.concatenate([-mean, rows - mean], axis=1)
            yield place, deviations * np.sqrt(chances * weights[own, None])[..., None]

    def unmeasured(lost: Floats) -> Floats:
        assert grouping is not None
        return np.hstack([_within_one_cluster(roots, codes, lost) for codes in grouping.ways])

    size, units = estimate.factor.shape[1], Units(data.repeats, rank)
    meat, sums = _meat(scores(), size, units, cov_type, grouping)
    found = _sandwich(estimate.factor, meat, unmeasured if grouping else None)
    if isinstance(grouping, Clusters) and grouping.jackknife and size:
        moves = partial(moves_without, partial(roots, np.eye(size), None))
        return _by_jackknife(found, estimate.factor, moves, grouping, sums)
    return found._replace(unit_scores=sums[0]) if isinstance(grouping, SurveyDesign) else found


def sandwich_of_scores(
    factor: Floats,
    scores: Callable[[Floats], Blocks],
    units: Units,
    cov_type: str,
    grouping: Grouping | None,
) -> Sandwich:
    """For any model, from the units' scores along combinations of the factor's columns."""

    def roots(directions: Floats, flags: Flags | None) -> Blocks:
        for place, own in scores(directions):
            own = own * np.sqrt(units.repeats[place, None])
            yield place, own if flags is None else own[flags[place]]

    def squares(directions: Floats) -> tuple[Floats, Floats, Flags]:
        """The scores' own squares stand in for the information. These are their axes, their sizes
        along those, and which are not zero."""
        sizes, vectors = np.linalg.eigh(sum(own.T @ own for _, own in roots(directions, None)))
        return vectors, sizes, sizes > SINGULAR**2

    def unmeasured(lost: Floats) -> Floats:
        assert grouping is not None
        vectors, sizes, seen = squares(lost)
        whitened = lost @ vectors[:, seen] / np.sqrt(sizes[seen])
        ways = grouping.ways if seen.any() else []
        found = [_within_one_cluster(roots, codes[units.rows], whitened) for codes in ways]
        return np.hstack([lost @ vectors[:, ~seen], *found])

    size = factor.shape[1]
    meat, sums = _meat(scores(np.eye(size)), size, units, cov_type, grouping)
    found = _sandwich(factor, meat, unmeasured if grouping else None)
    if isinstance(grouping, Clusters) and grouping.jackknife and size:
        vectors, sizes, seen = squares(np.eye(size))
        whitening = vectors[:, seen] / np.sqrt(sizes[seen])

        def moves(codes: Integers, own: Floats) -> Floats:
            whitened = partial(roots, whitening, None)
            steps = moves_without(whitened, codes[units.rows], own @ whitening)
            return np.asarray(steps @ (whitening * sizes[seen]).T)

        return _by_jackknife(found, factor, moves, grouping, sums) if seen.any() else found
    # These are derivatives of the loss, and the estimate moves against them.
    return found._replace(unit_scores=-sums[0]) if isinstance(grouping, SurveyDesign) else found
