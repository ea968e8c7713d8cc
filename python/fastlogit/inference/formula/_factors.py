"""Rule 2: a factor is evaluated on the whole table, and says which rows it has no value for."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from fastlogit._types import Flags, Integers
from fastlogit.inference.formula._date_text import to_datetime_or_refuse
from fastlogit.inference.formula._expression import Expression, Reference
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._scope import is_plain
from fastlogit.inference.formula._table import pd, settle
from fastlogit.inference.formula._transforms import FactorValues, formulaic, with_state

_JUDGED_ROWS = 32


@dataclass
class Learnt:
    """What the training rows told one factor, by the text of each call."""

    transforms: dict[str, Any] = field(default_factory=dict)  # the states of center, bs and so on
    constants: dict[str, Any] = field(default_factory=dict)  # such as x.mean()
    exact: bool = False  # its integers stay integers
    needs_whole: list[str] = field(default_factory=list)  # the columns that floats would misread
    counts_booleans: bool = True  # their sum is a count, where NumPy's is a logical or
    sees_methods: bool = False  # `gt` and `add` act as > and + do, which older results' did not
    as_held: bool = False  # it may have a cut-off, so narrow floats stay narrow, as in pandas

    def still_read(self, expression: Expression) -> list[Reference]:
        """Its references, less those that a constant has replaced."""
        return [r for r in expression.references if not self.constants.keys() & set(r.calls)]


@dataclass
class Factor:
    values: Any  # a settled series, or a frame of floats, with a row for each of the table's
    missing: Flags
    metadata: Any = None  # formulaic's, from C or a spline

    def take(self, rows: Any) -> Factor:
        return replace(self, values=self.values.iloc[rows], missing=self.missing[rows])

    @property
    def is_categorical(self) -> bool:
        if self.metadata is not None and self.metadata.kind.value == "categorical":
            return True
        return self.values.ndim == 1 and self.values.dtype.kind == "O"


def are_alike(one: Factor, other: Factor) -> bool:
    """Whether two factors lack the same rows, and agree in the others up to rounding."""
    if (one.missing != other.missing).any():
        return False
    expected, found = one.values[~one.missing], other.values[~one.missing]
    if expected.shape != found.shape or one.is_categorical != other.is_categorical:
        return False
    if one.is_categorical:
        return expected.tolist() == found.tolist()
    expected, found = expected.to_numpy(float), found.to_numpy(float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(found, expected, rtol=1e-9, atol=1e-12 * size))


def _is_constant(value: Any, call: str, rows: int) -> bool:
    """Whether a call has summarised the rows."""
    if isinstance(value, pd.Series):
        return ".quantile(" in call and len(value) != rows
    is_time = isinstance(value, pd.Timestamp | pd.Timedelta)
    short = isinstance(value, np.ndarray | list) and np.size(value) < min(rows, 1000)
    return is_time or (is_plain(value) and (short or np.isscalar(value)))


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


def _run(expression: Expression, inputs: Inputs, learnt: Learnt, learning: bool) -> Factor:
    count = len(inputs.index)
    undecided = np.zeros(count, bool)

    def on_call(call: str, make: Callable[[Callable[[Any], Any]], Any]) -> Any:
        def adapt(function: Any) -> Any:
            if function is pd.to_datetime and inputs.row_names(
                one for one in expression.references if call in one.calls
            ):
                return to_datetime_or_refuse
            if not getattr(function, "__is_stateful_transform__", False):
                return function
            return with_state(function, learnt.transforms.setdefault(call, {}), inputs.frequencies)

        if call in learnt.constants:
            return copy.deepcopy(learnt.constants[call])
        known, undecided_before = set(learnt.constants), undecided.copy()
        found = make(adapt)
        if learning and _is_constant(found, call, count):
            for inner in learnt.constants.keys() - known:  # only this call needed them
                del learnt.constants[inner]
            learnt.constants[call] = found
            undecided[:] = undecided_before  # A summary has a value whatever a row lacks.
        return found

    def on_compare(operand: Any) -> Any:
        # A comparison with a missing value gives False, where the answer is unknown.
        if hasattr(operand, "dtype") and np.shape(operand) == (count,):
            undecided[np.asarray(pd.isna(operand))] = not expression.tests_missing
        return operand

    def on_sum(operand: Any) -> Any:
        is_boolean = getattr(getattr(operand, "dtype", None), "kind", None) == "b"
        return operand.astype(float) if is_boolean and learnt.counts_booleans else operand

    with np.errstate(invalid="ignore", divide="ignore"):
        names = inputs.namespaces(expression, learnt.exact, learnt.as_held)
        found = expression.run(*names, on_call, on_compare, on_sum, learnt.sees_methods)
    factor = _as_factor(found, expression, inputs.index)
    return replace(factor, missing=factor.missing | undecided)


def _absent(references: list[Reference], inputs: Inputs) -> Flags:
    """Rows that lack a value which the factor reads, and does not fill in itself."""
    direct = [one for one in references if not one.is_indirect]
    filled = inputs.row_names(filter(inputs.is_filled, direct))
    absent = np.zeros(len(inputs.index), bool)
    for name in inputs.row_names(direct) - filled:
        absent |= inputs.missing(name)
    return absent


def _run_where_present(
    expression: Expression, inputs: Inputs, learnt: Learnt, learning: bool
) -> Factor:
    references = learnt.still_read(expression)
    if not (absent := _absent(references, inputs)).any():
        return _run(expression, inputs, learnt, learning)
    if absent.all():
        return Factor(pd.Series(np.nan, inputs.index), absent)
    present = np.flatnonzero(~absent)
    factor = _run(expression, inputs.take(present), learnt, learning)
    values = factor.values.set_axis(present)
    if values.ndim == 1 and values.dtype.kind in "biu":
        values = values.convert_dtypes()
    absent[present] = factor.missing
    values = values.reindex(range(len(absent))).set_axis(inputs.index)
    return Factor(values, absent, factor.metadata)


def _cannot_evaluate(expression: Expression, fault: Exception) -> ValueError:
    return ValueError(f"Cannot evaluate {expression.text} in the formula: {fault}")


def _first_that_runs(expression: Expression, inputs: Inputs, exact: bool) -> tuple[Factor, Learnt]:
    """On the whole table, or if missing values make that fail, on the rows without them."""
    is_users = any(f"{one.path[0]}()" in inputs.frozen for one in expression.references)
    as_held = expression.has_cut_off or is_users
    try:
        learnt = Learnt(exact=exact, sees_methods=True, as_held=as_held)
        factor = _run(expression, inputs, learnt, learning=True)
    except Exception:
        if expression.has_lag or not _absent(expression.references, inputs).any():
            raise
        learnt = Learnt(exact=exact, sees_methods=True, as_held=as_held)
        return _run_where_present(expression, inputs, learnt, learning=True), learnt
    absent = _absent(learnt.still_read(expression), inputs)
    return replace(factor, missing=factor.missing | absent), learnt


def _unequal_rows(one: Factor, other: Factor) -> Integers:
    is_unequal, both = one.missing != other.missing, ~(one.missing | other.missing)
    entries_differ = one.values[both].to_numpy() != other.values[both].to_numpy()
    is_unequal[both] = entries_differ if entries_differ.ndim == 1 else entries_differ.any(axis=1)
    return np.flatnonzero(is_unequal)


def _needed_integers(expression: Expression, inputs: Inputs, learnt: Learnt) -> list[str] | None:
    """The columns that floats would misread, or None if the two types cannot be told apart.

    Integers can wrap around, and cut off fractions that are stored among them. Floats spell 930 as
    "930.0", and round long ids. Python's fractions do none of that, so on some of the rows that
    differ, they are the judge. Its own integers would not do, as pandas turns them back into int64.
    """
    if any(values.ndim > 1 for values in inputs.rows.values()):
        return None
    names, exact = inputs.integer_names(), replace(learnt, exact=True)
    if (has_gap := np.any([inputs.missing(name) for name in names], axis=0)).any():
        inputs = inputs.take(np.flatnonzero(~has_gap), pd.RangeIndex(np.count_nonzero(~has_gap)))
    with suppress(ValueError), np.errstate(over="ignore"):
        rows = _unequal_rows(apply(expression, inputs, learnt), apply(expression, inputs, exact))
        if not rows.size:
            return None
        rows = rows[:: math.ceil(len(rows) / _JUDGED_ROWS)]
        sample = inputs.take(rows, pd.RangeIndex(len(rows)))

        def values_with(chosen: list[str], convert: type) -> Factor:
            converted = {name: sample.rows[name].astype(object).map(convert) for name in chosen}
            return apply(expression, replace(sample, rows=sample.rows | converted), exact)

        judged = values_with(names, Fraction)
        floats_agree = are_alike(judged, values_with(names, float))
        if floats_agree != are_alike(judged, apply(expression, sample, exact)):
            if floats_agree:
                return []
            misread = [name for name in names if not are_alike(judged, values_with([name], float))]
            return misread or names
    return None


def _in_best_type(expression: Expression, inputs: Inputs) -> tuple[Factor, Learnt]:
    """Arithmetic is in floats, which never wrap around.

    Integers stay as they are where they become levels or text, or where floats will not do.
    """
    has_integers = any(
        getattr(one, "dtype", np.dtype(int)).kind in "iu" for one in inputs.rows.values()
    )
    try:
        factor, learnt = _first_that_runs(expression, inputs, exact=False)
    except Exception:
        if has_integers:
            with suppress(Exception):
                return _first_that_runs(expression, inputs, exact=True)
        raise
    is_plain_number = expression.is_arithmetic and not factor.is_categorical
    if not has_integers or (is_plain_number and not inputs.has_long_integers()):
        return factor, learnt
    is_bare = expression.is_column_or_factor
    if needed := None if is_bare else _needed_integers(expression, inputs, learnt):
        factor, learnt = _first_that_runs(expression, inputs, exact=True)
        learnt.needs_whole = needed
    elif needed is None and factor.is_categorical:
        with suppress(Exception):
            return _first_that_runs(expression, inputs, exact=True)
    return factor, learnt


def learn(expression: Expression, inputs: Inputs) -> tuple[Factor, Learnt]:
    """A factor on the training rows, and all that is learnt with it."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return _as_factor(values, expression, inputs.index), Learnt()
    inputs = inputs.only(expression.references)
    try:
        found = _in_best_type(expression, inputs)
    except Exception as fault:
        raise _cannot_evaluate(expression, fault) from fault
    if inputs.frequencies is not None:
        _refuse_unweighted_summaries(expression, inputs, found[1])
    return found


def learn_on(expression: Expression, inputs: Inputs, chosen: Flags) -> tuple[Factor, Learnt]:
    """On a subset. A lag still reads the whole table, but nothing is learnt from the other rows."""
    if chosen.all():
        return learn(expression, inputs)
    rows = np.flatnonzero(chosen)
    if not expression.has_lag:
        return learn(expression, inputs.only(expression.references).take(rows))
    factor, learnt = learn(expression, inputs)
    return factor.take(rows), learnt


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
    for name in learnt.needs_whole:
        is_read = name in inputs.row_names(learnt.still_read(expression))
        if is_read and (inputs.rows[name].dropna() % 1 != 0).any():
            raise ValueError(f"{expression.text} needs whole numbers in {name!r}, as the fit had.")
    try:
        return _run_where_present(expression, inputs.seen_by(expression), learnt, learning=False)
    except Exception as fault:
        raise _cannot_evaluate(expression, fault) from fault


def for_formulaic(factor: Factor, values: Any) -> Any:
    """Some of its values, with what formulaic needs to code them."""
    if values.ndim == 2:
        values = {key: column.to_numpy() for key, column in values.items()}
    return values if factor.metadata is None else FactorValues(values, metadata=factor.metadata)
