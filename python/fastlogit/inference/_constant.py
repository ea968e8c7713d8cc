from typing import Any

import numpy as np

from .._conversion import is_from, is_sparse
from .._design import Design
from .._settings import choice


def as_table(data: Any) -> Any:
    """A series or a 1-d array as one column."""
    if is_from("pandas", data, "Series") or is_from("polars", data, "Series"):
        return data.to_frame()
    return (
        np.reshape(data, (-1, 1)) if not hasattr(data, "columns") and np.ndim(data) == 1 else data
    )


def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
    """A copy of X with a column of ones, named "const" in a frame.

    Parameters
    ----------
    data : array, sparse matrix, series or data frame
        The columns.
    prepend : bool, default=True
        Put it first, not last.
    has_constant : {"skip", "add", "raise"}, default="skip"
        What to do if a column is constant already. A single row always gets one.
    """
    choice("has_constant", has_constant, ("skip", "add", "raise"))
    data = as_table(data)
    design = Design(data)
    mean, _, lowest, highest = design.view.moments(None, 1)[1]
    constant = (lowest == highest) & (lowest != 0) & np.isfinite(mean)
    if has_constant != "add" and design.rows > 1 and constant.any():
        if has_constant == "raise":
            raise ValueError(f"Column {constant.argmax()} is constant already.")
        return data
    position = 0 if prepend else design.columns
    if design.labels is not None and "const" in design.labels:
        if design.rows == 1:
            return data
        raise ValueError("A column is named 'const' already.")
    if is_from("pandas", data, "DataFrame"):
        data = data.copy()
        data.insert(position, "const", 1.0)
        return data
    ones = np.ones((design.rows, 1), design.values.dtype)
    if is_from("polars", data, "DataFrame"):
        import polars as pl

        return data.clone().insert_column(position, pl.Series("const", ones[:, 0]))
    parts = [ones, design.values] if prepend else [design.values, ones]
    if is_sparse(data):
        import scipy.sparse as sp

        return sp.hstack([type(design.values)(part) for part in parts], format="csr")
    return np.hstack(parts)
