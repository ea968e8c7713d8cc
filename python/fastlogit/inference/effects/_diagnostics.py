"""Row-by-row results: predictions with intervals, and influence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, fdtrc

from fastlogit._types import Floats
from fastlogit.inference.covariance._wald import wald_table
from fastlogit.inference.data._labelled import frame


@dataclass
class Prediction:
    """Probabilities with intervals, which are built on the logit scale and so stay within 0 and 1.

    For `MNLogit`, each array has a column for each outcome, against all the others.
    """

    linear: Floats
    linear_se: Floats
    on_logit_scale: bool
    index: Any
    df: float | None = None

    @property
    def predicted(self) -> Floats:
        return self.linear if self.on_logit_scale else expit(self.linear)

    @property
    def se(self) -> Floats:
        return self.linear_se * (
            1 if self.on_logit_scale else expit(self.linear) * expit(-self.linear)
        )

    predicted_mean, se_mean = predicted, se

    def conf_int(self, alpha: float = 0.05) -> Floats:
        limits = wald_table(self.linear, self.linear_se, alpha, self.df)[..., 4:]
        return limits if self.on_logit_scale else expit(limits)

    def summary_frame(self, alpha: float = 0.05) -> Any:
        table = np.column_stack(
            [self.predicted.ravel(), self.se.ravel(), self.conf_int(alpha).reshape(-1, 2)]
        )
        return frame(table, self.index, ["predicted", "se", "ci_lower", "ci_upper"])


@dataclass
class Influence:
    """Each row's leverage, studentised residual, Cook's distance and pull on the coefficients."""

    hat_matrix_diag: Floats
    resid_pearson: Floats
    rank: int
    df_resid: float
    index: Any
    _names: list[str]
    _errors: Floats
    _unit_changes: Callable[[], Floats]  # the covariance times each row's score

    @property
    def _remaining(self) -> Floats:
        """One less the leverage, or NaN for a row that has a coefficient of its own."""
        remaining = 1 - self.hat_matrix_diag
        return np.where(remaining > 1e-10, remaining, np.nan)

    @property
    def d_params(self) -> Floats:
        """What each row adds to each coefficient, by one Newton step without it."""
        return self._unit_changes() / self._remaining[:, None]

    @property
    def dfbetas(self) -> Floats:
        """The same, in standard errors."""
        return self.d_params / self._errors

    @property
    def resid_studentized(self) -> Floats:
        return self.resid_pearson / np.sqrt(self._remaining)

    @property
    def cooks_distance(self) -> tuple[Floats, Floats]:
        """The distances and, as in statsmodels, their p-values under an F distribution."""
        odds = self.hat_matrix_diag / np.maximum(1 - self.hat_matrix_diag, 1e-10)
        distances = self.resid_studentized**2 * odds / self.rank
        return distances, fdtrc(self.rank, self.df_resid, distances)

    def summary_frame(self) -> Any:
        table = np.column_stack(
            [self.dfbetas, self.cooks_distance[0], self.resid_studentized, self.hat_matrix_diag]
        )
        heads = [f"dfb_{name}" for name in self._names]
        return frame(table, self.index, [*heads, "cooks_d", "standard_resid", "hat_diag"])
