"""Rule 1: types are settled once, on the way in.

A settled column holds float64, 64-bit integers, booleans, text as objects, categories or dates.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from datetime import date, time, timedelta
from numbers import Integral
from typing import Any

import numpy as np

from fastlogit._exceptions import import_extra, listed
from fastlogit._frames.base import Kind
from fastlogit._frames.precision import FLOAT64_INTEGER_LIMIT, without_sas_zeros
from fastlogit._frames.reading import column_of, formula_frame
from fastlogit._frames.values import plain
from fastlogit._types import Floats
from fastlogit.inference.data._labelled import row_index

pd = import_extra("pandas", "formula")

_TIMES = date | time | timedelta | np.datetime64 | np.timedelta64 | pd.Period
# What pandas infers of a column of objects, and what that makes it.
_INFERRED = {
    "integer": float,
    "boolean": "boolean",
    "floating": float,
    "mixed-integer-float": float,
    "decimal": float,
    "empty": float,
}


class Table:
    """A formula's data. A column becomes a pandas series only when it is asked for."""

    def __init__(
        self, data: Any, needed: Collection[Any] = (), *, is_training: bool = False
    ) -> None:
        """`needed` has the names that a fit read, which tell one row from a dict of columns."""
        self._frame = frame = formula_frame(data, needed, is_training)
        self.columns: list[Any] = frame.labels or []
        self.index = pd.RangeIndex(frame.rows) if frame.index is None else frame.index
        self._positions: dict[Any, list[int]] = {}
        for position, label in enumerate(self.columns):
            self._positions.setdefault(label, []).append(position)
        # A formula is text, so it names the column 7 as `7`.
        for label in self.columns:
            if isinstance(label, Integral):
                self._positions.setdefault(str(label), self._positions[label])

    def __len__(self) -> int:
        return self._frame.rows

    def __contains__(self, name: Any) -> bool:
        return name in self._positions

    def _series(self, position: int) -> Any:
        series = self._frame.column(position).series()
        series = series if series.index is self.index else series.set_axis(self.index)
        return (
            series
            if series.name is self.columns[position]
            else series.rename(self.columns[position])
        )

    def __getitem__(self, name: Any) -> Any:
        if len(positions := self._positions[name]) > 1:
            raise ValueError(f"{len(positions)} columns of the data are named {name!r}.")
        return self._series(positions[0])

    def is_categorical(self, name: Any) -> bool:
        """Whether its library holds the column as categories, even if code sees plain text."""
        positions = self._positions.get(name, ())
        return any(self._frame.column(at).kind is Kind.CATEGORICAL for at in positions)

    def check_pairing(self, name: str, given: Any) -> None:
        """Refuses a series that could pair with the rows by its index as well as by position.

        That is so if the data has no index, or stores one that a series cut from it has lost.
        """
        index = row_index(given)
        if index is None or len(index) != len(self) or index.equals(self.index):
            return
        has_lost_it = self._frame.stores_index and index.equals(pd.RangeIndex(len(self)))
        if self._frame.index is None or has_lost_it:
            raise ValueError(
                f"The indices of {name} and the data are not aligned, and the data is no pandas "
                "frame, so their rows could pair up in two ways. Name a column, or pass an array."
            )

    def features(self) -> list[Any]:
        """The names that a dot stands for."""
        stored_index = self._frame.index_labels()
        labels = (label for label in self.columns if label not in stored_index)
        return [str(label) if isinstance(label, Integral) else label for label in labels]

    def of_kinds(self, *kinds: Kind) -> Iterator[tuple[Any, Any]]:
        """The name and the series of each column that is of one of these kinds."""
        for position, label in enumerate(self.columns):
            if self._frame.kinds.get(position, Kind.NUMBER) in kinds:
                yield label, self._series(position)

    def narrow_types(self, names: Iterable[Any]) -> dict[str, str]:
        """Of those among these columns that hold float32 or float16."""
        columns = {name: self._frame.column(self._positions[name][0]) for name in names}
        numbers = (name for name, column in columns.items() if column.kind is Kind.NUMBER)
        return dict(item for name in numbers for item in narrow_type(name, self[name]).items())

    def to_pandas(self, names: Iterable[Any]) -> Any:
        return pd.DataFrame({name: self[name].array for name in names}, self.index)


def narrow_type(name: str, values: Any) -> dict[str, str]:
    """The name with its type, if that is a float of fewer than 64 bits, and otherwise nothing."""
    dtype = getattr(values, "dtype", None)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    is_narrow = isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize < 8
    return {name: str(dtype)} if is_narrow else {}


def as_written(values: Any, dtype: str) -> Floats:
    """Narrow floats as the decimals that they print as: 0.7, and not 0.699999988."""
    distinct, places = np.unique(np.asarray(values, dtype), return_inverse=True)
    return np.asarray(distinct.astype(str).astype(float)[places])


def widened(values: Any) -> Any:
    """Integers of under 64 bits, which code gets from `cat.codes` or `dt`, in 64."""
    is_whole = isinstance(values, pd.Series | pd.Index | np.ndarray) and values.dtype.kind in "iu"
    # A cast would cost the result of `C` its coding.
    if not is_whole or values.dtype.itemsize == 8 or hasattr(values, "__formulaic_metadata__"):
        return values
    return values.astype("int64" if isinstance(values.dtype, np.dtype) else "Int64")


def as_series(values: Any) -> Any:
    """A pandas series of any column, with its own index if it has one."""
    series = column_of(values).series()
    return series.set_axis(values.index) if isinstance(values, pd.Series) else series


def examples_beside_times(column: Any) -> list[Any]:
    """A value of each type that the column holds, if any of them is a time."""
    examples = list({type(value): value for value in column.dropna()}.values())
    return examples if any(isinstance(value, _TIMES) for value in examples) else []


def _from_objects(column: Any, name: str) -> Any:
    present = column.notna()
    column = column.astype(object).where(present, np.nan)
    inferred = pd.api.types.infer_dtype(column[present])
    if inferred in ("mixed", "mixed-integer"):
        is_text = column[present].map(lambda value: isinstance(value, str))
        if is_text.any():
            examples = [column[present][is_text == flag].iloc[0] for flag in (False, True)]
            raise ValueError(
                f"{name!r} holds both text and other values, such as {listed(examples)}. Convert "
                "it with pd.to_numeric or astype(str)."
            )
        if examples := examples_beside_times(column):
            raise ValueError(
                f"{name!r} mixes times with values of another type, such as {listed(examples)}. "
                "Replace those that do not belong, as with None."
            )
        if (reader := column_of(column, name)).kind is not Kind.NUMBER:
            # Other objects, such as UUIDs, are their text, as they are for the estimators.
            coded = reader.coded()
            texts = np.append(coded.values.astype(object), np.nan)
            return pd.Series(texts[coded.codes], column.index, object)
        inferred = "floating"
    if inferred in ("integer", "decimal", "mixed-integer-float") and present.any():
        # No integer is rounded, as it may be an id.
        numbers = plain(column[present].to_numpy())
        if numbers.dtype.kind in "iu" and (
            inferred == "integer" or abs(numbers).max() >= FLOAT64_INTEGER_LIMIT
        ):
            whole = np.zeros(len(column), numbers.dtype)
            whole[present] = numbers
            return pd.Series(pd.arrays.IntegerArray(whole, ~present.to_numpy()), column.index)
    try:
        return column.astype(_INFERRED.get(inferred, object))
    except OverflowError:
        raise ValueError(f"{name!r} has a number that is too large for a float.") from None
    except TypeError:
        raise ValueError(f"{name!r} holds values that are neither numbers nor text.") from None


def settle(column: Any, name: str) -> Any:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = as_series(column)
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return settle(column.sparse.to_dense(), name)
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind in "mM":
        return column
    if dtype.kind == "c":
        raise ValueError(f"{name!r} holds complex numbers.")
    if dtype.kind not in "biuf":
        column = _from_objects(column, name)
    kind = column.dtype.kind
    if kind == "f":
        numbers = without_sas_zeros(column.to_numpy(float, na_value=np.nan))
        return pd.Series(numbers, column.index, copy=False)
    if kind == "b":
        return column.astype("boolean" if column.hasnans else bool)
    if kind in "iu":
        huge = kind == "u" and column.dtype.itemsize == 8
        nullable = "UInt64" if huge else "Int64"
        return column.astype(nullable if column.hasnans else nullable.lower())
    return column


def has_other_labels(value: Any, index: Any) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame) and not value.index.equals(index)


def extremes(column: Any) -> Any:
    """Where a column is least and greatest. Text is ranked by its first appearance."""
    is_number = column.dtype.kind in "biuf"
    present = np.flatnonzero(column.notna())
    own = column.iloc[present]
    ranks = own.to_numpy(float) if is_number else pd.factorize(own)[0]
    return present[[ranks.argmin(), ranks.argmax()]] if present.size else present


def as_text_if_empty(column: Any) -> Any:
    """For a column of objects, which settles as numbers if only its gaps are left."""
    return pd.Series(np.nan, column.index, object) if column.isna().all() else column


def integers_as(values: Any, dtype: str) -> Any:
    """A column, a frame or a matrix, with any integers in another type."""
    if isinstance(values, pd.DataFrame):
        whole = [name for name, held in values.dtypes.items() if held.kind in "iu"]
        return values.astype(dict.fromkeys(whole, dtype))
    return values.astype(dtype) if values.dtype.kind in "iu" else values
