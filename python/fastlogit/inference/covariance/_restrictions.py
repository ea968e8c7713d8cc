"""Linear restrictions as users write them."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.constraints import in_column_order
from fastlogit._data.labels import numbers
from fastlogit._exceptions import import_extra, listed
from fastlogit._types import Floats


def _with_aliases(text: str, aliases: dict[str, str]) -> str:
    """A name may be spaced as the formula was, and a boolean's may be statsmodels' b[T.True]."""

    def loosely(name: str) -> str:
        code, bracket, level = name.rpartition(")")
        parts = [re.escape(part) for part in re.findall(r"\w+|\S", code + bracket)]
        return r"\s*".join(parts).replace("'", "['\"]") + re.escape(level)

    if not any("True]" in name for name in aliases):
        text = re.sub(r"\[(T\.)?True\]", "", text)
    longest = sorted(aliases, key=len, reverse=True)
    pattern = "|".join(f"({loosely(name)})" for name in longest)

    def alias(match: re.Match[str]) -> str:
        return aliases.get(match[0]) or aliases[longest[(match.lastindex or 1) - 1]]

    return re.sub(rf"(?<![\w.])(?:{pattern})(?![\w.])", alias, text)


def _parse(hypotheses: str, names: list[str]) -> tuple[Floats, Floats]:
    constraints = import_extra("formulaic.utils.constraints", "formula")
    # Names such as C(g)[T.b] would read as code.
    aliases = {name: f"parameter_{position}" for position, name in enumerate(names)}
    plain = _with_aliases(hypotheses, aliases)
    plain = re.sub(r"\(([^()=]*=[^()]*)\)", r"\1", plain)  # statsmodels writes (a = b), (c = 0)
    plain = re.sub(  # formulaic does not read exponents
        r"(?<![\w.])\d*\.?\d+[eE][-+]?\d+",
        lambda match: np.format_float_positional(float(match[0]), trim="0"),
        plain,
    )
    equations = []
    for chain in plain.split(","):  # a = b = 0 is two equations
        sides = chain.split("=")
        equations += [f"{left} = {right}" for left, right in pairwise(sides)] or sides
    try:
        parsed = constraints.LinearConstraints.from_spec(
            ",".join(equations), list(aliases.values())
        )
    except Exception as fault:
        raise ValueError(
            f"Cannot read {hypotheses!r} as linear equations in {listed(names)}."
        ) from fault
    return parsed.constraint_matrix, parsed.constraint_values


def restrictions(given: Any, names: list[str]) -> tuple[Floats, Floats]:
    """R and q in R @ params = q."""
    if isinstance(given, list | tuple) and given and all(isinstance(one, str) for one in given):
        given = ", ".join(given)
    if isinstance(given, str):
        given = _parse(given, names)
    matrix, values = (
        given if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) else (given, 0)
    )
    if hasattr(matrix, "iloc"):
        matrix = in_column_order(matrix, Columns(len(names), list(names)), "r_matrix", 0.0)
    matrix, values = np.atleast_2d(numbers(matrix, "r_matrix")), numbers(values, "q").ravel()
    if matrix.shape[1:] != (len(names),) or len(values) not in (1, len(matrix)):
        raise ValueError(
            f"r_matrix has shape {matrix.shape} and {len(values)} values, for {len(names)} "
            "parameters."
        )
    return matrix, values + np.zeros(len(matrix))
