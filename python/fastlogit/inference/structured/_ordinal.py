"""Ordered outcomes: logit P(Y <= j) = threshold j - score (McCullagh 1980)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import expit

from fastlogit import _core
from fastlogit._data.labels import label_array, numbers
from fastlogit._exceptions import listed
from fastlogit._types import Array, Floats, Integers
from fastlogit.inference.data._observations import declared_order, outcome_levels, row_products
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, Rivals, StructuredRows

_LEAST_SHARE = 1e-13  # of the weight, below which a level's two thresholds would be one number


def _ordered_levels(y: Any, rows: int) -> tuple[Array, Integers]:
    if (declared := declared_order(y)) and declared.ordered:
        return outcome_levels(y, rows)
    values = label_array(y, rows)
    if values.dtype.kind in "biu":
        return outcome_levels(values, rows)
    if values.dtype.kind != "f" and any(
        isinstance(one, str | bytes) for one in set(values.tolist())
    ):
        raise ValueError(
            "y holds text, or text categories without an order, and the alphabet is no order. Pass "
            "numbers or pd.Categorical(y, levels, ordered=True), or write C(y, levels=[...]) in a "
            "formula."
        )
    levels, codes = np.unique(numbers(values, "y"), return_inverse=True)
    is_whole = ((levels == levels.round()) & (np.abs(levels) < 2**53)).all()
    return levels.astype(np.int64) if is_whole else levels, codes


def bounded(thresholds: Floats) -> Floats:
    """Level k lies between entries k and k + 1."""
    return np.concatenate([[-np.inf], thresholds, [np.inf]])


def gap_odds(thresholds: Floats) -> Floats:
    """The derivative of each level's log-probability by the gap between its thresholds alone."""
    with np.errstate(over="ignore"):
        return 1 / np.expm1(np.diff(bounded(thresholds)))


def level_chances(thresholds: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Each row's probability of each level, and one less that. Both keep their digits."""
    cuts = bounded(thresholds)
    below, above = expit(cuts - scores[:, None]), expit(scores[:, None] - cuts)
    return below[:, 1:] * above[:, :-1] * -np.expm1(-np.diff(cuts)), below[:, :-1] + above[:, 1:]


def threshold_variances(bands: Floats) -> Floats:
    """The diagonal of a tridiagonal matrix's inverse, from the bands of its Cholesky factor."""
    recursion = np.array([np.roll(-((bands[1] / bands[0]) ** 2), 1), np.ones(bands.shape[1])])
    return scipy.linalg.solve_banded((0, 1), recursion, bands[0] ** -2)


def whole_factor(factor: Floats, bands: Floats) -> Floats:
    """Of the covariance, given the slopes' part of it and the bands of the thresholds' own."""
    if (count := bands.shape[1]) > _core.largest_hessian:
        raise ValueError(
            f"This needs the whole covariance, which is limited to {_core.largest_hessian} "
            f"thresholds. The model has {count}. Errors and tests have no such limit."
        )
    own = scipy.linalg.solve_banded((1, 0), bands, np.eye(count)).T
    return np.hstack([factor, np.pad(own, ((len(factor) - count, 0), (0, 0)))])


class OrdinalRows(StructuredRows):
    """The nuisance parameters are the thresholds. Levels without weight have none."""

    outputs = 1

    def __init__(
        self, y: Any, X: Any, offset: Any, freq_weights: Any, sampling_weights: Any
    ) -> None:
        super().__init__(y, X, False, offset, freq_weights, sampling_weights, None)
        if (light := self.totals < _LEAST_SHARE * self.totals.sum()).any():
            raise ValueError(
                f"Outcome {listed(self.classes[light].tolist())} has under {_LEAST_SHARE:g} of the "
                "weight, so its thresholds cannot be told apart. Merge it with a neighbour."
            )
        self._build_structure()

    def _build_structure(self) -> None:
        self.structure = _core.Structure.ordinal(self.codes, self.weights)

    def _read_outcomes(self, y: Any, multinomial: bool) -> None:
        classes, codes = _ordered_levels(y, self.rows)
        given = [own > 0 for own in (self.frequencies, self.sampling) if own is not None]
        if given and (counted := np.all(given, axis=0)).any():
            present = np.bincount(codes, counted) > 0
            classes, codes = classes[present], (present.cumsum() - 1).clip(0)[codes]
        if len(classes) < 2:
            raise ValueError(f"The outcome does not vary: it is always {listed(classes.tolist())}.")
        self.classes, self.codes, self.levels = classes, codes, classes.tolist()
        self.shares, self.equations = codes.astype(float), 1

    def first_guess(self, scores: Floats | None) -> Floats:
        below, above = self.totals.cumsum()[:-1], self.totals[::-1].cumsum()[-2::-1]
        return np.log(below / above) + (0 if scores is None else np.median(scores))

    def absorb(self, nuisance: Floats, constant: Any) -> Floats:
        return nuisance - constant

    def rivals(self) -> Rivals:
        """Each threshold has a group of the levels on its two sides."""
        counted, codes = self.repeats > 0, self.codes
        upper = np.flatnonzero(counted & (codes > 0))
        lower = np.flatnonzero(counted & (codes < len(self.classes) - 1))
        return Rivals(upper, codes[upper] - 1, lower, codes[lower])

    def threshold_scores(self, at: Parameters) -> tuple[Floats, Floats]:
        """Each row's derivatives of the loss by its upper and lower threshold, for one repeat."""
        cuts, scores = bounded(at.nuisance), self.scores(at.slopes)
        odds = gap_odds(at.nuisance)[self.codes]
        upper, lower = expit(scores - cuts[self.codes + 1]), expit(cuts[self.codes] - scores)
        return -(upper + odds) * self.emphasis, (lower + odds) * self.emphasis

    def unit_scores(
        self, at: Parameters, residuals: Floats, directions: Parameters
    ) -> Iterator[tuple[slice, Floats]]:
        upper, lower = (own[:, None] for own in self.threshold_scores(at))
        moves = np.pad(directions.nuisance, ((1, 1), (0, 0)))
        for place, rows in row_products(self.design, directions.slopes):
            codes, own = self.codes[place], rows[:, 0]
            yield (
                place,
                upper[place] * (moves[codes + 1] - own) + lower[place] * (moves[codes] - own),
            )

    def null_loss(self) -> float:
        if self.offsets is not None:
            return StructuredFit(self.holding(np.zeros(self.slopes)), 1000).loss
        return float(-self.totals @ np.log(self.totals / self.totals.sum()))
