from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from .._labels import check_length
from ._labelled import row_index
from ._models import Logit, MNLogit, Model

M = TypeVar("M", bound=Model)


def _response(terms: Any, table: Any, context: Mapping[str, Any]) -> Any:
    """A column as it is, so that its labels survive; otherwise what the expression gives."""
    from ._encoding import materialise, pd

    name = " + ".join(factor.expr for term in terms for factor in term.factors)
    if name in table:
        return table[name]
    matrix = materialise(terms, table, context)
    levels = [
        state["categories"]
        for _, state in matrix.model_spec.encoder_state.values()
        if "categories" in state
    ]
    if not levels:
        return matrix.iloc[:, 0].rename(name) if matrix.shape[1] == 1 else pd.DataFrame(matrix)
    return pd.Series(
        pd.Categorical.from_codes(matrix.to_numpy().argmax(axis=1), levels[0]),
        matrix.index,
        name=name,
    )


def _per_row(name: str, given: Any, data: Any) -> Any:
    if isinstance(given, str):
        if given not in data:
            raise ValueError(f"{name} names {given!r}, which is not a column of the data.")
        given = data[given]
    if np.ndim(given) == 0:
        return np.full(len(data), given, dtype=float)
    check_length(name, len(given), len(data))
    if (index := row_index(given)) is None:
        return np.asarray(given, dtype=float)
    if not index.equals(data.index):
        raise ValueError(f"The indices of {name} and the data are not aligned.")
    return given.to_numpy(float, na_value=np.nan)


def _from_formula(model_class: type[M], formula: str, data: Any, beside: dict[str, Any]) -> M:
    from ._encoding import (
        as_frame,
        caller_names,
        describe,
        formulaic,
        materialise,
        pd,
        used_columns,
    )

    data, context = as_frame(data), caller_names()
    try:
        parsed = formulaic.Formula(
            formula, _context={"__formulaic_variables_available__": list(data.columns)}
        )
    except formulaic.errors.FormulaicError as fault:
        raise ValueError(f"Cannot read the formula: {fault}") from fault
    if not all(
        isinstance(getattr(parsed, side, None), formulaic.SimpleFormula) for side in ("lhs", "rhs")
    ):
        raise ValueError(f"The formula must have the form 'y ~ x + ...', got {formula!r}.")

    per_row = {
        name: _per_row(name, given, data) for name, given in beside.items() if given is not None
    }
    table = data[used_columns([*parsed.lhs, *parsed.rhs], data)].reset_index(drop=True)
    complete = table.notna().all(axis=1).to_numpy().copy()
    for values in per_row.values():
        complete &= ~np.isnan(values).reshape(len(data), -1).any(axis=1)
    if not complete.any():
        raise ValueError("No row is left once those with missing values are dropped.")
    table = table[complete]
    for name in table.select_dtypes("category"):
        table = table.assign(**{name: table[name].cat.remove_unused_categories()})

    y, X = _response(parsed.lhs, table, context), materialise(parsed.rhs, table, context)
    encoding = describe(X.model_spec)
    rows = X.index.intersection(y.index)  # a function such as log may have made more NaNs
    complete = np.isin(np.arange(len(data)), rows)
    y, X = (part.loc[rows].set_axis(data.index[complete]) for part in (y, pd.DataFrame(X)))
    model = model_class(y, X, **{name: values[complete] for name, values in per_row.items()})
    model.encoding, model.context, model.source, model.complete = encoding, context, data, complete
    model.offset_column = beside["offset"] if isinstance(beside["offset"], str) else None
    return model


def logit(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
) -> Logit:
    """A `Logit` model from a formula such as "y ~ x + C(g) + np.log(z)".

    The formula adds the constant, and is run as Python code. Rows with missing values are dropped.
    The other arguments are those of `Logit`, and each may name a column of `data`.

    Parameters
    ----------
    formula : str
        In formulaic's syntax. "successes + failures ~ x" gives counts.
    data : pandas or polars frame, or dict
        The columns that it names.
    """
    beside = {
        "offset": offset,
        "freq_weights": freq_weights,
        "sampling_weights": sampling_weights,
        "trials": trials,
    }
    return _from_formula(Logit, formula, data, beside)


def mnlogit(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
) -> MNLogit:
    """An `MNLogit` model from a formula, as `logit` makes a `Logit`."""
    beside = {"offset": offset, "freq_weights": freq_weights, "sampling_weights": sampling_weights}
    return _from_formula(MNLogit, formula, data, beside)
