"""What the core is told for each target: where to start, and when to stop."""

from __future__ import annotations

import math

from fastlogit import _core
from fastlogit._fit.diagnosis import SeparationCheck
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.strategy import forced_strategy
from fastlogit._fit.training import Target
from fastlogit._types import Floats

# A fit of more coefficients is checked for separation first. Its limit may be very far, and then
# these iterations are all that it gets.
_WIDE, _SEPARATED_ITERATIONS = 1000, 100


def _first_theta(fit: Formulation, target: Target) -> Floats:
    if fit.start is None:
        return fit.null_model(target)
    coef, intercept = fit.start
    theta = fit.scaling.standardise(coef[target.rows], intercept[target.rows])
    if target.family.shift_invariant:
        theta[:, -1] -= theta[:, -1].mean()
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


def make_job(fit: Formulation, number: int, check: SeparationCheck) -> _core.Job:
    settings, scaling, target = fit.settings, fit.scaling, fit.targets[number]
    theta, lower, upper = _first_theta(fit, target), None, None
    if scaling.bounds is not None:
        lower, upper = scaling.standard_bounds(target.rows)
        theta = theta.clip(lower, upper)
    max_iter = settings.max_iter
    wide = theta.size > _WIDE and not settings.needs_limit
    if wide and scaling.any_open and check.lone_separators().size:
        max_iter = min(max_iter, _SEPARATED_ITERATIONS)
    rarest = min(target.family.class_totals(fit.data.counts)) if fit.start is None else 0
    return _core.Job(
        fit.problems[number],
        l2=scaling.l2,
        l1=scaling.l1,
        lower=lower,
        upper=upper,
        strengths=[1 / C for C in fit.Cs],
        start=theta,
        algorithm=getattr(_core.Algorithm, fit.algorithm),
        tolerance=settings.tol**2,
        max_iterations=max_iter,
        separated_below=_separated_below(fit),
        rarest_class_rows=int(rarest),
        strategy=forced_strategy(),
    )
