"""A frame's columns of fixed-length lists, which stand for a column of numbers for each place."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastlogit._data.conversion import as_array, is_from
from fastlogit._data.records import element_names
from fastlogit._types import Array


def _uneven(name: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} of X holds lists, which must all be numbers and of one length, with no "
        "list missing."
    )


def _from_arrow(column: Any, name: Any) -> Array:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(column).unique().to_pylist()
    if len(lengths) != 1 or not lengths[0]:
        raise _uneven(name)
    return np.asarray(pc.list_flatten(column)).reshape(-1, lengths[0])


def _from_polars(column: Any, name: Any) -> Array:
    lists = column.arr if is_from("polars", column.dtype, "Array") else column.list
    lengths = lists.len().unique().to_list()
    if len(lengths) != 1 or not lengths[0]:
        raise _uneven(name)
    return column.explode().to_numpy().reshape(len(column), -1)


def _from_objects(column: Any, name: Any) -> Array:
    try:
        found = np.stack([as_array(one) for one in column])
        return found.astype(float) if found.dtype == object else found  # None is a missing number
    except (TypeError, ValueError):
        raise _uneven(name) from None


def _is_arrow_list(dtype: Any) -> bool:
    return "list" in str(dtype).partition("<")[0]


def _holds_lists(objects: Array) -> bool:
    present = (
        one for one in objects if one is not None and not (type(one) is float and one != one)
    )
    first = next(present, None)
    return isinstance(first, list) or getattr(first, "ndim", 0) == 1


def _lists(X: Any) -> dict[int, tuple[Any, Array]]:
    """By position, each such column's name and numbers."""
    if is_from("polars", X, "DataFrame"):
        nested = (
            at for at, dtype in enumerate(X.dtypes) if is_from("polars", dtype, "Array", "List")
        )
        return {at: (X.columns[at], _from_polars(X[:, at], X.columns[at])) for at in nested}
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        fields = ((at, one.name) for at, one in enumerate(X.schema) if _is_arrow_list(one.type))
        return {at: (name, _from_arrow(X[at], name)) for at, name in fields}
    found = {}
    for at, dtype in enumerate(X.dtypes) if is_from("pandas", X, "DataFrame") and len(X) else ():
        if dtype.kind != "O":
            continue
        if _is_arrow_list(getattr(dtype, "pyarrow_dtype", "")):
            found[at] = (
                X.columns[at],
                _from_arrow(X.iloc[:, at].array.__arrow_array__(), X.columns[at]),
            )
        elif isinstance(dtype, np.dtype) and _holds_lists(X.iloc[:, at].to_numpy()):
            found[at] = X.columns[at], _from_objects(X.iloc[:, at], X.columns[at])
    return found


def spread_lists(X: Any) -> Any:
    """A frame of the same kind, with "name[0]", "name[1]" and so on in place of each."""
    for at, (name, values) in sorted(_lists(X).items(), reverse=True):
        if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.size:
            raise _uneven(name)
        names = element_names(name, values.shape[1])
        if is_from("pandas", X, "DataFrame"):
            import pandas as pd

            own = pd.DataFrame(values, X.index, names, copy=False)
            X = pd.concat([X.iloc[:, :at], own, X.iloc[:, at + 1 :]], axis=1)
        elif is_from("polars", X, "DataFrame"):
            before = X.get_columns()
            X = type(X)([*before[:at], *type(X)(values, names, orient="row"), *before[at + 1 :]])
        else:
            columns = [*X.columns[:at], *np.ascontiguousarray(values.T), *X.columns[at + 1 :]]
            names = [*X.column_names[:at], *names, *X.column_names[at + 1 :]]
            X = type(X).from_arrays(columns, names, metadata=X.schema.metadata)
    return X
