"""Rule 2, while code runs: each value stays with its row, and so does each undecided comparison.

pandas pairs series by label, but NumPy and the transforms pair them by position. Both agree only
while every step keeps the table's rows in their order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Flags
from fastlogit.inference.formula._table import has_other_labels, pd

OTHER_ROWS = (
    "it sorts, filters, merges or renumbers the rows, so its values cannot be paired with those in "
    "use. Compute it as a column first, or return an array in the table's order."
)
_GROUPS_IN_LABELS = (
    "its lag returns the rows by group, with the groups in their labels. Drop those, as with "
    ".droplevel(0) for one key and .droplevel([0, 1]) for two, or compute it as a column first."
)
_REPEATED_LABELS = (
    "its lag may return the rows in another order, and the table's index repeats labels. Use "
    "data.reset_index(), or compute it as a column first."
)


class UnpairedRows(ValueError):
    pass


class Stray(NamedTuple):
    """A step whose values are not under the table's labels."""

    cause: str
    is_renumbered: bool = False


class Mark(NamedTuple):
    undecided: Flags
    strays: int


class Pairing:
    """What one run of a term's code has done to the rows so far."""

    def __init__(self, index: Any, tests_missing: bool) -> None:
        self.index, self.tests_missing = index, tests_missing
        self.undecided = np.zeros(len(index), bool)  # the rows in which it compared a gap
        self.strays: list[Stray] = []

    def mark(self) -> Mark:
        return Mark(self.undecided.copy(), len(self.strays))

    def has_strayed(self, since: Mark) -> bool:
        return len(self.strays) > since.strays

    def summarised(self, since: Mark) -> None:
        """A summary has a value whatever a row lacks, and may sort or filter the rows."""
        self.undecided[:] = since.undecided
        # But fresh row numbers could have picked the wrong ones.
        own = self.strays[since.strays :]
        self.strays[since.strays :] = [one for one in own if one.is_renumbered]

    def stray(self, found: Any) -> None:
        self.strays.append(Stray(OTHER_ROWS, found.index.identical(pd.RangeIndex(len(self.index)))))

    def compared(self, operand: Any) -> Any:
        """A comparison with a missing value gives False, where the answer is unknown."""
        if hasattr(operand, "dtype") and np.shape(operand) == self.undecided.shape:
            self.undecided[np.asarray(pd.isna(operand))] = not self.tests_missing
        return operand

    def looked_up(self, make_table: Callable[[], Any]) -> Any:
        """A table for `map` or `isin` has labels of its own."""
        before = len(self.strays)
        found = make_table()
        del self.strays[before:]
        return found

    def before_lag(self, make_source: Callable[[], Any]) -> Any:
        """With gaps in place of its undecided comparisons, so that the lag moves them too."""
        outside, self.undecided = self.undecided, np.zeros_like(self.undecided)
        found = make_source()
        own, self.undecided = self.undecided, outside
        if own.any() and isinstance(found, pd.Series) and found.index.equals(self.index):
            return (found.astype(object) if found.dtype == bool else found).mask(own)
        self.undecided |= own
        return found

    def after_lag(self, found: Any, drops_groups: bool) -> Any:
        """In the table's order, as a window within groups returns its rows group by group."""
        if not (drops_groups or has_other_labels(found, self.index)):
            return found
        group_levels = list(range(found.index.nlevels - self.index.nlevels))
        if self.index.has_duplicates:  # In a balanced panel, other rows can have equal labels.
            self.strays.append(Stray(_REPEATED_LABELS))
        elif not group_levels:
            return found.reindex(self.index)
        elif not found.index.droplevel(group_levels).equals(self.index):
            self.strays.append(Stray(_GROUPS_IN_LABELS))
        return found
