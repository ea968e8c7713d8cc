"""Integers that report what a term's code does with them.

The code may be any function of the user's, so it cannot be read. It is run on a few of these.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastlogit._frames.precision import FLOAT64_INTEGER_LIMIT
from fastlogit.inference.formula._table import pd

_FLOAT_LAYOUTS = tuple("eEfFgG%")  # A format that ends in one spells 930 and 930.0 alike.


@dataclass
class Fate:
    """What became of one column's integers, and of the integers that were computed from them."""

    spelt: bool = False  # as text, where a float would have ".0"
    needs_digits: bool = False  # for a remainder or a key, where a float would have lost some
    wrapped: bool = False  # around, in arithmetic
    truncated: bool = False  # a fraction, which the code stored among them

    @property
    def speaks_for_integers(self) -> bool:
        return self.spelt or self.needs_digits


class Watched(np.lib.mixins.NDArrayOperatorsMixin):
    """A NumPy number. It is no `int`, as pandas would turn a column of those back into int64."""

    def __init__(self, value: Any, fate: Fate) -> None:
        self._value, self._fate = value, fate

    def _reads_every_digit(self) -> None:
        is_integer = isinstance(self._value, np.integer)
        self._fate.needs_digits |= is_integer and abs(int(self._value)) >= FLOAT64_INTEGER_LIMIT

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        plain = [one._value if isinstance(one, Watched) else one for one in operands]
        options.pop("out", None)  # A number is never changed in place.
        if ufunc in (np.remainder, np.fmod, np.divmod):
            self._reads_every_digit()
        with np.errstate(all="ignore"):
            found = getattr(ufunc, method)(*plain, **options)
            if isinstance(found, tuple):
                return tuple(Watched(part, self._fate) for part in found)
            if isinstance(found, np.integer) and "dd->d" in ufunc.types:
                # Wrapping moves a result by a multiple of 2⁶⁴, and rounding by far less.
                self._fate.wrapped |= bool(abs(ufunc(*map(float, plain)) - found) >= 2.0**63)
        return Watched(found, self._fate) if isinstance(found, np.number) else found

    def __getattr__(self, name: str) -> Any:
        """For an array of objects, `np.log` and its like call the method of their name."""
        if isinstance(ufunc := getattr(np, name, None), np.ufunc):
            return partial(ufunc, self)
        raise AttributeError(name)

    def __format__(self, layout: str) -> str:
        if isinstance(self._value, np.integer) and not layout.endswith(_FLOAT_LAYOUTS):
            self._fate.spelt = True
        return format(self._value.item(), layout)

    def __str__(self) -> str:
        return format(self)

    def __hash__(self) -> int:
        self._reads_every_digit()
        return hash(self._value)

    def __bool__(self) -> bool:
        return bool(self._value)

    def __int__(self) -> int:
        return int(self._value)

    def __float__(self) -> float:
        return float(self._value)

    def __index__(self) -> int:
        return int(self._value.__index__())

    def __floor__(self) -> int:
        return math.floor(self._value)

    def __ceil__(self) -> int:
        return math.ceil(self._value)

    def __round__(self, digits: int | None = None) -> Any:
        return (
            round(self._value)
            if digits is None
            else Watched(round(self._value, digits), self._fate)
        )


def watched(values: Any, fate: Fate) -> Any:
    """A column, a frame or a matrix, whose integers report to `fate`."""
    if isinstance(values, pd.DataFrame):
        return values.apply(watched, args=(fate,))
    if values.dtype.kind not in "iu":
        return values
    number = getattr(values.dtype, "numpy_dtype", values.dtype).type
    watch = np.frompyfunc(lambda one: one if pd.isna(one) else Watched(number(one), fate), 1, 1)
    return watch(values.astype(object))


def spell_among_text(found: Any) -> None:
    """NumPy spells the numbers of `np.where(n > 1, "2+", n)`, but leaves objects as they are."""
    values = np.ravel(getattr(found, "__wrapped__", found))
    if any(isinstance(value, str) for value in values):
        values.astype(str)
