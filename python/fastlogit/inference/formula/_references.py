"""Which level of a factor is its reference, and which columns stand for a declared one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastlogit._types import Flags
from fastlogit.inference.formula._transforms import formulaic

_CONTRASTS = formulaic.transforms.contrasts


def has_rows(column: Any, counted: Flags) -> Flags:
    """Whether each level of a categorical has a row that counts."""
    codes = column.array.codes[counted]
    return np.bincount(codes, minlength=len(column.cat.categories)) > 0


def with_used_reference(column: Any, counted: Flags) -> Any:
    """Leading levels whose rows do not count go last. They stay known, and get no estimate."""
    first = int(has_rows(column, counted).argmax())
    levels = column.cat.categories
    return column.cat.reorder_categories(levels[np.roll(np.arange(len(levels)), -first)])


def _treatments(spec: Any) -> Iterator[tuple[str, Any, bool]]:
    """Each factor that is coded against a reference, that level, and whether it was declared."""
    for factor, coding in spec.factor_contrasts.items():
        if isinstance(contrasts := coding.contrasts, _CONTRASTS.TreatmentContrasts):
            is_declared = contrasts.base is not _CONTRASTS.UNSET
            default = coding.levels[-isinstance(contrasts, _CONTRASTS.SASContrasts)]
            yield factor.expr, contrasts.base if is_declared else default, is_declared


def references_in_use(spec: Any) -> dict[str, Any]:
    """By factor, the level that some term leaves without a column."""
    reduced = {
        one.factor.expr
        for term in spec.structure
        for scoped in term.scoped_terms
        for one in scoped.factors
        if one.reduced
    }
    return {text: level for text, level, _ in _treatments(spec) if text in reduced}


def empty_references(
    references: Mapping[str, Any], columns: Mapping[str, Any], counted: Flags | None
) -> list[str]:
    """The factors whose reference has no row that counts."""

    def used_levels(column: Any) -> Any:
        levels = column.cat.categories
        return levels if counted is None else levels[has_rows(column, counted)]

    return [text for text, level in references.items() if level not in used_levels(columns[text])]


def columns_of_declared(spec: Any, names: list[str]) -> list[int]:
    """The columns that a declared reference has in terms where its factor is coded in full."""
    parts = [f":{text}[{level}]:" for text, level, is_declared in _treatments(spec) if is_declared]
    return [at for at, name in enumerate(names) if any(part in f":{name}:" for part in parts)]
