"""What the training rows show of each column. Surveys of chunks merge into that of all rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design
from fastlogit._data.levels import AMBIGUOUS, MOST_LEVELS, Levels, concatenated, distinct
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.table import Table
from fastlogit._exceptions import listed
from fastlogit._frames.base import Frame, Kind
from fastlogit._frames.values import Coded
from fastlogit._types import Array, Floats

_LARGEST = np.finfo(float).max  # it stands for no bound, as JSON has no infinity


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

    @classmethod
    def joined(cls, tallies: Sequence[Tally]) -> Tally:
        """The tally of all their rows. A declared order holds only if every part has the same."""
        is_converted = any(tally.is_converted for tally in tallies)
        values = concatenated([tally.values for tally in tallies])
        codes, firsts = distinct(values, is_converted)
        weights = np.concatenate([tally.weights for tally in tallies])
        with_values = [tally for tally in tallies if len(tally.values)]
        declared = all(tally.declared for tally in with_values) and np.array_equal(
            codes, np.tile(np.arange(len(firsts)), len(with_values))
        )
        return cls(
            values[firsts],
            np.bincount(codes, weights, len(firsts)).astype(float),
            sum(tally.missing for tally in tallies),
            sum(tally.rows for tally in tallies),
            declared and bool(with_values),
            any(tally.unlisted_text for tally in tallies),
            is_converted,
        )


def _in_two_types(tallies: Sequence[Tally]) -> list[Any]:
    """The values of one type that would be matched with unequal values of another."""
    by_type = defaultdict(list)
    for tally in tallies:
        if len(tally.values):
            by_type[tally.values.dtype, tally.is_converted].append(tally.values)
    for (first, ours), (second, theirs) in combinations(by_type.items(), 2):
        known, values = concatenated(ours), concatenated(theirs)
        levels = Levels(known[distinct(known, first[1])[1]], first[1] or second[1])
        located = levels.locate(values, second[1])
        is_twin = ((located >= 0) | (located == AMBIGUOUS)) & (levels.find(values) < 0)
        if is_twin.any():
            return list(dict.fromkeys(values[is_twin].tolist()))
    return []


@dataclass
class Survey:
    columns: Columns
    weight: float
    tallies: dict[int, Tally]
    # For each column of numbers: the weighted sum of its values, the weight of its gaps, and its
    # extremes. They are measured only if gaps are to be filled.
    sums: Floats
    gaps: Floats
    lowest: Floats
    highest: Floats
    faults: dict[int, str] = field(default_factory=dict)  # of the columns that could not be read

    @classmethod
    def of(cls, table: Table, weights: Floats | None, fills_missing: bool, threads: int) -> Survey:
        total = float(table.rows if weights is None else weights.sum())
        numbers = np.zeros((4, table.width))
        for first, run in table.runs.items() if fills_missing else ():
            numbers[:, first : first + run.shape[1]] = _measured(Design(run), weights, threads)
        tallies = {at: Tally.of(column, weights) for at, column in table.factors.items()}
        sums, gaps, lowest, highest = numbers
        columns = Columns(table.width, table.labels)
        return cls(columns, total, tallies, sums, gaps, lowest, highest, table.faults)

    def means(self) -> Floats:
        """Of each column's values, or 0 if it has none.

        Rounding must not take a mean past the extremes. Or a column of one value would vary once
        its gaps are filled, and standardising would make a feature of that.
        """
        present = self.weight - self.gaps
        has_values = (present > 0) & (self.lowest <= self.highest)
        means = np.divide(self.sums, present, out=np.zeros(len(present)), where=has_values)
        return np.clip(means, self.lowest, self.highest, out=means, where=has_values)

    @property
    def size(self) -> int:
        """How many entries a join must read of it."""
        return len(self.sums) + sum(len(tally.values) for tally in self.tallies.values())

    @classmethod
    def joined(cls, surveys: Sequence[Survey]) -> Survey:
        """The survey of all their rows. They must have the same columns."""
        factors = {at for survey in surveys for at in survey.tallies}
        surveys, columns = [one._with_factors(factors) for one in surveys], surveys[0].columns
        tallies = {at: Tally.joined([one.tallies[at] for one in surveys]) for at in sorted(factors)}
        faults = {at: fault for survey in surveys for at, fault in survey.faults.items()}
        for at, tally in tallies.items():
            if twins := _in_two_types([one.tallies[at] for one in surveys]):
                faults.setdefault(
                    at,
                    f"Column {columns.name(at)!r} of X has {listed(twins)} in one chunk, and the "
                    "same in another type or precision in another. Give it one type.",
                )
            if len(tally.values) > MOST_LEVELS:
                raise ValueError(
                    f"Column {columns.name(at)!r} of X is past the limit of {MOST_LEVELS} levels."
                )
        return cls(
            columns,
            sum(survey.weight for survey in surveys),
            tallies,
            np.sum([survey.sums for survey in surveys], axis=0),
            np.sum([survey.gaps for survey in surveys], axis=0),
            np.min([survey.lowest for survey in surveys], axis=0),
            np.max([survey.highest for survey in surveys], axis=0),
            faults,
        )

    def _with_factors(self, factors: set[int]) -> Survey:
        """A chunk in which a factor has no values may have taken it for numbers."""
        tallies = dict(self.tallies)
        for at in factors - tallies.keys():
            if self.gaps[at] < self.weight * (1 - 1e-9) and at not in self.faults:
                raise ValueError(
                    f"Column {self.columns.name(at)!r} of X holds numbers in one chunk, and text "
                    "or categories in another. Give it one type."
                )
            tallies[at] = Tally(np.zeros(0, object), np.zeros(0), self.weight, 0, False, False)
        return replace(self, tallies=tallies)

    def stored(self) -> dict[str, Any]:
        tallies = {at: vars(tally) for at, tally in self.tallies.items()}
        state = {**vars(self), "columns": self.columns[:2], "tallies": tallies}
        del state["faults"]  # a survey that has any is refused
        return state

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Survey:
        tallies = {at: Tally(**own) for at, own in state["tallies"].items()}
        # Older models have no extremes.
        unknown = np.full(len(state["sums"]), _LARGEST)
        state = {"lowest": -unknown, "highest": unknown, **state}
        return cls(**{**state, "columns": Columns(*state["columns"]), "tallies": tallies})


def _measured(run: Design, weights: Floats | None, threads: int) -> Floats:
    """The columns' sums, gaps, lowest and highest values, in four rows."""
    total, (means, _, lowest, highest) = run.view.moments(weights, threads)
    sums, gaps = means * total, np.zeros(run.columns)
    for at in np.flatnonzero(~np.isfinite(means)).tolist():
        column = run.column(at).astype(float)
        by_row = np.ones(run.rows) if weights is None else weights
        # An infinity is refused later, by name.
        is_counted = np.isfinite(column) & (by_row > 0)
        values = column[is_counted]
        sums[at], gaps[at] = (values * by_row[is_counted]).sum(), by_row.sum(where=np.isnan(column))
        lowest[at], highest[at] = values.min(initial=np.inf), values.max(initial=-np.inf)
    return np.array([sums, gaps, *np.clip([lowest, highest], -_LARGEST, _LARGEST)])


def survey_training(
    frame: Frame, rules: TableRules, weights: Floats | None, threads: int, with_gaps: bool = False
) -> tuple[Table, Survey]:
    table = Table.read(frame, rules.factors(frame), is_fitted=False)
    survey = Survey.of(table, weights, with_gaps or rules.fills_missing, threads)
    for at in survey.tallies.keys() - rules.listed(survey.columns):
        survey.tallies[at].unlisted_text = frame.kinds[at] is Kind.TEXT
    return table, survey
