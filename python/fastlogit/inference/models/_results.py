"""A result as it is stored and printed, and those of `Logit` and `MNLogit`."""

from __future__ import annotations

import copy
import os
import pickle
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, xlogy

from fastlogit._export.files import write_file
from fastlogit._export.storage import pack, unpack
from fastlogit._fit.settings import number, whole_number
from fastlogit._types import Floats
from fastlogit.inference.covariance._wald import table_heads
from fastlogit.inference.data._labelled import labelled
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.effects._diagnostics import Influence
from fastlogit.inference.effects._validation import (
    Scored,
    resampled_rows,
    resampled_trials,
    validate,
)
from fastlogit.inference.likelihood._maximum import leverages, probabilities
from fastlogit.inference.models._effects import Effects
from fastlogit.inference.reports._summary import Summary, coefficient_table, fact_table, p_value

_MOST_RESAMPLES = 100_000


class Results(Effects):
    """What the results of all models share."""

    def __getstate__(self) -> dict[str, Any]:
        if self._is_penalised:
            self._table()  # while the rows are at hand
        if self._encoding is not None and self._encoding.get("frozen"):
            from fastlogit.inference.formula._scope import refuse_to_store_rows

            refuse_to_store_rows(self._encoding["frozen"])
        if has_effects := self.model is not None and self._without_effects is None:
            self._measure_separation()
        state = {**vars(self), "model": None, "_grouping": None, "_unit_scores": None}
        if has_effects:
            population = self._population(None, None, None)
            state["_binary_variables"] = population.binary_variables()
            state["_variable_facts"] = population.facts()
        return pack(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Pickle the result to a path or a file. It holds no rows, whatever `remove_data` says.

        A path's old file is replaced in one step, so it stays whole if saving fails.
        """
        blob = pickle.dumps(self)
        if isinstance(fname, str | os.PathLike):
            write_file(fname, blob)
        else:
            fname.write(blob)

    @classmethod
    def load(cls, fname: Any) -> Self:
        """Read what `save` wrote. A pickle can run code, so never load one from a stranger."""
        if isinstance(fname, str | os.PathLike):
            with open(fname, "rb") as file:
                return cls.load(file)
        found = pickle.load(fname)
        if not isinstance(found, cls):
            raise ValueError(f"The file holds a {type(found).__name__}, not a {cls.__name__}.")
        return found

    def __repr__(self) -> str:
        state = (
            "converged"
            if self.converged
            else "separated"
            if self._undetermined.size
            else "not converged"
        )
        return (
            f"<{type(self).__name__} for {self._response}: {self.nobs:.12g} rows, {self._rank} "
            f"coefficients, {self.method}, {self.cov_type} errors, log-likelihood {self.llf:.2f}, "
            f"{state}. See summary().>"
        )

    @property
    def _shows_ratio(self) -> bool:
        return self._trusts_likelihood

    def summary(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Summary:
        """The report. It prints as text, and has `tables`, `as_html()`, `as_latex()`, `as_csv()`.

        `yname` and `xname` replace the names of the outcome and the columns.
        """
        names = self._names if xname is None else [str(name) for name in xname]
        if len(names) != len(self._labels):
            raise ValueError(f"xname has {len(names)} names, for {len(self._labels)} columns.")
        response = self._response if yname is None else str(yname)
        model, notes = type(self).__name__.removesuffix("Results"), list(self._notes)
        test = "LLR p-value", p_value(self.llr_pvalue)
        if not self._shows_ratio:
            test = "Wald p-value", p_value((found := self._model_test()).pvalue)
            if np.isfinite(found.pvalue) and found.df_resid is not None:
                notes.append(
                    f"The Wald test is F on {found.df} and {found.df_resid:g} degrees of freedom."
                )
            if np.isnan(found.pvalue) and self.df_model and not self._undetermined.size:
                notes.append(
                    "The robust covariance is singular, as with too few clusters, so there is no "
                    "test of all the coefficients together."
                )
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
            test,
            ("AIC", f"{self.aic:.2f}"),
            ("BIC", f"{self.bic:.2f}"),
        ]
        corners = [f"{response}={outcome}" for outcome in self._equations()] or [""]
        heads, rows = table_heads("coef", alpha, self._t_df), self._table(alpha)
        tables = [
            coefficient_table([corner, *heads], names, table)
            for corner, table in zip(corners, rows.reshape(*self._params.shape, 6), strict=True)
        ]
        return Summary(title or f"{model} Regression Results", [fact_table(facts), *tables], notes)


class BinaryResiduals(Results):
    """Of independent rows with two outcomes."""

    def pred_table(self, threshold: float = 0.5) -> Floats:
        """Counts of actual (rows) against predicted (columns) outcomes."""
        return self._confusion(self.predict() > number("threshold", threshold, 0, 1))

    @property
    def resid_response(self) -> Any:
        """The outcome less its probability."""
        data, index = self._rows()
        return labelled(data.shares - self.predict(), index)

    @property
    def resid_generalized(self) -> Any:
        """The same as `resid_response`, as the link is the canonical one."""
        return self.resid_response

    @property
    def resid_pearson(self) -> Any:
        """That residual over its standard deviation."""
        data, index = self._rows()
        odds = np.exp(self.predict(which="linear").clip(-1400, 1400) / 2)
        return labelled(
            (data.shares / odds - (1 - data.shares) * odds) * np.sqrt(data.emphasis), index
        )

    @property
    def resid_dev(self) -> Any:
        """The signed root of each row's deviance."""
        data, index = self._rows()
        outcomes = data.outcomes()
        logs = log_expit(np.outer(self.predict(which="linear").clip(-1e300, 1e300), [-1, 1]))
        deviances = 2 * data.emphasis * (xlogy(outcomes, outcomes) - outcomes * logs).sum(axis=1)
        return labelled(np.sign(np.asarray(self.resid_pearson)) * np.sqrt(deviances.clip(0)), index)


class LogitResults(BinaryResiduals):
    """The result of `Logit.fit`, under statsmodels' names.

    Attributes
    ----------
    llf, llnull, llr : float
        The log-likelihood, that of a constant alone (of nothing, if the model has none), and twice
        their difference. For a Firth fit, `llr` compares penalised likelihoods.
    prsquared : float
        McFadden's R squared, `1 - llf / llnull`.
    nobs : float
        The number of rows, counting frequencies.
    converged : bool
        False under separation too, where there is no maximum.
    separating : list of str
        Columns that together separate the outcomes.
    """

    __module__ = "fastlogit"

    def fit_statistics(self) -> Any:
        """A series of `c_statistic`, `brier` and `deviance`, on the fit's weighted rows.

        With trials it also has `dispersion`, Pearson's chi-squared over `df_resid`. Well above 1,
        the counts vary more than the model allows, and robust errors are in order.
        """
        data = self._rows()[0]
        scored = Scored(data, self._params)
        found = {"c_statistic": scored.c_statistic(data), "brier": scored.brier(data)}
        found["deviance"] = float(data.repeats @ np.asarray(self.resid_dev) ** 2)
        if data.trials is not None:
            pearson = float(data.repeats @ np.asarray(self.resid_pearson) ** 2)
            found["dispersion"] = pearson / self.df_resid if self.df_resid > 0 else np.nan
        return labelled(np.array(list(found.values())), list(found))

    def validate(
        self, resamples: int = 200, random_state: Any = None, verbose: bool = False
    ) -> Any:
        """The c-statistic, Brier score and calibration slope, corrected for optimism.

        Each bootstrap resample is fitted, and judged on itself (`training`) and on all the rows
        (`test`). The mean difference is the `optimism`, and `corrected` is `apparent` less that.
        Clusters and a survey's units are resampled whole. Knots and the like are not learnt again.

        Parameters
        ----------
        resamples : int, default=200
            Those that lack an outcome are left out, and the frame counts the rest.
        random_state : int or Generator, default=None
            The result does not depend on the number of threads.
        verbose : bool, default=False
            Show a bar, which needs the extra `progress`.
        """
        if self._undetermined.size:
            raise ValueError("A separated fit has no estimate to validate. Use method='firth'.")
        count = whole_number("resamples", resamples, 1)
        if count > _MOST_RESAMPLES:
            raise ValueError(f"resamples is {count}, and the limit is {_MOST_RESAMPLES}.")
        seeds = np.random.default_rng(random_state).integers(1 << 62, size=count).tolist()
        data, penalised = self._rows()[0], self.method == "Firth"
        # Robust errors say that a row's trials may not be independent.
        by_trial = data.trials is not None and self.cov_type == "nonrobust"
        draw = resampled_trials if by_trial else partial(resampled_rows, grouping=self._grouping)
        return validate(data, self._params, penalised, draw, seeds, bool(verbose))

    def get_influence(self) -> Influence:
        """`hat_matrix_diag`, `cooks_distance`, `resid_studentized`, `dfbetas` and their table."""
        data, index = self._rows()

        def unit_changes() -> Floats:
            scores = (data.shares - self.predict()) * data.emphasis
            changes = [
                rows[:, 0] @ self._bread.T for _, rows in row_products(data.design, self._bread)
            ]
            return np.where(self._determined, np.vstack(changes) * scores[:, None], np.nan)

        return Influence(
            leverages(data, self._params, self._bread),
            np.asarray(self.resid_pearson),
            self._rank,
            self.df_resid,
            index,
            self._names,
            self._wald_table()[:, 1],
            unit_changes,
        )


class MNLogitResults(Results):
    """The result of `MNLogit.fit`: as `LogitResults`, without residuals and influence.

    `params` and its like have a column for each outcome after the first, which is the reference,
    numbered from 0 as in statsmodels. Predictions for a frame have the outcomes as their columns.
    """

    __module__ = "fastlogit"
    _multinomial = True

    def pred_table(self) -> Floats:
        """Counts of actual (rows) against likeliest (columns) outcomes."""
        return self._confusion(probabilities(self._rows()[0], self._params).argmax(axis=1))
