"""Confirms separation with a linear programme, and finds the columns and rows involved.

A direction separates if it lowers no row's odds of its own class against any other, and raises
some (Albert and Anderson 1984; Konis 2007). After the solver has followed such directions, the
Hessian is flat along them, so the programme has only the flat directions to search.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse as sp

from . import _core
from ._design import SCORES, Design, typical_size
from ._scaling import Scaling
from ._types import Floats, Integers

LARGEST_DIAGNOSIS = 1000  # coefficients
_FLAT = 1e-9  # curvature, as a share of the total weight
_ZERO = 1e-7  # a change in a score, along a direction of unit length
_RAISED = 1e-3  # a margin that the programme has lifted off zero
_MOST_PRUNED = 64  # columns, past which a shorter list is not worth more programmes
_LARGEST_TABLE = 1 << 26
_BATCH = 1000  # constraints added to the programme at a time


@dataclass
class Separation:
    columns: Integers  # a few that suffice; empty if the problem was too large to search
    directions: Floats  # orthonormal columns in theta, about which the other rows say nothing
    complete: bool


def _margins(
    design: Design,
    targets: Floats,
    weights: Floats | None,
    scaling: Scaling,
    direction: Floats,
    threads: int,
) -> Floats:
    """How a direction changes the odds that must not fall: an entry for each constraint."""
    coef, intercept = scaling.restore(direction)
    scores = design.predict(coef, intercept, None, SCORES, threads)
    if weights is not None:
        scores, targets = scores[weights > 0], targets[weights > 0]
    if len(direction) == 1:
        return np.concatenate([scores[targets > 0, 0], -scores[targets < 1, 0]])
    own = targets[:, None] == np.arange(len(direction))
    return (scores[own][:, None] - scores)[~own]


def _cheapest_direction(margins: Floats, costly: Floats, order: Integers) -> Floats:
    """Raises as many margins as it can to 1, none below 0, at the least L1 norm of `costly @ z`."""
    size, terms = margins.shape[1], len(costly)
    chosen = order[:_BATCH]
    while True:
        count = len(chosen)
        found = scipy.optimize.linprog(
            np.concatenate([np.zeros(size), np.full(count, 1e6), np.ones(terms)]),
            A_ub=sp.block_array(
                [
                    [sp.csr_array(-margins[chosen]), -sp.eye_array(count), None],
                    [sp.csr_array(costly), None, -sp.eye_array(terms)],
                    [sp.csr_array(-costly), None, -sp.eye_array(terms)],
                ]
            ),
            b_ub=np.concatenate([-np.ones(count), np.zeros(2 * terms)]),
            bounds=[(None, None)] * size + [(0, 1)] * count + [(0, None)] * terms,
        )
        if found.x is None:
            return np.zeros(size)
        reached = margins @ found.x[:size]
        # Rows that the programme has seen count as met, and so do their equals.
        short = (reached < 1 - 1e-6) & ~np.isin(reached.round(9), reached[chosen].round(9))
        if not short.any() or count >= 10 * _BATCH:
            return np.asarray(found.x[:size])
        chosen = np.concatenate(
            [chosen, np.flatnonzero(short)[np.argsort(reached[short])[:_BATCH]]]
        )


def _sparse_direction(margins: Floats, basis: Floats, columns: Integers, order: Integers) -> Floats:
    """A direction that separates all the rows that can be, by few columns.

    The rows of `basis` are coefficients, of these `columns`, and -1 marks an intercept.
    """
    costly, columns = basis[columns >= 0], columns[columns >= 0]
    best = _cheapest_direction(margins, costly, order)
    most = np.count_nonzero(margins @ best > _RAISED)
    sizes = np.bincount(columns, np.abs(costly @ best))
    ranked = np.argsort(-sizes)[: np.count_nonzero(sizes > _ZERO)]
    # An L1 norm takes a little help from any column. Bisect for how many of the largest suffice.
    too_few, enough = 0, len(ranked)
    while most and enough - too_few > 1 and len(ranked) <= _MOST_PRUNED:
        count = (too_few + enough) // 2
        within = scipy.linalg.null_space(
            np.vstack([costly[~np.isin(columns, ranked[:count])], 0 * best]), _ZERO
        )
        trial = (
            within @ _cheapest_direction(margins @ within, costly @ within, order)
            if within.size
            else 0 * best
        )
        if np.count_nonzero(margins @ trial > _RAISED) >= most:
            best, enough = trial, count
        else:
            too_few = count
    return best


def find_separation(
    design: Design,
    targets: Floats,
    weights: Floats | None,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats,
    complete: bool,
    threads: int,
) -> Separation | None:
    """`complete` says that theta is known to classify every row."""
    free = np.tile(scaling.free_coordinates(), (len(theta), 1))
    free[0] &= len(theta) == 1  # the first class is the reference
    coordinates = np.flatnonzero(free)
    basis = np.eye(len(coordinates))
    if not complete:
        hessian = problem.sums(theta, ([coordinates.tolist()], np.inf, True), threads)[2][0]
        curvatures, basis = np.linalg.eigh(hessian)
        basis = basis[:, curvatures < _FLAT * (design.rows if weights is None else weights.sum())]
        if not basis.size:
            return None
    flat = np.zeros((theta.size, basis.shape[1]))
    flat[coordinates] = basis
    unnamed = Separation(np.zeros(0, np.intp), flat, complete)
    if design.rows * len(theta) * basis.shape[1] > _LARGEST_TABLE:
        return unnamed

    def margins_of(direction: Floats) -> Floats:
        return _margins(design, targets, weights, scaling, direction.reshape(theta.shape), threads)

    margins = np.column_stack([margins_of(direction) for direction in flat.T])
    moved = np.abs(margins).max(axis=1) > _ZERO
    if not moved.any():
        return None
    margins = margins[moved]
    margins[np.abs(margins) < _ZERO / 100] = 0
    own = coordinates % theta.shape[1]
    # The rows nearest the fitted boundary are the likeliest to bind.
    order = np.argsort(margins_of(theta)[moved])
    best = _sparse_direction(margins, basis, np.where(own < theta.shape[1] - 1, own, -1), order)
    separated = margins @ best > _RAISED
    if not separated.any():
        return unnamed if complete else None

    direction = (flat @ best).reshape(theta.shape)
    direction *= np.abs(direction) > _ZERO * np.abs(direction).max()
    sizes = np.abs(direction[:, :-1]).max(axis=0) * scaling.scale
    sizes, columns = sizes[sizes > 0], np.flatnonzero(sizes)
    columns = columns if scaling.kept is None else scaling.kept[columns]
    # Beside an extreme entry, a column's other entries pass for zeros. They must agree too.
    typical = max(
        (
            size * typical_size(design.column(int(j)))
            for size, j in zip(sizes, columns, strict=True)
        ),
        default=1,
    )
    if not complete and typical < _RAISED and margins_of(direction).min() < -_RAISED * typical:
        return None
    if not (complete or separated.all()):
        rest = margins[~separated]
        flat = flat @ scipy.linalg.null_space(rest.T @ rest, 1e-12)
    return Separation(columns, flat, complete or bool(moved.all() and separated.all()))
