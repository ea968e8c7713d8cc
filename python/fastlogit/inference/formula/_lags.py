"""Rule 2, for lags: each is a column that is computed first, on the whole table."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._types import Flags
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, Learnt, run_code
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._learning import learn
from fastlogit.inference.formula._table import narrow_type, settle


def _in_tables_types(lag: Expression, inputs: Inputs, learnt: Learnt) -> Any:
    """The lag as pandas gives it, where ours is computed in 64-bit floats. None if that fails."""
    names = inputs.row_names(lag.references)
    if names.isdisjoint([*inputs.narrow, *inputs.integer_names()]):
        return None
    rows = {
        name: inputs.rows[name].astype(inputs.narrow[name]) for name in names & {*inputs.narrow}
    }
    held = replace(inputs, rows=inputs.rows | rows)
    with suppress(Exception), np.errstate(over="ignore"):
        return run_code(lag, held, replace(learnt, exact=True), learning=False).value
    return None


def _with_column(name: str, lag: Expression, inputs: Inputs) -> Inputs:
    """Integers and float32 keep their type, which spells levels and places cut-offs."""
    if outside := sorted(inputs.row_names(lag.references) & inputs.realigned):
        raise ValueError(
            f"{lag.text} lags {outside[0]!r}, whose rows are not the table's, so it is unclear "
            "which row comes before. Compute the lag as a column first."
        )
    factor, learnt = learn(lag, inputs)
    column, plain = factor.values, _in_tables_types(lag, inputs, learnt)
    if getattr(getattr(plain, "dtype", None), "kind", None) == "i" and column.ndim == 1:
        with suppress(TypeError):
            column = settle(column.astype("Int64"), lag.text)
    narrow = inputs.narrow | narrow_type(name, plain)
    return replace(inputs, rows=inputs.rows | {name: column}, narrow=narrow)


def _with_lags_as_columns(expression: Expression, inputs: Inputs) -> tuple[Expression, Inputs]:
    def name_of(lag: Expression) -> str | None:
        nonlocal inputs
        if not inputs.row_names(lag.references):
            return None
        name = f"lag {len(inputs.rows)} in {expression.text}"
        inputs = _with_column(name, lag, inputs)
        return name

    rest = expression.with_lags_named(name_of)
    return rest, inputs


def learn_on(expression: Expression, inputs: Inputs, chosen: Flags) -> tuple[Factor, Learnt]:
    """On a subset. A lag still reads the whole table, but nothing is learnt from the other rows."""
    if expression.has_lag:
        expression, inputs = _with_lags_as_columns(expression, inputs)
    if not chosen.all():
        inputs = inputs.only(expression.references).take(np.flatnonzero(chosen))
    return learn(expression, inputs)
