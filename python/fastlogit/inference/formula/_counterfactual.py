"""A formula's variables, and its columns when they take other values."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit._data.blocks import BlockMatrix
from fastlogit._data.design import Design, Moments
from fastlogit._frames.matrices import dense
from fastlogit._types import Floats, Integers
from fastlogit.inference.data._slopes import column_slopes
from fastlogit.inference.data._variables import Variable, is_binary
from fastlogit.inference.formula._blocks import first_row, model_blocks
from fastlogit.inference.formula._conform import conform
from fastlogit.inference.formula._encoding import (
    Encoding,
    coded_as_fitted,
    model_matrix,
    new_factor,
)
from fastlogit.inference.formula._factors import Learnt
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._scope import thaw
from fastlogit.inference.formula._syntax import expressions_of
from fastlogit.inference.formula._table import as_written, pd

_MOST_DENSE_COLUMNS, _SAMPLE = 32, 256
_FLOAT32_NOISE, _NOISE = 1e-6, 1e-13  # of a row's columns
_FAR = 32  # times the step from a narrow float to its decimal


@dataclass(frozen=True)
class WholeFactor:
    """In place of a variable's name: the factor itself is set to a level, whatever it reads."""

    text: str


class FormulaVariables:
    """`inputs` are complete rows, which need not be those of the fit."""

    def __init__(self, encoding: Encoding, inputs: Inputs) -> None:
        self.encoding, self.inputs = encoding, inputs
        self.expressions = expressions_of(encoding["terms"])
        self.reads = {
            text: inputs.row_names(Learnt(**encoding["learnt"][text]).still_read(expression))
            for text, expression in self.expressions.items()
        }
        self.of_terms = [
            {name for text, _ in term for name in (WholeFactor(text), *self.reads.get(text, ()))}
            for term in encoding["terms"]
        ]
        self.owners = np.repeat(np.arange(len(self.of_terms)), encoding["widths"])

    def terms_with(self, names: Collection[Any]) -> list[int]:
        return [at for at, own in enumerate(self.of_terms) if not own.isdisjoint(names)]

    def columns_of_terms(self, terms: list[int]) -> Integers:
        return np.flatnonzero(np.isin(self.owners, terms))

    def terms_with_factor(self, text: str) -> list[int]:
        return self.terms_with([WholeFactor(text)])

    def factors_of(self, terms: list[int]) -> set[str]:
        texts = {text for at in terms for text, _ in self.encoding["terms"][at]}
        return texts & self.expressions.keys()

    def has_lag(self, terms: list[int]) -> bool:
        return any(self.expressions[text].has_lag for text in self.factors_of(terms))

    def has_levels(self, text: str) -> bool:
        """`hashed` is coded, but has no contrasts between levels."""
        return self.is_coded(text) and any(one.expr == text for one in self.spec.factor_contrasts)

    def is_coded(self, text: str) -> bool:
        return bool(self.encoding["encoders"][text][0] == "categorical")

    def enters_in_steps(self, name: Any) -> bool:
        """Whether each factor that reads it has levels, or one takes only whole numbers of it."""
        texts = [text for text in self.readers(name) if not self.is_coded(text)]
        return not texts or any(self._needs_whole(text, name) for text in texts)

    def _needs_whole(self, text: str, name: Any) -> bool:
        return name in self.encoding["learnt"][text].get("needs_whole", ())

    def is_seen_as_held(self, name: Any) -> bool:
        learnt = self.encoding["learnt"]
        return any(learnt[text].get("as_held") for text in self.readers(name))

    def readers(self, name: Any) -> list[str]:
        """The factors that read a variable."""
        return [text for text, own in self.reads.items() if name in own]

    def numbers(self, name: str) -> list[float]:
        """The sizes of the fractions that the terms of a variable spell, or name."""
        texts = self.readers(name)
        keys = {self.inputs.key(one) for text in texts for one in self.expressions[text].references}
        written = re.findall(r"\d*\.?\d+[eE]-\d+|\d*\.\d+", " ".join(texts))
        named = (thaw(one, key) for key, one in self.inputs.frozen.items() if key in keys)
        return [*map(float, written), *(abs(one) for one in named if isinstance(one, float))]

    def coded(self, text: str, inputs: Inputs) -> Any:
        expression = self.expressions[text]
        factor = new_factor(expression, inputs, self.encoding)
        if self.is_coded(text) and factor.missing.any():
            raise ValueError(f"{text} has no level for some of the values that were asked for.")
        if factor.missing.any():  # A comparison may have met a gap, and given it an answer.
            gaps = np.where(factor.missing, np.nan, 1.0)
            factor = replace(factor, values=factor.values.astype(float).mul(gaps, axis=0))
        everyone = np.ones(len(inputs.index), bool)
        return coded_as_fitted(expression, factor, everyone, self.encoding, inputs)

    @cached_property
    def spec(self) -> Any:
        """formulaic's account of the columns, which one row settles."""
        one, sample = self.inputs.take([0], pd.RangeIndex(1)), {}
        for text, expression in self.expressions.items():
            if not expression.has_lag:
                sample[text] = first_row(self.coded(text, one))
            elif levels := self.encoding["encoders"][text][1].get("categories"):
                sample[text] = pd.Series(pd.Categorical(levels[:1], levels))
            else:
                sample[text] = pd.Series([0.0])
        return model_matrix(self.encoding["terms"], sample, 1, self.encoding["booleans"])[1]

    def _levels(self, text: str) -> list[Any]:
        """The reference is the level that has no column, if there is one."""
        (coding,) = (own for one, own in self.spec.factor_contrasts.items() if one.expr == text)
        levels = list(coding.levels)
        if len(levels) > 1:
            sizes = np.ravel(abs(coding.get_coding_matrix(True, sparse=True)).sum(axis=1))
            levels.insert(0, levels.pop(int(np.argmax(sizes == 0))))
        return levels

    def _variable(self, name: Any, column: Any) -> Variable | None:
        terms = self.terms_with([name])
        if self.has_lag(terms) or not isinstance(column, pd.Series) or column.dtype.kind in "mM":
            return None
        texts = self.readers(name)
        found = Variable(name, self.columns_of_terms(terms), has_slope=False)
        for text in texts:
            if self.is_coded(text) and self.expressions[text].is_column_or_factor:
                return replace(found, levels=self._levels(text), factor=text)
        if column.dtype.kind not in "iuf":
            return replace(found, levels=column.dropna().drop_duplicates().sort_values().tolist())
        values = column.dropna().to_numpy(float)
        moments = Moments(*Design(values[:, None]).view.moments(None, 1))
        return replace(
            found,
            is_binary=is_binary(column),
            is_linear=all(self.expressions[text].is_column for text in texts),
            is_whole=any(self._needs_whole(text, name) for text in texts),
            has_slope=not all(map(self.is_coded, texts)),
            spread=float(moments.spread[0] or moments.max_abs[0] or 1),
        )

    def whole_factor(self, text: str) -> Variable:
        columns = self.columns_of_terms(self.terms_with_factor(text))
        return Variable(WholeFactor(text), columns, self._levels(text), text, has_slope=False)

    def variables(self) -> dict[Any, Variable]:
        """Those that can be moved, in the order of their columns. Dates and lags cannot."""
        names = [name for own in self.of_terms for name in self.inputs.rows if name in own]
        found = {
            name: self._variable(name, self.inputs.rows[name]) for name in dict.fromkeys(names)
        }
        return {name: one for name, one in found.items() if one is not None}

    def moves_smoothly(self, variable: Variable) -> bool:
        """Whether some column has a slope in it, in a sample of the rows over its whole range."""
        if variable.is_linear or not variable.has_slope:
            return variable.has_slope
        values = self.inputs.rows[variable.name].to_numpy(float, na_value=np.nan)
        order = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        sample = order[np.unique(np.linspace(0, len(order) - 1, _SAMPLE).astype(np.intp))]
        rows = FormulaRows(self, self.inputs.take(sample, pd.RangeIndex(len(sample))))
        try:
            # A key that is looked up, as in `k.map(rates)`, has a slope of NaN in every row.
            return bool(np.nan_to_num(column_slopes(rows, variable)).any())
        except ValueError:  # The code refuses values between the rows' own.
            return False

    def facts(self) -> dict[Any, dict[str, Any]]:
        """The fields of each `Variable` that only the fit's rows can tell, for a stored result."""
        facts: dict[Any, dict[str, Any]] = {}
        for name, one in self.variables().items():
            if one.levels is None:
                facts[name] = {"spread": one.spread, "has_slope": self.moves_smoothly(one)}
            elif one.factor is None:
                # Names and free text must not be stored, and the encoding has none of those.
                known, held = self.encoding.get("texts", {}), self.encoding["types"][name]
                is_declared = held == "boolean" or isinstance(held, tuple | list)
                if is_declared or set(one.levels) <= set(known.get(name, ())):
                    facts[name] = {"levels": one.levels}
        return facts

    def rows(self, inputs: Inputs, fixed: Mapping[Any, Any]) -> FormulaRows:
        return FormulaRows(self, self.changed(inputs, fixed))

    def changed(self, inputs: Inputs, changes: Mapping[Any, Any]) -> Inputs:
        rows = dict(inputs.rows)
        for name, values in changes.items():
            fitted_type = self.encoding["types"][name]
            if np.ndim(values):
                rows[name] = conform(pd.Series(values), fitted_type, name)
            else:
                one = conform(pd.Series([values]), fitted_type, name)
                one = one.astype("category") if name in self._plain_factors else one
                rows[name] = pd.Series(one.array.take(np.zeros(len(inputs.index), np.intp)))
        matched = {name: text for name, text in inputs.matched.items() if name not in changes}
        return replace(inputs, rows=rows, matched=matched)

    @cached_property
    def _plain_factors(self) -> set[Any]:
        """Columns that no code reads, so that they may as well be held as codes."""
        plain = {text for text, one in self.expressions.items() if one.is_column}
        read = set().union(*(own for text, own in self.reads.items() if text not in plain))
        return set().union(*(self.reads[text] for text in plain if self.is_coded(text))) - read


class FormulaRows:
    """Only the factors and terms that read a changed variable are made again."""

    def __init__(self, formula: FormulaVariables, inputs: Inputs) -> None:
        self.formula, self.inputs = formula, inputs
        self._observed: dict[str, Any] = {}

    def values(self, name: Any) -> Floats:
        return np.asarray(self.inputs.rows[name].to_numpy(float, na_value=np.nan))

    def smooth_values(self, name: Any) -> Floats:
        """A float32 0.3 is at the cut-off 0.3, but widened it is past it. So each row takes its
        exact value or its decimal, whichever leaves its columns as they were."""
        exact = self.values(name)
        if (dtype := self.inputs.narrow.get(name)) is None:
            return exact
        knots = self.formula.numbers(name)
        with np.errstate(over="ignore"):
            is_kink = np.isin(abs(exact), np.array(knots, dtype))
        if not (is_kink.any() or self.formula.is_seen_as_held(name)):
            return exact
        held, decimal = (
            dense(self.columns({name: exact})),
            as_written(exact, dtype),
        )

        def at(values: Any) -> Any:
            return dense(self.columns({name: values}, True))

        def size(change: Any) -> Any:
            return abs(change).sum(axis=1)

        at_exact, at_decimal = at(exact), at(decimal)
        of_exact, of_decimal = size(at_exact - held), size(at_decimal - held)
        # At a kink both leave them so, and only the decimal is on a knot that the code writes out.
        is_kink &= np.isin(abs(decimal), [float(f"{knot:.14g}") for knot in knots])
        if is_kink.any():
            step = np.where(is_kink, decimal - exact, 0)
            at_mirror = at(exact - step)
            # A jump changes them far more than an equal step in the other direction does.
            is_kink &= of_decimal <= 4 * size(at_mirror - held) + _FLOAT32_NOISE * size(held)
            # A column's second difference grows in proportion to the step only if it has a kink at
            # the exact value, as it does where the knot was taken from the variable itself.
            near = at_mirror - 2 * at_exact + at_decimal
            far = at(exact - _FAR * step) - 2 * at_exact + at(exact + _FAR * step)
            is_proportional = abs(far - _FAR * near) < abs(far) / 100
            is_kink &= ~(is_proportional & (abs(near) > _NOISE * abs(at_exact))).any(axis=1)
        return np.where((2 * of_decimal < of_exact) | is_kink, decimal, exact)

    def columns(self, changes: Mapping[Any, Any], smooth: bool = False) -> Any:
        formula, values = self.formula, {}
        terms = formula.terms_with(changes)
        levels = {one.text: level for one, level in changes.items() if isinstance(one, WholeFactor)}
        changes = {one: new for one, new in changes.items() if not isinstance(one, WholeFactor)}
        inputs = formula.changed(self.inputs, changes)
        if smooth:  # A slope's steps are too small for narrow floats.
            inputs.narrow = {
                name: held for name, held in inputs.narrow.items() if name not in changes
            }
        only_steps = smooth and all(map(formula.enters_in_steps, changes))
        for text in formula.factors_of(terms):
            is_flat = only_steps or (smooth and formula.is_coded(text))
            if text in levels:
                first = np.zeros(len(inputs.index), np.int8)
                only = pd.Index([levels[text]], dtype=object, tupleize_cols=False)
                values[text] = pd.Series(pd.Categorical.from_codes(first, only))
            elif is_flat or formula.reads[text].isdisjoint(changes):
                if text not in self._observed:
                    self._observed[text] = formula.coded(text, self.inputs)
                values[text] = self._observed[text]
            else:
                values[text] = formula.coded(text, inputs)
        found = BlockMatrix(model_blocks(formula.spec, values, len(inputs.index), terms))
        all_dense = all(isinstance(block, np.ndarray) for block in found.blocks)
        if found.shape[1] > _MOST_DENSE_COLUMNS and not all_dense:
            return found.tocsr()
        return found.toarray()
