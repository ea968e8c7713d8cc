"""Rules 2 and 3, for values: a factor is evaluated on the whole table, and must then give the same
for each row alone."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._types import Flags
from ._expression import Expression, Reference
from ._inputs import Inputs
from ._scope import is_plain
from ._table import pd, settle
from ._transforms import FactorValues, formulaic, with_state

_PROBED_ROWS = 64


@dataclass
class Learnt:
    """What the training rows told the terms, by the text of each call."""

    transforms: dict[str, Any] = field(default_factory=dict)  # the states of center, bs and so on
    constants: dict[str, Any] = field(default_factory=dict)  # such as x.mean()
    exact: list[str] = field(default_factory=list)  # factors whose integers stay integers

    def still_read(self, expression: Expression) -> list[Reference]:
        """Its references, less those that a constant has replaced."""
        return [r for r in expression.references if not self.constants.keys() & set(r.calls)]


@dataclass
class Factor:
    values: Any  # a settled series, or a frame of floats, with a row for each of the table's
    missing: Flags
    metadata: Any = None  # formulaic's, from C or a spline

    @property
    def is_categorical(self) -> bool:
        if self.metadata is not None and self.metadata.kind.value == "categorical":
            return True
        return self.values.ndim == 1 and self.values.dtype.kind == "O"


def _is_constant(value: Any, call: str, rows: int) -> bool:
    """Whether a call has summarised the rows."""
    if isinstance(value, pd.Series):
        return ".quantile(" in call and len(value) != rows
    short = isinstance(value, np.ndarray | list) and np.size(value) < min(rows, 1000)
    return isinstance(value, pd.Timestamp) or (is_plain(value) and (short or np.isscalar(value)))


def _as_factor(found: Any, expression: Expression, index: Any) -> Factor:
    metadata = getattr(found, "__formulaic_metadata__", None)
    plain = found if metadata is None else found.__wrapped__
    if isinstance(plain, pd.Series | pd.DataFrame) and not plain.index.equals(index):
        found = plain = plain.reindex(index)
    if isinstance(plain, dict) or np.ndim(plain) == 2:
        columns = formulaic.utils.cast.as_columns(found)
        values = pd.DataFrame({key: np.asarray(one, float) for key, one in columns.items()}, index)
        return Factor(values, values.isna().any(axis=1).to_numpy(), metadata)
    values = plain if isinstance(plain, pd.Series) else pd.Series(plain, index)
    values = settle(values, expression.text)
    return Factor(values, values.isna().to_numpy(), metadata)


def _run(
    expression: Expression, inputs: Inputs, learnt: Learnt, exact: bool, learning: bool
) -> Factor:
    count = len(inputs.index)
    undecided = np.zeros(count, bool)

    def on_call(call: str, make: Callable[[Callable[[Any], Any]], Any]) -> Any:
        def adapt(function: Any) -> Any:
            if not getattr(function, "__is_stateful_transform__", False):
                return function
            return with_state(function, learnt.transforms.setdefault(call, {}), inputs.frequencies)

        if call in learnt.constants:
            return copy.deepcopy(learnt.constants[call])
        found = make(adapt)
        if learning and _is_constant(found, call, count):
            for inner in [inner for inner in learnt.constants if inner in call]:
                del learnt.constants[inner]
            learnt.constants[call] = found
        return found

    def on_compare(operand: Any) -> Any:
        # A comparison with a missing value gives False, where the answer is unknown.
        if np.shape(operand) == (count,) and hasattr(operand, "dtype"):
            undecided[np.asarray(pd.isna(operand))] = not expression.tests_missing
        return operand

    with np.errstate(invalid="ignore", divide="ignore"):
        found = expression.run(*inputs.namespaces(expression, exact), on_call, on_compare)
    factor = _as_factor(found, expression, inputs.index)
    return replace(factor, missing=factor.missing | undecided)


def _absent(references: list[Reference], inputs: Inputs) -> Flags:
    """Rows that lack a value which the factor reads, and does not fill in itself."""
    filled = {inputs.key(one) for one in references if one.is_filled and not one.is_indirect}
    absent = np.zeros(len(inputs.index), bool)
    for key in {inputs.key(one) for one in references if not one.is_indirect} - filled:
        if key in inputs.rows:
            absent |= inputs.missing(key)
    return absent


def _run_where_present(
    expression: Expression, inputs: Inputs, learnt: Learnt, exact: bool, learning: bool
) -> Factor:
    references = learnt.still_read(expression)
    if not (absent := _absent(references, inputs)).any():
        return _run(expression, inputs, learnt, exact, learning)
    if absent.all():
        return Factor(pd.Series(np.nan, inputs.index), absent)
    present = np.flatnonzero(~absent)
    factor = _run(expression, inputs.take(present), learnt, exact, learning)
    values = factor.values.set_axis(present)
    if values.ndim == 1 and values.dtype.kind in "biu":
        values = values.convert_dtypes()
    absent[present] = factor.missing
    values = values.reindex(range(len(absent))).set_axis(inputs.index)
    return Factor(values, absent, factor.metadata)


def _cannot_evaluate(expression: Expression, fault: Exception) -> ValueError:
    return ValueError(f"Cannot evaluate {expression.text} in the formula: {fault}")


def _first_that_runs(
    expression: Expression, inputs: Inputs, learnt: Learnt, exact: bool
) -> tuple[Factor, Learnt]:
    """On the whole table, or if missing values make that fail, on the rows without them."""
    try:
        factor = _run(expression, inputs, own := copy.deepcopy(learnt), exact, True)
    except Exception:
        if expression.has_lag or not _absent(expression.references, inputs).any():
            raise
        return _run_where_present(
            expression, inputs, own := copy.deepcopy(learnt), exact, True
        ), own
    return replace(
        factor, missing=factor.missing | _absent(own.still_read(expression), inputs)
    ), own


def learn(expression: Expression, inputs: Inputs, learnt: Learnt) -> tuple[Factor, Learnt]:
    """A factor on the training rows, and all that is learnt with it."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return _as_factor(values, expression, inputs.index), learnt
    inputs = inputs.only(expression.references)
    has_integers = any(
        getattr(one, "dtype", np.dtype(int)).kind in "iu" for one in inputs.rows.values()
    )
    # Arithmetic is in floats, which never wrap around. Integers stay as they are where they become
    # levels or text, or where floats will not do.
    found, faults = None, []
    for exact in (False, True) if has_integers else (False,):
        try:
            found = _first_that_runs(expression, inputs, learnt, exact)
        except Exception as fault:
            faults.append(fault)
            continue
        found[1].exact += [expression.text] * exact
        if not found[0].is_categorical:
            break
    if found is None:
        raise _cannot_evaluate(expression, faults[0]) from faults[0]
    if inputs.frequencies is not None:
        _refuse_unweighted_summaries(expression, inputs, found[1])
    return found


def _refuse_unweighted_summaries(expression: Expression, inputs: Inputs, learnt: Learnt) -> None:
    for reference in expression.references:
        calls = [call for call in reference.calls if call in learnt.constants]
        if calls and inputs.key(reference) in inputs.rows:
            raise ValueError(
                f"{calls[0]} in the formula would ignore freq_weights. Use center(), scale() or "
                "bs(), which count them, or write the number out."
            )


def apply(expression: Expression, inputs: Inputs, learnt: Learnt) -> Factor:
    """A factor on new rows."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return _as_factor(values, expression, inputs.index)
    try:
        return _run_where_present(
            expression, inputs, learnt, expression.text in learnt.exact, False
        )
    except Exception as fault:
        raise _cannot_evaluate(expression, fault) from fault


def _agrees(whole: Factor, rows: Any, alone: Factor) -> bool:
    if (whole.missing[rows] != alone.missing).any():
        return False
    expected, found = whole.values.iloc[rows], alone.values
    if expected.shape != found.shape or whole.is_categorical != alone.is_categorical:
        return False
    if whole.is_categorical:
        return expected.tolist() == found.tolist()
    expected, found = expected.to_numpy(float), found.to_numpy(float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(found, expected, rtol=1e-9, atol=1e-12 * size))


def check_row_by_row(
    expression: Expression, factor: Factor, inputs: Inputs, learnt: Learnt
) -> None:
    """Refuses a factor that gives other values on a few of the rows than on all of them."""
    if expression.is_column or expression.has_lag or factor.missing.all():
        return
    inputs = inputs.only(learnt.still_read(expression))
    usable, random = np.flatnonzero(~factor.missing), np.random.default_rng(0)
    some = random.choice(usable, min(_PROBED_ROWS, (len(usable) + 1) // 2), replace=False)
    # What fills a gap may come from other rows, so rows with gaps are tried too.
    gaps = [usable[inputs.missing(name)[usable]][:1] for name in inputs.rows]
    for rows in (some, some[:1], usable[-1:], *filter(len, gaps)):
        try:
            alone = apply(expression, inputs.take(rows, pd.RangeIndex(len(rows))), learnt)
        except ValueError:
            alone = None
        if alone is None or not _agrees(factor, rows, alone):
            raise ValueError(
                f"{expression.text} depends on the other rows, so it would mean something else on "
                "new ones. The formula's own center(x), scale(x), poly(x, 2) and bs(x, df=4) "
                "remember the training rows, unless you import a function of that name. Give "
                "pd.cut fixed edges, and compute anything else as a column first."
            )


def for_formulaic(factor: Factor, values: Any) -> Any:
    """Some of its values, with what formulaic needs to code them."""
    if values.ndim == 2:
        values = {key: column.to_numpy() for key, column in values.items()}
    return values if factor.metadata is None else FactorValues(values, metadata=factor.metadata)
