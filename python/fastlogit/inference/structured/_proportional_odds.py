"""The score test of proportional odds, against slopes that differ between the thresholds.

It needs no further fit, so it holds where the binary model of some threshold would be separated.
It uses the expected information, as SAS does (Peterson and Harrell 1990).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from fastlogit._frames.matrices import dense
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.covariance._wald import WaldTest, joint_test
from fastlogit.inference.likelihood._elimination import inverse_factor
from fastlogit.inference.structured._ordinal import OrdinalRows, bounded
from fastlogit.inference.structured._rows import Parameters

_MOST_COEFFICIENTS = 2048

Blocks = Iterator[tuple[slice, Floats]]


class GeneralModel:
    """Each threshold has its own constant and slopes, on standardised columns."""

    def __init__(self, data: OrdinalRows, at: Parameters, columns: Integers) -> None:
        self.data, self.at, self.columns = data, at, columns
        self.shape = len(at.nuisance), len(columns) + 1
        if (size := self.shape[0] * self.shape[1]) > _MOST_COEFFICIENTS:
            raise ValueError(
                f"Slopes for each threshold make {size} coefficients, and this test is limited to "
                f"{_MOST_COEFFICIENTS}. Merge the outcome's values into a few grades."
            )
        self.upper, self.lower = data.threshold_scores(at)
        self.information = self._information()
        self.gradient = sum(data.repeats[place] @ own for place, own in self.row_scores())

    def _rows(self) -> Blocks:
        moments, columns = self.data.moments, self.columns
        means, spreads = moments.mean[columns], moments.variance[columns] ** 0.5
        for place, block in self.data.design.blocks(spread=self.shape[0]):
            own = (dense(block)[:, columns] - means) / spreads
            yield place, np.column_stack([np.ones(len(own)), own])

    def row_scores(self) -> Blocks:
        for place, rows in self._rows():
            scores = np.zeros((len(rows), self.shape[0] + 2, self.shape[1]))
            each, codes = np.arange(len(rows)), self.data.codes[place]
            scores[each, codes + 1] = self.upper[place, None] * rows
            scores[each, codes] = self.lower[place, None] * rows
            yield place, scores[:, 1:-1].reshape(len(rows), -1)

    def _information(self) -> Floats:
        total, cuts = np.zeros((*self.shape, *self.shape)), bounded(self.at.nuisance)
        scores, weights = self.data.scores(self.at.slopes), self.data.explicit_weights
        for place, rows in self._rows():
            below, above = (expit(sign * (cuts[:, None] - scores[place])) for sign in (1, -1))
            densities = below * above
            for level, width in enumerate(-np.expm1(-np.diff(cuts))):
                chances = np.maximum(below[level + 1] * above[level] * width, 1e-290)
                sides = [(level - 1, -densities[level]), (level, densities[level + 1])]
                sides = [(j, own) for j, own in sides if 0 <= j < self.shape[0]]
                for j, first in sides:
                    for k, second in sides:
                        total[j, :, k] += (
                            rows.T * (weights[place] * first * second / chances)
                        ) @ rows
        return total.reshape(np.prod(self.shape), -1)

    def test(
        self,
        freed: Flags,
        beside: Flags,
        meat: Floats | None,
        df_resid: float | None,
        covariance_df: int | None,
    ) -> WaldTest:
        """That the slopes of these columns are the same, given that all the others are.

        The columns `beside` them, of the terms that theirs contains, may differ too.
        For a robust test, `meat` is a factor of the gradient's covariance.
        """
        thresholds, columns = map(np.eye, self.shape)
        tested = np.kron(thresholds[:, 1:], columns[:, 1:][:, freed])
        constants = np.kron(thresholds, columns[:, :1])
        basis = np.hstack(
            [
                tested,
                np.kron(thresholds[:, 1:], columns[:, 1:][:, beside]),
                constants,
                np.kron(np.ones((len(thresholds), 1)), columns[:, 1:]),
            ]
        )
        count, factor = tested.shape[1], inverse_factor(basis.T @ self.information @ basis)
        if not count or factor is None:
            return WaldTest(np.nan, np.nan, count, df_resid)
        # The score test is the Wald test of one scoring step.
        step = factor[:count] @ factor.T @ basis.T
        spread = factor[:count] if meat is None else step @ meat
        return joint_test(step @ self.gradient, spread, factor[:count], df_resid, covariance_df)
