"""From a formula's terms to columns, through formulaic, with the encoding kept as plain values."""

from __future__ import annotations

import sys
import warnings
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any

import numpy as np

from .._conversion import is_from
from .._exceptions import import_extra, listed
from .._types import Flags, Floats

formulaic = import_extra("formulaic", "formula")
pd = import_extra("pandas", "formula")


def caller_names() -> Mapping[str, Any]:
    """What the user's own code can see, so that a formula may call its functions."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastlogit."):
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def as_frame(data: Any) -> Any:
    if is_from("polars", data, "DataFrame"):
        return pd.DataFrame(
            {
                column.name: pd.Categorical(column.to_list(), list(column.dtype.categories))
                if is_from("polars", column.dtype, "Enum")
                else column.to_numpy()
                for column in data
            }
        )
    if isinstance(data, pd.Series) or (
        isinstance(data, Mapping) and all(np.ndim(v) == 0 for v in data.values())
    ):
        data = [dict(data)]
    if not isinstance(data, pd.DataFrame | Mapping | list):
        raise ValueError(
            f"A formula needs a data frame or a dict of columns, got a {type(data).__name__}."
        )
    return data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)


def used_columns(terms: Any, table: Any) -> list[Any]:
    """The table's columns that the terms read."""
    names = set()
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            code = formulaic.utils.code.sanitize_variable_names(factor.expr, {}, aliases)
            compiled = compile(code, "<formula>", "eval")
            names |= {aliases.get(name, name) for name in compiled.co_names}
            names |= set(compiled.co_consts) if "Q" in compiled.co_names else set()
        else:
            names.add(factor.expr)
    return [column for column in table.columns if column in names]


def materialise(spec: Any, table: Any, context: Mapping[str, Any]) -> Any:
    """The model matrix, with rows numbered by their position, less those that hold a NaN."""
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            return spec.get_model_matrix(table, context=context, output="pandas")
    except formulaic.errors.FormulaicError as fault:
        raise ValueError(f"The formula does not fit the data: {fault}") from fault


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if key != "contrasts"}
    if isinstance(value, list | tuple | pd.Index):
        return [_plain(item) for item in value]
    return np.asarray(value) if isinstance(value, np.ndarray | pd.Series) else value


def describe(spec: Any) -> dict[str, Any]:
    """What it takes to encode new rows the same way."""
    return {
        "terms": [[(f.expr, f.eval_method.value) for f in term.factors] for term in spec.formula],
        "transforms": _plain(spec.transform_state),
        "encoders": {
            name: (kind.value, _plain(state)) for name, (kind, state) in spec.encoder_state.items()
        },
        "columns": list(spec.column_names),
    }


def _rebuild(encoding: dict[str, Any]) -> Any:
    types = formulaic.parser.types
    terms = [
        types.Term([types.Factor(expr, eval_method=how) for expr, how in term])
        for term in encoding["terms"]
    ]
    return formulaic.ModelSpec(
        formula=formulaic.SimpleFormula(terms, _ordering="none"),
        transform_state=_plain(encoding["transforms"]),
        encoder_state={
            name: (types.Factor.Kind(kind), _plain(state))
            for name, (kind, state) in encoding["encoders"].items()
        },
    )


def predictors(encoding: dict[str, Any], table: Any) -> list[Any]:
    return used_columns(_rebuild(encoding).formula, table)


def _refuse_unseen(encoding: dict[str, Any], spec: Any, table: Any, fault: Exception) -> ValueError:
    for term in spec.formula:
        for factor in term.factors:
            levels = encoding["encoders"].get(factor.expr, (None, {}))[1].get("categories")
            columns = used_columns([formulaic.parser.types.Term([factor])], table)
            if levels is None or len(columns) != 1:
                continue
            if unseen := [
                value for value in table[columns[0]].unique().tolist() if value not in levels
            ]:
                return ValueError(
                    f"Column {columns[0]!r} has level {listed(unseen)}, which the fit did not "
                    f"see. It knows {listed(levels)}."
                )
    return ValueError(str(fault))


def encode_new(
    encoding: dict[str, Any], table: Any, context: Mapping[str, Any]
) -> tuple[Floats, Flags]:
    """The columns for new rows, and which rows are complete. The others hold zeros."""
    spec = _rebuild(encoding)
    known = table[used_columns(spec.formula, table)].reset_index(drop=True).dropna()
    values, complete = np.zeros((len(table), len(encoding["columns"]))), np.zeros(len(table), bool)
    if not len(known):
        return values, complete
    with warnings.catch_warnings():
        warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
        try:
            matrix = materialise(spec, known, ChainMap(context, caller_names()))  # type: ignore[arg-type]
        except formulaic.errors.DataMismatchWarning as fault:
            raise _refuse_unseen(encoding, spec, known, fault) from None
    if list(matrix.columns) != encoding["columns"]:
        raise ValueError(
            "The new rows give other columns than the fit had. Do their columns have the same "
            "types?"
        )
    values[matrix.index], complete[matrix.index] = matrix.to_numpy(float), True
    return values, complete
