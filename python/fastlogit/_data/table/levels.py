"""The values of a factor, and how they are matched."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Array, Integers

MOST_LEVELS = 1 << 24


class Coded(NamedTuple):
    """A column as places in a dictionary, which may hold values that no row has."""

    codes: Array  # -1 where the value is missing
    values: Array
    declared: bool  # the dictionary's order is the user's own
    is_converted: bool = False  # its values are the text of intervals, dates or the like


def _canonical(value: Any) -> Any:
    """A number or text, the same for equal values whichever library holds them."""
    if isinstance(value, Real | np.bool_):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str):
        return str.__str__(value)  # an enum's own text, and not its name
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, datetime) and value.tzinfo is not None:
        return str(value.astimezone(UTC))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        return str(timedelta(seconds=value.total_seconds()))
    return value if type(value) is bytes else str(value)


def plain(values: Any) -> Array:
    """As numbers if they all are, and else as objects. Intervals, dates and such become text."""
    found = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if found.dtype.kind not in "biuf":
        is_time = found.dtype.kind in "Mm"  # in nanoseconds, they would become integers
        found = found.astype(f"{found.dtype.kind}8[us]") if is_time else values
        found = np.asarray(found, dtype=object)
        if set(map(type, found)) <= {str, bytes} and len(found):
            return found
        own = [_canonical(one) for one in found]
        if not all(isinstance(one, Real) for one in own):
            return np.array(own, object)
        found = np.array(own)
    # Integers turn into floats wherever one is missing.
    whole = found.dtype.kind == "f" and ((found == found.round()) & (abs(found) < 2**53)).all()
    return found.astype(np.int64) if whole else found


def became_text(given: Any, found: Array) -> bool:
    """Whether `plain` has made text of other things, going by the first."""
    return len(found) > 0 and isinstance(found[0], str) and not isinstance(given[0], str)


def is_numeric(values: Array) -> bool:
    return values.dtype.kind != "O"


def same_type(first: Array, second: Array) -> bool:
    """Whether both are numbers, text or bytes, going by the first entries."""
    if is_numeric(first) or is_numeric(second):
        return is_numeric(first) and is_numeric(second)
    return set(map(type, first[:1])) == set(map(type, second[:1]))


def held_twice(values: Array) -> list[Any]:
    """The numbers that are also there as text, as a CSV read in pieces can leave them."""
    if is_numeric(values) or len(set(map(type, values))) < 2:
        return []
    text = {one for one in values if isinstance(one, str)}
    return [one for one in values if isinstance(one, Real) and f"{one:.16g}" in text]


def sorted_order(values: Array) -> Integers:
    if is_numeric(values):
        return np.argsort(values)
    keys = values.tolist()
    if len(set(map(type, keys))) > 1:
        keys = [(1, repr(key)) if isinstance(key, str | bytes) else (0, key) for key in keys]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def concatenated(first: Array, second: Array) -> Array:
    if not (len(first) and len(second)):
        return first if len(first) else second
    return np.concatenate([first, second], dtype=None if first.dtype == second.dtype else object)


class LevelIndex:
    """Finds values among some levels."""

    def __init__(self, levels: Array) -> None:
        self._levels = levels
        self._places: dict[Any, int] | None = None
        self._order: Integers | None = None

    def find(self, values: Array) -> Integers:
        """Their positions, or -1."""
        levels = self._levels
        if len(levels) and is_numeric(levels) and values.dtype.kind == levels.dtype.kind:
            if np.array_equal(values, levels):
                return np.arange(len(levels))
            if self._order is None:
                self._order = np.argsort(levels)
            nearest = self._order.take(levels.searchsorted(values, sorter=self._order), mode="clip")
            return np.where(levels[nearest] == values, nearest, -1)
        if self._places is None:
            self._places = dict(zip(levels.tolist(), range(len(levels)), strict=True))
        return np.fromiter(map(self._places.get, values.tolist(), repeat(-1)), np.intp, len(values))

    def in_own_precision(self, values: Array) -> Array:
        """The values as the levels hold them, if either have been through float32."""
        levels = self._levels
        if not values.dtype.kind == levels.dtype.kind == "f":
            return values
        with np.errstate(over="ignore"):
            short, short_levels = values.astype(np.float32), levels.astype(np.float32)
        if not ((short == values).all() or (short_levels == levels).all()):
            return values
        places = LevelIndex(short_levels).find(short)
        return np.where((places >= 0) & (self.find(values) < 0), levels[places], values)
