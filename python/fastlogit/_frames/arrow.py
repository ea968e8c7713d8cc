"""Arrow's tables and arrays, which also back some of pandas' columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fastlogit._frames.arrays import ArrayColumn
from fastlogit._frames.base import Column, Frame, Kind, uneven_lists
from fastlogit._frames.values import Dictionary, objects
from fastlogit._types import Array, Flags, Integers

types = pa.types


def _is_text(dtype: Any) -> bool:
    name = str(dtype).removeprefix("large_").removesuffix("_view")
    return name in ("string", "binary") or types.is_fixed_size_binary(dtype)


def _is_primitive_number(dtype: Any) -> bool:
    return bool(types.is_floating(dtype) or types.is_integer(dtype) or types.is_boolean(dtype))


def kind_of(dtype: Any) -> Kind:
    if _is_primitive_number(dtype) or types.is_decimal(dtype) or types.is_null(dtype):
        return Kind.NUMBER
    if types.is_dictionary(dtype):
        return Kind.CATEGORICAL
    if types.is_run_end_encoded(dtype):
        return kind_of(dtype.value_type)
    if isinstance(dtype, pa.FixedShapeTensorType):
        return Kind.LISTS
    if _is_text(dtype):
        return Kind.TEXT
    if types.is_temporal(dtype):
        return Kind.DATE
    return Kind.LISTS if "list" in str(dtype).partition("<")[0] else Kind.OTHER


def _without_views(array: Any) -> Any:
    """Many of Arrow's functions lack a kernel for the string views that polars exports."""
    if str(array.type) in ("string_view", "binary_view"):
        return array.cast(f"large_{array.type}".removesuffix("_view"))
    return array


def _whole(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _codes(indices: Any) -> Array:
    return (indices.cast(pa.int32()).fill_null(-1) if indices.null_count else indices).to_numpy()


def _python_values(array: Any) -> Array:
    """The values of an array without nulls."""
    if _is_primitive_number(array.type) or _is_text(array.type):
        return array.to_numpy(zero_copy_only=False)
    if getattr(array.type, "extension_name", "").startswith("pandas."):  # intervals and periods
        return objects(array.type.to_pandas_dtype().__from_arrow__(array))
    return objects(array.to_pylist())


def _encoded(array: Any) -> Dictionary:
    """An array of any type but a dictionary."""
    dtype = array.type
    if types.is_null(dtype):
        return Dictionary(np.full(len(array), -1, np.int8), np.zeros(0))
    if types.is_nested(dtype):
        raise TypeError(f"it holds {dtype}")
    is_short_decimal = types.is_decimal(dtype) and dtype.bit_width < 128
    if types.is_float16(dtype) or is_short_decimal or isinstance(dtype, pa.BaseExtensionType):
        # Arrow cannot hash these.
        values = np.ma.masked_all(len(array), np.float16 if types.is_float16(dtype) else object)
        values[np.asarray(array.is_valid())] = _python_values(_whole(array.drop_null()))
        return ArrayColumn(values, None)._dictionary()
    encoded = _whole(_without_views(array).dictionary_encode())
    return Dictionary(_codes(encoded.indices), _python_values(encoded.dictionary))


def _common_order(orders: list[Array], count: int) -> list[int] | None:
    """The one order of `count` codes that agrees with each of these, if there is just one."""
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    for order in orders:
        for earlier, later in pairwise(order[order >= 0].tolist()):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return None
    common: list[int] = []
    while len(ready := sorter.get_ready()) == 1:
        common += ready
        sorter.done(*ready)
    return common if len(common) == count else None


def _unified(chunks: list[Any], value_type: Any, declared: bool) -> Dictionary:
    """Chunks of a dictionary type. Each may have its own dictionary, with nulls and repeats."""
    dictionaries: list[Any] = []
    dictionary_of_chunk = []
    for chunk in chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            dictionaries.append(chunk.dictionary)
        dictionary_of_chunk.append(len(dictionaries) - 1)
    joint = _encoded(pa.chunked_array(dictionaries, value_type))._replace(declared=declared)
    if len(chunks) == 1 and np.array_equal(joint.codes, np.arange(len(joint.codes))):
        return joint._replace(codes=_codes(chunks[0].indices))
    ends = np.cumsum([len(one) for one in dictionaries], dtype=np.intp)
    pieces = np.split(joint.codes.astype(np.int32), ends)[:-1]
    if declared and len(dictionaries) > 1:
        # Without one order that all the chunks agree on, none is declared.
        order = _common_order(pieces, len(joint.values))
        joint = joint._replace(declared=order is not None)
        if order is not None:
            ranks = np.append(np.argsort(order), -1).astype(np.int32)
            joint, pieces = (
                joint._replace(values=joint.values[order]),
                [ranks[one] for one in pieces],
            )
    recoded = [np.append(piece, np.int32(-1)) for piece in pieces]
    codes = [
        recoded[at][_codes(chunk.indices)]
        for at, chunk in zip(dictionary_of_chunk, chunks, strict=True)
    ]
    return joint._replace(codes=np.concatenate([np.zeros(0, np.int32), *codes]))


class ArrowColumn(Column):
    def __init__(self, native: Any, name: Any, was_categorical: bool = False) -> None:
        """A dictionary's order is that of the rows, unless it is ordered or came from pandas."""
        if types.is_run_end_encoded(native.type):
            import pyarrow.compute as pc

            native = pc.run_end_decode(native)
        super().__init__(native, name)
        self._was_categorical = was_categorical

    @property
    def kind(self) -> Kind:
        return kind_of(self.native.type)

    def _dictionary(self) -> Dictionary:
        array, dtype = self.native, self.native.type
        if not types.is_dictionary(dtype):
            return _encoded(array)
        declared = dtype.ordered or self._was_categorical
        dictionary = _unified(getattr(array, "chunks", [array]), dtype.value_type, declared)
        if not dtype.ordered:
            return dictionary
        # Where chunks leave the order open, it is that of their dictionaries, as in `to_pandas`.
        # That is no ranking.
        return dictionary._replace(declared=True, ordered=dictionary.declared)

    def _numbers(self) -> tuple[Array, Flags | None]:
        array = self.native
        if types.is_null(array.type):
            return np.full(len(array), np.nan), None
        nulls = np.asarray(array.is_null()) if array.null_count else None
        if nulls is not None and not types.is_floating(array.type):
            array = array.fill_null(False if types.is_boolean(array.type) else 0)
        return array.to_numpy(zero_copy_only=False), nulls

    def floats(self) -> Array:
        array = self.native
        array = array if types.is_float32(array.type) else array.cast(pa.float64(), safe=False)
        return array.to_numpy(zero_copy_only=False)

    def _instants(self) -> tuple[Array, Any] | None:
        dtype = self.native.type
        if not (types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype)):
            return None
        return self.native.to_numpy(zero_copy_only=False), getattr(dtype, "tz", None)

    def lists(self) -> Array:
        import pyarrow.compute as pc

        array = self.native.cast(getattr(self.native.type, "storage_type", self.native.type))
        lengths = pc.list_value_length(array).unique().to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise uneven_lists(self.name)
        return np.asarray(pc.list_flatten(array)).reshape(-1, lengths[0])


class ArrowFrame(Frame):
    """A `Table` or a `RecordBatch`."""

    labels: list[Any]
    stores_index = True

    def __init__(self, table: Any) -> None:
        self.native, self.labels = table, list(table.column_names)
        self.rows, self.width = table.shape

    @cached_property
    def _pandas_metadata(self) -> dict[str, Any]:
        return self.native.schema.pandas_metadata or {}

    @cached_property
    def _pandas_categoricals(self) -> set[str]:
        described = self._pandas_metadata.get("columns", [])
        return {one.get("field_name") for one in described if one["pandas_type"] == "categorical"}

    def index_labels(self) -> set[Any]:
        # A RangeIndex is described by a dict, and has no column.
        listed = self._pandas_metadata.get("index_columns", [])
        return super().index_labels() | {one for one in listed if one in self.labels}

    @cached_property
    def index(self) -> Any:
        stored, listed = self.index_labels(), self._pandas_metadata.get("index_columns", [])
        has_range = any(
            isinstance(one, dict) and (one["start"], one["step"]) != (0, 1) for one in listed
        )
        if not listed or not (stored or has_range):
            return None
        return self.native.select([one for one in self.labels if one in stored]).to_pandas().index

    def _kinds(self) -> list[Kind]:
        return [kind_of(dtype) for dtype in self.native.schema.types]

    def column(self, position: int) -> Column:
        array, label = self.native.column(position), self.labels[position]
        was_categorical = types.is_dictionary(array.type) and label in self._pandas_categoricals
        return ArrowColumn(array, label, was_categorical)

    def select(self, positions: Sequence[int]) -> Frame:
        return ArrowFrame(self.native.select(list(positions)))

    def take(self, rows: Integers) -> Any:
        columns = [_without_views(column).take(rows) for column in self.native.columns]
        metadata = self.native.schema.metadata
        return type(self.native).from_arrays(columns, self.labels, metadata=metadata)

    def with_ones(self, position: int, label: str) -> Any:
        return self.native.add_column(position, label, pa.array(np.ones(self.rows)))
