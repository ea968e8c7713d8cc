"""What every library's frames and columns offer."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit._exceptions import import_extra, listed
from fastlogit._frames.matrices import not_numeric
from fastlogit._frames.values import Coded, Dictionary, objects
from fastlogit._types import Array, Flags, Integers

# The names under which pandas and Dask write an unnamed index to a file.
_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Kind(Enum):
    """What a column holds. Each value describes it in a message."""

    NUMBER = "numbers"
    SPARSE = "sparse numbers"
    TEXT = "text"
    CATEGORICAL = "categories"
    DATE = "dates or durations"
    LISTS = "lists"
    OTHER = "mixed or other values"


def uneven_lists(name: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} of X holds lists, which must all be numbers and of one length, with no "
        "list missing."
    )


class Column:
    """One column of a library. A subclass reads those forms that suit its `kind`."""

    def __init__(self, native: Any, name: Any) -> None:
        self.native, self.name = native, name

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    def _dictionary(self) -> Dictionary:
        raise NotImplementedError

    def _numbers(self) -> tuple[Array, Flags | None]:
        """Numbers in their own type, and which of them stand in for nulls, if any do."""
        raise NotImplementedError

    def _instants(self) -> tuple[Array, Any] | None:
        """Dates or durations as NumPy holds them, and their zone. None for other times."""
        return None

    def lists(self) -> Array:
        """Lists of one length, as a matrix."""
        raise NotImplementedError

    def dictionary(self) -> Dictionary:
        """Codes for the rows, and the distinct values. Nulls and NaN have the code -1."""
        try:
            dictionary = self._dictionary()
        except (TypeError, NotImplementedError) as fault:
            raise ValueError(f"Column {self.name!r} of X cannot be a factor: {fault}") from None
        values = dictionary.values
        # Some libraries hold NaN as a value beside their nulls, or tell 0.0 from -0.0.
        if values.dtype.kind == "f" and (np.isnan(values).any() or (values == 0).sum() > 1):
            return dictionary.without_repeats()
        return dictionary

    def coded(self) -> Coded:
        return Coded.of(self.dictionary())

    def floats(self) -> Array:
        """Numbers as floats, with NaN for nulls. float32 stays as it is."""
        values, nulls = self._numbers()
        values = values if values.dtype == np.float32 else values.astype(float, copy=False)
        return values if nulls is None else np.where(nulls, np.nan, values)

    def to_numpy(self) -> Array:
        """The values, none of them rounded. A null is None, or NaN or NaT where those fit."""
        if self.kind is Kind.NUMBER:
            values, nulls = self._numbers()
            if nulls is None or values.dtype.kind == "f":
                return self.floats() if nulls is not None else values
            return np.where(nulls, None, values.astype(object))  # type: ignore[call-overload]
        if self.kind is Kind.DATE and (instants := self._instants()):
            return instants[0] if instants[1] is None else self.series().to_numpy()
        codes, values, *_ = self.dictionary()
        if codes.min(initial=0) < 0:
            gap = np.array([np.nan], values.dtype) if values.dtype.kind == "f" else objects([None])
            values = np.append(values, gap)
        return values[codes]

    def series(self) -> Any:
        """A pandas series with the same nulls, declared order and zone, for a formula's code."""
        pd, kind = import_extra("pandas", "formula"), self.kind
        if kind is Kind.DATE and (instants := self._instants()):
            times, zone = pd.Series(instants[0]), instants[1]
            return times if zone is None else times.dt.tz_localize("UTC").dt.tz_convert(zone)
        if kind is Kind.CATEGORICAL:
            codes, values, declared, ordered = self.dictionary()
            categories = values if values.dtype == np.float32 else values.tolist()
            if declared:
                return pd.Series(pd.Categorical.from_codes(codes, categories, ordered))
            # Any other dictionary of text only saves memory. One of numbers marks them as codes.
            if not all(isinstance(one, str) for one in categories):
                column = pd.Categorical.from_codes(codes, categories)
                return pd.Series(column.reorder_categories(column.categories.sort_values()))
        if kind is Kind.NUMBER:
            values, nulls = self._numbers()
            if nulls is not None and values.dtype.kind in "biu":
                masked = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
                return pd.Series(masked(values, nulls))
        values = self.to_numpy()
        return pd.Series(values, dtype=values.dtype, copy=False)


class Frame:
    """A table of a library. Columns are read only when they are asked for."""

    native: Any
    labels: list[Any] | None
    rows: int
    width: int
    stores_index = False  # its index is in columns, so the columns themselves lack it

    def column(self, position: int) -> Column:
        raise NotImplementedError

    def select(self, positions: Sequence[int]) -> Frame:
        raise NotImplementedError

    def take(self, rows: Integers) -> Any:
        """Some rows of a training table, in the library's own container."""
        return self.native[rows]

    def with_ones(self, position: int, label: str) -> Any:
        """A copy with a column of ones, for a frame that `frame_of` gave."""
        raise NotImplementedError

    def _kinds(self) -> list[Kind]:
        return [self.column(position).kind for position in range(self.width)]

    @cached_property
    def kinds(self) -> dict[int, Kind]:
        """By position, the kinds of the columns that are not plain numbers."""
        return {at: kind for at, kind in enumerate(self._kinds()) if kind is not Kind.NUMBER}

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.width

    @property
    def index(self) -> Any:
        """The rows' pandas index, if they have one."""
        return None

    def index_labels(self) -> set[Any]:
        """The columns that only store a pandas index, and so are no features."""
        suspects = (one for one in self.labels or () if type(one) is str and one[:2] == "__")
        return set(filter(_INDEX_NAME.fullmatch, suspects))

    def name(self, position: int) -> Any:
        return position if self.labels is None else self.labels[position]

    def without(self, labels: Collection[Any]) -> Frame:
        """The frame less any of these columns that it has."""
        if not labels or self.labels is None:
            return self
        kept = [at for at, label in enumerate(self.labels) if label not in labels]
        return self if len(kept) == self.width else self.select(kept)

    def without_index(self) -> Frame:
        return self.without(self.index_labels())

    def as_labels(self, argument: str) -> Frame:
        """The columns of a table of groups, in which a named index may or may not be one."""
        if named := sorted(one for one in self.index_labels() if not _INDEX_NAME.fullmatch(one)):
            raise ValueError(
                f"{argument} stores {listed(named)} as its pandas index, which may be meant as "
                "labels or not. Pass the columns themselves."
            )
        return self.without_index()

    def numbers(self, first: int, end: int) -> Any:
        """The columns from `first` up to `end`, as a dense or sparse matrix with NaN for nulls."""
        columns = [self.column(position).floats() for position in range(first, end)]
        if len(columns) == 1:
            return columns[0][:, None]
        return np.array(columns).T if columns else np.zeros((self.rows, 0))

    def matrix(self) -> Any:
        """All the columns, which must be numbers."""
        others = [(at, kind) for at, kind in self.kinds.items() if kind is not Kind.SPARSE]
        if others:
            raise not_numeric((self.name(at), f"it holds {kind.value}") for at, kind in others)
        return self.numbers(0, self.width)
