from typing import Any

import numpy as np

from fastlogit._data.conversion import column_labels, is_from, is_sparse
from fastlogit._data.design import Design, Moments
from fastlogit._fit.settings import choice
from fastlogit._types import Flags


def as_table(data: Any) -> Any:
    """A series or a 1-d array as one column."""
    if is_from("pandas", data, "Series") or is_from("polars", data, "Series"):
        return data.to_frame()
    return (
        np.reshape(data, (-1, 1)) if not hasattr(data, "columns") and np.ndim(data) == 1 else data
    )


def constant_columns(design: Design) -> Flags:
    moments = Moments(*design.view.moments(None, 1))
    return moments.is_intercept & np.isfinite(moments.mean)


def _is_constant_number(column: Any) -> bool:
    try:
        return bool(constant_columns(Design(column))[0])
    except ValueError:  # text, dates or no rows
        return False


def _frame_columns(data: Any) -> list[Any]:
    positions = range(data.shape[1])
    if is_from("pandas", data, "DataFrame"):
        return [data.iloc[:, [at]] for at in positions]
    return [
        data[:, [at]] if is_from("polars", data, "DataFrame") else data.select([at])
        for at in positions
    ]


def with_ones(data: Any, position: int) -> Any:
    if is_from("pandas", data, "DataFrame"):
        data = data.copy()
        data.insert(position, "const", 1.0)
        return data
    if is_from("polars", data, "DataFrame"):
        import polars as pl

        return data.clone().insert_column(position, pl.Series("const", np.ones(len(data))))
    if is_from("pyarrow", data, "Table", "RecordBatch"):
        import pyarrow as pa

        return data.add_column(position, "const", pa.array(np.ones(len(data))))
    values = Design(data).values
    ones = np.ones((values.shape[0], 1), values.dtype)
    if is_sparse(values):
        import scipy.sparse as sp

        return sp.hstack([values[:, :position], type(values)(ones), values[:, position:]], "csr")
    return np.hstack([values[:, :position], ones, values[:, position:]])


def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
    """A copy of X with a column of ones, named "const" in a frame.

    Parameters
    ----------
    data : array, sparse matrix, series or data frame
        The columns. A frame may hold text too.
    prepend : bool, default=True
        Put it first, not last.
    has_constant : {"skip", "add", "raise"}, default="skip"
        What to do if a column of numbers is constant already. A single row always gets one.
    """
    choice("has_constant", has_constant, ("skip", "add", "raise"))
    data = as_table(data)
    if (labels := column_labels(data)) is None:
        design = Design(data)
        rows, constant = design.rows, constant_columns(design)
    else:
        rows, constant = (
            len(data),
            np.array([*map(_is_constant_number, _frame_columns(data))], bool),
        )
    if has_constant != "add" and rows > 1 and constant.any():
        if has_constant == "raise":
            raise ValueError(f"Column {constant.argmax()} is constant already.")
        return data
    if "const" in (labels or ()):
        if rows == 1:
            return data
        raise ValueError("A column is named 'const' already.")
    return with_ones(data, 0 if prepend else len(constant))
