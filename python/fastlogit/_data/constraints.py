"""What users give for each column: penalty factors and bounds, by position or by name."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.conversion import column_labels, is_from
from fastlogit._data.frames import is_positional
from fastlogit._data.labels import numbers
from fastlogit._types import Array, Floats


def _position(key: Any, columns: Columns, name: str) -> int:
    if columns.labels is not None and key in columns.labels:
        if columns.labels.count(key) > 1:
            raise ValueError(f"{name} names {key!r}, which is the name of several columns of X.")
        return columns.labels.index(key)
    numbered = any(isinstance(label, Integral) for label in columns.labels or ())
    if isinstance(key, Integral) and 0 <= int(key) < columns.total and not numbered:
        return int(key)
    raise ValueError(f"{name} names {key!r}, which is not a column of X.")


def _by_position(given: Any, columns: Columns, name: str) -> dict[int, Any] | None:
    """The entries of anything that carries names: a dict, a series, or a frame's columns."""
    if isinstance(given, Mapping):
        keys, values = list(given), list(given.values())
    elif is_from("pandas", given, "Series"):
        keys, values = list(given.index), list(given)
    elif (labels := column_labels(given)) is not None:
        keys, values = labels, [np.asarray(given[label]).squeeze() for label in labels]
    else:
        return None
    numbered = any(isinstance(label, Integral) for label in columns.labels or ())
    same_numbers = numbered and set(keys) == set(columns.labels or ())
    if not isinstance(given, Mapping) and is_positional(keys) and not same_numbers:
        return None
    entries = {
        _position(key, columns, name): value for key, value in zip(keys, values, strict=True)
    }
    if len(entries) < len(keys):
        raise ValueError(f"{name} names a column twice.")
    return entries


def in_column_order(given: Any, columns: Columns, name: str, default: float | None) -> Any:
    """A value for each column, in the last axis. Columns that are not named get the default."""
    if (entries := _by_position(given, columns, name)) is None:
        return given
    if default is None and len(entries) < columns.total:
        absent = next(at for at in range(columns.total) if at not in entries)
        raise ValueError(f"{name} has no value for column {columns.whole().name(absent)!r}.")
    shape = max((np.shape(value) for value in entries.values()), default=())
    ordered = np.full((*shape, columns.total), default, dtype=object)
    for position, value in entries.items():
        ordered[..., position] = value
    return ordered


def penalty_factors(given: Any, columns: Columns) -> Floats:
    factors = numbers(in_column_order(given, columns, "penalty_factor", 1.0), "penalty_factor")
    if factors.shape != (columns.total,):
        raise ValueError(
            f"penalty_factor has shape {factors.shape}, but X has {columns.total} columns."
        )
    if factors.min() < 0:
        name = columns.whole().name(factors.argmin())
        raise ValueError(f"penalty_factor is negative for column {name!r}.")
    return factors


def _limits(values: Any, default: float) -> Array:
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    values = np.array(values, dtype=object)
    return np.where(np.equal(values, None), default, values)  # type: ignore[call-overload]


def _may_be_pairs(given: Any, columns: Columns) -> bool:
    """SciPy takes a pair for each column, which for two columns looks like (lower, upper)."""
    if columns.total != 2 or not isinstance(given, list | tuple | np.ndarray) or len(given) != 2:
        return False
    if not all(
        isinstance(one, list | tuple | np.ndarray) and np.shape(one) == (2,) for one in given
    ):
        return False
    if isinstance(given, tuple) and not any(isinstance(one, tuple) for one in given):
        return False
    return given[0][1] != given[1][0] or given[0][1] is None


def coefficient_bounds(given: Any, columns: Columns, outputs: int) -> Floats | None:
    """Lower and upper bounds, each shaped like `coef_`, or None if none is finite."""
    if _may_be_pairs(given, columns):
        raise ValueError(
            f"bounds={given!r} could be (lower, upper) or a pair for each column. Pass a tuple of "
            "two lists for the first, or a dict from column to (lower, upper) for the second."
        )
    defaults = -np.inf, np.inf
    entries: dict[Any, Any] | None = _by_position(given, columns, "bounds")
    if entries is None:
        sides = (given.lb, given.ub) if hasattr(given, "lb") else given
        if isinstance(sides, list | tuple) and len(sides) == 2:
            sides = [
                in_column_order(side, columns, "bounds", default)
                for side, default in zip(sides, defaults, strict=True)
            ]
        entries = {...: sides}
    limits = np.multiply.outer(defaults, np.ones((outputs, columns.total)))
    try:
        for where, pair in entries.items():
            for side, values, default in zip(limits, pair, defaults, strict=True):
                side[:, where] = _limits(values, default)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (lower, upper), each None, a number or one number for each of the "
            f"{columns.total} columns; or a dict from column to (lower, upper)."
        ) from None
    impossible = ~(limits[0] <= limits[1]) | (limits[0] == np.inf) | (limits[1] == -np.inf)
    if impossible.any():
        name = columns.whole().name(impossible.any(axis=0).argmax())
        raise ValueError(
            f"The bounds of column {name!r} leave no value: lower must be at most upper, and "
            "neither NaN."
        )
    return limits if np.isfinite(limits).any() else None
