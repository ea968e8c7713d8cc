"""Intervals from the profile likelihood (Venzon and Moolgavkar 1988; Heinze and Schemper 2002)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import brentq

from fastlogit._types import Flags, Floats
from fastlogit.inference.data._observations import Observations
from fastlogit.inference.likelihood._firth import firth
from fastlogit.inference.likelihood._maximum import Fit


def _crossing(excess: Callable[[float], float], origin: float, step: float) -> float:
    """Where a function that is negative at `origin` first reaches zero, going one way."""
    near = origin
    for doubling in range(24):
        far = origin + step * 2**doubling
        if excess(far) > 0:
            return float(brentq(excess, near, far, xtol=1e-9 * abs(step)))
        near = far
    return np.inf * np.sign(step)


# The least loss with the parameters that are not NaN fixed, from a start. Either may be None.
Refit = Callable[[Floats | None, Floats | None], float]


def refit(data: Observations, penalised: bool) -> Refit:
    if penalised:
        return lambda fixed, start: firth(data, 1000, fixed, start).penalised_loss
    return lambda fixed, start: Fit(data, 1000, start, fixed).report.loss


def profile_intervals(
    data: Observations,
    params: Floats,
    factor: Floats,
    wanted: Flags,
    separated: bool,
    loss: Refit,
    quantile: float,
) -> Floats:
    """Each wanted parameter's values at which the loss has risen by `quantile**2 / 2`."""
    lowest = loss(None, params if not separated else None)
    if separated and lowest <= data.separating_loss:
        lowest = 0.0  # the limit under complete separation

    def excess(at: int, covariances: Floats, value: float) -> float:
        fixed = np.full(params.shape, np.nan)
        fixed.flat[at] = value
        start = None
        # Close by, the other coefficients follow as their covariances say.
        if not separated and (value - params.flat[at]) ** 2 < 25 * covariances[at]:
            start = params + (covariances * (value - params.flat[at]) / covariances[at]).reshape(
                params.shape
            )
        return np.sqrt(2 * max(loss(fixed, start) - lowest, 0)) - quantile

    intervals = np.full((params.size, 2), np.nan)
    sizes = data.moments.max_abs
    for at in np.flatnonzero(wanted).tolist():
        covariances = factor @ factor[at]
        step = 1 / sizes[at % data.columns] if separated else quantile * np.sqrt(covariances[at])
        for side, sign in enumerate((-1, 1)):
            intervals[at, side] = _crossing(
                partial(excess, at, covariances), params.flat[at], sign * step
            )
    return intervals
