"""From the arguments of marginaleffects (Arel-Bundock, Greifer and Heiss 2024) to averages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fastlogit._data.levels import match_rows
from fastlogit._exceptions import listed
from fastlogit._frames.reading import column_of
from fastlogit.inference.data._variables import Variable
from fastlogit.inference.effects._averages import Average, Setting, Slope

COMPARISONS = {
    "difference": "{} - {}",
    "ratio": "mean({}) / mean({})",
    "lnratio": "ln(mean({}) / mean({}))",
    "lnor": "ln(odds({}) / odds({}))",
}


@dataclass
class Effect:
    """One average, or one against another."""

    term: Any
    contrast: str
    quantity: Setting | Slope
    against: Setting | None = None
    values: tuple[Any, ...] = ()  # that get columns of their own in the frame


def compared(high: Average, low: Average, comparison: str) -> Average:
    with np.errstate(divide="ignore", invalid="ignore"):
        if comparison == "lnor":
            return high.logit() - low.logit()
        return high - low if comparison == "difference" else high.log() - low.log()


def chosen(given: Any, known: Mapping[Any, Variable]) -> list[tuple[Variable, Any]]:
    """Each variable that is named, with what is said of it, or None."""
    if given is None:
        given = list(known)
    if not isinstance(given, Mapping):
        given = dict.fromkeys([given] if np.ndim(given) == 0 else given)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(
            f"variables names {listed(unknown)}, but those that the model can move are "
            f"{listed(list(known)) or 'none'}. Dates, lagged variables and those that interact "
            "with a lag are not among them."
        )
    return [(known[name], said) for name, said in given.items()]


def shown(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def checked_values(variable: Variable, given: Any) -> list[Any]:
    values = [given] if np.ndim(given) == 0 else list(given)
    values = [one.item() if isinstance(one, np.generic) else one for one in values]
    if variable.levels is not None:
        coded = column_of(values, variable.name).coded()
        positions = match_rows(coded, variable.levels, f"The request for {variable.name!r}")
        if unseen := [one for one, at in zip(values, positions, strict=True) if at < 0]:
            raise ValueError(
                f"{variable.name!r} has no level {listed(unseen)}. It has "
                f"{listed(variable.levels)}."
            )
        values = [variable.levels[at] for at in positions]
    elif not all(isinstance(one, Real) and np.isfinite(float(one)) for one in values):
        raise ValueError(f"The values for {variable.name!r} must be finite numbers, got {given!r}.")
    if not values:
        raise ValueError(f"variables gives no value for {variable.name!r}.")
    return values


def contrasts(variable: Variable, said: Any, comparison: str) -> list[Effect]:
    """`said` is a pair of values, a step, or None."""
    values = variable.contrasted if said is None else checked_values(variable, said)
    if said is not None and np.ndim(said) == 0 and variable.levels is None:
        values = None
    elif said is not None and np.shape(np.array(said, object)) != (2,):
        raise ValueError(f"variables needs two values for {variable.name!r}, got {said!r}.")
    if values is None:
        step = 1 if said is None else said
        moved, own = (Setting([(variable, by)], is_shift=True) for by in (step, 0))
        return [Effect(variable.name, f"{step:+.12g}", moved, own)]
    low = Setting([(variable, values[0])])
    return [
        Effect(
            variable.name,
            COMPARISONS[comparison].format(shown(value), shown(values[0])),
            Setting([(variable, value)]),
            low,
        )
        for value in values[1:]
    ]
