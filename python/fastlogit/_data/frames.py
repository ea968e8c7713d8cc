"""Columns that go by name: those of X that are no features, and the check of the others."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from fastlogit._data.conversion import column_labels, is_from, require_in_memory
from fastlogit._data.embeddings import spread_lists
from fastlogit._data.labels import is_missing
from fastlogit._exceptions import listed


def named_columns(given: Any, name: str) -> list[str]:
    """The columns that an argument names. Only an offset may name several, one for each class."""
    if isinstance(given, str):
        return [given]
    several = name == "offset" and isinstance(given, list | tuple) and len(given) > 0
    return list(given) if several and all(isinstance(one, str) for one in given) else []


def check_named(X: Any, name: str, wanted: list[str]) -> None:
    labels = column_labels(X)
    for one in wanted:
        if labels is None:
            raise ValueError(f"{name}={one!r} names a column, but X is not a data frame.")
        if (count := labels.count(one)) != 1:
            fault = "is not a column of X" if count == 0 else f"is the name of {count} columns of X"
            raise ValueError(f"{name} names {one!r}, which {fault}.")


def without_columns(X: Any, names: Collection[str]) -> Any:
    """X less any of these columns that it has."""
    present = [label for label in column_labels(X) or () if label in names] if names else []
    if not present:
        return X
    if is_from("pyarrow", X, "Table", "RecordBatch"):
        return X.drop_columns(present)
    return X.drop(present) if is_from("polars", X, "DataFrame") else X.drop(columns=present)


def select_columns(X: Any, labels: list[Any]) -> Any:
    return X.select(labels) if is_from("pyarrow", X, "Table", "RecordBatch") else X[labels]


def take_named(X: Any, **beside: Any) -> tuple[Any, list[Any], list[str]]:
    """X's features, the arguments with each column's name replaced by its values, and the names."""
    values, taken = [], []
    for name, given in beside.items():
        if wanted := named_columns(given, name):
            require_in_memory(X, "X")
            check_named(X, name, wanted)
            columns = [X[one] for one in wanted]
            given = columns[0] if isinstance(given, str) else np.column_stack(columns)
            taken += wanted
        elif name == "y" and isinstance(given, Integral):
            raise ValueError(f"y is the number {given}. Only a label that is text names a column.")
        values.append(given)
    return spread_lists(without_columns(X, taken)), values, taken


def is_positional(labels: list[Any] | None) -> bool:
    """Whether there are no names, or only the numbers that pandas makes up."""
    return labels is None or labels == list(range(len(labels)))


def comparable(labels: list[Any]) -> list[Any]:
    """With None for a missing label, which would not equal itself."""
    return [None if is_missing(label) else label for label in labels]


def check_same_labels(given: list[Any] | None, fitted: list[Any] | None) -> None:
    """Where both sides have names, they must agree. Reordered numbers count as names."""
    if given is None or fitted is None or given == fitted:
        return
    if (given := comparable(given)) == (fitted := comparable(fitted)):
        return
    new, old = set(given), set(fitted)
    if new != old and (is_positional(given) or is_positional(fitted)):
        return
    unseen, missing = [one for one in given if one not in old], [n for n in fitted if n not in new]
    faults = [
        f"{what}: {listed(names)}."
        for what, names in (("Unseen at fit time", unseen), ("Now missing", missing))
        if names
    ]
    raise ValueError(
        "The column names should match those that were passed during fit. "
        + (" ".join(faults) or f"They must be in the same order: {listed(fitted)}.")
    )
