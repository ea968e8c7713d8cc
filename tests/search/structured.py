"""Drawn ordinal, conditional and fixed-effects problems, and their judge."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.optimize import linprog

import structured_reference as reference
from fastlogit import (
    CollinearityWarning,
    ConditionalLogit,
    FixedEffectsLogit,
    OrderedLogit,
    SeparationWarning,
)

FIRST_SEED = 2_000_000
FIRST_CHAIN = 2_500_000  # from here on, all are fixed effects whose levels are poorly connected
LARGEST_GAP, LARGEST_ERROR = 1e-9, 1e-4  # relative, of the loss and of a standard error


@dataclass
class Problem:
    kind: str
    X: Any
    y: Any
    factors: list[Any]
    weights: Any
    offset: Any
    spanned: bool  # the last column
    form: Any  # turns X into what the fit is given
    notes: list[str]

    def __str__(self) -> str:
        return f"{self.kind} {self.X.shape} {' '.join(self.notes)}"

    def model(self) -> Any:
        given = self.y, self.form(self.X), self.offset
        if self.kind == "ordinal":
            return OrderedLogit(*given, freq_weights=self.weights)
        if self.kind == "conditional":
            groups = self.factors[0]
            return ConditionalLogit(*given, groups=groups, freq_weights=self.weights)
        effects = np.column_stack(self.factors)
        return FixedEffectsLogit(*given, fixed_effects=effects, freq_weights=self.weights)


def _factors(rng: np.random.Generator, rows: int, count: int, notes: list[str]) -> list[Any]:
    length = rng.choice([2, 4, 10, 40, 300])
    first = np.sort((rng.random(rows) ** rng.choice([1, 2]) * max(rows // length, 3)).astype(int))
    found = [first]
    notes.append(f"groups of {length}")
    for _ in range(count - 1):
        levels, how = (
            int(rng.choice([3, 30, 300])),
            rng.choice(["crossed", "movers", "chain", "nested"]),
        )
        own, moves = rng.integers(levels, size=rows), rng.random(rows) < rng.choice([0.01, 0.1])
        home = found[-1] * levels // (found[-1].max() + 1)
        kinds = {"movers": np.where(moves, own, home), "chain": home + moves, "nested": home}
        found.append(kinds.get(how, own))
        notes.append(f"{levels} {how}")
    order = rng.permutation(rows) if rng.random() < 0.5 else np.arange(rows)
    return [codes[order] for codes in found]


def _chains(rng: np.random.Generator, rows: int, count: int, notes: list[str]) -> list[Any]:
    """Two factors that overlap along the rows, and others that do so too or are crossed."""
    # In short groups, three factors together separate many rows, which takes the solver minutes.
    length, row = int(rng.choice([8, 20, 50] if count < 3 else [30, 60])), np.arange(rows)
    levels, found = rows // length, [row // length]
    notes.append(f"groups of {length}")
    for number in range(1, max(count, 2)):
        how = rng.choice(["chain", "ring", "band", "crossed"][: 3 if number == 1 else 4])
        shifted = (row + rng.integers(length // 4, length - length // 4)) // length
        kinds = {
            "chain": shifted,
            "ring": shifted % levels,
            "band": shifted // 2 + rng.integers(4, size=rows),
            "crossed": rng.integers(rng.choice([5, 100]), size=rows),
        }
        found.append(kinds[how])
        notes.append(how)
    order = rng.permutation(rows) if rng.random() < 0.5 else row
    return [found[at][order] for at in rng.permutation(len(found))]


def draw(seed: int) -> Problem:
    rng, notes = np.random.default_rng(seed), []

    def has(note: str, chance: float) -> bool:
        notes.extend([note] * (found := rng.random() < chance))
        return found

    is_chain = seed >= FIRST_CHAIN
    kind = "fixed" if is_chain else ("ordinal", "conditional", "fixed")[seed % 3]
    rows = int(10 ** rng.uniform(3.7 if is_chain else 2.3, 3.7 if kind == "conditional" else 4.6))
    width = min(
        int(rng.choice([1, 2, 5, 9, 20, 60])), rows // 40, 9 if kind == "conditional" else 60
    )
    count = {"ordinal": 0, "conditional": 1, "fixed": rng.integers(1, 5)}[kind]
    factors = (_chains if is_chain else _factors)(rng, rows, count, notes) if count else []
    X = rng.standard_t(3 if has("heavy tails", 0.3) else 50, (rows, width))
    if has("correlated", 0.3):
        X[:, 1:] = 0.05 * X[:, 1:] + X[:, :1]
    if has("flags", 0.3):
        X[:, ::2] = X[:, ::2] > 1.5
    effects = sum(rng.normal(0, rng.choice([0.5, 2]), own.max() + 1)[own] for own in factors)
    X[:, -1] += effects * rng.choice([0, 1, 30])
    offset = rng.normal(3, 1, rows) if has("offset", 0.2) else None
    signal = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) @ rng.standard_normal(width) / width**0.5
    latent = signal * (6 if has("strong", 0.2) else 1) + effects + rng.logistic(size=rows)
    latent += 0 if offset is None else offset - 3
    if kind == "ordinal":
        levels = int(rng.choice([2, 3, 7, 50, 3000]))
        y = np.unique(
            np.digitize(latent, np.quantile(latent, np.sort(rng.uniform(0.03, 0.97, levels - 1)))),
            return_inverse=True,
        )[1]
        notes.append(f"{y.max() + 1} levels")
    elif kind == "conditional" and has("choices", 0.4):
        best = np.full(factors[0].max() + 1, -np.inf)
        np.maximum.at(best, factors[0], latent)
        y = (latent == best[factors[0]]).astype(int)
    else:
        y = (latent > np.quantile(latent, rng.choice([0.5, 0.85]))).astype(int)
    if has("separating flag", 0.15):
        X[:, 0] = (y == y.max()) & (rng.random(rows) < 0.3)
    elif has("outlier", 0.15):
        X[rng.integers(rows), 0] = 1e4
    if spanned := has("spanned", 0.2):
        X = np.column_stack([X, X[:, 0] / 3 + effects + 1])
    if has("raw units", 0.3):
        X = (X + rng.choice([0, 1000], X.shape[1])) * 10.0 ** rng.integers(-4, 5, X.shape[1])
    weights = None
    if has("weights", 0.25):
        weights = np.ceil(rng.pareto(1.5, rows))[factors[0] if kind == "conditional" else ...]
    form = [np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csc_array][rng.integers(4)]
    return Problem(kind, X, y, factors, weights, offset, spanned, form, [*notes, form.__name__])


def _informative(problem: Problem) -> Problem:
    """Its rows that the fit should keep, with codes from 0 on."""
    kept = reference.varying_rows(problem.y, problem.factors)
    beside = [None if own is None else own[kept] for own in (problem.weights, problem.offset)]
    factors = [np.unique(own[kept], return_inverse=True)[1] for own in problem.factors]
    return Problem(
        problem.kind, problem.X[kept], problem.y[kept], factors, *beside, problem.spanned, None, []
    )


def _margins(rows: Problem, X: Any) -> Any:
    """Separation is a direction that lowers none of these and raises some."""
    if rows.kind == "ordinal":
        upper, lower = reference.ordinal_sides(X, rows.y)
        return sp.vstack([upper[rows.y < rows.y.max()], -lower[rows.y > 0]], "csr")
    whole = sp.hstack([sp.csr_array(X), *map(reference.dummies, rows.factors)], "csr")
    return sp.diags_array(2.0 * rows.y - 1) @ whole


def _information(margins: Any, slopes: int) -> Any:
    return reference.eliminated(
        np.zeros(margins.shape[1]), sp.csr_array(margins.T @ margins), slopes
    )[1]


def _held(margins: Any) -> Any:
    """Those that no direction can raise."""
    count, size = margins.shape
    found = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        sp.hstack([-margins, sp.eye_array(count)]),
        np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    return margins[found.x[size:] < 0.5]


def is_separated(margins: Any, slopes: int) -> bool:
    """Whether the held margins leave some slope open."""
    held = _information(_held(margins), slopes)
    return bool(scipy.linalg.eigvalsh(held, _information(margins, slopes))[0] < 1e-9)


def verdict(problem: Problem, result: Any, warned: list[type[Warning]]) -> dict[str, Any]:
    rows = _informative(problem)
    if result.nobs != (len(rows.y) if rows.weights is None else rows.weights.sum()):
        return {"fault": "rows"}
    kept = ~np.isnan(result.params[: rows.X.shape[1]])
    centre, spread = np.median(rows.X, axis=0), rows.X.std(axis=0)
    standard = (rows.X - centre) / np.where(spread > 0, spread, 1)
    whole = np.linalg.eigvalsh(_information(_margins(rows, standard), len(kept)))
    if kept.sum() != np.count_nonzero(whole > 1e-9 * len(rows.y)):
        return {"fault": "collinearity"}
    if not (slopes := int(kept.sum())):
        return {}
    X, coef = standard[:, kept], result.params[: len(kept)][kept]
    others = set(warned) - {CollinearityWarning, SeparationWarning}
    if others:
        return {"fault": others.pop().__name__}
    if SeparationWarning in warned:
        return {} if is_separated(_margins(rows, X), slopes) else {"fault": "false separation"}

    theta, constant = coef * spread[kept], coef @ centre[kept]
    beside = [
        1.0 if rows.weights is None else rows.weights,
        0.0 if rows.offset is None else rows.offset,
    ]
    if rows.kind == "ordinal":
        found = reference.ordinal(
            X, rows.y, np.append(theta, result.params[len(kept) :] - constant), *beside
        )
    elif rows.kind == "conditional":
        found = reference.conditional(X, rows.y, rows.factors[0], theta, *beside)
    else:
        first, *rest = (own.fillna(0).to_numpy() for own in result.fixed_effects().values())
        if (certain := np.isinf(result.predict(which="linear"))).any():
            margins = _margins(rows, X[:, :0])
            if len(rows.y) < 5000 and _held(margins).shape[0] != _held(margins[~certain]).shape[0]:
                return {"fault": "a row is not certain"}
            beside[0] = beside[0] * ~certain
        found = reference.fixed_effects(
            X, rows.y, rows.factors, np.hstack([theta, first + constant, *rest]), *beside
        )
    gradient, information, gain = reference.eliminated(
        *found[1:], slopes, 1e-13 * len(rows.factors)
    )
    covariance = np.linalg.inv(information)
    findings: dict[str, Any] = {
        "gap": (gradient @ covariance @ gradient / 2 + gain) / found[0]
        + abs(result.llf / found[0] + 1) / 10,
        "error": np.abs(
            result.bse[: len(kept)][kept] * spread[kept] / np.diag(covariance) ** 0.5 - 1
        ).max(),
    }
    if np.diag(covariance).max() > 1e4 and is_separated(_margins(rows, X), slopes):
        return findings | {"fault": "missed separation"}
    for name, largest in (("gap", LARGEST_GAP), ("error", LARGEST_ERROR)):
        if not findings[name] < largest:
            return findings | {"fault": name}
    return findings


def trial(seed: int) -> Iterator[dict[str, Any]]:
    problem = draw(seed)
    yield {"problem": str(problem)}
    varies = reference.varying_rows(problem.y, problem.factors).any()
    try:
        model = problem.model()
    except ValueError:  # which is right only if the effects alone separate every row
        rows = _informative(problem) if varies else None
        held = rows is not None and len(_held(_margins(rows, rows.X[:, :0])).data)
        yield {"fault": "refused"} if held else {"stop": "separated"}
        return
    if not varies:
        yield {"fault": "accepted, though no group's outcome varies"}
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.process_time()
        result = model.fit(method="ml")
    stop = "converged" if result.converged else "separated"
    yield {"stop": stop, "iterations": result.n_iter, "seconds": time.process_time() - start}
    yield verdict(problem, result, [warning.category for warning in caught])
