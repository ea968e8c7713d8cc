"""What the training rows show of each column. Surveys of chunks merge into that of all rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design
from fastlogit._data.table.levels import MOST_LEVELS, Coded, LevelIndex, concatenated, plain
from fastlogit._data.table.readers import Kind, Reader, Table
from fastlogit._data.table.rules import TableRules
from fastlogit._types import Array, Floats


@dataclass
class Tally:
    """A factor's values, and the weight of each."""

    values: Array
    weights: Floats
    missing: float  # the weight of the rows without a value
    rows: int  # with a value, whatever their weight
    declared: bool  # the order is the user's own
    unlisted_text: bool  # so it may be no factor at all
    is_converted: bool = False

    @classmethod
    def of(cls, column: Coded, weights: Floats | None, unlisted_text: bool = False) -> Tally:
        found = _core.tally(column.codes, len(column.values), weights)
        absent = found[0] if weights is None else np.count_nonzero(column.codes < 0)
        rows = len(column.codes) - int(absent)
        return cls(
            column.values,
            found[1:],
            found[0],
            rows,
            column.declared,
            unlisted_text,
            column.is_converted,
        )

    def merged(self, other: Tally) -> Tally:
        places = LevelIndex(self.values).find(other.values)
        known, weights = places >= 0, self.weights.copy()
        weights[places[known]] += other.weights[known]
        same_order = other.declared and np.array_equal(places, np.arange(len(self.values)))
        if not len(self.values) or not len(other.values):
            declared = self.declared if len(self.values) else other.declared
        else:
            declared = self.declared and same_order
        return Tally(
            plain(concatenated(self.values, other.values[~known])),
            np.append(weights, other.weights[~known]),
            self.missing + other.missing,
            self.rows + other.rows,
            declared,
            self.unlisted_text or other.unlisted_text,
            self.is_converted or other.is_converted,
        )


@dataclass
class Survey:
    columns: Columns
    weight: float
    tallies: dict[int, Tally]
    # For each column of numbers: the weighted sum of its values, and the weight of its gaps. They
    # are measured only if gaps are to be filled.
    sums: Floats
    gaps: Floats

    @classmethod
    def of(cls, table: Table, weights: Floats | None, fills_missing: bool, threads: int) -> Survey:
        total = float(table.rows if weights is None else weights.sum())
        sums, gaps = np.zeros((2, table.width))
        for first, run in table.runs.items() if fills_missing else ():
            own = slice(first, first + run.shape[1])
            sums[own], gaps[own] = _sums_and_gaps(Design(run), weights, threads)
        tallies = {at: Tally.of(column, weights) for at, column in table.factors.items()}
        return cls(Columns(table.width, table.labels), total, tallies, sums, gaps)

    def merged(self, other: Survey) -> Survey:
        """Both must have the same factors."""
        tallies = {at: own.merged(other.tallies[at]) for at, own in self.tallies.items()}
        for at, tally in tallies.items():
            if len(tally.values) > MOST_LEVELS:
                raise ValueError(
                    f"Column {self.columns.name(at)!r} of X is past the limit of {MOST_LEVELS} "
                    "levels."
                )
        weight, sums = self.weight + other.weight, self.sums + other.sums
        return Survey(self.columns, weight, tallies, sums, self.gaps + other.gaps)

    def with_factors(self, factors: set[int]) -> Survey:
        """A chunk in which a factor has no values may have taken it for numbers."""
        tallies = dict(self.tallies)
        for at in factors - tallies.keys():
            if self.gaps[at] < self.weight * (1 - 1e-9):
                raise ValueError(
                    f"Column {self.columns.name(at)!r} of X holds numbers in one chunk, and text "
                    "or categories in another. Give it one type."
                )
            tallies[at] = Tally(np.zeros(0, object), np.zeros(0), self.weight, 0, False, False)
        return replace(self, tallies=tallies)

    def stored(self) -> dict[str, Any]:
        tallies = {at: vars(tally) for at, tally in self.tallies.items()}
        return {**vars(self), "columns": self.columns[:2], "tallies": tallies}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Survey:
        tallies = {at: Tally(**own) for at, own in state["tallies"].items()}
        return cls(**{**state, "columns": Columns(*state["columns"]), "tallies": tallies})


def _sums_and_gaps(run: Design, weights: Floats | None, threads: int) -> tuple[Floats, Floats]:
    total, (means, *_) = run.view.moments(weights, threads)
    sums, gaps = means * total, np.zeros(run.columns)
    for at in np.flatnonzero(~np.isfinite(means)).tolist():
        column = run.column(at).astype(float)
        by_row = np.ones(run.rows) if weights is None else weights
        # An infinity is refused later, by name.
        sums[at] = (column * by_row).sum(where=np.isfinite(column))
        gaps[at] = by_row.sum(where=np.isnan(column))
    return sums, gaps


def survey_training(
    reader: Reader, rules: TableRules, weights: Floats | None, threads: int, with_gaps: bool = False
) -> tuple[Table, Survey]:
    table = Table.read(reader, rules.factors(reader))
    survey = Survey.of(table, weights, with_gaps or rules.fills_missing, threads)
    for at in survey.tallies.keys() - rules.listed(survey.columns):
        survey.tallies[at].unlisted_text = reader.kinds[at] is Kind.TEXT
    return table, survey
