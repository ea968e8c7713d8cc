from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastlogit._data.table.schema import Schema
from fastlogit._types import Array, Floats


@dataclass(frozen=True)
class LinearModel:
    """All that an export needs of a fitted classifier."""

    schema: Schema
    coef: Floats
    intercept: Floats
    classes: Array
    one_vs_rest: bool

    def by_slot(self, position: int, coef: Floats) -> Floats:
        """A factor's part of these coefficients, with zeros for a reference and for slot -1."""
        own = coef[..., self.schema.span(position)]
        before = int(self.schema.factors[position].has_reference)
        return np.pad(own, [*[(0, 0)] * (own.ndim - 1), (before, 1)])

    def flags(self, coef: Floats) -> Floats:
        """For each input column, the coefficients of its flag, or zeros."""
        found = np.zeros((*coef.shape[:-1], self.schema.width))
        found[..., self.schema.flagged] = coef[..., self.schema.starts[-1] :]
        return found
