"""A result's columns as a reader wants them: each factor's levels under its reference."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fastlogit.inference.models._results import Results


@dataclass(frozen=True)
class Line:
    term: str
    label: str
    column: int | None  # None for a reference level
    count: float = np.nan  # of the rows at a level
    inside: tuple[str, ...] = ()  # the terms that contain its own

    @property
    def is_basis(self) -> bool:
        """Its coefficient means nothing without the term's others."""
        return re.search(r"\b(bs|cr|cc|ns|rcs|poly)\(", self.term) is not None


def _level_lines(result: Results, term: str, columns: range) -> list[Line] | None:
    """None unless the term is one factor, with a column for each level or for all but one."""
    encoders = (result._encoding or {}).get("encoders", {})
    levels = encoders.get(term, ("", {}))[1].get("categories") or []
    places = {str(result._labels[at]): at for at in columns} if levels else {}
    found = [places.get(f"{term}[T.{one}]", places.get(f"{term}[{one}]")) for one in levels]
    if not columns or len(found) - found.count(None) != len(columns) or found.count(None) > 1:
        return None
    if None in found and not all("[T." in name for name in places):
        return None
    counts = np.full(len(result._labels), np.nan) if result._sums is None else result._sums[:-1]
    rest = np.nan if result._sums is None else result._sums[-1] - counts[columns].sum()
    name = re.sub(r"^C\((\w+)(,.*)?\)$", r"\1", term)
    lines = [
        Line(name, f"{name}: {level}", at, rest if at is None else counts[at])
        for level, at in zip(levels, found, strict=True)
    ]
    return sorted(lines, key=lambda line: -1 if line.column is None else line.column)


def lines_of(result: Results) -> list[Line]:
    names, lines, first = result._names, list[Line](), 0
    containing = result._containing()
    for term, width in result._terms or [(name, 1) for name in names]:
        columns, first = range(first, first + width), first + width
        own = _level_lines(result, term, columns) or [Line(term, names[at], at) for at in columns]
        lines += [replace(line, inside=tuple(containing[term])) for line in own]
    return lines


def threshold_lines(result: Results) -> list[Line]:
    """Those of the parameters that belong to no term."""
    names = result._names
    first = sum(width for _, width in result._terms) if result._terms else len(names)
    return [Line("thresholds", names[at], at) for at in range(first, len(names))]
