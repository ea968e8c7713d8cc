"""What the ordinal, conditional and fixed-effects models share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastlogit._types import Floats
from fastlogit.inference.covariance._grouping import Grouping
from fastlogit.inference.covariance._sandwich import Sandwich, Units, sandwich_of_scores
from fastlogit.inference.likelihood._maximum import Estimate
from fastlogit.inference.models._models import Model, NullModel
from fastlogit.inference.structured._estimate import Maximum, maximise
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import Parameters, StructuredRows

# An alias may miss zero by more than a dropped column has of its own, as a share of its range, and
# by rounding.
_SLACK, _ROUNDING = 1e-4, 1e-12


@dataclass
class StructuredEstimate(Estimate):
    found: Maximum | None = None


class StructuredModel(Model):
    observations: StructuredRows
    _absorbs_constant = True
    _remedy = "fewer or coarser terms"
    _null_has_constant: ClassVar[bool] = True

    def _hold(self, data: Any, endog: Any) -> None:
        super()._hold(data, endog)
        self.exog_names = self.exog_names[: data.slopes]
        if (kept := data.kept) is not None:
            self._used, self.index = kept, None if self.index is None else self.index[kept]

    @property
    def exog(self) -> Any:
        """X, in the rows that the fit uses."""
        return super().exog[:, : self.observations.slopes]

    def loglike(self, params: Any) -> float:
        """The log-likelihood at these `params`, with any fixed effects at their best."""
        data, given = self.observations, self._parameters(params, "params")[0]
        held, thresholds = data.holding(given[: data.slopes]), given[data.slopes :]
        fit = (
            StructuredFit(held, 0, None, thresholds)
            if thresholds.size
            else StructuredFit(held, 1000)
        )
        return data.log_combinations() - fit.loss

    def _check_method(self, method: Any) -> str:
        if method == "firth":
            raise ValueError(
                f"Firth's penalty is for Logit alone. It is not defined here with {self._spanning}."
            )
        return super()._check_method(method)

    def _covariance_type(self, given: str | None, penalised: bool) -> str:
        if (cov_type := super()._covariance_type(given, penalised)) in ("HC2", "HC3"):
            raise ValueError(
                f"cov_type={cov_type!r} needs each row's leverage, which only Logit and MNLogit "
                "have. Use 'HC0', 'HC1' or 'cluster'."
            )
        return cov_type

    def _maximum(
        self, method: str, maxiter: int, start: Floats | None, tol: float, grouping: Grouping | None
    ) -> Maximum:
        data = self.observations
        first = None if start is None else Parameters(*np.split(start[0], [data.slopes]))
        return maximise(data, maxiter, first, tol)

    def _estimate(
        self, method: str, maxiter: int, start: Floats | None, tol: float, grouping: Grouping | None
    ) -> Estimate:
        found = self._maximum(method, maxiter, start, tol, grouping)
        params, factor = self._reported(found.fit.at)[None], self._reported(found.factor)
        dropped = np.zeros(params.size, bool)
        dropped[: found.fit.data.slopes] = found.dropped[: found.fit.data.slopes]
        return StructuredEstimate(
            data=found.fit.data,
            params=params,
            factor=factor,
            bread=factor,
            undetermined=self._reported(found.undetermined),
            loss=(found.conditioned.maximum if found.conditioned else found).fit.loss,
            report=found.fit.report,
            dropped=dropped,
            separation=found.separation,
            method="Conditional"
            if found.conditioned
            else "Bias-corrected"
            if found.correction
            else "MLE",
            found=found,
        )

    def _reported(self, parameters: Parameters) -> Floats:
        """Those that are in `params`."""
        return parameters.slopes[: self.observations.slopes]

    def _null_model(self, estimate: Estimate) -> NullModel:
        return NullModel(self.observations.null_loss(), self._null_has_constant, None)

    def _units(self, grouping: Grouping | None, rank: int) -> Units:
        data = self.observations
        return Units(data.repeats, rank)

    def _covariance_factor(self, estimate: Any) -> Parameters:
        return estimate.found.factor

    def _sandwich(
        self, estimate: Any, cov_type: str, grouping: Grouping | None, rank: int
    ) -> Sandwich:
        fit, whole = estimate.found.fit, self._covariance_factor(estimate)
        if (conditioned := estimate.found.conditioned) is None:
            units = self._units(grouping, rank)
        else:
            fit, units = (
                conditioned.maximum.fit,
                Units(np.ones(len(conditioned.rows)), rank, conditioned.rows),
            )

        def scores(directions: Floats) -> Iterator[tuple[slice, Floats]]:
            along = Parameters(whole.slopes @ directions, whole.nuisance @ directions)
            return fit.data.unit_scores(fit.at, fit.residuals, along)

        return sandwich_of_scores(self._reported(whole), scores, units, cov_type, grouping)

    def _columns_fields(self, estimate: Any) -> dict[str, Any]:
        data, found = self.observations, estimate.found
        count, aliases = len(self._labels), found.aliases
        moments = data.moments
        slack = (
            _SLACK * (moments.highest - moments.lowest) + _ROUNDING * moments.max_abs
        ) @ np.abs(aliases.slopes)
        spreads = moments.spread[: data.slopes]
        return {
            "_constant": np.arange(count) >= data.slopes,
            "_aliases": (self._reported(aliases), slack) if estimate.dropped.any() else None,
            "_spreads": (None, np.pad(spreads, (0, count - data.slopes))),
        }
