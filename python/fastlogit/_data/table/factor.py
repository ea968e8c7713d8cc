"""One factor's coefficients."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.blocks import OneHot
from fastlogit._data.table.levels import (
    Coded,
    LevelIndex,
    plain,
    same_type,
    sorted_order,
)
from fastlogit._data.table.survey import Tally
from fastlogit._exceptions import listed
from fastlogit._types import Array, Floats, Integers

MISSING, RARE = "<missing>", "<rare>"


@dataclass(frozen=True)
class Factor:
    """Its slots are its levels, then the missing value and the pool of rare levels if it has those.

    Each has a coefficient, except a reference, which is the first.
    """

    levels: Array
    has_missing: bool
    has_pool: bool
    counts: Floats  # of the training rows in each slot, by weight
    has_reference: bool = False
    refuses_unseen: bool = False
    is_converted: bool = False  # its levels are the text of intervals, dates or the like

    @classmethod
    def learn(cls, tally: Tally, least: float, before: Factor | None = None) -> Factor:
        """Levels with less than the `least` weight are pooled. Slots that it had `before` stay."""
        weights = tally.weights
        frequent = (weights > 0) & (weights >= least)
        old = (
            np.zeros(0, np.intp) if before is None else LevelIndex(tally.values).find(before.levels)
        )
        frequent[old] = False
        own = np.flatnonzero(frequent)
        own = np.append(old, own if tally.declared else own[sorted_order(tally.values[own])])
        has_missing = bool(0 < tally.missing >= least or (before and before.has_missing))
        pooled = np.delete(weights, own).sum() + (0 if has_missing else tally.missing)
        has_pool = bool(pooled > 0 or (before and before.has_pool))
        has_missing = has_missing or not (len(own) or has_pool)  # a column needs a coefficient
        counts = np.append(weights[own], [tally.missing] * has_missing + [pooled] * has_pool)
        return cls(
            plain(tally.values[own]), has_missing, has_pool, counts, is_converted=tally.is_converted
        )

    @property
    def width(self) -> int:
        return len(self.counts) - self.has_reference

    @property
    def unseen_slot(self) -> int:
        """The pool's, or -1."""
        return len(self.counts) - 1 if self.has_pool else -1

    @property
    def missing_slot(self) -> int:
        return len(self.levels) if self.has_missing else self.unseen_slot

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    def slot_names(self) -> list[Any]:
        return self.levels.tolist() + [MISSING] * self.has_missing + [RARE] * self.has_pool

    def spellings(self) -> tuple[Array, Integers]:
        """The values that stand for its levels, and their slots. Floats may have been float32."""
        values = self.levels
        if values.dtype.kind != "f":
            return values, np.arange(len(values))
        with np.errstate(over="ignore"):
            short = values.astype(np.float32)
        own = np.concatenate([values, short, short.astype(str).astype(float)], dtype=float)
        found, firsts = np.unique(own, return_index=True)
        return found, firsts % len(values)

    def slots(self, values: Array, exact: bool = False) -> Integers:
        """That of a missing value, and then each value's, or -1 where there is none.

        Unless `exact`, the pool's serves for those.
        """
        slots = np.append(len(self.levels) if self.has_missing else -1, self._index.find(values))
        if self.has_pool and not exact:
            slots[slots < 0] = self.unseen_slot
        return slots

    def slots_of(self, other: Factor, exact: bool) -> Integers:
        """For each slot of another factor, the one of this that stands for it, or -1."""
        found = self.slots(other.levels, exact)
        rest = [found[0]] * other.has_missing + [self.unseen_slot] * other.has_pool
        return np.append(found[1:], np.array(rest, np.intp))

    def encode(self, column: Coded, name: Any, checked: bool) -> OneHot:
        """`checked` refuses values that it cannot place. Training rows need no check."""
        if checked:
            self.check_type(column, name)
        slots = self.slots(
            self._index.in_own_precision(column.values) if checked else column.values
        )
        if checked and self.refuses_unseen and slots.min() < 0:
            self._refuse_unseen(column, slots, name)
        lookup = np.maximum(slots - self.has_reference, -1).astype(np.int32)
        return OneHot(column.codes, lookup, self.width)

    def check_type(self, column: Coded, name: Any) -> None:
        """Numbers that arrive as text, or the reverse, would all pass for unseen levels."""
        if not len(self.levels) or same_type(column.values, self.levels):
            return
        used = column.values[_core.tally(column.codes, len(column.values), None)[1:] > 0]
        if len(used) and self._index.find(used).max() < 0:
            raise ValueError(
                f"Column {name!r} of X has {listed(used.tolist())}, but in the fit its levels were "
                f"of another type: {listed(self.levels.tolist())}."
            )

    def _refuse_unseen(self, column: Coded, slots: Integers, name: Any) -> None:
        used = _core.tally(column.codes, len(column.values), None) > 0
        if (unseen := np.flatnonzero(used & (slots < 0))).size:
            values = [MISSING, *column.values.tolist()]
            raise ValueError(
                f"Column {name!r} of X has level {listed([values[at] for at in unseen])}, which "
                f"the fit did not see. It knows {listed(self.levels.tolist())}. Without a penalty "
                "there is no estimate for others: use one, or pool rare levels with min_frequency."
            )
