"""Carries coefficients from one schema to another, by the names of columns and levels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.table.schema import Schema
from fastlogit._types import Floats, Integers


def schema_of(features: Columns, weight: float = np.nan) -> Schema:
    """A matrix of numbers is a table without factors."""
    if features.schema is not None:
        return features.schema
    return Schema(features.total, features.labels, weight, {}, None, np.zeros(features.total))


def _same_columns(old: Schema, new: Schema) -> Integers:
    """For each of the new input columns, the old one of its name and kind, or -1."""
    if old.labels is None or new.labels is None or old.labels == new.labels:
        places = np.arange(new.width) if old.width == new.width else np.full(new.width, -1)
    else:
        known = {label: at for at, label in enumerate(old.labels)}
        places = np.array([known.get(label, -1) for label in new.labels])
    was_factor = np.isin(places, list(old.factors))
    return np.where(was_factor == np.isin(np.arange(new.width), list(new.factors)), places, -1)


def sources(old: Schema, new: Schema, exact: bool = False) -> Integers:
    """For each new coefficient, the old one that stands for it, or -1.

    Unless `exact`, the pool stands for a level that had no coefficient.
    """
    places = _same_columns(old, new)
    found = np.where(places >= 0, old.starts[places], -1)[new.owners()]
    flags = np.full(old.width + 1, -1)
    flags[old.flagged] = np.arange(old.starts[-1], old.size)
    found[new.starts[-1] :] = flags[places[new.flagged]]
    for at, factor in new.factors.items():
        if (before := old.factors.get(int(places[at]))) is not None:
            own = before.slots_of(factor, exact)[factor.has_reference :] - before.has_reference
            found[new.span(at)] = np.where(own >= 0, old.starts[places[at]] + own, -1)
    return found


def translate(old: Schema, new: Schema, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Models that give the same scores, wherever the new schema can tell the same rows apart."""
    levelled = replace(
        new, factors={at: replace(own, has_reference=False) for at, own in new.factors.items()}
    )
    origins = sources(old, levelled)
    values, intercept = np.where(origins >= 0, coef[..., origins], 0.0), np.array(intercept, float)
    if old.means is not None and new.means is not None:
        places = _same_columns(old, new)[new.flagged]
        moved = np.where(places >= 0, old.means[places] - new.means[new.flagged], 0)
        values[..., levelled.starts[-1] :] += values[..., levelled.starts[new.flagged]] * moved
    references = [at for at, factor in new.factors.items() if factor.has_reference]
    for at in references:
        intercept += (first := values[..., levelled.starts[at]].copy())
        values[..., levelled.span(at)] -= first[..., None]
    return np.delete(values, levelled.starts[references], axis=-1), intercept
