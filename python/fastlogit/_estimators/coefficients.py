"""A model's coefficients as users and scikit-learn's feature selectors see them."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

import numpy as np

from fastlogit._data.labels import output_classes
from fastlogit._data.table.schema import Schema
from fastlogit._exceptions import import_extra
from fastlogit._types import Array, Floats

_SELECTORS = "sklearn.feature_selection."


def _module(frame: FrameType | None) -> str:
    return frame.f_globals.get("__name__", "") if frame else ""


def refuse_elimination(schema: Schema, caller: FrameType | None) -> None:
    """RFE asks through its own helper, and perhaps through the user's getter."""
    for _ in range(3 if schema.factors else 0):
        if _module(caller) == f"{_SELECTORS}_rfe":
            raise ValueError(
                "RFE drops columns of a plain array, after which categorical_features would "
                "mean other ones. Use SelectFromModel, which picks whole columns."
            )
        caller = caller and caller.f_back


class Coefficients:
    """`coef_`, which a table's model hides from scikit-learn's feature selectors.

    They take its entries for the columns of X, and offer no way to say otherwise. Without it, they
    turn to `feature_importances_`, which has an entry for each column.
    """

    def __get__(self, model: Any, owner: Any = None) -> Any:
        if model is None or "coef_" not in model.__dict__:
            raise AttributeError("The model has no coef_ until it is fitted.")
        if model._schema is not None and _module(caller := sys._getframe(1)).startswith(_SELECTORS):
            refuse_elimination(model._schema, caller)
            raise AttributeError(
                "This model's coef_ has an entry for each level and flag, not for each column. "
                "Select by its feature_importances_."
            )
        return model.__dict__["coef_"]

    def __set__(self, model: Any, value: Any) -> None:
        model.__dict__["coef_"] = value

    def __delete__(self, model: Any) -> None:
        del model.__dict__["coef_"]


def importances(schema: Schema, coef: Floats) -> Floats:
    """Each input column's largest coefficient in size, summed over the classes."""
    refuse_elimination(schema, sys._getframe(2))
    largest = np.zeros(schema.width)
    np.maximum.at(largest, schema.owners(), np.abs(coef).sum(axis=0))
    return largest


def table(schema: Schema, coef: Floats, classes: Array) -> Any:
    pd = import_extra("pandas", "formula")
    variables, counts = schema.variables(), schema.counts()
    terms = pd.DataFrame(
        {
            "variable": [variables[owner] for owner in schema.owners().tolist()],
            "level": pd.Series(schema.levels(), dtype=object),
            "rows": counts.astype(int) if (counts == counts.round()).all() else counts,
        }
    ).set_axis(schema.names)
    whole = pd.concat([terms] * len(coef))
    if len(coef) > 1:
        whole.insert(0, "class", np.repeat(output_classes(classes), schema.size))
    with np.errstate(over="ignore"):
        return whole.assign(coefficient=coef.ravel(), odds_ratio=np.exp(coef.ravel(), dtype=float))
