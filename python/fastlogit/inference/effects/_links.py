"""From scores to the outcomes' probabilities, or their slopes, with the derivatives of either."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fastlogit._types import Floats


class Derivatives(NamedTuple):
    """Of one outcome. Each array has an entry for each row."""

    values: Floats
    by_score: list[Floats]  # of each equation
    by_change: list[Floats]
    by_parameter: dict[int, Floats]  # those of the link itself, by position in `params`


@dataclass
class Softmax:
    params: Floats  # a row for each outcome but the reference

    def coefficients(self, columns: int) -> Floats:
        return self.params

    def split(self, directions: Floats, columns: int) -> tuple[Floats, Floats]:
        """Directions of shape (equations, parameters, count): X's part, and the link's own."""
        return directions, directions[0, :0]

    def margins(self, scores: Floats, moves: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The log-odds of each row's likeliest outcome against each outcome, and their moves."""
        scores, moves = (np.concatenate([0 * one[:1], one]) for one in (scores, moves))
        top = scores.argmax(axis=0), np.arange(scores.shape[1])
        return scores[top] - scores, moves[top] - moves

    def derivatives(
        self, scores: Floats, change: Floats, is_slope: bool, outcomes: Sequence[int]
    ) -> Iterator[Derivatives]:
        """Of the slope along `change`, or else of the probability once it is made."""
        zeros = np.zeros(scores.shape[1])
        p = values = softmax(np.vstack([zeros, scores if is_slope else scores + change]), axis=0)
        if is_slope:
            change = np.vstack([zeros, change])
            values = p * (change - (p * change).sum(axis=0))
        for k in outcomes:
            first = whole = [p[k] * ((k == e) - p[e]) for e in range(1, len(p))]
            if is_slope:
                whole = [values[k] * ((k == e) - p[e]) - p[k] * values[e] for e in range(1, len(p))]
            yield Derivatives(values[k], whole, first, {})


@dataclass
class Cumulative:
    params: Floats  # one row, of the slopes and then the thresholds
    slopes: int

    def coefficients(self, columns: int) -> Floats:
        return np.pad(self.params[:, : self.slopes], ((0, 0), (0, columns - self.slopes)))

    def split(self, directions: Floats, columns: int) -> tuple[Floats, Floats]:
        padding = (0, 0), (0, columns - self.slopes), (0, 0)
        return np.pad(directions[:, : self.slopes], padding), directions[0, self.slopes :]

    def margins(self, scores: Floats, moves: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The size of each row's log-odds at each threshold, and their moves."""
        return np.abs(self.params[0, self.slopes :, None] - scores), own[:, None] - moves

    def derivatives(
        self, scores: Floats, change: Floats, is_slope: bool, outcomes: Sequence[int]
    ) -> Iterator[Derivatives]:
        cuts = np.concatenate([[-np.inf], self.params[0, self.slopes :], [np.inf]])
        score = scores[0] if is_slope else scores[0] + change[0]
        for k in outcomes:
            below, above = (expit(sign * (cuts[k : k + 2, None] - score)) for sign in (1, -1))
            chance = below[1] * above[0] * -np.expm1(cuts[k] - cuts[k + 1])
            first = chance * (below[0] - above[1])
            by_cut = below * above * [[-1], [1]]
            if is_slope:
                by_cut *= (below - above) * change[0]
            own = {
                self.slopes + k - 1 + side: by_cut[side]
                for side in (0, 1)
                if 0 < k + side < len(cuts) - 1
            }
            if is_slope:
                yield Derivatives(first * change[0], [-by_cut.sum(axis=0)], [first], own)
            else:
                yield Derivatives(chance, [first], [first], own)


Link = Softmax | Cumulative
