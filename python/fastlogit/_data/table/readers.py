"""The columns of each kind of table. Codes and floats are read in place where it has them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit._data import conversion
from fastlogit._data.blocks import as_codes
from fastlogit._data.conversion import is_from
from fastlogit._data.labels import is_missing
from fastlogit._data.records import Records
from fastlogit._data.table.levels import MOST_LEVELS, Coded, became_text, plain
from fastlogit._types import Array

# A few long columns are worth reading one by one, so that none is copied.
_LONG_COLUMN, _FEW_COLUMNS = 1 << 18, 16


class Kind(Enum):
    """Of a column that is not plain numbers."""

    SPARSE = auto()
    TEXT = auto()
    CATEGORICAL = auto()
    DATE = auto()
    OTHER = auto()


class Reader:
    """An array or a sparse matrix. Subclasses read frames."""

    def __init__(self, X: Any) -> None:
        self.X, self.labels = X, conversion.column_labels(X)
        self.rows, self.width = X.shape
        self.kinds = self._kinds()

    def name(self, position: int) -> Any:
        return position if self.labels is None else self.labels[position]

    def _kinds(self) -> dict[int, Kind]:
        return {}

    def _columns(self, first: int, end: int) -> Any:
        return self.X[:, first:end]

    def numbers(self, first: int, end: int) -> Any:
        found = conversion.from_frame(self._columns(first, end))
        if conversion.is_sparse(found):
            return conversion.sparse_values(conversion.sparse_values(found)[0].tocsr())[0]
        return conversion.dense_values(found, first)[0]

    def _coded(self, position: int) -> tuple[Array, Any, bool]:
        column = self.X[:, position : position + 1]
        column = (column.toarray() if conversion.is_sparse(column) else column)[:, 0]
        absent = np.ma.getmaskarray(column)
        column = np.ma.getdata(column)
        if column.dtype.kind == "O":
            places: dict[Any, int] = {}
            codes = [
                -1 if gap or is_missing(one) else places.setdefault(one, len(places))
                for one, gap in zip(column, absent, strict=True)
            ]
            return np.array(codes, np.int32), list(places), False
        absent = absent | (column != column)
        found = np.full(self.rows, -1, np.int32)
        values, found[~absent] = np.unique(column[~absent], return_inverse=True)
        return found, values, False

    def coded(self, position: int) -> Coded:
        name = self.name(position)
        try:
            codes, values, declared = self._coded(position)
        except (TypeError, NotImplementedError) as fault:
            raise ValueError(f"Column {name!r} of X cannot be a factor: {fault}") from None
        if len(values) > MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} of X has {len(values)} levels, and the limit is {MOST_LEVELS}."
            )
        return Coded(as_codes(codes), found := plain(values), declared, became_text(values, found))


class _Records(Reader):
    def __init__(self, records: Records) -> None:
        super().__init__(records.values)
        self.labels = records.columns

    def _columns(self, first: int, end: int) -> Any:
        assert self.labels is not None
        return Records(self.labels[first:end], self.X[:, first:end])


class _Pandas(Reader):
    def _kinds(self) -> dict[int, Kind]:
        import pandas as pd

        kinds = {}
        for position, dtype in enumerate(self.X.dtypes):
            if isinstance(dtype, pd.SparseDtype) and dtype.kind != "O" and dtype.fill_value == 0:
                kinds[position] = Kind.SPARSE
            elif isinstance(dtype, pd.CategoricalDtype):
                kinds[position] = Kind.CATEGORICAL
            elif isinstance(dtype, pd.ArrowDtype):
                kinds |= _arrow_kinds({position: dtype.pyarrow_dtype})
            elif isinstance(dtype, pd.StringDtype):
                kinds[position] = Kind.TEXT
            elif dtype.kind not in "biuf":
                held = pd.api.types.infer_dtype(self._column(position))
                if held in ("string", "bytes"):
                    kinds[position] = Kind.TEXT
                elif held.startswith(("date", "time", "period")):
                    kinds[position] = Kind.DATE
                elif held not in conversion.NUMBERS_IN_OBJECTS:
                    kinds[position] = Kind.OTHER
        return kinds

    def _columns(self, first: int, end: int) -> Any:
        return self.X.iloc[:, first:end]

    def _column(self, position: int) -> Any:
        by_name = self.X.columns.is_unique and type(self.name(position)) is str  # which is faster
        return self.X[self.name(position)] if by_name else self.X.iloc[:, position]

    def _coded(self, position: int) -> tuple[Array, Any, bool]:
        import pandas as pd

        column = self._column(position).array
        if isinstance(column, pd.Categorical):
            return column.codes, column.categories, True
        if isinstance(column, pd.arrays.ArrowExtensionArray):
            return _arrow_coded(column.__arrow_array__(), False)
        codes, values = pd.factorize(self._column(position))
        return codes, values, False


class _Polars(Reader):
    def _kinds(self) -> dict[int, Kind]:
        import polars as pl

        kinds = {}
        for position, dtype in enumerate(self.X.dtypes):
            if dtype in (pl.Categorical, pl.Enum):
                kinds[position] = Kind.CATEGORICAL
            elif dtype in (pl.String, pl.Binary):
                kinds[position] = Kind.TEXT
            elif not conversion.is_polars_number(dtype):
                kinds[position] = Kind.DATE if dtype.is_temporal() else Kind.OTHER
        return kinds

    def _coded(self, position: int) -> tuple[Array, Any, bool]:
        import polars as pl

        def codes_of(column: Any) -> Array:
            codes = column.to_physical()
            return (codes.cast(pl.Int32).fill_null(-1) if codes.null_count() else codes).to_numpy()

        column = self.X.to_series(position)
        if column.dtype == pl.Enum:
            return codes_of(column), column.dtype.categories.to_numpy(), True
        if column.dtype.is_nested() or column.dtype == pl.Object:
            raise TypeError(f"it holds {column.dtype}")
        if column.dtype == pl.Null:
            return np.full(self.rows, -1, np.int8), [], False
        column = column.fill_nan(None) if column.dtype.is_float() else column
        distinct = column.unique().drop_nulls()
        if column.dtype == pl.Categorical:
            # Its dictionary is shared with other columns, so only its own values are looked at.
            own = codes_of(distinct)
            places = np.full(int(own.max(initial=0)) + 2, -1, np.int32)
            places[own] = np.arange(len(own))
            return places[codes_of(column)], distinct.cast(pl.String).to_numpy(), False
        if column.dtype == pl.String:
            return codes_of(column.cast(pl.Enum(distinct))), distinct.to_numpy(), False
        return codes_of(column.rank("dense").cast(pl.Int32) - 1), distinct.sort().to_list(), False


def _arrow_kinds(types: dict[int, Any]) -> dict[int, Kind]:
    import pyarrow as pa

    def kind(own: Any) -> Kind:
        if pa.types.is_dictionary(own):
            return Kind.CATEGORICAL
        if str(own).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
            return Kind.TEXT
        return Kind.DATE if pa.types.is_temporal(own) else Kind.OTHER

    return {at: kind(own) for at, own in types.items() if not conversion.is_arrow_number(own)}


def _arrow_coded(column: Any, declared: bool) -> tuple[Array, Any, bool]:
    import pyarrow as pa

    def whole(column: Any) -> Any:
        if not isinstance(column, pa.ChunkedArray):
            return column
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    if pa.types.is_dictionary(column.type):
        column, declared = whole(column), declared or column.type.ordered
        dictionary = column.dictionary
        # Arrow allows nulls and repeats in a dictionary.
        if dictionary.null_count or len(dictionary.unique()) < len(dictionary):
            return _arrow_coded(column.dictionary_decode(), False)
    else:
        if pa.types.is_floating(column.type):
            column = pa.array(column.to_numpy(zero_copy_only=False), from_pandas=True)
        column, declared = whole(column.dictionary_encode()), False
    codes = column.indices
    codes = codes.cast(pa.int32()).fill_null(-1) if codes.null_count else codes
    is_time = pa.types.is_temporal(column.dictionary.type)
    values = column.dictionary.to_pylist() if is_time else column.dictionary.to_numpy(False)
    return codes.to_numpy(), values, declared


class _Arrow(Reader):
    def _kinds(self) -> dict[int, Kind]:
        return _arrow_kinds(dict(enumerate(self.X.schema.types)))

    def _columns(self, first: int, end: int) -> Any:
        return self.X.select(range(first, end))

    def _coded(self, position: int) -> tuple[Array, Any, bool]:
        declared = self.name(position) in conversion.pandas_categoricals(self.X)
        return _arrow_coded(self.X.column(position), declared)


def frame_reader(X: Any) -> Reader | None:
    if is_from("pandas", X, "DataFrame"):
        return _Pandas(X)
    if is_from("polars", X, "DataFrame"):
        return _Polars(X)
    return _Arrow(X) if is_from("pyarrow", X, "Table", "RecordBatch") else None


def any_reader(X: Any) -> Reader:
    conversion.require_in_memory(X, "X")
    if (reader := frame_reader(X)) is not None:
        return reader
    if isinstance(X, Records):
        return _Records(X)
    if conversion.is_sparse(X):
        return Reader(conversion.sparse_values(X)[0])
    found = conversion.as_array(X) if not np.ma.isMaskedArray(X) else X
    if found.dtype.kind in "US" and not isinstance(X, np.ndarray):
        found = np.array(X, dtype=object)  # NumPy has made text of the numbers too
    conversion.check_two_dimensions(found.shape, X)
    return Reader(found)


@dataclass
class Table:
    """X as runs of numbers and coded columns, each under its first position."""

    rows: int
    width: int
    labels: list[Any] | None
    runs: dict[int, Any]
    factors: dict[int, Coded]

    @classmethod
    def read(cls, reader: Reader, factors: Collection[int]) -> Table:
        conversion.check_not_empty((reader.rows, reader.width))
        sparse = {at for at, kind in reader.kinds.items() if kind is Kind.SPARSE}
        runs: dict[int, Any] = {}
        for at in sorted(reader.kinds.keys() - sparse - set(factors)):
            # A column of numbers without any value often arrives typed as text.
            if reader.kinds[at] is not Kind.TEXT or len(reader.coded(at).values):
                raise refusal(reader.name(at), reader.kinds[at])
            runs[at] = np.full((reader.rows, 1), np.nan)
        single = {*factors, *runs}
        edges = {0, reader.width, *single, *(at + 1 for at in single)}
        edges |= sparse ^ {at + 1 for at in sparse}
        for first, end in pairwise(sorted(edges)):
            if first in single:
                continue
            is_long = reader.rows >= _LONG_COLUMN and end - first <= _FEW_COLUMNS
            step = 1 if is_long and reader.labels is not None else end - first
            runs |= {at: reader.numbers(at, at + step) for at in range(first, end, step)}
        coded = {at: reader.coded(at) for at in sorted(factors)}
        return cls(reader.rows, reader.width, reader.labels, dict(sorted(runs.items())), coded)


def refusal(name: Any, kind: Kind) -> ValueError:
    if kind is Kind.DATE:
        return ValueError(
            f"Column {name!r} of X holds dates or durations. Make a number of it, such as the days "
            "since some date, or a factor, such as the month; or drop it."
        )
    if kind is Kind.OTHER:
        return ValueError(
            f"Column {name!r} of X is not numeric, and not all text. Convert it to one type, list "
            "it in categorical_features, or drop it."
        )
    return ValueError(
        f"Column {name!r} of X held only numbers or gaps in the fit, and now it is not numeric. If "
        "it is a factor, fit with it in categorical_features."
    )
