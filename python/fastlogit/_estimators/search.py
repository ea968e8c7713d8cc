"""Fits and scores every fold at every candidate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fastlogit._data.table.translation import translate
from fastlogit._estimators.grids import next_C
from fastlogit._estimators.scoring import mean_scores, score_path
from fastlogit._fit.formulation import check_size
from fastlogit._fit.settings import Settings
from fastlogit._fit.solution import Solution, joined
from fastlogit._fit.solve import solve_paths
from fastlogit._fit.training import EstimatorData
from fastlogit._types import Floats, Integers

# Each fold in hand holds a weight and a target for every row.
_ROWS_AT_ONCE = 1 << 20


class RecordedFolds:
    """Folds that can be read again, since a splitter might shuffle anew."""

    def __init__(self, splits: Iterable[tuple[Any, Any]], rows: int) -> None:
        self.rows = rows
        self.folds: list[tuple[Integers | None, Integers]] = []
        for pair in splits:
            train, test = (_row_numbers(part, rows) for part in pair)
            # Training rows are usually all the others, and then take no room.
            self.folds.append((None if np.array_equal(train, self._others(test)) else train, test))

    def _others(self, test: Integers) -> Integers:
        return np.delete(np.arange(self.rows), test)

    def __iter__(self) -> Iterator[tuple[Integers, Integers]]:
        return ((self._others(test) if own is None else own, test) for own, test in self.folds)


@dataclass
class Search:
    data: EstimatorData
    settings: Settings
    ratios: list[float]
    splits: Iterable[tuple[Any, Any]]
    scoring: Any
    score_params: dict[str, Any]

    def validate(
        self, Cs: Floats, starts: Sequence[tuple[Floats, Floats] | None] = ()
    ) -> tuple[list[Solution], Floats]:
        """Each fold's paths, and their scores in the shape (folds, l1_ratios, Cs)."""
        data, settings, ratios = self.data, self.settings, self.ratios
        paths, scores = [], []
        splits, own_start = iter(self.splits), iter(starts)
        while batch := list(islice(splits, max(_ROWS_AT_ONCE // (data.rows * len(ratios)), 1))):
            wanted, tests = [], []
            for train, test in batch:
                fold = data.fold(
                    _row_numbers(train, data.rows), settings.standardize, settings.threads
                )
                if not fold.totals.any():
                    raise ValueError("A training fold has no rows, or none with weight.")
                own = settings.translated(data.features, fold.features)
                for ratio in ratios:
                    start = next(own_start, None)
                    wanted.append((fold, own, ratio, start and _carried(data, fold, *start)))
                    tests.append(_row_numbers(test, data.rows))
            solved = zip(solve_paths(wanted, Cs), wanted, tests, strict=True)
            for path, (fold, own, ratio, _), test in solved:
                scores.append(
                    score_path(self.scoring, self.score_params, fold, own, test, path, Cs, ratio)
                )
                coef, intercept = _carried(fold, data, path.coef, path.intercept)
                if data.features.schema is not None and settings.bounds is not None:
                    coef = np.clip(coef, *settings.bounds)  # for levels that the fold lacks
                paths.append(replace(path, coef=coef, intercept=intercept))
        if not paths:
            raise ValueError(
                "cv gave no folds. An iterator of folds serves only one fit; use a list."
            )
        return paths, np.reshape(scores, (-1, len(ratios), len(Cs)))

    def extended(
        self, Cs: Floats, paths: list[Solution], scores: Floats
    ) -> tuple[Floats, list[Solution], Floats]:
        """A rising grid and its results, with more values for as long as the best is at an end."""
        while (C := next_C(self.data, self.settings, Cs, mean_scores(scores))) is not None:
            check_size(len(paths) * (len(Cs) + 1), self.data)
            end = -1 if C > Cs[-1] else 0
            more, their_scores = self.validate(
                np.array([C]), [(path.coef[end], path.intercept[end]) for path in paths]
            )
            order = np.argsort(Cs := np.append(Cs, C))
            Cs, scores = Cs[order], np.dstack([scores, their_scores])[..., order]
            paths = [joined(pair, order) for pair in zip(paths, more, strict=True)]
        return Cs, paths, scores


def _carried(
    old: EstimatorData, new: EstimatorData, coef: Floats, intercept: Floats
) -> tuple[Floats, Floats]:
    """Between a table and one of its folds, whose levels may differ."""
    if old.features.schema is None or new.features.schema is None:
        return coef, intercept
    return translate(old.features.schema, new.features.schema, coef, intercept)


def _row_numbers(rows: Any, count: int) -> Integers:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.size == 0:
        return np.zeros(0, np.intp)
    if (
        rows.dtype.kind not in "iu"
        or rows.ndim != 1
        or not -count <= rows.min() <= rows.max() < count
    ):
        raise ValueError(f"A fold in cv is not a list of row numbers below {count}.")
    return np.asarray(rows % count if rows.min() < 0 else rows, np.intp)
