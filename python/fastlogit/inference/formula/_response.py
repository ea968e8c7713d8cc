"""Rule 4, for the left side's values: reference levels, shares and counts are read as declared."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._exceptions import listed
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.formula._conform import as_levels
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, are_alike, run_where_present
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._learning import in_best_types, learn_on
from fastlogit.inference.formula._table import extremes, pd, settle
from fastlogit.inference.formula._transforms import formulaic

_CONTRASTS = formulaic.transforms.contrasts
_MOST_REPEATS = 200_000


def declared_outcomes(data: Any, contrasts: Any = None, *, levels: Any = None) -> Any:
    """What C() means on the left: labels, with the reference first."""
    column = settle(pd.Series(data), "The left side")
    order = list(column.astype("category").cat.categories if levels is None else levels)
    is_ordered = (
        levels is not None or column.dtype.kind in "biuf" or getattr(column.dtype, "ordered", False)
    )
    is_ordered = is_ordered and contrasts is None
    contrasts = contrasts() if callable(contrasts) else contrasts
    if contrasts is not None:
        if not isinstance(contrasts, _CONTRASTS.TreatmentContrasts):
            raise ValueError("an outcome takes only a reference, as in C(y, Treatment('no'))")
        if contrasts.base in order:
            order.insert(0, order.pop(order.index(contrasts.base)))
        elif contrasts.base is not _CONTRASTS.UNSET:
            raise ValueError(f"the reference {contrasts.base!r} is not among {listed(order)}")
        elif isinstance(contrasts, _CONTRASTS.SASContrasts):
            order.insert(0, order.pop())
    if extra := set(column.dropna().unique()) - set(order):
        raise ValueError(f"levels= leaves out {listed(sorted(extra))}, which the data has")
    outcomes = as_levels(column, order, "The left side", is_ordered)
    return outcomes if isinstance(data, pd.Series) else outcomes.array


def _outcome(expression: Expression, inputs: Inputs, chosen: Flags) -> Factor:
    """It may read other rows, as no prediction needs it. Under a subset it must be clear which."""
    factor, learnt = learn_on(expression, inputs, chosen)
    if chosen.all() or expression.has_lag or expression.is_column_or_factor:
        return factor
    try:
        whole = run_where_present(expression, inputs, learnt, learning=True)
    except Exception:  # The subset may be there to keep out the rows that it fails on.
        return factor
    if not are_alike(factor, whole.take(np.flatnonzero(chosen))):
        raise ValueError(
            f"{expression.text} reads other rows, and changes with those that subset leaves out. "
            "Compute it as a column first."
        )
    return factor


def _trial_counts(factor: Factor, counts: Floats) -> list[Floats]:
    """The counts, or else scaled down. As that blurs them, one row then outweighs all too."""
    most = max(_MOST_REPEATS, 2 * len(counts))
    if counts.sum() <= most:
        return [counts]
    rows = np.arange(len(counts))
    ends = extremes(pd.DataFrame(factor.values).iloc[:, 0].where(~factor.missing))
    lopsided = (np.sign(counts) + 2 * len(rows) * (rows == end) for end in ends)
    return [np.ceil(counts * (most / counts.sum())), *lopsided]


def _is_alike_on(rows: Integers, expression: Expression, factor: Factor, inputs: Inputs) -> bool:
    """Some code needs the rows' own labels, and some needs distinct ones. Other faults count."""
    for index in (pd.RangeIndex(len(rows)), None):
        with suppress(Exception):
            repeated = in_best_types(expression, inputs.take(rows, index)).factor
            if are_alike(factor.take(rows), repeated):
                return True
    return False


def _check_repeats(
    expression: Expression, factor: Factor, inputs: Inputs, chosen: Flags, frequencies: Floats
) -> None:
    """An outcome such as `x > x.median()` must be the same on the repeated rows."""
    if expression.has_lag or expression.is_column_or_factor or not frequencies[chosen].any():
        return
    own = inputs.only(expression.references).take(np.flatnonzero(chosen))
    for counts in _trial_counts(factor, frequencies[chosen]):
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
        if not _is_alike_on(rows, expression, factor, own):
            raise ValueError(
                f"{expression.text} reads other rows, and would ignore freq_weights. Write its "
                "summary out as a number, or compute it as a column first."
            )


def evaluate(left: list[Expression], inputs: Inputs, chosen: Flags) -> dict[str, Factor]:
    own, factors = replace(inputs, frequencies=None, overrides={"C": declared_outcomes}), {}
    for expression in left:
        factors[expression.text] = _outcome(expression, own, chosen)
        if inputs.frequencies is not None:
            _check_repeats(expression, factors[expression.text], own, chosen, inputs.frequencies)
    if len(factors) > 1:
        for text, factor in factors.items():
            if factor.values.ndim > 1 or factor.values.dtype.kind not in "iuf":
                raise ValueError(
                    f"Two terms on the left are counts of successes and failures, but {text} does "
                    "not hold numbers."
                )
    return factors


def outcomes(factors: dict[str, Factor], complete: Flags) -> Any:
    """y as `Logit` takes it."""
    columns = {text: factor.values[complete] for text, factor in factors.items()}
    if len(columns) > 1:
        return pd.DataFrame(
            {text: one.to_numpy(float) for text, one in columns.items()},
            next(iter(columns.values())).index,
        )
    ((text, values),) = columns.items()
    return values if values.ndim == 2 else settle(values, text).rename(text)
