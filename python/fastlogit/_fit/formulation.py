"""A fit as the core sees it: its targets, its scaling and a problem for each target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastlogit import _core
from fastlogit._exceptions import listed
from fastlogit._fit.family import Binomial, Multinomial
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.settings import Settings
from fastlogit._fit.training import Target, Training
from fastlogit._types import Floats

_MOST_COEFFICIENTS = 1 << 31


def check_size(models: int, data: Training) -> None:
    if models * data.outputs * data.features.total > _MOST_COEFFICIENTS:
        raise ValueError(
            f"{models} model(s) of {data.outputs} x {data.features.total} coefficients are past "
            f"the limit of {_MOST_COEFFICIENTS} coefficients."
        )


def check_weighted_classes(data: Training) -> None:
    if np.count_nonzero(data.totals) < 2:
        raise ValueError(
            f"All weights are zero for class {listed(data.classes[data.totals == 0].tolist())}, "
            "but at least 2 classes need a non-zero weight."
        )


def _targets(data: Training, one_vs_rest: bool) -> list[Target]:
    """Classes without weight are left out. A fold may have only one class, and then no target."""
    live = data.totals.nonzero()[0]
    if len(live) < 2:
        return []
    if len(data.classes) == 2:
        return [Target(Binomial(), live[:1])]
    if one_vs_rest:
        return [Target(Binomial(int(one[0])), one) for one in live[:, None]]
    return [Target(Multinomial(live), live)]


@dataclass(frozen=True, slots=True)
class Formulation:
    """The fits of one data set and L1 share at rising values of C, each started from the last.

    The values are all finite or all infinite, as the scaling depends on which terms are penalised.
    """

    data: Training
    settings: Settings
    Cs: Sequence[float]
    l1_ratio: float
    start: tuple[Floats, Floats] | None  # coefficients and intercepts, in the user's units
    algorithm: str
    scaling: Scaling
    targets: Sequence[Target]
    problems: Sequence[_core.Problem]  # one for each target

    @classmethod
    def of(
        cls,
        data: Training,
        settings: Settings,
        Cs: Sequence[float],
        l1_ratio: float,
        start: tuple[Floats, Floats] | None = None,
    ) -> Formulation:
        check_size(len(Cs), data)
        l1_ratio = l1_ratio if Cs[0] < math.inf else 0.0
        algorithm = settings.algorithm(smooth=l1_ratio == 0 and settings.bounds is None)
        dense = data.dense if data.factors else None
        scaling = Scaling(data, settings, l1_ratio, 1 / Cs[-1], dense)
        targets = _targets(data, settings.one_vs_rest)
        problems = [data.problem(scaling, target, len(Cs)) for target in targets]
        return cls(data, settings, Cs, l1_ratio, start, algorithm, scaling, targets, problems)

    def null_model(self, target: Target) -> Floats:
        """The theta of the best intercepts, when all coefficients are zero."""
        theta = np.zeros((target.family.outputs, self.scaling.width))
        if not self.scaling.has_intercept or self.settings.max_iter == 0:
            return theta
        theta[:, -1] = target.family.null_scores(self.data.totals)
        if self.data.mean_offsets is not None:
            theta[:, -1] -= self.data.mean_offsets[target.rows]
        if target.family.shift_invariant:
            theta -= theta.mean(axis=0)
        return theta
