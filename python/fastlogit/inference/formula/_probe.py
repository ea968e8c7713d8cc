"""Rule 3, for values: a factor must give the same for a row alone as among the others."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, Learnt, apply, are_alike
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import extremes, pd

_MOST_ROWS = 10_000
_NOISE = 1e-5  # of a column's mean size, as the rounding of a float32 product varies with the batch


def _gaps(usable: Any, inputs: Inputs) -> list[Any]:
    """Each column's gaps, among the rows that have a value."""
    return [usable[inputs.missing(name)[usable]] for name in inputs.rows]


def _first_and_last(gaps: list[Any]) -> set[Any]:
    return {row for own in gaps for row in (*own[:1], *own[-1:])}


def _telling_rows(factor: Factor, inputs: Inputs) -> list[Any]:
    """The rows that others would most likely change: gaps are filled, and extremes are trimmed.

    The factor's own extremes show codes that count the levels which are there, as `cat.codes` do.
    """
    usable = np.flatnonzero(~factor.missing)
    rows = {usable[0], usable[-1]} | _first_and_last(_gaps(usable, inputs))
    own = [column for _, column in pd.DataFrame(factor.values).iloc[:, :1].items()]
    for column in (*own, *inputs.rows.values()):
        if column.ndim == 1:
            rows |= {*usable[extremes(column.iloc[usable])]}
    return sorted(rows)


def _agrees(
    rows: Any, factor: Factor, inputs: Inputs, evaluate: Callable[[Inputs], Factor], noise: Any = 0
) -> bool | None:
    """Whether some rows get the same values by themselves, or None if the code fails on them."""
    try:
        alone = evaluate(inputs.take(rows, pd.RangeIndex(len(rows))))
    except ValueError:
        return None
    return are_alike(factor.take(rows), alone, noise)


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
    single = _telling_rows(factor, inputs)
    evaluate = partial(apply, expression, learnt=learnt)
    if inputs.row_names(one for one in references if one.is_pooled) or not all(
        _agrees(rows, factor, inputs, evaluate) for rows in (half, *([row] for row in single))
    ):
        raise ValueError(
            f"{expression.text} depends on the other rows, so it would mean something else on "
            "new ones. The formula's own center(x), scale(x), poly(x, 2) and bs(x, df=4) "
            "remember the training rows, unless you import a function of that name. Give "
            "pd.cut fixed edges and pd.to_datetime a format, write the commonest value as "
            "x.mode()[0] if at most five tie, look a group's summary up in a variable, as in "
            "job.map(medians), and compute anything else as a column first."
        )


def _mean_size(values: Any) -> Any:
    return np.nan_to_num(abs(values.astype(float)), posinf=0).mean(axis=0)


def _may_fill_from_rows(expression: Expression, inputs: Inputs, learnt: Learnt) -> bool:
    """A fill with a number, or with a summary that the fit has kept, cannot."""
    if expression.applications or inputs.users_functions(expression):
        return True
    own = [one for one in learnt.still_read(expression) if inputs.key(one) in inputs.rows]
    has_fallback = any(one.is_filled for one in own) and any(one.is_indirect for one in own)
    return has_fallback or any({"mode", "describe"} & {*one.callees} for one in own)


def _gaps_follow_values(
    name: str, factor: Factor, inputs: Inputs, evaluate: Callable[[Inputs], Factor], noise: Any
) -> bool:
    """Whether the rows that lack a column change when all the others take one of its values.

    Each row stays in its group, so this shows a fill whose code fails on a group of only gaps.
    """
    column, is_gap = inputs.rows[name], inputs.missing(name)
    if not (filled := np.flatnonzero(is_gap & ~factor.missing)).size or is_gap.all():
        return False
    present = np.flatnonzero(~is_gap)
    ranks = pd.factorize(column.iloc[present], sort=True)[0]
    for donor in {*present[[ranks.argmin(), ranks.argmax()]]}:  # A cut-off lies between these.
        copies = column.iloc[np.where(is_gap, np.arange(len(column)), donor)].set_axis(inputs.index)
        with suppress(ValueError):
            found = evaluate(replace(inputs, rows=inputs.rows | {name: copies}))
            if not are_alike(factor.take(filled), found.take(filled), noise):
                return True
    return False


def check_new_fills(
    expression: Expression,
    factor: Factor,
    inputs: Inputs,
    learnt: Learnt,
    evaluate: Callable[[Inputs], Factor],
) -> None:
    """A fit without gaps or codes such as 999 cannot show that other rows fill them."""
    if expression.is_column or len(factor.missing) < 2 or factor.missing.all():
        return
    if not _may_fill_from_rows(expression, inputs, learnt):
        return
    usable = np.flatnonzero(~factor.missing)
    inputs = inputs.only(expression.references)
    rows, values = _telling_rows(factor, inputs), factor.values.iloc[usable].to_numpy()
    noise = 0 if factor.is_categorical else _NOISE * _mean_size(values)
    agrees = partial(_agrees, factor=factor, inputs=inputs, evaluate=evaluate, noise=noise)
    differs = (values != values[0]).reshape(len(usable), -1).any(axis=1)
    if differs.any():
        gaps = _gaps(usable, inputs)
        filled, others = sorted(_first_and_last(gaps)), usable[[0, differs.argmax()]]
        # Copies of one row outnumber the rest, which moves a mean, a median or a mode.
        trials = [[other] * len(rows) + rows for other in others]
        # Apart from a column's values, its gaps cannot be filled from their groups.
        trials += [[other, *own[:_MOST_ROWS]] for other in others for own in gaps if own.size]
        # Without a gap beside it, an integer can be spelt "0" where the batch has "0.0".
        trials += [[row] for row in (filled if factor.is_categorical else rows)]
        # Code can fail on a column of nothing but gaps, and that alone proves nothing.
        is_row_wise = False not in map(agrees, trials)
    elif len(usable) == 1:
        is_row_wise = agrees(rows) is not False
    else:
        is_row_wise = all(agrees([row]) for row in rows)
    follows = (_gaps_follow_values(name, factor, inputs, evaluate, noise) for name in inputs.rows)
    if not is_row_wise or any(follows):
        raise ValueError(
            f"{expression.text} does not give each row the value that it has alone, as when code "
            "fills gaps from the other new rows. Fill them first, or fit a term that keeps the "
            "fit's value, as x.fillna(x.mean()) does, and x.mode()[0] if at most five values tie."
        )
