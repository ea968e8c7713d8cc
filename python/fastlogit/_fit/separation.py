"""Confirms separation, and finds the columns involved.

A direction separates if it lowers no row's odds of its own class against any other, and raises
some (Albert and Anderson 1984). After the solver has followed such directions, the Hessian is flat
along them and their rows are saturated, so there is little left to search.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from fastlogit import _core
from fastlogit._data.design import typical_size
from fastlogit._fit.family import Binomial
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.training import InMemory, Target, Training
from fastlogit._types import Flags, Floats, Integers

LARGEST_DIAGNOSIS = 4096  # coefficients
# The search holds a margin for each row, rival class and flat direction, up to these limits.
_MOST_MARGINS, _MOST_DIRECTIONS, _MOST_FLOPS = 1 << 25, 1000, 1e10
_FLAT = 1e-9  # curvature, as a share of the total weight
SATURATED = 6  # log-odds that any separated row has passed when the solver stops
_ZERO = 1e-7  # a change in a score, along a direction of unit length
_RAISED = 3  # a margin that a search has lifted off zero
_LOWERED = 0.1  # a fall in a margin that is no noise beside that
_CARRIED = 1e4  # a margin far past any that the solver gives a separated row for its own sake
_FAINT = 1e-4  # the typical change in a score, along a difference of nearly equal columns
_KEPT_CURVATURE = 1e-4  # the most that a separating direction has left, as a share of that at zero
_NO_RISE = 1e-6  # a share of the loss to which a fit counts as indifferent
_RIDGE = 1e-14  # keeps a search from magnifying margins that are only noise
_MOST_ROUNDS = 8
_MOST_NAMED = 64  # columns, past which a shorter list is not worth more searches


@dataclass
class Separation:
    columns: Integers  # a few that suffice; empty if the search was too large, or failed
    directions: Floats  # orthonormal columns in theta, about which the other rows say nothing
    complete: bool


def _highest_of_others(values: Floats) -> Floats:
    """For each row, the highest of the other rows in each column."""
    second, first = np.partition(values, -2, axis=0)[-2:]
    return np.where(values == first, second, first)


def lone_separators(data: Training, target: Target, scaling: Scaling) -> Integers:
    """The columns in which one threshold has some classes on one side and the rest on the other."""
    lowest, highest = data.class_ranges(target, scaling.kept)
    may_fall, may_rise = scaling.open_directions(target.rows)[..., :-1]
    found = np.zeros(lowest.shape[1], bool)
    rest_lowest, rest_highest = -_highest_of_others(-lowest), _highest_of_others(highest)
    for output, own in enumerate(range(len(lowest) - len(target.rows), len(lowest))):
        for is_open, below, above in (
            (may_rise[output], rest_highest[own], lowest[own]),
            (may_fall[output], highest[own], rest_lowest[own]),
        ):
            apart = below <= above if scaling.free_intercept else (below <= 0) & (above >= 0)
            found |= is_open & apart
    if target.family.shift_invariant and scaling.free_intercept:
        # Several classes may lie on each side.
        order = lowest.argsort(axis=0)
        starts, ends = (np.take_along_axis(own, order, 0) for own in (lowest, highest))
        has_gap = (np.maximum.accumulate(ends)[:-1] <= starts[1:]).any(axis=0)
        found |= has_gap & (may_fall & may_rise).all(axis=0)
    found &= lowest.min(axis=0) < highest.max(axis=0)
    return scaling.positions(np.flatnonzero(found))


@dataclass
class _Margins:
    """The log-odds that must not fall: one for each row and each class that it is not."""

    data: InMemory
    target: Target
    scaling: Scaling
    threads: int

    def of(self, theta: Floats, with_offsets: bool = False) -> Floats:
        data, targets = self.data, self.data.targets(self.target)
        coef, intercept = self.scaling.unscale(theta.reshape(self.target.family.outputs, -1))
        offsets = (
            data.offsets[self.target.rows] if with_offsets and data.offsets is not None else None
        )
        scores = data.design.predict(
            coef, intercept, offsets, _core.Prediction.scores, self.threads
        )
        if data.weights is not None:
            scores, targets = scores[data.weights > 0], targets[data.weights > 0]
        return self.target.family.margins(scores, targets)


def _split(rows: Floats) -> tuple[Floats, Floats]:
    """Orthonormal directions that leave the rows at zero but for noise, and the others."""
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    still = sizes <= len(rows) * _ZERO**2 + 1e-14 * sizes.max(initial=0)
    return directions[:, still], directions[:, ~still]


def _moves(rows: Floats) -> Flags:
    return np.abs(rows).max(axis=1, initial=0) > 100 * _ZERO


def _raise_margins(margins: Floats, threads: int) -> Floats:
    """The direction that raises most: a logistic fit to these rows, each of them an event."""
    active = _split(margins)[1]
    rows, size = margins @ active, active.shape[1]
    if not size:
        return np.zeros(margins.shape[1])
    scale = np.append(1 / np.sqrt((rows**2).mean(axis=0)), 0)  # there is no intercept
    zeros = np.zeros(size + 1)
    scaling = _core.Scaling(zeros, scale, np.append(np.abs(rows).max(axis=0), 0) * scale)
    events = np.ones(len(rows))
    job = _core.Job(
        _core.in_memory(_core.dense(rows), events, family=Binomial().core(), scaling=scaling),
        l2=_RIDGE * scale**2,
        l1=zeros,
        strengths=[1],
        start=zeros,
        algorithm=_core.Algorithm.auto,
        tolerance=1e-6,
        max_iterations=200,
        separated_below=np.exp(-_RAISED - 1),  # every margin is then raised
    )
    (answer,) = _core.solve([job], threads)
    return active @ (answer.thetas[0] * scale)[:-1]


def _separating_direction(margins: Floats, threads: int) -> tuple[Floats, Flags] | None:
    """One that raises all the margins that can be raised, and which those are.

    The margins that a fit leaves low hold each other back, so the next one keeps them at zero.
    """
    within, raised = np.eye(margins.shape[1]), _moves(margins)
    for _ in range(_MOST_ROUNDS):
        if not raised.any():
            break
        rows = margins[raised] @ within
        direction = _raise_margins(rows, threads)
        if not (held := rows @ direction < _RAISED).any():
            return within @ direction, raised
        within = within @ _split(rows[held])[0]
        raised[raised] = ~held
        raised &= _moves(margins @ within)
    return None


def _fewest_columns(
    margins: Floats, raised: Flags, flat: Floats, width: int, direction: Floats, threads: int
) -> Floats:
    """A direction that raises the same margins, by as few of this one's largest columns as will."""
    columns = np.arange(len(flat)) % width
    sizes = np.bincount(columns, np.abs(flat @ direction))[:-1]
    ranked = np.argsort(-sizes)[: np.count_nonzero(sizes > _ZERO * sizes.max(initial=0))]
    still = _split(margins[~raised])[0]
    too_few, enough = 0, len(ranked)
    while enough - too_few > 1 and too_few < _MOST_NAMED:
        count = min((too_few + enough) // 2, 2 * too_few + 1)
        left_out = ~np.isin(columns, [*ranked[:count], width - 1])
        within = still @ _split(flat[left_out] @ still)[0]
        rows = margins[raised] @ within
        trial = _raise_margins(rows, threads) if _moves(rows).all() else None
        if trial is not None and (rows @ trial).min() >= _RAISED:
            direction, enough = within @ trial, count
        else:
            too_few = count
    return direction


def _null_space(hessian: Floats, least: float) -> Floats:
    """Orthonormal directions of less than this curvature, from a pivoted Cholesky factor."""
    if hessian.diagonal().max() <= least:
        return np.eye(len(hessian))
    upper, order, rank, _ = scipy.linalg.lapack.dpstrf(hessian, tol=least)
    basis = np.eye(len(hessian), len(hessian) - rank, -rank)
    basis[:rank] = -scipy.linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    return np.linalg.qr(basis[np.argsort(order)])[0]


def _flat_directions(
    data: Training,
    target: Target,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats | None,
    threads: int,
) -> Floats:
    """Without a point, all directions."""
    may_fall, may_rise = scaling.open_directions(target.rows)
    movable = may_fall | may_rise
    if target.family.shift_invariant:
        movable[0] &= ~(may_fall & may_rise).all(axis=0)  # the first class is the reference
    coordinates = np.flatnonzero(movable)
    if coordinates.size and theta is not None:
        request = _core.CurvatureRequest([coordinates.tolist()])
        (hessian,) = problem.sums(theta, request, threads).curvature
        basis = _null_space(hessian, _FLAT * data.totals.sum())
    else:
        basis = np.eye(len(coordinates))
    flat = np.zeros((movable.size, basis.shape[1]))
    flat[coordinates] = basis
    return flat


def confirms_by_sums(
    data: Training,
    target: Target,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats,
    threads: int,
) -> bool:
    """Whether a suspicion of separation stands, from a few passes that need no row in hand.

    Some direction must have lost nearly all the curvature that it had at zero, and collinear
    columns lose none. Extreme rows lose theirs too, so the other rows must also be
    indifferent to theta's part along it.
    """

    def times_hessian(at: Floats, directions: Floats) -> Floats:
        """Products keep the digits that the Hessian's entries would lose."""
        request = _core.CurvatureRequest([], vector=directions.T.ravel())
        return problem.sums(at, request, threads).curvature[0]

    flat, zeros = _flat_directions(data, target, scaling, problem, theta, threads), 0 * theta
    if not flat.size:
        return False
    # In the eigenvectors, each faint direction gets a product of its own, and so its own digits.
    flat = flat @ np.linalg.eigh(times_hessian(zeros, flat) @ flat)[1]
    products = times_hessian(zeros, flat)
    sizes = (products * flat.T).sum(axis=1)
    if not (moves := sizes > _FLAT**2 * data.totals.sum()).any():
        return False
    flat, products = (
        flat[:, moves] / sizes[moves] ** 0.5,
        products[moves] / sizes[moves, None] ** 0.5,
    )
    kept, turn = np.linalg.eigh(times_hessian(theta, flat) @ flat)
    parts, loss = turn.T @ products @ theta.ravel(), problem.sums(theta, None, threads).loss
    # Doubling a part would cost the rows that are not saturated about kept * part^2 / 2.
    is_free = (kept < _KEPT_CURVATURE) & (np.abs(kept) * parts**2 < _NO_RISE * loss)
    # A part counts if it moves at least one row's score by about 1.
    return bool(is_free.any() and np.abs(parts[is_free]).max() ** 2 >= data.lightest)


def _magnified(flat: Floats, margins: Floats) -> tuple[Floats, Floats]:
    """The same span, stretched where nearly equal columns would pass for equal ones."""
    _, sizes, turn = np.linalg.svd(np.linalg.qr(margins, mode="r"))
    typical = np.pad(sizes, (0, len(turn) - len(sizes))) / np.sqrt(len(margins))
    is_faint = (typical < _FAINT) & (typical > _FAINT * _ZERO)
    if not is_faint.any():
        return flat, margins
    faint = turn[is_faint].T
    gains = np.minimum(_FAINT / typical[is_faint], 1 / _FAINT)
    stretch = np.eye(len(turn)) + (faint * (gains - 1)) @ faint.T
    return flat @ stretch, margins @ stretch


def is_searchable(margins: int, directions: int) -> bool:
    count = margins * directions
    return (
        count <= _MOST_MARGINS
        and directions <= _MOST_DIRECTIONS
        and count * directions <= _MOST_FLOPS
    )


class Found(NamedTuple):
    direction: Floats  # in theta, by few columns
    undetermined: Floats
    complete: bool


def search_margins(
    flat: Floats, margins: Floats, open_rows: Flags, side: Floats, width: int, threads: int
) -> Found | None:
    """`margins` has a column for each flat direction, and only its open rows may move.

    `side` is 1 for a coordinate that may only rise, and -1 for one that may only fall.
    """
    given, allowed = margins, _split(margins[~open_rows])[0]
    # Collinear columns give flat directions too, whose margins are only noise.
    margins = margins[open_rows] @ allowed
    idle, active = _split(margins)
    flat, margins = flat @ allowed, margins @ active @ active.T if idle.size else margins
    moving = _moves(margins)
    margins, real = margins[moving], np.count_nonzero(moving)
    # A bound on one side is one more margin that must not fall.
    margins = np.vstack([margins, (side[:, None] * flat)[side != 0]])

    found = _separating_direction(margins, threads) if real else None
    if found is None or not found[1][:real].any():
        return None
    best, raised = found
    best = _fewest_columns(margins, raised, flat, width, best, threads)
    # Between nearly equal columns, a direction can be so long that what passed for noise matters.
    if (given @ (allowed @ best)).min(initial=0) < -_LOWERED:
        return None
    direction = flat @ best
    direction *= np.abs(direction) > 10 * _ZERO * np.abs(direction).max()
    everything = bool(open_rows.all() and moving.all() and raised[:real].all())
    return Found(direction, flat @ _split(margins[~raised])[0], everything)


def is_outliers_work(data: InMemory, columns: Integers, sizes: Floats, least_margin: float) -> bool:
    """Beside an extreme entry, a column's other entries pass for zeros. They must agree too."""
    typical = max(sizes * [typical_size(data.design.column(int(j))) for j in columns], default=1)
    return bool(typical < 1e-2 and least_margin < -1e-3 * typical)


def _is_followed_far(moves: Floats, fitted: Floats) -> bool:
    """Whether the fit has gone so far along a direction that its falls in margins are no noise.

    A separated row's margin stops at a few dozen. A far larger one belongs to an extreme row, which
    the fit carried along while it followed the same direction for the sake of the other rows.
    """
    raised = moves > moves.max() * _ZERO**0.5
    if fitted[raised].min() < _CARRIED:
        return False
    return bool((fitted[raised] / moves[raised]).min() * moves.min() < -_LOWERED)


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
    may_fall, may_rise = scaling.open_directions(target.rows)
    flat = _flat_directions(data, target, scaling, problem, None if complete else theta, threads)
    if not (size := flat.shape[1]):
        return None
    unnamed = Separation(np.zeros(0, np.intp), flat, complete)
    if not is_searchable(data.rows * max(len(theta) - 1, 1), size):
        return unnamed

    measure = _Margins(data, target, scaling, threads)
    margins = np.array([measure.of(direction) for direction in flat.T]).T
    fitted = measure.of(theta, with_offsets=True)
    open_rows = (fitted > SATURATED) | complete
    side = (may_rise.astype(float) - may_fall).ravel()
    found = search_margins(flat, margins, open_rows, side, theta.shape[1], threads)
    if found is None and (longer := _magnified(flat, margins))[0] is not flat:
        found = search_margins(*longer, open_rows, side, theta.shape[1], threads)
        found = found and found._replace(undetermined=np.linalg.qr(found.undetermined)[0])
    if found is None:
        return unnamed if complete else None
    direction = found.direction.reshape(theta.shape)
    sizes = np.abs(direction[:, :-1]).max(axis=0) * scaling.scale
    sizes, columns = sizes[sizes > 0], scaling.positions(np.flatnonzero(sizes))
    if complete:
        return Separation(columns, flat, True)
    moves = measure.of(direction)
    if is_outliers_work(data, columns, sizes, moves.min()) or _is_followed_far(moves, fitted):
        return None
    return Separation(columns, found.undetermined, found.complete)
