"""The part of a result that needs no rows: the coefficients and their covariance."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import chdtrc

from fastlogit._fit.settings import choice
from fastlogit._types import Flags, Floats, Spreads
from fastlogit.inference.covariance._grouping import Grouping
from fastlogit.inference.covariance._wald import SINGULAR, quantile, table_heads, wald_table
from fastlogit.inference.data._labelled import frame, labelled, nested_index
from fastlogit.inference.data._observations import Observations

if TYPE_CHECKING:
    from fastlogit.inference.models._models import Model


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
    # A stored result may lack any of these.
    model: Model | None = None  # None once stored: it holds the rows
    use_t: bool = False
    _clusters: int | None = None
    _grouping: Grouping | None = None  # None once stored
    _design_df: int | None = None  # of a survey's t tests
    _covariance_df: int | None = None  # the clusters less one, or a survey's units less its strata
    _unit_scores: Floats | None = None  # of a survey, as in `Sandwich`; None once stored
    _is_indefinite: bool = False  # the two-way covariance was, before it was mended
    _weight_columns: list[list[str]] | None = None  # of a formula; those of each kind add up
    _binary_variables: list[Any] | None = None  # found when it is stored
    _variable_facts: dict[Any, dict[str, Any]] | None = None  # of a formula; likewise
    _whitener: Floats | None = None  # of `Estimability`, once it has been needed
    _sums: Floats | None = None  # of a formula's columns, and then of ones
    _has_shares: bool = False
    _has_constant: bool = True
    _constant_direction: Floats | None = None  # coefficients that give every row a score of 1
    _unsupported: Floats | None = None  # directions that a robust covariance cannot measure
    _aliases: tuple[Floats, Floats] | None = None  # of the dropped columns
    _terms: list[tuple[str, int]] | None = None  # of a formula, with their numbers of columns
    _spreads: Spreads | None = None
    _offset_summary: list[float] | None = None
    _ratios: Floats | None = None  # of a Firth fit's penalised likelihood, once computed
    _profiles: dict[float, Floats] | None = None  # its intervals so far, by alpha

    _multinomial: ClassVar[bool] = False

    @property
    def _outcomes(self) -> list[Any] | None:
        return self._levels if self._multinomial else None

    @property
    def _classes(self) -> list[Any] | None:
        """The outcomes, if each has a probability of its own."""
        return self._outcomes

    def _factors_of(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Of their covariance, and of the one that the model itself would give them."""
        return combinations @ self._factor, combinations @ self._bread

    def _errors(self) -> tuple[Floats, Floats]:
        """Each parameter's, by the same two covariances."""
        return np.linalg.norm(self._factor, axis=1), np.linalg.norm(self._bread, axis=1)

    def _whole_factor(self) -> Floats:
        return self._factor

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
    def _determined(self) -> Flags:
        return self._estimated & ~self._undetermined.any(axis=1)

    @property
    def _without_errors(self) -> Floats:
        """Directions in the parameters along which there is no standard error."""
        if self._unsupported is None:
            return self._undetermined
        return np.hstack([self._undetermined, self._unsupported])

    @property
    def _testable(self) -> Flags:
        errors, own = self._errors()
        return self._estimated & ~self._without_errors.any(axis=1) & (errors >= SINGULAR * own)

    @property
    def _df_inference(self) -> float:
        if self._design_df is not None:
            return self._design_df
        return self.df_resid if self._clusters is None else self._clusters - 1

    @property
    def _t_df(self) -> float | None:
        return self._df_inference if self.use_t else None

    def _rows(self, takes_new: bool = False) -> tuple[Observations, Any]:
        """The training rows and their index. `takes_new` says that the caller accepts others."""
        if self.model is None:
            raise ValueError(
                "This needs the training rows, which a stored result does not hold. "
                + ("Pass new rows, or fit again." if takes_new else "Fit the model again.")
            )
        return self.model.observations.without(self._dropped), self.model.index

    def _wald_table(self, alpha: float = 0.05) -> Floats:
        values = np.where(self._determined, self._params.ravel(), np.nan)
        errors = np.where(self._testable, self._errors()[0], np.nan)
        return wald_table(values, errors, alpha, self._t_df)

    @property
    def _is_penalised(self) -> bool:
        """Whether tests and intervals are from Firth's likelihood, which needs the rows once."""
        return self.method == "Firth" and (self.model is not None or self._ratios is not None)

    def _penalised_ratios(self) -> Floats:
        if self._ratios is None:
            from fastlogit.inference.likelihood._firth import penalised_ratios

            ratios, zeros = np.full(self._params.size, np.nan), np.diag(self._estimated)
            ratios[self._estimated] = penalised_ratios(
                self._rows()[0], self._params, zeros[self._estimated]
            )
            self._ratios = ratios
        return self._ratios

    def _profile_limits(self, alpha: float) -> Floats:
        from fastlogit.inference.likelihood._profile import profile_intervals, refit

        data, separated = self._rows()[0], bool(self._undetermined.size)
        loss = refit(data, self.method == "Firth")
        return profile_intervals(
            data, self._params, self._factor, self._estimated, separated, loss, quantile(alpha)
        )

    def _profile(self, alpha: float) -> Floats:
        if self.cov_type != "nonrobust":
            raise ValueError(
                "Profile intervals trust the likelihood, so they need cov_type='nonrobust' and "
                "no sampling weights."
            )
        if alpha not in (known := self._profiles or {}):
            self._profiles = known = {**known, alpha: self._profile_limits(alpha)}
        return known[alpha].copy()

    def _limits(self, alpha: float, method: str | None) -> Floats:
        choice("method", method, (None, "wald", "profile"))
        profiled = self._is_penalised if method is None else method == "profile"
        return self._profile(alpha) if profiled else self._wald_table(alpha)[:, 4:]

    def _tests(self) -> tuple[Floats, Floats]:
        """Each coefficient's statistic and p-value."""
        if self._is_penalised:
            ratios = self._penalised_ratios()
            return np.sign(self._params.ravel()) * np.sqrt(ratios), chdtrc(1, ratios)
        table = self._wald_table()
        return table[:, 2], table[:, 3]

    def _table(self, alpha: float = 0.05) -> Floats:
        table = self._wald_table(alpha)
        if self._is_penalised:
            table[:, 2], table[:, 3] = self._tests()
            table[:, 4:] = self._profile(alpha)
        return table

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
        return list(compress(self._names, self._dropped))

    @property
    def params(self) -> Any:
        """The coefficients. One that separation frees is where the solver left it."""
        return self._shaped(np.where(self._estimated, self._params.ravel(), np.nan))

    @property
    def bse(self) -> Any:
        """Their standard errors. NaN where the data cannot give one; the summary says why."""
        return self._shaped(self._wald_table()[:, 1])

    @property
    def tvalues(self) -> Any:
        """Each coefficient over its standard error, or for Firth its ratio's signed root."""
        return self._shaped(self._tests()[0])

    @property
    def pvalues(self) -> Any:
        """Their two-sided p-values: Wald's, or for Firth the penalised likelihood ratio's."""
        return self._shaped(self._tests()[1])

    @property
    def df_model(self) -> float:
        """The number of estimated coefficients, less each equation's constant if it has one."""
        return float(self._rank - len(self._params) * self._has_constant)

    @property
    def k_constant(self) -> int:
        """1 if the model has a constant, even one made of a factor's columns, and otherwise 0."""
        return int(self._has_constant)

    @property
    def df_resid(self) -> float:
        """`nobs` less the number of estimated coefficients."""
        return self.nobs - self._rank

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
        covariance = (factor := self._whole_factor()) @ factor.T
        covariance[~self._testable] = covariance[:, ~self._testable] = np.nan
        index = self._flat_index() if self._is_labelled else None
        return labelled(covariance, index, index)

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """The table of coefficients as a pandas frame."""
        return frame(self._table(alpha), self._flat_index(), table_heads("coef", alpha, self._t_df))

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> Any:
        """Lower and upper limits for each coefficient.

        Parameters
        ----------
        alpha : float, default=0.05
            One minus the coverage.
        method : {"wald", "profile"}, default=None
            "profile" refits the model, and is better in small samples and under separation. It is
            the default for a Firth fit.
        """
        limits = self._limits(alpha, method)
        if self._is_labelled:
            return frame(limits, self._flat_index(), ["lower", "upper"] if self._outcomes else None)
        return limits.reshape(*self._params.shape, 2) if self._outcomes else limits

    def odds_ratios(self, alpha: float = 0.05, method: str | None = None) -> Any:
        """A frame of `exp(params)` with the limits from `conf_int`; NaN without an estimate."""
        with np.errstate(over="ignore"):
            table = np.exp(np.column_stack([self._wald_table()[:, 0], self._limits(alpha, method)]))
        return frame(table, self._flat_index(), ["odds ratio", "lower", "upper"])
