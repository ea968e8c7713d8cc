from __future__ import annotations

from typing import Any

from fastlogit.inference.models._models import Logit, MNLogit


def logit(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    offset: Any = None,
    freq_weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
) -> Logit:
    """A `Logit` model from a formula such as "y ~ x + C(g) + np.log(z)".

    The formula adds the constant, and is run as Python code. Rows with missing values are dropped.
    The other arguments are those of `Logit`, and each may name a column of `data`.

    Parameters
    ----------
    formula : str
        In formulaic's syntax. "successes + failures ~ x" gives counts.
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
