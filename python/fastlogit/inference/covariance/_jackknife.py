"""The cluster jackknife, in one Newton step for each cluster (Bell and McCaffrey 2002).

A fit follows each cluster's noise, so the clusters' own scores are too small, and most of all if
they are few or unequal. Where the information is the identity, leaving out cluster g moves the
estimate by d_g = inverse(I - H_g) s_g, for its score s_g and its part H_g of the information.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fastlogit._types import Floats, Integers
from fastlogit.inference.data._groups import add_by_group

_FEW_CLUSTERS = 256  # up to which forming every H_g costs less than passes over the rows
_MOST_NUMBERS = 1 << 24  # in the H_g that are held at once
_RIDGE = 1e-8  # which stands in for the pseudo-inverse, where a direction rests on one cluster

# Blocks of units, with some rows for each whose squares add up to its information.
Roots = Callable[[], Iterator[tuple[Any, Floats]]]


def _solved_directly(roots: Roots, clusters: Integers, scores: Floats, chosen: Integers) -> Floats:
    """The chosen clusters' d_g, from their H_g."""
    size = scores.shape[1]
    parts = np.zeros((len(chosen), size, size))
    for place, own in roots():
        order = clusters[place].argsort()
        starts, ends = (clusters[place][order].searchsorted(chosen, at) for at in ("left", "right"))
        for at in np.flatnonzero(ends > starts):
            rows = own[order[starts[at] : ends[at]]].reshape(-1, size)
            parts[at] += rows.T @ rows
    # The scores at the exact maximum are 0 along any direction that rests on one cluster. What the
    # solver left of them would be divided by the ridge.
    at_maximum = scores[chosen] - parts @ scores.sum(axis=0)
    return np.linalg.solve((1 + _RIDGE) * np.eye(size) - parts, at_maximum[..., None])[..., 0]


def _solved_by_passes(roots: Roots, clusters: Integers, scores: Floats) -> Floats:
    """Each d_g, by conjugate gradients on all clusters at once, so that no H_g is formed."""

    def times(flat: Floats) -> Floats:
        moves = flat.reshape(scores.shape)
        found = moves.copy()
        for place, own in roots():
            own = own.reshape(len(own), -1, scores.shape[1])
            along = np.einsum("ijk,ik->ij", own, moves[clusters[place]])
            products = np.einsum("ijk,ij->ik", own, along)
            add_by_group(found, clusters[place], -np.ones(len(own)), products)
        return found.ravel()

    system = LinearOperator((scores.size, scores.size), times, dtype=float)
    return np.asarray(cg(system, scores.ravel(), rtol=1e-9)[0].reshape(scores.shape))


def leverages(blocks: Iterator[tuple[Any, Floats]], clusters: Integers) -> Floats:
    """The trace of each H_g."""
    squares = [(own.reshape(len(own), -1) ** 2).sum(axis=1) for _, own in blocks]
    return np.bincount(clusters, np.concatenate(squares)).astype(float)


def moves_without(roots: Roots, clusters: Integers, scores: Floats) -> Floats:
    """Each d_g."""
    count, size = scores.shape
    moves, direct = np.zeros(scores.shape), np.arange(count)
    if count > _FEW_CLUSTERS:
        # The others' systems have eigenvalues between 1/2 and 1, so 12 passes are enough.
        is_heavy = leverages(roots(), clusters) > 0.5
        moves = _solved_by_passes(roots, clusters, scores * ~is_heavy[:, None])
        direct = direct[is_heavy]
    step = max(1, _MOST_NUMBERS // size**2)
    for start in range(0, len(direct), step):
        chosen = direct[start : start + step]
        moves[chosen] = _solved_directly(roots, clusters, scores, chosen)
    return moves
