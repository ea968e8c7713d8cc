"""A formula's data as a dict of columns, a dict for one row, or a list of such dicts."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MappingView, Sized
from typing import Any

import pandas as pd

from fastlogit._frames.base import Column, Frame
from fastlogit._frames.libraries import dimensions

_LISTED: Any = (Iterator, MappingView)


def is_one_value(value: Any) -> bool:
    if hasattr(value, "ndim"):
        return bool(value.ndim == 0)
    return isinstance(value, str | bytes) or not isinstance(value, Sized | Iterator)


def _held(values: Any, copies: bool) -> Any:
    """Values that can be read again, and with `copies` also after the user has refilled them."""
    if isinstance(values, _LISTED):
        return list(values)
    if not copies or is_one_value(values):
        return values
    return values.copy() if hasattr(values, "copy") else copy.copy(values)


class DictFrame(Frame):
    """As in `pd.DataFrame`, series line up by their index, and a single value is repeated."""

    labels: list[Any]

    def __init__(
        self, columns: Mapping[Any, Any], read: Callable[[Any, Any], Column], copies: bool
    ) -> None:
        """`read` makes a column of any library's values and their name."""
        indexed = {k: v for k, v in columns.items() if isinstance(v, pd.Series | Mapping)}
        aligned = pd.DataFrame(indexed, copy=copies)
        kept = {k: _held(v, copies) for k, v in columns.items() if k not in indexed}
        self.native, self._read = {**kept, **dict(aligned.items())}, read
        self._index = aligned.index if indexed else None
        self.labels, self.width = list(columns), len(columns)
        lengths = Counter(len(one) for one in self.native.values() if not is_one_value(one))
        self.rows = len(aligned) if indexed else max(lengths, key=lengths.__getitem__, default=0)

    @property
    def index(self) -> Any:
        return self._index

    def column(self, position: int) -> Column:
        label = self.labels[position]
        if is_one_value(values := self.native[label]):
            values = [values] * self.rows
        elif not isinstance(values, list | tuple) and dimensions(values) > 1:
            values = list(values)  # so that it counts as a column of lists
        if len(values) != self.rows:
            raise ValueError(f"Column {label!r} has {len(values)} rows, and others {self.rows}.")
        return self._read(values, label)
