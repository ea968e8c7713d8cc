"""The functions that every formula knows: formulaic's, made safe for missing values and weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogit._exceptions import import_extra
from fastlogit._types import Floats
from fastlogit.inference.formula._splines import natural_spline, restricted_spline
from fastlogit.inference.formula._table import pd

formulaic = import_extra("formulaic", "formula")
FactorValues = formulaic.materializers.types.FactorValues

# formulaic's own exp10 is the tenth power.
TRANSFORMS = {**formulaic.transforms.TRANSFORMS, "exp10": lambda x: 10.0**x}
TRANSFORMS["ns"] = formulaic.utils.stateful_transforms.stateful_transform(natural_spline)
TRANSFORMS["rcs"] = formulaic.utils.stateful_transforms.stateful_transform(restricted_spline)
_NUMERIC = [
    TRANSFORMS[name]
    for name in ("bs", "cc", "cr", "ns", "rcs", "center", "poly", "scale", "standardize")
]
_MOST_REPEATS = 50_000_000


def _spread_out(found: Any, present: Any, gaps: Floats) -> Any:
    """A result for the present rows, as one for all rows."""
    if isinstance(found, FactorValues):
        whole = _spread_out(found.__wrapped__, present, gaps)
        return FactorValues(whole, metadata=found.__formulaic_metadata__)
    if isinstance(found, dict):
        return {key: _spread_out(column, present, gaps) for key, column in found.items()}
    whole = np.empty((len(present), *found.shape[1:]))
    whole.T[...], whole[present] = gaps, found
    return whole


def with_state(
    transform: Any, state: dict[str, Any], frequencies: Floats | None
) -> Callable[..., Any]:
    """A stateful transform. It learns its state, if that is empty, from rows that have a value."""

    def apply(x: Any, *args: Any, **options: Any) -> Any:
        if not any(transform is known for known in _NUMERIC) or isinstance(x, dict):
            return transform(x, *args, _state=state, **options)
        if transform is TRANSFORMS["bs"] and len(args) < 7:
            options.setdefault("extrapolation", "extend")
        values = x.to_numpy(float, na_value=np.nan) if hasattr(x, "iloc") else np.asarray(x, float)
        rows = values.reshape(len(values), -1)
        present = np.isfinite(rows).all(axis=1)
        if frequencies is not None and not state:
            if (times := frequencies[present]).sum() > _MOST_REPEATS:
                raise ValueError(
                    "it learns from repeated rows, and freq_weights add up to over "
                    f"{_MOST_REPEATS}. Write out its centre, scale or knots"
                )
            transform(values[present].repeat(times.astype(int), 0), *args, _state=state, **options)
        found = transform(values[present], *args, _state=state, **options)
        if not present.all():
            found = _spread_out(
                found, present, np.where(np.isnan(rows).any(axis=1), np.nan, np.inf)
            )
        plain = type(found) is np.ndarray and found.ndim == 1 and isinstance(x, pd.Series)
        return pd.Series(found, x.index) if plain else found

    return apply
