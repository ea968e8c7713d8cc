"""Numbers with two codes, which have neither slope nor mean in `(sex == 2) * age`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit.inference.data._variables import Variable
from fastlogit.inference.formula._calls import KINKS
from fastlogit.inference.formula._counterfactual import FormulaVariables
from fastlogit.inference.formula._table import pd

_ROUNDING = 1e-6  # of a column's change, as it may be computed in float32


def _is_straight(formula: FormulaVariables, name: Any, low: float, high: float) -> bool:
    """Whether a variable's columns are linear between two values, and a little past them."""
    count = len(formula.inputs.index)
    rows = formula.rows(formula.inputs.take(np.arange(count), pd.RangeIndex(count)), {})
    with suppress(ValueError):  # The code may take no other values.
        start = rows.columns({name: low})
        rise = rows.columns({name: high}) - start
        errors = (
            rows.columns({name: low + share * (high - low)}) - start - share * rise
            for share in (0.25, -0.25, 1.25)
        )
        return all(np.all(abs(one).sum(0) <= _ROUNDING * abs(rise).sum(0)) for one in errors)
    return False


def codes_of(formula: FormulaVariables, variable: Variable) -> list[float] | None:
    """Its two values, if it must step from one to the other. `formula` has the fit's rows."""
    if variable.is_linear or variable.levels is not None:
        return None
    name = variable.name
    codes = sorted(formula.inputs.rows[name].dropna().unique()[:3].tolist())
    if len(codes) != 2:
        return None
    # Two doses keep their slope in smooth arithmetic, such as `np.log(dose)`.
    is_smooth = not any(
        formula.is_coded(text)
        or formula.expressions[text].has_cut_off
        or any(KINKS.intersection(one.callees) for one in formula.expressions[text].references)
        for text in formula.readers(name)
    )
    if is_smooth and variable.has_slope and codes[1] - codes[0] != 1:
        return None
    return None if _is_straight(formula, name, *codes) else codes
