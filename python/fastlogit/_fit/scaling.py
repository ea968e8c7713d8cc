"""Between the user's coefficients and the standardised ones that the core solves for."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Moments
from fastlogit._fit.family import Family
from fastlogit._fit.settings import Settings
from fastlogit._types import Array, Flags, Floats, Integers

# Squares of a smaller spread would underflow.
_SMALLEST_SPREAD = 1e-100
# Past this many standard deviations, a mean is subtracted from each entry as it is read.
# Correcting the sums afterwards, which is faster, would lose over three digits.
_SHIFT_FROM = 1e3
_MOST_COMMON = 4096  # the most columns that the core will factor as one dense block


def dot(rows: Floats, vector: Floats) -> Floats:
    """Not through BLAS, whose threads would change the last bits and then spin on our cores."""
    return np.add.reduce(rows * vector, -1)


class ColumnSummary(Protocol):
    """What the scaling needs to know of the training data, which describes each member."""

    moments: Moments
    sparse: bool
    features: Columns

    def are_stored_whole(self, columns: Integers) -> Flags: ...
    def often_at_mean(self, columns: Integers) -> Flags: ...


class Scaling:
    """Centres and scales the columns, and transforms the penalty so that the optimum is the same.

    `strength` is the weakest multiplier that the penalty will get. The vectors here cover the
    `kept` columns, and then the intercept. A table with factors says which columns are `dense`.
    """

    def __init__(
        self,
        data: ColumnSummary,
        settings: Settings,
        l1_ratio: float,
        strength: float,
        dense: Flags | None = None,
    ) -> None:
        moments, sparse, names = data.moments, data.sparse, data.features
        # A small fit spends most of its time in NumPy, and most of all in calls that mix types.
        mean, variance, lowest, highest = (
            moments.mean,
            moments.variance,
            moments.lowest,
            moments.highest,
        )
        l2, l1 = (1 - l1_ratio) * settings.factors, l1_ratio * settings.factors
        bounds = settings.bounds
        self.columns, self.bounds = len(mean), bounds
        constant, spread, size = moments.is_constant, np.sqrt(variance), np.abs(mean)
        unpenalised: Flags = np.zeros(self.columns, bool)
        unpenalised[:] = strength * (l2 + l1) == 0
        self.free = self._unpenalised = unpenalised
        if bounds is not None:
            self.free = unpenalised & np.isinf(bounds).all(axis=(0, 1))
        self.any_free = bool(np.count_nonzero(self.free))
        # Whether some coefficient can grow for ever, if only in one direction.
        self.any_open = self.any_free or (
            bounds is not None and bool((unpenalised & np.isinf(bounds)).any())
        )
        self._find_intercept(settings, strength, constant, lowest)

        if self.free_intercept:
            # Other columns keep their zeros, and the digits of entries that an outlier dwarfs.
            centre, idle = mean.copy(), constant
            centre[size <= spread] = 0.0
        elif self.has_intercept and settings.standardize:
            centre = mean * ~np.asarray(names.indicators())
            idle = constant & ~(names.indicators() & (lowest != 0))
        else:
            centre, idle = np.zeros(self.columns), constant & (lowest == 0)
        self.idle, self._lowest = idle, lowest

        offset = mean - centre
        square = variance + offset * offset
        if np.count_nonzero(tiny := square < _SMALLEST_SPREAD**2):
            lost = tiny & ~idle & (unpenalised | settings.standardize)
            if lost.any():
                raise ValueError(
                    f"Column {names.name(lost.argmax())!r} of X varies by less than "
                    f"{_SMALLEST_SPREAD:g}, which is too little to fit. Rescale it."
                )
        if settings.standardize:
            unit = np.where(constant | names.indicators(), 1, spread)
            l2, l1 = l2 * unit**2, l1 * unit
        # Where the penalty outweighs the data, it sets the scale. Curvature is about weight / 8.
        per_weight = strength / moments.weight
        table = np.zeros((5, self.columns + 1))
        table[0, :-1] = centre
        scale = 1.0 / (np.sqrt(square + 8 * per_weight * l2) + (per_weight * l1 + _SMALLEST_SPREAD))
        scale[idle] = 0.0
        table[1, :-1], table[2, :-1] = scale, np.maximum(highest - centre, centre - lowest) * scale
        table[3, :-1], table[4, :-1] = l2 * scale * scale, l1 * scale
        table[1, -1] = table[2, -1] = self.has_intercept
        if size_of_ones := settings.intercept_scaling:
            table[3:, -1] = (1 - l1_ratio) / size_of_ones**2, l1_ratio / size_of_ones
        self.kept: Integers | None = None
        # Leaving idle columns out takes a copy, which short passes over codes seldom repay.
        one_in = 16 if dense is None else 2
        if sparse and one_in * np.count_nonzero(idle) > self.columns > np.count_nonzero(idle):
            self.kept = np.flatnonzero(~idle)
            table = table.take(np.append(self.kept, self.columns), axis=1)
        self._kept = slice(None) if self.kept is None else self.kept
        # Of each standardised column: its largest size, and its penalty's weights.
        self.max_abs, self.l2, self.l1 = table[2], table[3], table[4]
        self.centre, self.scale = centre[self._kept], table[1, :-1]

        distance = np.abs(table[0] * table[1])  # of each centre from zero, once it is scaled
        self.shift: Floats | None = None
        if np.count_nonzero(is_shifted := size > _SHIFT_FROM * spread) or self.any_open:
            is_centred = ~idle & (centre != 0)
            is_shifted &= is_centred
            # If gaps hold the mean and the other rows are separated, a column loses all its
            # curvature, and only the rounding errors of corrected sums would be left to follow.
            if (suspects := (is_centred & unpenalised & ~is_shifted).nonzero()[0]).size:
                is_shifted[suspects] = data.often_at_mean(suspects)
            # Only entries that are stored can be shifted.
            if (
                sparse
                and (span_zero := np.flatnonzero(is_shifted & (lowest <= 0) & (highest >= 0))).size
            ):
                is_shifted[span_zero] = data.are_stored_whole(span_zero)
            if is_shifted.any():
                self.shift = self.centre * is_shifted[self._kept]
                table[0, :-1] -= self.shift
        commonest = [] if dense is None else self._commonest(moments, dense)
        self.core = _core.Scaling(table[0], table[1], self.max_abs, commonest, distance)

    def _commonest(self, moments: Moments, dense: Flags) -> list[int]:
        """The kept columns with entries in the most rows. For a level, that share is its mean."""
        square = moments.mean**2
        shares = np.where(dense, 2, square / np.maximum(square + moments.variance, 1e-300))
        shares = np.where(self.idle, -1, shares)[self._kept]
        least = np.partition(shares, cut := max(len(shares) - _MOST_COMMON, 0))[cut]
        chosen = np.flatnonzero(shares >= max(least, 0))
        return chosen[np.argsort(-shares[chosen], kind="stable")[:_MOST_COMMON]].tolist()

    @property
    def width(self) -> int:
        """The coordinates of one output."""
        return len(self.scale) + 1

    @property
    def idle_values(self) -> Floats:
        return self._lowest * self.idle

    def _find_intercept(
        self, settings: Settings, strength: float, constant: Flags, values: Floats
    ) -> None:
        # A free constant column is an intercept by another name.
        self.anchor: int | None = None
        self.anchor_value = 1.0
        if not settings.fit_intercept and (found := constant & self.free & (values != 0)).any():
            self.anchor = int(found.argmax())
            self.anchor_value = values[self.anchor]
        self.has_intercept = settings.fit_intercept or self.anchor is not None
        unpenalised = settings.intercept_scaling is None or strength == 0
        self.free_intercept = self.has_intercept and unpenalised

    def of_kept(self, by_column: Array) -> Array:
        return by_column[..., self._kept]

    def positions(self, kept: Integers) -> Integers:
        """Among all the columns, given those among the kept ones."""
        return kept if self.kept is None else self.kept[kept]

    def unscale(self, theta: Floats) -> tuple[Floats, Floats]:
        """Coefficients and intercepts that give the same scores, whatever the bounds."""
        coef = theta[..., :-1] * self.scale
        intercept = theta[..., -1] - dot(coef, self.centre)
        if self.kept is not None:
            narrow, coef = coef, np.zeros((*coef.shape[:-1], self.columns))
            coef[..., self.kept] = narrow
        return coef, intercept

    def restore(self, theta: Floats, rows: Integers | slice = slice(None)) -> tuple[Floats, Floats]:
        """The model in the user's units. `rows` picks from `bounds`."""
        coef, intercept = self.unscale(theta)
        if self.bounds is not None:
            lower, upper = self.bounds[:, rows]
            for limit, side in zip(
                self.standard_bounds(rows)[..., :-1], (lower, upper), strict=True
            ):
                # Scaling and unscaling a bound may not give it back to the last bit.
                coef[..., self._kept] = np.where(
                    theta[..., :-1] == limit, side[:, self._kept], coef[..., self._kept]
                )
            coef = coef.clip(lower, upper)
            intercept -= dot(coef, self.idle_values)
        if self.anchor is not None:
            coef[..., self.anchor] = intercept / self.anchor_value
            intercept = np.zeros_like(intercept)
        return coef, intercept

    def standardise(self, coef: Floats, intercept: Floats) -> Floats:
        """The inverse of `restore`."""
        theta = np.zeros((len(coef), self.width))
        narrow = coef[:, self._kept] * (self.scale > 0)
        np.divide(narrow, self.scale, out=theta[:, :-1], where=self.scale > 0)
        if self.has_intercept:
            theta[:, -1] = intercept + dot(narrow, self.centre) + dot(coef, self.idle_values)
        return theta

    def standard_bounds(self, rows: Integers | slice) -> Floats:
        assert self.bounds is not None
        bounds = self.bounds[:, rows][..., self._kept]
        limits = np.full((*bounds.shape[:2], self.width), np.inf)
        limits[0] = -np.inf
        np.divide(bounds, self.scale, out=limits[..., :-1], where=self.scale > 0)
        return limits

    def identified_coordinates(self, family: Family) -> Flags:
        """The free ones in the shape of theta, less a first class that serves as the reference."""
        free = np.tile(self.free_coordinates(), (family.outputs, 1))
        free[0] &= not family.shift_invariant
        return free

    def open_directions(self, rows: Integers) -> Flags:
        """Whether each coordinate may fall for ever, and whether it may rise, in theta's shape."""
        unheld = np.append(self._unpenalised[self._kept] & (self.scale > 0), self.free_intercept)
        if self.bounds is None:
            return np.tile(unheld, (2, len(rows), 1))
        return unheld & np.isinf(self.standard_bounds(rows))

    def free_coordinates(self) -> Flags:
        """Those of one output that nothing holds back."""
        return np.append(self.free[self._kept] & (self.scale > 0), self.free_intercept)
