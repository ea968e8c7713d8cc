"""What a fit has to say: notes under its table, and warnings."""

from __future__ import annotations

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from fastlogit._exceptions import CollinearityWarning, SeparationWarning, listed, warn
from fastlogit._fit.report import warn_unconverged
from fastlogit._types import Flags
from fastlogit.inference.likelihood._maximum import Estimate

if TYPE_CHECKING:
    from fastlogit.inference.models._models import Model
    from fastlogit.inference.models._results import Results


def _described(result: Results, estimate: Estimate, model: Model) -> list[str]:
    data, notes, incomplete = estimate.data, model._own_notes(result, estimate), model._incomplete
    if incomplete:
        notes.append(f"{incomplete} rows with missing values were dropped.")
    if data.trials is not None and (empty := np.count_nonzero(data.trials == 0)):
        notes.append(f"{empty} rows without trials are not counted.")
    if data.frequencies is not None:
        notes.append("Weights count as frequencies.")
    if data.sampling is not None:
        notes.append(
            "With sampling weights, scaled to mean 1, the likelihoods are pseudo-likelihoods."
        )
    if data.has_bare_shares:
        errors = (
            "assume one trial in each observation"
            if result.cov_type == "nonrobust"
            else "are robust"
        )
        notes.append(f"The outcomes are shares without trials, and the errors {errors}.")
    if result._grouping is not None:
        notes.append(result._grouping.note())
    if result.use_t:
        notes.append(f"t has {result._df_inference:g} degrees of freedom.")
    if not (result._has_constant or model._absorbs_constant):
        notes.append("The model has no constant, so the null model has none either.")
    if result.method == "Firth":
        notes.append(
            "Tests and intervals are from the penalised likelihood. z is its ratio's signed root."
        )
    return notes


def _names(result: Results, flat: Flags) -> str:
    columns = flat.reshape(result._params.shape).any(axis=0)
    return listed(list(compress(result._names, np.ravel(columns))))


def _findings(result: Results, estimate: Estimate, model: Model) -> list[tuple[str, type[Warning]]]:
    findings: list[tuple[str, type[Warning]]] = []
    if result.dropped:
        message = (
            f"Dropped as collinear with {model._spanning} or earlier columns: "
            f"{listed(result.dropped)}."
        )
        findings.append((message, CollinearityWarning))
    if (separation := estimate.separation) is not None:
        by = f" by {listed(result.separating)}" if result.separating else ""
        message = (
            f"{'Complete' if separation.complete else 'Quasi-complete'} separation{by}: the "
            "likelihood has no maximum. There is no estimate or Wald p-value for "
            f"{_names(result, ~result._determined & result._estimated)}; any other coefficients "
            f"are at their limits. For finite estimates, use {model._remedy}."
        )
        findings.append((message, SeparationWarning))
    if (unsupported := result._determined & ~result._testable).any():
        unit = "row" if result._clusters is None else "cluster"
        message = (
            f"There is no robust standard error for {_names(result, unsupported)}. Each rests on "
            f"what a single {unit} decides, so no variation between {unit}s can measure it."
        )
        findings.append((message, UserWarning))
    if result._is_indefinite:
        message = (
            "The two-way covariance had negative eigenvalues, which were set to 0. That can only "
            "widen the errors. One way probably has too few clusters."
        )
        findings.append((message, UserWarning))
    return findings + [(message, UserWarning) for message in model._own_warnings(estimate)]


def announce(result: Results, estimate: Estimate, model: Model) -> None:
    """Each finding is both a warning and a note."""
    result._notes += _described(result, estimate, model)
    for message, category in _findings(result, estimate, model):
        result._notes.append(message)
        warn(message, category)
    warn_unconverged([estimate.report], "maxiter")
