"""Rule 3, for values: a factor must give the same for a row alone as among the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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


def check_row_by_row(
    expression: Expression, factor: Factor, inputs: Inputs, learnt: Learnt, chosen: Any
) -> None:
    """`chosen` are the factor's rows among those of `inputs`."""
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
            "pd.cut fixed edges and pd.to_datetime a format, write the commonest value as "
            "x.mode()[0], and compute anything else as a column first."
        )


def check_new_gaps(
    expression: Expression, factor: Factor, inputs: Inputs, evaluate: Callable[[Inputs], Factor]
) -> None:
    """A fit without gaps cannot show that a user's function fills them from other rows."""
    if len(inputs.index) == 1 or not (
        expression.applications or inputs.users_functions(expression)
    ):
        return
    for name in sorted(inputs.row_names(expression.references)):
        filled = np.flatnonzero(inputs.missing(name) & ~factor.missing)
        for row in {*filled[:1], *filled[-1:]}:
            try:
                alone = evaluate(inputs.take([row], pd.RangeIndex(1)))
            except ValueError:  # Code can fail on a column of nothing but gaps.
                continue
            if not are_alike(factor.take([row]), alone):
                raise ValueError(
                    f"{expression.text} fills the gaps of {name!r} from the other new rows. Fill "
                    "them first, or fit a term such as x.fillna(x.mean()), which keeps its value."
                )
