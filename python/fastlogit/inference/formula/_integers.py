"""Which of a term's integer columns must not become floats.

The code may be any function of the user's, so it is run both ways. Where the answers differ, the
cause decides. Integers are right if the code spells them or needs all their digits. Floats are
right if the integers wrap around or cut off a fraction. A term with causes of both kinds, or with
none that can be seen, is refused.
"""

from __future__ import annotations

import copy
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._types import Flags, Integers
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
from fastlogit.inference.formula._watched import Fate, spell_among_text, watched

_SAMPLE = 32  # rows


def _without(names: list[str], name: str) -> list[str]:
    return [other for other in names if other != name]


def _needs_both(name: str) -> ValueError:
    return ValueError(
        f"it needs the integers of {name!r} in one place, and they wrap around or cut off "
        "fractions in another. Compute the term as a column."
    )


def _is_ambiguous(name: str, inputs: Inputs) -> ValueError:
    integers = "Int64" if inputs.missing(name).any() else "int64"
    return ValueError(
        f"its values depend on whether {name!r} is read as integers or as floats. Say which, with "
        f"{name}.astype({integers!r}) or {name}.astype(float)."
    )


def _has_gap(inputs: Inputs) -> Flags:
    return np.asarray(np.any([inputs.missing(name) for name in inputs.integer_names()], axis=0))


def _without_gaps(inputs: Inputs, names: list[str]) -> Inputs:
    """The complete rows. If there are none, as where columns fill each other, gaps are filled."""
    has_gap = _has_gap(inputs)
    if not has_gap.all():
        return _some(inputs, np.flatnonzero(~has_gap)) if has_gap.any() else inputs
    columns = (name for name in names if inputs.missing(name).any())
    filled = {name: inputs.rows[name].ffill().bfill().fillna(0) for name in columns}
    return _some(replace(inputs, rows=inputs.rows | filled), np.arange(len(has_gap)))


class _Trials:
    """Runs a term with some of its columns as integers, to see where that matters.

    The rows have no gaps in those columns, as integers with gaps follow another logic than floats.
    """

    def __init__(self, expression: Expression, inputs: Inputs) -> None:
        self.expression, self.names = expression, inputs.integer_names()
        self.inputs = _without_gaps(inputs, self.names)
        self._runs: dict[frozenset[str], list[Fitted | None]] = {}
        self.tables = self.inputs, self._with_shorter_numbers()

    def _with_shorter_numbers(self) -> Inputs:
        """Code can spell 1230.0 as it does 1230, and go wrong only for the 930 of a new row."""
        sample = _some(self.inputs, _spread(np.arange(len(self.inputs.index))))
        columns = {name: sample.rows[name] for name in self.names if sample.rows[name].ndim == 1}
        shorter = {name: one.where(abs(one) < 10, one // 10) for name, one in columns.items()}
        return replace(sample, rows=sample.rows | shorter)

    def runs(self, whole: list[str]) -> list[Fitted | None]:
        """On the rows themselves, and then on the shorter numbers."""
        if (key := frozenset(whole)) not in self._runs:
            self._runs[key] = [if_it_runs(self.expression, one, whole) for one in self.tables]
        return self._runs[key]

    def agree(self, fewer: list[str], whole: list[str]) -> bool:
        """Whether fewer integers give every value that these do."""
        pairs = zip(self.runs(fewer), self.runs(whole), strict=True)
        return all(
            not other or (one and not disputed_rows(one, other).size) for one, other in pairs
        )

    def only_renames(self, fewer: list[str], whole: list[str]) -> bool:
        """Whether fewer integers give the same levels, if under other names."""
        pairs = zip(self.runs(fewer), self.runs(whole), strict=True)
        return all(not other or (one and are_same_levels(one, other)) for one, other in pairs)

    def sample(self, fewer: list[str], whole: list[str]) -> Inputs:
        """Some rows, with each column's extremes and some where the two choices disagree."""
        one, other = self.runs(fewer)[0], self.runs(whole)[0]
        if one and other and not disputed_rows(one, other).size:
            return self.tables[1]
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


def are_same_levels(one: Fitted, other: Fitted) -> bool:
    factors = one.factor, other.factor
    if not all(own.is_categorical and own.values.ndim == 1 for own in factors):
        return False
    return np.array_equal(*(pd.factorize(own.values.mask(own.missing))[0] for own in factors))


def _depends_on_width(name: str, expression: Expression, inputs: Inputs, whole: list[str]) -> bool:
    """Whether both 32 bits and unsigned ones change the answer, as they do where 64 wrap around."""
    column, types = inputs.rows[name], ["int64", "uint64"]
    if column.ndim == 1:
        column = abs(column)
        types += ["int32"] * bool(column.max() < 2**31)
    tables = (replace(inputs, rows=inputs.rows | {name: integers_as(column, one)}) for one in types)
    plain, *others = (if_it_runs(expression, table, whole, widens=False) for table in tables)
    return all(plain and other and disputed_rows(other, plain).size for other in others)


def _is_truncation(floats: Any, integers: Any) -> bool:
    """Whether one column is what a cast to integers leaves of the other, and has lost something."""
    if floats.ndim != 1 or integers.ndim != 1 or floats.dtype.kind + integers.dtype.kind != "fi":
        return False
    with np.errstate(invalid="ignore"):
        cast = floats.to_numpy().astype(np.int64)
    return bool((cast == integers).all() and (cast != floats).any())


def _cuts_off_fractions(
    name: str, expression: Expression, sample: Inputs, whole: list[str]
) -> bool:
    """In any of its calls, as a function does that fills `np.zeros_like(n)` with halves."""
    own = (one for one in expression.references if sample.key(one) == name)
    for call in {call for one in own for call in one.calls}:
        part = expression.part(call)
        floats, integers = (if_it_runs(part, sample, one) for one in (_without(whole, name), whole))
        if floats and integers and _is_truncation(floats.factor.values, integers.factor.values):
            return True
    return False


def _watch(name: str, expression: Expression, sample: Inputs, learnt: Learnt) -> tuple[Fate, bool]:
    """What the code was seen to do with a column, and whether it ran to its end."""
    fate = Fate()
    table = replace(sample, rows=sample.rows | {name: watched(sample.rows[name], fate)})
    # The summaries are computed again, as the column may go into them.
    learnt = replace(learnt, constants={}, transforms=copy.deepcopy(learnt.transforms))
    with suppress(Exception), np.errstate(over="ignore"):
        spell_among_text(run_code(expression, table, learnt, learning=False).value)
        return fate, True
    return fate, False


def _is_spelt_as_a_fallback(
    name: str, expression: Expression, inputs: Inputs, learnt: Learnt
) -> bool:
    """A column may count only where another has gaps, and the trials lack those rows."""
    absent = absent_rows(learnt.still_read(expression), inputs)
    has_gap, counts = _has_gap(inputs), ~absent & ~inputs.missing(name)
    if not (counts & has_gap).any():
        return False
    rows = np.union1d(*(_spread(np.flatnonzero(counts & one)) for one in (has_gap, ~has_gap)))
    return _watch(name, expression, _some(inputs, rows), learnt)[0].spelt


def _fate(name: str, trials: _Trials, sample: Inputs, learnt: Learnt) -> Fate:
    """Of one column's integers, if the others have the types of `learnt`."""
    expression, whole = trials.expression, learnt.needs_whole
    fate, has_run = _watch(name, expression, sample, learnt)
    fate.needs_digits |= trials.inputs.is_long(name)
    fate.truncated = _cuts_off_fractions(name, expression, sample, whole)
    # Code can refuse objects or turn them into numbers, and a sum may wrap only on all the rows.
    if not fate.wrapped and not (has_run and fate.speaks_for_integers):
        fate.wrapped = _depends_on_width(name, expression, trials.inputs, whole)
    return fate


def columns_to_keep_whole(expression: Expression, inputs: Inputs, found: Learnt) -> list[str]:
    """`found` is what the term learnt with the fewest integers that let it run."""
    if not len(inputs.index):
        return found.needs_whole
    trials = _Trials(expression, inputs)
    needed, safe = found.needs_whole, trials.names
    needed = needed + [
        name
        for name in safe
        if name not in needed and _is_spelt_as_a_fallback(name, expression, inputs, found)
    ]
    if not needed and trials.runs(safe)[0] and trials.agree([], safe):
        return []
    failing = []
    if not trials.runs(safe)[0]:  # Integers can fail too, as under a negative power.
        failing = [name for name in safe if not trials.runs([*needed, name])[0]]
        safe = [name for name in safe if name not in failing]
    sample = trials.sample(needed, safe)
    for name in failing:
        if _fate(name, trials, sample, replace(found, needs_whole=[*needed, name])).spelt:
            return [*needed, name]  # The code ran on floats only for their ".0", so let it fail.
    explained = set(needed)
    # A column that wraps by itself goes first, so that its partner in a product is not blamed.
    for is_alone in (True, False):
        for name in safe:
            beside = [*needed, name] if is_alone else safe
            fate = _fate(name, trials, sample, replace(found, needs_whole=beside))
            if fate.wrapped or fate.truncated:
                if fate.spelt or name in needed:
                    raise _needs_both(name)
                safe = _without(safe, name)
            elif fate.speaks_for_integers:
                explained.add(name)
    whole = safe
    for name in sorted(safe, key=explained.__contains__):
        fewer = _without(whole, name)
        if name not in needed and trials.agree(fewer, safe):
            whole = fewer
        elif name not in explained:
            if not trials.only_renames(fewer, safe):
                raise _is_ambiguous(name, inputs)
            whole = fewer
    return whole
