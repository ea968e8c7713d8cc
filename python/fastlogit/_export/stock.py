"""A model as scikit-learn's own estimators, made only of steps that skl2onnx can convert."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, LabelBinarizer
from sklearn.utils import check_array

from fastlogit._data.design import feature_names
from fastlogit._exceptions import import_extra
from fastlogit._export.linear_model import LinearModel
from fastlogit._export.stock_functions import by_label, keep_output, prepare_input, prepare_refits
from fastlogit._export.stock_levels import LevelEncoder
from fastlogit._frames.names import is_positional
from fastlogit._types import Array, Floats

_EXAMPLE_ROWS = 8  # enough for the folds of a TargetEncoder, and their mean is exact
_FLAGS = "flags"
_FILLS = {"gaps_as_one": 1, "gaps_as_zero": 0}


def classifier(model: LinearModel, coef: Floats, intercept: Floats, names: Array | None) -> Any:
    shared: dict[str, Any] = {"n_features_in_": coef.shape[1]}
    if names is not None:
        shared["feature_names_in_"] = names

    def stock(rows: slice, classes: Array) -> Any:
        own = LogisticRegression()
        vars(own).update(shared, coef_=coef[rows].copy(), intercept_=intercept[rows].copy())
        own.classes_, own.n_iter_ = classes.copy(), np.zeros(1, np.int32)
        return own

    if not model.one_vs_rest or len(coef) == 1:
        return stock(slice(None), model.classes)
    whole = OneVsRestClassifier(LogisticRegression())
    vars(whole).update(shared, classes_=model.classes.copy())
    whole.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(model.classes)
    whole.estimators_ = [stock(slice(row, row + 1), np.arange(2)) for row in range(len(coef))]
    return whole


class _Step(NamedTuple):
    name: str
    transformer: Any
    positions: list[int]  # of its input columns
    example: list[float]  # a row of them, from which it learns what the model has
    coef: Floats  # of its output columns


def _numbers(model: LinearModel) -> Iterator[_Step]:
    schema = model.schema
    if not (own := [at for at in range(schema.width) if at not in schema.factors]):
        return
    coef = model.coef[:, schema.starts[own]]
    if schema.means is None:
        yield _Step("numbers", "passthrough", own, [0.0] * len(own), coef)
        return
    yield _Step("numbers", SimpleImputer(), own, schema.means[own].tolist(), coef)
    # MissingIndicator has no converter. But a gap is the one value that passes a threshold when
    # gaps are filled with 1, and not when they are filled with 0.
    if flagged := schema.flagged.tolist():
        passes = [
            (name, make_pipeline(SimpleImputer(), Binarizer(threshold=0.5))) for name in _FILLS
        ]
        own_coef = model.coef[:, schema.starts[-1] :]
        coef = np.hstack([(2 * fill - 1) * own_coef for fill in _FILLS.values()])
        yield _Step(_FLAGS, FeatureUnion(passes), flagged, schema.means[flagged].tolist(), coef)


def _for_refits(columns: Any, factors: Collection[str]) -> Iterator[tuple[str, Any, list[Any]]]:
    """The transformers from which a fitted ColumnTransformer starts if it is fitted again.

    Predictions and skl2onnx read only the fitted ones, in which a fit would overwrite what was set
    by hand. So a factor's steps are frozen, and the flags of gaps come from their usual step.
    """
    for name, transformer, keys in columns.transformers:
        if name in factors:
            transformer = FrozenEstimator(columns.named_transformers_[name])
        elif name == _FLAGS:
            # An imputer's `add_indicator` would be shorter, but skl2onnx drops it in silence.
            as_floats = FunctionTransformer(
                check_array,
                kw_args={"dtype": float, "ensure_all_finite": "allow-nan"},
                feature_names_out="one-to-one",
            )
            transformer = make_pipeline(as_floats, MissingIndicator(features="all"))
        yield name, transformer, keys


def has_other_labels(model: LinearModel) -> bool:
    """Whether its columns have labels, such as years, that are neither names nor positions."""
    labels = model.schema.labels
    return not is_positional(labels) and feature_names(labels) is None


def pipeline(model: LinearModel, refuses_unlisted: bool) -> Any:
    schema, pd = model.schema, import_extra("pandas", "formula")
    steps, encoders = list(_numbers(model)), {}
    for at, factor in schema.factors.items():
        encoder = LevelEncoder(factor, schema.inputs.name(at), refuses_unlisted)
        encoders[name := f"factor{at}"] = encoder
        coef = model.by_slot(at, model.coef)[:, encoder.slots]
        steps.append(_Step(name, encoder.steps(), [at], [encoder.example], coef))
    names = feature_names(schema.labels)
    keys = list(range(schema.width)) if names is None else names.tolist()
    row = {at: one for step in steps for at, one in zip(step.positions, step.example, strict=True)}
    example = pd.DataFrame([[row[at] for at in range(schema.width)]] * _EXAMPLE_ROWS, columns=keys)
    columns = ColumnTransformer(
        [(step.name, step.transformer, [keys[at] for at in step.positions]) for step in steps]
    )
    # A sparse OneHotEncoder refuses to work where transformers are set to give frames.
    columns.set_output(transform="default")
    # With routing on, the TargetEncoder of scikit-learn 1.9 fails unless it is given groups.
    with config_context(enable_metadata_routing=False):
        columns.fit(example, np.zeros(_EXAMPLE_ROWS))
    for name, fitted in columns.named_transformers_.items():
        if name in encoders:
            encoders[name].fill(fitted)
            keep_output(fitted)  # Every clone shares these steps, as they are frozen.
        elif name == _FLAGS:
            for own, passes in fitted.transformer_list:
                passes[0].statistics_[:] = _FILLS[own]  # a constant imputer takes None for no gap
    columns.set_params(transformers=list(_for_refits(columns, encoders)))
    if schema.labels is not None and has_other_labels(model):
        in_order = by_label(schema.labels)
        prepare_input(columns, in_order)
        prepare_refits(columns, in_order)
    coef = np.hstack([step.coef for step in steps]).astype(float)
    last = classifier(model, coef, model.intercept.astype(float), None)
    return Pipeline([("columns", columns), ("model", last)])
