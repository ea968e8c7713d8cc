"""What `get_margeff` moves as a whole, and the columns whose own effects would mislead.

The derivative by the column `x` is not the effect of x if `x:z` or `I(x**2)` stands still. Nor is
one dummy's change from 0 to 1 the effect of its level, if a row's own dummy stays at 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Integers
from fastlogit.inference.data._variables import Variable, columns_of
from fastlogit.inference.formula._calls import BASES
from fastlogit.inference.formula._counterfactual import FormulaVariables, WholeFactor
from fastlogit.inference.formula._two_codes import codes_of


class MarginVariables(NamedTuple):
    # Variables, and computed factors such as `pd.cut(x, bins)`, that move several columns.
    spread_out: dict[Any, Variable]
    # Factors that other columns depend on, but which effects cannot give other values.
    tied: list[str]
    tied_columns: Integers


def _is_main_effect(formula: FormulaVariables, text: str) -> bool:
    """Whether it is in no interaction."""
    terms = (formula.encoding["terms"][at] for at in formula.terms_with_factor(text))
    return all(len(term) == 1 for term in terms)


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
            if keys.get(source.name) in stuck:
                readers[source.name, source.lags].append((text, source.selection))

    def are_tied(name: str, texts: set[str], selections: set[str | None]) -> bool:
        overlap = len(selections) == 1 or None in selections
        if all(formula.is_coded(text) and _is_main_effect(formula, text) for text in texts):
            # Each of `pd.cut(age, bins) + I(age > 60)` may be held as the other moves.
            return overlap and any(len(formula.reads[text]) > 1 for text in texts)
        column = inputs.rows.get(name)
        return overlap or (column is not None and column.ndim == 1 and column.dtype.kind in "biuf")

    shared = set()
    for (name, _), own in readers.items():
        for (one, selection), (other, others) in combinations(own, 2):
            if one != other and are_tied(name, {one, other}, {selection, others}):
                shared |= {one, other}
    return shared


def _has_separate_columns(formula: FormulaVariables, text: str, dummy: bool) -> bool:
    """A matrix from outside has. A factor's dummies have a slope each, but cannot change alone."""
    if len(formula.columns_of_terms(formula.terms_with_factor(text))) < 2:
        return True
    if formula.is_coded(text):
        return not dummy
    callees = {callee for one in formula.expressions[text].references for callee in one.callees}
    reads_matrices = all(formula.inputs.rows[name].ndim == 2 for name in formula.reads[text])
    return reads_matrices and callees.isdisjoint(BASES)


def _as_factor_if_coded(formula: FormulaVariables, variable: Variable) -> Variable:
    """A step that is no unit gets a row under its level's name, as a factor's does."""
    if not variable.has_slope:  # Computed factors move under their own names.
        return variable
    codes = codes_of(formula, variable) if variable.is_binary else variable.codes
    if codes is None:
        return variable
    factor = None if codes[1] - codes[0] == 1 else str(variable.name)
    return replace(variable, levels=codes, factor=factor)


def margin_variables(
    formula: FormulaVariables, variables: Mapping[Any, Variable], dummy: bool
) -> MarginVariables:
    variables = {name: _as_factor_if_coded(formula, one) for name, one in variables.items()}
    movable = {
        name
        for name, one in variables.items()
        if one.factor or (one.has_slope and (one.contrasted or formula.moves_smoothly(one)))
    }
    sharing = _factors_that_share_a_value(formula, movable)
    known: dict[Any, Variable] = {}
    tied = []
    for text in formula.expressions:
        if own := formula.reads[text] & movable:
            known |= {name: one for name, one in variables.items() if name in own}
            continue
        terms = formula.terms_with_factor(text)
        if text in sharing:
            tied.append(text)
        elif formula.has_levels(text) and not formula.has_lag(terms):
            known[WholeFactor(text)] = formula.whole_factor(text)
        elif not (_is_main_effect(formula, text) and _has_separate_columns(formula, text, dummy)):
            tied.append(text)
    shared = columns_of([one for one in known.values() if len(one.columns) > 1])
    spread_out = {name: one for name, one in known.items() if np.isin(one.columns, shared).any()}
    # In `I((x > 2) * z) + z`, z moves both columns, and x has neither an effect nor a mean.
    tied += [
        text
        for text, names in formula.reads.items()
        if not names.isdisjoint(spread_out) and not names <= movable
    ]
    return MarginVariables(
        spread_out,
        tied,
        formula.columns_of_terms(formula.terms_with([*map(WholeFactor, tied)])),
    )
