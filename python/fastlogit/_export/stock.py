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

_NA = "\0pandas.NA"  # stands in for pandas.NA, which an encoder can match but not be fitted with
_NO_LEVEL = 2**53  # fills the gaps among numeric levels
_BEYOND = 3e38  # fills a gap so that a threshold finds it: past any entry, but within float32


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
        flags = make_pipeline(SimpleImputer(), Binarizer(threshold=_BEYOND / 2))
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
    name, steps = model.schema.inputs.name(at), []
    if factor.is_converted:
        raise ValueError(
            f"Column {name!r} holds intervals, dates or the like, which scikit-learn would not "
            "match with the model's levels. Make it text with astype(str), and fit again."
        )
    levels, slots = factor.spellings()
    is_text = levels.dtype.kind == "O" or not len(levels)
    if is_text and len({isinstance(level, str) for level in levels}) > 1:
        raise ValueError(
            f"Column {name!r} has both text and other levels, which scikit-learn cannot encode."
        )
    if not is_text:
        levels, slots = levels[order := np.argsort(levels)], slots[order]
        levels = levels.astype(float) if levels.dtype.kind == "b" else levels
    if is_text and (factor.has_missing or not len(levels)):
        levels = np.array([*levels, None, _NA, np.nan], object)
        slots = np.append(slots, [factor.missing_slot] * 3)
    elif factor.has_missing:
        if np.abs(levels).max() >= _NO_LEVEL:
            raise ValueError(
                f"Column {name!r} has gaps, and levels too large for a float. Make it text."
            )
        # ONNX has no NaN category. The mean of the example is this one.
        levels, slots = np.append(levels, float(_NO_LEVEL)), np.append(slots, factor.missing_slot)
        steps.append(SimpleImputer())
    refuses = factor.refuses_unseen and not factor.has_pool
    encoder = OneHotEncoder(categories=[levels], handle_unknown="error" if refuses else "ignore")
    unseen = by_slot[:, factor.unseen_slot]
    transformer = make_pipeline(*steps, encoder) if steps else encoder
    return _Step(
        f"factor{at}",
        transformer,
        [at],
        [levels[-1] if steps else levels[0]],
        by_slot[:, slots] - unseen[:, None],
        unseen,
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
    for name, own in columns.fit(example).named_transformers_.items():
        if name == "flags":
            own[0].statistics_[:] = _BEYOND  # a constant imputer would not take None for a gap
        elif isinstance(own, OneHotEncoder) and own.categories_[0].dtype == object:
            own.categories_ = [
                np.where(own.categories_[0] == np.array(_NA, object), pd.NA, own.categories_[0])
            ]
    coef = np.hstack([step.coef for step in steps]).astype(float)
    last = classifier(model, coef, model.intercept + sum(step.constant for step in steps), None)
    return Pipeline([("columns", columns), ("model", last)])
