"""Which rows' probabilities a fit can estimate. Predictions and effects both ask here.

The likelihood is flat along two kinds of direction in the parameters. An alias is a combination of
columns that is zero in the fit's rows, as beside an empty cell. A row that it moves has no
estimate. An open direction is one that separation follows for ever. A row that it moves is at its
limit if the fit has taken it to a probability of 0 or 1, and otherwise has no estimate either.
Both are properties of the row, and so do not depend on how the columns are coded.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastlogit._fit.separation import SATURATED
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.effects._links import Link

_NOISE = 1e-6  # of a sum, as a share of its terms


class Rows(NamedTuple):
    """X, with `change` added to some of its columns."""

    X: Any
    columns: Integers | None = None
    change: Any = None

    def times(self, directions: Floats) -> tuple[Floats, Floats]:
        """The product, and its rounding error."""
        moves, sizes = self.X @ directions, abs(self.X) @ np.abs(directions)
        if self.change is not None:
            own = directions[self.columns]
            moves, sizes = moves + self.change @ own, sizes + abs(self.change) @ np.abs(own)
        return np.asarray(moves), _NOISE * np.asarray(sizes)


@dataclass
class Estimability:
    link: Link
    aliases: tuple[Floats, Floats] | None  # over one equation's parameters, and their slack
    open_directions: Floats  # over the flattened parameters
    # It turns moves along the open directions into those whose squares are leverages.
    whitener: Floats | None = None

    def needs_alias(self, rows: Rows, spread: float | None = None) -> Flags:
        """Given the `spread` of a variable, the rows are derivatives by it."""
        if self.aliases is None:
            return np.zeros(rows.X.shape[0], bool)
        directions, slack = self.aliases
        (of_columns,), of_link = self.link.split(directions[None], rows.X.shape[1])
        moves, noise = rows.times(of_columns)
        if spread is None and len(of_link):
            moves = moves - of_link[0]  # an alias shifts all thresholds alike
        return np.asarray((np.abs(moves) > noise + slack / (spread or 1)).any(axis=1))

    def open_moves(
        self, rows: Rows, scores: Floats, is_slope: bool = False
    ) -> tuple[Floats, Floats]:
        """The sizes of each row's log-odds, and how each open direction moves those.

        The shapes are (log-odds, rows) and (log-odds, rows, directions).
        """
        directions = self.open_directions.reshape(*self.link.params.shape, -1)
        of_columns, of_link = self.link.split(directions, rows.X.shape[1])
        moves, noise = map(np.array, zip(*map(rows.times, of_columns), strict=True))
        of_link = 0 * of_link if is_slope else of_link
        margins, moves = self.link.margins(scores, moves, of_link)
        noise = noise.sum(axis=0) + _NOISE * np.abs(of_link).max(axis=0, initial=0)
        return margins, moves * (np.abs(moves) > noise)

    def at_limit(self, rows: Rows, scores: Floats) -> tuple[Flags, Floats]:
        """The rows that separation leaves without an estimate, and the others' doubt.

        A probability of 0 that rests on n rows would be about 1 / n had one of them turned out
        otherwise. That is its leverage among the separated rows, and is called its doubt.
        """
        if not self.open_directions.size:
            return np.zeros(scores.shape[1], bool), np.zeros(scores.shape[1])
        margins, moves = self.open_moves(rows, scores)
        is_moved = moves.any(axis=2)
        is_open = np.asarray((is_moved & (margins < SATURATED)).any(axis=0))
        if self.whitener is None:
            return is_open, is_moved.any(axis=0).astype(float)
        return is_open, ((moves @ self.whitener) ** 2).sum(axis=(0, 2)).clip(max=1)

    def has_open_slope(self, derivatives: Rows, scores: Floats) -> Flags:
        """The rows of which a log-odds that is not at its limit has a slope without an estimate."""
        if not self.open_directions.size:
            return np.zeros(scores.shape[1], bool)
        margins, moves = self.open_moves(derivatives, scores, is_slope=True)
        return np.asarray((moves.any(axis=2) & (margins < SATURATED)).any(axis=0))


def whitener_of(gram: Floats) -> Floats:
    """W with W W' the inverse of the open moves' sums of squares, where there are any."""
    sizes = np.sqrt(gram.diagonal().clip(1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    kept = values > _NOISE**2
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None])
