from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._columns import Columns
from .._constraints import in_column_order
from .._exceptions import CollinearityWarning, SeparationWarning, listed, warn
from .._labels import numbers
from .._report import warn_unconverged
from .._settings import choice, whole_number
from .._types import Flags, Floats, Integers
from ._constant import as_table
from ._firth import maximise_penalised
from ._labelled import can_label, row_index
from ._likelihood import Estimate, maximise, null_loss
from ._observations import Observations
from ._results import LogitResults, MNLogitResults, Results
from ._sandwich import COVARIANCES, cluster_codes, robust_factor

# statsmodels' optimisers all aim at the same maximum.
_METHODS = ("newton", "firth", "bfgs", "lbfgs", "cg", "ncg", "nm", "powell")


class Model:
    """What `Logit` and `MNLogit` share."""

    results: ClassVar[type[Results]]

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any,
        freq_weights: Any,
        sampling_weights: Any,
        trials: Any,
    ) -> None:
        exog = as_table(exog)
        if np.ndim(endog) == 2 and np.shape(endog)[1] == 1:
            endog = endog.iloc[:, 0] if hasattr(endog, "iloc") else np.asarray(endog)[:, 0]
        self.index = row_index(exog)
        for name, beside in (
            ("y", endog),
            ("offset", offset),
            ("freq_weights", freq_weights),
            ("sampling_weights", sampling_weights),
            ("trials", trials),
        ):
            self._check_aligned(name, beside)
        data = Observations(
            endog, exog, self.results._multinomial, offset, freq_weights, sampling_weights, trials
        )
        self.observations = data
        self.endog_names = str(getattr(endog, "name", None) or "y")
        self.exog_names = data.features.labels or self._default_names()
        # A formula sets these.
        self.encoding: dict[str, Any] | None = None
        self.context: Mapping[str, Any] = {}
        self.source: Any = None
        self.complete: Flags | None = None
        self.offset_column: str | None = None

    @classmethod
    def from_formula(cls, formula: str, data: Any, **options: Any) -> Any:
        """The same as `logit` or `mnlogit`."""
        from ._formula import logit, mnlogit

        return (mnlogit if cls.results._multinomial else logit)(formula, data, **options)

    def _check_aligned(self, name: str, beside: Any) -> None:
        own = row_index(beside)
        if (
            self.index is not None
            and own is not None
            and len(own) == len(self.index)
            and not own.equals(self.index)
        ):
            raise ValueError(f"The indices of {name} and X are not aligned.")

    def _default_names(self) -> list[str]:
        lowest, highest = self.observations.moments.table[2:]
        names = [f"x{number}" for number in range(1, len(lowest) + 1)]
        if (constants := np.flatnonzero((lowest == highest) & (lowest != 0))).size:
            names.insert(constants[0], "const")
        return names[: len(lowest)]

    def _clusters(self, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> Integers | None:
        expected = {"groups"} if cov_type == "cluster" else set()
        if unknown := set(cov_kwds or {}) - expected:
            raise TypeError(
                f"cov_type={cov_type!r} takes no {listed(sorted(unknown))} in cov_kwds."
            )
        if not expected:
            return None
        if not cov_kwds:
            raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}.")
        groups = cov_kwds["groups"]
        if self.complete is not None:
            groups = self.source[groups] if isinstance(groups, str) else groups
            if len(groups) == len(self.complete):
                groups = (groups if hasattr(groups, "iloc") else np.asarray(groups))[self.complete]
        self._check_aligned("groups", groups)
        return cluster_codes(groups, self.observations.rows)

    def _start(self, start_params: Any) -> Floats | None:
        if start_params is None:
            return None
        data = self.observations
        if hasattr(start_params, "iloc"):
            names = Columns(data.columns, list(self.exog_names))
            start_params = np.transpose(
                in_column_order(start_params.T, names, "start_params", None)
            )
        start = numbers(start_params, "start_params")
        if start.size != data.equations * data.columns:
            raise ValueError(
                f"start_params has {start.size} entries, for {data.equations * data.columns} "
                "parameters."
            )
        return start.T.reshape(data.equations, data.columns)

    def fit(
        self,
        start_params: Any = None,
        method: str = "newton",
        maxiter: int = 1000,
        *,
        disp: bool = False,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
    ) -> Any:
        """Estimate the coefficients and their covariance.

        Parameters
        ----------
        start_params : array, default=None
            Where to start. The answer does not depend on it.
        method : str, default="newton"
            "firth" penalises the likelihood so that estimates are finite and less biased, for two
            outcomes. statsmodels' optimisers' names all give the plain maximum.
        maxiter : int, default=1000
            The most iterations.
        disp : bool, default=False
            Print how the fit ended.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}, default=None
            By default "nonrobust", or "HC0" with sampling weights.
        cov_kwds : dict, default=None
            `{"groups": labels}` for "cluster". With a formula, `labels` may name a column.
        """
        data = self.observations
        penalised = choice("method", method, _METHODS) == "firth"
        maxiter = whole_number("maxiter", maxiter, 0)
        by_design = data.sampling is not None
        spellings = {name.lower(): name for name in COVARIANCES}
        cov_type = "HC0" if cov_type is None and by_design else cov_type or "nonrobust"
        cov_type = str(
            choice("cov_type", spellings.get(str(cov_type).lower(), cov_type), COVARIANCES)
        )
        if by_design and cov_type == "nonrobust":
            raise ValueError(
                "Sampling weights need a robust cov_type. If they count repeated rows, pass "
                "freq_weights."
            )
        if penalised and (data.equations > 1 or cov_type != "nonrobust"):
            raise ValueError(
                "method='firth' needs two outcomes, cov_type='nonrobust' and no sampling weights."
            )
        clusters = self._clusters(cov_type, cov_kwds)

        null = null_loss(data)
        if penalised:
            estimate, ratio = maximise_penalised(data, maxiter)
        else:
            estimate = maximise(data, maxiter, self._start(start_params))
            ratio = 2 * (null - estimate.loss)
        rank = data.equations * int(np.count_nonzero(~estimate.dropped))
        report, separation = estimate.report, estimate.separation
        unconfirmed = report.stop_reason == "separated" and report.n_iter < maxiter
        constant = data.log_combinations()
        result = self.results(
            llf=constant - estimate.loss,
            llnull=constant - null,
            llr=ratio,
            prsquared=1 - estimate.loss / null,
            nobs=int(data.nobs) if data.nobs.is_integer() else data.nobs,
            converged=separation is None and (report.converged or unconfirmed),
            n_iter=report.n_iter,
            method="Firth" if penalised else "MLE",
            cov_type=cov_type,
            separating=[]
            if separation is None
            else [str(self.exog_names[at]) for at in separation.columns],
            _params=estimate.params,
            _factor=estimate.factor
            if cov_type == "nonrobust"
            else robust_factor(estimate, cov_type, clusters, rank),
            _bread=estimate.bread,
            _undetermined=estimate.undetermined,
            _dropped=estimate.dropped,
            _constant=data.moments.table[2] == data.moments.table[3],
            _labels=list(self.exog_names),
            _is_labelled=data.features.labels is not None and can_label(),
            _response=self.endog_names,
            _levels=data.levels,
            _totals=data.totals.round(6).tolist(),
            _weighted_by_design=by_design,
            _notes=self._notes(clusters),
        )
        result.model, result._encoding = self, self.encoding
        result._needs_offset, result._offset_column = data.offsets is not None, self.offset_column
        result._spreads = None, np.sqrt(data.moments.table[1])
        self._announce(result, estimate)
        if disp:
            print(
                f"Stopped after {report.n_iter} iterations ({report.stop_reason}), log-likelihood "
                f"{result.llf:.6f}."
            )
        return result

    def _notes(self, clusters: Integers | None) -> list[str]:
        data, notes = self.observations, []
        if self.results._multinomial:
            notes.append(f"The reference outcome is {data.levels[0]!r}.")
        elif repr(data.levels) not in ("[0, 1]", "[0.0, 1.0]"):
            notes.append(
                f"The model is for the probability that {self.endog_names} is {data.levels[1]!r}."
            )
        if self.complete is not None and not self.complete.all():
            notes.append(
                f"{np.count_nonzero(~self.complete)} rows with missing values were dropped."
            )
        if data.frequencies is not None:
            notes.append("Weights count as frequencies.")
        if data.sampling is not None:
            notes.append(
                "With sampling weights, scaled to mean 1, the likelihoods are pseudo-likelihoods."
            )
        if clusters is not None:
            notes.append(
                f"Errors are clustered in {len(np.unique(clusters[data.repeats > 0]))} groups."
            )
        return notes

    def _announce(self, result: Results, estimate: Estimate) -> None:
        """Each finding is both a warning and a note under the table."""
        findings: list[tuple[str, type[Warning]]] = []
        if result.dropped:
            findings.append(
                (
                    "Dropped as collinear with the constant or earlier columns: "
                    f"{listed(result.dropped)}.",
                    CollinearityWarning,
                )
            )
        if (separation := estimate.separation) is not None:
            free = estimate.undetermined.any(axis=1).reshape(estimate.params.shape).any(axis=0)
            by = f" by {listed(result.separating)}" if result.separating else ""
            remedy = (
                "fit(method='firth')"
                if len(estimate.params) == 1
                else "a penalised LogisticRegression"
            )
            message = (
                f"{'Complete' if separation.complete else 'Quasi-complete'} separation{by}: the "
                "likelihood has no maximum. There is no estimate or Wald p-value for "
                f"{listed([result._names[at] for at in np.flatnonzero(free)])}; any other "
                f"coefficients are at their limits. For finite estimates, use {remedy}."
            )
            findings.append((message, SeparationWarning))
        for message, category in findings:
            result._notes.append(message)
            warn(message, category)
        warn_unconverged([estimate.report], "maxiter")


class Logit(Model):
    """Logistic regression for inference, in place of statsmodels' class of this name.

    Parameters
    ----------
    endog : array of shape (rows,) or (rows, 2)
        0 and 1, or shares between them; two labels, of which the later is the event; or columns of
        successes and failures.
    exog : array, sparse matrix or data frame of shape (rows, columns)
        X. It needs its own constant: see `add_constant`. It is read in place.
    offset : array of shape (rows,), default=None
        A known part of each row's log-odds.
    freq_weights : array of shape (rows,), default=None
        How many times each row occurred. Results equal those of repeating the rows.
    sampling_weights : array of shape (rows,), default=None
        The inverse of each row's chance of being sampled. Their scale does not matter, and errors
        are robust.
    trials : array of shape (rows,), default=None
        `endog` then counts the successes among them.
    """

    __module__ = "fastlogit"
    results = LogitResults

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        freq_weights: Any = None,
        sampling_weights: Any = None,
        trials: Any = None,
    ) -> None:
        super().__init__(endog, exog, offset, freq_weights, sampling_weights, trials)


class MNLogit(Model):
    """Multinomial regression for inference, in place of statsmodels' class of this name.

    `endog` holds labels, and the first in order is the reference. `offset` has a column for each
    of the others. The rest is as in `Logit`.
    """

    __module__ = "fastlogit"
    results = MNLogitResults

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        freq_weights: Any = None,
        sampling_weights: Any = None,
    ) -> None:
        super().__init__(endog, exog, offset, freq_weights, sampling_weights, None)
