"""Confirms separation with a linear programme, and finds the columns involved.

A direction separates if it lowers no row's odds of its own class against any other, and raises
some (Albert and Anderson 1984; Konis 2007). After the solver has followed such directions, the
Hessian is flat along them and their rows are saturated, so the programme has little to search.
"""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
import scipy.sparse as sp

from . import _core
from ._design import SCORES, typical_size
from ._scaling import Scaling
from ._training import InMemory, Target
from ._types import Floats, Integers

LARGEST_DIAGNOSIS = 1000  # coefficients
_LARGEST_TABLE = 1 << 26  # margins
_FLAT = 1e-9  # curvature, as a share of the total weight
_SATURATED = 6  # log-odds that any separated row has passed when the solver stops
_ZERO = 1e-7  # a change in a score, along a direction of unit length
_RAISED = 1e-3  # a margin that the programme has lifted off zero
_BATCH = 1000  # constraints added to the programme at a time
_MOST_PRUNED = 64  # columns, past which a shorter list is not worth more programmes


@dataclass
class Separation:
    columns: Integers  # a few that suffice; empty if the search was too large, or failed
    directions: Floats  # orthonormal columns in theta, about which the other rows say nothing
    complete: bool


@dataclass
class _Margins:
    """The log-odds that must not fall: one for each row and each class that it is not."""

    data: InMemory
    target: Target
    scaling: Scaling
    threads: int

    def of(self, theta: Floats, with_offsets: bool = False) -> Floats:
        data, targets = self.data, self.data.targets(self.target)
        coef, intercept = self.scaling.restore(theta.reshape(len(self.target.classes), -1))
        offsets = (
            data.offsets[self.target.rows] if with_offsets and data.offsets is not None else None
        )
        scores = data.design.predict(coef, intercept, offsets, SCORES, self.threads)
        if data.weights is not None:
            scores, targets = scores[data.weights > 0], targets[data.weights > 0]
        if len(coef) == 1:
            return np.concatenate([scores[targets > 0, 0], -scores[targets < 1, 0]])
        own = targets[:, None] == np.arange(len(coef))
        return (scores[own][:, None] - scores)[~own]


def _split(rows: Floats) -> tuple[Floats, Floats]:
    """Orthonormal directions that leave the rows at zero but for noise, and the others."""
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    still = sizes <= len(rows) * _ZERO**2 + 1e-14 * sizes.max(initial=0)
    return directions[:, still], directions[:, ~still]


def _cheapest_direction(margins: Floats, costly: Floats, order: Integers) -> Floats | None:
    """Raises as many margins as it can to 1, none below 0, at the least L1 norm of `costly @ z`."""
    size, terms = margins.shape[1], len(costly)
    margins, costly = (table * (np.abs(table) > _ZERO / 10) for table in (margins, costly))
    chosen = order[:_BATCH]
    while True:
        count = len(chosen)
        found = scipy.optimize.linprog(
            np.concatenate([np.zeros(size), np.full(count, 1e4), np.ones(terms)]),
            A_ub=sp.block_array(
                [
                    [sp.csr_array(-margins[chosen]), -sp.eye_array(count), None],
                    [sp.csr_array(costly), None, -sp.eye_array(terms)],
                    [sp.csr_array(-costly), None, -sp.eye_array(terms)],
                ]
            ),
            b_ub=np.concatenate([-np.ones(count), np.zeros(2 * terms)]),
            # A little room below zero keeps rounding from making opposite rows contradict.
            bounds=[(-1e5, 1e5)] * size + [(0, 1 + 1e-5)] * count + [(0, None)] * terms,
        )
        if found.x is None:
            return None
        reached = margins @ found.x[:size]
        # Rows that the programme has seen count as met, and so do their equals.
        short = (reached < 1 - 1e-6) & ~np.isin(reached.round(9), reached[chosen].round(9))
        if not short.any() or count >= 10 * _BATCH:
            return np.asarray(found.x[:size])
        chosen = np.concatenate(
            [chosen, np.flatnonzero(short)[np.argsort(reached[short])[:_BATCH]]]
        )


def _sparse_direction(
    margins: Floats, basis: Floats, columns: Integers, order: Integers
) -> Floats | None:
    """A direction that separates all the rows that can be, by few columns.

    The rows of `basis` are coefficients, of these `columns`, and -1 marks an intercept.
    """
    costly, columns = basis[columns >= 0], columns[columns >= 0]
    if (best := _cheapest_direction(margins, costly, order)) is None:
        return None
    most = np.count_nonzero(margins @ best > _RAISED)
    sizes = np.bincount(columns, np.abs(costly @ best))
    ranked = np.argsort(-sizes)[: np.count_nonzero(sizes > _ZERO)]
    # An L1 norm takes a little help from any column. Bisect for how many of the largest suffice.
    too_few, enough = 0, len(ranked)
    while most and enough - too_few > 1 and len(ranked) <= _MOST_PRUNED:
        count = (too_few + enough) // 2
        within = _split(costly[~np.isin(columns, ranked[:count])])[0]
        trial = (
            _cheapest_direction(margins @ within, costly @ within, order) if within.size else None
        )
        if trial is not None and np.count_nonzero(margins @ within @ trial > _RAISED) >= most:
            best, enough = within @ trial, count
        else:
            too_few = count
    return best


def _flat_directions(
    data: InMemory,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats,
    complete: bool,
    threads: int,
) -> Floats:
    coordinates = np.flatnonzero(scaling.identified_coordinates(len(theta)))
    basis = np.eye(len(coordinates))
    if coordinates.size and not complete:
        hessian = problem.sums(theta, ([coordinates.tolist()], np.inf, True), threads)[2][0]
        curvatures, basis = np.linalg.eigh(hessian)
        basis = basis[:, curvatures < _FLAT * data.totals.sum()]
    flat = np.zeros((theta.size, basis.shape[1]))
    flat[coordinates] = basis
    return flat


def find_separation(
    data: InMemory,
    target: Target,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats,
    complete: bool,
    threads: int,
) -> Separation | None:
    """`complete` says that theta is known to classify every row."""
    flat = _flat_directions(data, scaling, problem, theta, complete, threads)
    if not flat.size:
        return None
    if data.rows * len(theta) * flat.shape[1] > _LARGEST_TABLE:
        return Separation(np.zeros(0, np.intp), flat, complete)

    measure = _Margins(data, target, scaling, threads)
    fitted = measure.of(theta, with_offsets=True)
    margins = np.column_stack([measure.of(direction) for direction in flat.T])
    open_rows = (fitted > _SATURATED) | complete
    allowed = _split(margins[~open_rows])[0]
    # Collinear columns give flat directions too, whose margins are only noise.
    idle, active = (allowed @ directions for directions in _split(margins[open_rows] @ allowed))
    flat, margins = flat @ np.hstack([idle, active]), margins @ np.hstack([0 * idle, active])
    open_rows &= np.abs(margins).max(axis=1, initial=0) > 100 * _ZERO
    if not open_rows.any():
        return None

    margins, width = margins[open_rows], theta.shape[1]
    own = np.arange(theta.size) % width
    # The rows nearest the fitted boundary are the likeliest to bind.
    best = _sparse_direction(
        margins, flat, np.where(own < width - 1, own, -1), np.argsort(fitted[open_rows])
    )
    if best is None or not (separated := margins @ best > _RAISED).any():
        return (
            Separation(np.zeros(0, np.intp), flat, complete) if complete or best is None else None
        )

    direction = (flat @ best).reshape(theta.shape)
    direction *= np.abs(direction) > 10 * _ZERO * np.abs(direction).max()
    sizes = np.abs(direction[:, :-1]).max(axis=0) * scaling.scale
    sizes, columns = sizes[sizes > 0], np.flatnonzero(sizes)
    columns = columns if scaling.kept is None else scaling.kept[columns]
    if complete:
        return Separation(columns, flat, True)
    # Beside an extreme entry, a column's other entries pass for zeros. They must agree too.
    typical = max(sizes * [typical_size(data.design.column(int(j))) for j in columns], default=1)
    if typical < _RAISED and measure.of(direction).min() < -_RAISED * typical:
        return None
    return Separation(
        columns, flat @ _split(margins[~separated])[0], bool(open_rows.all() and separated.all())
    )
