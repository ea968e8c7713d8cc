"""Rule 2: a factor is evaluated on the whole table, and says which rows it has no value for."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit._types import Flags, Integers
from fastlogit.inference.formula._calls import FILTERS, mentions_missing
from fastlogit.inference.formula._constants import as_stored, is_constant, is_reference, restored
from fastlogit.inference.formula._date_text import with_safe_dates
from fastlogit.inference.formula._expression import Expression, Reference
from fastlogit.inference.formula._hooks import Hooks
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._pairing import (
    BY_GROUP,
    OTHER_ROWS,
    REPEATED_LABELS,
    Pairing,
    UnpairedRows,
)
from fastlogit.inference.formula._table import (
    as_text_if_empty,
    as_written,
    has_other_labels,
    narrow_type,
    pd,
    settle,
    widened,
)
from fastlogit.inference.formula._transforms import FactorValues, formulaic, with_state

_FEW_ROWS = 32  # on which an applied function is tried


@dataclass
class Learnt:
    """What the training rows told one factor, by the text of each call."""

    transforms: dict[str, Any] = field(default_factory=dict)  # the states of center, bs and so on
    constants: dict[str, Any] = field(default_factory=dict)  # such as x.mean()
    exact: bool = False  # all its integers stay integers
    needs_whole: list[str] = field(default_factory=list)  # these do, and take no fractions
    counts_booleans: bool = True  # their sum is a count, where NumPy's is a logical or
    sees_methods: bool = False  # `gt` and `add` act as > and + do, which older results' did not
    as_held: bool = False  # it may have a cut-off, where narrow floats stay narrow, as in pandas
    widens: bool = False  # the narrow integers that it computes, which older results' did not
    names_columns: bool = False  # as pandas does, where older results' floats had no name
    keeps_rows: bool = False  # in each step, where older results' were only aligned at the end
    fillers: list[str] = field(default_factory=list)  # its calls that apply what fills a gap

    def still_read(self, expression: Expression) -> list[Reference]:
        """Its references, less those that a constant has replaced."""
        return [
            replace(one, is_filled=True)
            if self.fillers and expression.first_application(one) in self.fillers
            else one
            for one in expression.references
            if not self.constants.keys() & set(one.calls)
        ]


def _is_coded(metadata: Any) -> bool:
    return metadata is not None and metadata.kind.value == "categorical"


@dataclass
class Factor:
    values: Any  # a settled series, or a frame of floats, with a row for each of the table's
    missing: Flags
    metadata: Any = None  # formulaic's, from C or a spline

    def take(self, rows: Any) -> Factor:
        return replace(self, values=self.values.iloc[rows], missing=self.missing[rows])

    @property
    def is_categorical(self) -> bool:
        return _is_coded(self.metadata) or (self.values.ndim == 1 and self.values.dtype.kind == "O")


def unlike_rows(one: Factor, other: Factor, noise: Any = 0) -> Integers:
    """Among the rows where both have a value, those where they differ by more than rounding."""
    rows = np.flatnonzero(~(one.missing | other.missing))
    expected, found = one.values.iloc[rows], other.values.iloc[rows]
    if expected.shape != found.shape or one.is_categorical != other.is_categorical:
        return rows
    if one.is_categorical:
        return rows[expected.to_numpy(object) != found.to_numpy(object)]
    expected, found = expected.to_numpy(float), found.to_numpy(float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    agree = np.isclose(found, expected, rtol=1e-9, atol=1e-12 * size + noise)
    return rows[~(agree if agree.ndim == 1 else agree.all(axis=1))]


def are_alike(one: Factor, other: Factor, noise: Any = 0) -> bool:
    """Whether two factors lack the same rows, and agree in the others up to rounding."""
    return bool((one.missing == other.missing).all()) and not unlike_rows(one, other, noise).size


def as_factor(
    found: Any, expression: Expression, index: Any, keeps_namesakes: bool = True
) -> Factor:
    if keeps_namesakes and isinstance(found, pd.DataFrame) and found.columns.has_duplicates:
        # Both parts of `pd.concat([x, x**2], axis=1)` are named x, and formulaic would keep one.
        found = found.set_axis(range(found.shape[1]), axis=1)
    metadata = getattr(found, "__formulaic_metadata__", None)
    plain = found if metadata is None else found.__wrapped__
    if has_other_labels(plain, index):
        found = plain = plain.reindex(index)
    if isinstance(plain, dict) or np.ndim(plain) == 2:
        columns = formulaic.utils.cast.as_columns(found)
        values = pd.DataFrame({key: np.asarray(one, float) for key, one in columns.items()}, index)
        return Factor(values, values.isna().any(axis=1).to_numpy(), metadata)
    values = plain if isinstance(plain, pd.Series) else pd.Series(plain, index)
    if _is_coded(metadata) and (narrow := narrow_type("", values)):
        values = pd.Series(as_written(values.to_numpy(float, na_value=np.nan), narrow[""]), index)
    values = settle(values, expression.text)
    return Factor(values, values.isna().to_numpy(), metadata)


class Ran(NamedTuple):
    value: Any
    pairing: Pairing


def needs_other_rows(name: str, expression: Expression) -> ValueError:
    return ValueError(
        f"{name!r} has another index than the table, and {expression.text} may depend on its other "
        "rows or their order. Compute the term as a column first."
    )


def _has_same_labels(values: Any, index: Any) -> bool:
    """In any order."""
    return len(values) == len(index) and bool(values.index.isin(index).all())


def _unaligned_summary(summary: Expression, inputs: Inputs, learnt: Learnt) -> Any:
    """As pandas has it, without the rows that aligning its parts with the table adds or drops.

    So `survey.age.mean()` is of the whole survey, though the table has only some of its rows.
    """

    def value_on(own: Inputs) -> Any:
        # The summaries inside it are already of their own rows.
        known = replace(learnt, constants=dict(learnt.constants), transforms={})
        return run_code(summary, replace(own, unaligned={}), known, True, aligns=False).value

    names = inputs.row_names(learnt.still_read(summary))
    outside = sorted(names & inputs.unaligned.keys())
    if outside and len(outside) == len(names):
        return value_on(inputs.before_alignment(names))
    # Beside the table's columns, one with other rows may be pooled with them, as by `pd.concat`.
    if any(not _has_same_labels(inputs.unaligned[name], inputs.index) for name in outside):
        with suppress(Exception):  # Then the code pairs them, and needs them aligned.
            return value_on(inputs.before_alignment(names))
    return value_on(inputs)


def _lists_groups(call: str, expression: Expression, inputs: Inputs) -> bool:
    """As the `unique` of `id.isin(id[union == 1].unique())` does, where no new id would be found.

    Modes, and a summary of the whole key alone, hold for new keys too.
    """
    for one in expression.references:
        if not (one.sought and call in one.calls and inputs.key(one) in inputs.rows):
            continue
        steps = one.callees[one.calls.index(call) :]
        is_key = inputs.key(one) in inputs.row_names(expression.part(one.sought).references)
        # A mask before `value_counts` only keeps some values from being among the commonest.
        is_whole = not one.is_filtered and ("value_counts" in steps or FILTERS.isdisjoint(steps))
        if "mode" not in steps and not (is_key and is_whole):
            return True
    return False


def run_code(
    expression: Expression, inputs: Inputs, learnt: Learnt, learning: bool, aligns: bool = True
) -> Ran:
    pairing = Pairing(inputs.index, expression.tests_missing, is_fit=learning)

    def is_of_rows(step: str) -> bool:
        return bool(inputs.row_names(learnt.still_read(expression.part(step))))

    def is_remembered(call: str, found: Any) -> bool:
        if is_reference(found):
            return is_of_rows(call)
        return is_constant(found, expression.summaries.get(call), len(inputs.index)) and (
            np.isscalar(found) or not _lists_groups(call, expression, inputs)
        )

    def on_call(call: str, make: Callable[[Callable[[Any], Any]], Any]) -> Any:
        def adapt(function: Any) -> Any:
            if getattr(function, "__is_stateful_transform__", False):
                state = learnt.transforms.setdefault(call, {})
                return with_state(function, state, inputs.frequencies)
            if not expression.has_lag and pairing.pairs_with_rows(function):
                return partial(pairing.paired, function)
            if (safe := with_safe_dates(function)) is function:
                return function
            reads_rows = inputs.row_names(one for one in expression.references if call in one.calls)
            return safe if reads_rows else function

        if call in learnt.constants:
            return restored(learnt.constants[call])
        known, start = set(learnt.constants), pairing.checkpoint()
        method = None if call in expression.lags_in_spells else expression.lags.get(call)
        found = pairing.lagged(method, make) if method else make(adapt)
        if learning and is_remembered(call, found):
            if inputs.unaligned or pairing.alignments > start.alignments:
                found = _unaligned_summary(expression.part(call), inputs, learnt)
            pairing.summarised(start, partial(is_of_rows, call))
            for inner in learnt.constants.keys() - known:  # only this call needed them
                del learnt.constants[inner]
            learnt.constants[call] = as_stored(found)
        return found

    def on_step(step: str, found: Any) -> Any:
        if has_other_labels(found, inputs.index) and is_of_rows(step):
            pairing.stray(found)
        return found

    def on_reordered(step: str, found: Any) -> Any:
        return pairing.aligned(found) if aligns and is_of_rows(step) else found

    def on_sum(operand: Any) -> Any:
        is_boolean = getattr(getattr(operand, "dtype", None), "kind", None) == "b"
        return operand.astype(float) if is_boolean and learnt.counts_booleans else operand

    def on_text(column: Any) -> Any:
        # `map` makes floats of text if only gaps are left, as in one new row.
        return as_text_if_empty(column) if isinstance(column, pd.Series) else column

    with np.errstate(invalid="ignore", divide="ignore"):
        whole = inputs.rows.keys() if learnt.exact else learnt.needs_whole
        names = inputs.namespaces(expression, whole, learnt.as_held, learnt.names_columns)
        on_result = widened if learnt.widens else lambda one: one
        hooks = Hooks(
            on_call=on_call,
            on_compare=pairing.compared,
            on_sum=on_sum,
            on_result=on_result,
            on_text=on_text,
            on_step=on_step,
            on_lookup=pairing.looked_up,
            on_reordered=on_reordered,
            on_unlabelled=pairing.in_order,
        )
        found = expression.run(names, hooks, learnt.sees_methods)
    return Ran(found, pairing)


def _check_pairing(ran: Ran, expression: Expression, inputs: Inputs, learnt: Learnt) -> None:
    # In a balanced panel, the rows in their groups' order can have the very same labels.
    if expression.drops_groups and inputs.index.has_duplicates:
        raise UnpairedRows(REPEATED_LABELS)
    if learnt.keeps_rows and ran.pairing.strays:
        stray = ran.pairing.strays[0]
        is_by_group = stray.is_by_group or (expression.drops_groups and not stray.is_renumbered)
        raise UnpairedRows(BY_GROUP if is_by_group else stray.reason)
    if not has_other_labels(ran.value, inputs.index):
        return
    # An older result's term is aligned by label, unless a merge may have lost rows.
    merges = any("merge" in one.callees for one in expression.references)
    may_merge = merges or inputs.users_functions(expression)
    if learnt.keeps_rows or (may_merge and ran.value.index.equals(pd.RangeIndex(len(ran.value)))):
        raise UnpairedRows(OTHER_ROWS)


def run(expression: Expression, inputs: Inputs, learnt: Learnt, learning: bool) -> Factor:
    ran = run_code(expression, inputs, learnt, learning)
    _check_pairing(ran, expression, inputs, learnt)
    factor = as_factor(ran.value, expression, inputs.index, keeps_namesakes=learnt.names_columns)
    return replace(factor, missing=factor.missing | ran.pairing.undecided)


def absent_rows(references: list[Reference], inputs: Inputs) -> Flags:
    """Rows that lack a value which the factor reads, and does not fill in itself."""
    direct = [one for one in references if not one.is_indirect]
    filled = inputs.row_names(filter(inputs.is_filled, direct))
    absent = np.zeros(len(inputs.index), bool)
    for name in inputs.row_names(direct) - filled:
        absent |= inputs.missing(name)
    return absent


def run_where_present(
    expression: Expression, inputs: Inputs, learnt: Learnt, learning: bool
) -> Factor:
    references = learnt.still_read(expression)
    if not (absent := absent_rows(references, inputs)).any():
        return run(expression, inputs, learnt, learning)
    if absent.all():
        return Factor(pd.Series(np.nan, inputs.index), absent)
    present = np.flatnonzero(~absent)
    # New rows get an index without holes, as the code may return a series with a fresh one.
    index = None if learning else pd.RangeIndex(len(present))
    factor = run(expression, inputs.take(present, index), learnt, learning)
    values = factor.values.set_axis(present)
    if values.ndim == 1 and values.dtype.kind in "biu":
        values = values.convert_dtypes()
    absent[present] = factor.missing
    values = values.reindex(range(len(absent))).set_axis(inputs.index)
    return replace(factor, values=values, missing=absent)


def cannot_evaluate(expression: Expression, fault: Exception) -> ValueError:
    return ValueError(f"Cannot evaluate {expression.text} in the formula: {fault}")


class Fitted(NamedTuple):
    factor: Factor
    learnt: Learnt


def _fills(call: str, expression: Expression, inputs: Inputs, blank: Learnt) -> bool:
    """Whether an applied function tests for a gap and gives it a value. Many only hand it on."""
    names = expression.applications[call]
    keys = [*names, *(f"{name}()" for name in names)]
    if not (mentions_missing(".".join(names).split(".")) or inputs.handles_missing(keys)):
        return False
    part = expression.part(call)
    if not part.applies_to_each_value:  # Its function counts as one that is called does.
        return True
    with suppress(Exception):
        columns = [key for one in part.references if (key := inputs.key(one)) in inputs.rows]
        gaps = np.sum([inputs.missing(name) for name in columns], axis=0)
        rows = gaps.argsort(kind="stable")[:_FEW_ROWS]
        trial = inputs.take(rows, pd.RangeIndex(len(rows))).with_gap(columns[0])
        found = pd.DataFrame(run_code(part, trial, copy.deepcopy(blank), learning=True).value)
        return bool(found.iloc[0].notna().any())
    return False


def first_that_runs(
    expression: Expression,
    inputs: Inputs,
    whole: Iterable[str] = (),
    exact: bool = False,
    widens: bool = True,
) -> Fitted:
    """On the whole table, or if missing values make that fail, on the rows without them."""
    as_held = expression.has_cut_off or bool(inputs.users_functions(expression))
    blank = Learnt(
        exact=exact,
        needs_whole=list(whole),
        sees_methods=True,
        as_held=as_held,
        widens=widens,
        names_columns=True,
        keeps_rows=True,
    )
    blank.fillers = [
        one for one in expression.applications if _fills(one, expression, inputs, blank)
    ]
    learnt = copy.deepcopy(blank)
    try:
        factor = run(expression, inputs, learnt, learning=True)
    except Exception as fault:
        if isinstance(fault, UnpairedRows) and (learnt.constants or learnt.transforms):
            raise  # Without the gaps' rows, these would be learnt from fewer.
        if expression.has_lag or not absent_rows(blank.still_read(expression), inputs).any():
            raise
        factor = run_where_present(expression, inputs, blank, learning=True)
        for name, given in inputs.unaligned.items():
            if blank.constants and not inputs.index.isin(given.index).all():
                raise needs_other_rows(name, expression) from fault  # Aligning it made the gaps.
        return Fitted(factor, blank)
    absent = absent_rows(learnt.still_read(expression), inputs)
    return Fitted(replace(factor, missing=factor.missing | absent), learnt)


def if_it_runs(
    expression: Expression, inputs: Inputs, whole: Iterable[str] = (), **choices: bool
) -> Fitted | None:
    with suppress(Exception), np.errstate(over="ignore"):
        return first_that_runs(expression, inputs, whole, **choices)
    return None


def apply(expression: Expression, inputs: Inputs, learnt: Learnt) -> Factor:
    """A factor on new rows."""
    if expression.is_column:
        values = inputs.rows[expression.references[0].path[0]]
        return as_factor(values, expression, inputs.index)
    for name in learnt.needs_whole:
        is_read = name in inputs.row_names(learnt.still_read(expression))
        if is_read and inputs.rows[name].ndim == 1 and (inputs.rows[name].dropna() % 1 != 0).any():
            raise ValueError(f"{expression.text} needs whole numbers in {name!r}, as the fit had.")
    try:
        return run_where_present(expression, inputs.seen_by(expression), learnt, learning=False)
    except Exception as fault:
        raise cannot_evaluate(expression, fault) from fault


def for_formulaic(factor: Factor, values: Any) -> Any:
    """Some of its values, with what formulaic needs to code them."""
    if values.ndim == 2:
        values = {key: column.to_numpy() for key, column in values.items()}
    return values if factor.metadata is None else FactorValues(values, metadata=factor.metadata)
