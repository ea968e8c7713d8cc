"""What the names in a formula stand for: values for each row, frozen values and functions."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from fastlogit._exceptions import for_each
from fastlogit._frames.names import with_near_misses
from fastlogit._frames.precision import FLOAT64_INTEGER_LIMIT
from fastlogit._frames.reading import library_column
from fastlogit._types import Flags, Floats
from fastlogit.inference.formula._calls import handles_missing
from fastlogit.inference.formula._conform import (
    Use,
    conform,
    conform_levels,
    has_times,
    in_time_layout,
    refuse_stray_times,
    with_blanks_as_gaps,
)
from fastlogit.inference.formula._expression import Expression, Reference
from fastlogit.inference.formula._hooks import Namespaces
from fastlogit.inference.formula._scope import Frozen, freeze, is_library, is_plain, thaw
from fastlogit.inference.formula._syntax import unknown_name
from fastlogit.inference.formula._table import (
    Table,
    as_series,
    as_text_if_empty,
    has_other_labels,
    integers_as,
    narrow_type,
    pd,
    settle,
)
from fastlogit.inference.formula._transforms import TRANSFORMS


@dataclass
class Inputs:
    index: Any
    rows: dict[str, Any] = field(default_factory=dict)  # settled, and in the order of `index`
    frozen: dict[str, Frozen] = field(default_factory=dict)  # a function's key ends in ()
    frequencies: Floats | None = None
    overrides: dict[str, Any] = field(default_factory=dict)  # of transforms
    # New text in the fit's spelling, for the terms that only compare it. It is here, and not in
    # `rows`, if another term reads the column's letters.
    matched: dict[str, Any] = field(default_factory=dict)
    comparers: dict[str, list[str]] = field(default_factory=dict)  # of each, as the fit found
    # The types of the columns that came as float32 or float16, before they were widened.
    narrow: dict[str, str] = field(default_factory=dict)
    # Those of `rows` that came from outside under another index, as they were then.
    unaligned: dict[str, Any] = field(default_factory=dict)
    # The columns of True and False that came as objects, whose `diff` in pandas has a sign.
    flags_as_objects: set[str] = field(default_factory=set)

    def take(self, chosen: Any, index: Any = None) -> Inputs:
        """Some of the rows, under their own index or another."""
        index = self.index[chosen] if index is None else index
        rows = {
            name: values[chosen]
            if isinstance(values, np.ndarray)
            else values.iloc[chosen].set_axis(index)
            for name, values in self.rows.items()
        }
        for name, values in rows.items():
            if isinstance(values, pd.Series):
                settled = settle(values, name)
                rows[name] = as_text_if_empty(settled) if values.dtype == object else settled
        frequencies = None if self.frequencies is None else self.frequencies[chosen]
        matched = {name: text.iloc[chosen].set_axis(index) for name, text in self.matched.items()}
        return replace(self, index=index, rows=rows, frequencies=frequencies, matched=matched)

    def before_alignment(self, names: set[str]) -> Inputs:
        """With the values from outside as they came, and their index if `names` has no others."""
        index = self.unaligned[min(names)].index if names <= self.unaligned.keys() else self.index
        return replace(self, index=index, rows=self.rows | self.unaligned, unaligned={})

    def with_gap(self, name: str) -> Inputs:
        """With the first row of one column missing."""
        column = self.rows[name]
        column = column.convert_dtypes() if column.dtype.kind in "biu" else column
        return replace(self, rows=self.rows | {name: column.mask(np.arange(len(column)) == 0)})

    def compared_texts(self, expression: Expression, name: str) -> list[str] | None:
        """The texts that the code compares a column with, or None if it may read its letters."""
        keys = {self.key(one) for one in expression.references if not one.called}
        values = {key: thaw(one, key) for key, one in self.frozen.items() if key in keys}
        return expression.compared_texts(name, values)

    def seen_by(self, expression: Expression) -> Inputs:
        """With matched text in each column that this code only compares."""
        compared = {
            name: text
            for name, text in self.matched.items()
            if expression.text in self.comparers.get(name, ())
            or self.compared_texts(expression, name) is not None
        }
        return replace(self, rows=self.rows | compared) if compared else self

    def row_names(self, references: Iterable[Reference]) -> set[str]:
        keys = set(map(self.key, references))
        return {name for name in self.rows if name in keys}

    def only(self, references: Iterable[Reference]) -> Inputs:
        rows = {name: self.rows[name] for name in self.row_names(references)}
        unaligned = {name: given for name, given in self.unaligned.items() if name in rows}
        return replace(self, rows=rows, unaligned=unaligned)

    def key(self, reference: Reference) -> str | None:
        """Its entry in `rows` or in `frozen`. A transform has none."""
        if reference.called:
            return key if (key := f"{reference.path[0]}()") in self.frozen else None
        names = (".".join(reference.path[:n]) for n in range(len(reference.path), 0, -1))
        return next((name for name in names if name in self.rows or name in self.frozen), None)

    def is_filled(self, reference: Reference) -> bool:
        """Whether the code deals with its missing values, itself or in a function of the user's."""
        keys = (f"{name}()" for name in reference.callees)
        return reference.is_filled or self.handles_missing(keys)

    def handles_missing(self, keys: Iterable[str]) -> bool:
        """Whether any of these is a function of the user's that tests for gaps or fills them."""
        return any(handles_missing(thaw(self.frozen[k], k)) for k in keys if k in self.frozen)

    def users_functions(self, expression: Expression) -> set[str]:
        """The dotted names of those that it calls, alone or through a module of the user's."""
        keys = {".".join(one.path): self.key(one) for one in expression.references}
        return {
            name
            for name, key in keys.items()
            if key == f"{name}()"
            or (
                key == name
                and key in self.frozen
                and "." in key
                and callable(thaw(self.frozen[key], key))
            )
        }

    def integer_names(self) -> list[str]:
        """With the frames and matrices that have any."""
        return [
            name
            for name, one in self.rows.items()
            if any(
                held.kind in "iu"
                for held in (one.dtypes if isinstance(one, pd.DataFrame) else [one.dtype])
            )
        ]

    def is_long(self, name: str) -> bool:
        """Whether floats would round any of a column's integers."""
        column = self.rows[name]
        return column.ndim == 1 and (abs(column.astype(float)) >= FLOAT64_INTEGER_LIMIT).any()

    def missing(self, name: str) -> Flags:
        values = self.rows[name]
        return np.asarray(values.isna()) if values.ndim == 1 else np.zeros(len(self.index), bool)

    def namespaces(
        self, expression: Expression, whole: Collection[str], as_held: bool, named: bool
    ) -> Namespaces:
        """The values and the functions that it runs on. Integers not in `whole` are floats.

        With `as_held`, narrow floats also come in their own type, where 0.7 is not less than 0.7.
        """
        values, functions, held = {}, {}, {}
        for reference in expression.references:
            key, name = self.key(reference), reference.path[0]
            if key in self.rows:
                # A copy, since the user's function may write to what it is given.
                values[key] = (
                    self.rows[key] if key in whole else integers_as(self.rows[key], "float64")
                ).copy()
                if named and isinstance(values[key], pd.Series):
                    values[key].name = key
                if as_held and key in self.narrow:
                    held[key] = values[key].astype(self.narrow[key])
                continue
            found = (
                self.overrides.get(name, built_in(name))
                if key is None
                else thaw(self.frozen[key], key)
            )
            if reference.called:
                functions[name] = found
            else:
                values[key or name] = found
        for reference in expression.references:
            key = self.key(reference)
            if key in self.flags_as_objects and expression.is_differenced(reference):
                values[key] = values[key].astype(object).where(values[key].notna(), np.nan)
        return Namespaces(values, functions, held, self.users_functions(expression))


def built_in(name: str) -> Any:
    return TRANSFORMS.get(name, getattr(builtins, name, None))


def _as_rows(value: Any, name: str, index: Any) -> Any:
    """A value from outside the table, in its order, or None if it is not one for each row."""
    if not isinstance(value, pd.Series) and library_column(value) is not None:
        value = as_series(value).array
    if isinstance(value, pd.Series | pd.DataFrame):
        if not value.index.equals(index):
            shared = index.isin(value.index).sum() if value.index.nlevels == index.nlevels else 0
            if len(value) != len(index) and 2 * shared < len(index):
                return None
            if not value.index.is_unique or not shared:
                raise ValueError(f"The indices of {name!r} and the data are not aligned.")
            value = value.reindex(index)
        return settle(value, name) if value.ndim == 1 else value
    sequence = isinstance(value, np.ndarray | list | pd.api.extensions.ExtensionArray)
    if not sequence or np.ndim(value) == 0 or len(value) != len(index):
        return None
    return settle(pd.Series(value, index), name) if np.ndim(value) == 1 else np.asarray(value)


def _from_caller(reference: Reference, scope: Mapping[str, Any]) -> tuple[str, Any]:
    """Attributes of the user's own objects are followed, so that only what is read is kept."""
    length, value = 1, scope[reference.path[0]]
    while length < len(reference.path) and not (
        is_library(value) or is_plain(value) or hasattr(value, "shape")
    ):
        if not hasattr(value, reference.path[length]):
            break
        length, value = length + 1, getattr(value, reference.path[length])
    return ".".join(reference.path[:length]), value


def _refuse_objects_read_as_text(column: Any, name: str, expression: Expression) -> None:
    """They become their text, which suits a factor, but has another length and equals no object."""
    first = next((one for one in column if pd.notna(one)), None)
    if isinstance(first, tuple | frozenset | Enum) and not isinstance(first, str):
        raise ValueError(
            f"{expression.text} cannot read {name!r}, which holds objects such as {first!r}. "
            "Compute the term as a column first."
        )


def _has_flags_as_objects(given: Any, settled: Any) -> bool:
    is_boolean = settled.ndim == 1 and settled.dtype.kind == "b"
    return is_boolean and getattr(given, "dtype", None) == np.dtype(object)


def training_inputs(
    expressions: Collection[Expression], table: Table, scope: Mapping[str, Any]
) -> Inputs:
    """A name is a column of the table, or else the caller's, or else a transform."""
    references = (one for expression in expressions for one in expression.references)
    names = dict.fromkeys(one.path[0] for one in references if not one.called)
    columns = for_each(filter(table.__contains__, names), lambda name: settle(table[name], name))
    inputs = Inputs(table.index, narrow=table.narrow_types(columns))
    for expression in expressions:
        for reference in expression.references:
            name = reference.path[0]
            if reference.called and callable(scope.get(name)):
                if scope[name] is not built_in(name):
                    inputs.frozen[f"{name}()"] = freeze(scope[name], name, table)
            elif not reference.called and name in table:
                inputs.rows[name] = columns[name]
                if columns[name].dtype == object and not expression.is_column_or_factor:
                    _refuse_objects_read_as_text(table[name], name, expression)
                if _has_flags_as_objects(table[name], columns[name]):
                    inputs.flags_as_objects.add(name)
            elif not reference.called and name in scope:
                key, value = _from_caller(reference, scope)
                if not reference.is_lookup:
                    table.check_pairing(repr(key), value)
                rows = None if reference.is_lookup else _as_rows(value, key, table.index)
                if rows is not None:
                    inputs.rows[key] = rows
                    if _has_flags_as_objects(value, rows):
                        inputs.flags_as_objects.add(key)
                    if has_other_labels(value, table.index):
                        inputs.unaligned[key] = settle(value, key) if value.ndim == 1 else value
                    inputs.narrow |= narrow_type(key, value)
                elif expression.is_column:
                    raise unknown_name(reference, table)
                elif key not in inputs.frozen:
                    inputs.frozen[key] = freeze(value, key, table)
            elif built_in(name) is None or expression.is_column:
                raise unknown_name(reference, table)
    return inputs


def new_inputs(
    table: Table,
    types: Mapping[str, Any],
    frozen: dict[str, Frozen],
    levels: Mapping[str, tuple[list[Any], Use]],
    time_layouts: Mapping[str, str],
    blanks_are_gaps: Collection[str],
) -> Inputs:
    """`types` names all that the fit read for each row, which must now be columns.

    `levels` has the values that new rows are matched with, for each column that has any.
    """
    if absent := [name for name in types if name not in table]:
        spare = [label for label in table.columns if label not in types]
        raise ValueError(f"The new rows lack column {with_near_misses(absent, spare)}.")
    index = pd.RangeIndex(len(table))
    matched = {}

    def read(name: str) -> Any:
        column = table[name].set_axis(index)
        if name in blanks_are_gaps:
            column = with_blanks_as_gaps(column, name)
        known, use = levels.get(name, ([], None))
        is_text_for_code = types[name] == "string" and use is not Use.FACTOR
        if came_as_times := is_text_for_code and has_times(column):
            column = conform(column, types[name], name)
        if name in time_layouts:
            column = in_time_layout(column, time_layouts[name], name)
        # Of times that could not be spelt, `check_times_for_text` asks whether the code takes them.
        if came_as_times and has_times(column):
            return conform(column, types[name], name)
        if is_text_for_code:
            refuse_stray_times(column, name)
        if use is None:
            return conform(column, types[name], name)
        if use is Use.SPELT:
            matched[name] = conform_levels(column, known, types[name], name, Use.COMPARED)
        return conform_levels(column, known, types[name], name, use)

    return Inputs(index, for_each(types, read), frozen, matched=matched)
