"""Rule 3, for values: a factor must give the same for a row alone as among the others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, Learnt, apply, are_alike
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import pd

_MOST_ROWS = 10_000


def _telling_rows(usable: Any, inputs: Inputs, extremes: bool = True) -> set[Any]:
    """The rows that others would most likely change: gaps are filled, and extremes are trimmed."""
    rows = set()
    for name, column in inputs.rows.items():
        gaps = inputs.missing(name)[usable]
        rows |= {*usable[gaps][:1], *usable[gaps][-1:]}
        if extremes and column.ndim == 1 and column.dtype.kind in "iuf" and not gaps.all():
            values = column.to_numpy(float, na_value=np.nan)[usable]
            rows |= {usable[np.nanargmin(values)], usable[np.nanargmax(values)]}
    return rows


def _agrees(
    rows: Any, factor: Factor, inputs: Inputs, evaluate: Callable[[Inputs], Factor]
) -> bool:
    """Whether some rows get the same values by themselves."""
    try:
        alone = evaluate(inputs.take(rows, pd.RangeIndex(len(rows))))
    except ValueError:
        return False
    return are_alike(factor.take(rows), alone)


def check_row_by_row(
    expression: Expression, factor: Factor, inputs: Inputs, learnt: Learnt, chosen: Any
) -> None:
    """`chosen` are the factor's rows among those of `inputs`."""
    if expression.is_column or expression.has_lag or factor.missing.all():
        return
    references = learnt.still_read(expression)
    inputs = inputs.only(references)
    inputs = inputs if chosen.all() else inputs.take(np.flatnonzero(chosen))
    usable = np.flatnonzero(~factor.missing)
    half = np.random.default_rng(0).choice(usable, min(_MOST_ROWS, (len(usable) + 1) // 2), False)
    single = sorted({usable[0], usable[-1]} | _telling_rows(usable, inputs))
    evaluate = partial(apply, expression, learnt=learnt)
    if inputs.row_names(one for one in references if one.is_pooled) or not all(
        _agrees(rows, factor, inputs, evaluate) for rows in (half, *([row] for row in single))
    ):
        raise ValueError(
            f"{expression.text} depends on the other rows, so it would mean something else on "
            "new ones. The formula's own center(x), scale(x), poly(x, 2) and bs(x, df=4) "
            "remember the training rows, unless you import a function of that name. Give "
            "pd.cut fixed edges and pd.to_datetime a format, write the commonest value as "
            "x.mode()[0] if at most five tie, and compute anything else as a column first."
        )


def check_new_fills(
    expression: Expression, factor: Factor, inputs: Inputs, evaluate: Callable[[Inputs], Factor]
) -> None:
    """A fit without gaps cannot show that the code fills them from other rows."""
    if expression.is_column or len(inputs.index) == 1:
        return
    applied = (f"{name}()" for names in expression.applications.values() for name in names)
    fills = inputs.handles_missing(applied) or any(map(inputs.is_filled, expression.references))
    has_function = bool(expression.applications or inputs.users_functions(expression))
    if not (fills or has_function):
        return
    # A function that fills may also make its own gaps, of extreme codes such as 999.
    own = inputs.only(expression.references)
    rows = _telling_rows(np.flatnonzero(~factor.missing), own, extremes=fills and has_function)
    if not all(_agrees([row], factor, inputs, evaluate) for row in sorted(rows)):
        raise ValueError(
            f"{expression.text} fills gaps from the other new rows, or fails on a gap alone. Fill "
            "them first, or fit a term such as x.fillna(x.mean()), which keeps its value."
        )
