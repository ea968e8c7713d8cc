from __future__ import annotations

from typing import Any, TypeVar

from ._models import Logit, MNLogit, Model

M = TypeVar("M", bound=Model)


def _from_formula(model_class: type[M], formula: str, data: Any, subset: Any, **beside: Any) -> M:
    from .formula._scope import caller_names
    from .formula._source import Source

    return model_class._from_source(Source(formula, data, subset, beside, caller_names()))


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
    return _from_formula(
        Logit,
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
    return _from_formula(
        MNLogit,
        formula,
        data,
        subset,
        offset=offset,
        freq_weights=freq_weights,
        sampling_weights=sampling_weights,
    )
