"""The derivative of a formula's columns by one variable, row by row."""

from __future__ import annotations

import numpy as np

from fastlogit._frames.matrices import dense
from fastlogit._types import Floats
from fastlogit.inference.data._variables import Counterfactual, Variable

_FIRST_STEP = 1e-5  # of the value, or of the variable's spread if that is less or the value is 0
_LEAST_STEP = 1e-9  # of the spread, at first
_SHRINK, _MOST_ROUNDS = 32, 8
_AGREEMENT, _STEADY = 1e-3, 1e-4  # of the two sides' quotients, and of one side's at two steps
_ROUNDING = 1e-14  # of a column's value


def column_slopes(rows: Counterfactual, variable: Variable) -> Floats:
    """Differences on both sides, at a step that each row shrinks until they agree.

    At a kink they never do, and the slope is their mean. At a jump, or at the edge of a term's
    domain, only one side settles, and it is that side's. If neither does, as for a root at 0, the
    slope is NaN. A row without a value stays where a term has filled it in, so its slope is 0.
    """
    x = rows.smooth_values(name := variable.name)
    least = np.spacing(np.where(np.isfinite(x), np.abs(x), 0))  # the smallest step that moves x
    size = np.where(x == 0, variable.spread, np.minimum(np.abs(x), variable.spread))
    step = np.maximum(_FIRST_STEP * size, _LEAST_STEP * variable.spread)
    # At 0 nothing says how small a step is small enough, so the sides must agree more closely.
    agreement = np.where(x == 0, _AGREEMENT**2, _AGREEMENT)[:, None]
    here = dense(rows.columns({name: x}, True))
    settled = np.full((2, *here.shape), np.nan)  # each side's quotient
    settled[:, np.isnan(x)] = 0
    first, last = None, np.full_like(settled, np.nan)
    for _ in range(_MOST_ROUNDS):
        # Equal steps would agree where a column is steep and odd, as `arcsinh` is about 0.
        steps = np.maximum((x + step) - x, least) * np.array([[-1], [2]])
        moved = np.array([dense(rows.columns({name: x + own}, True)) for own in steps])
        sides = (moved - here) / ((x + steps) - x)[..., None]
        noise = _ROUNDING * np.abs(here) / np.abs(steps[0, :, None])
        agree = np.abs(sides[0] - sides[1]) <= agreement * np.abs(sides).sum(axis=0) + noise
        is_open = np.isnan(settled).any(axis=0)
        settled = np.where(is_open & agree, (2 * sides[0] + sides[1]) / 3, settled)
        first = sides if first is None else first
        # A quotient that keeps falling is on its way to 0, as at the bottom of a parabola.
        is_steady = np.abs(sides) < _AGREEMENT * np.abs(first)
        is_steady |= np.abs(sides - last) <= _STEADY * np.abs(last) + noise
        is_steady &= step[:, None] >= least[:, None]
        settled = np.where(np.isnan(settled) & is_steady, sides, settled)
        if not np.isnan(settled).any():
            break
        last, step = sides, step / _SHRINK
    left, right = settled
    return np.where(np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2))
