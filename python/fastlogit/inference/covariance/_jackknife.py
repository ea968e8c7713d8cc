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

_TOLERANCE, _MOST_PASSES = 1e-9, 500


def moves_without(
    roots: Callable[[], Iterator[tuple[Any, Floats]]], clusters: Integers, scores: Floats
) -> Floats:
    """Each d_g. `roots` gives each unit some rows, whose squares add up to its information.

    Conjugate gradients solve for all clusters at once, so no H_g is ever formed.
    """

    def own_parts(moves: Floats) -> Floats:
        """Each H_g d_g."""
        found = np.zeros(scores.shape)
        for place, own in roots():
            own = own.reshape(len(own), -1, scores.shape[1])
            along = np.einsum("ijk,ik->ij", own, moves[clusters[place]])
            products = np.einsum("ijk,ij->ik", own, along)
            add_by_group(found, clusters[place], np.ones(len(own)), products)
        return found

    def times(flat: Floats) -> Floats:
        return flat - own_parts(flat.reshape(scores.shape)).ravel()

    # The scores at the exact maximum are 0 along any direction that rests on one cluster. What the
    # solver left of them would be divided by 0.
    scores = scores - own_parts(np.broadcast_to(scores.sum(axis=0), scores.shape))
    system = LinearOperator((scores.size, scores.size), times, dtype=float)
    moves, failed = cg(system, scores.ravel(), rtol=_TOLERANCE, maxiter=_MOST_PASSES)
    if failed:
        raise ValueError(
            "The jackknife does not settle, as some coefficients rest almost wholly on one cluster."
        )
    return np.asarray(moves.reshape(scores.shape))
