"""Clusters and survey designs: which rows' scores are summed, and how the sums make the meat."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit._data.labels import check_length
from fastlogit._exceptions import listed
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.data._groups import Groups, crossed, read_labels

_SIGNS = 1, 1, -1  # of each way, and of their crossing
# If a cluster has more of the weight than this, plain 95% intervals can cover under 92%.
_LARGEST_SHARE = 0.05


def label_codes(name: str, given: Any, rows: int) -> tuple[list[Any], Integers]:
    """The distinct labels, and each row's position among them. Several columns are crossed."""
    groups = Groups.of(name, read_labels(name, given, rows, None))
    places = zip(groups.levels.values, groups.levels.keys.T, strict=True)
    columns = [values[at].tolist() for values, at in places]
    labels = list(zip(*columns, strict=True)) if columns[1:] else columns[0]
    return labels, groups.codes.astype(np.intp)


def _named(labels: list[Any], positions: Any) -> str:
    return listed([labels[at] for at in positions])


def has_large_cluster(ways: list[Integers], weights: Floats) -> bool:
    return any(np.bincount(own, weights).max() > _LARGEST_SHARE * weights.sum() for own in ways)


@dataclass
class Clusters:
    """One way or two, as R's `vcovCL(type="HC1")`. Two ways less their crossing count each once."""

    ways: list[Integers]
    counted: Flags  # the rows with weight
    jackknife: bool = False

    def __post_init__(self) -> None:
        self.partitions = self.ways + [crossed(*self.ways) for _ in self.ways[1:]]
        self.present = [np.unique(own[self.counted]) for own in self.partitions]
        self.counts = [len(own) for own in self.present]
        self.count = min(self.counts)
        self.df = self.count - 1
        if self.count < 2:
            raise ValueError("cov_type='cluster' needs at least 2 groups.")

    def meat(self, sums: list[Floats], nobs: float, rank: int) -> Floats:
        if nobs <= rank:
            raise ValueError("cov_type='cluster' needs more rows than coefficients.")
        # The sums add up to 0 at a maximum, but not in a score test, which would lose its power.
        sums = [own[at] - own[at].mean(axis=0) for own, at in zip(sums, self.present, strict=True)]
        parts = (
            sign * count / (count - 1) * (own.T @ own)
            for own, count, sign in zip(sums, self.counts, _SIGNS, strict=False)
        )
        return np.asarray(sum(parts)) * (nobs - 1) / (nobs - rank)

    def jackknife_meat(self, moves: list[Floats]) -> Floats:
        """From how far the estimate moves without each cluster."""
        parts = (
            sign * (count - 1) / count * (own.T @ own)
            for own, count, sign in zip(moves, self.counts, _SIGNS, strict=False)
        )
        return np.asarray(sum(parts))

    def resampled(self, rng: np.random.Generator) -> Integers:
        """How often a bootstrap draws each row. Of two ways, it takes that with fewer clusters."""
        codes = self.ways[self.counts.index(self.count)]
        drawn = rng.choice(np.unique(codes[self.counted]), self.count)
        return np.bincount(drawn, minlength=codes.max() + 1)[codes]

    def note(self) -> str:
        counts = " and ".join(map(str, self.counts[: len(self.ways)]))
        return f"Errors are clustered in {counts} groups{', by the jackknife' * self.jackknife}."


class SurveyDesign:
    """A stratified sample of primary units, as R's `svydesign(nest=TRUE)` (Lumley 2004).

    The arguments cover the whole sample. Rows that the fit has not `used` have scores of zero.
    """

    def __init__(self, strata: Any, psu: Any, fpc: Any, used: Flags, counted: Flags) -> None:
        rows = len(used)
        names, strata = label_codes("strata", np.zeros(rows) if strata is None else strata, rows)
        units = (
            np.arange(rows) if psu is None else crossed(strata, label_codes("psu", psu, rows)[1])
        )
        self.stratum_of = np.zeros(units.max() + 1, np.intp)
        self.stratum_of[units] = strata
        self.sizes = np.bincount(self.stratum_of)
        fractions = self._fractions(fpc, strata, names)
        self.unsampled = 1 - fractions
        # A row's weight is the inverse of its stratum's sampling fraction, if those differ.
        differ = fractions.all() and np.ptp(fractions) > 0
        self.implied_weights = 1 / fractions[strata[used]] if differ else None
        self.ways = self.partitions = [units[used]]
        present = np.unique(units[used][counted])
        reached = np.unique(self.stratum_of[present])
        self.count, self.df = len(present), len(present) - len(reached)
        # A unit that was certain to be chosen adds no variance.
        if (lonely := reached[(self.sizes[reached] == 1) & (self.unsampled[reached] > 1e-7)]).size:
            raise ValueError(
                f"Stratum {_named(names, lonely)} has only one sampling unit, so its "
                "variance cannot be measured. Merge it with a similar stratum."
            )

    def _fractions(self, fpc: Any, strata: Integers, names: list[Any]) -> Floats:
        if fpc is None:
            return np.zeros(len(self.sizes))
        given = np.asarray(fpc, float)
        given = np.full(len(strata), given) if given.ndim == 0 else given
        check_length("fpc", len(given), len(strata))
        found = np.zeros(len(self.sizes))
        found[strata] = given
        if not (given >= 0).all():
            raise ValueError("fpc has missing or negative values.")
        if (varies := np.unique(strata[found[strata] != given])).size:
            raise ValueError(f"fpc varies within stratum {_named(names, varies)}.")
        if found.max() > 1 and (short := np.flatnonzero(found < self.sizes)).size:
            raise ValueError(
                "fpc is each stratum's number of units in the population, or else the share that "
                f"was sampled. Stratum {_named(names, short)} has more units than that."
            )
        return self.sizes / found if found.max() > 1 else found

    def t_df(self, coefficients: int) -> int:
        """As in `svyglm`, each slope of one equation costs a degree of freedom.

        That is right only for slopes that do not vary within units, so at most half are lost.
        """
        return max(self.df + 1 - coefficients, (self.df + 1) // 2)

    def deviations(self, sums: Floats) -> Floats:
        """Rows whose squares add up to the design's covariance of the sums' total."""
        totals = np.zeros((len(self.stratum_of), sums.shape[1]))
        totals[: len(sums)] = sums
        means = np.zeros((len(self.sizes), totals.shape[1]))
        np.add.at(means, self.stratum_of, totals)
        totals -= (means / self.sizes[:, None])[self.stratum_of]
        scales = self.unsampled * self.sizes / np.maximum(self.sizes - 1, 1)
        return np.asarray(totals * np.sqrt(scales)[self.stratum_of, None])

    def meat(self, sums: list[Floats], nobs: float, rank: int) -> Floats:
        deviations = self.deviations(sums[0])
        return np.asarray(deviations.T @ deviations)

    def resampled(self, rng: np.random.Generator) -> Floats:
        """One unit fewer than each stratum has, scaled back up (Rao and Wu 1988)."""
        draws = np.maximum(self.sizes - 1, 1)
        strata = np.repeat(np.arange(len(draws)), draws)
        places = (self.sizes.cumsum() - self.sizes)[strata] + rng.integers(self.sizes[strata])
        drawn = np.argsort(self.stratum_of, kind="stable")[places]
        times = np.bincount(drawn, (self.sizes / draws)[strata], len(self.stratum_of))
        return np.asarray(times[self.ways[0]], float)

    def note(self) -> str:
        return (
            f"Errors are from the survey design: {len(self.stratum_of)} sampling units in "
            f"{len(self.sizes)} strata."
        )


Grouping = Clusters | SurveyDesign
