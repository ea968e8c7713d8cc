"""From X as users hold it to arrays that the core reads in place."""

import os
import sys
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.records import Records
from fastlogit._types import Array

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# As pandas infers them.
NUMBERS_IN_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")

# By library and class, the method that gives a frame.
_LAZY = {
    ("polars", "LazyFrame"): "collect()",
    ("narwhals", "LazyFrame"): "collect().to_native()",
    ("duckdb", "DuckDBPyRelation"): "df()",
    ("ibis", "Table"): "to_pandas()",
    ("pyspark", "DataFrame"): "toPandas()",
    ("pyarrow", "RecordBatchReader"): "read_all()",
    **{
        ("pyarrow", name): "to_table()"
        for name in ("FileSystemDataset", "InMemoryDataset", "Scanner")
    },
}
_HOST_DEVICES = (1, 3, 11)  # DLPack's numbers for main memory, plain or pinned


def is_from(library: str, data: object, *classes: str) -> bool:
    """Whether it is of one of a library's classes, without importing the library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in classes))


def dense(matrix: Any) -> Array:
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def is_sparse(data: object) -> bool:
    return is_from("scipy.sparse", data, "sparray", "spmatrix")


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


def _is_tensor(data: object) -> bool:
    """Arrow's arrays speak DLPack too, but only without nulls."""
    return (
        hasattr(type(data), "__dlpack__")
        and not isinstance(data, np.ndarray)
        and not is_from("pyarrow", data, "Array")
    )


def _is_off_the_cpu(data: Any) -> bool:
    if is_from("torch", data, "Tensor"):
        return bool(data.device.type != "cpu")
    if _is_tensor(data):
        return data.__dlpack_device__()[0] not in _HOST_DEVICES
    return type(data).__module__.startswith("cudf")


def as_array(data: Any) -> Array:
    """A tensor is read in place. bfloat16, which NumPy lacks, becomes float32."""
    if is_from("torch", data, "Tensor"):
        if "sparse" in str(data.layout):
            raise ValueError("A sparse tensor is not supported. Pass a SciPy sparse matrix.")
        data = data.detach().resolve_neg()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    if _is_tensor(data) and "bfloat16" not in str(getattr(data, "dtype", "")):
        return np.from_dlpack(data)
    found = np.asarray(data)
    return (
        found.astype(np.float32)
        if found.dtype.kind == "V" and found.dtype.name == "bfloat16"
        else found
    )


def require_in_memory(data: object, name: str) -> None:
    """Refuses paths, lazy frames and data on other devices, each with what to do."""
    if name in ("X", "The data") and isinstance(data, str | os.PathLike):
        raise ValueError(
            f"{name} is a path or other text. Read the file first, as with pandas.read_parquet or "
            "read_csv. For one that is too large, use fit_chunks."
        )
    kind = type(data)
    if method := _LAZY.get((kind.__module__.partition(".")[0].lstrip("_"), kind.__name__)):
        raise ValueError(f"{name} is a lazy frame or query. Call {method} on it first.")
    if _is_off_the_cpu(data):
        raise ValueError(
            f"{name} is on a GPU or another device, and fastlogit runs on the CPU. Move it first: "
            "tensor.cpu() in PyTorch, array.get() in CuPy, or frame.to_pandas() in cuDF."
        )
    # Dask may give the rows of X and y in different orders, if each is computed on its own.
    if is_dask(data):
        raise ValueError(
            f"{name} is a Dask collection. Only LogisticRegression.fit, predictions and score take "
            "those, and only if X is one. Compute X and y together, as one frame."
        )


def column_labels(X: Any) -> list[Any] | None:
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return list(X.column_names)
    if (labels := getattr(X, "columns", None)) is None:
        return None
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def has_nulls(values: Any) -> bool:
    """NumPy would read the nulls of Arrow's dictionary columns as values."""
    if is_from("pyarrow", values, "Table", "RecordBatch"):
        return any(map(has_nulls, values.columns))
    if not is_from("pyarrow", values, "Array", "ChunkedArray"):
        return False
    if hasattr(values.type, "index_type"):
        values = values.cast(values.type.value_type)
    return bool(values.null_count)


def readable(X: Array) -> bool:
    return X.dtype in _FLOATS and X.ndim == 2 and X.itemsize in X.strides and X.flags.aligned


def not_numeric(column: object, kind: object) -> ValueError:
    return ValueError(
        f"Column {column!r} of X is not numeric ({kind}). An estimator's fit takes text and "
        "categories from a data frame, or in categorical_features. In a pipeline, "
        "set_output(transform='pandas') keeps the frame. For inference, use a formula."
    )


def _too_large(objects: Array, names: Iterable[Any]) -> ValueError:
    """Python's integers have no limit, so one can overflow as it becomes a float."""
    fault = "X has a number that is too large for a float."
    for name, column in zip(names, objects.T, strict=True):
        if any(isinstance(one, int) and abs(one) > sys.float_info.max for one in column):
            return ValueError(f"Column {name!r} of {fault}")
    return ValueError(fault)


def _from_pandas(frame: Any) -> Any:
    import pandas as pd

    dtypes = list(frame.dtypes)
    for position, dtype in enumerate(dtypes):
        if dtype.kind in "biuf" or dtype.type is Decimal:
            continue
        kind = pd.api.types.infer_dtype(frame.iloc[:, position]) if dtype == "object" else dtype
        if kind not in NUMBERS_IN_OBJECTS:
            raise not_numeric(frame.columns[position], kind)
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return frame.sparse.to_coo()
    wanted = np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64
    if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in dtypes):
        return frame.to_numpy(wanted)
    try:
        return frame.astype("Float64").to_numpy(wanted, na_value=np.nan)
    except OverflowError:
        raise _too_large(frame.to_numpy(object), frame.columns) from None


def is_polars_number(dtype: Any) -> bool:
    return dtype.is_numeric() or is_from("polars", dtype, "Boolean", "Null")


def is_arrow_number(dtype: Any) -> bool:
    from pyarrow import types

    tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_null
    return any(test(dtype) for test in tests)


def pandas_categoricals(table: Any) -> set[str]:
    """The columns of an Arrow table whose dictionaries have the order that pandas gave them."""
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    return {one["field_name"] for one in described if one["pandas_type"] == "categorical"}


def _from_polars(frame: Any) -> Array:
    import polars as pl

    for name, dtype in frame.schema.items():
        if not is_polars_number(dtype):
            raise not_numeric(name, dtype)
    single = all(dtype == pl.Float32 for dtype in frame.dtypes)
    return np.asarray((frame if single else frame.cast(pl.Float64)).to_numpy())


def _from_arrow(table: Any) -> Array:
    from pyarrow import float32, float64

    single = all(field.type == float32() for field in table.schema)
    values = np.empty(table.shape, np.float32 if single else np.float64, order="F")
    for position, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if not is_arrow_number(field.type):
            raise not_numeric(field.name, field.type)
        column = column if single else column.cast(float64(), safe=False)
        found = column.to_numpy(zero_copy_only=False)
        if table.num_columns == 1:
            return found[:, None]
        values[:, position] = found
    return values


def _from_records(records: Records) -> Array:
    for name, column in zip(records.columns, records.values.T, strict=True):
        for kind, value in {type(one): one for one in column}.items():
            if not issubclass(kind, Real | Decimal | np.bool_):
                raise ValueError(
                    f"Column {name!r} of X held numbers in the fit, and now has {value!r}."
                )
    try:
        return records.values.astype(float)
    except OverflowError:
        raise _too_large(records.values, records.columns) from None


def from_frame(X: Any) -> Any:
    """The numbers of a data frame. Anything else is returned as it is."""
    if is_from("pandas", X, "DataFrame"):
        return _from_pandas(X)
    if is_from("polars", X, "DataFrame"):
        return _from_polars(X)
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return _from_arrow(X)
    return _from_records(X) if isinstance(X, Records) else X


def check_two_dimensions(shape: tuple[int, ...], given: object = None) -> None:
    """The advice suits X as it was `given`."""
    if len(shape) == 2:
        return
    if shape == (0,):
        raise ValueError("X is empty: it has no rows, while a minimum of 1 is required.")
    if is_from("pandas", given, "Series"):
        advice = "X.to_frame() for a single feature, or X.to_dict() to predict a single sample"
    elif is_from("polars", given, "Series"):
        advice = "X.to_frame() for a single feature"
    else:
        advice = "X.reshape(-1, 1) for a single feature, or X.reshape(1, -1) for a single sample"
    raise ValueError(
        f"Expected 2D array for X, got {len(shape)}D array of shape {shape}. Reshape your data "
        f"with {advice}."
    )


def check_not_empty(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise ValueError(f"X is empty: 0 {what} (shape={shape}) while a minimum of 1 is required.")


def _refuse_text(values: Array, first: int) -> None:
    for position, column in enumerate(values.T, first):
        for entry in column.tolist():
            if isinstance(entry, str | bytes) and (values.dtype == object or not _is_number(entry)):
                raise not_numeric(position, f"it holds {entry!r}")
    if values.dtype != object:
        raise not_numeric(first, "it holds text")


def _is_number(text: str | bytes) -> bool:
    """NumPy turns a whole list into text for the sake of one column, which is the one to name."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def dense_values(X: Any, first: int = 0) -> tuple[Array, bool]:
    """An array that the core can read, and whether the caller's was float32.

    Errors count its columns from `first`.
    """
    values = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else as_array(X)
    check_two_dimensions(values.shape, X)
    kind, size = values.dtype.kind, values.dtype.itemsize
    single = kind == "f" and size == 4
    if kind == "c":
        raise ValueError("Complex data not supported in X.")
    if kind in "OUST":
        _refuse_text(values, first)
    elif kind not in "biuf":
        raise not_numeric(first, values.dtype)
    if readable(values):
        return values, single
    try:
        # float32 holds booleans and small integers exactly, in half the memory.
        return np.array(values, np.float32 if single or size <= 2 else np.float64), single
    except OverflowError:
        raise _too_large(values, range(first, first + values.shape[1])) from None


def sparse_view(X: Any) -> _core.DesignMatrix | None:
    """The core's view of a CSR or CSC matrix, or None if its entries must be tidied first."""
    values = np.require(X.data, X.data.dtype if X.data.dtype in _FLOATS else np.float64, ["C", "A"])
    index_type = np.int32 if X.indices.dtype == X.indptr.dtype == np.int32 else np.int64
    indices, starts = (np.require(array, index_type, ["C", "A"]) for array in (X.indices, X.indptr))
    return _core.sparse(
        values, indices, starts, rows=X.shape[0], columns=X.shape[1], by_row=X.format == "csr"
    )


def shifted_entries(X: Any, shift: Array | None) -> Any:
    """A sparse matrix less `shift`. A shifted column has no zeros in any row that counts."""
    if shift is None:
        return X
    X = X.tocsr()
    return type(X)((X.data - shift[X.indices], X.indices, X.indptr), X.shape)


def sparse_values(X: Any) -> tuple[Any, _core.DesignMatrix]:
    """A CSR or CSC matrix without duplicates, and the core's view of it."""
    import scipy.sparse as sp

    check_two_dimensions(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported in X.")
    # SciPy's conversions trust the indices, so they are checked first.
    if X.format == "coo":
        X = sp.coo_array((X.data, (X.row, X.col)), X.shape)
    elif X.format == "bsr":
        X = X.copy()
        X.check_format(full_check=True)
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    view = sparse_view(X)
    if view is None:
        X = type(X)((X.data, X.indices, X.indptr), X.shape, copy=True)
        X.sum_duplicates()
        view = sparse_view(X)
        assert view is not None
    return X, view
