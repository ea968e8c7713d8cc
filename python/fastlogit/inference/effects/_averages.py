"""Mean probabilities and slopes over rows, with their derivatives by the coefficients."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from fastlogit._frames.matrices import dense
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.data._slopes import column_slopes
from fastlogit.inference.data._variables import Counterfactual, Variable, columns_of
from fastlogit.inference.effects._estimability import Estimability, Rows

_MOST_DERIVATIVES = 1 << 28


def check_size(values: int, groups: int, outcomes: int, coefficients: int) -> None:
    """An average keeps a derivative for each group, outcome and coefficient."""
    if values * groups * outcomes * coefficients > _MOST_DERIVATIVES:
        raise ValueError(
            f"{values} values in {groups} groups, for {coefficients} coefficients, are past the "
            f"limit of {_MOST_DERIVATIVES} derivatives. Ask for fewer variables or groups."
        )


@dataclass
class Setting:
    """Everyone gets these values, or has them added to their own."""

    changes: Sequence[tuple[Variable, Any]] = ()
    is_shift: bool = False

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable, _ in self.changes]

    def matrix(self, rows: Counterfactual) -> Any:
        return rows.columns(
            {
                one.name: rows.values(one.name) + value if self.is_shift else value
                for one, value in self.changes
            }
        )

    def offset_change(self, offsets: Floats) -> Any:
        values = (value for one, value in self.changes if one.is_offset)
        return sum(value if self.is_shift else value - offsets for value in values)


@dataclass
class Slope:
    """At the rows as they are. A factor's is along the way from its reference to a `level`."""

    variable: Variable
    level: Any = None

    @property
    def variables(self) -> list[Variable]:
        return [self.variable]

    def offset_change(self, offsets: Floats) -> Any:
        one = self.variable
        return (self.level - one.levels[0] if one.levels else 1) if one.is_offset else 0

    def matrix(self, rows: Counterfactual) -> Any:
        """The derivative of each of its columns."""
        one, name = self.variable, self.variable.name
        if one.levels is not None:
            return rows.columns({name: self.level}) - rows.columns({name: one.levels[0]})
        if one.is_linear:
            return rows.columns({name: 1.0}) - rows.columns({name: 0.0})
        return column_slopes(rows, one)


class Cells(NamedTuple):
    """The rows of a survey by sampling unit and group. Each array has an entry for each cell."""

    units: Integers
    groups: Integers
    weights: Floats  # as in a `Block`


@dataclass
class Block:
    X: Any  # an array or a CSR matrix
    offsets: Floats  # (equations, rows)
    weights: Floats  # each group's add up to 1 over all blocks
    groups: Integers
    counterfactuals: Mapping[Any, Counterfactual]  # by the variable that each can move
    cells: Integers | None = None

    def matrix(self, quantity: Setting | Slope) -> Any:
        if not quantity.variables:
            return np.zeros((len(self.weights), 0))
        return quantity.matrix(self.counterfactuals[quantity.variables[0].name])


@dataclass
class Average:
    values: Floats  # (groups, outcomes)
    gradient: Floats  # (groups, outcomes, equations, columns)
    moved: Flags  # the columns that had a part in the change
    doubt: Floats  # as `values`: the mean of the rows' doubts, as `Estimability.at_limit` has them
    # (cells, outcomes): what each cell's rows add to their group's mean, beyond their share of it.
    by_cell: Floats
    cell_groups: Integers
    has_no_value: bool = False  # some term had none for some row

    def __sub__(self, other: Average) -> Average:
        return Average(
            self.values - other.values,
            self.gradient - other.gradient,
            self.moved | other.moved,
            self.doubt + other.doubt,
            self.by_cell - other.by_cell,
            self.cell_groups,
            self.has_no_value or other.has_no_value,
        )

    def _transformed(self, values: Floats, slopes: Floats) -> Average:
        """By the chain rule, for a function with these values and slopes."""
        return replace(
            self,
            values=values,
            gradient=self.gradient * slopes[..., None, None],
            doubt=self.doubt * slopes,
            by_cell=self.by_cell * slopes[self.cell_groups],
        )

    def log(self) -> Average:
        return self._transformed(np.log(self.values), 1 / self.values)

    def logit(self) -> Average:
        return self._transformed(logit(self.values), 1 / (self.values * (1 - self.values)))


@dataclass
class Averager:
    """Adds up blocks of rows. Only sums are kept, and never a Jacobian of the rows."""

    estimability: Estimability
    dropped: Flags
    outcomes: Sequence[int]  # the reference is 0
    groups: int
    quantities: Sequence[Setting | Slope]
    cells: Cells | None = None
    found: list[Average] = field(init=False)

    def __post_init__(self) -> None:
        self.link = self.estimability.link
        cell_groups = np.zeros(0, np.intp) if self.cells is None else self.cells.groups
        self.params, shape = self.link.params, (self.groups, len(self.outcomes))
        check_size(len(self.quantities), *shape, self.params.size)
        check_size(len(self.quantities), len(cell_groups), len(self.outcomes), 1)
        self.found = [
            Average(
                np.zeros(shape),
                np.zeros((*shape, *self.params.shape)),
                np.zeros(self.params.shape[1], bool),
                np.zeros(shape),
                np.zeros((len(cell_groups), len(self.outcomes))),
                cell_groups,
            )
            for _ in self.quantities
        ]

    def _sums(self, block: Block, by_row: Floats, X: Any) -> Floats:
        by_row = by_row * block.weights
        if self.groups == 1:
            return np.asarray(X.T @ by_row)[None]
        places = block.groups, np.arange(len(by_row))
        return dense(sp.csr_array((by_row, places), (self.groups, len(by_row))) @ X)

    def _judge(
        self, block: Block, quantity: Setting | Slope, change: Any, scores: Floats, total: Average
    ) -> None:
        """Makes NaN of a group's mean if one of its rows has no estimate, and adds their doubts."""
        judge, columns = self.estimability, columns_of(quantity.variables)
        if judge.aliases is None and not judge.open_directions.size:
            return
        if isinstance(quantity, Slope):
            spread = quantity.variable.spread
            derivatives = Rows(sp.csr_array(block.X.shape), columns, change)
            is_open, doubt = judge.at_limit(Rows(block.X), scores)
            is_open, doubt = is_open | judge.has_open_slope(derivatives, scores), doubt / spread
            is_aliased = judge.needs_alias(derivatives, spread)
        else:
            rows = Rows(block.X, columns, change)
            (is_open, doubt), is_aliased = judge.at_limit(rows, scores), judge.needs_alias(rows)
        # A bare column's effect is that in the model without the dropped ones, as its slope is.
        if all(one.is_column for one in quantity.variables) and not self.dropped[columns].any():
            is_aliased[:] = False
        total.values[block.groups[is_open | is_aliased]] = np.nan
        total.doubt += np.bincount(block.groups, doubt * block.weights, self.groups)[:, None]

    def add(self, block: Block, matrices: Iterable[Any]) -> None:
        """`matrices` has each quantity's `matrix` on these rows."""
        coef = self.link.coefficients(width := block.X.shape[1])
        scores = np.asarray(block.X @ coef.T).T + block.offsets
        ones = np.ones((len(block.weights), 1))
        for quantity, own, total in zip(self.quantities, matrices, self.found, strict=True):
            columns = columns_of(quantity.variables)
            total.moved[columns] |= np.ravel(abs(own).T @ block.weights) != 0
            is_slope = isinstance(quantity, Slope)
            if not is_slope:
                before = block.X[:, columns]
                own = (
                    own - before
                    if sp.issparse(own) == sp.issparse(before)
                    else dense(own) - dense(before)
                )
            change = np.asarray(own @ coef[:, columns].T).T
            change = change + quantity.offset_change(block.offsets)
            total.has_no_value |= bool(np.isnan(change).any())
            self._judge(block, quantity, own, scores if is_slope else scores + change, total)
            for at, row in enumerate(
                self.link.derivatives(scores, change, is_slope, self.outcomes)
            ):
                total.values[:, at] += self._sums(block, row.values, ones)[:, 0]
                if block.cells is not None:
                    np.add.at(total.by_cell[:, at], block.cells, row.values * block.weights)
                for e, (whole, first) in enumerate(zip(row.by_score, row.by_change, strict=True)):
                    total.gradient[:, at, e, :width] += self._sums(block, whole, block.X)
                    total.gradient[:, at, e][:, columns] += self._sums(block, first, own)
                for position, by_row in row.by_parameter.items():
                    total.gradient[:, at, 0, position] += self._sums(block, by_row, ones)[:, 0]

    def over(self, blocks: Iterable[Block]) -> list[Average]:
        for block in blocks:
            self.add(block, map(block.matrix, self.quantities))
        for total in self.found:
            if self.cells is not None:
                total.by_cell -= self.cells.weights[:, None] * total.values[self.cells.groups]
        return self.found

    def at_mean(self, blocks: Iterable[Block], centre: Setting) -> list[Average]:
        """At one row: the mean of the columns, once `centre` has been applied."""
        X: Any = 0.0
        offsets = np.zeros((len(self.params), 1))
        means: list[Any] = [0.0] * (len(self.quantities) + 1)
        for block in blocks:
            X += self._sums(block, np.ones(1), block.X)
            offsets[:, 0] += block.offsets @ block.weights
            for at, quantity in enumerate([centre, *self.quantities]):
                means[at] += self._sums(block, np.ones(1), block.matrix(quantity))
        X[:, columns_of(centre.variables)] = means[0]
        self.add(Block(X, offsets, np.ones(1), np.zeros(1, np.intp), {}), means[1:])
        return self.found
