"""How a fit went."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fastlogit._exceptions import warn
from fastlogit._types import Floats

_FROM_BEST_TO_WORST = ("converged", "rounding", "max_iter", "stalled", "separated")


@dataclass(frozen=True)
class FitReport:
    """How a fit went. For one-vs-rest, it sums the classes' fits.

    Attributes
    ----------
    solver : str
        The solver that ran: "newton", "lbfgs", "cd" or "gd".
    stop_reason : str
        "converged"; "rounding", if `tol` is finer than arithmetic allows; "separated", if there is
        no optimum; "max_iter"; or "stalled", if no step helped.
    n_iter : int
        Iterations, the most of any class for one-vs-rest. On sparse text, all the epochs of a
        first phase count as one.
    n_passes : float
        Reads of X, counting parts of it as fractions.
    loss : float
        The weighted sum of log losses.
    objective : float
        `C` times the loss, plus the penalty. Without a penalty, the loss.
    gap : float
        The estimated distance from the optimal objective, relative to it.
    history : ndarray
        The objective at the start, which is after any warm-up on a sample of rows, and after each
        iteration.
    """

    __module__ = "fastlogit"

    solver: str
    stop_reason: str
    n_iter: int
    n_passes: float
    loss: float
    objective: float
    gap: float
    history: Floats = field(repr=False, compare=False)

    def _after(self, passes: float) -> FitReport:
        return FitReport(**{**vars(self), "n_passes": self.n_passes + passes})

    @property
    def converged(self) -> bool:
        """Whether the coefficients are the optimum."""
        return self.stop_reason in ("converged", "rounding")


def combine(reports: Sequence[FitReport]) -> FitReport:
    if len(reports) == 1:
        return reports[0]
    length = max(len(report.history) for report in reports)
    return FitReport(
        reports[0].solver,
        max((report.stop_reason for report in reports), key=_FROM_BEST_TO_WORST.index),
        max(report.n_iter for report in reports),
        sum(report.n_passes for report in reports),
        sum(report.loss for report in reports),
        sum(report.objective for report in reports),
        max(report.gap for report in reports),
        np.sum([np.pad(r.history, (0, length - len(r.history)), "edge") for r in reports], axis=0),
    )


def warn_unconverged(reports: Sequence[FitReport], limit: str = "max_iter") -> None:
    failed = [report for report in reports if report.stop_reason in ("max_iter", "stalled")]
    if not failed:
        return
    from sklearn.exceptions import ConvergenceWarning

    worst = max(failed, key=lambda report: report.gap)
    if worst.stop_reason == "max_iter":
        cause = f"it reached {limit}={worst.n_iter}. Increase {limit}"
        cause += (
            ", or use solver='auto'"
            if worst.solver == "gd"
            else ", or add to the penalty if classes are nearly separated or columns nearly equal"
        )
    else:
        cause = "no step lowers the objective. Look for extreme values or nearly equal columns in X"
    share = f" in {len(failed)} of {len(reports)} fits" if len(reports) > 1 else ""
    gap = f" The estimated relative gap is {worst.gap:.1e}." if np.isfinite(worst.gap) else ""
    warn(f"The {worst.solver} solver failed to converge{share}: {cause}.{gap}", ConvergenceWarning)
