"""Marginal effects on each outcome's probability, with errors by the delta method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._wald import table_heads, wald_table
from fastlogit.inference.data._labelled import frame, nested_index
from fastlogit.inference.data._observations import Observations
from fastlogit.inference.reports._summary import Summary, coefficient_table, fact_table


@dataclass
class MarginalEffects:
    """`margeff` and `margeff_se` have an entry for each column but the constant, and for `MNLogit`
    a column for each outcome."""

    margeff: Floats
    margeff_se: Floats
    names: list[str]
    outcomes: list[str] | None
    facts: list[tuple[str, str]]

    @property
    def tvalues(self) -> Floats:
        return wald_table(self.margeff, self.margeff_se, 0.05)[..., 2]

    @property
    def pvalues(self) -> Floats:
        return wald_table(self.margeff, self.margeff_se, 0.05)[..., 3]

    def conf_int(self, alpha: float = 0.05) -> Floats:
        limits = wald_table(self.margeff, self.margeff_se, alpha)[..., 4:]
        return limits if self.outcomes is None else limits.swapaxes(1, 2)

    def _tables(self, alpha: float) -> Floats:
        return wald_table(self.margeff.T, self.margeff_se.T, alpha).reshape(-1, len(self.names), 6)

    def summary_frame(self, alpha: float = 0.05) -> Any:
        index = self.names if self.outcomes is None else nested_index(self.outcomes, self.names)
        heads = ["dy/dx", "Std. Err.", "z", "Pr(>|z|)", "Conf. Int. Low", "Cont. Int. Hi."]
        return frame(self._tables(alpha).reshape(-1, 6), index, heads)

    def summary(self, alpha: float = 0.05) -> Summary:
        tables = [
            coefficient_table([outcome, *table_heads("dy/dx", alpha)], self.names, table)
            for outcome, table in zip(self.outcomes or [""], self._tables(alpha), strict=True)
        ]
        return Summary("Marginal Effects", [fact_table(self.facts), *tables])


def _rows(data: Observations) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Dense blocks of X, with the offsets of every outcome and weights that sum to 1 in all."""
    weights = data.explicit_weights
    weights = weights / weights.sum()
    for place, block in data.design.blocks(spread=data.equations):
        offsets = np.zeros((block.shape[0], data.equations + 1))
        if data.offsets is not None:
            offsets[:, 1:] = data.offsets[-data.equations :, place].T
        yield np.asarray(block.toarray() if data.sparse else block, float), offsets, weights[place]


def dummy_columns(data: Observations) -> Flags:
    dummy = (data.moments.lowest == 0) & (data.moments.highest == 1)
    for X, _, weights in _rows(data):
        dummy &= ((X == 0) | (X == 1))[weights > 0].all(axis=0)
    return dummy


def effects(
    data: Observations, params: Floats, at_mean: bool, discrete: Flags
) -> tuple[Floats, Floats]:
    """Effects of shape (columns, outcomes), and their derivatives by the flattened parameters."""
    coef = np.vstack([np.zeros(data.columns), params])
    count, columns = coef.shape
    identity = np.eye(count)
    blocks: Any = _rows(data)
    if at_mean:
        offset = sum(weights @ offsets for _, offsets, weights in blocks)
        blocks = [(data.moments.mean[None], np.atleast_2d(offset), np.ones(1))]

    def slopes(scores: Floats) -> tuple[Floats, Floats]:
        """The probabilities, and the derivative of each by each score."""
        p = softmax(scores, axis=1)
        return p, p[:, :, None] * (identity - p[:, None, :])

    found, jacobian = np.zeros((columns, count)), np.zeros((columns, count, count, columns))
    smooth = np.flatnonzero(~discrete)
    for X, offsets, weights in blocks:
        scores = X @ coef.T + offsets
        p, D = slopes(scores)
        mean_slopes = np.tensordot(weights, D, 1)
        found[smooth] += (mean_slopes @ coef).T[smooth]
        jacobian[smooth, :, :, smooth] += mean_slopes
        for k in range(count):
            for score in range(1, count):
                second = D[:, k, score, None] * (identity[k] - p) - p[:, k, None] * D[:, :, score]
                jacobian[smooth, k, score] += coef.T[smooth] @ ((second.T * weights) @ X)
        for j in np.flatnonzero(discrete):
            for value, sign in ((1, 1), (0, -1)):
                p, D = slopes(scores + np.outer(value - X[:, j], coef[:, j]))
                by_column = np.tensordot(D * weights[:, None, None], X, (0, 0))
                by_column[..., j] = value * np.tensordot(weights, D, 1)
                found[j] += sign * weights @ p
                jacobian[j] += sign * by_column
    return found, jacobian[:, :, 1:].reshape(columns, count, -1)
