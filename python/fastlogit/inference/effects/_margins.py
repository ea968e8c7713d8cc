"""Marginal effects in statsmodels' form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fastlogit._types import Floats
from fastlogit.inference.covariance._wald import table_heads, wald_table
from fastlogit.inference.data._labelled import frame, nested_index
from fastlogit.inference.reports._summary import Summary, coefficient_table, fact_table


@dataclass
class MarginalEffects:
    """`margeff` and `margeff_se` have an entry for each effect, and for `MNLogit`
    a column for each outcome."""

    margeff: Floats
    margeff_se: Floats
    names: list[str]
    outcomes: list[str] | None
    facts: list[tuple[str, str]]
    df: float | None

    @property
    def tvalues(self) -> Floats:
        return wald_table(self.margeff, self.margeff_se, 0.05, self.df)[..., 2]

    @property
    def pvalues(self) -> Floats:
        return wald_table(self.margeff, self.margeff_se, 0.05, self.df)[..., 3]

    def conf_int(self, alpha: float = 0.05) -> Floats:
        limits = wald_table(self.margeff, self.margeff_se, alpha, self.df)[..., 4:]
        return limits if self.outcomes is None else limits.swapaxes(1, 2)

    def _tables(self, alpha: float) -> Floats:
        return wald_table(self.margeff.T, self.margeff_se.T, alpha, self.df).reshape(
            -1, len(self.names), 6
        )

    def summary_frame(self, alpha: float = 0.05) -> Any:
        index = self.names if self.outcomes is None else nested_index(self.outcomes, self.names)
        # As statsmodels spells them, "Cont." included.
        heads = ["dy/dx", "Std. Err.", "z", "Pr(>|z|)", "Conf. Int. Low", "Cont. Int. Hi."]
        return frame(self._tables(alpha).reshape(-1, 6), index, heads)

    def summary(self, alpha: float = 0.05) -> Summary:
        tables = [
            coefficient_table([outcome, *table_heads("dy/dx", alpha, self.df)], self.names, table)
            for outcome, table in zip(self.outcomes or [""], self._tables(alpha), strict=True)
        ]
        return Summary("Marginal Effects", [fact_table(self.facts), *tables])
