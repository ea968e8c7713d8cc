"""The maximum of a structured likelihood, with its redundant and separating columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastlogit._fit.separation import Separation
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.likelihood._elimination import own_columns
from fastlogit.inference.likelihood._maximum import limit_factor
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, StructuredRows
from fastlogit.inference.structured._separation import find_separation

# A column is redundant if less of its variance than this is its own. Elimination subtracts sums
# that are right to about 1e-14, so any less would leave the standard errors under four digits.
_REDUNDANT = 1e-10
_NOISE = 1e-7  # of a standardised column's part in a combination


class Conditioned(NamedTuple):
    """The conditional fit behind a fixed-effects one."""

    maximum: Maximum
    data: StructuredRows  # with the dropped columns too
    rows: Integers  # one of the fixed-effects model's for each group


@dataclass
class Maximum:
    fit: StructuredFit  # without the dropped columns
    dropped: Flags  # of X's columns
    factor: Parameters  # of the covariance, less the nuisance parameters' own part
    undetermined: Parameters  # directions that separation leaves open
    aliases: Parameters  # for each dropped column, a direction that changes no probability
    separation: Separation | None = None
    correction: tuple[float, float] | None = None  # its size and the slopes', in standard errors
    conditioned: Conditioned | None = None
    least_loss: float | None = None  # if the slopes have since been moved off the maximum
    # Of a conditional fit, which has no effects: `undetermined` as the plain maximum had it.
    plain_undetermined: Parameters | None = None

    @property
    def open_directions(self) -> Floats:
        """Those of the separation, over the free standardised slopes."""
        return _open_directions(self.separation, len(self.fit.information))


def _open_directions(separation: Separation | None, size: int) -> Floats:
    if separation is None:
        return np.zeros((size, 0))
    return np.asarray(separation.directions * (np.abs(separation.directions) > _NOISE))


def at_zero_slopes(data: StructuredRows) -> tuple[StructuredFit, Flags]:
    """The curvature there, and which of its free columns the rest of the model does not span."""
    plain = StructuredFit(data.without_offsets(), 0)
    order = data.in_order_of_precedence(plain.free_columns)
    own = own_columns(plain.information[np.ix_(order, order)], _REDUNDANT * plain.sizes[order])
    return plain, own[np.argsort(order)]


def _aliases(plain: StructuredFit, own: Flags, dropped: Flags) -> Parameters:
    data, gram = plain.data, plain.information
    combinations = np.eye(len(own))[:, ~own]
    combinations[own] = -np.linalg.solve(gram[np.ix_(own, own)], gram[np.ix_(own, ~own)])
    found = plain.along(combinations * (np.abs(combinations) > _NOISE))
    idle = np.flatnonzero(dropped & plain.scaling.idle)
    slopes = np.zeros((data.columns, len(idle)))
    slopes[idle, np.arange(len(idle))] = 1
    nuisance = data.absorb(np.zeros((len(found.nuisance), len(idle))), -data.moments.lowest[idle])
    return Parameters(np.hstack([found.slopes, slopes]), np.hstack([found.nuisance, nuisance]))


def maximise(data: StructuredRows, maxiter: int, start: Parameters | None, tol: float) -> Maximum:
    plain, own = at_zero_slopes(data)
    dropped = np.ones(data.columns, bool)
    dropped[plain.free_columns[own]] = False
    aliases, at_zero = _aliases(plain, own, dropped), plain.information[np.ix_(own, own)]
    slopes, thresholds = start or (None, np.zeros(0))
    rising = thresholds.size > 0 and (np.diff(thresholds) > 0).all()
    same_start = own.all() and start is None and data.offsets is None
    fit = StructuredFit(
        data.without(dropped),
        maxiter,
        slopes,
        thresholds if rising else None,
        tol,
        plain if same_start else None,
    )
    del plain  # it holds a number for each level and column
    flat = _open_directions(separation := find_separation(fit, at_zero), len(at_zero))
    if separation is not None:
        fit.report = replace(fit.report, stop_reason="separated")
        fit.loss = 0.0 if separation.complete else fit.loss  # its limit
    factor = limit_factor(fit.information, flat)
    return Maximum(fit, dropped, fit.along(factor), fit.along(flat), aliases, separation)


def spans(data: StructuredRows, vector: Floats) -> bool:
    """Whether the columns and the nuisance parameters can stand in for these scores."""
    wider = data.beside(vector)
    plain, own = at_zero_slopes(wider)
    return wider.columns - 1 not in plain.free_columns[own]
