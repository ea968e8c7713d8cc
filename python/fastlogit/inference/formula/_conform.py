"""Gives a column of new rows the type, zone, unit and levels that it had in the fit."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from enum import Enum, auto
from typing import Any, cast

import numpy as np

from fastlogit._data.levels import UNSEEN, match_rows
from fastlogit._data.spelling import is_blank
from fastlogit._exceptions import listed
from fastlogit._frames.base import Kind
from fastlogit._frames.reading import column_of
from fastlogit._frames.values import Coded, Dictionary, objects, zone_name
from fastlogit.inference.formula._table import as_text_if_empty, examples_beside_times, pd, settle


class Use(Enum):
    """What a formula does with a column that has levels."""

    FACTOR = auto()
    COMPARED = auto()  # code compares its values or looks them up, as in `job == "fixed"`
    SPELT = auto()  # code reads their letters, as in `word.str.isupper()`


# Text that spells times, with its digits as zeros, and the unit that each layout shows.
_CLOCKS = {"00:00": "m", "00:00:00": "s", "00:00:00.000": "ms", "00:00:00.000000": "us"}
_ISO_UNITS = {"0000-00-00": "D"} | {
    f"0000-00-00{space}{clock}": unit for space in " T" for clock, unit in _CLOCKS.items()
}
_AS_ZEROS = str.maketrans("123456789", "0" * 9)
ZONED = "zoned"
_FIRST_TEXTS = 1000  # if all of these are words, the column is not searched for times


def _layout(text: str) -> str:
    layout = text.translate(_AS_ZEROS)
    return ZONED if re.search(r"00:00[:.0]* ?(Z|UTC|[+-]00:?(00)?)$", layout) else layout


def _is_word(text: str) -> bool:
    """Whether it has no digit, as "unknown" among dates."""
    return "0" not in text.translate(_AS_ZEROS)


def has_iso_months(texts: Any) -> bool:
    """Whether no text shows that the day comes before the month. "9999-99-99" does not."""
    return all(_is_word(text) for text in texts if text[5:7] > "12" >= text[8:10])


def time_layout(texts: Any) -> str | None:
    """Of a column's distinct texts, if they all have one of ISO's layouts, or any has a zone.

    Words do not count, unless they outnumber the other texts.
    """
    first = next((_layout(text) for text in texts[:_FIRST_TEXTS] if not _is_word(text)), "")
    if first not in (*_ISO_UNITS, ZONED):
        return None
    shapes = Counter(text.translate(_AS_ZEROS) for text in texts)
    dated = {shape: count for shape, count in shapes.items() if not _is_word(shape)}
    if ZONED in (layouts := set(map(_layout, dated))):
        return ZONED
    return first if len(layouts) == 1 and 2 * sum(dated.values()) >= len(texts) else None


def has_times(column: Any) -> bool:
    """Whether it has only dates, only times or only durations, if need be as categories."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    values = column.cat.categories.to_series() if is_coded else column
    return column_of(values).kind is Kind.DATE and pd.api.types.infer_dtype(values) != "mixed"


def refuse_stray_times(column: Any, name: str) -> None:
    """Code that was fitted on text cannot be trusted with periods, or times among other values."""
    is_mixed = column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "string"
    if is_mixed and (examples := examples_beside_times(column)):
        raise ValueError(
            f"Column {name!r} held text in the fit, and now has {listed(examples)}. Convert it to "
            "text like the fit's."
        )


def in_time_layout(column: Any, layout: str, name: str) -> Any:
    """Times as the fit's text would spell them. Those that it cannot spell stay as they are."""
    if pd.api.types.infer_dtype(column) == "mixed":  # as of times among words
        is_time = np.array([isinstance(one, date) for one in column])
        if is_time.any() and not is_time.all():
            return column.mask(is_time, in_time_layout(column[is_time], layout, name))
    if column.empty or column_of(column).kind is not Kind.DATE:
        return column
    try:
        times = pd.to_datetime(column)
    except (TypeError, ValueError):  # such as durations, or times in several zones
        return column
    if layout == ZONED and times.dt.tz is None and times.notna().any():
        raise ValueError(f"Column {name!r} held text with a zone in the fit, and now has no zone.")
    if layout == ZONED or times.dt.tz is not None:
        return column
    exact = times.to_numpy()
    shown = exact.astype(f"M8[{_ISO_UNITS[layout]}]")
    if ((shown != exact) & times.notna()).any():
        return column
    texts = np.char.replace(np.datetime_as_string(shown), "T", layout[10:11])
    return pd.Series(texts, column.index, object).where(times.notna())


def with_blanks_as_gaps(column: Any, name: str) -> Any:
    blanks = list(filter(is_blank, column_of(column, name).dictionary().values))
    return column.mask(column.isin(blanks)) if blanks else column


def _zone_of(column: Any) -> str | None:
    """As pandas reads it. A zone's own text will not do: a fixed offset may call itself CET."""
    if (zone := getattr(column.dtype, "tz", None)) is None:
        return None
    offset = zone.utcoffset(None)
    return zone_name(pd.Timestamp(0, tz=zone)) or str(zone if offset is None else timezone(offset))


def mixes_days_and_times(column: Any) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories
    is_dates = column.dtype == object and pd.api.types.infer_dtype(column) == "date"
    return is_dates and any(isinstance(one, datetime) for one in column.unique())


def describe_type(column: Any) -> Any:
    """A settled column's type in plain values, for `conform`."""
    inferred = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if inferred == "date" and mixes_days_and_times(column):
        return None
    if inferred in ("date", "string"):
        return inferred
    if inferred in ("datetime", "timedelta"):
        column = column.infer_objects()
    if column.dtype.kind in "mM":
        is_duration = column.dtype.kind == "m"
        return {"unit": column.dt.unit, "zone": _zone_of(column), "is_duration": is_duration}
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


def _in_fitted_zone(column: Any, name: str, unit: str, zone: str | None, is_duration: bool) -> Any:
    """Code such as `when.dt.hour` must see equal instants alike. Finer times keep their unit."""
    if column.isna().all():
        gaps = pd.Series(pd.NaT, column.index, f"{'m' if is_duration else 'M'}8[{unit}]")
        return gaps if zone is None else gaps.dt.tz_localize(zone)
    if column.dtype == object and column_of(column).kind is Kind.DATE:
        first = column.dropna().iloc[0]
        has_zone = getattr(first, "tzinfo", None) is not None
        is_span = isinstance(first, timedelta)
        with suppress(TypeError, ValueError):  # A clock time, say, is refused below.
            column = pd.to_timedelta(column) if is_span else pd.to_datetime(column, utc=has_zone)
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
            when = pd.Timestamp(datetime.fromisoformat(value) if isinstance(value, str) else value)
            if isinstance(value, str | date) and when.tz is None and when == when.normalize():
                return cast(date, when.date())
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
    if fitted_type == "date":
        return _as_days(column, name)
    if fitted_type == "string":
        return as_text_if_empty(column)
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
    present = column.dropna()
    whole = fitted_type == "integer" and ((present % 1 == 0) & (present.abs() < 1e18)).all()
    return settle(column.astype("Int64"), name) if whole else column


def _as_text(value: Any, levels: list[str], name: str) -> str:
    """An unseen number that has taken the place of text, if the fit's spelling is plain."""
    if any(re.fullmatch(r"0\d+|-?\d+\.\d*0", one) for one in levels):
        raise ValueError(
            f"Column {name!r} held text such as {levels[0]!r} in the fit, and now has {value!r}. "
            "Convert it to text like the fit's."
        )
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def conform_levels(column: Any, levels: list[Any], fitted_type: Any, name: str, use: Use) -> Any:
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
