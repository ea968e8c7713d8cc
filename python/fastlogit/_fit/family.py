"""What a fit needs to know of its loss. The core's `Family` holds the rest."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fastlogit import _core
from fastlogit._types import Flags, Floats, Integers


class Family(Protocol):
    """It models some of y's classes, which it knows by their positions among them all."""

    @property
    def outputs(self) -> int:
        """The scores of each row."""

    @property
    def shift_invariant(self) -> bool:
        """Whether adding a number to all of a row's scores changes nothing."""

    def core(self) -> _core.Family: ...

    def targets(self, codes: Integers, class_count: int) -> Floats:
        """Each row's class, in the core's coding."""

    def class_totals(self, totals: Floats | Integers) -> list[float]:
        """Of each outcome that it tells apart, given those of y's classes."""

    def null_scores(self, totals: Floats) -> Floats | float:
        """The best scores for all rows alike."""

    def members(self, targets: Floats) -> Iterable[Flags]:
        """The rows that show each outcome."""

    def margins(self, scores: Floats, targets: Floats) -> Floats:
        """The log-odds of each row's outcome against each other one."""


@dataclass(frozen=True, slots=True)
class Binomial:
    """One class against the rest. A target may be a share of events."""

    event: int = 1
    outputs = 1
    shift_invariant = False

    def core(self) -> _core.Family:
        return _core.Family.binomial()

    def targets(self, codes: Integers, class_count: int) -> Floats:
        return (codes == self.event).astype(float)

    def class_totals(self, totals: Floats | Integers) -> list[float]:
        others = totals.tolist()
        events = others.pop(self.event)
        return [sum(others), events]

    def null_scores(self, totals: Floats) -> float:
        others, events = self.class_totals(totals)
        return math.log(events / others)

    def members(self, targets: Floats) -> Iterable[Flags]:
        return targets < 1, targets > 0

    def margins(self, scores: Floats, targets: Floats) -> Floats:
        return np.concatenate([scores[targets > 0, 0], -scores[targets < 1, 0]])


@dataclass(frozen=True, slots=True)
class Multinomial:
    classes: Integers  # any others have no weight
    shift_invariant = True

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def core(self) -> _core.Family:
        return _core.Family.multinomial(self.outputs)

    def targets(self, codes: Integers, class_count: int) -> Floats:
        lookup = np.zeros(class_count)
        lookup[self.classes] = np.arange(self.outputs)
        return lookup[codes]

    def class_totals(self, totals: Floats | Integers) -> list[float]:
        return totals[self.classes].tolist()

    def null_scores(self, totals: Floats) -> Floats:
        return np.log(totals[self.classes])

    def members(self, targets: Floats) -> Iterable[Flags]:
        return (targets == k for k in range(self.outputs))

    def margins(self, scores: Floats, targets: Floats) -> Floats:
        own = targets[:, None] == np.arange(self.outputs)
        return (scores[own][:, None] - scores)[~own]
