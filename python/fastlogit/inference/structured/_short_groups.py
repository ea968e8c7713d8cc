"""Slopes without the bias that short groups give the maximum of a fixed-effects likelihood.

With T trials for each level, the maximum's slopes are too large by about 1 / (T - 1) of themselves
(Neyman and Scott 1948). Conditioning on each group's number of events removes all of that, for one
factor. For several, the bias's leading term is subtracted.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fastlogit._types import Floats
from fastlogit.inference.likelihood._maximum import limit_factor
from fastlogit.inference.structured._conditional import ConditionalRows, check_sizes
from fastlogit.inference.structured._estimate import Conditioned, Maximum, maximise
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._fixed_effects import FixedEffectsRows

_TINY = 1e-290
_MOST_ADDED_NUMBERS = 1 << 28  # a row takes about 16 beside its entries
_SATURATED = 1e-10  # the variance of a row that separation has taken to its limit


class Bias(NamedTuple):
    change: Floats  # that corrects the slopes
    # These are lengths in standard errors, so they bound that of any combination of the slopes.
    size: float
    size_of_slopes: float


def _rows_of(found: Maximum) -> FixedEffectsRows:
    assert isinstance(found.fit.data, FixedEffectsRows)
    return found.fit.data


def leading_bias(found: Maximum) -> Bias:
    """From each factor's effects (Fernández-Val and Weidner 2016). With v = p (1 - p), it is

    -1/2 inverse(H) sum_i v_i (1 - 2 p_i) h_i x_i,

    where x is less its levels' means, and h_i adds up 1 / sum(v) over the levels of row i.
    """
    data, at = _rows_of(found), found.fit.at
    scores = data.rival_scores(at, True)
    chances, rest = expit(scores), expit(-scores)
    variances = chances * rest
    is_open = data.open_rows & ((variances > _SATURATED) | (found.separation is None))
    curvatures = data.explicit_weights * is_open * variances
    inverses = sum((1 / own.sums(curvatures).clip(_TINY))[own.codes] for own in data.finest())
    skews = curvatures * (rest - chances) * inverses / 2
    whitened = sum(skews[place] @ rows for place, rows in data.demeaned(found.factor))
    basis = np.hstack([found.factor.slopes, found.undetermined.slopes])
    plain = np.linalg.lstsq(basis, at.slopes, rcond=0)[0][: found.factor.slopes.shape[1]]
    sizes = float(np.linalg.norm(whitened)), float(np.linalg.norm(plain))
    return Bias(found.factor.slopes @ whitened, *sizes)


def shrinkage(found: Maximum) -> float:
    """(T - 1) / T, for T trials to each effect. Rows that are at their limits do not count."""
    data = _rows_of(found)
    scores = data.rival_scores(found.fit.at, True)
    trials = data.sizes_of_rows * (data.open_rows & (expit(-np.abs(scores)) > _SATURATED))
    lost = sum(
        np.count_nonzero((own.sums(trials) == 0) & (data.totals_by_level[name] > 0))
        for name, own in data.groups.items()
    )
    return float(np.clip(1 - (data.absorbed - lost) / max(trials.sum(), 1), 0.5, 1))


def _at_slopes(found: Maximum, slopes: Floats, maxiter: int) -> StructuredFit:
    """With the effects fitted again for them."""
    data = _rows_of(found)
    refitted = StructuredFit(data.holding(slopes[: data.slopes]), maxiter)
    fit = StructuredFit(data, 0, slopes[: data.slopes], refitted.at.nuisance)
    fit.report = found.fit.report if refitted.report.converged else refitted.report
    return fit


def corrected(found: Maximum, bias: Bias, maxiter: int) -> Maximum:
    """The information is taken at the new slopes."""
    fit = _at_slopes(found, found.fit.at.slopes + bias.change, maxiter)
    factor = fit.along(limit_factor(fit.information, found.open_directions))
    sizes = bias.size, bias.size_of_slopes
    return replace(found, fit=fit, factor=factor, correction=sizes, least_loss=found.fit.loss)


def conditioned(found: Maximum, whole: FixedEffectsRows, maxiter: int, tol: float) -> Maximum:
    """The conditional likelihood's slopes and errors. It needs a row for each trial."""
    (groups,) = whole.finest()
    times = whole.sizes_of_rows.astype(np.intp)
    check_sizes(groups.sums(times), groups.sums((whole.shares * times).round()))
    if (added := int(times.sum()) - whole.rows) * (whole.columns + 16) > _MOST_ADDED_NUMBERS:
        raise ValueError(
            f"The conditional likelihood needs a row for each trial, and {added} more rows are "
            "past its limit. Pass method='bias_corrected' or method='ml'."
        )
    rows = np.repeat(np.arange(whole.rows), times)
    # A row's events come first among its trials.
    ranks = np.arange(len(rows)) - (times.cumsum() - times)[rows]
    events = ranks < (whole.shares * times).round()[rows]
    data = ConditionalRows(
        events.astype(float),
        whole.design.values if (times == 1).all() else whole.design.values[rows],
        groups.codes[rows],
        None if whole.offsets is None else whole.offsets[0, rows],
        None,
        None if whole.sampling is None else whole.sampling[rows],
        None,
    )
    data.drops_first = whole.drops_first
    inner = maximise(data.without(found.dropped), maxiter, None, tol)
    fit = _at_slopes(found, inner.fit.at.slopes, maxiter)
    fit.report = inner.fit.report if fit.report is found.fit.report else fit.report
    return replace(
        found,
        fit=fit,
        factor=inner.factor,
        undetermined=inner.undetermined,
        plain_undetermined=found.undetermined,
        separation=inner.separation,
        least_loss=found.fit.loss,
        conditioned=Conditioned(inner, data, rows[data.groups.examples()]),
    )
