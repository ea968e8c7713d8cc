"""What `get_margeff` moves as a whole, and the columns whose own effects would mislead.

The derivative by the column `x` is not the effect of x if `x:z` or `I(x**2)` stands still. Nor is
one dummy's change from 0 to 1 the effect of its level, if a row's own dummy stays at 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit._types import Integers
from fastlogit.inference.data._variables import Variable, columns_of
from fastlogit.inference.formula._calls import BASES
from fastlogit.inference.formula._counterfactual import FormulaVariables, WholeFactor


def _factors_that_share_a_number(formula: FormulaVariables, movable: set[Any]) -> set[str]:
    """As in `lag(x) + I(lag(x)**2)`. A variable and its lags are apart, as in `x + lag(x)`."""
    inputs, users, numbers = formula.inputs, defaultdict(set), set()
    for text, expression in formula.expressions.items():
        stuck = formula.reads[text] - movable
        for part in expression.parts() if stuck and not formula.is_coded(text) else ():
            if names := inputs.row_names(part.references) & stuck:
                users[part.key].add(text)
                column = inputs.rows[names.pop()]
                holds_numbers = column.ndim == 1 and column.dtype.kind in "iuf"
                if part.is_operand or (part.is_name and holds_numbers):
                    numbers.add(part.key)
    return {text for key in numbers if len(users[key]) > 1 for text in users[key]}


def _has_separate_columns(formula: FormulaVariables, text: str, dummy: bool) -> bool:
    """A matrix from outside has. A factor's dummies have a slope each, but cannot change alone."""
    if formula.is_coded(text):
        return not dummy
    callees = {callee for one in formula.expressions[text].references for callee in one.callees}
    reads_matrices = all(formula.inputs.rows[name].ndim == 2 for name in formula.reads[text])
    return reads_matrices and callees.isdisjoint(BASES)


def spread_out_and_tied(
    formula: FormulaVariables, variables: Mapping[Any, Variable], dummy: bool
) -> tuple[dict[Any, Variable], Integers]:
    """Returns what moves through several columns, and the columns that must not move alone.

    The first are variables, and computed factors such as `pd.cut(x, bins)`. The second come from
    lags, dates, text and outside frames, which effects cannot give other values.
    """
    known = {name: one for name, one in variables.items() if one.has_slope or one.factor}
    movable = set(known)
    tied = _factors_that_share_a_number(formula, movable)
    for text in formula.expressions:
        if not formula.reads[text].isdisjoint(movable):
            continue
        terms = formula.terms_with([WholeFactor(text)])
        has_several = len(formula.columns_of_terms(terms)) > 1
        if formula.has_levels(text) and not formula.has_lag(terms):
            known[WholeFactor(text)] = formula.whole_factor(text)
        elif has_several and (len(terms) > 1 or not _has_separate_columns(formula, text, dummy)):
            tied.add(text)
    shared = columns_of([one for one in known.values() if len(one.columns) > 1])
    return (
        {name: one for name, one in known.items() if np.isin(one.columns, shared).any()},
        formula.columns_of_terms(formula.terms_with([*map(WholeFactor, tied)])),
    )
