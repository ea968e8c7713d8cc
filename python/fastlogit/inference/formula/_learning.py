"""A factor on the training rows: which of its integers stay integers, and what it learns."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlogit._exceptions import listed
from fastlogit._types import Flags, Integers
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import (
    Factor,
    Learnt,
    absent_rows,
    as_factor,
    cannot_evaluate,
    run,
    run_code,
    run_where_present,
    unlike_rows,
)
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import pd
from fastlogit.inference.formula._watched import Fate, Watched

_WATCHED_ROWS = 32


class Fitted(NamedTuple):
    factor: Factor
    learnt: Learnt


def _first_that_runs(
    expression: Expression, inputs: Inputs, whole: Iterable[str] = (), exact: bool = False
) -> Fitted:
    """On the whole table, or if missing values make that fail, on the rows without them."""
    is_users = any(f"{one.path[0]}()" in inputs.frozen for one in expression.references)
    as_held = expression.has_cut_off or is_users
    blank = Learnt(exact=exact, needs_whole=list(whole), sees_methods=True, as_held=as_held)
    try:
        learnt = copy.deepcopy(blank)
        factor = run(expression, inputs, learnt, learning=True)
    except Exception:
        if expression.has_lag or not absent_rows(expression.references, inputs).any():
            raise
        return Fitted(run_where_present(expression, inputs, blank, learning=True), blank)
    absent = absent_rows(learnt.still_read(expression), inputs)
    return Fitted(replace(factor, missing=factor.missing | absent), learnt)


def _if_it_runs(
    expression: Expression, inputs: Inputs, whole: Iterable[str] = (), exact: bool = False
) -> Fitted | None:
    with suppress(Exception), np.errstate(over="ignore"):
        return _first_that_runs(expression, inputs, whole, exact)
    return None


def _with_fewest_integers(expression: Expression, inputs: Inputs) -> Fitted:
    """In floats, but for the columns without whose integers the code fails, as an index does."""
    try:
        return _first_that_runs(expression, inputs)
    except Exception:
        whole = names = inputs.integer_names()
        if (found := _if_it_runs(expression, inputs, names)) is None:
            # A matrix of integers has no name among those.
            if found := _if_it_runs(expression, inputs, exact=True):
                return found
            raise
    for name in names:
        fewer = [other for other in whole if other != name]
        if fewer and (trial := _if_it_runs(expression, inputs, fewer)):
            found, whole = trial, fewer
    return found


def _sample(inputs: Inputs, name: str, factor: Factor, disputed: Integers) -> Inputs:
    """Some complete rows, with the column's extremes and some where the two types disagree."""
    is_complete = ~(factor.missing | inputs.missing(name))
    rows = np.flatnonzero(is_complete)
    values = inputs.rows[name].iloc[rows].to_numpy(float)
    chosen = [rows[[values.argmin(), values.argmax()]] if rows.size else rows]
    for some in (rows, disputed[is_complete[disputed]]):
        chosen.append(some[:: math.ceil(len(some) / _WATCHED_ROWS) or 1])
    rows = np.unique(np.concatenate(chosen))
    return inputs.take(rows, pd.RangeIndex(len(rows)))


def _watch(expression: Expression, sample: Inputs, learnt: Learnt, name: str) -> Fate:
    """What the code does with one column's integers, if the others have the types of `learnt`."""
    fate = Fate()
    column = pd.Series([Watched(one, fate) for one in sample.rows[name].to_numpy()], dtype=object)
    # The summaries are computed again, as they too may spell it.
    learnt = replace(learnt, constants={}, transforms=copy.deepcopy(learnt.transforms))
    with suppress(Exception), np.errstate(over="ignore"):
        run_code(expression, replace(sample, rows=sample.rows | {name: column}), learnt, False)
        fate.followed = True
    return fate


def _depends_on_width(expression: Expression, sample: Inputs, whole: list[str], name: str) -> bool:
    """Whether 32 bits give another answer than 64, which only arithmetic that wraps can do."""
    narrow = sample.rows[name].astype(np.int32)
    one, other = (
        _if_it_runs(expression, replace(sample, rows=sample.rows | {name: column}), whole)
        for column in (sample.rows[name], narrow)
    )
    fits = (narrow == sample.rows[name]).all()
    return bool(fits and one and other and _differ(one, other))


def _differ(one: Fitted, other: Fitted) -> bool:
    return bool(unlike_rows(one.factor, other.factor).size)


def _labels(factor: Factor) -> set[str]:
    return set(map(str, factor.values[~factor.missing].unique()))


def _needs_both(names: list[str]) -> ValueError:
    return ValueError(
        f"it gives one answer if {listed(names)} holds integers and another if floats, and either "
        "could be wrong. Compute the term as a column."
    )


def _in_best_types(expression: Expression, inputs: Inputs) -> Fitted:
    """Integers are read as floats, which never wrap around or cut off a fraction.

    A column keeps its integers if the code fails on floats, spells them as text, or needs more
    digits of them than a float has. All do where they only become levels, so that 3 is not "3.0".
    """
    found, names = _with_fewest_integers(expression, inputs), inputs.integer_names()
    is_plain_number = expression.is_arithmetic and not found.factor.is_categorical
    if found.learnt.exact or not names or (is_plain_number and not any(map(inputs.is_long, names))):
        return found
    exact = _if_it_runs(expression, inputs, exact=True) or found
    if expression.is_column_or_factor:
        return exact
    disputed = unlike_rows(found.factor, exact.factor)
    samples = {
        name: _sample(inputs, name, found.factor, disputed)
        for name in names
        if name not in found.learnt.needs_whole
    }
    fates = {name: _watch(expression, rows, exact.learnt, name) for name, rows in samples.items()}

    def wraps_beside(whole: list[str], name: str) -> bool:
        learnt = replace(found.learnt, needs_whole=whole)
        return _watch(expression, samples[name], learnt, name).wrapped

    # Long integers come first, as those that are spelt may wrap only in a product with them.
    spelt = [name for name, fate in fates.items() if fate.spelt]
    long = [name for name in fates if disputed.size and inputs.is_long(name) and name not in spelt]
    whole = [*found.learnt.needs_whole, *spelt, *long]
    for name in long + spelt:
        if wraps_beside(whole, name):
            if name in spelt:
                raise _needs_both([name])
            whole.remove(name)
    if whole != found.learnt.needs_whole:
        kept = _first_that_runs(expression, inputs, whole)
        found = kept if spelt or _differ(kept, found) else found

    # Where the code could not be followed, only its answers can tell whether the type matters.
    lost = [name for name, fate in fates.items() if not (fate.followed or name in whole)]
    more = [*found.learnt.needs_whole, *lost]
    kept = (_if_it_runs(expression, inputs, more) if lost and disputed.size else None) or found
    if _differ(kept, found) and not any(
        wraps_beside(more, name) or _depends_on_width(expression, samples[name], more, name)
        for name in lost
    ):
        if not found.factor.is_categorical:
            raise _needs_both(lost)
        found = kept

    has_same_levels = found.factor.is_categorical and not _differ(found, exact)
    if has_same_levels and (lost or _labels(found.factor) != _labels(exact.factor)):
        return Fitted(exact.factor, replace(exact.learnt, needs_whole=found.learnt.needs_whole))
    return found


def learn(expression: Expression, inputs: Inputs) -> tuple[Factor, Learnt]:
    """A factor on the training rows, and all that is learnt with it."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return as_factor(values, expression, inputs.index), Learnt()
    inputs = inputs.only(expression.references)
    try:
        found = _in_best_types(expression, inputs)
    except Exception as fault:
        raise cannot_evaluate(expression, fault) from fault
    if inputs.frequencies is not None:
        _refuse_unweighted_summaries(expression, inputs, found.learnt)
    return found


def learn_on(expression: Expression, inputs: Inputs, chosen: Flags) -> tuple[Factor, Learnt]:
    """On a subset. A lag still reads the whole table, but nothing is learnt from the other rows."""
    if chosen.all():
        return learn(expression, inputs)
    rows = np.flatnonzero(chosen)
    if not expression.has_lag:
        return learn(expression, inputs.only(expression.references).take(rows))
    factor, learnt = learn(expression, inputs)
    return factor.take(rows), learnt


def _refuse_unweighted_summaries(expression: Expression, inputs: Inputs, learnt: Learnt) -> None:
    for reference in expression.references:
        calls = [call for call in reference.calls if call in learnt.constants]
        if calls and inputs.key(reference) in inputs.rows:
            raise ValueError(
                f"{calls[0]} in the formula would ignore freq_weights. Use center(), scale() or "
                "bs(), which count them, or write the number out."
            )
