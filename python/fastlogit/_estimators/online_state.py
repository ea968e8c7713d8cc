"""What an online model has learnt, and how it is kept right as the columns' statistics grow."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design, Moments, classifier_family
from fastlogit._types import Floats, Integers

_MOST_COEFFICIENTS = 1 << 29  # at 40 bytes each
_SQUARES, _AVERAGED = 1, 3  # a cell's sums of squared gradients, and of its values
# Scales the steps. Less is slow on rare columns, and more leaves noise on full ones.
_RATE = 2.5
# Assigned coefficients count as learnt from this many rows, each adding this to the damping.
_ASSIGNED_ROWS, _DAMPING_PER_ROW = 1000, 0.02
# A coefficient is established once its squared gradients add up to this, in units of its column's
# size, and it is this many standard errors from its start.
_ESTABLISHED, _SIGNIFICANT = 2, 3
_FEW_ROWS = 10  # until then, assigned coefficients tell more about the sizes than the rows do
_CENTRE_SLACK = 0.3  # standard deviations


@dataclass
class State:
    """All that learning needs in order to go on. Its arrays cover the `occupied` columns."""

    cells: Floats
    moments: tuple[float, Floats]  # of every row so far
    centre: Floats
    seed: int
    rows_seen: float = 0.0
    occupied: Integers | None = None
    strengths: tuple[float, float] | None = None  # L1 and L2, at the last step
    assigned: Floats | None = None  # the coefficients that it started from, if not zeros
    class_counts: Floats | None = None
    class_last_seen: Floats | None = None  # the row count by then
    forgotten: float = 0.0  # rows that the clock has been set back by

    @classmethod
    def fresh(cls, columns: Columns, outputs: int, seed: int) -> State:
        if columns.total * outputs > _MOST_COEFFICIENTS:
            raise ValueError(
                f"{outputs} x {columns.total} coefficients are past the limit of "
                f"{_MOST_COEFFICIENTS}."
            )
        none = np.zeros(0, np.intp)
        cells = np.zeros((1, outputs, _core.online_cell_size))
        return cls(cells, (0.0, np.zeros((4, 0))), np.zeros(0), seed, occupied=none)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> State:
        return cls(**copy.deepcopy(stored))

    @property
    def statistics(self) -> Moments:
        """`moments` is a plain tuple, as it is stored."""
        return Moments(*self.moments)

    @property
    def prior_rows(self) -> int:
        return 0 if self.assigned is None else _ASSIGNED_ROWS

    @property
    def _clock(self) -> tuple[float, float, float]:
        assert self.strengths is not None
        return self.rows_seen + self.prior_rows - self.forgotten, *self.strengths

    def values(self) -> tuple[Floats, Floats]:
        """The latest and the averaged coefficients of the centred columns, the intercept last."""
        return _core.online_values(self.cells, *self._clock)

    def model(self) -> tuple[Floats, Floats]:
        averaged = self.values()[1]
        coef = averaged[:, :-1].copy()
        return coef, averaged[:, -1] - (coef * self.centre).sum(axis=1)

    def sizes(self) -> Floats:
        """Steps are in units of each column's largest entry."""
        lowest, highest = self.statistics.lowest, self.statistics.highest
        sizes = np.maximum(np.maximum(highest - self.centre, self.centre - lowest), 1e-100)
        if (constant := self.statistics.is_intercept & (highest > lowest)).any():
            sizes[constant] = np.abs(lowest[constant])  # Its rounding errors are no unit.
        if self.assigned is not None and self.statistics.weight and self.rows_seen < _FEW_ROWS:
            largest = np.abs(self.assigned).max(axis=0)
            sizes = np.maximum(sizes, (largest > 0) / np.maximum(largest, 1e-50))
        return sizes

    def cover(self, wanted: Columns) -> Columns:
        """Makes room for these columns too, and returns all that it then covers."""
        own = wanted._replace(occupied=self.occupied)
        both = own.union(wanted)
        if both.seen > own.seen:
            self.spread(own.within(both))
        self.occupied = both.occupied
        return both

    def spread(self, places: Columns) -> None:
        """Moves its columns to these places among more, which have had only zeros so far."""
        cells = np.zeros((places.total + 1, *self.cells.shape[1:]))
        cells[np.append(places.occupied, places.total)] = self.cells  # type: ignore[arg-type]
        self.cells, self.centre = cells, places.widen(self.centre)
        self.moments = tuple(self.statistics.widened(places))  # type: ignore[assignment]
        self.assigned = None if self.assigned is None else places.widen(self.assigned)

    def assign(self, coef: Floats, intercept: Floats) -> None:
        """Goes on from this model, if it is not the state's own."""
        own_coef, own_intercept = self.model()
        changed = ~np.isclose(
            np.column_stack([coef, intercept]), np.column_stack([own_coef, own_intercept]), 1e-9, 0
        )
        if not changed.any():
            return
        if not self.rows_seen:
            self.assigned = coef.copy()
        changed[:, -1] = True  # it depends on the centred columns' coefficients too
        wanted = np.column_stack([coef, intercept + (coef * self.centre).sum(axis=1)])
        latest, averaged = (np.where(changed, wanted, values) for values in self.values())
        _core.online_assign(self.cells, *self._clock, latest, averaged)

    def observe(self, batch: Moments, intercept: bool) -> None:
        """Takes in a batch's statistics. The first few rows misjudge centres and sizes."""
        before, weight = self.sizes(), self.statistics.weight
        self.moments = tuple(self.statistics.merged(batch))  # type: ignore[assignment]
        mean, variance, lowest, highest = self.statistics.table
        # Only columns that are mostly non-zero have such a mean, so sparse rows stay sparse.
        centre = mean * (intercept & (mean**2 > variance))
        stays = np.abs(centre - self.centre) <= _CENTRE_SLACK * np.sqrt(variance)
        centre = np.where(stays & (weight > 0) | (not intercept), self.centre, centre)
        growth = np.maximum(highest - self.centre, self.centre - lowest) / before
        if not self.rows_seen and self.assigned is None:
            self.centre = centre
            return
        if (growth <= 1).all() and (centre == self.centre).all():
            return

        latest, averaged = self.values()
        # A coefficient learnt in too small a unit is too large, and later steps would be too short
        # to undo it. It shrinks with the unit (Ross, Mineiro and Langford 2013), unless the rows
        # have established it.
        start = 0.0 if self.assigned is None else self.assigned
        mean_weight = weight / self.rows_seen if self.rows_seen else 1
        roots = np.sqrt(self.cells[:-1, :, _SQUARES].T) / mean_weight
        established = (roots >= np.sqrt(_ESTABLISHED) * before) & (
            np.abs(averaged[:, :-1] - start) * roots >= _SIGNIFICANT
        )
        shrinks = (growth > 1) & ~established
        for values in (latest, averaged):
            coef = values[:, :-1]
            coef[:] = np.where(shrinks, start + (coef - start) / np.maximum(growth, 1), coef)
            values[:, -1] += (coef * (centre - self.centre)).sum(axis=1)
        _core.online_assign(self.cells, *self._clock, latest, averaged)
        self.centre = centre

    def epoch(
        self,
        design: Design,
        targets: Floats,
        weights: Floats | None,
        intercept: bool,
        shuffle: bool,
        threads: int,
    ) -> None:
        mean, variance = self.statistics.mean, self.statistics.variance
        sizes = self.sizes()
        # Steps shrink with a row's typical length.
        rate = _RATE / np.sqrt(((variance + (mean - self.centre) ** 2) / sizes**2).sum() + 1)
        _core.online_epoch(
            self.cells,
            *self._clock,
            centre=self.centre,
            size=sizes,
            rate=rate,
            damping=0.1 + _DAMPING_PER_ROW * self.prior_rows,
            intercept=intercept,
            family=classifier_family(self.cells.shape[1]),
            x=design.view,
            targets=targets,
            weights=weights,
            seed=(self.seed << 32) + int(self.rows_seen) if shuffle else None,
            threads=threads,
        )
        self.rows_seen += design.rows if weights is None else int(np.count_nonzero(weights))

    def forget(self, half_lives: float) -> None:
        """Shrinks all that is summed over rows, and the clock with it, so no coefficient moves.

        A row's weight in the average grows with the cube of the clock.
        """
        kept = 2 ** (-half_lives / 3)
        self.forgotten += (1 - kept) * (self._clock[0] + 1)
        self.cells *= np.where(np.arange(_core.online_cell_size) == _AVERAGED, kept**3, kept)

    def looks_sorted(self, codes: Integers, classes: int, shuffle: bool) -> bool:
        """Counts the labels of the next rows. Has some class been absent for implausibly long?"""
        if self.class_counts is None or self.class_last_seen is None:
            self.class_counts, self.class_last_seen = np.zeros((2, classes))
        start, counts = self.class_counts.sum(), np.bincount(codes, minlength=classes)
        first, last = np.full(classes, start + len(codes)), self.class_last_seen.copy()
        if shuffle:
            first[counts > 0], last[counts > 0] = start, start + len(codes)
        else:
            np.minimum.at(first, codes, start + np.arange(len(codes)))
            np.maximum.at(last, codes, start + np.arange(len(codes)) + 1)
        absence = np.maximum(first - self.class_last_seen, start + len(codes) - last)
        self.class_counts, self.class_last_seen = self.class_counts + counts, last
        shares = self.class_counts / (start + len(codes) + 1)
        # In a random order, the chance of it is under e to the minus 50.
        return bool((absence * -np.log1p(-shares)).max() > 50)
