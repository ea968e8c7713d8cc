"""How a table's columns become those of a model."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit._data.blocks import BlockMatrix
from fastlogit._data.columns import Columns
from fastlogit._data.table.factor import MISSING, Factor
from fastlogit._data.table.one_row import RowEncoder
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.survey import Survey
from fastlogit._data.table.table import Table, refusal
from fastlogit._frames.base import Frame
from fastlogit._types import Flags, Floats, Integers


@dataclass(frozen=True)
class Schema:
    """Each input column has its coefficients in turn. The flags of missing numbers come last."""

    width: int  # of the input
    labels: list[Any] | None
    weight: float  # of the training rows
    factors: dict[int, Factor]
    means: Floats | None  # of each column of numbers, if they fill its gaps
    gaps: Floats  # the weight of the training rows in which each was missing

    @classmethod
    def learn(cls, survey: Survey, rules: TableRules, before: Schema | None = None) -> Schema:
        """It keeps all the coefficients that it had `before`."""
        least = rules.least_weight(survey.weight)
        for tally in survey.tallies.values():
            if before is None and survey.weight < 2 * least < tally.rows / 10 and rules.counts_rows:
                raise ValueError(
                    f"min_frequency={least:g} counts rows by their weights, which add up to only "
                    f"{survey.weight:g}. Give it as a share, or scale the weights to a mean of 1."
                )
        factors = {
            at: Factor.learn(tally, least, None if before is None else before.factors[at])
            for at, tally in sorted(survey.tallies.items())
        }
        free = rules.unpenalised(survey.columns, list(factors))
        for at in free:
            # Without an intercept, one factor's levels must make up for it.
            redundant = len(factors[at].counts) > 1 and (rules.has_intercept or at != free[0])
            redundant = redundant if before is None else before.factors[at].has_reference
            factors[at] = replace(factors[at], has_reference=redundant, refuses_unseen=True)
        gaps = survey.gaps * rules.fills_missing
        gaps[list(factors)] = 0
        inputs = survey.columns
        fills = survey.means() if rules.fills_missing else None
        return cls(inputs.total, inputs.labels, survey.weight, factors, fills, gaps)

    def lenient(self) -> Schema:
        """The schema of a fold, which must score its validation rows whatever levels they have."""
        factors = {
            at: replace(factor, refuses_unseen=False, refuses_doubtful=False)
            for at, factor in self.factors.items()
        }
        return replace(self, factors=factors)

    @cached_property
    def starts(self) -> Integers:
        """Each input column's first coefficient, and then the first flag's."""
        widths = np.ones(self.width, np.intp)
        widths[list(self.factors)] = [factor.width for factor in self.factors.values()]
        return np.append(0, widths.cumsum())

    @cached_property
    def flagged(self) -> Integers:
        return np.flatnonzero(self.gaps)

    @property
    def size(self) -> int:
        return int(self.starts[-1]) + len(self.flagged)

    @property
    def inputs(self) -> Columns:
        return Columns(self.width, self.labels)

    @property
    def features(self) -> Columns:
        return Columns(self.size, None, schema=self)

    def span(self, position: int) -> slice:
        """The coefficients of an input column, without its flag."""
        return slice(*self.starts[position : position + 2].tolist())

    def owners(self) -> Integers:
        """Each coefficient's input column."""
        return np.append(np.repeat(np.arange(self.width), np.diff(self.starts)), self.flagged)

    def indicators(self) -> Flags:
        """The coefficients of levels and flags."""
        return np.isin(self.owners(), list(self.factors)) | (
            np.arange(self.size) >= self.starts[-1]
        )

    def variables(self) -> list[Any]:
        return self.labels or [f"x{at}" for at in range(self.width)]

    def levels(self) -> list[Any]:
        """Of each coefficient; None for a number."""
        found: list[Any] = [None] * int(self.starts[-1]) + [MISSING] * len(self.flagged)
        for at, factor in self.factors.items():
            found[self.span(at)] = factor.slot_names()[factor.has_reference :]
        return found

    def counts(self) -> Floats:
        """The weight of the training rows that inform each coefficient."""
        found = (self.weight - self.gaps)[self.owners()]
        found[self.starts[-1] :] = self.gaps[self.flagged]
        for at, factor in self.factors.items():
            found[self.span(at)] = factor.counts[factor.has_reference :]
        return found

    @cached_property
    def names(self) -> list[str]:
        variables = self.variables()
        return [
            str(variables[owner]) if level is None else f"{variables[owner]}[{level}]"
            for owner, level in zip(self.owners().tolist(), self.levels(), strict=True)
        ]

    def name(self, coefficient: int) -> Any:
        """For a message: a number goes by its column's own label or position."""
        owner = int(self.starts.searchsorted(coefficient, "right")) - 1
        is_number = owner not in self.factors and coefficient < self.starts[-1]
        return self.inputs.name(owner) if is_number else self.names[coefficient]

    def encode(self, table: Table, is_new: bool = False) -> BlockMatrix:
        """The columns of the model. Values in new rows need not equal their levels exactly."""
        blocks, flags, faults = dict(table.runs), [], dict(table.faults)
        for first, run in table.runs.items() if self.means is not None else ():
            blocks[first], own = self._filled(first, run)
            flags.append(own)
        for at, factor in self.factors.items():
            try:
                blocks[at] = factor.encode(table.factors[at], self.inputs.name(at), is_new)
            except ValueError as fault:
                faults.setdefault(at, str(fault))
        if faults:
            raise refusal(faults, table, self.means is not None)
        ordered = [blocks[first] for first in sorted(blocks)]
        if len(self.flagged):
            ordered.append(_as_sparse(flags))
        return BlockMatrix(ordered, self.features)

    def encode_new(self, frame: Frame) -> BlockMatrix:
        return self.encode(Table.read(frame, self.factors), is_new=True)

    @cached_property
    def row_encoder(self) -> RowEncoder:
        return RowEncoder(self)

    def _filled(self, first: int, run: Any) -> tuple[Any, Any]:
        """A run of numbers without its gaps, and its part of the flags."""
        import scipy.sparse as sp

        assert self.means is not None
        own = slice(first, first + run.shape[1])
        means, flagged = self.means[own], np.flatnonzero(self.gaps[own])
        if isinstance(run, np.ndarray):
            absent = np.isnan(run)
            filled = np.where(absent, means, run) if absent.any() else run
            return filled, absent[:, flagged]
        absent, structure = np.isnan(run.data), (run.indices, run.indptr)
        flags = sp.csr_array((absent, *structure), run.shape)[:, flagged]
        flags.eliminate_zeros()
        filled = np.where(absent, means[run.indices], run.data)
        return sp.csr_array((filled, *structure), run.shape), flags

    def stored(self) -> dict[str, Any]:
        factors = {at: _plain_fields(factor) for at, factor in self.factors.items()}
        return {**_plain_fields(self), "factors": factors}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Schema:
        factors = {at: Factor(**own) for at, own in state["factors"].items()}
        return cls(**{**state, "factors": factors})


def _as_sparse(flags: list[Any]) -> Any:
    """The flags of all runs as one CSR block. SciPy's own way from dense ones is the slower."""
    import scipy.sparse as sp

    if not all(isinstance(run, np.ndarray) for run in flags):
        return sp.hstack(list(map(sp.csr_array, flags)), "csr", dtype=np.float32)
    absent = np.hstack(flags)
    places = np.flatnonzero(absent)
    starts = places.searchsorted(np.arange(len(absent) + 1) * absent.shape[1])
    entries = np.ones(len(places), np.float32), places % absent.shape[1], starts
    return sp.csr_array(entries, absent.shape)


def _plain_fields(value: Any) -> dict[str, Any]:
    """Without what it has cached."""
    return {field.name: getattr(value, field.name) for field in fields(value)}
