"""What the core is told for each target: where to start, and when to stop."""

from __future__ import annotations

import math

from fastlogit import _core
from fastlogit._fit.diagnosis import SeparationCheck
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.training import Target
from fastlogit._types import Floats

# A fit of more coefficients is checked for separation first. Its limit may be very far, and then
# these iterations are all that it gets.
_WIDE, _SEPARATED_ITERATIONS = 1000, 100
# With fewer stored entries, a rough fit to a subsample saves less than it costs.
_LEAST_SUBSAMPLED = 1 << 20


def _first_theta(fit: Formulation, target: Target) -> Floats:
    if fit.start is None:
        return fit.null_model(target)
    coef, intercept = fit.start
    theta = fit.scaling.standardise(coef[target.rows], intercept[target.rows])
    if len(theta) > 1:
        loose = slice(-1, None) if fit.algorithm == "cd" else slice(None)
        theta[:, loose] -= theta[:, loose].mean(axis=0)
    return theta


def _separated_below(fit: Formulation) -> float:
    """An objective this low proves that there is no minimum."""
    data, scaling = fit.data, fit.scaling
    if not scaling.any_free and scaling.bounds is None:
        return 0.0
    if fit.Cs[0] == math.inf and scaling.bounds is None and data.separating_loss:
        return data.separating_loss
    # Where anything else helps or hinders, the objective must vanish.
    return data.lightest * (1e-12 if scaling.any_free else 1e-200)


def _subsample_every(fit: Formulation, target: Target) -> int:
    """A first, rough fit needs about 12 rows of the rarest class for each column."""
    data = fit.data
    if fit.start is not None or data.stored < _LEAST_SUBSAMPLED:
        return 1
    own = data.counts[target.classes]
    rarest = min(own.min(), data.counts.sum() - own.max())
    every = int(min(rarest // (12 * fit.scaling.width + 200), 32, data.rows // 4096))
    return every if every >= 4 else 1


def make_job(fit: Formulation, number: int, check: SeparationCheck) -> _core.Job:
    settings, scaling, target = fit.settings, fit.scaling, fit.targets[number]
    theta, bounds = _first_theta(fit, target), None
    if scaling.bounds is not None:
        bounds = scaling.standard_bounds(target.rows)
        theta = theta.clip(*bounds)
    max_iter = settings.max_iter
    wide = theta.size > _WIDE and not settings.needs_limit
    if wide and scaling.any_open and check.lone_separators().size:
        max_iter = min(max_iter, _SEPARATED_ITERATIONS)
    return _core.Job(
        fit.problems[number],
        penalty=scaling.penalty,
        bounds=bounds,
        strengths=[1 / C for C in fit.Cs],
        start=theta,
        algorithm=getattr(_core.Algorithm, fit.algorithm),
        tolerance=settings.tol**2,
        max_iterations=max_iter,
        separated_below=_separated_below(fit),
        subsample_every=_subsample_every(fit, target),
    )
