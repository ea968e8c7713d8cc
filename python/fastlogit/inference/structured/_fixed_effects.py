"""Binomial rows with an effect for each level of some factors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fastlogit import _core
from fastlogit._types import Array, Floats, Integers
from fastlogit.inference.data._groups import Groups, read_factors
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.likelihood._maximum import limit_factor, null_loss
from fastlogit.inference.structured._estimate import Maximum
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, Rivals, StructuredRows

_MOST_RESPONSES = 1 << 28  # levels times columns


class Link(NamedTuple):
    """Two factors, and for each one's levels the set of those that rows connect them with."""

    earlier: str
    later: str
    of_earlier: Integers
    of_later: Integers
    sets: int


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
        self._keep(kept)
        self.groups = {name: own.of_rows(self.kept) for name, own in given.items()}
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
        self.levels_in_all, self.largest = total, self.groups[next(iter(self.places))]
        self.effects_can_separate = len(self.groups) > 1
        codes = [self.groups[name].codes for name in self.places]
        self.structure = _core.Structure.fixed_effects(codes, self.shares, self.weights)
        self.links = list(self._links())

    def _links(self) -> Iterator[Link]:
        names = list(self.groups)
        for at, later in enumerate(names):
            for earlier in names[:at]:
                first = self.groups[earlier]
                roots = _core.connected_levels(first.codes, self.groups[later].codes)
                sets = (roots == np.arange(len(roots))).cumsum(dtype=np.int32)[roots] - 1
                yield Link(
                    earlier, later, sets[: first.count], sets[first.count :], int(sets.max()) + 1
                )

    def anchors(self) -> list[Link]:
        """For each factor after the first, the link that leaves most of its effects redundant."""
        links = sorted(self.links, key=lambda link: -link.sets)
        return [next(one for one in links if one.later == name) for name in list(self.groups)[1:]]

    @property
    def absorbed(self) -> int:
        """The free effects. With over two factors, it may count some that are redundant."""
        return self.levels_in_all - sum(link.sets for link in self.anchors())

    def normalised(self, nuisance: Floats) -> dict[str, Floats]:
        """By factor. After the first, each connected set's first level has an effect of zero."""
        effects = {name: nuisance[self.places[name]].copy() for name in self.groups}
        for link in reversed(self.anchors()):
            references = effects[link.later][np.unique(link.of_later, return_index=True)[1]]
            effects[link.later] -= references[link.of_later]
            effects[link.earlier] += references[link.of_earlier]
        return effects

    def effects_of_rows(self, nuisance: Floats, rows: slice = slice(None)) -> Floats:
        own = (
            nuisance[place][self.groups[name].codes[rows]] for name, place in self.places.items()
        )
        return np.asarray(sum(own))

    def first_guess(self, scores: Floats | None) -> Floats:
        groups, weights = self.largest, self.weights
        totals = groups.sums(weights)
        events = groups.sums(self.shares if weights is None else self.shares * weights)
        guess = np.zeros(self.levels_in_all)
        guess[: groups.count] = np.log(events / np.maximum(totals - events, 1e-15 * totals))
        if scores is not None:
            guess[: groups.count] -= groups.sums(scores * self.explicit_weights) / totals
        return guess

    def absorb(self, nuisance: Floats, constant: Any) -> Floats:
        shifted = nuisance.copy()
        shifted[: self.largest.count] += constant
        return shifted

    def rivals(self) -> Rivals:
        return Rivals.within(self.largest.codes, self.shares)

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


def bias_corrected(found: Maximum, maxiter: int) -> Maximum:
    """Less the first-order bias of each factor's effects (Fernández-Val and Weidner 2016).

    The effects are then fitted again for the new slopes, and the information is taken there.
    """
    data, at = found.fit.data, found.fit.at
    assert isinstance(data, FixedEffectsRows)
    scores = data.rival_scores(at, True)
    chances, rest = expit(scores), expit(-scores)
    curvatures = data.explicit_weights * chances * rest
    inverses = sum(
        (1 / own.sums(curvatures).clip(1e-290))[own.codes] for own in data.groups.values()
    )
    skews = curvatures * (rest - chances) * inverses / 2
    whitened = sum(skews[place] @ rows for place, rows in data.demeaned(found.factor))
    slopes = (at.slopes + found.factor.slopes @ whitened)[: data.slopes]
    refitted = StructuredFit(data.holding(slopes), maxiter)
    fit = StructuredFit(data, 0, slopes, refitted.at.nuisance)
    fit.report = found.fit.report if refitted.report.converged else refitted.report
    flat = np.zeros((len(fit.information), 0))
    factor = fit.along(limit_factor(fit.information, flat, fit.report.stop_reason))
    return Maximum(fit, found.dropped, factor, found.undetermined, found.aliases)
