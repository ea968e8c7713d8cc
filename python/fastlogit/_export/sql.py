"""A model's probabilities as SQL expressions of the raw columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit._data.table.factor import Factor
from fastlogit._export.linear_model import LinearModel
from fastlogit._export.sql_dialects import Dialect
from fastlogit._types import Flags, Floats

_MOST_TERMS = 1 << 21
_LONGEST_SUM = 16  # databases limit an expression's depth, and a plain sum is as deep as it is long


def _sum(terms: list[str]) -> str:
    while len(terms) > _LONGEST_SUM:
        firsts = range(0, len(terms), _LONGEST_SUM)
        terms = [_sum(terms[first : first + _LONGEST_SUM]) for first in firsts]
    return f"({' + '.join(terms)})"


@dataclass
class SqlWriter:
    model: LinearModel
    dialect: Dialect
    may_be_boolean: Flags  # of each coefficient's column
    offsets: list[str]  # a column for each output, or none

    def probabilities(self) -> list[str]:
        """Of the second class, or of each of more."""
        coef, sql = self.model.coef, self.dialect
        outputs = range(len(coef))
        if len(coef) ** 2 * (count := int(np.count_nonzero(coef.any(axis=0)))) > _MOST_TERMS:
            raise ValueError(
                f"{count} coefficients for each pair of {len(coef)} outputs are past the limit of "
                f"{_MOST_TERMS} terms. Use an L1 penalty or min_frequency."
            )
        if len(coef) == 1:
            return [f"(1 / (1 + {sql.exp(f'-{self._score(0)}')}))"]
        # Each is one over a sum of ratios, so that no score is too large.
        losses = [self._log_loss(k) for k in outputs] if self.model.one_vs_rest else []
        ratios = (
            [
                sql.exp(f"{losses[k]} - {losses[j]}" if losses else self._score(j, k))
                for j in outputs
                if j != k
            ]
            for k in outputs
        )
        return [f"(1 / {_sum(['1', *own])})" for own in ratios]

    def _log_loss(self, output: int) -> str:
        score = self._score(output)
        return f"((ABS({score}) - {score}) / 2 + LN(1 + {self.dialect.exp(f'-ABS({score})')}))"

    def _score(self, output: int, less: int | None = None) -> str:
        model, sql = self.model, self.dialect
        signs = np.eye(len(model.coef))[output] - (np.arange(len(model.coef)) == less)
        terms = [f"CAST({sql.number(signs @ model.intercept)} AS {sql.double})"]
        for k in np.flatnonzero(signs) if self.offsets else ():
            terms.append(f"{signs[k]:.0f} * {sql.as_double(sql.name(self.offsets[k]))}")
        own = model.coef[output].astype(float) - (0 if less is None else model.coef[less])
        return _sum([*terms, *self._terms(own)])

    def _terms(self, coef: Floats) -> Iterator[str]:
        schema, sql = self.model.schema, self.dialect
        names, flags = schema.variables(), self.model.flags(coef)
        for at in np.unique(schema.owners()[self.model.coef.any(axis=0)]).tolist():
            column, first = sql.name(names[at]), schema.starts[at]
            if at in schema.factors:
                yield self._levels(column, schema.factors[at], self.model.by_slot(at, coef))
                continue
            term = (
                f"{sql.number(coef[first])} * {sql.as_double(column, self.may_be_boolean[first])}"
            )
            if schema.means is not None:
                term = f"COALESCE({term}, {sql.number(coef[first] * schema.means[at] + flags[at])})"
            yield term

    def _spellings(self, level: Any, factor: Factor) -> list[str | None]:
        sql, kind = self.dialect, factor.levels.dtype.kind
        if kind != "O":
            return [sql.number(level) if kind == "f" else str(int(level))]
        if isinstance(level, bytes):
            return [sql.blob(level)]
        texts = [str(level)]
        # A database writes midnight in full, and a fraction of a second without its last zeros.
        if factor.is_converted and re.fullmatch(r"\d{4}-\d\d-\d\d", texts[0]):
            texts.append(f"{level} 00:00:00")
        elif factor.is_converted and re.search(r":\d\d\.\d*0$", texts[0]):
            texts.append(texts[0].rstrip("0"))
        elif factor.is_converted and re.fullmatch(r"\d\d:\d\d:\d\d", texts[0]):
            texts.append(f"{level}.000000")
        return [sql.text(one) for one in texts]

    def _levels(self, column: str, factor: Factor, by_slot: Floats) -> str:
        sql, kind = self.dialect, factor.levels.dtype.kind
        null = f"CAST(NULL AS {sql.double})"

        def effect(slot: int) -> str:
            return null if slot < 0 and factor.refuses_unseen else sql.number(by_slot[slot])

        value, absent = sql.as_text(column), f"{column} IS NULL"
        if kind != "O":
            absent += f" OR LOWER({value}) = 'nan'"
            value = {"f": sql.as_double(column), "b": f"CAST({column} AS INTEGER)"}.get(
                kind, column
            )
        elif len(factor.levels) and isinstance(factor.levels[0], bytes):
            value = column
        unseen = effect(factor.unseen_slot)
        rest = f"CASE WHEN {absent} THEN {effect(factor.missing_slot)} ELSE {unseen} END"
        cases = [
            f"WHEN {spelt} THEN {effect(slot)}"
            for level, slot in zip(*(own.tolist() for own in factor.spellings()), strict=True)
            for spelt in self._spellings(level, factor)
            if spelt is not None and effect(slot) != unseen
        ]
        whole = f"CASE {value} {' '.join(cases)} ELSE {rest} END" if cases else rest
        return f"CAST({whole} AS {sql.double})"
