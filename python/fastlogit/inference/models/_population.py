"""The rows over which effects are averaged: those of the fit, or new ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit._data.labels import row_weights
from fastlogit._exceptions import import_extra, listed, warn
from fastlogit._frames.matrices import dense
from fastlogit._types import Floats, Integers
from fastlogit.inference.data._groups import crossed
from fastlogit.inference.data._observations import NOTABLE_LOSS
from fastlogit.inference.data._variables import (
    Counterfactual,
    PlainColumns,
    Variable,
    is_binary,
)
from fastlogit.inference.effects._averages import Block, Cells

if TYPE_CHECKING:
    from fastlogit.inference.formula._counterfactual import FormulaVariables
    from fastlogit.inference.models._predictions import Predictions

_BLOCK_ENTRIES, _BLOCK_ROWS = 1 << 21, 1 << 16


def by_names(by: Any) -> list[Any]:
    """The columns that `by=` names, each once."""
    if np.ndim(by) == 0:
        return [] if by is None else [by]
    if not isinstance(by, list | tuple) or not by:
        raise ValueError("by must be a column's name, or a list of names.")
    return list(dict.fromkeys(by))


class Population:
    formula: FormulaVariables | None = None
    table: Any = None  # where `by` finds its columns
    _cell_of_row: Integers | None = None  # once `cells` has found any

    def __init__(self, result: Predictions, newdata: Any, offset: Any = None) -> None:
        """`newdata` is as the result's `_new_table` gives it."""
        self.result, self._is_fitted = result, newdata is None
        self._offset_column = result._offset_column if offset is None else None
        self.design, self.offsets, _, complete = result._new_rows(newdata, offset)
        weights = result._rows()[0].explicit_weights if newdata is None else None
        if result._encoding is not None:
            weights = self._read_formula(newdata, weights)
        weights = np.ones(self.design.rows) if weights is None else weights
        if complete is not None:
            complete = complete & ~np.isnan(weights)
        self.weights = weights if complete is None else np.where(complete, weights, 0)
        self.rows = np.flatnonzero(self.weights)
        if not len(self.rows):
            raise ValueError("newdata has no complete row with weight that the model can predict.")
        if complete is not None and np.mean(~complete) > NOTABLE_LOSS:
            warn(
                f"{np.count_nonzero(~complete)} of newdata's {len(complete)} rows are left out of "
                "the mean, as they are incomplete or the model cannot predict them."
            )
        self.groups = np.zeros(len(self.rows), np.intp)
        self.keys: list[tuple[Any, ...]] = [()]
        self.by: list[Any] = []
        self.positions = {
            label: at for at, label in enumerate(result._labels) if not result._constant[at]
        }
        if result._encoding is not None:
            from fastlogit.inference.formula._counterfactual import FormulaVariables

            # What kind of variable each is, is for the fit's rows to say.
            known = self._counted_inputs() if result.model else self._some(self.rows)
            self.formula = FormulaVariables(result._encoding, known)

    @cached_property
    def _fitted_inputs(self) -> Any:
        model: Any = self.result.model
        inputs = replace(model._source.inputs, frequencies=None)
        return inputs if model._used.all() else inputs.take(np.flatnonzero(model._used))

    def _counted_inputs(self) -> Any:
        """A value that only rows without weight have is none of the variable's."""
        weights, inputs = self.result._rows()[0].explicit_weights, self._fitted_inputs
        return inputs if weights.all() else inputs.take(np.flatnonzero(weights))

    def _read_formula(self, newdata: Any, weights: Floats | None) -> Floats | None:
        from fastlogit.inference.formula._encoding import fitted_inputs
        from fastlogit.inference.formula._source import weights_in

        result = self.result
        assert result._encoding is not None
        if newdata is None:
            model: Any = result.model
            self.table, self._in_table = model._source.table, np.flatnonzero(model._used)
            self.inputs = self._fitted_inputs
            return weights
        if "widths" not in result._encoding:
            raise ValueError("This result was stored without all that effects need. Fit it again.")
        self.table = newdata
        self._in_table = np.arange(len(self.table))
        self.inputs = fitted_inputs(result._encoding, self.table)
        found = np.ones(len(self.table))
        for names in result._weight_columns or ():
            if (own := weights_in(names, self.table)) is not None:
                present = np.nan_to_num(own, posinf=np.inf)
                found *= np.asarray(row_weights(present, len(found), names[0]))
                found[np.isnan(own)] = np.nan
            elif len(found) > 1:
                warn("The fit has weights or trials that newdata lacks, so its rows count equally.")
        return found

    def _some(self, rows: Integers) -> Any:
        return self.inputs.take(rows, import_extra("pandas", "formula").RangeIndex(len(rows)))

    def column_variables(self) -> dict[Any, Variable]:
        """Each column as a variable of its own."""
        design = self.design if self.result.model is None else self.result._rows()[0].design
        weights = self.weights if self.result.model is None else self.result._rows()[0].weights
        moments = design.moments(weights, 1)
        mean, variance, sizes = moments.mean, moments.variance, moments.max_abs
        # Within [0, 1], only zeros and ones have this much variance. So one pass serves for all
        # columns, where `is_binary` would need each as a dense series.
        binary = (moments.lowest == 0) & (moments.highest == 1)
        stored = self.result._spreads
        spreads = moments.spread if stored is None else stored[1]
        binary &= np.isclose(variance, mean * (1 - mean), rtol=1e-11, atol=0)
        return {
            label: Variable(
                label,
                np.array([at]),
                is_binary=bool(binary[at]),
                is_column=True,
                spread=float(spreads[at] or sizes[at] or 1),
            )
            for label, at in self.positions.items()
        }

    def variables(self) -> dict[Any, Variable]:
        found = self.formula.variables() if self.formula else self.column_variables()
        found = {name: replace(one, codes=self._codes(one)) for name, one in found.items()}
        if (binary := self.result._binary_variables) is not None:
            found = {name: replace(one, is_binary=name in binary) for name, one in found.items()}
        for name, facts in (self.result._variable_facts or {}).items():
            if name in found:
                found[name] = replace(found[name], **facts)
        if self._offset_column in found:
            found[self._offset_column] = replace(found[self._offset_column], is_offset=True)
        return found

    def _codes(self, variable: Variable) -> list[float] | None:
        """Only the fit's rows can tell. A stored result has them among its facts."""
        if self.formula is None or self.result.model is None or variable.is_binary:
            return None
        from fastlogit.inference.formula._two_codes import codes_of

        return codes_of(self.formula, variable)

    def facts(self) -> dict[Any, dict[str, Any]] | None:
        """What a stored result keeps of each of a formula's variables."""
        if self.formula is None:
            return None
        facts = self.formula.facts()
        for name, one in self.variables().items():
            if one.codes:
                facts[name]["codes"] = one.codes
        return facts

    def binary_variables(self) -> list[Any]:
        if self.formula is None:
            return [name for name, one in self.column_variables().items() if one.is_binary]
        return [name for name, column in self.formula.inputs.rows.items() if is_binary(column)]

    def values(self, name: Any) -> Any:
        """Of a variable or any other column, for each row that counts."""
        if self.table is None and name in self.positions:
            return self.design.column(self.positions[name])[self.rows]
        in_table = self.table is not None and name in self.table
        if self.formula and name in self.inputs.rows:
            # Levels are grouped as the model read them, and numbers keep the user's type.
            read = self.inputs.rows[name]
            given = self.table[name].dtype if in_table else None
            if given is None or (given != "category" and "O" in (read.dtype.kind, given.kind)):
                return read.array.take(self.rows)
        if in_table:
            return self.table[name].array.take(self._in_table[self.rows])
        raise ValueError(f"by names {listed([name])}, which is not a column of the data.")

    def has_slope(self, variable: Variable) -> bool:
        """Whether it moves some column smoothly in some of the fit's rows, if not in these."""
        if self.formula is None or variable.name in (self.result._variable_facts or {}):
            return variable.has_slope
        return self.formula.moves_smoothly(variable)

    def typical_values(self, variable: Variable, shares: list[float]) -> list[float]:
        """A number's values if they are no more than the `shares`, and otherwise those quantiles.

        The quantiles are NumPy's, of the rows as their frequencies and trials repeat them.
        """
        values = np.asarray(self.values(variable.name), float)
        if self._is_fitted:
            times = self.result._rows()[0].sizes_of_rows[self.rows]
        else:
            times = (
                np.ones(len(values)) if self.result._weighted_by_design else self.weights[self.rows]
            )
        present = ~np.isnan(values)
        distinct, codes = np.unique(values[present], return_inverse=True)
        if len(distinct) <= len(shares):
            return list(distinct.tolist())
        ends = np.bincount(codes, times[present]).cumsum()
        ranks = np.multiply(shares, ends[-1] - 1)
        low, high = (distinct[ends.searchsorted(f(ranks), "right")] for f in (np.floor, np.ceil))
        return variable.grid(low + (ranks % 1) * (high - low))

    def cells(self) -> Cells | None:
        """Only the rows of a survey's own fit are a sample. Any others are taken as given."""
        if not self._is_fitted or self.result._unit_scores is None:
            return None
        assert self.result._grouping is not None
        units, count = self.result._grouping.ways[0][self.rows], len(self.keys)
        keys, self._cell_of_row = np.unique(units * count + self.groups, return_inverse=True)
        weights = np.asarray(np.bincount(self._cell_of_row, self._shares()), float)
        return Cells(*np.divmod(keys, count), weights)

    def _shares(self) -> Floats:
        """Each row's share of its group's weight."""
        weights = self.weights[self.rows]
        return np.asarray(weights / np.bincount(self.groups, weights)[self.groups])

    def split(self, by: Any) -> None:
        """Into groups, by the names of columns. A missing value makes a group too."""
        if by is None:
            return
        pd = import_extra("pandas", "formula")
        self.by = by_names(by)
        parts = [pd.factorize(pd.Series(self.values(name)), True, False) for name in self.by]
        joint = reduce(crossed, (own for own, _ in parts))
        _, firsts, self.groups = np.unique(joint, return_index=True, return_inverse=True)
        keys = (levels.take(own[firsts]).tolist() for own, levels in parts)
        self.keys = list(zip(*keys, strict=True))

    def blocks(
        self, variables: Mapping[Any, Variable], fixed: Mapping[Any, Any] | None = None
    ) -> Iterator[Block]:
        """The formula moves its own `variables`, beside the `fixed` ones. The rest are columns."""
        if len(set(self.result._labels)) < len(self.result._labels):
            raise ValueError("Effects go by name, and several columns of X have the same one.")
        design, weights = self.design, self._shares()
        is_csc = design.sparse and design.values.format == "csc"
        values = design.values.tocsr() if is_csc else design.values
        equations = len(self.result._params)
        # Larger than `Design.blocks` makes, as a formula's terms are run again for each block.
        step = int(np.clip(_BLOCK_ENTRIES * design.rows // (design.stored + 1), 16, _BLOCK_ROWS))
        for first in range(0, len(self.rows), step):
            place = slice(first, first + step)
            rows = self.rows[place]
            X = values[rows].tocsr() if design.sparse else np.asarray(values[rows], float)
            X = dense(X) if X.shape[0] * X.shape[1] <= _BLOCK_ENTRIES else X
            movers: dict[Any, Counterfactual] = dict.fromkeys(
                self.positions, PlainColumns(X, self.positions)
            )
            if self.formula and variables:
                movers |= dict.fromkeys(variables, self.formula.rows(self._some(rows), fixed or {}))
            offsets = np.zeros((equations, 1)) if self.offsets is None else self.offsets[:, rows]
            offsets = np.broadcast_to(offsets, (equations, len(rows)))
            cells = None if self._cell_of_row is None else self._cell_of_row[place]
            yield Block(X, offsets, weights[place], self.groups[place], movers, cells)
