from __future__ import annotations

from typing import Any

from fastlogit.inference.models._conditional import ConditionalLogit
from fastlogit.inference.models._fixed_effects import FixedEffectsLogit
from fastlogit.inference.models._logit import Logit, MNLogit
from fastlogit.inference.models._ordered import OrderedLogit


def logit(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
) -> Logit | FixedEffectsLogit:
    """A `Logit` model from a formula such as "y ~ x + C(g) + np.log(z)".

    The formula adds the constant, and is run as Python code. Rows with missing values are dropped.
    The other arguments are those of `Logit`, and each may name a column of `data`.

    Parameters
    ----------
    formula : str
        In formulaic's syntax. "successes + failures ~ x" gives counts. With columns after a bar, as
        in "y ~ x | person + firm:year", the model is a `FixedEffectsLogit`.
    data : pandas, polars or Arrow table, or dict
        The columns that it names.
    subset : array, default=None
        The rows to use, as a mask or as labels of the index.
    """
    return Logit.from_formula(
        formula,
        data,
        subset,
        offset=offset,
        freq_weights=freq_weights,
        sampling_weights=sampling_weights,
        trials=trials,
    )


def mnlogit(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
) -> MNLogit:
    """An `MNLogit` model from a formula, as `logit` makes a `Logit`."""
    return MNLogit.from_formula(
        formula,
        data,
        subset,
        offset=offset,
        freq_weights=freq_weights,
        sampling_weights=sampling_weights,
    )


def ologit(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
) -> OrderedLogit:
    """An `OrderedLogit` model from a formula. `C(y, levels=[...])` gives text its order."""
    return OrderedLogit.from_formula(
        formula,
        data,
        subset,
        offset=offset,
        freq_weights=freq_weights,
        sampling_weights=sampling_weights,
    )


def clogit(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    groups: Any,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
) -> ConditionalLogit:
    """A `ConditionalLogit` model from a formula. `groups` may name a column, or up to three."""
    return ConditionalLogit.from_formula(
        formula,
        data,
        subset,
        groups=groups,
        offset=offset,
        freq_weights=freq_weights,
        sampling_weights=sampling_weights,
    )
