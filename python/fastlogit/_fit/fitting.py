"""Turns data and settings into jobs for the core, and its answers into models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastlogit import _core
from fastlogit._exceptions import SeparationWarning, listed, warn
from fastlogit._fit.progress import progress
from fastlogit._fit.report import FitReport, combine, warn_unconverged
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.settings import Settings
from fastlogit._fit.training import InMemory, Target, Training
from fastlogit._types import Floats, Integers

if TYPE_CHECKING:
    from fastlogit._fit.separation import Separation

# The intercept of a class without weight: low enough that its probability is exactly 0.
ABSENT = -1000.0
_MOST_COEFFICIENTS = 1 << 31
# Nearly equal columns can hide a runaway from the solver, but not how long it took.
_SUSPICIOUS_ITERATIONS = 40
# A fit of more coefficients is checked for separation first. Its limit may be very far, and then
# these iterations are all that it gets.
_WIDE, _SEPARATED_ITERATIONS = 1000, 100
_RARE_REACH = 10  # standard deviations, as of a flag in one row of a hundred
_SATURATING_SCORE = 30  # a row's loss is then lost in the rounding of the others'


@dataclass(slots=True)
class Solution:
    """A model for each C."""

    coef: Floats  # (Cs, outputs, columns)
    intercept: Floats
    reports: list[FitReport]
    separating: list[object]  # the columns to blame, where they are known
    separation: Separation | None = None  # the last that was looked into
    cut_short: bool = False  # a separated fit ended before the other coefficients had settled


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


class Plan:
    """The fits of one data set and L1 share at rising values of C, each warm-started.

    The values are all finite or all infinite, as the scaling depends on which terms are penalised.
    """

    def __init__(
        self,
        data: Training,
        settings: Settings,
        Cs: Sequence[float],
        l1_ratio: float,
        start: tuple[Floats, Floats] | None = None,
    ) -> None:
        check_size(len(Cs), data)
        self.data, self.settings, self.Cs = data, settings, Cs
        self.live = data.totals.nonzero()[0]
        self.targets = self._targets()
        factors = settings.factors
        l1_ratio = l1_ratio if Cs[0] < math.inf else 0.0
        self.algorithm = settings.algorithm(smooth=l1_ratio == 0 and settings.bounds is None)
        self.l1 = l1_ratio * factors
        self.scaling = Scaling(
            data.moments,
            settings,
            (1 - l1_ratio) * factors,
            self.l1,
            1 / Cs[-1],
            data.sparse,
            data.features,
        )
        if unit := settings.intercept_scaling:
            self.scaling.penalty[:, -1] = (1 - l1_ratio) / unit**2, l1_ratio / unit
        self.problems = [data.problem(self.scaling, target) for target in self.targets]
        self._lone: dict[int, Integers] = {}
        self.jobs = [self._job(number, start) for number in range(len(self.targets))]

    def _targets(self) -> list[Target]:
        if len(self.live) < 2:
            return []
        if self.data.outputs == 1:
            return [Target(self.live[1:], self.live[:1])]
        if self.settings.one_vs_rest:
            return [Target(one, one) for one in self.live[:, None]]
        return [Target(self.live, self.live)]

    def _job(self, number: int, start: tuple[Floats, Floats] | None) -> _core.Job:
        settings, scaling, target = self.settings, self.scaling, self.targets[number]
        if start is None:
            theta = self.null_model(target)
        else:
            theta = scaling.standardise(start[0][target.rows], start[1][target.rows])
            if len(theta) > 1:
                loose = slice(-1, None) if self.algorithm == "cd" else slice(None)
                theta[:, loose] -= theta[:, loose].mean(axis=0)
        bounds = None
        if scaling.bounds is not None:
            bounds = scaling.standard_bounds(target.rows)
            theta = theta.clip(*bounds)
        max_iter = settings.max_iter
        wide = theta.size > _WIDE and not settings.needs_limit
        if wide and scaling.any_open and self._lone_separators(number).size:
            max_iter = min(max_iter, _SEPARATED_ITERATIONS)
        return _core.Job(
            self.problems[number],
            scaling.penalty,
            bounds,
            [1 / C for C in self.Cs],
            theta,
            self.algorithm,
            settings.tol**2,
            max_iter,
            self._separated_below(),
            self._thinning(target) if start is None else 1,
        )

    def null_model(self, target: Target) -> Floats:
        theta = np.zeros((len(target.classes), self.scaling.table.shape[1]))
        if not self.scaling.has_intercept or self.settings.max_iter == 0:
            return theta
        totals = self.data.totals
        if len(theta) == 1:
            others = totals.tolist()
            theta[0, -1] = math.log(others.pop(target.classes[0]) / sum(others))
        else:
            theta[:, -1] = np.log(totals[target.classes])
        if self.data.mean_offsets is not None:
            theta[:, -1] -= self.data.mean_offsets[target.rows]
        if len(theta) > 1:
            theta -= theta.mean(axis=0)
        return theta

    def _separated_below(self) -> float:
        if not self.scaling.any_free and self.scaling.bounds is None:
            return 0.0
        if self.Cs[0] == math.inf and self.scaling.bounds is None and self.data.separating_loss:
            return self.data.separating_loss
        # Where anything else helps or hinders, the objective must vanish.
        return self.data.lightest * (1e-12 if self.scaling.any_free else 1e-200)

    def _thinning(self, target: Target) -> int:
        """A first, rough fit needs about 12 rows of the rarest class for each column."""
        if self.data.stored < 1 << 20:
            return 1
        own = self.data.counts[target.classes]
        rarest = min(own.min(), self.data.counts.sum() - own.max())
        every = int(
            min(rarest // (12 * self.scaling.table.shape[1] + 200), 32, self.data.rows // 4096)
        )
        return every if every >= 4 else 1

    def finish(self, answers: Sequence[tuple[Floats, list[_core._Report]]]) -> Solution:
        if not self.targets:
            return self._of_one_class()
        solution = Solution(*self._models([thetas for thetas, _ in answers]), [], [])
        for point, C in enumerate(self.Cs):
            own = []
            for number, (thetas, raw) in enumerate(answers):
                solver, stop, n_iter, passes, loss, value, gap, runaway, history = raw[point]
                theta, complete = thetas[point], loss <= self.data.separating_loss
                if stop == "separated":
                    self._diagnose(number, theta, True, complete, solution)
                elif self._is_suspect(number, theta, runaway, n_iter) and self._diagnose(
                    number, theta, runaway, False, solution
                ):
                    solution.cut_short |= stop == "max_iter"
                    stop = "separated"
                if C not in (1, math.inf):
                    value, history = C * value, C * history
                own.append(FitReport(solver, stop, n_iter, passes, loss, value, gap, history))
            solution.reports.append(combine(own))
        return solution

    def _is_suspect(self, number: int, theta: Floats, runaway: bool, n_iter: int) -> bool:
        if not self.scaling.any_open:
            return False
        if runaway or n_iter > _SUSPICIOUS_ITERATIONS or len(self._lone.get(number, ())):
            return True
        # One long step can leave separated rows so far out that the solver sees nothing move. The
        # other columns can put a rare column's few rows there from the start.
        reach = self.scaling.table[2] * self.scaling.open_directions(self.targets[number].rows)
        if (np.abs(theta.reshape(reach.shape[1:])) * reach).max() > _SATURATING_SCORE:
            return True
        return bool(reach.max() > _RARE_REACH and self._lone_separators(number).size)

    def _blank_models(self) -> tuple[Floats, Floats]:
        shape = len(self.Cs), self.data.outputs
        return np.zeros((*shape, self.data.columns)), np.full(shape, ABSENT)

    def _of_one_class(self) -> Solution:
        """A fold may have only one."""
        coef, intercept = self._blank_models()
        if self.data.outputs > 1:
            intercept[:, self.live] = -ABSENT
        elif self.live[0] == 1:
            intercept[:] = -ABSENT
        report = FitReport("none", "converged", 0, 0, 0, 0, 0, np.zeros(1))
        return Solution(coef, intercept, [report] * len(self.Cs), [])

    def _models(self, thetas: Sequence[Floats]) -> tuple[Floats, Floats]:
        found = []
        for target, theta in zip(self.targets, thetas, strict=True):
            theta = theta.reshape(len(self.Cs), len(target.classes), -1)
            found.append(self.scaling.restore(theta, target.rows))
            if len(target.classes) > 1:
                self._centre_classes(*found[-1])
        if len(self.targets[0].rows) == self.data.outputs:
            return found[0]
        coef, intercept = self._blank_models()
        for target, model in zip(self.targets, found, strict=True):
            coef[:, target.rows], intercept[:, target.rows] = model
        return coef, intercept

    def _centre_classes(self, coef: Floats, intercept: Floats) -> None:
        """Adding a number to every class changes nothing, unless an L1 term or a bound sees it."""
        intercept -= intercept.mean(axis=1, keepdims=True)
        loose = np.asarray(self.l1 == 0)
        if self.scaling.bounds is not None:
            loose = loose & np.isinf(self.scaling.bounds).all(axis=(0, 1))
        if self.algorithm == "cd" and loose.any():
            coef -= loose * coef.mean(axis=1, keepdims=True)

    def _lone_separators(self, number: int) -> Integers:
        from fastlogit._fit.separation import lone_separators

        if number not in self._lone:
            self._lone[number] = lone_separators(self.data, self.targets[number], self.scaling)
        return self._lone[number]

    def _diagnose(
        self, number: int, theta: Floats, runaway: bool, complete: bool, solution: Solution
    ) -> bool:
        """Whether a suspect job is separated. What it finds is added to the solution."""
        from fastlogit._fit.separation import LARGEST_DIAGNOSIS, find_separation

        data, target = self.data, self.targets[number]
        if not (columns := self._lone_separators(number)).size:
            if not isinstance(data, InMemory) or theta.size > LARGEST_DIAGNOSIS:
                return runaway
            theta = theta.reshape(len(target.classes), -1)
            found = find_separation(
                data, target, self.scaling, self.problems[number], theta, complete, data.threads
            )
            if found is None:
                return False
            solution.separation, columns = found, found.columns
        names = map(data.features.name, columns)
        solution.separating = list(dict.fromkeys([*solution.separating, *names]))
        return runaway or columns.size > 0


def solve(plans: Sequence[Plan]) -> list[Solution]:
    settings, data = plans[0].settings, plans[0].data
    jobs = [job for plan in plans for job in plan.jobs]
    # Threads take whole jobs where one job could not keep them busy.
    serial_work = data.stored < 1 << 21 or (data.sparse and plans[0].algorithm == "cd")
    spread = serial_work and isinstance(data, InMemory)
    if settings.verbose:
        grids = [plan.Cs for plan in plans for _ in plan.jobs]
        firsts = np.cumsum([0, *map(len, grids)]).tolist()
        with progress(settings.verbose, firsts[-1]) as observe:

            def report(job: int, point: int, iteration: int, value: float, gap: float) -> None:
                C = grids[job][point]
                observe(firsts[job] + point, iteration, value * (C if C < math.inf else 1), gap)

            answers = _core.solve(jobs, settings.threads, spread, report)
    else:
        answers = _core.solve(jobs, settings.threads, spread, None)
    remaining = iter(answers)
    return [plan.finish([next(remaining) for _ in plan.jobs]) for plan in plans]


def joined(solutions: Sequence[Solution], order: Integers) -> Solution:
    """The models of all of them, in this order."""
    reports = [report for solution in solutions for report in solution.reports]
    return Solution(
        np.concatenate([solution.coef for solution in solutions])[order],
        np.concatenate([solution.intercept for solution in solutions])[order],
        [reports[point] for point in order],
        [name for solution in solutions for name in solution.separating],
        cut_short=any(solution.cut_short for solution in solutions),
    )


def solve_paths(
    paths: Sequence[tuple[Training, float, tuple[Floats, Floats] | None]],
    settings: Settings,
    Cs: Floats,
) -> list[Solution]:
    """For each data set, L1 share and start, the models at these values of C in their order."""
    rising = np.sort(Cs)
    grids = [grid.tolist() for grid in np.split(rising, [np.isfinite(rising).sum()]) if grid.size]
    solutions = solve(
        [Plan(data, settings, grid, ratio, start) for data, ratio, start in paths for grid in grids]
    )
    if len(grids) == 1 and (rising == Cs).all():
        return solutions
    order, step = np.argsort(np.argsort(Cs, kind="stable")), len(grids)
    return [joined(solutions[at : at + step], order) for at in range(0, len(solutions), step)]


def warn_about(solutions: Sequence[Solution]) -> None:
    reports = [report for solution in solutions for report in solution.reports]
    if all(report.converged for report in reports):
        return
    warn_unconverged(reports)
    if separated := sum(report.stop_reason == "separated" for report in reports):
        names = list(dict.fromkeys(name for one in solutions for name in one.separating))
        by = f" by column {listed(names)}" if names else ""
        share = f" in {separated} of {len(reports)} fits" if len(reports) > 1 else ""
        cut_short = any(solution.cut_short for solution in solutions)
        others = ", and the others had not settled" if cut_short else ""
        warn(
            f"The classes are perfectly separated{by}{share}, in all rows or in some, so no "
            "optimum exists. The coefficients are finite, but the size of those that separate is "
            f"arbitrary{others}. Use a penalty, such as C=1, or Logit(y, X).fit(method='firth').",
            SeparationWarning,
        )
