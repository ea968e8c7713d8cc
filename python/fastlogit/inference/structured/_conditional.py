"""Groups of rows, each conditioned on its number of events."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import gammaln

from fastlogit import _core
from fastlogit._threads import default_threads
from fastlogit._types import Array, Floats
from fastlogit.inference.data._groups import Groups, add_by_group, read_labels
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, Rivals, StructuredRows

_MOST_STATES = 1 << 28


def check_sizes(sizes: Array, events: Array) -> None:
    if (states := sizes * np.minimum(events, sizes - events)).max() > _MOST_STATES:
        at = states.argmax()
        raise ValueError(
            f"A group has {events[at]:.0f} events in {sizes[at]:.0f} rows. Its rows times its "
            f"rarer outcomes are limited to {_MOST_STATES}. In groups so large, fixed effects are "
            "as good: write logit('y ~ x | group')."
        )


def group_sums(design: Any, groups: Groups, weights: Floats, factor: Floats) -> Floats:
    """Of each row's weight times its product with `factor`."""
    totals = np.zeros((groups.count, factor.shape[1]))
    for place, rows in row_products(design, factor):
        add_by_group(totals, groups.codes[place], weights[place], rows[:, 0])
    return totals


def event_chances(scores: Floats, groups: Groups, events: Array) -> Floats:
    """That each row is one of its group's events, given the group's number of them."""
    sizes = groups.sums(None)
    check_sizes(sizes, events)
    # The residuals of any outcomes with these totals will do. With the highest scores as the
    # events, small chances keep their digits.
    order = np.lexsort([-scores, groups.codes])
    chances, sorted_codes = np.empty(len(scores)), groups.codes[order]
    chances[order] = (
        np.arange(len(scores)) - (sizes.cumsum() - sizes)[sorted_codes] < events[sorted_codes]
    )
    if (mixed := ((events > 0) & (events < sizes))[groups.codes]).any():
        structure = _core.Structure.conditional(groups.of_rows(mixed).codes, chances[mixed], None)
        # The core runs its recursion only in a fit, so this one has no columns and takes no step.
        chances[mixed] += structure.fit(
            _core.dense(np.zeros((np.count_nonzero(mixed), 1))),
            offsets=scores[mixed],
            scaling=_core.Scaling(*np.zeros((3, 2))),
            start=np.zeros(2),
            tolerance=0,
            max_iterations=0,
            separated_below=0,
            threads=default_threads(),
        ).residuals
    return chances


class ConditionalRows(StructuredRows):
    """Only the groups that have both outcomes, and weight."""

    def __init__(
        self,
        y: Any,
        X: Any,
        groups: Any,
        offset: Any,
        freq_weights: Any,
        sampling_weights: Any,
        index: Any,
    ) -> None:
        super().__init__(y, X, False, offset, freq_weights, sampling_weights, None)
        if self.has_shares:
            raise ValueError("A conditional logit needs a row for each trial, with y 0 or 1.")
        given = Groups.of("groups", read_labels("groups", groups, self.rows, index))
        for name, own in (("freq_weights", self.frequencies), ("sampling_weights", self.sampling)):
            if own is not None and not given.determine(own):
                raise ValueError(
                    f"{name} must be the same throughout a group, as the likelihood has one term "
                    "for each group and none for a row."
                )
        kept = _core.varying_rows([given.codes], self.shares, self.weights, self.threads)
        if not kept.any():
            raise ValueError("No group has both outcomes, so there is nothing to condition on.")
        self.groups = given if kept.all() else given.of_rows(kept)
        self.dropped_groups = given.count - self.groups.count
        self.sizes, self.events = self.groups.sums(None), self.groups.sums(self.shares[kept])
        check_sizes(self.sizes, self.events)
        self._keep(kept)
        self._build_structure()

    def _build_structure(self) -> None:
        self.structure = _core.Structure.conditional(self.groups.codes, self.shares, self.weights)

    def first_guess(self, scores: Floats | None) -> Floats:
        return np.zeros(0)

    def absorb(self, nuisance: Floats, constant: Any) -> Floats:
        return nuisance

    def rivals(self) -> Rivals:
        return Rivals.within(self.groups.codes, self.shares)

    def unit_scores(
        self, at: Parameters, residuals: Floats, directions: Parameters
    ) -> Iterator[tuple[slice, Floats]]:
        own = residuals / self.repeats
        yield slice(None), group_sums(self.design, self.groups, own, directions.slopes)

    def null_loss(self) -> float:
        if self.offsets is not None:
            return StructuredFit(self.holding(np.zeros(self.slopes)), 0).loss
        logs = gammaln(np.arange(1, self.sizes.max() + 2))
        sizes, events = self.sizes.astype(np.intp), self.events.astype(np.intp)
        ways = logs[sizes] - logs[events] - logs[sizes - events]
        return float(
            ways.sum() if self.weights is None else ways @ self.weights[self.groups.examples()]
        )
