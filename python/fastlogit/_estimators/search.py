"""Fits and scores every fold at every candidate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from fastlogit._data.table.translation import translate
from fastlogit._estimators.folds import row_numbers
from fastlogit._estimators.grids import has_clearly_got_worse, next_C, values_before_a_stop
from fastlogit._estimators.scoring import informative_rows, mean_scores, score_path
from fastlogit._exceptions import warn
from fastlogit._fit.formulation import check_size
from fastlogit._fit.settings import Settings
from fastlogit._fit.solution import Solution, joined
from fastlogit._fit.solve import solve_paths
from fastlogit._fit.training import EstimatorData
from fastlogit._types import Floats

# Each fold in hand holds a weight and a target for every row.
_ROWS_AT_ONCE = 1 << 20


@dataclass
class Search:
    data: EstimatorData
    settings: Settings
    ratios: list[float]
    splits: Iterable[tuple[Any, Any]]
    scoring: Any
    score_params: dict[str, Any]
    scores_every_row: bool = False  # once it has turned out that no fold has an informative one

    def validate(
        self, Cs: Floats, starts: Sequence[tuple[Floats, Floats] | None] = ()
    ) -> tuple[list[Solution], Floats]:
        """Each fold's paths, and their scores in the shape (folds, l1_ratios, Cs)."""
        data, settings, ratios = self.data, self.settings, self.ratios
        paths, scores, is_informed = [], [], self.scores_every_row
        seen_folds = []  # the folds are kept only while they may be needed again
        splits, own_start = iter(self.splits), iter(starts)
        while batch := list(islice(splits, max(_ROWS_AT_ONCE // (data.rows * len(ratios)), 1))):
            wanted, tests = [], []
            for train, test in batch:
                fold = data.fold(
                    row_numbers(train, data.rows), settings.standardize, settings.threads
                )
                if not fold.totals.any():
                    raise ValueError("A training fold has no rows, or none with weight.")
                own = settings.translated(data.features, fold.features)
                for ratio in ratios:
                    start = next(own_start, None)
                    wanted.append((fold, own, ratio, start and _carried(data, fold, *start)))
                    tests.append(row_numbers(test, data.rows))
            solved = zip(solve_paths(wanted, Cs), wanted, tests, strict=True)
            for path, (fold, own, ratio, _), test in solved:
                rows = test if self.scores_every_row else informative_rows(fold, test)
                is_informed = is_informed or len(rows) > 0
                scores.append(
                    score_path(self.scoring, self.score_params, fold, own, rows, path, Cs, ratio)
                )
                coef, intercept = _carried(fold, data, path.coef, path.intercept)
                if data.features.schema is not None and settings.bounds is not None:
                    coef = np.clip(coef, *settings.bounds)  # for levels that the fold lacks
                paths.append(replace(path, coef=coef, intercept=intercept))
            seen_folds += [] if is_informed else batch
        if not paths:
            raise ValueError(
                "cv gave no folds. An iterator of folds serves only one fit; use a list."
            )
        if not is_informed:
            warn(
                "No fold is validated on a class that it could learn, so the scores say little of "
                "C. Are the rows sorted by class? Use the default folds, which are stratified."
            )
            self.splits, self.scores_every_row = seen_folds, True
            return self.validate(Cs, starts)
        return paths, np.reshape(scores, (-1, len(ratios), len(Cs)))

    def explore(self, grid: Floats, folds_choose: bool) -> tuple[Floats, list[Solution], Floats]:
        """The values of C that were worth trying, with their paths and scores as in `validate`.

        It goes up a rising grid until the score has clearly got worse, and then past either end for
        as long as the best lies there. `folds_choose` says that each fold will pick its own value.
        """
        Cs = grid[: values_before_a_stop(self.data, self.settings, self.ratios, grid)]
        paths, scores = self.validate(Cs)
        while len(Cs) < len(grid) and not has_clearly_got_worse(scores, folds_choose):
            Cs, paths, scores = self._extended(grid[len(Cs)], Cs, paths, scores)
        while (C := next_C(self.data, self.settings, Cs, mean_scores(scores))) is not None:
            check_size(len(paths) * (len(Cs) + 1), self.data)
            Cs, paths, scores = self._extended(C, Cs, paths, scores)
        return Cs, paths, scores

    def _extended(
        self, C: float, Cs: Floats, paths: list[Solution], scores: Floats
    ) -> tuple[Floats, list[Solution], Floats]:
        """A rising grid and its results, with one more value at either end."""
        end = -1 if C > Cs[-1] else 0
        more, their_scores = self.validate(
            np.array([C]), [(path.coef[end], path.intercept[end]) for path in paths]
        )
        order = np.argsort(Cs := np.append(Cs, C))
        paths = [joined(pair, order) for pair in zip(paths, more, strict=True)]
        return Cs[order], paths, np.dstack([scores, their_scores])[..., order]


def _carried(
    old: EstimatorData, new: EstimatorData, coef: Floats, intercept: Floats
) -> tuple[Floats, Floats]:
    """Between a table and one of its folds, whose levels may differ."""
    if old.features.schema is None or new.features.schema is None:
        return coef, intercept
    return translate(old.features.schema, new.features.schema, coef, intercept)
