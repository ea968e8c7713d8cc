"""Natural cubic splines with the knots and the columns of R's `splines::ns` and `rms::rcs`.

Both span the cubic splines that are straight beyond their outer knots. Each keeps its knots in
`_state`, as formulaic's own transforms do.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastlogit._fit.settings import whole_number
from fastlogit._types import Floats

_TIED = 0.05  # the share of rows from which an extreme value gets a knot beside it
_SMALL_SAMPLE, _SMALL_RANK = 100, 5  # below so many rows, an outer knot is the 5th from its end


def _given_knots(knots: Any) -> Floats:
    found = np.sort(np.atleast_1d(np.asarray(knots, float)))
    if not np.isfinite(found).all():
        raise ValueError("its knots must be finite numbers")
    return found


def _quantile_knots(x: Floats, count: int, low: float, high: float) -> Floats:
    """Equally spaced quantiles. One on a boundary moves an eighth of the way to the next."""
    knots = np.quantile(x[(x >= low) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
    for boundary in (low, high):
        if (is_on_it := knots == boundary).any():
            if is_on_it.all():
                raise ValueError(f"all its knots would be {boundary:g}. Give them as knots=[...]")
            others = knots[~is_on_it]
            knots[is_on_it] += (others[np.abs(others - boundary).argmin()] - boundary) / 8
    return np.asarray(knots)


def natural_spline(
    x: Floats,
    df: int | None = None,
    knots: Any = None,
    boundary_knots: Any = None,
    *,
    _state: dict[str, Any],
) -> dict[int, Floats]:
    """`ns`: the B-splines, projected on those without curvature at the boundary knots."""
    from scipy.interpolate import BSpline

    if not _state:
        ends = _given_knots([x.min(), x.max()] if boundary_knots is None else boundary_knots)
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError("it needs two different boundary knots")
        if knots is None:
            count = whole_number("df", 1 if df is None else df, 1) - 1
            inner = _quantile_knots(x, count, *ends)
        elif (((inner := _given_knots(knots)) <= ends[0]) | (inner >= ends[1])).any():
            raise ValueError(f"its knots must lie between {ends[0]:g} and {ends[1]:g}")
        _state["knots"] = [float(ends[0]), *inner.tolist(), float(ends[1])]
    low, *inside, high = _state["knots"]
    # The first B-spline is left out, as the constant takes its place.
    splines = BSpline([low] * 4 + inside + [high] * 4, np.eye(len(inside) + 4)[:, 1:], 3)
    straight = np.linalg.qr(splines([low, high], nu=2).T, mode="complete")[0][:, 2:]
    within = x.clip(low, high)
    columns = (splines(within) + (x - within)[:, None] * splines(within, nu=1)) @ straight
    return dict(enumerate(columns.T, 1))


def _harrell_knots(x: Floats, count: int) -> Floats:
    """Quantiles that leave 10%, 5% or 2.5% of the rows beyond each outer knot (Harrell 2015)."""
    values, times = np.unique(x, return_counts=True)
    if len(values) - 2 <= count:
        return np.asarray(values[1:-1])
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # A spike at an end, as of zeros, would take up several quantiles.
    is_spike = times >= _TIED * len(x)
    has_first, has_last = is_spike[[0, -1]] & ~is_spike[1:-1].any()
    first, last = values[1:2][: int(has_first)], values[-2:-1][: int(has_last)]
    x = np.sort(x[(x > first.max(initial=-np.inf)) & (x < last.min(initial=np.inf))])
    if (count := count - len(first) - len(last)) == 1:
        return np.concatenate([first, [np.median(x)], last])
    knots = np.quantile(x, np.linspace(0.5 if count == 2 else outer, 1 - outer, count))
    if len(set(knots)) < min(count, 3):
        knots = np.quantile(x, np.linspace(outer, 1 - outer, 2 * count))
    if _SMALL_RANK <= len(x) < _SMALL_SAMPLE:
        knots[0] = knots[0] if has_first else x[_SMALL_RANK - 1]
        knots[count - 1] = knots[count - 1] if has_last else x[-_SMALL_RANK]
    return np.concatenate([first, knots, last])


def restricted_spline(x: Floats, knots: Any = 5, *, _state: dict[str, Any]) -> dict[int, Floats]:
    """`rcs`: x, and for each of the knots t_1 ... t_k but the last two, with c(t) = (x - t)+ ** 3,

    [c(t_j) - (c(t_k-1) (t_k - t_j) - c(t_k) (t_k-1 - t_j)) / (t_k - t_k-1)] / (t_k - t_1) ** 2.
    """
    if not _state:
        is_count = np.ndim(knots) == 0
        found = _harrell_knots(x, whole_number("knots", knots, 3)) if is_count else knots
        if len(found := np.unique(_given_knots(found))) < 3:
            raise ValueError("it has fewer than three different knots. Give them as a list")
        _state["knots"] = found.tolist()
    t = np.array(_state["knots"])[:, None]
    cubes = (x - t).clip(0) ** 3
    tails = (cubes[-2] * (t[-1] - t[:-2]) - cubes[-1] * (t[-2] - t[:-2])) / (t[-1] - t[-2])
    return dict(enumerate([x, *(cubes[:-2] - tails) / (t[-1] - t[0]) ** 2], 1))
