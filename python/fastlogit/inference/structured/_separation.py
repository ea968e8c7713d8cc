"""Separation in a structured likelihood: some direction never scores a row below its rivals."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from fastlogit._data.design import typical_size
from fastlogit._fit.separation import SATURATED, Separation, most_margins, search_margins
from fastlogit._fit.training import InMemory
from fastlogit._types import Floats, Integers
from fastlogit.inference.likelihood._elimination import inverse_factor
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, Rivals

_FLAT = 1e-9  # curvature, as a share of that at zero slopes
_NEARLY_FLAT = 1e-6  # as far as a solve can get, if it finds several factors' effects by iteration
_PAIRS = 1 << 18  # past these, a row meets only its nearest rivals


def _nearest(
    own_groups: Integers, rivals: Integers, groups: Integers, ranks: Floats, most: int
) -> tuple[Integers, Integers]:
    """Pairs of a position in `own_groups` and each of the first rivals of that group, by rank."""
    sizes = np.bincount(groups, minlength=own_groups.max(initial=0) + 1)
    counts = np.minimum(sizes, most)[own_groups]
    own = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(own)) - (counts.cumsum() - counts)[own]
    ordered = rivals[np.lexsort([ranks, groups])]
    return own, ordered[(sizes.cumsum() - sizes)[own_groups[own]] + within]


def _pairs(rivals: Rivals, scores: Floats) -> tuple[Integers, Integers]:
    upper, upper_groups, lower, lower_groups = rivals
    most = max(_PAIRS // len(scores), 1)
    high, below = _nearest(upper_groups, lower, lower_groups, -scores[lower], most)
    low, above = _nearest(lower_groups, upper, upper_groups, scores[upper], most)
    pairs = np.concatenate([upper[high], above]) * len(scores) + np.concatenate([below, lower[low]])
    return np.divmod(np.unique(pairs), len(scores))


def _flat_directions(fit: StructuredFit, at_zero: Floats, share: float) -> Floats:
    if fit.is_complete:
        return np.eye(len(at_zero))
    if not at_zero.size or inverse_factor(fit.information - share * at_zero) is not None:
        return np.zeros((len(at_zero), 0))
    values, vectors = scipy.linalg.eigh(fit.information, at_zero)
    return np.linalg.qr(vectors[:, values < share])[0]


def _is_outliers_work(
    data: InMemory, columns: Integers, sizes: Floats, least_margin: float
) -> bool:
    """Beside an extreme entry, a column's other entries pass for zeros. They must agree too."""
    typical = max(sizes * [typical_size(data.design.column(int(j))) for j in columns], default=1)
    return bool(typical < 1e-2 and least_margin < -1e-3 * typical)


def find_separation(fit: StructuredFit, at_zero: Floats) -> Separation | None:
    """Its directions are over the free slopes. `at_zero` is their information at the start."""
    flat = _flat_directions(fit, at_zero, _FLAT)
    if fit.data.effects_can_separate:
        nearly = _flat_directions(fit, at_zero, _NEARLY_FLAT)
        # These count only if they are shown to separate.
        found = _along(fit, nearly) if nearly.size > flat.size else None
        if found is not None and found.columns.size:
            return found
    return _along(fit, flat)


def _along(fit: StructuredFit, flat: Floats) -> Separation | None:
    """It names no columns if the directions are flat, but could not be shown to separate."""
    data, complete = fit.data, fit.is_complete
    unnamed = Separation(np.zeros(0, np.intp), flat, complete)
    if not flat.size:
        return unnamed if complete else None
    scores = data.rival_scores(fit.at, True)
    upper, lower = _pairs(data.rivals(), scores)
    if len(upper) > most_margins(flat.shape[1]):
        return unnamed

    def margins(directions: Floats) -> Floats:
        moves = zip(*(part.T for part in fit.along(directions)), strict=True)
        found = (data.rival_scores(Parameters(*move), False) for move in moves)
        return np.array([own[upper] - own[lower] for own in found]).T

    is_open = (scores[upper] - scores[lower] > SATURATED) | complete
    with_intercept = np.vstack([flat, np.zeros(flat.shape[1])])
    width = len(with_intercept)
    found = search_margins(
        with_intercept, margins(flat), is_open, np.zeros(width), width, data.threads
    )
    if complete and found is None:
        return unnamed
    if found is None and not data.effects_can_separate:
        return None
    direction = flat[:, :1] if found is None else found.plain_direction[:-1, None]
    sizes = np.abs(fit.along(direction).slopes[:, 0])
    columns = np.flatnonzero(sizes)
    if complete:
        return Separation(columns, flat, True)
    own = margins(direction)[:, 0]
    least = -np.abs(own[~is_open]).max(initial=0) if found is None else own.min()
    if _is_outliers_work(data, columns, sizes[columns], least):
        return None
    if found is None:
        return unnamed
    # Rows that the effects separate by themselves can leave further slopes open.
    return Separation(
        columns, flat if data.effects_can_separate else found.undetermined[:-1], found.complete
    )
