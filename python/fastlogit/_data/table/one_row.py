"""The quick way for one row, without arrays. Whatever is unusual is left to the readers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit._data.conversion import is_from
from fastlogit._data.table.factor import Factor

if TYPE_CHECKING:
    from fastlogit._data.table.schema import Schema

_NUMBERS = frozenset([float, int, bool, np.float64, np.int64, np.int32, np.bool_])
_EXACT = 2**53  # a frame's row may hold larger integers as rounded floats


def row_values(X: Any, labels: list[Any], ignored: Sequence[Any]) -> Sequence[Any] | None:
    """In the order of the labels, if X is one row that has just those."""
    if type(X) is list and len(X) == 1:
        X = X[0]
    if type(X) is dict:
        if len(X) != len(labels) + sum(name in X for name in ignored):
            return None
        try:
            return [X[label] for label in labels]
        except KeyError:
            return None
    if is_from("pandas", X, "DataFrame") and len(X) == 1:
        return X.iloc[0].tolist() if X.columns.tolist() == labels else None
    if is_from("polars", X, "DataFrame") and len(X) == 1:
        return X.row(0) if X.columns == labels else None
    return None


def are_numbers(values: Sequence[Any]) -> bool:
    return _NUMBERS.issuperset(map(type, values))


class _Levels(NamedTuple):
    """A factor's coefficients: -1 for none, and None where the readers must decide."""

    known: dict[Any, int | None]
    missing: int | None
    unseen_text: int | None

    @classmethod
    def of(cls, factor: Factor, first: int) -> _Levels:
        def coefficient(slot: int) -> int | None:
            if slot < 0 and factor.refuses_unseen:
                return None
            return first + slot - factor.has_reference if slot >= factor.has_reference else -1

        levels = factor.levels.tolist()
        known = {
            level: coefficient(slot)
            for slot, level in enumerate(levels)
            if isinstance(level, str | bytes) or abs(level) < _EXACT
        }
        is_text = all(isinstance(level, str) for level in levels)
        return cls(
            known,
            coefficient(factor.missing_slot),
            coefficient(factor.unseen_slot) if is_text else None,
        )


class RowEncoder:
    def __init__(self, schema: Schema) -> None:
        starts = schema.starts.tolist()
        self._numbers = [at for at in range(schema.width) if at not in schema.factors]
        self._columns = [starts[at] for at in self._numbers]
        self._factors = [(at, _Levels.of(own, starts[at])) for at, own in schema.factors.items()]
        self._means = None if schema.means is None else schema.means[self._numbers].tolist()
        flags = {at: starts[-1] + k for k, at in enumerate(schema.flagged.tolist())}
        self._flags = [flags.get(at, -1) for at in self._numbers]

    def encode(self, row: Sequence[Any]) -> tuple[list[int], list[Any]] | None:
        """The coefficients in which it has entries, and those."""
        columns, values = self._columns.copy(), [row[at] for at in self._numbers]
        ones = []
        for k, value in enumerate(values) if self._means is not None else ():
            if value is None or (type(value) is float and value != value):
                values[k] = self._means[k]  # type: ignore[index]
                ones.append(self._flags[k])
        if not are_numbers(values):
            return None
        for at, (known, missing, unseen_text) in self._factors:
            if type(value := row[at]) is str:
                column = known.get(value, unseen_text)
            elif value is None or type(value) in _NUMBERS:
                column = missing if value is None or value != value else known.get(value)
            else:
                return None
            if column is None:
                return None
            ones.append(column)
        columns += (column for column in ones if column >= 0)
        return columns, values + [1.0] * (len(columns) - len(values))
