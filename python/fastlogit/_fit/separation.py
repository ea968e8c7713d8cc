"""Confirms separation, and finds the columns involved.

A direction separates if it lowers no row's odds of its own class against any other, and raises
some (Albert and Anderson 1984). After the solver has followed such directions, the Hessian is flat
along them and their rows are saturated, so there is little left to search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from fastlogit import _core
from fastlogit._fit.family import Binomial
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.training import MarginQuery, Target, Training
from fastlogit._types import Flags, Floats, Integers

LARGEST_DIAGNOSIS = 4096  # coefficients
# The search holds a margin for each row, rival class and flat direction, up to these limits.
_MOST_MARGINS, _MOST_DIRECTIONS, _MOST_FLOPS = 1 << 25, 1000, 1e10
_FEW_MARGINS = 1 << 20  # past these, a stream hands over only the ones that move
_FLAT = 1e-9  # curvature, as a share of the total weight
SATURATED = 6  # log-odds that any separated row has passed when the solver stops
_ZERO = 1e-7  # a change in a score, along a direction of unit length
_MOVE = 100 * _ZERO  # the least such change that counts
_RAISED = 3  # a margin that a search has lifted off zero
_LOWERED = 0.1  # a fall in a margin that is no noise beside that
_FAINT = 1e-4  # the typical change in a score, along a difference of nearly equal columns
_RIDGE = 1e-14  # keeps a search from magnifying margins that are only noise
_MOST_ROUNDS = 8
_FAR = 100  # times a direction, which takes the raised margins past 300
# A row is tied if its move is below this share of the terms that add up to it.
_TIED, _TIED_IN_FLOAT32 = 1e-12, 3e-7
_NO_MOVE = 1e-18  # along a direction of unit length, where those terms are zeros
_RIDGE_OF_TIES, _MOST_REFINEMENTS = 1e-13, 4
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


def _split(rows: Floats) -> tuple[Floats, Floats]:
    """Orthonormal directions that leave the rows at zero but for noise, and the others."""
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    still = sizes <= len(rows) * _ZERO**2 + 1e-14 * sizes.max(initial=0)
    return directions[:, still], directions[:, ~still]


def _moves(rows: Floats) -> Flags:
    return np.abs(rows).max(axis=1, initial=0) > _MOVE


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
    data: Training, problem: _core.Problem, movable: Flags, theta: Floats | None, threads: int
) -> Floats:
    """Without a point, all directions."""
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


def most_margins(directions: int) -> int:
    """That a search along this many directions may hold."""
    if directions > _MOST_DIRECTIONS:
        return 0
    return int(min(_MOST_MARGINS / directions, _MOST_FLOPS / directions**2))


def _without_noise(direction: Floats) -> Floats:
    sizes = np.abs(direction)
    return np.asarray(direction * (sizes > 10 * _ZERO * sizes.max()))


class Found(NamedTuple):
    direction: Floats  # in theta, by few columns
    undetermined: Floats
    complete: bool

    @property
    def plain_direction(self) -> Floats:
        """Without the entries that are only noise beside its largest."""
        return _without_noise(self.direction)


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
    everything = bool(open_rows.all() and moving.all() and raised[:real].all())
    return Found(flat @ best, flat @ _split(margins[~raised])[0], everything)


def _precisions(data: Training, scaling: Scaling) -> Floats:
    """The share of each coordinate's entries that may be rounding error.

    A column may have been widened from float32, and then its extremes still fit that type. So do
    years and dates, but those are exact. They are known by whole extremes of 1,000 or more, the
    higher of which is at most twice the lower.
    """
    extremes = scaling.of_kept(np.array([data.moments.lowest, data.moments.highest]))
    with np.errstate(over="ignore"):
        is_narrow = (extremes.astype(np.float32) == extremes).all(axis=0)
    lowest, highest = extremes
    is_year = (extremes % 1 == 0).all(axis=0) & (lowest >= 1000) & (highest <= 2 * lowest)
    is_narrow &= data.single | ~is_year
    return np.append(np.where(is_narrow, _TIED_IN_FLOAT32, _TIED), _TIED)


def _can_be_followed(
    data: Training,
    scaling: Scaling,
    problem: _core.Problem,
    movable: Flags,
    theta: Floats,
    direction: Floats,
    threads: int,
) -> bool:
    """Whether the loss stays low along a direction, for as far as rounding lets a fit go.

    The search passes over small falls in margins as noise. But beside an extreme entry, or among
    nearly equal columns, every ordinary row's move is small, and its fall is real. To tell the two
    apart, the noise is taken out of the direction d, by the Hessian H at a point where the rows
    that it raises have no curvature left:

        d <- d - inverse(H + ridge) H d

    H d is a product, which keeps the digits that the entries of H would lose.
    """
    coordinates, far = np.flatnonzero(movable), theta + _FAR * direction
    sums = problem.sums(far, _core.CurvatureRequest([coordinates.tolist()]), threads)
    (hessian,), curvatures = sums.curvature, np.zeros(theta.shape)
    loss = problem.sums(theta, None, threads).loss + data.lightest
    # These are the typical sizes of the entries in the rows that are not saturated, before
    # centring. The loss stands for the sum of those rows' curvatures.
    curvatures[movable] = hessian.diagonal().clip(0)
    sizes = np.sqrt(curvatures / loss)
    sizes[:, :-1] += sizes[:, -1:] * np.abs(scaling.centre * scaling.scale)
    errors = (_precisions(data, scaling) * sizes + _NO_MOVE).ravel()

    def keeps_the_loss_low(own: Floats) -> bool:
        end = theta.ravel() + own / (np.abs(own) @ errors)
        return bool(problem.sums(end, None, threads).loss < 2 * loss)

    hessian[np.diag_indices_from(hessian)] += _RIDGE_OF_TIES * data.totals.sum()
    factor, start = scipy.linalg.lu_factor(hessian), _without_noise(direction.ravel())
    refined = start.copy()
    for _ in range(_MOST_REFINEMENTS):
        if keeps_the_loss_low(_without_noise(refined)):
            return True
        request = _core.CurvatureRequest([], vector=refined)
        product = problem.sums(far, request, threads).curvature[0].ravel()
        refined[coordinates] -= scipy.linalg.lu_solve(factor, product[coordinates])
        if refined @ start < start @ start / 2:  # the direction itself was noise
            return False
        if keeps_the_loss_low(refined):
            return True
    return False


def find_separation(
    data: Training,
    target: Target,
    scaling: Scaling,
    problem: _core.Problem,
    theta: Floats,
    complete: bool,
    threads: int,
    lone: Sequence[int] = (),
) -> Separation | None:
    """`complete` says that theta is known to classify every row.

    `lone` has the columns that are known to separate on their own. They are proof enough, so if the
    search then fails, every flat direction counts as open.
    """
    may_fall, may_rise = scaling.open_directions(target.rows)
    movable = may_fall | may_rise
    if target.family.shift_invariant:
        movable[0] &= ~(may_fall & may_rise).all(axis=0)  # the first class is the reference
    flat = _flat_directions(data, problem, movable, None if complete else theta, threads)
    if not (size := flat.shape[1]):
        return None
    unsearched = Separation(np.array(lone, np.intp), flat, complete)
    if not (most := most_margins(size)):
        return unsearched
    models = scaling.unscale(np.vstack([theta.ravel(), flat.T]).reshape(-1, *theta.shape))
    least_move = _MOVE * (data.rows * len(theta) * size > _FEW_MARGINS)
    if (gathered := data.margins(target, MarginQuery(*models, most, least_move))) is None:
        return unsearched

    margins, open_rows = gathered[:, 1:], (gathered[:, 0] > SATURATED) | complete
    side = (may_rise.astype(float) - may_fall).ravel()
    found = search_margins(flat, margins, open_rows, side, theta.shape[1], threads)
    if found is None and len(margins) and (longer := _magnified(flat, margins))[0] is not flat:
        found = search_margins(*longer, open_rows, side, theta.shape[1], threads)
        found = found and found._replace(undetermined=np.linalg.qr(found.undetermined)[0])
    if found is None:
        return unsearched if complete or lone else None
    is_used = found.plain_direction.reshape(theta.shape)[:, :-1].any(axis=0) & (scaling.scale > 0)
    columns = scaling.positions(np.flatnonzero(is_used))
    if complete:
        return Separation(columns, flat, True)
    direction = found.direction.reshape(theta.shape)
    if not (lone or _can_be_followed(data, scaling, problem, movable, theta, direction, threads)):
        return None
    return Separation(columns, found.undetermined, found.complete)
