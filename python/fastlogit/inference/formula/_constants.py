"""Which results of a term's calls the fit remembers, such as `x.mean()`, and in what form."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastlogit.inference.formula._calls import Summary
from fastlogit.inference.formula._scope import is_plain
from fastlogit.inference.formula._table import pd
from fastlogit.inference.formula._transforms import formulaic

_TREATMENT = formulaic.transforms.contrasts.TreatmentContrasts
_MOST_MODES, _FEW_VALUES, _LONGEST_ARRAY = 5, 32, 999


def _most_values(kind: Summary | None, rows: int) -> int:
    if kind is Summary.QUANTILES:
        return rows
    if kind is Summary.MODES:  # Without ties every value is a mode.
        return _MOST_MODES
    most = max(rows // 2, _FEW_VALUES)
    return most if kind is Summary.DISTINCT_VALUES else min(most, _LONGEST_ARRAY)


def is_constant(value: Any, kind: Summary | None, rows: int) -> bool:
    """Whether a call has summarised the rows, whose own values must not be stored."""
    most = min(_most_values(kind, rows), rows - 1)
    if isinstance(value, pd.Series):
        return kind is not None and len(value) <= most
    if isinstance(value, np.ndarray | list | pd.api.extensions.ExtensionArray):
        is_short = np.size(value) <= most
        return is_short and (is_plain(value) or all(map(pd.api.types.is_scalar, value)))
    is_time = isinstance(value, pd.Timestamp | pd.Timedelta)
    return is_time or (is_plain(value) and np.isscalar(value))


def is_reference(value: Any) -> bool:
    """As `Treatment(job.value_counts().index[0])` is, whose level no call gives."""
    return type(value) is _TREATMENT and pd.api.types.is_scalar(value.base)


def as_stored(value: Any) -> Any:
    """pandas' containers become dicts, as their own pickles need one version of pandas."""
    if isinstance(value, pd.Series):
        values = value.to_numpy() if isinstance(value.dtype, np.dtype) else as_stored(value.array)
        return {"series": values, "labels": value.index.tolist(), "name": value.name}
    if is_reference(value):
        return {"reference": value.base}
    if isinstance(value, pd.Categorical):
        levels = value.categories.tolist()
        return {"codes": np.array(value.codes), "levels": levels, "ordered": value.ordered}
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return {"array": [None if pd.isna(one) else one for one in value]}
    return value


def restored(stored: Any) -> Any:
    """A copy, since the code may write to it."""
    match stored:
        case {"series": values, "labels": labels, "name": name}:
            values = restored(values)
            return pd.Series(values, pd.Index(labels), values.dtype, name)
        case {"codes": codes, "levels": levels, "ordered": ordered}:
            return pd.Categorical.from_codes(codes.copy(), levels, ordered)
        case {"reference": level}:
            return _TREATMENT(level)
        case {"array": values}:
            return pd.array(values)
    return copy.deepcopy(stored)
