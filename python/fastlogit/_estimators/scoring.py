"""Scores of a path's models on a validation fold, and the choice among them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer

from fastlogit import _core
from fastlogit._data.design import Design
from fastlogit._estimators.logistic import LogisticRegression
from fastlogit._estimators.metrics import prepare_scoring
from fastlogit._estimators.prediction import link
from fastlogit._exceptions import listed, warn
from fastlogit._fit.settings import Settings
from fastlogit._fit.solution import Solution
from fastlogit._fit.training import EstimatorData
from fastlogit._types import Floats, Integers

# Computed here: they are the usual choices, and scikit-learn's checks cost more than the fits.
_OWN_SCORES = ("neg_log_loss", "neg_brier_score", "accuracy")
# scikit-learn's log loss holds probabilities above this.
_LOWEST_LOG = np.log(np.finfo(float).eps)
_SCORES_AT_ONCE = 1 << 23


def _model(
    data: EstimatorData,
    settings: Settings,
    C: float,
    l1_ratio: float,
    coef: Floats,
    intercept: Floats,
    reads_table: bool = False,
) -> LogisticRegression:
    model = LogisticRegression(
        C=C, l1_ratio=l1_ratio, fit_intercept=settings.fit_intercept, n_jobs=settings.threads
    )
    model.__dict__.update(
        classes_=data.classes,
        coef_=coef,
        intercept_=intercept,
        n_features_in_=coef.shape[1],
        _one_vs_rest=settings.one_vs_rest,
    )
    if reads_table:
        model._publish(data.features, data.moments)
    return model


def takes_weights(scoring: Any) -> bool:
    parameters = signature(getattr(scorer := get_scorer(scoring), "_score_func", scorer)).parameters
    return "sample_weight" in parameters or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


def _linear_scores(
    data: EstimatorData, rows: Integers, path: Solution, threads: int
) -> Iterator[Floats]:
    """Scores of shape (models, rows, outputs), for as many models at once as one read can serve."""
    step = max(_SCORES_AT_ONCE // (len(rows) * data.outputs), 1)
    for first in range(0, len(path.coef), step):
        coef, intercept = path.coef[first : first + step], path.intercept[first : first + step]
        scores = np.empty((len(coef), len(rows), data.outputs))
        for place, block in data.design.blocks(rows):
            found = Design(block).predict(
                coef.reshape(-1, data.columns),
                intercept.ravel(),
                None,
                _core.Prediction.scores,
                threads,
            )
            scores[:, place] = found.reshape(len(found), -1, data.outputs).swapaxes(0, 1)
        if data.offsets is not None:
            scores += data.offsets[:, rows].T
        yield scores


def _own_score(
    name: str, scores: Floats, codes: Integers, weights: Floats | None, settings: Settings
) -> Floats:
    models, rows, outputs = scores.shape
    if name == "accuracy":
        by_row = (scores[..., 0] > 0 if outputs == 1 else scores.argmax(axis=2)) == codes
    else:
        flat = Design(scores.reshape(-1, outputs))
        logs = link(
            flat,
            np.eye(outputs),
            np.zeros(outputs),
            None,
            _core.Prediction.log_probabilities,
            settings.one_vs_rest,
            settings.threads,
        ).reshape(models, rows, -1)
        if name == "neg_log_loss":
            by_row = np.maximum(
                logs.reshape(models, -1).take(np.arange(rows) * logs.shape[2] + codes, axis=1),
                _LOWEST_LOG,
            )
        else:
            errors = np.exp(logs) - (codes[:, None] == np.arange(logs.shape[2]))
            by_row = -(errors**2).sum(axis=2) / (2 if outputs == 1 else 1)
    return np.asarray(
        by_row.mean(axis=1) if weights is None else (by_row * weights).sum(axis=1) / weights.sum()
    )


def _scored_models(
    scoring: Any,
    data: EstimatorData,
    settings: Settings,
    rows: Integers,
    path: Solution,
    Cs: Floats,
    l1_ratio: float,
) -> Iterator[tuple[LogisticRegression, Any]]:
    """For each C, the model and the X that a scorer is given."""
    if callable(scoring) and data.offsets is None:
        X = data.whole.values[rows] if data.frame is None else data.frame.take(rows)
        for C, coef, intercept in zip(Cs.tolist(), path.coef, path.intercept, strict=True):
            coef = data.features.widen(coef, settings.resting)
            yield _model(data, settings, C, l1_ratio, coef, intercept, data.table is not None), X
        return
    # These scorers see only predictions, so a model that passes the scores through stands in.
    stand_in = _model(data, settings, 1, l1_ratio, np.eye(data.outputs), np.zeros(data.outputs))
    scores = (one for batch in _linear_scores(data, rows, path, settings.threads) for one in batch)
    for stand_in.C, own in zip(Cs.tolist(), scores, strict=True):
        yield stand_in, own


def informative_rows(fold: EstimatorData, rows: Integers) -> Integers:
    """The validation rows that can tell one C from another.

    A class that the training rows lack is missed at every C, and would swamp the standard error of
    the folds' scores. Nor does a class that is the only one say anything of C.
    """
    if (learnt := np.count_nonzero(fold.totals)) == len(fold.totals):
        return rows
    return rows[fold.totals[fold.codes[rows]] > 0] if learnt > 1 else rows[:0]


def score_path(
    scoring: Any,
    params: dict[str, Any],
    data: EstimatorData,
    settings: Settings,
    rows: Integers,
    path: Solution,
    Cs: Floats,
    l1_ratio: float,
) -> Floats:
    """Each model's score on these rows, or NaN where it is undefined. `params` cover all rows."""
    params = {
        name: np.asarray(value)[rows] if np.shape(value)[:1] == (data.rows,) else value
        for name, value in params.items()
    }
    weights = params.get("sample_weight")
    if not len(rows) or (weights is not None and not weights.any()):
        return np.full(len(path.coef), np.nan)
    if scoring in _OWN_SCORES:
        batches = _linear_scores(data, rows, path, settings.threads)
        return np.concatenate(
            [_own_score(scoring, s, data.codes[rows], weights, settings) for s in batches]
        )

    y = data.classes[data.codes[rows]]
    scorer, y, classes = prepare_scoring(scoring, params, y, data.classes)
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        try:
            for model, X in _scored_models(scoring, data, settings, rows, path, Cs, l1_ratio):
                model.classes_ = classes
                found.append(scorer(model, X, y, **params))
        except ValueError:
            if len(np.unique(data.codes[rows])) == len(data.classes):
                raise
            return np.full(len(path.coef), np.nan)
    return np.array(found, dtype=float)


def mean_scores(scores: Floats) -> Floats:
    """The best l1_ratio's mean over the usable folds, for each C."""
    usable = scores[~np.isnan(scores).all(axis=(1, 2))]
    means = usable.mean(axis=0) if len(usable) else scores[0]
    return np.where(np.isnan(means), -np.inf, means).max(axis=0)


def usable_folds(scores: Floats) -> Integers:
    """The folds with any score. `scores` is of shape (folds, l1_ratios, Cs)."""
    undefined = np.isnan(scores).all(axis=(1, 2))
    if undefined.all():
        raise ValueError(
            "The score is undefined on every validation fold. Use fewer folds, or another scoring."
        )
    if undefined.any():
        warn(
            "The score is undefined on validation fold "
            f"{listed(np.flatnonzero(undefined).tolist())}, as when a class is missing. C is "
            f"chosen on the other {(~undefined).sum()} folds."
        )
    return np.flatnonzero(~undefined)


def choose(scores: Floats, Cs: Floats, selection: str) -> tuple[int, int]:
    """The positions of the chosen l1_ratio and C. Ties go to the first C, then the first ratio."""
    means = np.nan_to_num(scores.mean(axis=0), nan=-np.inf)
    point, ratio = np.unravel_index(means.T.argmax(), means.T.shape)
    if selection == "1se" and len(scores) > 1:
        error = scores[:, ratio, point].std(ddof=1) / np.sqrt(len(scores))
        near = np.flatnonzero(means[ratio] >= means[ratio, point] - np.nan_to_num(error))
        point = near[Cs[near].argmin()]
    return int(ratio), int(point)
