"""Which labels a metric sees, and what it is told about them, in a search and in `score` alike."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, signature
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastlogit._data.labels import encode, positions_in
from fastlogit._types import Array

Metric = Callable[..., Any]

# These mean nothing on rows of one class, and only say so if they are not told of the others.
_NEED_TWO_CLASSES = ("roc_auc_score", "d2_log_loss_score", "d2_brier_score")


class Scoring(NamedTuple):
    scorer: Any
    y: Array
    classes: Array  # which the scored model must have as its `classes_`


def readable(y: Array, own: Array) -> tuple[Array, Array]:
    """True labels and a model's own, as their ranks if scikit-learn's metrics refuse their type.

    Those take only numbers and text. Decimals, intervals and dates are objects.
    """
    if own.dtype.kind in "biuf" or isinstance(own[0], str):
        return y, own
    both = np.concatenate([y, own], dtype=None if y.dtype.kind == own.dtype.kind else object)
    codes = encode(both)[1]
    return codes[: len(y)], codes[len(y) :]


def _ranks(y: Array, classes: Array) -> tuple[Array, Array]:
    try:
        return positions_in(classes, y), np.arange(len(classes))
    except ValueError:
        # Some metrics count an unknown label as a miss, and the others must name it as it is.
        return readable(y, classes)


def _reads_values(metric: Metric, given: Mapping[str, Any], classes: Array) -> bool:
    """Whether ranks in place of the labels could change the metric's answer."""
    module = getattr(metric, "__module__", None) or ""
    # A wrapper may have copied the name and the module of a metric, and so identity must decide.
    original = getattr(sys.modules.get(module), getattr(metric, "__name__", ""), None)
    if original is not metric or not module.startswith("sklearn.metrics."):
        return True
    if module == "sklearn.metrics._regression":
        return len(classes) > 2 or isinstance(classes[0], Number)  # "no" and "yes" are 1 apart
    return any(given.get(name) is not None for name in ("labels", "pos_label"))


def _open_options(metric: Metric) -> dict[str, Parameter]:
    """The parameters after the labels and predictions, less those that a partial has set."""
    parameters = list(signature(metric).parameters.values())[2:]
    return {one.name: one for one in parameters if one.name not in getattr(metric, "keywords", ())}


def _positive(metric: Metric, classes: Array) -> int | None:
    """The position of the positive class as scikit-learn's search has it, if it is ours to say."""
    parameters = _open_options(metric)
    if len(classes) != 2 or (own := parameters.get("pos_label")) is None:
        return None
    if own.default not in (1, None, own.empty):
        return None
    # A metric without `labels` keeps its default of 1 there, if that is a class at all.
    keeps_default = own.default == 1 and "labels" not in parameters
    return 0 if keeps_default and classes.tolist()[0] == 1 else 1


def _needs_classes(scorer: Any, y: Array) -> bool:
    """Columns of scores need their classes. Among predictions, an absent class would score 0."""
    own = _open_options(metric := scorer._score_func).get("labels")
    if own is None or not (own.default is None or own.default is own.empty):
        return False
    if getattr(metric, "__name__", None) in _NEED_TWO_CLASSES:
        return bool((y != y[0]).any())
    return own.default is own.empty or scorer._response_method != "predict"


def _is_mean_over_classes(scorer: Any) -> bool:
    """Other metrics pass over a class that has no rows, but these would be undefined."""
    name = getattr(scorer._score_func, "__name__", None)
    is_one_vs_rest = name == "roc_auc_score" and scorer._kwargs.get("multi_class") == "ovr"
    return is_one_vs_rest or name == "average_precision_score"


def _over_classes_with_rows(
    metric: Metric, classes: Array, y: Array, scores: Array, **options: Any
) -> Any:
    is_of_class = y[:, None] == classes
    weights = options.get("sample_weight")
    has_rows = (is_of_class if weights is None else is_of_class[np.asarray(weights) > 0]).any(
        axis=0
    )
    # The metric itself refuses an unknown label, and a class that has no other to be compared with.
    if has_rows.all() or has_rows.sum() < 2 or not is_of_class.any(axis=1).all():
        return metric(y, scores, **options)
    if {**getattr(metric, "keywords", {}), **options}.get("average") in ("micro", "samples"):
        has_rows[:] = True  # these means are not over the columns, and so none is undefined
    return metric(is_of_class[:, has_rows], scores[:, has_rows], **options)


def prepare_scoring(scoring: Any, params: Mapping[str, Any], y: Array, classes: Array) -> Scoring:
    """A name means the same as its scorer. `params` are the arguments that it will be called with.

    The score is that of the true labels. But scikit-learn's metrics refuse many types of label and
    are slow on text, so they get ranks wherever that cannot change it.
    """
    from sklearn.metrics import get_scorer

    scorer = get_scorer(scoring)
    if (metric := getattr(scorer, "_score_func", None)) is None:
        return Scoring(scorer, y, classes)
    positive, told = _positive(metric, classes), {}
    if not _reads_values(metric, {**scorer._kwargs, **params}, classes):
        y, classes = _ranks(y, classes)
    if positive is not None:
        told["pos_label"] = classes[positive]
    if _needs_classes(scorer, y):
        told["labels"] = classes
    scorer = copy.copy(scorer)
    scorer._kwargs = {name: told[name] for name in told if name not in params} | scorer._kwargs
    if len(classes) > 2 and _is_mean_over_classes(scorer):
        scorer._score_func = partial(_over_classes_with_rows, metric, classes)
    return Scoring(scorer, y, classes)
