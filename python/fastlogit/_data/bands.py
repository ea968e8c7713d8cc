"""Levels that are intervals of numbers, and the band that holds a raw number."""

from __future__ import annotations

import math
import sys
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastlogit._data.spelling import Band, band
from fastlogit._types import Array, Flags, Integers

_DEFAULT_PRECISION = 3  # of pandas' labels
_FULL_PRECISION = 12  # From here on, a label is as exact as the float itself.
_HALF = 0.500001  # of a last digit, with room for a tie such as 1.1345
_FLOAT32_NOISE, _FLOAT64_NOISE = 1.2e-7, 2e-15


def overlap(first: Band, second: Band) -> bool:
    low, high = sorted((first, second))
    return low.upper > high.lower or (low.upper == high.lower and low.has_upper and high.has_lower)


class _Margin(NamedTuple):
    """How far the true edge may lie from its label, on either side."""

    size: float
    is_label_in_doubt: bool  # Otherwise a number that equals the label is taken at its word.


def _decimals(edge: float, precision: int) -> int:
    """pandas keeps that many decimals, or of an edge under 1 in size as many significant digits."""
    return precision + (max(-math.floor(math.log10(abs(edge))) - 1, 0) if edge else 0)


def _has_more_decimals(edge: float, decimals: int) -> bool:
    # pandas lowers the first edge after rounding it, which gives 1.4500000000000002.
    return not math.isclose(round(edge, decimals), edge, rel_tol=1e-14)


def _is_plain_fraction(edge: float) -> bool:
    """Such as 2.125, with which floats compute exactly."""
    return edge * 16 % 1 == 0


def _precision(edges: list[float]) -> int:
    """The least that pandas can have had for these rising edges."""
    precision = _DEFAULT_PRECISION
    while any(_has_more_decimals(edge, _decimals(edge, precision)) for edge in edges[1:]):
        precision += 1
    return precision


def _rounded_edges(edges: list[float], precision: int) -> set[float]:
    """Those that pandas may have rounded in their labels.

    Such an edge has just the digits that pandas leaves, and is no plain fraction. If most edges
    are so, pandas computed them, and the shorter ones may have lost a final 0.
    """
    rounded = {
        edge
        for edge in edges
        if _has_more_decimals(edge, _decimals(edge, precision) - 1)
        and not _has_more_decimals(edge, _decimals(edge, precision))
        and not _is_plain_fraction(edge)
    }
    return set(edges) - {0} if 2 * len(rounded) > len(edges) else rounded


def _is_round(edge: float) -> bool:
    """As people write them: 24.9, 0.05 or 2.125."""
    return _is_plain_fraction(edge) or not _has_more_decimals(
        edge, _decimals(edge, 1 if abs(edge) >= 1 else 2)
    )


def _are_equal_steps(edges: list[float], is_closed_above: bool) -> bool:
    """As `pd.cut` makes of a number of bins: it moves the open end out by 0.1% of the range."""
    steps = np.diff(edges if is_closed_above else edges[::-1]) * (1 if is_closed_above else -1)
    if len(steps) < 2:
        return False
    step, unit = steps[1:].mean(), 10.0**-_DEFAULT_PRECISION
    move = steps[0] - step
    # Written edges are not moved, or by a power of ten, as with `include_lowest`.
    is_written = np.isclose(move, [0, *10.0 ** -np.arange(3, 9)], rtol=0, atol=1e-9).any()
    errors = [*(steps[1:] - step), move - 0.001 * step * len(steps)]
    return not is_written and max(map(abs, errors)) <= 2 * unit


def _margins(bands: list[Band]) -> dict[float, _Margin]:
    """For each edge that pandas may have computed, and then rounded in its label."""
    edges = sorted({edge for one in bands for edge in one[:2] if math.isfinite(edge)})
    is_bounded = math.isfinite(bands[0].lower) and math.isfinite(bands[-1].upper)
    precision = _precision(edges)
    if precision > _DEFAULT_PRECISION and not is_bounded:  # polars rounds no label.
        return {}
    if precision >= _FULL_PRECISION:
        return {edge: _Margin(_FLOAT64_NOISE * max(abs(edge), 1), False) for edge in edges}
    # Three steps of 1.2 are 3.5999999999999996, so even 3.6 itself is in doubt.
    are_steps = is_bounded and _are_equal_steps(edges, bands[0].has_upper)
    are_inexact_steps = are_steps and not all(map(_is_plain_fraction, edges[1:-1]))
    # `pd.qcut` lowers its first edge by 0.001, and so does `include_lowest`.
    may_be_quantiles = is_bounded and _has_more_decimals(edges[0], _DEFAULT_PRECISION - 1)
    rounded = _rounded_edges(edges, precision)
    if not (are_steps or may_be_quantiles or rounded):
        return {}
    # The outer edges of quantiles are the data's extremes, which are seldom both round.
    may_be_written = is_bounded and _is_round(round(edges[0] + 0.001, 9)) and _is_round(edges[-1])
    margins = {}
    for edge in edges:
        # A round 3.4 may still stand for a quantile of 3.4000001, which came from a float32.
        size = _FLOAT32_NOISE * abs(edge)
        if edge in rounded or not (may_be_written or _is_round(edge)):
            size = _HALF * 10.0 ** -_decimals(edge, precision)
        margins[edge] = _Margin(size, edge in rounded or are_inexact_steps)
    return margins


def _certain_parts(bands: list[Band]) -> list[list[Band]]:
    """The parts of each rising band that surely hold its numbers, given that edges may be rounded.

    A number that rounds to an inner edge could be on either side, so it is left in no band. One
    that rounds to an outer edge is taken in.
    """
    margins = _margins(bands)
    first, last = bands[0].lower, bands[-1].upper

    def inward(edge: float, direction: int) -> float:
        margin = margins.get(edge, _Margin(0, False))
        if edge not in (first, last):
            return edge + direction * margin.size
        # pandas has already lowered the first edge of quantiles, past the least number.
        return edge - direction * margin.size * (margin.is_label_in_doubt or edge == last)

    def label_alone(edge: float, is_included: bool) -> list[Band]:
        is_apart = inward(edge, 1) > edge and not margins[edge].is_label_in_doubt
        return [Band(edge, edge, True, True)] if is_included and is_apart else []

    return [
        [
            *label_alone(one.lower, one.has_lower),
            one._replace(lower=inward(one.lower, 1), upper=inward(one.upper, -1)),
            *label_alone(one.upper, one.has_upper),
        ]
        for one in bands
    ]


def read_bands(levels: Array) -> list[tuple[Band, int]]:
    """The levels' certain parts in rising order, with their positions.

    There are none unless all levels are bands, and none overlap.
    """
    bands = []
    for position, level in enumerate(levels):
        if (edges := band(level)) is None:
            return []
        bands.append((edges, position))
    bands.sort()
    if not bands or any(overlap(low, high) for (low, _), (high, _) in pairwise(bands)):
        return []
    parts = _certain_parts([edges for edges, _ in bands])
    return [
        (part, position)
        for own, (_, position) in zip(parts, bands, strict=True)
        for part in own
        if part.lower <= part.upper  # A band can be narrower than its margins.
    ]


def holding_bands(bands: list[Band], numbers: Array) -> Integers:
    """For each number, the place of its band among these rising ones, or -1."""
    edges: Array = np.array(bands, float)
    lower, upper, has_lower, has_upper = edges.T
    if numbers.dtype == object:  # Python's integers may be too large for a float
        numbers = numbers.clip(-sys.float_info.max, sys.float_info.max)
    numbers = numbers.astype(float)
    # The first band that reaches up to a number is the only one that can hold it.
    reach = np.where(has_upper > 0, upper, np.nextafter(upper, -np.inf))
    at = np.minimum(reach.searchsorted(numbers), len(reach) - 1)
    is_above_lower = np.where(has_lower[at], numbers >= lower[at], numbers > lower[at])
    return np.where(is_above_lower & (numbers <= reach[at]), at, -1)


def are_rounded_edges(bands: list[Band], numbers: Array) -> Flags:
    """Which numbers are the float32 of an edge such as 1.2, and so are a hair off it.

    pd.cut puts one on the side where it falls, and pd.qcut on the edge itself, and their labels
    do not tell which it was.
    """
    if numbers.dtype != np.float32:
        return np.zeros(len(numbers), bool)
    edges = np.array([one[:2] for one in bands])
    with np.errstate(over="ignore"):
        rounded = edges.astype(np.float32)
    return np.isin(numbers, rounded[rounded != edges])
