"""Rule 1: types are settled once, on the way in.

A settled column holds float64, 64-bit integers, booleans, text as objects, categories or dates.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from enum import Enum, auto
from numbers import Integral
from typing import Any, cast

import numpy as np

from fastlogit._data.levels import UNSEEN, match_rows
from fastlogit._exceptions import import_extra, listed
from fastlogit._frames.base import Kind
from fastlogit._frames.precision import FLOAT64_INTEGER_LIMIT, without_sas_zeros
from fastlogit._frames.reading import column_of, formula_frame
from fastlogit._frames.values import Coded, Dictionary, objects, plain, zone_name
from fastlogit.inference.data._labelled import row_index

pd = import_extra("pandas", "formula")

# What pandas infers of a column of objects, and what that makes it.
_INFERRED = {
    "integer": float,
    "boolean": "boolean",
    "floating": float,
    "mixed-integer-float": float,
    "decimal": float,
    "empty": float,
}


class Use(Enum):
    """What a formula does with a column that has levels."""

    FACTOR = auto()
    COMPARED = auto()  # code compares its values or looks them up, as in `job == "fixed"`
    SPELT = auto()  # code reads their letters, as in `word.str.isupper()`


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


def as_series(values: Any) -> Any:
    """A pandas series of any column, with its own index if it has one."""
    series = column_of(values).series()
    return series.set_axis(values.index) if isinstance(values, pd.Series) else series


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


def as_floats(values: Any) -> Any:
    """For arithmetic, in which integers of any width could wrap around."""
    if isinstance(values, pd.DataFrame):
        whole = [name for name, dtype in values.dtypes.items() if dtype.kind in "iu"]
        return values.astype(dict.fromkeys(whole, float))
    return values.astype(float) if values.dtype.kind in "iu" else values


def _zone_of(column: Any) -> str | None:
    """As pandas reads it. A zone's own text will not do: a fixed offset may call itself CET."""
    if (zone := getattr(column.dtype, "tz", None)) is None:
        return None
    offset = zone.utcoffset(None)
    return zone_name(pd.Timestamp(0, tz=zone)) or str(zone if offset is None else timezone(offset))


def describe_type(column: Any) -> Any:
    """A settled column's type in plain values, for `conform`."""
    inferred = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if inferred == "date" and any(isinstance(one, datetime) for one in column.unique()):
        return None  # days and times together
    if inferred in ("date", "string"):
        return inferred
    if inferred in ("datetime", "timedelta"):
        column = column.infer_objects()
    if column.dtype.kind in "mM":
        return {"unit": column.dt.unit, "zone": _zone_of(column)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.categories.tolist(), bool(column.dtype.ordered)
    return {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}.get(column.dtype.kind)


def as_levels(column: Any, levels: list[Any], name: str, ordered: bool = False) -> Any:
    """A categorical of these levels, which are matched by value and never by code."""
    coded = column_of(column, name).coded()
    codes = match_rows(coded, levels, f"Column {name!r}")
    if (is_unseen := codes == UNSEEN).any():
        unseen = coded.values[np.unique(coded.codes[is_unseen])].tolist()
        raise ValueError(
            f"Column {name!r} has level {listed(unseen)}, which the fit did not see. It knows "
            f"{listed(levels)}."
        )
    return pd.Series(pd.Categorical.from_codes(codes.clip(-1), levels, ordered), column.index)


def _in_fitted_zone(column: Any, name: str, unit: str, zone: str | None) -> Any:
    """Code such as `when.dt.hour` must see equal instants alike. Finer times keep their unit."""
    if column.isna().all():
        return column
    if column.dtype == object and column_of(column).kind is Kind.DATE:
        first = column.dropna().iloc[0]
        has_zone = getattr(first, "tzinfo", None) is not None
        is_duration = isinstance(first, timedelta)
        column = pd.to_timedelta(column) if is_duration else pd.to_datetime(column, utc=has_zone)
    if column.dtype.kind not in "mM":
        raise ValueError(
            f"Column {name!r} held dates or durations in the fit, and now has "
            f"{column.dropna().iloc[0]!r}. Convert it, as with pd.to_datetime."
        )
    given = _zone_of(column)
    if (given is None) != (zone is None):
        raise ValueError(f"Column {name!r} had the zone {zone} in the fit, and now has {given}.")
    try:
        column = column if given == zone else column.dt.tz_convert(zone)
        in_unit = column.dt.as_unit(unit)
        return column if ((in_unit != column) & column.notna()).any() else in_unit
    except (KeyError, ValueError) as fault:
        raise ValueError(f"Column {name!r} cannot take the fit's zone and unit: {fault}") from None


def _as_days(column: Any, name: str) -> Any:
    """For a column that held `date` objects, whose code may compare them with other days."""

    def as_day(value: Any) -> date:
        with suppress(TypeError, ValueError):
            time = pd.Timestamp(datetime.fromisoformat(value) if isinstance(value, str) else value)
            if isinstance(value, str | date) and time.tz is None and time == time.normalize():
                return cast(date, time.date())
        raise ValueError(
            f"Column {name!r} held days in the fit, and now has {value!r}. Give days without a "
            "time or a zone, as with pd.to_datetime(...).dt.date."
        )

    codes, values = pd.factorize(column.astype(object))
    return pd.Series(objects([*map(as_day, values), np.nan])[codes], column.index, object)


def conform(column: Any, fitted_type: Any, name: str) -> Any:
    """A column of new rows, in the type that it had in the fit."""
    if isinstance(fitted_type, tuple | list):
        return as_levels(column, fitted_type[0], name, fitted_type[1])
    if fitted_type == "boolean":
        return settle(as_levels(column, [False, True], name).astype("boolean"), name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Through floats, as pandas goes if there are gaps, large integers would be rounded.
        levels = np.append(objects(column.cat.categories), np.nan)
        column = pd.Series(levels[column.cat.codes], column.index, object)
    column = settle(column, name)
    if fitted_type is None:
        return column
    if fitted_type in ("date", "string"):
        return _as_days(column, name) if fitted_type == "date" else column
    if isinstance(fitted_type, dict):
        return _in_fitted_zone(column, name, **fitted_type)
    if column.dtype.kind not in "biuf":
        raise ValueError(
            f"Column {name!r} held {fitted_type}s in the fit, and now has "
            f"{column.dropna().iloc[0]!r}."
        )
    if fitted_type == "integer" and column.dtype.kind in "iu":
        return column
    column = column.astype(float)
    whole = (
        fitted_type == "integer" and (column.dropna() % 1 == 0).all() and column.abs().max() < 1e18
    )
    return settle(column.astype("Int64"), name) if whole else column


def _as_text(value: Any, levels: list[str], name: str) -> str:
    """An unseen number or date that has taken the place of text, if the fit's spelling is plain."""
    if isinstance(value, date):
        text = str(value).removesuffix(" 00:00:00")
        is_plain = any(re.sub(r"\d", "0", one) == re.sub(r"\d", "0", text) for one in levels)
    else:
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        is_plain = not any(re.fullmatch(r"0\d+|-?\d+\.\d*0", one) for one in levels)
    if not is_plain:
        raise ValueError(
            f"Column {name!r} held text such as {levels[0]!r} in the fit, and now has {value!r}. "
            "Pass it as text."
        )
    return text


def conform_levels(
    column: Any, levels: list[Any], fitted_type: Any, name: str, use: Use = Use.FACTOR
) -> Any:
    """As `conform`, once each value that stands for a level is replaced by that level.

    Unless the column is a factor in some term, text that is not plainly one is left to the code.
    """
    codes, values, *_ = column_of(column, name).dictionary()
    # The work is done on the distinct values that rows have, the gap among them.
    codes, in_use = pd.factorize(codes)
    distinct = Coded.of(Dictionary(in_use, values))
    is_factor = use is Use.FACTOR
    positions = match_rows(distinct, levels, f"Column {name!r}", is_lenient=not is_factor)
    given = np.append(objects(values), np.nan)[in_use]
    is_kept = positions == UNSEEN
    if not is_factor:
        is_text = np.array([isinstance(one, str | bytes) for one in given], bool)
        given[is_kept & ~is_text] = [_as_text(v, levels, name) for v in given[is_kept & ~is_text]]
        is_kept |= is_text & (use is Use.SPELT)
    respelt = np.where(is_kept, given, np.append(objects(levels), np.nan)[positions.clip(-1)])
    series = pd.Series(respelt, dtype=object)
    if fitted_type is None and isinstance(next(iter(levels), None), pd.Timestamp | pd.Timedelta):
        series = series.infer_objects()  # an older result does not say that it held times
    return conform(series, fitted_type, name).take(codes).set_axis(column.index)
