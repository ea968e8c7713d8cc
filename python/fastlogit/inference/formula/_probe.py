"""Rule 3, for values: a factor must give the same for a row alone as among the others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, Learnt, apply, are_alike
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import pd

_MOST_ROWS = 10_000


def _trials(usable: Any, inputs: Inputs) -> Iterator[Any]:
    """Half the rows, and then alone the ones that other rows would most likely change."""
    half = min(_MOST_ROWS, (len(usable) + 1) // 2)
    yield np.random.default_rng(0).choice(usable, half, replace=False)
    single: set[Any] = {0, len(usable) - 1}
    for name, column in inputs.rows.items():
        if (gaps := inputs.missing(name)[usable]).any():  # for what fills them
            single.add(gaps.argmax())
        if column.ndim == 1 and column.dtype.kind in "iuf" and not gaps.all():  # for what trims
            values = column.to_numpy(float, na_value=np.nan)[usable]
            single |= {np.nanargmin(values), np.nanargmax(values)}
    yield from (usable[[at]] for at in sorted(single))


def _fills_from_other_rows(name: str, expression: Expression, rows: Inputs, learnt: Learnt) -> bool:
    """Whether a made-up gap gets a value among other rows that it does not get alone."""
    rows = rows.with_gap(name)
    try:
        among = apply(expression, rows, learnt).take([0])
    except ValueError:
        return False
    try:
        return not are_alike(among, apply(expression, rows.take([0]), learnt))
    except ValueError:
        return not among.missing[0]


def check_row_by_row(
    expression: Expression, factor: Factor, inputs: Inputs, learnt: Learnt, chosen: Any
) -> None:
    """`chosen` are the factor's rows among those of `inputs`.

    If only a gap would depend on the other rows, and the fit has none, `learnt` is told so.
    """
    if expression.is_column or expression.has_lag or factor.missing.all():
        return
    references = learnt.still_read(expression)
    inputs = inputs.only(references)
    inputs = inputs if chosen.all() else inputs.take(np.flatnonzero(chosen))

    def agrees(rows: Any) -> bool:
        try:
            alone = apply(expression, inputs.take(rows, pd.RangeIndex(len(rows))), learnt)
        except ValueError:
            return False
        return are_alike(factor.take(rows), alone)

    is_pooled = inputs.row_names(one for one in references if one.is_pooled)
    if is_pooled or not all(map(agrees, _trials(np.flatnonzero(~factor.missing), inputs))):
        raise ValueError(
            f"{expression.text} depends on the other rows, so it would mean something else on "
            "new ones. The formula's own center(x), scale(x), poly(x, 2) and bs(x, df=4) "
            "remember the training rows, unless you import a function of that name. Give "
            "pd.cut fixed edges and pd.to_datetime a format, and compute anything else as a column "
            "first."
        )
    filled = inputs.row_names(filter(inputs.is_filled, references))
    if complete := [name for name in sorted(filled) if not inputs.missing(name).any()]:
        rows = np.flatnonzero(~factor.missing)[:_MOST_ROWS]
        sample = inputs.take(rows, pd.RangeIndex(len(rows)))
        learnt.required = [
            name
            for name in complete
            if sample.rows[name].ndim == 1
            and _fills_from_other_rows(name, expression, sample, learnt)
        ]
