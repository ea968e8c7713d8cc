"""Scores of a path's models on a validation fold, and the choice among them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer

from ._classifier import link
from ._design import LOG_PROBABILITIES, SCORES, Design
from ._exceptions import listed, warn
from ._fitting import Solution
from ._logistic import LogisticRegression
from ._settings import Settings
from ._training import InMemory
from ._types import Floats, Integers

# Computed here: they are the usual choices, and scikit-learn's checks cost more than the fits.
_OWN_SCORES = ("neg_log_loss", "neg_brier_score", "accuracy")
# scikit-learn's log loss holds probabilities above this.
_LOWEST_LOG = np.log(np.finfo(float).eps)
_SCORES_AT_ONCE = 1 << 23


def _model(
    data: InMemory, settings: Settings, coef: Floats, intercept: Floats
) -> LogisticRegression:
    model = LogisticRegression(n_jobs=settings.threads)
    model._publish(
        None,
        classes_=data.classes,
        coef_=coef,
        intercept_=intercept,
        _one_vs_rest=settings.one_vs_rest,
    )
    return model


def _linear_scores(
    data: InMemory, rows: Integers, path: Solution, threads: int
) -> Iterator[Floats]:
    """Scores of shape (models, rows, outputs), for as many models at once as one read can serve."""
    step = max(_SCORES_AT_ONCE // (len(rows) * data.outputs), 1)
    for first in range(0, len(path.coef), step):
        coef, intercept = path.coef[first : first + step], path.intercept[first : first + step]
        scores = np.empty((len(coef), len(rows), data.outputs))
        for place, block in data.design.blocks(rows):
            found = Design(block).predict(
                coef.reshape(-1, data.columns), intercept.ravel(), None, SCORES, threads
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
            LOG_PROBABILITIES,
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


def score_path(
    scoring: Any,
    params: dict[str, Any],
    data: InMemory,
    settings: Settings,
    rows: Integers,
    path: Solution,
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

    scorer, y = get_scorer(scoring), data.classes[data.codes[rows]]
    if callable(scoring) and data.offsets is None:
        X = data.design.values[rows]
        models = (
            _model(data, settings, *model) for model in zip(path.coef, path.intercept, strict=True)
        )
        return np.array([scorer(model, X, y, **params) for model in models], dtype=float)

    # These scorers see only predictions, so a model that passes the scores through stands in.
    stand_in = _model(data, settings, np.eye(data.outputs), np.zeros(data.outputs))
    if isinstance(scoring, str) and data.outputs == 1:
        stand_in.classes_, y = (
            np.arange(2),
            data.codes[rows],
        )  # the second class is the positive one
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        try:
            batches = _linear_scores(data, rows, path, settings.threads)
            return np.array(
                [scorer(stand_in, s, y, **params) for batch in batches for s in batch], dtype=float
            )
        except ValueError:
            if len(np.unique(data.codes[rows])) == len(data.classes):
                raise
            return np.full(len(path.coef), np.nan)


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
