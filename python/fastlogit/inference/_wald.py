"""Normal-theory statistics of linear combinations of the parameters."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from .._exceptions import import_extra, listed
from .._labels import numbers
from .._settings import number
from .._types import Flags, Floats


def normal_quantile(alpha: float) -> float:
    if number("alpha", alpha, 0, 1, above=True) == 1:
        raise ValueError("The 'alpha' parameter must be below 1.")
    return float(-ndtri(alpha / 2))


def wald_table(values: Floats, errors: Floats, alpha: float) -> Floats:
    """Columns of values, errors, z, p, and lower and upper limits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = values / errors
    margin = normal_quantile(alpha) * errors
    return np.stack(
        [values, errors, z, 2 * ndtr(-np.abs(z)), values - margin, values + margin], axis=-1
    )


def table_heads(first: str, alpha: float) -> list[str]:
    return [first, "std err", "z", "P>|z|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


def depends_on(combinations: Any, directions: Floats) -> Flags:
    """Whether each row of `combinations` changes along any of the directions."""
    return (
        np.abs(combinations @ directions) > 1e-6 * (abs(combinations) @ np.abs(directions))
    ).any(axis=1)


@dataclass(frozen=True)
class WaldTest:
    """A chi-squared statistic, its p-value and its degrees of freedom."""

    statistic: float
    pvalue: float
    df: int

    @property
    def df_denom(self) -> int:
        """statsmodels' name for `df`."""
        return self.df


def _parse(hypotheses: str, names: list[str]) -> tuple[Floats, Floats]:
    constraints = import_extra("formulaic.utils.constraints", "formula")
    # Names such as C(g)[T.b] would read as code.
    aliases = {name: f"parameter_{position}" for position, name in enumerate(names)}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    plain = re.sub(rf"(?<![\w.])({pattern})(?![\w.])", lambda match: aliases[match[1]], hypotheses)
    try:
        parsed = constraints.LinearConstraints.from_spec(plain, list(aliases.values()))
    except Exception as fault:
        raise ValueError(
            f"Cannot read {hypotheses!r} as linear equations in {listed(names)}."
        ) from fault
    return parsed.constraint_matrix, parsed.constraint_values


def restrictions(given: Any, names: list[str]) -> tuple[Floats, Floats]:
    """R and q in R @ params = q."""
    if isinstance(given, list) and given and all(isinstance(one, str) for one in given):
        given = ", ".join(given)
    if isinstance(given, str):
        given = _parse(given, names)
    matrix, values = (
        given if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) else (given, 0)
    )
    matrix, values = np.atleast_2d(numbers(matrix, "r_matrix")), numbers(values, "q").ravel()
    if matrix.shape[1:] != (len(names),) or len(values) not in (1, len(matrix)):
        raise ValueError(
            f"r_matrix has shape {matrix.shape} and {len(values)} values, for {len(names)} "
            "parameters."
        )
    return matrix, values


def joint_test(differences: Floats, factor: Floats) -> WaldTest:
    """Of differences whose covariance is factor @ factor.T. Repeated restrictions count once."""
    errors = np.linalg.norm(factor, axis=1)
    if not errors.all():
        raise ValueError("A restriction involves no parameter.")
    z = differences / errors
    whitened, _, rank, _ = np.linalg.lstsq(factor / errors[:, None], z, rcond=1e-10)
    if not np.allclose(factor @ whitened / errors, z, rtol=1e-5, atol=1e-5):
        raise ValueError("The restrictions contradict each other, or outnumber the clusters.")
    statistic = float(whitened @ whitened)
    return WaldTest(statistic, float(chdtrc(rank, statistic)), int(rank))
