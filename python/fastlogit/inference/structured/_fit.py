"""One solve of a structured likelihood, and its curvature without the nuisance parameters."""

from __future__ import annotations

import numpy as np

from fastlogit import _core
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.settings import Settings
from fastlogit._fit.solution import fit_report
from fastlogit._types import Floats, Integers
from fastlogit.inference.structured._rows import Parameters, StructuredRows

# Under complete separation the loss vanishes. This far on, the weights show where the rows part.
_VANISHED = 1e-10


class StructuredFit:
    """`information` and `sizes` are on the free columns, standardised."""

    def __init__(
        self,
        data: StructuredRows,
        maxiter: int,
        slopes: Floats | None = None,
        nuisance: Floats | None = None,
        tol: float = 1e-8,
        first: StructuredFit | None = None,
    ) -> None:
        """`first` is a fit that has stayed at the same start, whose curvature is then used."""
        self.data = data
        self.scaling = scaling = Scaling(data, Settings(), 0, 0)
        self.free = scaling.free_coordinates()[:-1]
        coef = np.zeros(data.columns)
        coef[: data.slopes] = 0 if slopes is None else slopes
        coef *= ~scaling.idle
        if nuisance is None:
            has_scores = coef.any() or data.offsets is not None
            nuisance = data.first_guess(data.scores(coef) if has_scores else None)
        theta = scaling.standardise(coef[None], np.zeros(1))[0]
        answer = data.structure.fit(
            data.for_passes.narrowed(scaling.kept, scaling.shift),
            offsets=data.offsets,
            scaling=scaling.core,
            start=np.concatenate([theta[:-1], [0], data.absorb(nuisance, theta[-1])]),
            tolerance=tol**2,
            max_iterations=maxiter,
            separated_below=_VANISHED
            * float(data.explicit_weights.min(where=data.repeats > 0, initial=np.inf)),
            threads=data.threads,
            first=None if first is None else first._answer,
        )
        self._answer: _core.StructuredAnswer = answer
        self.report = fit_report(answer.report, np.inf, False)
        self.is_complete = answer.report.stop == _core.Stop.separated
        self.loss, self.residuals, self.bands = self.report.loss, answer.residuals, answer.bands.T
        self.information = answer.information[np.ix_(self.free, self.free)]
        self.sizes, self._response = answer.sizes[self.free], answer.response
        coef, constant = scaling.unscale(answer.theta[: scaling.width])
        self.at = Parameters(coef, data.absorb(answer.theta[scaling.width :], constant))

    def along(self, directions: Floats) -> Parameters:
        """Columns over the free slopes, with the nuisance parameters kept at their best."""
        thetas = np.zeros((directions.shape[1], self.scaling.width))
        thetas[:, np.flatnonzero(self.free)] = directions.T
        coef, constants = self.scaling.unscale(thetas)
        return Parameters(coef.T, self.data.absorb(-(self._response @ thetas[:, :-1].T), constants))

    @property
    def free_columns(self) -> Integers:
        """Their positions in X."""
        return self.scaling.positions(np.flatnonzero(self.free))
