"""The values of a factor, and how they are matched."""

from __future__ import annotations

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


def plain(values: Any) -> Array:
    """As numbers if they all are, and else as objects. Intervals, dates and such become text."""
    found = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if found.dtype.kind not in "biuf":
        found = np.asarray(values, dtype=object)
        kinds = set(map(type, found))
        if not all(issubclass(kind, Real | np.bool_) for kind in kinds):
            if kinds <= {str, bytes}:
                return found
            return np.array([one if type(one) in (int, float) else str(one) for one in found], "O")
        found = np.array(found.tolist())
    # Integers turn into floats wherever one is missing.
    whole = found.dtype.kind == "f" and ((found == found.round()) & (abs(found) < 2**53)).all()
    return found.astype(np.int64) if whole else found


def is_numeric(values: Array) -> bool:
    return values.dtype.kind != "O"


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
