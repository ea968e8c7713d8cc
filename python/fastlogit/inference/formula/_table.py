"""Rule 1: types are settled once, on the way in.

A settled column holds float64, 64-bit integers, booleans, text as objects, categories or dates.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit._data.conversion import is_from, pandas_categoricals, require_in_memory
from fastlogit._exceptions import import_extra, listed

pd = import_extra("pandas", "formula")

# What pandas infers of a column of objects, and what that makes it.
_INFERRED = {
    "integer": "Int64",
    "boolean": "boolean",
    "floating": float,
    "mixed-integer-float": float,
    "decimal": float,
    "empty": float,
}


def _from_polars(column: Any) -> Any:
    if is_from("polars", column.dtype, "Enum"):
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, list(column.dtype.categories), ordered=True)
    if column.dtype.is_integer() and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return column.to_numpy()


def _from_arrow(table: Any) -> Any:
    import pyarrow as pa

    # Only pandas and an ordered dictionary declare an order. Any other is that of the rows.
    declared = pandas_categoricals(table)
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not pa.types.is_dictionary(column.type):
            columns[name] = pd.arrays.ArrowExtensionArray(column)
        elif name in declared or column.type.ordered:
            columns[name] = column.to_pandas().array
        else:
            columns[name] = pd.arrays.ArrowExtensionArray(column.cast(column.type.value_type))
    return pd.DataFrame(columns)


def as_frame(data: Any) -> Any:
    """A pandas frame of any table, or of one row."""
    require_in_memory(data, "The data")
    if is_from("polars", data, "DataFrame"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data})
    if is_from("pyarrow", data, "Table", "RecordBatch"):
        return _from_arrow(data)
    if isinstance(data, pd.Series) or (
        isinstance(data, Mapping) and all(np.ndim(v) == 0 for v in data.values())
    ):
        data = [dict(data)]
    if not isinstance(data, pd.DataFrame | Mapping | list):
        raise ValueError(
            f"A formula needs a data frame or a dict of columns, got a {type(data).__name__}."
        )
    return data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)


def column_of(table: Any, name: str) -> Any:
    if isinstance(column := table[name], pd.DataFrame):
        raise ValueError(f"{column.shape[1]} columns of the data are named {name!r}.")
    return column


def _from_objects(column: Any, name: str) -> Any:
    present = column.notna()
    column = column.astype(object).where(present, np.nan)
    inferred = pd.api.types.infer_dtype(column[present])
    if inferred in ("mixed", "mixed-integer"):
        is_text = column[present].map(lambda value: isinstance(value, str))
        if is_text.any():
            examples = [column[present][is_text == flag].iloc[0] for flag in (False, True)]
            raise ValueError(
                f"{name!r} holds both text and other values, such as {listed(examples)}. Convert "
                "it with pd.to_numeric or astype(str)."
            )
        inferred = "floating"
    try:
        return column.astype(_INFERRED.get(inferred, object))
    except OverflowError:
        return column.astype(float)
    except TypeError:
        raise ValueError(f"{name!r} holds values that are neither numbers nor text.") from None


def settle(column: Any, name: str) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return settle(column.sparse.to_dense(), name)
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind in "mM":
        return column
    if dtype.kind == "c":
        raise ValueError(f"{name!r} holds complex numbers.")
    if dtype.kind not in "biuf":
        column = _from_objects(column, name)
    kind = column.dtype.kind
    if kind == "f":
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, copy=False)
    if kind == "b":
        return column.astype("boolean" if column.hasnans else bool)
    if kind in "iu":
        huge = kind == "u" and column.dtype.itemsize == 8
        nullable = "UInt64" if huge else "Int64"
        return column.astype(nullable if column.hasnans else nullable.lower())
    return column


def as_floats(values: Any) -> Any:
    """For arithmetic, in which integers of any width could wrap around."""
    if isinstance(values, pd.DataFrame):
        whole = [name for name, dtype in values.dtypes.items() if dtype.kind in "iu"]
        return values.astype(dict.fromkeys(whole, float))
    return values.astype(float) if values.dtype.kind in "iu" else values


def describe_type(column: Any) -> Any:
    """In plain values, for `conform`."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.categories.tolist(), bool(column.dtype.ordered)
    return {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}.get(column.dtype.kind)


def as_levels(column: Any, levels: list[Any], name: str, ordered: bool = False) -> Any:
    """A categorical of these levels, which are matched by value and never by code."""
    codes, found = pd.factorize(column)
    known, found = {level: code for code, level in enumerate(levels)}, found.tolist()
    if unseen := [value for value in found if value not in known]:
        raise ValueError(
            f"Column {name!r} has level {listed(unseen)}, which the fit did not see. It knows "
            f"{listed(levels)}."
        )
    codes = np.array([*(known[value] for value in found), -1])[codes]
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered), column.index)


def conform(column: Any, fitted_type: Any, name: str) -> Any:
    """A column of new rows, in the type that it had in the fit."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = settle(column, name)
    if fitted_type is None:
        return column
    if not isinstance(fitted_type, str):
        return as_levels(column, fitted_type[0], name, fitted_type[1])
    if column.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {name!r} held {fitted_type}s in the fit, and now has "
            f"{column.dropna().iloc[0]!r}."
        )
    if fitted_type == "boolean":
        return settle(as_levels(column, [False, True], name).astype("boolean"), name)
    if fitted_type == "integer" and column.dtype.kind in "iu":
        return column
    column = column.astype(float)
    whole = (
        fitted_type == "integer" and (column.dropna() % 1 == 0).all() and column.abs().max() < 1e18
    )
    return settle(column.astype("Int64"), name) if whole else column
