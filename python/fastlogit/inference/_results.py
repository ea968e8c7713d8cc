from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp, softmax, xlogy

from .._conversion import column_labels
from .._design import LOG_PROBABILITIES, PROBABILITIES, SCORES, Design
from .._exceptions import listed
from .._frames import select_columns
from .._labels import row_offsets
from .._settings import choice, number
from .._storage import pack, unpack
from .._threads import default_threads
from .._types import Floats, Spreads
from ._coefficients import Coefficients
from ._diagnostics import Influence, Prediction
from ._labelled import can_label, frame, labelled, nested_index, row_index
from ._likelihood import leverages, probabilities
from ._margins import MarginalEffects, dummy_columns, effects
from ._observations import Observations, row_products
from ._wald import depends_on, normal_quantile

if TYPE_CHECKING:
    from ._models import Model


class Results(Coefficients):
    """What `Logit` and `MNLogit` results share."""

    model: Model | None  # None once stored: it holds the rows
    _encoding: dict[str, Any] | None  # of a formula
    _needs_offset: bool
    _offset_column: str | None
    _spreads: Spreads | None = None

    def __getstate__(self) -> dict[str, Any]:
        return pack({**vars(self), "model": None})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state))

    def _rows(self) -> tuple[Observations, Any]:
        """The training rows and their index."""
        if self.model is None:
            raise ValueError(
                "This needs the training rows, which a stored result does not hold. Pass new "
                "rows, or fit again."
            )
        return self.model.observations.without(self._dropped), self.model.index

    def _new_rows(self, exog: Any, offset: Any) -> tuple[Design, Floats | None, Any, Any]:
        """X, its offsets, its index, and which rows are complete (None for all)."""
        equations = len(self._params)
        if exog is None:
            data, index = self._rows()
            own = None if data.offsets is None else data.offsets[-equations:]
            return (
                data.design,
                own if offset is None else row_offsets(offset, data.rows, self._levels[1:]),
                index,
                None,
            )

        index, complete = row_index(exog), None
        if self._encoding is not None:
            from ._encoding import as_frame, encode_new

            table = as_frame(exog)
            offset = (
                self._offset_column if offset is None and self._offset_column in table else offset
            )
            offset = table[offset] if isinstance(offset, str) else offset
            exog, complete = encode_new(
                self._encoding, table, self.model.context if self.model else {}
            )
            index = table.index
        elif self._is_labelled and (labels := column_labels(exog)) is not None:
            if missing := [label for label in self._labels if label not in labels]:
                raise ValueError(f"The new rows lack column {listed(missing)}.")
            exog = exog if labels == self._labels else select_columns(exog, self._labels)
        elif np.ndim(exog) == 1:
            named = self._is_labelled and index is not None and set(index) == set(self._labels)
            exog = np.asarray(exog[self._labels] if named else exog)
            exog, index = (exog[:, None], index) if len(self._labels) == 1 else (exog[None], None)
        design = Design(exog)
        if design.columns != len(self._labels):
            raise ValueError(
                f"The new rows have {design.columns} columns, and the model has "
                f"{len(self._labels)}. Is the constant missing?"
            )
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset. Pass offset= for the new rows too, or "
                "offset=0."
            )
        return design, row_offsets(offset, design.rows, self._levels[1:]), index, complete

    def _scores(self, design: Design, offsets: Floats | None, complete: Any) -> Floats:
        """Of every outcome, the reference's being zero."""
        own = design.predict(
            self._params, np.zeros(len(self._params)), offsets, SCORES, default_threads()
        )
        if complete is not None:
            own[~complete] = np.nan
        return np.column_stack([np.zeros(design.rows), own])

    def predict(self, exog: Any = None, *, offset: Any = None, which: str = "mean") -> Any:
        """Probabilities for new rows, or for the training rows.

        Parameters
        ----------
        exog : array or data frame, default=None
            Columns as in X, or for a formula the raw data. There, a row with a missing value
            gives NaN.
        offset : array, default=None
            Needed if the fit had one, unless a formula named its column.
        which : {"mean", "linear"}, default="mean"
            "linear" gives the log-odds against the reference.
        """
        linear = choice("which", which, ("mean", "linear")) == "linear"
        design, offsets, index, complete = self._new_rows(exog, offset)
        scores = self._scores(design, offsets, complete)
        values = scores if linear else softmax(scores, axis=1)
        return labelled(values if self._outcomes else values[:, 1], None if exog is None else index)

    def get_prediction(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean"
    ) -> Prediction:
        """As `predict`, with `predicted`, `se`, `conf_int(alpha)` and `summary_frame(alpha)`."""
        linear = choice("which", which, ("mean", "linear")) == "linear"
        design, offsets, index, complete = self._new_rows(exog, offset)
        scores = self._scores(design, offsets, complete)
        wanted = range(scores.shape[1]) if self._outcomes else [1]
        logits, errors = np.empty((2, design.rows, len(wanted)))
        for column, outcome in enumerate(wanted):
            others = np.where(np.arange(scores.shape[1]) == outcome, -np.inf, scores)
            logits[:, column] = scores[:, outcome] - (0 if linear else logsumexp(others, axis=1))
            slopes = np.eye(scores.shape[1])[outcome] - (not linear) * softmax(others, axis=1)
            for place, rows in row_products(design, self._factor):
                errors[place, column] = np.linalg.norm(
                    np.einsum("ik,ikr->ir", slopes[place, 1:], rows), axis=1
                )
        if self._undetermined.size:
            side_by_side = np.hstack(np.split(self._undetermined, len(self._params)))
            errors[depends_on(design.values, side_by_side)] = np.nan
        if not self._outcomes:
            return Prediction(logits[:, 0], errors[:, 0], linear, index)
        rows_index = list(range(design.rows) if index is None else index)
        return Prediction(
            logits,
            errors,
            linear,
            nested_index(rows_index, self._outcomes) if can_label() else None,
        )

    @property
    def fittedvalues(self) -> Any:
        """The training rows' log-odds against the reference."""
        scores = self.predict(which="linear")
        return labelled(scores[:, 1:] if self._outcomes else scores, self._rows()[1])

    def _limits(self, alpha: float, method: str) -> Floats:
        if choice("method", method, ("wald", "profile")) == "wald":
            return self._table(alpha)[:, 4:]
        from ._profile import profile_intervals

        if self.cov_type != "nonrobust":
            raise ValueError(
                "Profile intervals trust the likelihood, so they need cov_type='nonrobust' and "
                "no sampling weights."
            )
        separated = bool(self._undetermined.size)
        return profile_intervals(
            self._rows()[0],
            self._params,
            self._factor,
            self._estimated,
            separated,
            self.method == "Firth",
            normal_quantile(alpha),
        )

    def conf_int(self, alpha: float = 0.05, method: str = "wald") -> Any:
        """Lower and upper limits for each coefficient.

        Parameters
        ----------
        alpha : float, default=0.05
            One minus the coverage.
        method : {"wald", "profile"}, default="wald"
            "profile" refits the model, and is better in small samples and under separation.
        """
        limits = self._limits(alpha, method)
        if self._is_labelled:
            return frame(limits, self._flat_index(), ["lower", "upper"] if self._outcomes else None)
        return limits.reshape(*self._params.shape, 2) if self._outcomes else limits

    def odds_ratios(self, alpha: float = 0.05, method: str = "wald") -> Any:
        """A frame of `exp(params)` with the limits from `conf_int`."""
        with np.errstate(over="ignore"):
            table = np.exp(np.column_stack([self._table()[:, 0], self._limits(alpha, method)]))
        return frame(table, self._flat_index(), ["odds ratio", "lower", "upper"])

    def get_margeff(
        self, at: str = "overall", method: str = "dydx", dummy: bool = False
    ) -> MarginalEffects:
        """Each column's effect on the probability, the other columns held still.

        Parameters
        ----------
        at : {"overall", "mean"}, default="overall"
            The average of the rows' effects, or the effect at the average row.
        method : {"dydx"}, default="dydx"
            The change in probability for a unit of the column.
        dummy : bool, default=False
            For columns of 0 and 1, give the change from 0 to 1 and not the slope.
        """
        choice("method", method, ("dydx",))
        data = self._rows()[0]
        discrete = dummy_columns(data) if dummy else np.zeros(data.columns, bool)
        values, jacobian = effects(
            data, self._params, choice("at", at, ("overall", "mean")) == "mean", discrete
        )
        errors = np.linalg.norm(jacobian @ self._factor, axis=2)
        errors[~self._testable.reshape(self._params.shape).all(axis=0)] = np.nan
        values[self._dropped] = np.nan
        shown = ~self._constant
        which = slice(None) if self._outcomes else 1
        return MarginalEffects(
            values[shown, which],
            errors[shown, which],
            [self._names[at] for at in np.flatnonzero(shown)],
            None
            if self._outcomes is None
            else [f"{self._response}={one}" for one in self._outcomes],
            [("Dep. Variable", self._response), ("At", at)],
        )

    def _confusion(self, predicted: Any) -> Floats:
        data = self._rows()[0]
        actual = data.outcomes() * (1 if data.weights is None else data.weights[:, None])
        return actual.T @ (predicted[:, None] == np.arange(actual.shape[1]))


class LogitResults(Results):
    """The result of `Logit.fit`, under statsmodels' names.

    Attributes
    ----------
    llf, llnull, llr : float
        The log-likelihood, that of a constant alone, and twice their difference. For a Firth fit,
        `llr` compares penalised likelihoods.
    prsquared : float
        McFadden's R squared.
    nobs : float
        The number of rows, counting frequencies.
    converged : bool
        False under separation too, where there is no maximum.
    separating : list of str
        Columns that together separate the outcomes.
    """

    __module__ = "fastlogit"

    def pred_table(self, threshold: float = 0.5) -> Floats:
        """Counts of actual (rows) against predicted (columns) outcomes."""
        return self._confusion(self.predict() > number("threshold", threshold, 0, 1))

    @property
    def resid_response(self) -> Any:
        """The outcome less its probability."""
        data, index = self._rows()
        return labelled(data.shares - self.predict(), index)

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
        outcomes, logs = data.outcomes(), probabilities(data, self._params, LOG_PROBABILITIES)
        deviances = 2 * data.emphasis * (xlogy(outcomes, outcomes) - outcomes * logs).sum(axis=1)
        return labelled(np.sign(np.asarray(self.resid_pearson)) * np.sqrt(deviances.clip(0)), index)

    def get_influence(self) -> Influence:
        """`hat_matrix_diag`, `cooks_distance`, `resid_studentized` and `summary_frame()`."""
        data, index = self._rows()
        return Influence(
            leverages(data, self._params, self._bread),
            np.asarray(self.resid_pearson),
            self._rank,
            self.df_resid,
            index,
        )


class MNLogitResults(Results):
    """The result of `MNLogit.fit`: as `LogitResults`, without residuals and influence.

    `params` and its like have a column for each outcome after the first, which is the reference.
    """

    __module__ = "fastlogit"
    _multinomial = True

    def pred_table(self) -> Floats:
        """Counts of actual (rows) against likeliest (columns) outcomes."""
        return self._confusion(
            probabilities(self._rows()[0], self._params, PROBABILITIES).argmax(axis=1)
        )
