"""Several fits side by side, as in a paper."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastlogit._fit.settings import flag, whole_number
from fastlogit.inference.models._layout import Line, lines_of, threshold_lines
from fastlogit.inference.models._results import Results
from fastlogit.inference.reports._summary import Summary, Table, with_interval


def _cells(line: Line, table: Any, exp: bool, digits: int) -> list[str]:
    count = "" if np.isnan(line.count) else f"{abs(line.count):.0f}"
    if line.column is None:
        return [count, "reference", ""]
    value, _, _, p, low, high = table[line.column]
    shown = "" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
    return [count, with_interval(np.array([value, low, high]), exp, digits), shown]


def _facts(result: Results, equation: int) -> dict[str, str]:
    weighted = result._weighted_by_design
    events = f"{result._totals[equation + 1]:.0f}" + " (weighted)" * weighted
    return {
        "Observations": f"{result.nobs:.12g}",
        "Trials": f"{sum(result._totals):.0f}" if result._has_shares else "",
        "Events": "" if result._classes and not result._outcomes else events,
        "Log-likelihood": "" if weighted else f"{result.llf:.2f}",
        "AIC": "" if weighted else f"{result.aic:.2f}",
        "Method": result.method,
        "Errors": result.cov_type,
    }


def compare(
    results: Sequence[Results] | Mapping[str, Results],
    exp: bool = False,
    *,
    alpha: float = 0.05,
    digits: int = 2,
) -> Summary:
    """A table of several fits' estimates, intervals and p-values, with each factor's counts.

    It prints as text, and has `as_html()`, `as_markdown()`, `as_latex()` and `as_csv()`.

    Parameters
    ----------
    results : list or dict of results
        A dict's keys name the models. An `MNLogit` gets columns for each equation.
    exp : bool, default=False
        Give odds ratios, and so no thresholds.
    alpha : float, default=0.05
        One minus the coverage.
    digits : int, default=2
        Decimals. A number gets more if it would look like no effect.
    """
    exp, digits = flag("exp", exp), whole_number("digits", digits, 0)
    given: Any = [results] if isinstance(results, Results) else results
    named = given if isinstance(given, Mapping) else {f"({k + 1})": r for k, r in enumerate(given)}
    if not named or not all(isinstance(one, Results) for one in named.values()):
        raise ValueError("compare takes a list or dict of results of fits such as Logit's.")
    heads, columns, facts, notes = [""], [], [], []
    terms: dict[str, dict[str, None]] = {}
    for name, result in named.items():
        lines = lines_of(result) + ([] if exp else threshold_lines(result))
        for line in lines:
            terms.setdefault(line.term, {})[line.label] = None
        for equation, table in enumerate(result._table(alpha).reshape(*result._params.shape, 6)):
            outcome = f" {result._levels[equation + 1]}" if result._outcomes else ""
            heads += ["n", f"{name}{outcome}", "p"]
            columns.append({line.label: _cells(line, table, exp, digits) for line in lines})
            facts.append(_facts(result, equation))
        notes += [f"{name}: {note}" for note in result._notes]
    rows = [heads]
    for label in (label for own in terms.values() for label in own):
        rows.append([label, *(cell for own in columns for cell in own.get(label, [""] * 3))])
    rows += [[fact, *(cell for own in facts for cell in ("", own[fact], ""))] for fact in facts[0]]
    rows = [row for row in rows if any(row[1:])]
    filled = [at for at in range(len(heads)) if any(row[at] for row in rows[1:])]
    responses = ", ".join(dict.fromkeys(result._response for result in named.values()))
    kind = "Odds ratios" if exp else "Coefficients"
    return Summary(
        f"{kind} for {responses}, with {100 * (1 - alpha):g}% intervals",
        [Table([[row[at] for at in filled] for row in rows])],
        notes,
    )
