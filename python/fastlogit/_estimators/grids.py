"""The values of C that paths and cross-validation try."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._fit.formulation import Formulation
from fastlogit._fit.settings import Settings, inverse_strength, number, whole_number
from fastlogit._fit.solve import solve
from fastlogit._fit.training import EstimatorData
from fastlogit._types import Floats

MOST_CS = 10_000
# With less L1 than this, the penalty acts as L2 long before anything enters.
_LEAST_L1_SHARE = 1e-3
# A gain in a validation score that is lost in the folds' noise, as a share of the scores' size.
_NEGLIGIBLE_GAIN = 1e-4
# A search stops after this many values in a row, each this many standard errors below the best.
_WORSE_VALUES, _WORSE_ERRORS = 2, 2.0
# A problem with fewer coefficients, or rows times coefficients, is fast at any C.
_MANY_COEFFICIENTS, _MANY_ENTRIES = 200, 50_000


def given_grid(Cs: Any) -> Floats:
    if np.ndim(Cs) != 1 or not 0 < len(Cs) <= MOST_CS:
        raise ValueError(
            f"Cs must be a count, or a list of up to {MOST_CS} positive numbers, got {Cs!r}."
        )
    return np.array([inverse_strength("Cs", C) for C in Cs])


def grid_size(Cs: Any, name: str = "Cs") -> int:
    if (count := whole_number(name, Cs, 1)) > MOST_CS:
        raise ValueError(f"{name}={count} is past the limit of {MOST_CS} values.")
    return count


def _penalised_columns(data: EstimatorData, settings: Settings) -> tuple[Floats, Floats]:
    """For each penalised column, the loss's curvature at the null model and the penalty factor."""
    mean, variance = data.moments.mean, data.moments.variance * ~data.moments.is_constant
    square = variance if settings.fit_intercept else variance + mean**2
    if settings.standardize:
        square = square / np.where((variance == 0) | data.features.indicators(), 1, variance)
    factors = np.broadcast_to(settings.factors, square.shape)
    live = (square > 0) & (factors > 0)
    total = data.totals.sum()
    weight = (data.totals * (1 - data.totals / total)).mean()
    return (weight * square[live], factors[live]) if live.any() else (np.ones(1), np.ones(1))


def _curvatures(data: EstimatorData, settings: Settings) -> Floats:
    """Each penalised column's, over its factor. L2 halves its coefficient at C = 1 / this."""
    curvatures, factors = _penalised_columns(data, settings)
    return curvatures / factors


def _first_entry(data: EstimatorData, settings: Settings, l1_ratio: float) -> float:
    """The C at which a penalised coefficient first leaves zero, from the gradient just before."""
    factors, limits = np.zeros(data.columns) + settings.factors, settings.bounds
    if limits is None:
        limits = np.multiply.outer([-np.inf, np.inf], np.ones((data.outputs, data.columns)))
    quiet = replace(settings, solver="auto", verbose=0, tol=1e-9)
    probe = Formulation.of(data, quiet, [1e100], l1_ratio)
    if (
        (factors == 0).any()
        or data.offsets is not None
        or settings.bounds is not None
        or settings.intercept_scaling
    ):
        held = np.where(factors > 0, np.clip(0, *limits), limits)
        null = solve([Formulation.of(data, replace(quiet, bounds=held), [1e-30], 1.0)])[0]
        thetas = [
            probe.scaling.standardise(null.coef[0, t.rows], null.intercept[0, t.rows])
            for t in probe.targets
        ]
    else:
        thetas = [probe.null_model(target) for target in probe.targets]

    steepest = 0.0
    l1 = probe.scaling.l1[:-1]
    for target, problem, theta in zip(probe.targets, probe.problems, thetas, strict=True):
        gradient = problem.sums(theta, None, settings.threads).gradient.reshape(theta.shape)[:, :-1]
        lower, upper = probe.scaling.of_kept(limits[:, target.rows])
        pull = np.maximum(-gradient * (upper > 0), gradient * (lower < 0))
        steepest = max(steepest, (pull[:, l1 > 0] / l1[l1 > 0]).max(initial=0))
    # A hair below, so that rounding cannot let the first coefficient in.
    return (1 - 1e-9) / steepest if steepest > 1e-90 else 1.0


def path_grid(
    data: EstimatorData, settings: Settings, l1_ratio: float, count: int, C_ratio: Any
) -> Floats:
    """From the null model to nearly the unpenalised one."""
    wide = data.rows <= data.columns
    if l1_ratio >= _LEAST_L1_SHARE:
        first, span = _first_entry(data, settings, l1_ratio), 1e2 if wide else 1e4
    else:
        # L2 leaves a hundredth of any coefficient at first. At the end it takes little even from
        # small columns, with room for the curvature that correlation and a good fit take away.
        curvatures = _curvatures(data, settings)
        first = 0.01 / curvatures.sum()
        span = (1e2 if wide else 1e3) / np.quantile(curvatures, 0.1, method="lower") / first
    if C_ratio is not None:
        span = number("C_ratio", C_ratio, 1, 1e50)
    return (first * np.logspace(0, math.log10(span), count)).clip(1e-100, 1e100)


def _may_be_slow_at_large_C(data: EstimatorData) -> bool:
    """Weak penalties are slow where many coefficients can overfit the rows."""
    coefficients = data.columns * data.outputs
    if coefficients < _MANY_COEFFICIENTS or data.rows * coefficients < _MANY_ENTRIES:
        return False
    # The usual rule asks for ten events for each coefficient. Sparse columns and factors need many
    # more, since their rarest have only a few of the rows.
    events = data.counts.sum() - data.counts.max()
    is_sparse = data.stored < data.rows * data.columns / 2
    return bool(events < (100 if is_sparse else 10) * coefficients)


def values_before_a_stop(
    data: EstimatorData, settings: Settings, l1_ratios: list[float], Cs: Floats
) -> int:
    """How many values of a rising grid a search must try, however their scores turn out."""
    if not _may_be_slow_at_large_C(data):
        # A grid is fastest in one piece, as the solver then carries its state from value to value.
        return len(Cs)
    # The score can recover when a column in small units comes into play, so the search waits for
    # all columns. L2 halves a coefficient at C = factor / curvature. L1 lets in even a column of
    # noise at C = factor / sqrt(curvature), as that root is the spread of its gradient.
    curvatures, factors = _penalised_columns(data, settings)
    in_play_from = np.max(
        [factors * ((1 - ratio) / curvatures + ratio / np.sqrt(curvatures)) for ratio in l1_ratios],
        axis=0,
    )
    # With more columns than rows, the others fit every row before the smallest can matter.
    awaited = in_play_from.max() if data.rows > data.columns else np.median(in_play_from)
    return int(np.clip(Cs.searchsorted(awaited) + 1, _WORSE_VALUES + 1, len(Cs)))


def has_clearly_got_worse(scores: Floats, in_every_fold: bool) -> bool:
    """Whether the last values of a rising grid score clearly below its best, at every l1_ratio.

    `scores` is of shape (folds, l1_ratios, Cs). With `in_every_fold`, as when each fold makes its
    own choice, no fold may have its best among those values either.
    """
    scores = scores[~np.isnan(scores).all(axis=(1, 2))]
    if not (len(scores) and np.isfinite(scores).all()):
        return False
    means, last = scores.mean(axis=0), scores[..., -_WORSE_VALUES:]
    negligible = _NEGLIGIBLE_GAIN * np.abs(means).max()
    if (means[:, -1] > means[:, -2] + negligible).any():
        return False
    if in_every_fold and (last.max(axis=(1, 2)) >= scores.max(axis=(1, 2))).any():
        return False
    # Folds differ far more than neighbouring values do, so the differences are taken within folds.
    ratio, point = np.unravel_index(means.argmax(), means.shape)
    drops = scores[:, ratio, point, None, None] - last
    errors = drops.std(axis=0) / np.sqrt(max(len(drops) - 1, 1))
    return bool((drops.mean(axis=0) > np.maximum(_WORSE_ERRORS * errors, negligible)).all())


def next_C(data: EstimatorData, settings: Settings, Cs: Floats, means: Floats) -> float | None:
    """One more value past the end of a rising grid, if the best mean score may lie there."""
    negligible = _NEGLIGIBLE_GAIN * np.abs(means[np.isfinite(means)]).max(initial=0)
    # At C = 1 / curvature, the penalty halves a coefficient. Far from there, scores are level only
    # because it has not yet begun or ceased to matter.
    curvatures = _curvatures(data, settings)
    typical = np.median(curvatures)
    least = Cs[-1] * (curvatures.min() if data.rows > data.columns else typical)
    for end, inner, unreached in ((-1, -2, Cs[-1] * typical < 10), (0, 1, Cs[0] * typical > 1e3)):
        is_best = means[end] >= means.max() - negligible
        rising = means[end] > means[inner] + negligible
        # A column in small units may be all that matters, and yet have had no say so far.
        unheard = end == -1 and least < (10 if rising else 0.1)
        C = Cs[end] ** 2 / Cs[inner]
        if (unheard or (is_best and (unreached or rising))) and 1e-100 < C < 1e100:
            return float(C)
    return None
