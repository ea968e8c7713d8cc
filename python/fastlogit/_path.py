from __future__ import annotations

import math
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._design import feature_names
from ._fitting import Plan, Solution, check_size, check_weighted_classes, solve, warn_about
from ._settings import (
    Settings,
    coefficient_bounds,
    inverse_strength,
    l1_shares,
    number,
    penalty_factors,
    whole_number,
)
from ._storage import Stored
from ._training import InMemory
from ._types import Array, Floats, Integers

MOST_CS = 10_000
# With little or no L1 nothing ever enters, so the grid starts as if there were this much.
_LEAST_L1_SHARE = 1e-3


@dataclass(eq=False)
class LogisticPath(Stored):
    """The models along a regularisation path, in the order of `Cs`.

    Attributes
    ----------
    Cs : ndarray of shape (Cs,)
        The values of C.
    coefs : ndarray of shape (Cs, 1, features) or (Cs, classes, features)
        Each model's `coef_`.
    intercepts : ndarray of shape (Cs, 1) or (Cs, classes)
        Each model's `intercept_`.
    n_nonzero : ndarray of shape (Cs,)
        How many coefficients are not zero.
    deviances : ndarray of shape (Cs,)
        Twice the weighted log loss on the training rows.
    n_iter : ndarray of shape (Cs,)
        Iterations for each model.
    classes : ndarray
        The sorted labels.
    feature_names : ndarray or None
        The columns' names, if X had them.
    """

    __module__ = "fastlogit"

    Cs: Floats
    coefs: Floats
    intercepts: Floats
    n_nonzero: Integers
    deviances: Floats
    n_iter: Integers
    classes: Array
    feature_names: Array | None


def given_grid(Cs: Any) -> Floats:
    if np.ndim(Cs) != 1 or not 0 < len(Cs) <= MOST_CS:
        raise ValueError(
            f"Cs must be a count, or a list of up to {MOST_CS} positive numbers, got {Cs!r}."
        )
    return np.array([inverse_strength("Cs", C) for C in Cs])


def grid_size(Cs: Any) -> int:
    if (count := whole_number("Cs", Cs, 1)) > MOST_CS:
        raise ValueError(f"Cs={count} is past the limit of {MOST_CS} values.")
    return count


def in_given_order(solution: Solution, Cs: Floats) -> Solution:
    """Paths are solved from the strongest penalty to the weakest."""
    if (np.diff(Cs) >= 0).all():
        return solution
    rank = np.argsort(np.argsort(Cs, kind="stable"))
    return replace(
        solution,
        coef=solution.coef[rank],
        intercept=solution.intercept[rank],
        reports=[solution.reports[point] for point in rank],
    )


def _first_entry(data: InMemory, settings: Settings, l1_ratio: float) -> float:
    """The C at which a penalised coefficient first leaves zero, from the gradient just before."""
    factors = np.zeros(data.columns) + penalty_factors(
        settings.penalty_factor, data.labels, data.columns
    )
    limits = coefficient_bounds(settings.bounds, data.labels, data.outputs, data.columns)
    if limits is None:
        limits = np.multiply.outer([-np.inf, np.inf], np.ones((data.outputs, data.columns)))
    share = max(l1_ratio, _LEAST_L1_SHARE)
    quiet = replace(settings, solver="auto", verbose=0, tol=1e-9)
    probe = Plan(data, quiet, [1e100], share)
    if (
        (factors == 0).any()
        or data.offsets is not None
        or settings.bounds is not None
        or settings.intercept_scaling
    ):
        held = np.where(factors > 0, np.clip(0, *limits), limits)
        null = solve([Plan(data, replace(quiet, bounds=tuple(held)), [1e-30], 1.0)])[0]
        thetas = [
            probe.scaling.standardise(null.coef[0, t.rows], null.intercept[0, t.rows])
            for t in probe.targets
        ]
    else:
        thetas = [probe.null_model(target) for target in probe.targets]

    steepest = 0.0
    l1 = probe.scaling.penalty[1, :-1]
    for target, problem, theta in zip(probe.targets, probe.problems, thetas, strict=True):
        gradient = problem.sums(theta, None, settings.threads)[1].reshape(theta.shape)[:, :-1]
        lower, upper = limits[:, target.rows][
            ..., slice(None) if probe.scaling.kept is None else probe.scaling.kept
        ]
        pull = np.maximum(-gradient * (upper > 0), gradient * (lower < 0))
        steepest = max(steepest, (pull[:, l1 > 0] / l1[l1 > 0]).max(initial=0))
    # A hair below, so that rounding cannot let the first coefficient in.
    return (1 - 1e-9) / steepest if steepest > 1e-90 else 1.0


def logistic_path(
    X: Any,
    y: Any,
    *,
    Cs: Any = 100,
    l1_ratio: float | None = None,
    penalty: str = "auto",
    C_ratio: float | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    fit_intercept: bool = True,
    intercept_scaling: float = 1,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    multi_class: str = "auto",
    solver: str = "auto",
    tol: float = 1e-4,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> LogisticPath:
    """Fit a model for each value of C, each as accurately as a single fit.

    The parameters not listed here are those of `LogisticRegression` and its `fit`.

    Parameters
    ----------
    Cs : int or array, default=100
        The values of C, or how many to space geometrically from the C at which the first
        coefficient enters.
    l1_ratio : float, default=None
        The share of L1 in the penalty. By default 1, the lasso, unless `penalty` says otherwise.
    C_ratio : float, default=None
        The last C of that grid over the first. By default 10,000, or 100 with more columns than
        rows.
    """
    settings = Settings.of(SimpleNamespace(**locals()))
    if penalty is None:
        raise ValueError(
            "A path needs a penalty. Use LogisticRegression(penalty=None) for one fit."
        )
    ratios = [l1_ratio] if l1_ratio is not None else [1.0] if penalty == "auto" else None
    (share,) = l1_shares(penalty, ratios, "l1_ratio")
    data = InMemory(X, y, sample_weight, offset, class_weight, settings.threads)
    check_weighted_classes(data)
    if np.ndim(Cs) == 0:
        check_size(count := grid_size(Cs), data)
        default = 1e4 if data.rows > data.columns else 1e2
        span = default if C_ratio is None else number("C_ratio", C_ratio, 1, 1e50)
        grid = _first_entry(data, settings, share) * np.logspace(0, math.log10(span), count)
    else:
        grid = given_grid(Cs)

    solution = in_given_order(solve([Plan(data, settings, sorted(grid.tolist()), share)])[0], grid)
    warn_about([solution])
    return LogisticPath(
        grid,
        solution.coef,
        solution.intercept,
        np.count_nonzero(solution.coef, axis=(1, 2)),
        np.array([2 * report.loss for report in solution.reports]),
        np.array([report.n_iter for report in solution.reports]),
        data.classes,
        feature_names(data.labels),
    )
