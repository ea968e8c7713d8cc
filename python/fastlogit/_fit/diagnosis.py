"""Decides which of the core's answers to search for separation, and what they then count as."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastlogit import _core
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.training import InMemory
from fastlogit._types import Floats, Integers

# It is imported where it is needed, as it brings SciPy.
if TYPE_CHECKING:
    from fastlogit._fit.separation import Separation

# Nearly equal columns can hide a runaway from the solver, but not how long it took.
_SUSPICIOUS_ITERATIONS = 40
_LARGEST_ON_SUSPICION = 1024  # coefficients of a stream, past which its Hessian outweighs the fit
_RARE_SIZE = 10  # standard deviations, as of a flag in one row of a hundred
_SATURATING_SCORE = 30  # a row's loss is then lost in the rounding of the others'


class Diagnosis(NamedTuple):
    separated: bool = False
    columns: tuple[int, ...] = ()  # to blame, where they are known
    separation: Separation | None = None  # if there was a search


class SeparationCheck:
    """For one target, at every C."""

    def __init__(self, fit: Formulation, number: int) -> None:
        self._fit, self._target, self._problem = fit, fit.targets[number], fit.problems[number]
        self._lone: Integers | None = None

    def lone_separators(self) -> Integers:
        """They cost a pass for each class, so they are kept."""
        from fastlogit._fit.separation import lone_separators

        if self._lone is None:
            self._lone = lone_separators(self._fit.data, self._target, self._fit.scaling)
        return self._lone

    def diagnose(self, theta: Floats, report: _core.Report) -> Diagnosis:
        if report.stop == _core.Stop.separated:
            return self._search(theta, True, report.loss <= self._fit.data.separating_loss)
        if self._is_suspect(theta, report):
            return self._search(theta, report.runaway, False)
        return Diagnosis()

    def _is_suspect(self, theta: Floats, report: _core.Report) -> bool:
        scaling = self._fit.scaling
        if not scaling.any_open:
            return False
        known = self._lone is not None and self._lone.size > 0
        if known or report.runaway or report.iterations > _SUSPICIOUS_ITERATIONS:
            return True
        # One long step can leave separated rows so far out that the solver sees nothing move. The
        # other columns can put a rare column's few rows there from the start.
        sizes = scaling.max_abs * scaling.open_directions(self._target.rows)
        if (np.abs(theta.reshape(sizes.shape[1:])) * sizes).max() > _SATURATING_SCORE:
            return True
        return bool(sizes.max() > _RARE_SIZE and self.lone_separators().size)

    def _search(self, theta: Floats, runaway: bool, complete: bool) -> Diagnosis:
        from fastlogit._fit.separation import LARGEST_DIAGNOSIS, find_separation

        if columns := tuple(self.lone_separators().tolist()):
            return Diagnosis(True, columns)
        data, target = self._fit.data, self._target
        is_cheap = runaway or isinstance(data, InMemory)
        if theta.size > (LARGEST_DIAGNOSIS if is_cheap else _LARGEST_ON_SUSPICION):
            return Diagnosis(runaway)
        theta, scaling = theta.reshape(target.family.outputs, -1), self._fit.scaling
        threads = self._fit.settings.threads
        found = find_separation(data, target, scaling, self._problem, theta, complete, threads)
        if found is None:
            return Diagnosis()
        return Diagnosis(runaway or found.columns.size > 0, tuple(found.columns.tolist()), found)
