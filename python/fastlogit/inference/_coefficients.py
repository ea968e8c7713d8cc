"""The half of a result that needs no rows: coefficients, tests and the summary table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtrc

from .._types import Flags, Floats
from ._labelled import frame, labelled, nested_index
from ._summary import Summary, table_rows
from ._wald import WaldTest, depends_on, joint_test, restrictions, table_heads, wald_table


@dataclass(eq=False, repr=False)
class Coefficients:
    llf: float
    llnull: float
    llr: float
    prsquared: float
    nobs: float
    converged: bool
    n_iter: int
    method: str
    cov_type: str
    separating: list[str]
    _params: Floats  # a row for each outcome but the reference; 0 where dropped
    _factor: Floats  # the covariance of the flattened parameters is this times its transpose
    _bread: Floats  # the same for the inverse of the information
    _undetermined: Floats  # directions that separation leaves open
    _dropped: Flags
    _constant: Flags
    _labels: list[Any]
    _is_labelled: bool
    _response: str
    _levels: list[Any]  # the outcomes, the reference first
    _totals: list[float]  # of each outcome
    _weighted_by_design: bool
    _notes: list[str]

    _multinomial: ClassVar[bool] = False

    @property
    def _outcomes(self) -> list[Any] | None:
        return self._levels if self._multinomial else None

    @property
    def _names(self) -> list[str]:
        return [str(label) for label in self._labels]

    @property
    def _rank(self) -> int:
        return len(self._params) * int(np.count_nonzero(~self._dropped))

    @property
    def _estimated(self) -> Flags:
        return np.tile(~self._dropped, len(self._params))

    @property
    def _testable(self) -> Flags:
        return self._estimated & ~self._undetermined.any(axis=1)

    def _table(self, alpha: float = 0.05) -> Floats:
        values = np.where(self._estimated, self._params.ravel(), np.nan)
        errors = np.where(self._testable, np.linalg.norm(self._factor, axis=1), np.nan)
        return wald_table(values, errors, alpha)

    def _shaped(self, flat: Floats) -> Any:
        values = (
            flat.copy() if self._outcomes is None else flat.reshape(self._params.shape).T.copy()
        )
        return labelled(values, self._labels if self._is_labelled else None)

    def _flat_index(self) -> Any:
        return (
            self._labels
            if self._outcomes is None
            else nested_index(self._equations(), self._labels)
        )

    def _equations(self) -> list[str]:
        return [str(outcome) for outcome in (self._outcomes or [])[1:]]

    @property
    def dropped(self) -> list[str]:
        """The names of the collinear columns, whose results are NaN."""
        return [self._names[at] for at in np.flatnonzero(self._dropped)]

    @property
    def params(self) -> Any:
        """The coefficients."""
        return self._shaped(self._table()[:, 0])

    @property
    def bse(self) -> Any:
        """Their standard errors. NaN for a coefficient that is dropped or that separation frees."""
        return self._shaped(self._table()[:, 1])

    @property
    def tvalues(self) -> Any:
        """Their z statistics."""
        return self._shaped(self._table()[:, 2])

    @property
    def pvalues(self) -> Any:
        """Their two-sided Wald p-values."""
        return self._shaped(self._table()[:, 3])

    @property
    def df_model(self) -> float:
        """The number of estimated coefficients, less one for each equation."""
        return float(self._rank - len(self._params))

    @property
    def df_resid(self) -> float:
        """`nobs` less the number of estimated coefficients."""
        return self.nobs - self._rank

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`. NaN under sampling weights, which invalidate it."""
        valid = self.df_model > 0 and not self._weighted_by_design
        return float(chdtrc(self.df_model, max(self.llr, 0))) if valid else np.nan

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self._rank - 2 * self.llf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return float(np.log(self.nobs) * self._rank - 2 * self.llf)

    @property
    def mle_retvals(self) -> dict[str, Any]:
        """`converged` and `iterations`, where statsmodels keeps them."""
        return {"converged": self.converged, "iterations": self.n_iter}

    def cov_params(self) -> Any:
        """The covariance of the coefficients; for `MNLogit`, one equation after another."""
        covariance = self._factor @ self._factor.T
        covariance[~self._testable] = covariance[:, ~self._testable] = np.nan
        index = self._flat_index() if self._is_labelled else None
        return labelled(covariance, index, index)

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """The table of coefficients as a pandas frame."""
        return frame(self._table(alpha), self._flat_index(), table_heads("coef", alpha))

    def summary(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Summary:
        """The report, which prints as text and has `as_html()` and `as_latex()`.

        `yname` and `xname` replace the names of the outcome and the columns.
        """
        names = self._names if xname is None else [str(name) for name in xname]
        if len(names) != len(self._labels):
            raise ValueError(f"xname has {len(names)} names, for {len(self._labels)} columns.")
        response = self._response if yname is None else str(yname)
        model = "Logit" if self._outcomes is None else "MNLogit"
        facts = [
            ("Dep. Variable", response),
            ("Model", model),
            ("Method", self.method),
            ("Covariance Type", self.cov_type),
            ("converged", str(self.converged)),
            ("No. Observations", f"{self.nobs:.12g}"),
            ("Df Residuals", f"{self.df_resid:.12g}"),
            ("Df Model", f"{self.df_model:g}"),
            ("Pseudo R-squ.", f"{self.prsquared:.4g}"),
            ("Log-Likelihood", f"{self.llf:.2f}"),
            ("LL-Null", f"{self.llnull:.2f}"),
            ("LLR p-value", f"{self.llr_pvalue:.4g}"),
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
        ]
        corners = [f"{response}={outcome}" for outcome in self._equations()] or [""]
        tables = [
            [[corner, *table_heads("coef", alpha)], *table_rows(names, table)]
            for corner, table in zip(
                corners, self._table(alpha).reshape(*self._params.shape, 6), strict=True
            )
        ]
        return Summary(title or f"{model} Regression Results", facts, tables, list(self._notes))

    def wald_test(self, r_matrix: Any, *, scalar: bool = True) -> WaldTest:
        """Test linear restrictions together, with the fit's covariance.

        Parameters
        ----------
        r_matrix : str, array or (array, array)
            Equations such as "x1 = 0, x2 = x3"; or R in `R @ params = 0`; or `(R, q)`. For
            `MNLogit`, R has each equation's columns in turn, and a name is "outcome_column".
        scalar : bool, default=True
            Accepted for compatibility. The results are always numbers.
        """
        names = [
            f"{outcome}_{name}" for outcome in self._equations() for name in self._names
        ] or self._names
        matrix, values = restrictions(r_matrix, names)
        if matrix[:, ~self._estimated].any() or depends_on(matrix, self._undetermined).any():
            raise ValueError(
                "A restriction involves a column that was dropped or that separates, so it has "
                "no Wald test."
            )
        return joint_test(matrix @ self._params.ravel() - values, matrix @ self._factor)

    def compare_lr_test(self, restricted: Coefficients) -> tuple[float, float, int]:
        """The likelihood-ratio test against a nested fit: statistic, p-value and df."""
        if any(fit.method != "MLE" or fit._weighted_by_design for fit in (self, restricted)):
            raise ValueError(
                "This test is not valid for Firth fits or sampling weights. Use wald_test."
            )
        if self.nobs != restricted.nobs:
            raise ValueError(
                f"The fits have {self.nobs:g} and {restricted.nobs:g} rows. Fit both to the same "
                "rows."
            )
        if self._totals != restricted._totals:
            raise ValueError("The fits have different outcomes, so they are not nested.")
        statistic, df = 2 * (self.llf - restricted.llf), self._rank - restricted._rank
        if df <= 0 or statistic < 1e-8 * self.llf:
            raise ValueError(
                "The fit passed is not nested in this one. Call full.compare_lr_test(restricted)."
            )
        return max(statistic, 0.0), float(chdtrc(df, max(statistic, 0))), df
