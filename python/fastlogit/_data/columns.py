"""The columns of X, and the ones among them that a fit sees."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit._types import Array, Flags, Floats, Integers

if TYPE_CHECKING:
    from fastlogit._data.table.schema import Schema


class Columns(NamedTuple):
    """A fit leaves out the columns of a sparse X that have no entries, if they are many."""

    total: int
    labels: list[Any] | None
    occupied: Integers | None = None  # the positions of those that it sees; None for all
    schema: Schema | None = None  # set if they are made from a table's columns

    @property
    def inputs(self) -> Columns:
        """Those of X as the user gave it."""
        return self if self.schema is None else self.schema.inputs

    def indicators(self) -> Flags | bool:
        """Those that stand for a level or a missing value."""
        return False if self.schema is None else self.schema.indicators()

    @property
    def seen(self) -> int:
        return self.total if self.occupied is None else len(self.occupied)

    def name(self, position: Any) -> Any:
        """Of a column that the fit sees: its label, or its position in X."""
        position = int(position if self.occupied is None else self.occupied[position])
        if self.schema is not None:
            return self.schema.name(position)
        return position if self.labels is None else self.labels[position]

    def whole(self) -> Columns:
        return self._replace(occupied=None)

    def narrow(self, values: Array) -> Array:
        return values if self.occupied is None else values[..., self.occupied]

    def widen(self, values: Floats, fill: Floats | None = None) -> Floats:
        """The inverse of `narrow`. Empty columns get zero, or their place in `fill`."""
        if self.occupied is None:
            return values
        wide = np.zeros((*values.shape[:-1], self.total), values.dtype)
        if fill is not None:
            wide[...] = fill
        wide[..., self.occupied] = values
        return wide

    def union(self, other: Columns) -> Columns:
        labels = self.labels or other.labels
        if self.occupied is None or other.occupied is None:
            return Columns(self.total, labels, None, self.schema or other.schema)
        occupied = np.union1d(self.occupied, other.occupied)
        return Columns(self.total, labels, occupied if 2 * len(occupied) < self.total else None)

    def within(self, union: Columns) -> Columns:
        """The same columns, as a part of those that `union` sees."""
        if self.occupied is None or union.occupied is None:
            return self
        return Columns(union.seen, None, union.occupied.searchsorted(self.occupied))
