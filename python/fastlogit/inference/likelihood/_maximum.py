"""The maximum of the likelihood, and the curvature there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from fastlogit import _core
from fastlogit._fit.formulation import Formulation
from fastlogit._fit.report import FitReport
from fastlogit._fit.separation import Separation, find_separation
from fastlogit._fit.settings import Settings
from fastlogit._fit.solve import solve
from fastlogit._types import Flags, Floats
from fastlogit.inference.data._observations import Observations, row_products
from fastlogit.inference.likelihood._elimination import (
    LARGEST_ERROR,
    inverse_factor,
    own_columns,
    saturated_inverse_factor,
)

# A column is redundant if less than this share of its variance is its own: a millionth of its
# spread. Any less, and the Hessian would leave the standard errors under four digits.
_REDUNDANT = 1e-12
_SUSPECT = 1e-7
_INFLATED = 1e9  # a variance inflation past which the Hessian leaves an error under six digits
_LARGEST_CORRECTION = 1e4  # of a standard error, by refinement
_PATIENCE = 30  # iterations
_LIMIT = 25  # log-odds that leave a probability of 1e-11


def _with_reference(data: Observations, params: Floats) -> Floats:
    """A copy with a row for each of the core's outputs."""
    return np.vstack([np.zeros((data.outputs - data.equations, data.columns)), params])


class Fit:
    """An unpenalised solve. `params` has a row for each outcome but the reference."""

    def __init__(
        self,
        data: Observations,
        maxiter: int,
        start: Floats | None = None,
        fixed: Floats | None = None,
        tol: float = 1e-8,
    ) -> None:
        """`fixed`, shaped like `params`, holds coefficients at its values that are not NaN."""
        self.data = data
        bounds = None
        if fixed is not None:
            held = _with_reference(data, fixed)
            held[: data.outputs - data.equations, np.isnan(fixed).all(axis=0)] = np.nan
            bounds = np.where(np.isnan(held), np.array([-np.inf, np.inf])[:, None, None], held)
            bounds = bounds if np.isfinite(bounds).any() else None
        settings = Settings(
            tol=tol,
            max_iter=maxiter,
            fit_intercept=False,
            bounds=bounds,
            threads=data.threads,
            needs_limit=True,
        )
        warm = None if start is None else (_with_reference(data, start), np.zeros(data.outputs))
        formulation = Formulation.of(data, settings, [np.inf], 0.0, warm)
        self.scaling = formulation.scaling
        (self._target,), (self._problem,) = formulation.targets, formulation.problems
        (solution,) = solve([formulation])
        coef = solution.coef[0]
        self.params: Floats = coef[1:] - coef[0] if self._target.family.shift_invariant else coef
        self.report: FitReport = solution.reports[0]
        self._diagnosed = solution.separation
        self._blamed = [at for blamed in solution.separating for at in blamed.positions]

    def separation(self) -> Separation | None:
        if self.report.stop_reason != "separated":
            return None
        data = self.data
        return self._diagnosed or find_separation(
            data,
            self._target,
            self.scaling,
            self._problem,
            self.theta(self.params),
            self.report.loss <= data.separating_loss,
            data.threads,
            self._blamed,
        )

    def theta(self, params: Floats) -> Floats:
        return self.scaling.standardise(
            _with_reference(self.data, params), np.zeros(self.data.outputs)
        )

    def coordinates(self) -> Flags:
        """Those that the parameters are made of, in the shape of theta."""
        return self.scaling.identified_coordinates(self._target.family)

    def curvature(self, params: Floats) -> tuple[float, Floats]:
        """The loss, and its exact float64 Hessian on the coordinates."""
        block = np.flatnonzero(self.coordinates()).tolist()
        if not block:
            raise ValueError("Every column of X is zero, so there is nothing to estimate.")
        request = _core.CurvatureRequest([block])
        sums = self._problem.sums(self.theta(params), request, self.data.threads)
        return sums.loss, sums.curvature[0]

    def refined(self, factor: Floats, hessian: Floats) -> Floats:
        """A factor F of the covariance, with the digits that the Hessian's entries had lost.

        M = F'HF should be the identity, but is not where a column of F is long, as for the powers
        of a year. Products of H with those columns give M, and F inverse(cholesky(M))' replaces F.
        """
        free, roots = self.coordinates().ravel(), np.sqrt(np.abs(hessian.diagonal()))[:, None]
        if not (is_long := ((roots * factor) ** 2).sum(axis=0) > _INFLATED).any():
            return factor
        vectors = np.zeros((np.count_nonzero(is_long), len(free)))
        vectors[:, free] = factor[:, is_long].T
        request = _core.CurvatureRequest([], vector=vectors.ravel())
        (products,) = self._problem.sums(
            self.theta(self.params), request, self.data.threads
        ).curvature
        middle = np.eye(factor.shape[1])
        middle[is_long] = products.reshape(vectors.shape)[:, free] @ factor
        middle[:, is_long] = middle[is_long].T
        correction = inverse_factor(middle)
        # A direction that only saturated rows measure has no curvature to find.
        if correction is None or np.abs(correction).max() > _LARGEST_CORRECTION:
            return factor
        return np.asarray(factor @ correction)

    def gram(self) -> Floats:
        """A multiple of X'WX on the free coordinates: the first class's Hessian at zero."""
        free = self.scaling.free_coordinates()
        problem = self.data.without_offsets().problem(self.scaling, self._target)
        zeros = np.zeros((self.data.outputs, len(free)))
        request = _core.CurvatureRequest([np.flatnonzero(free).tolist()])
        return problem.sums(zeros, request, self.data.threads).curvature[0]

    def in_units(self, directions: Floats) -> Floats:
        """Columns over the coordinates, as columns over the flattened parameters."""
        free = self.coordinates()
        thetas = np.zeros((directions.shape[1], *free.shape))
        thetas[:, free] = directions.T
        coef = self.scaling.restore(thetas)[0][:, -self.data.equations :]
        return coef.reshape(len(coef), self.params.size).T


def probabilities(
    data: Observations, params: Floats, kind: _core.Prediction = _core.Prediction.probabilities
) -> Floats:
    coef = _with_reference(data, params)
    return data.design.predict(coef, np.zeros(data.outputs), data.offsets, kind, data.threads)


def log_likelihoods(data: Observations, params: Floats) -> Floats:
    """Each row's, times its weight, and without the binomial coefficient."""
    own = (data.outcomes() * probabilities(data, params, _core.Prediction.log_probabilities)).sum(
        axis=1
    )
    return own if data.weights is None else own * data.weights


def leverages(data: Observations, params: Floats, factor: Floats) -> Floats:
    """The hat matrix's diagonal for two outcomes, for one repeat of each row."""
    lengths = np.concatenate(
        [(rows[:, 0] ** 2).sum(axis=1) for _, rows in row_products(data.design, factor)]
    )
    return lengths * probabilities(data, params).prod(axis=1) * data.emphasis


def redundant_columns(fit: Fit) -> Flags:
    """Those that the constant and the columns before them span."""
    scaling = fit.scaling
    free = scaling.free_coordinates()
    positions = np.arange(scaling.columns) if scaling.kept is None else scaling.kept
    order = fit.data.in_order_of_precedence(positions[free[:-1]])
    order = np.append(len(order), order) if free[-1] else order  # the constant comes first
    gram = fit.gram()[np.ix_(order, order)]
    own = own_columns(gram, _REDUNDANT * gram.diagonal())[np.argsort(order)]
    redundant = idle_columns(fit)
    redundant[positions[free[:-1]]] = ~own[: np.count_nonzero(free[:-1])]
    return redundant


def idle_columns(fit: Fit) -> Flags:
    """Columns of zeros, and constants after the first."""
    idle = fit.scaling.idle.copy()
    if fit.scaling.anchor is not None:
        idle[fit.scaling.anchor] = False
    return idle


@dataclass
class Estimate:
    data: Observations  # without the dropped columns
    params: Floats
    factor: Floats  # F, with F F' the covariance under the model
    bread: Floats  # the same for the inverse of the information, which differs in a Firth fit
    undetermined: Floats  # directions in the parameters that separation leaves open
    loss: float
    report: FitReport
    dropped: Flags
    separation: Separation | None = None
    method: str = "MLE"
    penalised_ratio: float | None = None  # of a Firth fit, against its null model


def full_rank_fit(
    data: Observations, maxiter: int, start: Floats | None, tol: float = 1e-8
) -> tuple[Fit, Flags, float, Floats]:
    """The fit without redundant columns, which columns those are, and the loss and Hessian."""
    # Nearly redundant columns make the solver crawl, so they are looked for before it goes on.
    fit = Fit(data, min(maxiter, _PATIENCE), start, tol=tol)
    loss, hessian = fit.curvature(fit.params)
    factor, dropped = inverse_factor(hessian), idle_columns(fit)
    # Only a large variance inflation factor calls for a search.
    roots = np.sqrt(np.abs(hessian.diagonal()))[:, None]
    if factor is None or ((roots * factor) ** 2).sum(axis=1).max() > 1 / _SUSPECT:
        dropped = redundant_columns(fit)
    if (dropped != idle_columns(fit)).any() or maxiter > fit.report.n_iter == _PATIENCE:
        # From the start, as the check for separation goes by the length of the whole descent.
        fit = Fit(data.without(dropped), maxiter, tol=tol)
        loss, hessian = fit.curvature(fit.params)
    return fit, dropped, loss, hessian


def limit_factor(hessian: Floats, flat: Floats) -> Floats:
    """A factor of the covariance, for any combination that does not move along `flat`'s columns.

    The Hessian vanishes along those in the limit, so holding one coordinate for each of them
    changes no such variance. Rotating them away would mix the coordinates, and lose the curvature
    of those that have little.
    """
    free = np.ones(len(hessian), bool)
    if flat.size:
        free[scipy.linalg.qr(flat.T, mode="r", pivoting=True)[1][: flat.shape[1]]] = False
    kept = hessian[np.ix_(free, free)]
    found = inverse_factor(kept) if kept.size else kept
    # A finite coefficient can have no curvature to speak of, if other columns put all its rows at
    # probabilities of 0 and 1.
    if found is None or np.abs(found).max(initial=0) > LARGEST_ERROR:
        found = saturated_inverse_factor(kept)
    factor = np.zeros((len(hessian), len(found)))
    factor[free] = found
    return factor


def _saturated(data: Observations, params: Floats) -> Floats:
    """Parameters that classify every row, scaled up until each probability is at its limit."""
    logs = probabilities(data, params, _core.Prediction.log_probabilities)[data.repeats > 0]
    runner_up, best = np.partition(logs, -2, axis=1)[:, -2:].T
    return np.asarray(params * max(_LIMIT / (best - runner_up).min(), 1))


def maximise(data: Observations, maxiter: int, start: Floats | None, tol: float) -> Estimate:
    fit, dropped, loss, hessian = full_rank_fit(data, maxiter, start, tol)
    separation, flat = fit.separation(), np.zeros((len(hessian), 0))
    if separation is not None:
        flat = separation.directions[fit.coordinates().ravel()]
        flat = flat * (np.abs(flat) > 1e-7)
        loss = 0.0 if separation.complete else loss  # its limit
        if separation.complete and data.offsets is None:
            fit.params = _saturated(fit.data, fit.params)
    factor = fit.in_units(fit.refined(limit_factor(hessian, flat), hessian))
    undetermined = fit.in_units(flat)
    if (anchor := fit.scaling.anchor) is not None:
        own = undetermined[anchor :: data.columns]
        own *= np.abs(own * fit.scaling.anchor_value) > 1e-7
    return Estimate(
        fit.data, fit.params, factor, factor, undetermined, loss, fit.report, dropped, separation
    )


def null_loss(data: Observations, has_constant: bool) -> float:
    """With only the offsets, and a constant if the model has one."""
    if not has_constant:
        return -float(log_likelihoods(data, np.zeros((data.equations, data.columns))).sum())
    if data.offsets is not None:
        return Fit(data.with_columns(np.ones((data.rows, 1))), 1000).report.loss
    return float(-data.totals @ np.log(data.totals / data.totals.sum()))
