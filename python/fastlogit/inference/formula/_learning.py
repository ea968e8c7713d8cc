"""A factor on the training rows: which of its integers stay integers, and what it learns."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastlogit._types import Flags
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import (
    Factor,
    Fitted,
    Learnt,
    as_factor,
    cannot_evaluate,
    first_that_runs,
    if_it_runs,
    needs_other_rows,
    run_code,
    unlike_rows,
)
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._integers import (
    are_same_levels,
    columns_to_keep_whole,
    disputed_rows,
)


def _with_fewest_integers(expression: Expression, inputs: Inputs) -> Fitted:
    """In floats, but for the columns without whose integers the code fails, as an index does."""
    try:
        return first_that_runs(expression, inputs)
    except Exception:
        if not (names := inputs.integer_names()):
            raise
    # If this fails too, its message is the one that the user would get from pandas.
    whole, found = names, first_that_runs(expression, inputs, names)
    for name in names:
        fewer = [other for other in whole if other != name]
        if fewer and (trial := if_it_runs(expression, inputs, fewer)):
            found, whole = trial, fewer
    return found


def _labels(factor: Factor) -> set[str]:
    return set(map(str, factor.values[~factor.missing].unique()))


def _are_spelt_as_floats(kept: Fitted, floats: Fitted) -> bool:
    """NumPy makes floats of integers with gaps, and new rows without any must be spelt alike."""
    if not kept.factor.is_categorical or disputed_rows(kept, floats).size:
        return False
    return any(label.endswith(".0") for label in _labels(kept.factor))


def in_best_types(expression: Expression, inputs: Inputs) -> Fitted:
    """Integers are read as floats, which never wrap around and take any new value.

    A column keeps its integers if floats would give another answer, as when the code indexes with
    them, spells them or needs all their digits. All do if they only become levels, or 3 would be
    named "3.0".
    """
    found, names = _with_fewest_integers(expression, inputs), inputs.integer_names()
    is_plain_number = expression.is_arithmetic and not (
        found.factor.is_categorical or found.learnt.needs_whole
    )
    if not names or (is_plain_number and not any(map(inputs.is_long, names))):
        return found
    if expression.is_column_or_factor:
        return if_it_runs(expression, inputs, exact=True) or found
    whole = columns_to_keep_whole(expression, inputs, found.learnt)
    if whole != found.learnt.needs_whole:
        kept = first_that_runs(expression, inputs, whole)
        if any(inputs.missing(name).any() for name in whole) and _are_spelt_as_floats(kept, found):
            return found
        found = kept
    exact = found.factor.is_categorical and if_it_runs(expression, inputs, whole, exact=True)
    if exact and are_same_levels(exact, found) and _labels(exact.factor) != _labels(found.factor):
        return exact
    return found


def learn(expression: Expression, inputs: Inputs) -> tuple[Factor, Learnt]:
    """A factor on the training rows, and all that is learnt with it."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return as_factor(values, expression, inputs.index), Learnt()
    inputs = inputs.only(expression.references)
    try:
        found = in_best_types(expression, inputs)
    except Exception as fault:
        raise cannot_evaluate(expression, fault) from fault
    _refuse_lags_of_factors(expression)
    _refuse_other_rows_from_outside(expression, inputs, found.learnt)
    if inputs.frequencies is not None:
        _refuse_unweighted_summaries(expression, inputs, found.learnt)
    return found


def learn_on(expression: Expression, inputs: Inputs, chosen: Flags) -> tuple[Factor, Learnt]:
    """On a subset, from which alone it learns. A term with a lag reads the whole table."""
    if not (expression.has_lag or chosen.all()):
        return learn(expression, inputs.only(expression.references).take(np.flatnonzero(chosen)))
    factor, learnt = learn(expression, inputs)
    return factor if chosen.all() else factor.take(np.flatnonzero(chosen)), learnt


def _changes_with_alignment(expression: Expression, inputs: Inputs, learnt: Learnt) -> bool:
    """Whether pandas gives other values if it aligns the result, where we align each input."""
    unaligned = inputs.before_alignment(inputs.row_names(learnt.still_read(expression)))
    with suppress(Exception):
        ours, theirs = (
            as_factor(run_code(expression, one, learnt, False).value, expression, one.index)
            for one in (inputs, unaligned)
        )
        theirs = as_factor(theirs.values, expression, inputs.index)
        theirs = replace(theirs, metadata=ours.metadata)
        return bool((ours.missing & ~theirs.missing).any() or unlike_rows(ours, theirs).size)
    # Without that trial, nothing shows whether a larger frame's other rows were pooled.
    larger = {
        name
        for name, given in inputs.unaligned.items()
        if given.ndim == 2 and not given.index.isin(inputs.index).all()
    }
    is_opaque = bool(inputs.users_functions(expression))
    uses = learnt.still_read(expression)
    return any(is_opaque or one.is_pooled for one in uses if inputs.key(one) in larger)


def _refuse_other_rows_from_outside(expression: Expression, inputs: Inputs, learnt: Learnt) -> None:
    names = inputs.row_names(learnt.still_read(expression)) & inputs.unaligned.keys()
    if not names:
        return
    # pandas cannot compare a call on outside values with a column, so it is tried alone too.
    calls = {call for one in learnt.still_read(expression) for call in one.calls}
    parts = [
        part
        for part in map(expression.part, calls)
        if (own := inputs.row_names(learnt.still_read(part))) and own <= names
    ]
    if expression.has_lag or any(
        _changes_with_alignment(one, inputs, learnt) for one in (expression, *parts)
    ):
        raise needs_other_rows(min(names), expression)


def _refuse_lags_of_factors(expression: Expression) -> None:
    """A lag returns plain values, so integer levels would be fitted as one number."""
    lags = expression.lags.values()
    for reference in expression.references:
        callees = (one for one in reference.callees if one != "groupby")
        if any(outer in lags and inner == "C" for outer, inner in pairwise(callees)):
            raise ValueError(f"{expression.text} lags a factor. Put C() outside: C(x.shift(1)).")


def _refuse_unweighted_summaries(expression: Expression, inputs: Inputs, learnt: Learnt) -> None:
    for reference in expression.references:
        calls = [call for call in reference.calls if call in learnt.constants]
        # Repeating rows changes neither their distinct values nor the order of those.
        first_use = next((one for one in reversed(reference.callees) if one != "dropna"), None)
        # A row that counts 0 times may still name one of a factor's levels.
        is_level = reference.is_lookup and "C" in reference.callees
        is_distinct = first_use == "unique" and (is_level or np.all(inputs.frequencies))
        is_unchanged = reference.is_declared or is_distinct
        if calls and inputs.key(reference) in inputs.rows and not is_unchanged:
            raise ValueError(
                f"{calls[0]} in the formula would ignore freq_weights. Use center(), scale() or "
                "bs(), which count them, or write the number out."
            )
