"""Rule 4, for the left side's values: reference levels, shares and counts are read as declared."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._exceptions import listed
from fastlogit._types import Flags, Floats
from fastlogit.inference.formula._conform import as_levels
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, are_alike, run_where_present
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._learning import learn, learn_on
from fastlogit.inference.formula._table import pd, settle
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


def _check_repeats(
    expression: Expression, factor: Factor, inputs: Inputs, chosen: Flags, frequencies: Floats
) -> None:
    """An outcome such as `x > x.median()` must be the same if each row comes as often as it counts.

    Large counts are scaled down, and rounded up, so that the trial stays near the table's size.
    """
    counts = frequencies[chosen]
    if expression.has_lag or expression.is_column_or_factor or not counts.any():
        return
    scale = min(max(_MOST_REPEATS, 2 * len(counts)) / counts.sum(), 1)
    rows = np.repeat(np.arange(len(counts)), np.ceil(scale * counts).astype(np.intp))
    own = inputs.only(expression.references)
    try:
        repeated, _ = learn(
            expression, own.take(np.flatnonzero(chosen)[rows], pd.RangeIndex(len(rows)))
        )
    except ValueError:  # It may need the table's own labels.
        return
    if not are_alike(factor.take(rows), repeated):
        raise ValueError(
            f"{expression.text} reads other rows, and would ignore freq_weights. Write its summary "
            "out as a number, or compute it as a column first."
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
