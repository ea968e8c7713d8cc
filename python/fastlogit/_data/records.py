"""Rows that come as dicts, as they do from a request."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit._exceptions import listed
from fastlogit._types import Array


def is_records(X: Any) -> bool:
    is_list = isinstance(X, list | tuple) and len(X) > 0
    first = X[0] if is_list else X
    return isinstance(first, Mapping) and not hasattr(first, "shape")  # as a DOK matrix is one


def element_names(name: Any, length: int) -> list[str]:
    """Of the numbers in a column of lists."""
    return [f"{name}[{at}]" for at in range(length)]


def _flat(row: Any, wanted: Collection[Any]) -> Mapping[Any, Any]:
    if not isinstance(row, Mapping):
        raise ValueError(f"X mixes dicts with a {type(row).__name__}.")
    lists = [name for name in row if name not in wanted and f"{name}[0]" in wanted]
    if not lists:
        return row
    flat = dict(row)
    for name in lists:
        if np.ndim(given := flat.pop(name)) == 0:
            raise ValueError(f"{name!r} held a list of numbers in the fit, and now has {given!r}.")
        values = np.ravel(given)
        flat.update(zip(element_names(name, len(values)), values, strict=True))
    return flat


@dataclass
class Records:
    """As much of a frame as prediction needs. Any missing value is NaN."""

    columns: list[Any]
    values: Array  # of objects

    @classmethod
    def read(cls, X: Any, labels: list[Any] | None, beside: Sequence[Any]) -> Records:
        """In the order of the model's `labels`. The keys `beside` those may be there too."""
        if labels is None:
            raise ValueError(
                "A dict goes by the columns' names, and this model was fitted without."
            )
        wanted = set(labels)
        rows = [_flat(row, wanted) for row in ([X] if isinstance(X, Mapping) else X)]
        columns = labels + [
            name for name in beside if name not in wanted and all(name in row for row in rows)
        ]
        values = np.empty((len(rows), len(columns)), object)
        for number, row in enumerate(rows):
            if row.keys() != wanted:
                _check_keys(row, labels, beside, number)
            values[number] = np.fromiter(map(row.__getitem__, columns), object, len(columns))
        for kind in set(map(type, values.flat)):
            if hasattr(kind, "__len__") and not issubclass(kind, str | bytes):
                raise ValueError(
                    f"A dict is one row, and this has a {kind.__name__} for a value. For several "
                    "rows, pass a list of dicts or a data frame."
                )
            if kind.__name__ in ("NoneType", "NAType", "NaTType"):
                np.place(values, [type(one) is kind for one in values.flat], np.nan)
        return cls(columns, values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, label: Any) -> list[Any]:
        return list(self.values[:, self.columns.index(label)])

    def drop(self, columns: Collection[Any]) -> Records:
        kept = [at for at, label in enumerate(self.columns) if label not in columns]
        return Records([self.columns[at] for at in kept], self.values[:, kept])


def _check_keys(
    row: Mapping[Any, Any], labels: list[Any], beside: Sequence[Any], number: int
) -> None:
    missing, known = [name for name in labels if name not in row], {*labels, *beside}
    unseen = [name for name in row if name not in known]
    faults = [f"lacks {listed(missing)}"] * bool(missing)
    faults += [f"has {listed(unseen)}, which the fit did not"] * bool(unseen)
    if faults:
        hint = " For a missing value, give None." * bool(missing)
        raise ValueError(f"Row {number} of X {', and '.join(faults)}.{hint}")
