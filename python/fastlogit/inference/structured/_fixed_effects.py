"""Binomial rows with an effect for each level of some factors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._types import Array, Floats, Integers
from fastlogit.inference.data._groups import Groups, read_factors
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.likelihood._maximum import null_loss
from fastlogit.inference.structured._connections import Link, connect
from fastlogit.inference.structured._rows import Parameters, Rivals, StructuredRows

_MOST_RESPONSES = 1 << 28  # levels times columns
_TINY = 1e-290
_CENTRING_ROUNDS = 3  # that take out of an offset what the effects will absorb


class FixedEffectsRows(StructuredRows):
    """Only the rows whose levels all have both outcomes. The effects lie largest factor first."""

    def __init__(
        self,
        y: Any,
        X: Any,
        fixed_effects: Any,
        offset: Any,
        freq_weights: Any,
        sampling_weights: Any,
        trials: Any,
        index: Any,
    ) -> None:
        super().__init__(y, X, False, offset, freq_weights, sampling_weights, trials)
        read = read_factors("fixed_effects", fixed_effects, self.rows, index)
        given = {name: Groups.of(f"Fixed effect {name!r}", own) for name, own in read.items()}
        codes = [own.codes for own in given.values()]
        kept = _core.varying_rows(codes, self.shares, self.weights, self.threads)
        if not kept.any():
            raise ValueError(
                "No row is left once the levels whose outcome never varies are dropped. Is a fixed "
                "effect an id for single rows?"
            )
        self.groups = {
            name: own if kept.all() else own.of_rows(kept) for name, own in given.items()
        }
        self.dropped_levels = {
            name: given[name].count - own.count for name, own in self.groups.items()
        }
        self.places, total = {}, 0
        for name in sorted(self.groups, key=lambda name: -self.groups[name].count):
            self.places[name] = slice(total, total := total + self.groups[name].count)
        if total * (self.columns + 1) > _MOST_RESPONSES:
            raise ValueError(
                f"{total} levels times {self.columns + 1} is past the limit of {_MOST_RESPONSES} "
                "for the levels times one more than the columns. Make a factor a fixed effect too."
            )
        self._keep(kept)
        self.levels_in_all, self.largest = total, self.groups[next(iter(self.places))]
        self.links, self.open_rows = connect(self.groups, self.shares)
        if not self.open_rows.any():
            raise ValueError(
                "The fixed effects together predict every row, so none is left for the slopes."
            )
        self._build_structure()

    def _build_structure(self) -> None:
        # The other rows are at their limit, where they add nothing.
        self.open_weights = (
            self.weights if self.open_rows.all() else self.explicit_weights * self.open_rows
        )
        self.totals_by_level = {
            name: own.sums(self.open_weights) for name, own in self.groups.items()
        }
        self.effects_can_separate = len(self.groups) > 1
        codes = [self.groups[name].codes for name in self.places]
        self.structure = _core.Structure.fixed_effects(codes, self.shares, self.open_weights)

    def _redundant(self, link: Link) -> int:
        return len(np.unique(link.of_later[self.totals_by_level[link.later] > 0]))

    def _anchors(self) -> list[Link]:
        """For each factor after the first, the link that leaves most of its effects redundant."""
        links = sorted(self.links, key=self._redundant, reverse=True)
        return [next(one for one in links if one.later == name) for name in list(self.groups)[1:]]

    @cached_property
    def absorbed(self) -> int:
        """The free effects. With over two factors, it may count some that are redundant."""
        levels = sum(int(np.count_nonzero(own)) for own in self.totals_by_level.values())
        return levels - sum(map(self._redundant, self._anchors()))

    def finest(self) -> list[Groups]:
        """The factors that no other one spans."""
        found: list[Groups] = []
        for name in self.places:
            if not any(finer.determine(self.groups[name].codes) for finer in found):
                found.append(self.groups[name])
        return found

    @cached_property
    def share_of_bias(self) -> float:
        """As a share of the true slopes, by the groups' lengths: 1 / (T - 1) for one factor."""
        trials = float(self.sizes_of_rows @ self.open_rows)
        return self.absorbed / max(trials - self.absorbed, 1)

    def normalised(self, nuisance: Floats) -> dict[str, Floats]:
        """By factor. After the first, each connected set's first level has an effect of zero."""
        effects = {name: nuisance[self.places[name]].copy() for name in self.groups}
        for link in reversed(self._anchors()):
            references = np.zeros(len(link.of_earlier) + len(link.of_later))
            sets, firsts = np.unique(link.of_later, return_index=True)
            references[sets] = effects[link.later][firsts]
            effects[link.later] -= references[link.of_later]
            effects[link.earlier] += references[link.of_earlier]
        return {
            name: np.where(self.totals_by_level[name] > 0, own, np.nan)
            for name, own in effects.items()
        }

    def limits(self) -> tuple[Integers, Floats]:
        """The combinations of levels that are predicted perfectly, and their scores."""
        rows = np.flatnonzero(~self.open_rows)
        keys, firsts = np.unique([own.codes[rows] for own in self.groups.values()], True, axis=1)
        return keys.T, np.where(self.shares[rows[firsts]] > 0, np.inf, -np.inf)

    def effects_of_rows(self, nuisance: Floats, rows: slice = slice(None)) -> Floats:
        own = (
            nuisance[place][self.groups[name].codes[rows]] for name, place in self.places.items()
        )
        return np.asarray(sum(own))

    def first_guess(self, scores: Floats | None) -> Floats:
        weights: Any = 1.0 if self.open_weights is None else self.open_weights
        events, others = (
            self.largest.sums(own * weights).clip(_TINY) for own in (self.shares, 1 - self.shares)
        )
        guess = np.zeros(self.levels_in_all)
        guess[: self.largest.count] = np.log(events) - np.log(others)
        if scores is None:
            return guess
        for name in list(self.places) * _CENTRING_ROUNDS:
            own = self.groups[name]
            means = own.sums(scores * weights) / self.totals_by_level[name].clip(_TINY)
            guess[self.places[name]] -= means
            scores = scores - means[own.codes]
        return guess

    def absorb(self, nuisance: Floats, constant: Any) -> Floats:
        shifted = nuisance.copy()
        shifted[: self.largest.count] += constant
        return shifted

    def rivals(self) -> Rivals:
        return Rivals.within(self.largest.codes, np.where(self.open_rows, self.shares, np.nan))

    def rival_scores(self, at: Parameters, with_offsets: bool) -> Floats:
        return self.scores(at.slopes, with_offsets) + self.effects_of_rows(at.nuisance)

    def demeaned(self, directions: Parameters) -> Iterator[tuple[slice, Floats]]:
        for place, rows in row_products(self.design, directions.slopes):
            yield place, rows[:, 0] + self.effects_of_rows(directions.nuisance, place)

    def unit_scores(
        self, at: Parameters, residuals: Floats, directions: Parameters
    ) -> Iterator[tuple[slice, Floats]]:
        for place, rows in self.demeaned(directions):
            yield place, rows * (residuals[place] / self.repeats[place])[:, None]

    def null_loss(self) -> float:
        return null_loss(self, True)

    def parameters_beside(self, ways: list[Array]) -> int:
        """The effects that count against clustered errors: a constant, and those of the factors
        that are not nested in the clusters."""
        free = (own for own in self.groups.values() if not any(map(own.determine, ways)))
        return min(1 + sum(own.count - 1 for own in free), self.absorbed)
