"""Rule 2, while code runs: each value stays with its row, and so does each undecided comparison.

pandas pairs series by label, but NumPy and the transforms pair them by position. Both agree only
while every step keeps the table's rows in their order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Flags
from fastlogit.inference.formula._calls import PAIRERS
from fastlogit.inference.formula._table import has_other_labels, pd
from fastlogit.inference.formula._transforms import TRANSFORMS

OTHER_ROWS = (
    "it sorts, filters, merges or renumbers the rows, so its values cannot be paired with those in "
    "use. Compute it as a column first, or return an array in the table's order."
)
BY_GROUP = (
    "its window within groups does not return the table's rows in their order. End it with "
    ".droplevel(0), or .droplevel([0, 1]) for two keys. If more code follows that, sort the table "
    "by the groups, or compute the window as a column first."
)
BY_LABEL = (
    "it pairs the rows by label with a series or dict that has other labels, so a new row would "
    "get the entry at its position. Take one value of it with .iloc[0], look it up with "
    "key.map(...), or compute the term as a column first."
)
REPEATED_LABELS = (
    "its lag may return the rows in another order, and the table's index repeats labels. Use "
    "data.reset_index(), or compute it as a column first."
)
# Like the cumulative methods, these go on past an undecided row, as they do past a gap.
_GO_ON = {"expanding", "ewm", "ffill", "bfill", "interpolate"}


class UnpairedRows(ValueError):
    pass


class Stray(NamedTuple):
    """A step whose values are not under the table's labels."""

    is_by_group: bool = False  # It is a window within groups, in their order.
    is_renumbered: bool = False
    reason: str = OTHER_ROWS


class Checkpoint(NamedTuple):
    undecided: Flags
    strays: int
    alignments: int


def _flattened(arguments: Any) -> Iterator[Any]:
    """With the conditions and values that `case_when` takes in a list of pairs."""
    for one in arguments:
        yield from _flattened(one) if isinstance(one, list | tuple) else [one]


class Pairing:
    """What one run of a term's code has done to the rows so far."""

    def __init__(self, index: Any, tests_missing: bool, is_fit: bool) -> None:
        self.index, self.tests_missing = index, tests_missing
        # Only the fit judges operands. Later, three new rows would take three edges for rows.
        self.is_fit = is_fit
        self.undecided = np.zeros(len(index), bool)  # the rows in which it compared a gap
        self.strays: list[Stray] = []
        self.alignments = 0

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.undecided.copy(), len(self.strays), self.alignments)

    def summarised(self, since: Checkpoint, is_of_rows: Callable[[], bool]) -> None:
        """A summary has a value whatever a row lacks, and may sort or filter the rows."""
        self.undecided[:] = since.undecided
        # But fresh row numbers could have picked the wrong ones.
        own = self.strays[since.strays :]
        self.strays[since.strays :] = [one for one in own if one.is_renumbered and is_of_rows()]

    def stray(self, found: Any) -> None:
        is_renumbered = found.index.identical(pd.RangeIndex(len(self.index)))
        self.strays.append(Stray(found.index.nlevels > self.index.nlevels, is_renumbered))

    def compared(self, operand: Any) -> Any:
        """A comparison with a missing value gives False, where the answer is unknown."""
        if hasattr(operand, "dtype") and np.shape(operand) == self.undecided.shape:
            self.undecided[np.asarray(pd.isna(operand))] = not self.tests_missing
            if self.is_fit and has_other_labels(operand, self.index):
                self.stray(operand)
        return operand

    def pairs_with_rows(self, method: Any) -> bool:
        """Whether it is a method of the rows that aligns its arguments, as `x.fillna` does."""
        owner = getattr(method, "__self__", None)
        is_pairer = isinstance(owner, pd.Series | pd.DataFrame) and method.__name__ in PAIRERS
        return self.is_fit and is_pairer and not has_other_labels(owner, self.index)

    def paired(self, method: Any, /, *given: Any, **options: Any) -> Any:
        """Calls such a method. Its result has the table's labels, and would not show a stray."""
        arguments = _flattened((*given, *options.values()))
        if method.__self__.ndim == 2:  # A frame pairs a series or a dict with its columns.
            arguments = (one for one in arguments if isinstance(one, pd.DataFrame))
        if any(isinstance(one, Mapping) or has_other_labels(one, self.index) for one in arguments):
            self.strays.append(Stray(reason=BY_LABEL))
        return method(*given, **options)

    def looked_up(self, make: Callable[[], Any]) -> Any:
        """Its labels are the keys that are looked up, and not those of the rows."""
        before = len(self.strays)
        found = make()
        own = self.strays[before:]
        self.strays[before:] = [
            one for one in own if one.is_renumbered or one.is_by_group or one.reason is BY_LABEL
        ]
        return found

    def lagged(self, method: str, make: Callable[[Callable[[Any], Any]], Any]) -> Any:
        """Calls a lag. Its values stay pandas' own, but what is undecided in them moves along."""
        outside, self.undecided = self.undecided, np.zeros_like(self.undecided)

        def call(function: Any, /, *given: Any, **options: Any) -> Any:
            if self.undecided.any() and function is TRANSFORMS["lag"] and given:
                self._move(given[0], "shift", (*given[1:], *options.values()), {})
            elif self.undecided.any():
                self._move(getattr(function, "__self__", None), method, given, options)
            return function(*given, **options)

        found = make(lambda function: partial(call, function))
        self.undecided |= outside
        return found

    def _move(self, owner: Any, method: str, given: Any, options: dict[str, Any]) -> None:
        """Marks the rows whose result reads an undecided one, by lagging the marks themselves."""
        is_grouped = isinstance(owner, pd.api.typing.SeriesGroupBy)
        source = owner.shift(0) if is_grouped else owner
        is_column = isinstance(source, pd.Series) and not has_other_labels(source, self.index)
        if is_column:  # Where it has a gap anyway, pandas moves that, and the code may fill it.
            self.undecided &= source.notna().to_numpy()
        if not self.undecided.any() or method.startswith("cum") or method in _GO_ON:
            return
        if not is_column or method not in ("rolling", "shift", "diff", "pct_change"):
            raise ValueError(
                "a comparison in its lag meets a missing value, which pandas would count as False. "
                "Fill the gaps, or compute it as a column first."
            )
        if is_grouped and method == "rolling" and self.index.has_duplicates:
            raise UnpairedRows(REPEATED_LABELS)
        marks = pd.Series(self.undecided, self.index, float)
        marks = marks.groupby(owner.ngroup().to_numpy()) if is_grouped else marks
        if method == "rolling":
            moved = marks.rolling(*given, **options).sum()
            moved = moved.droplevel(0) if is_grouped else moved
        else:
            steps = {name: options[name] for name in ("periods", "freq") if name in options}
            moved = marks.shift(*given[:1], **steps)
        reached = (moved.reindex(self.index) > 0).to_numpy()
        self.undecided = reached | (self.undecided & (method in ("diff", "pct_change")))

    def aligned(self, lag: Any) -> Any:
        """In the table's order, as a window within groups returns its rows group by group."""
        if not has_other_labels(lag, self.index) or lag.index.nlevels != self.index.nlevels:
            return lag
        if self.index.has_duplicates:
            raise UnpairedRows(REPEATED_LABELS)
        self.alignments += 1
        return lag.reindex(self.index)

    def in_order(self, lag: Any) -> Any:
        """A lag may lose its labels only if its rows are in the table's order."""
        if has_other_labels(lag, self.index):
            group_levels = list(range(lag.index.nlevels - self.index.nlevels))
            if not lag.index.droplevel(group_levels).equals(self.index):
                self.strays.append(Stray(is_by_group=True))
        return lag
