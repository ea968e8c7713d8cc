"""The one way in to a fit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fastlogit import _core
from fastlogit._fit.diagnosis import SeparationCheck
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.jobs import make_job
from fastlogit._fit.progress import progress
from fastlogit._fit.settings import Settings
from fastlogit._fit.solution import Solution, joined, read_solution
from fastlogit._fit.training import Training
from fastlogit._types import Floats


def _run(fits: Sequence[Formulation], jobs: list[_core.Job]) -> list[_core.Answer]:
    settings = fits[0].settings
    if not settings.verbose:
        return _core.solve(jobs, settings.threads)
    grids = [fit.Cs for fit in fits for _ in fit.targets]
    firsts = np.cumsum([0, *map(len, grids)]).tolist()
    with progress(settings.verbose, firsts[-1]) as observe:

        def report(job: int, point: int, iteration: int, value: float, gap: float) -> None:
            C = grids[job][point]
            observe(firsts[job] + point, iteration, value * (C if C < math.inf else 1), gap)

        return _core.solve(jobs, settings.threads, progress=report)


def solve(fits: Sequence[Formulation]) -> list[Solution]:
    """All of them in one call to the core, with the first one's threads and verbosity."""
    checks = [[SeparationCheck(fit, number) for number in range(len(fit.targets))] for fit in fits]
    pairs = list(zip(fits, checks, strict=True))
    jobs = [make_job(fit, number, check) for fit, own in pairs for number, check in enumerate(own)]
    answers = iter(_run(fits, jobs))
    return [read_solution(fit, [next(answers) for _ in own], own) for fit, own in pairs]


def solve_paths(
    paths: Sequence[tuple[Training, Settings, float, tuple[Floats, Floats] | None]],
    Cs: Floats,
) -> list[Solution]:
    """For each path (data, settings, L1 share, start), the models at these Cs, in order."""
    rising = np.sort(Cs)
    grids = [grid.tolist() for grid in np.split(rising, [np.isfinite(rising).sum()]) if grid.size]
    solutions = solve(
        [
            Formulation.of(data, settings, grid, ratio, start)
            for data, settings, ratio, start in paths
            for grid in grids
        ]
    )
    if len(grids) == 1 and (rising == Cs).all():
        return solutions
    order, step = np.argsort(np.argsort(Cs, kind="stable")), len(grids)
    return [joined(solutions[at : at + step], order) for at in range(0, len(solutions), step)]
