"""The proportional-odds model and its result."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import expit

from fastlogit import _core
from fastlogit._data.design import Design
from fastlogit._fit.settings import choice
from fastlogit._types import Floats
from fastlogit.inference.covariance._grouping import Clusters, Grouping
from fastlogit.inference.covariance._sandwich import Units, sandwich_of_scores
from fastlogit.inference.covariance._wald import table_of_tests
from fastlogit.inference.data._labelled import labelled, outcome_index
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.effects._diagnostics import Prediction
from fastlogit.inference.effects._links import Cumulative, Link
from fastlogit.inference.likelihood._maximum import Estimate
from fastlogit.inference.models._structured_model import StructuredModel
from fastlogit.inference.models._structured_results import StructuredResults
from fastlogit.inference.structured._ordinal import (
    OrdinalRows,
    bounded,
    gap_odds,
    level_chances,
    threshold_variances,
    whole_factor,
)
from fastlogit.inference.structured._proportional_odds import GeneralModel
from fastlogit.inference.structured._rows import Parameters

_MOST_PROBABILITIES = 1 << 28
_NOISE = 1e-7  # a threshold's move, as a share of the scores'
_FLAT = 1e-9  # a threshold's information, as a share of the total weight


class OrderedLogitResults(StructuredResults):
    """The result of `OrderedLogit.fit`: as `LogitResults`, without residuals and influence.

    `params` has the slopes and then the thresholds, which are named like "low|high". A slope above
    zero makes higher outcomes likelier. Predictions and effects are for each outcome.
    """

    __module__ = "fastlogit"
    # The factors leave out the thresholds' own covariance, which this Cholesky factor gives.
    _bands: Floats | None = None

    @property
    def _classes(self) -> list[Any]:
        return self._levels

    @property
    def _thresholds(self) -> Floats:
        return self._params[0, self._constant]

    @property
    def df_model(self) -> float:
        """The number of estimated slopes."""
        return float(self._rank - len(self._thresholds))

    def _link(self) -> Link:
        return Cumulative(self._params, len(self._slopes))

    def _factors_of(self, combinations: Floats) -> tuple[Floats, Floats]:
        if self._bands is None:
            return super()._factors_of(combinations)
        own = scipy.linalg.solve_banded((1, 0), self._bands, combinations[:, self._constant].T)
        return (whole := np.hstack([combinations @ self._factor, own.T])), whole

    def _errors(self) -> tuple[Floats, Floats]:
        if self._bands is None:
            return super()._errors()
        variances = (self._factor**2).sum(axis=1)
        variances[self._constant] += threshold_variances(self._bands)
        return np.sqrt(variances), np.sqrt(variances)

    def _whole_factor(self) -> Floats:
        return self._factor if self._bands is None else whole_factor(self._factor, self._bands)

    def _scored(self, exog: Any, offset: Any, by_level: bool) -> tuple[Design, Floats, Any]:
        design, offsets, index, known = self._new_rows(exog, offset)
        if by_level and design.rows * len(self._levels) > _MOST_PROBABILITIES:
            raise ValueError(
                f"{design.rows} rows times {len(self._levels)} outcomes is past the limit of "
                f"{_MOST_PROBABILITIES} probabilities. Pass fewer rows, or which='linear'."
            )
        return design, self._linear(design, offsets, known), index

    def predict(self, exog: Any = None, *, offset: Any = None, which: str = "mean") -> Any:
        """Each outcome's probability, for new rows or for the training rows.

        Parameters
        ----------
        exog, offset
            As in `LogitResults.predict`.
        which : {"mean", "cumulative", "linear"}, default="mean"
            "cumulative" gives that of each outcome or a lower one, and "linear" the score.
        """
        choice("which", which, ("mean", "cumulative", "linear"))
        _, scores, index = self._scored(exog, offset, which != "linear")
        if which == "cumulative":
            scores = expit(bounded(self._thresholds)[1:] - scores[:, None])
        elif which == "mean":
            scores = level_chances(self._thresholds, scores)[0]
        return labelled(scores, None if exog is None else index, self._levels)

    def get_prediction(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean"
    ) -> Prediction:
        """Each outcome's probability, with `se`, `conf_int(alpha)` and `summary_frame(alpha)`."""
        choice("which", which, ("mean",))
        factor, cuts = self._whole_factor(), bounded(self._thresholds)
        design, scores, index = self._scored(exog, offset, True)
        chances, others = level_chances(self._thresholds, scores)
        slopes = np.pad(factor[~self._constant], ((0, design.columns - len(self._slopes)), (0, 0)))
        # A level's log-probability moves with the score against one threshold, and with its gap.
        own = factor[self._constant]
        bases = np.vstack([own[:1], own]) - own[0]
        gaps = np.pad(np.diff(own, axis=0), ((1, 1), (0, 0)))
        variances = np.empty(chances.shape)
        for place, rows in row_products(design, slopes):
            moves, upper = own[0] - rows[:, 0], expit(scores[place, None] - cuts[1:])
            a, b = (
                upper - expit(cuts[:-1] - scores[place, None]),
                upper + gap_odds(self._thresholds),
            )
            along = (moves**2).sum(axis=1)[:, None] + 2 * moves @ bases.T + (bases**2).sum(axis=1)
            across = moves @ gaps.T + (bases * gaps).sum(axis=1)
            variances[place] = a * a * along + 2 * a * b * across + b * b * (gaps**2).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            logits, errors = np.log(chances) - np.log(others), np.sqrt(variances.clip(0)) / others
        errors[self._lack_errors(design)] = np.nan
        nested = outcome_index(index, design.rows, self._levels)
        return Prediction(logits, errors, False, nested, self._t_df)

    def pred_table(self) -> Floats:
        """Counts of actual (rows) against likeliest (columns) outcomes."""
        data, count = self._rows()[0], len(self._levels)
        cells = data.codes * count + self.predict().argmax(axis=1)
        totals = np.bincount(cells, data.explicit_weights, count * count)
        return totals.reshape(count, count).astype(float)

    def test_proportional_odds(self) -> Any:
        """A frame of score tests that the slopes are the same at every threshold.

        Its first row, "all", is for the whole model, and the others are for each term alone. A
        small `p_value` speaks against the model. The tests are robust if the fit's errors are.
        """
        data = self._rows()[0]
        assert isinstance(data, OrdinalRows)
        estimated = self._estimated[~self._constant]
        if len(self._thresholds) < 2 or not estimated.any():
            raise ValueError(
                "The test needs a slope and three outcomes. With fewer, it cannot fail."
            )
        if not self.converged:
            raise ValueError("The test needs the maximum, which this fit has not reached.")
        at, meat = Parameters(self._slopes, self._thresholds), None
        general = GeneralModel(data, at, np.flatnonzero(estimated))
        if self.cov_type != "nonrobust":
            root = scipy.linalg.cholesky(general.information, lower=True)
            whiten = scipy.linalg.solve_triangular(root, np.eye(len(root)), lower=True).T
            grouping = self._grouping
            if isinstance(grouping, Clusters):  # The jackknife is for scores at their maximum.
                grouping = replace(grouping, jackknife=False)
            meat = sandwich_of_scores(
                root,
                lambda along: (
                    (place, own @ (whiten @ along)) for place, own in general.row_scores()
                ),
                Units(data.repeats, self._rank),
                self.cov_type,
                grouping,
            ).factor
        owners = self._term_owners()[1][~self._constant][estimated]
        containing, dfs = self._containing(), (self._t_df, self._covariance_df)
        everything = np.ones(len(owners), bool)
        tests = {"all": general.test(everything, ~everything, meat, *dfs)}
        for term in map(str, dict.fromkeys(owners)):
            beside = np.isin(owners, [name for name, own in containing.items() if term in own])
            tests[term] = general.test(owners == term, beside, meat, *dfs)
        return table_of_tests(tests, self.use_t)


class OrderedLogit(StructuredModel):
    """The proportional-odds model, logit P(y <= j) = threshold j - x'beta, as R's `clm`.

    `endog` is an ordered categorical or holds numbers, with any number of distinct values. `exog`
    needs no constant, as the thresholds take its place. The rest is as in `Logit`.
    """

    __module__ = "fastlogit"
    results = OrderedLogitResults
    _spanning = "the thresholds"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        freq_weights: Any = None,
        sampling_weights: Any = None,
    ) -> None:
        weights = {"freq_weights": freq_weights, "sampling_weights": sampling_weights}
        endog, exog = self._aligned(endog, exog, offset=offset, **weights)
        self._hold(OrdinalRows(endog, exog, offset, **weights), endog)

    @property
    def _labels(self) -> list[Any]:
        return [*self.exog_names, *(f"{a}|{b}" for a, b in pairwise(self.observations.levels))]

    def _reported(self, parameters: Parameters) -> Floats:
        return np.concatenate([super()._reported(parameters), parameters.nuisance])

    def _covariance_type(self, given: str | None, penalised: bool) -> str:
        cov_type = super()._covariance_type(given, penalised)
        if cov_type != "nonrobust" and (count := len(self._labels)) > _core.largest_hessian:
            raise ValueError(
                f"Robust errors are limited to {_core.largest_hessian} slopes and thresholds, and "
                f"this model has {count}. Round the outcome."
            )
        return cov_type

    def _estimate(
        self, method: str, maxiter: int, start: Floats | None, tol: float, grouping: Grouping | None
    ) -> Estimate:
        estimate: Any = super()._estimate(method, maxiter, start, tol, grouping)
        if estimate.separation is not None:
            data, moves = estimate.data, estimate.undetermined
            sizes = data.moments.max_abs[: data.slopes] @ np.abs(moves[: data.slopes])
            moves[data.slopes :] *= np.abs(moves[data.slopes :]) > _NOISE * sizes
            # A threshold in a gap between separated levels is free, whatever the slopes do.
            own = threshold_variances(estimate.found.fit.bands)
            loose = data.slopes + np.flatnonzero(own * _FLAT * data.totals.sum() > 1)
            added = np.arange(estimate.params.size)[:, None] == loose
            estimate.undetermined = np.hstack([estimate.undetermined, added])
        return estimate

    def _covariance_factor(self, estimate: Any) -> Parameters:
        found = estimate.found
        whole = whole_factor(np.vstack(found.factor), found.fit.bands)
        return Parameters(*np.split(whole, [len(found.factor.slopes)]))

    def _own_notes(self, result: Any, estimate: Any) -> list[str]:
        levels = [repr(one) for one in result._levels]
        shown = levels if len(levels) <= 8 else [*levels[:3], "...", *levels[-3:]]
        return [
            f"The outcomes are {' < '.join(shown)}. A slope above 0 makes higher ones likelier."
        ]

    def _result(self, estimate: Any, maxiter: int, cov_type: str, grouping: Grouping | None) -> Any:
        result = super()._result(estimate, maxiter, cov_type, grouping)
        result._terms = result._terms or [(str(name), 1) for name in self.exog_names]
        if cov_type == "nonrobust":
            result._bands = estimate.found.fit.bands
        else:
            result._bread = self._reported(self._covariance_factor(estimate))
        return result
