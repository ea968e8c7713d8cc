"""A model as scikit-learn's own estimators, made only of steps that skl2onnx can convert."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, LabelBinarizer, OneHotEncoder

from fastlogit._data.design import feature_names
from fastlogit._exceptions import import_extra
from fastlogit._export.linear_model import LinearModel
from fastlogit._types import Array, Floats

_BEYOND = 3e38  # any entry, but within float32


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
    example: list[Any]  # a row of them, from which it learns what the model has
    coef: Floats  # of its output columns
    constant: Any = 0


def _numbers(model: LinearModel) -> Iterator[_Step]:
    schema = model.schema
    if not (own := [at for at in range(schema.width) if at not in schema.factors]):
        return
    coef = model.coef[:, schema.starts[own]]
    if schema.means is None:
        yield _Step("numbers", "passthrough", own, [0.0] * len(own), coef)
        return
    yield _Step("numbers", SimpleImputer(), own, schema.means[own].tolist(), coef)
    if flagged := schema.flagged.tolist():
        # MissingIndicator has no converter.
        flags = make_pipeline(
            SimpleImputer(strategy="constant", fill_value=_BEYOND), Binarizer(threshold=_BEYOND / 2)
        )
        yield _Step(
            "flags",
            flags,
            flagged,
            schema.means[flagged].tolist(),
            model.coef[:, schema.starts[-1] :],
        )


def _factor(model: LinearModel, at: int) -> _Step:
    """An unseen level gives zeros, so its effect goes into the intercept."""
    factor, by_slot = model.schema.factors[at], model.by_slot(at, model.coef)
    if factor.is_converted:
        raise ValueError(
            f"Column {model.schema.inputs.name(at)!r} holds intervals, dates or the like, which "
            "scikit-learn would not match with the model's levels. Make it text with astype(str), "
            "and fit again."
        )
    levels, slots = factor.levels, list(range(len(factor.levels)))
    is_text, steps = levels.dtype.kind == "O" or not len(levels), []
    if not is_text:
        levels = np.sort(
            levels.astype(float) if factor.has_missing or levels.dtype.kind == "b" else levels
        )
        slots = np.argsort(factor.levels).tolist()
    if factor.has_missing and is_text:
        levels, slots = np.array([*levels, None, np.nan], object), slots + [factor.missing_slot] * 2
    elif factor.has_missing:
        # ONNX has no NaN category, and takes numeric ones as integers.
        levels, slots = np.append(levels, 2.0**62), [*slots, factor.missing_slot]
        steps.append(SimpleImputer(strategy="constant", fill_value=levels[-1]))
    elif not len(levels):
        levels, slots = np.array([None], object), [factor.missing_slot]
    refuses = factor.refuses_unseen and not factor.has_pool
    encoder = OneHotEncoder(categories=[levels], handle_unknown="error" if refuses else "ignore")
    unseen = by_slot[:, factor.unseen_slot]
    transformer = make_pipeline(*steps, encoder) if steps else encoder
    return _Step(
        f"factor{at}", transformer, [at], [levels[0]], by_slot[:, slots] - unseen[:, None], unseen
    )


def pipeline(model: LinearModel) -> Any:
    schema, pd = model.schema, import_extra("pandas", "formula")
    steps = [*_numbers(model), *(_factor(model, at) for at in schema.factors)]
    names = feature_names(schema.labels)
    keys = list(range(schema.width)) if names is None else names.tolist()
    row = {at: one for step in steps for at, one in zip(step.positions, step.example, strict=True)}
    example = pd.DataFrame([[row[at] for at in range(schema.width)]], columns=keys)
    columns = ColumnTransformer(
        [(step.name, step.transformer, [keys[at] for at in step.positions]) for step in steps]
    )
    coef = np.hstack([step.coef for step in steps]).astype(float)
    last = classifier(model, coef, model.intercept + sum(step.constant for step in steps), None)
    return Pipeline([("columns", columns.fit(example)), ("model", last)])
