"""What `get_margeff` moves as a whole, and the columns whose own effects would mislead.

The derivative by the column `x` is not the effect of x if `x:z` or `I(x**2)` stands still. Nor is
one dummy's change from 0 to 1 the effect of its level, if a row's own dummy stays at 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from fastlogit._types import Integers
from fastlogit.inference.data._variables import Variable, columns_of
from fastlogit.inference.formula._calls import BASES
from fastlogit.inference.formula._counterfactual import FormulaVariables, WholeFactor


def _factors_that_share_a_value(formula: FormulaVariables, movable: set[Any]) -> set[str]:
    """As in `lag(x) + lag(x**2)`. Different lags are apart, and so are a date's year and month."""
    inputs = formula.inputs
    readers = defaultdict(list)  # by name and lags: each factor's text, and what it selects
    for text, expression in formula.expressions.items():
        stuck = formula.reads[text] - movable
        if not stuck:
            continue
        keys = {one.path[0]: inputs.key(one) for one in expression.references}
        for source in expression.sources():
            if (key := keys.get(source.name)) in stuck:
                column = inputs.rows[key]
                is_number = column.ndim == 1 and column.dtype.kind in "biuf" and key == source.name
                selection = None if is_number else source.selection
                readers[source.name, source.lags].append((text, selection))

    def is_grouping(text: str) -> bool:
        """Two of these, as in `I(age > 30) + I(age > 60)`, may each be held as the other moves."""
        return formula.is_coded(text) and len(formula.reads[text]) == 1

    shared = set()
    for own in readers.values():
        for (one, selection), (other, others) in combinations(own, 2):
            overlap = selection == others or None in (selection, others)
            if one != other and overlap and not (is_grouping(one) and is_grouping(other)):
                shared |= {one, other}
    return shared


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
    movable = {name for name, one in variables.items() if one.has_slope or one.factor}
    sharing = _factors_that_share_a_value(formula, movable)
    known: dict[Any, Variable] = {}
    tied = []
    for text in formula.expressions:
        if own := formula.reads[text] & movable:
            known |= {name: one for name, one in variables.items() if name in own}
            continue
        whole = WholeFactor(text)
        terms = formula.terms_with([whole])
        if text in sharing:
            tied.append(whole)
        elif formula.has_levels(text) and not formula.has_lag(terms):
            known[whole] = formula.whole_factor(text)
        elif len(terms) > 1 or (
            len(formula.columns_of_terms(terms)) > 1
            and not _has_separate_columns(formula, text, dummy)
        ):
            tied.append(whole)
    shared = columns_of([one for one in known.values() if len(one.columns) > 1])
    return (
        {name: one for name, one in known.items() if np.isin(one.columns, shared).any()},
        formula.columns_of_terms(formula.terms_with(tied)),
    )
