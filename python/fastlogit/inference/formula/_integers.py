"""Which of a term's integer columns must not become floats.

The code may be any function of the user's, so it is run both ways. Where the answers differ, that
of the integers is right, unless they have wrapped around or cut off a fraction.
"""

from __future__ import annotations

import copy
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._types import Integers
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import (
    Fitted,
    Learnt,
    absent_rows,
    if_it_runs,
    run_code,
    unlike_rows,
)
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import integers_as, pd
from fastlogit.inference.formula._watched import Fate, Watched

_SAMPLE = 32  # rows


def _without(names: list[str], name: str) -> list[str]:
    return [other for other in names if other != name]


def _needs_both(name: str) -> ValueError:
    return ValueError(
        f"it needs the integers of {name!r} in one place, and they wrap around in another. Compute "
        "the term as a column."
    )


class _Trials:
    """Runs a term with some of its columns as integers, to see where that matters.

    The rows have no gaps in those columns, as integers with gaps follow another logic than floats.
    """

    def __init__(self, expression: Expression, inputs: Inputs) -> None:
        self.expression, self.names = expression, inputs.integer_names()
        has_gap = np.any([inputs.missing(name) for name in self.names], axis=0)
        self.inputs = _some(inputs, np.flatnonzero(~has_gap)) if has_gap.any() else inputs
        self._runs: dict[frozenset[str], list[Fitted | None]] = {}
        self._shorter = self._with_shorter_numbers()

    def _with_shorter_numbers(self) -> list[Inputs]:
        """Code can spell 1230.0 as it does 1230, and go wrong only for the 930 of a new row."""
        if not (count := len(self.inputs.index)):
            return []
        sample = _some(self.inputs, _spread(np.arange(count)))
        columns = {name: sample.rows[name] for name in self.names if sample.rows[name].ndim == 1}
        shorter = {name: one.where(abs(one) < 10, one // 10) for name, one in columns.items()}
        return [replace(sample, rows=sample.rows | shorter)]

    def runs(self, whole: list[str]) -> list[Fitted | None]:
        """On the rows themselves, and then on the shorter numbers."""
        if (key := frozenset(whole)) not in self._runs:
            tables = self.inputs, *self._shorter
            self._runs[key] = [if_it_runs(self.expression, one, whole) for one in tables]
        return self._runs[key]

    def agree(self, fewer: list[str], whole: list[str]) -> bool:
        """Whether fewer integers give every value that these do."""
        pairs = zip(self.runs(fewer), self.runs(whole), strict=True)
        return all(
            not other or (one and not disputed_rows(one, other).size) for one, other in pairs
        )

    def sample(self, fewer: list[str], whole: list[str]) -> Inputs:
        """Some rows, with each column's extremes and some where the two choices disagree."""
        one, other = self.runs(fewer)[0], self.runs(whole)[0]
        chosen = [_spread(np.arange(len(self.inputs.index)))]
        chosen += [_spread(disputed_rows(one, other))] if one and other else []
        columns = (self.inputs.rows[name] for name in self.names)
        chosen += [
            np.array([column.argmin(), column.argmax()]) for column in columns if column.ndim == 1
        ]
        rows = np.unique(np.concatenate(chosen))
        if known := one or other:
            rows = rows[~absent_rows(known.learnt.still_read(self.expression), self.inputs)[rows]]
        return _some(self.inputs, rows)


def _some(inputs: Inputs, rows: Integers) -> Inputs:
    return inputs.take(rows, pd.RangeIndex(len(rows)))


def _spread(rows: Integers) -> Integers:
    return rows[:: math.ceil(len(rows) / _SAMPLE) or 1]


def disputed_rows(one: Fitted, other: Fitted) -> Integers:
    """The rows that have different values, or a value in one only."""
    lost = np.flatnonzero(one.factor.missing != other.factor.missing)
    return np.union1d(unlike_rows(one.factor, other.factor), lost)


def _depends_on_width(name: str, expression: Expression, sample: Inputs, whole: list[str]) -> bool:
    """Whether both 32 bits and unsigned ones change the answer, as they do where 64 wrap around."""
    column, types = sample.rows[name], ["int64", "uint64"]
    if column.ndim == 1:
        column = abs(column)
        types += ["int32"] * bool(column.max() < 2**31)
    tables = (replace(sample, rows=sample.rows | {name: integers_as(column, one)}) for one in types)
    plain, *others = (if_it_runs(expression, table, whole) for table in tables)
    return all(plain and other and disputed_rows(other, plain).size for other in others)


def _cuts_off_fractions(
    name: str, expression: Expression, sample: Inputs, whole: list[str], of_objects: Any
) -> bool:
    """As `np.zeros_like(n)` does if it is filled with halves. An array of objects keeps them."""
    floats, integers = (
        if_it_runs(expression, sample, one) for one in (_without(whole, name), whole)
    )
    if floats and integers and disputed_rows(floats, integers).size:
        with suppress(Exception):
            values = np.asarray(of_objects, float)
            is_kept = np.allclose(values, floats.factor.values, 1e-9, 0, equal_nan=True)
            return bool(is_kept and (values % 1 > 0).any())
    return False


def _fate(name: str, expression: Expression, sample: Inputs, learnt: Learnt) -> Fate:
    """Of one column's integers, if the others have the types of `learnt`."""
    fate, column, whole, found = Fate(), sample.rows[name], learnt.needs_whole, None
    if column.ndim == 1:
        watched = pd.Series([Watched(one, fate) for one in column.to_numpy()], dtype=object)
        table = replace(sample, rows=sample.rows | {name: watched})
        # The summaries are computed again, as the column may go into them.
        learnt = replace(learnt, constants={}, transforms=copy.deepcopy(learnt.transforms))
        with suppress(Exception), np.errstate(over="ignore"):
            found = run_code(expression, table, learnt, learning=False)[0]
    if found is None:  # The code takes nothing but numbers.
        fate.wrapped |= _depends_on_width(name, expression, sample, whole)
    else:
        fate.truncated = _cuts_off_fractions(name, expression, sample, whole, found)
    return fate


def columns_to_keep_whole(expression: Expression, inputs: Inputs, found: Learnt) -> list[str]:
    """The fewest that give the answer of integers, where those do not wrap around."""
    trials = _Trials(expression, inputs)
    needed, names = found.needs_whole, trials.names
    if not len(trials.inputs.index):
        return needed
    if not needed and trials.runs(names)[0] and trials.agree([], names):
        return []
    safe = names
    if not trials.runs(names)[0]:  # Integers can fail too, as under a negative power.
        safe = [name for name in names if trials.runs([*needed, name])[0]]
    sample = trials.sample(needed, safe)
    # A column that wraps by itself goes first, so that its partner in a product is not blamed.
    for is_alone in (True, False):
        for name in safe:
            beside = [*needed, name] if is_alone else safe
            fate = _fate(name, expression, sample, replace(found, needs_whole=beside))
            if fate.wrapped and (fate.spelt or name in needed):
                raise _needs_both(name)
            if fate.wrapped or (name not in needed and fate.truncated):
                safe = _without(safe, name)
    whole = safe
    for name in safe:
        if name not in needed and trials.agree(_without(whole, name), safe):
            whole = _without(whole, name)
    return whole
