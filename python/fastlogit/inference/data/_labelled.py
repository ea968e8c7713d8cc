"""pandas objects for results whose input had names, and arrays for the rest."""

from importlib.util import find_spec
from typing import Any

from fastlogit._data.blocks import LabelledBlocks
from fastlogit._exceptions import import_extra
from fastlogit._types import Array


def can_label() -> bool:
    return find_spec("pandas") is not None


def frame(values: Any, index: Any, columns: Any) -> Any:
    return import_extra("pandas", "formula").DataFrame(values, index=index, columns=columns)


def labelled(values: Array, index: Any, columns: Any = None) -> Any:
    """A series or a frame, or without an index the array itself."""
    if index is None:
        return values
    if values.ndim == 1:
        return import_extra("pandas", "formula").Series(values, index=index)
    return frame(values, index, columns)


def nested_index(outer: list[Any], inner: list[Any]) -> Any:
    return import_extra("pandas", "formula").MultiIndex.from_product([outer, inner])


def outcome_index(index: Any, rows: int, outcomes: list[Any]) -> Any:
    """Each row's outcomes in turn, or None without pandas."""
    if not can_label():
        return None
    return nested_index(list(range(rows) if index is None else index), outcomes)


def check_aligned(name: str, beside: Any, index: Any) -> None:
    own = row_index(beside)
    if index is not None and own is not None and len(own) == len(index) and not own.equals(index):
        raise ValueError(f"The indices of {name} and X are not aligned.")


def row_index(data: Any) -> Any:
    return data.index if hasattr(data, "iloc") or isinstance(data, LabelledBlocks) else None
