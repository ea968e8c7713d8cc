"""From what the user holds to a `Frame` or a `Column`.

Each library's module is imported only once one of its objects has arrived.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit._exceptions import import_extra
from fastlogit._frames.arrays import ArrayColumn, ArrayFrame
from fastlogit._frames.base import Column, Frame, Kind
from fastlogit._frames.libraries import (
    as_array,
    column_labels,
    is_dask,
    is_from,
    is_pandas_series,
    is_records,
    is_sparse,
    require_in_memory,
)
from fastlogit._frames.lists import spread_lists
from fastlogit._frames.matrices import check_two_dimensions, sparse_values
from fastlogit._frames.records import Records
from fastlogit._frames.values import objects


def frame_of(X: Any) -> Frame | None:
    """The frame of a table that has labels, or None for anything else."""
    if type(X) is np.ndarray:
        return None
    if isinstance(X, Frame):
        return X
    if is_from("pandas", X, "DataFrame"):
        from fastlogit._frames.pandas import PandasFrame

        return PandasFrame(X)
    if is_from("polars", X, "DataFrame"):
        from fastlogit._frames.polars import PolarsFrame

        return PolarsFrame(X)
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        from fastlogit._frames.arrow import ArrowFrame

        return ArrowFrame(X)
    if is_records(X):
        return Records(X)
    if is_from("narwhals", X, "DataFrame"):
        return frame_of(X.to_native())
    if hasattr(type(X), "__array__") and not is_dask(X) and (labels := column_labels(X)):
        require_in_memory(X, "X")  # it is the frame of some other library
        pd = import_extra("pandas", "formula")
        return frame_of(pd.DataFrame(np.asarray(X), columns=labels).infer_objects())
    return None


def with_named_fields(X: Any, labels: list[Any]) -> Any:
    """Named tuples or series as dicts, if they have any of these labels. Else X itself."""
    first = X[0] if isinstance(X, list | tuple) and X else None
    if not (hasattr(first, "_asdict") or is_pandas_series(first)):
        return X
    rows = [row._asdict() if hasattr(row, "_asdict") else dict(row) for row in X]
    # `itertuples` calls a field by its place, as in _1, if its label is no identifier.
    if hasattr(first, "_fields") and len(rows[0]) == len(labels):
        pairs = zip(rows[0], labels, strict=True)
        if all(field == label or field.startswith("_") for field, label in pairs):
            return [dict(zip(labels, row, strict=True)) for row in X]
        if any(field.startswith("_") for field in rows[0]):
            return rows
    return rows if any(label in rows[0] for label in labels) else X


def as_frame(X: Any) -> Frame:
    """The frame of a table, or of a matrix without labels."""
    if (frame := frame_of(X)) is not None:
        return frame
    require_in_memory(X, "X")
    if is_sparse(X):
        return ArrayFrame(sparse_values(X)[0])
    matrix = X if np.ma.isMaskedArray(X) else as_array(X)
    if matrix.dtype.kind in "USf" and isinstance(X, list | tuple):
        matrix = np.array(X, dtype=object)  # or NumPy makes text of numbers, and rounds integers
    check_two_dimensions(matrix.shape, X)
    return ArrayFrame(matrix)


def features_of(X: Any) -> Any:
    """X as a fit reads it: a `Frame` without a stored index and with lists spread, or a matrix."""
    if isinstance(X, Frame) or (frame := frame_of(X)) is None:
        return X
    if isinstance(frame, Records):
        raise ValueError("Only predictions take dicts. Make a data frame of them.")
    frame = frame.without_index()
    return spread_lists(frame, [at for at, kind in frame.kinds.items() if kind is Kind.LISTS])


def library_column(values: Any, name: Any = None) -> Column | None:
    """The column of a pandas, polars or Arrow series, or None for anything else."""
    if type(values) is np.ndarray:
        return None
    if is_from("pandas", values, "Series", "Index", "Categorical") or is_from(
        "pandas.api.extensions", values, "ExtensionArray"
    ):
        import pandas as pd

        from fastlogit._frames.pandas import column_of_series

        values = values.to_flat_index() if isinstance(values, pd.MultiIndex) else values
        return column_of_series(values if hasattr(values, "iloc") else pd.Series(values), name)
    if is_from("polars", values, "Series"):
        from fastlogit._frames.polars import PolarsColumn

        return PolarsColumn(values, name)
    if is_from("pyarrow", values, "Array", "ChunkedArray"):
        from fastlogit._frames.arrow import ArrowColumn

        return ArrowColumn(values, name)
    return None


def column_of(values: Any, name: Any = None) -> Column:
    """The column of any values that have one dimension."""
    if (column := library_column(values, name)) is not None:
        return column
    if isinstance(values, list | tuple):
        return ArrayColumn(objects(values), name)
    return ArrayColumn(values if np.ma.isMaskedArray(values) else as_array(values), name)


def to_numpy(values: Any) -> Any:
    """An array of a series, a frame, a tensor or a list. Nulls become None or NaN."""
    if (column := library_column(values)) is not None:
        return column.to_numpy()
    if (frame := frame_of(values)) is not None and not isinstance(frame, Records):
        frame = frame.without_index()
        columns = [frame.column(at).to_numpy() for at in range(frame.width)]
        is_mixed = len({column.dtype for column in columns}) > 1
        return np.array(columns, object if is_mixed else None).reshape(-1, frame.rows).T
    array = as_array(values)
    return array.astype(object) if array.dtype.kind == "T" else array


def formula_frame(data: Any, needed: Collection[Any], is_training: bool) -> Frame:
    """The frame of a formula's data, which may also be a dict of columns, or a series for a row.

    New rows come with the keys that the fit `needed`. A dict is one row if it has a single value
    for each of those, or else for all.
    """
    require_in_memory(data, "The data")
    import_extra("pandas", "formula")
    from fastlogit._frames.dicts import DictFrame, is_one_value

    if is_pandas_series(data):
        data = [dict(data)]
    elif isinstance(data, Mapping):
        keys = [key for key in needed if key in data] or data
        data = [data] if all(is_one_value(data[key]) for key in keys) else data
    elif isinstance(data, list):
        data = [row._asdict() if hasattr(row, "_asdict") else row for row in data]
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        data = {label: [row.get(label) for row in data] for label in labels}
    # A model keeps its training table, and what the user later adds or replaces must stay out.
    if isinstance(data, Mapping):
        return DictFrame(data, column_of, copies=is_training)
    if is_from("pandas", data, "DataFrame"):
        data = data.copy(deep=False)
    elif is_from("polars", data, "DataFrame"):
        data = data.clone()
    if (frame := frame_of(data)) is None or isinstance(frame, Records):
        raise ValueError(
            f"A formula needs a data frame or a dict of columns, got a {type(data).__name__}."
        )
    return frame


def _pandas_row(X: Any) -> list[Any]:
    """pandas casts a row to one type, which may fail or turn a gap into True.

    float64 changes only integers past 2**53, which the callers leave to the general way. The safe
    way through objects is the slower, as it converts all of a column's categories.
    """
    with suppress(TypeError, ValueError):
        if (row := X.iloc[0]).dtype in (object, np.float64):
            return row.tolist()
    return X.to_numpy(object)[0].tolist()


def one_row(X: Any, labels: list[Any]) -> Sequence[Any] | None:
    """The values under these labels if X is a single row that has them all, and else None."""
    if type(X) is list and len(X) == 1:
        X = X[0]
    if type(X) is not dict:
        if is_from("pandas", X, "DataFrame") and len(X) == 1:
            given, values = X.columns.tolist(), _pandas_row(X)
        elif is_from("polars", X, "DataFrame") and len(X) == 1:
            given, values = X.columns, X.row(0)
        else:
            return None
        if given == labels:
            return values
        if len(X := dict(zip(given, values, strict=True))) < len(given):
            return None
    try:
        return [X[label] for label in labels]
    except KeyError:
        return None
