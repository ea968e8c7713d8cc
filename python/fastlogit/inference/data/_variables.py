"""What an effect moves: a variable, with all the columns that it goes into."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fastlogit._frames.matrices import dense
from fastlogit._types import Floats, Integers


@dataclass(frozen=True)
class Variable:
    name: Any
    columns: Integers
    levels: list[Any] | None = None  # of a factor, the reference first
    factor: str | None = None  # the formula's text for it, if it is a factor as it stands
    is_binary: bool = False  # a number that is 0 or 1
    codes: list[float] | None = None  # of another number that only steps between two values
    is_linear: bool = True  # every column is linear in it
    has_slope: bool = True  # or it enters only in steps
    is_whole: bool = False  # some term takes no fractions of it
    is_column: bool = False  # it is one column of X, which moves alone whatever it was made of
    is_offset: bool = False  # as well
    spread: float = 1.0

    @property
    def contrasted(self) -> list[Any] | None:
        return [0, 1] if self.is_binary else self.codes or self.levels

    def grid(self, values: Floats) -> list[float]:
        """The distinct values near these that it can take, in order."""
        return list(np.unique(values.round() if self.is_whole else values).tolist())


class Counterfactual(Protocol):
    """Some rows, whose variables can be given other values."""

    def values(self, name: Any) -> Floats: ...

    def smooth_values(self, name: Any) -> Floats:
        """Those from which a slope's steps start."""

    def columns(self, changes: Mapping[Any, Any], smooth: bool = False) -> Any:
        """Those that these variables go into, in order. `smooth` holds steps where they are."""


def columns_of(variables: Collection[Variable]) -> Integers:
    return np.unique(np.concatenate([np.zeros(0, np.intp), *(one.columns for one in variables)]))


def is_binary(column: Any) -> bool:
    """Whether a series holds only the numbers 0 and 1, and gaps."""
    if not hasattr(column, "iloc") or column.ndim > 1 or column.dtype.kind not in "iuf":
        return False
    values = column.dropna().to_numpy(float)
    return bool(((values == 0) | (values == 1)).all())


@dataclass
class PlainColumns:
    """Rows of a matrix, in which each column is a variable."""

    X: Any
    positions: Mapping[Any, int]

    def values(self, name: Any) -> Floats:
        return dense(self.X[:, [self.positions[name]]])[:, 0]

    smooth_values = values

    def columns(self, changes: Mapping[Any, Any], smooth: bool = False) -> Floats:
        found = np.empty((self.X.shape[0], len(changes)))
        for at, name in enumerate(sorted(changes, key=self.positions.__getitem__)):
            found[:, at] = changes[name]
        return found
