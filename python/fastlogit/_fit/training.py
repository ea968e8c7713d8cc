"""Training data, as the code that plans a fit sees it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design, Moments
from fastlogit._data.labels import (
    check_class_count,
    class_weights,
    code_counts,
    encode,
    label_array,
    output_classes,
    row_offsets,
    row_weights,
)
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.screening import screen
from fastlogit._data.table.survey import Survey, survey_training
from fastlogit._data.table.table import Table
from fastlogit._fit.family import Family
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.strategy import forced_strategy
from fastlogit._frames.names import take_named
from fastlogit._frames.reading import features_of
from fastlogit._types import Array, Flags, Floats, Integers

# The multinomial keeps a probability for each row and class: 32 GB at this limit.
_MOST_PROBABILITIES = 1 << 32
# Rows or entries. In a smaller fit, even asking the core for a copy would show in the time.
_FEWEST_FOR_A_COPY = 1 << 14
# A column is often at its mean if this share of a sample is within so many standard deviations.
_SAMPLED_ROWS, _OFTEN, _AT_MEAN = 256, 0.03, 3e-3


@dataclass(frozen=True, slots=True)
class Target:
    """What one solve predicts: one class against the rest, or several classes together."""

    family: Family
    rows: Integers  # of `coef_`, and of the offsets: one for each of the family's outputs


@dataclass(frozen=True, slots=True)
class MarginQuery:
    """Asks for the log-odds of each row's class against each other one, under several models.

    The first model is a fit, and so has the offsets. The others are directions from it.
    """

    coef: Floats  # (models, outputs, columns)
    intercept: Floats  # (models, outputs)
    most: int  # margins that may be held
    least_move: float  # a stream leaves out the margins that no direction moves by this much

    def of(
        self,
        design: Design,
        family: Family,
        targets: Floats,
        weights: Floats | None,
        offsets: Floats | None,
        threads: int,
    ) -> Iterator[Floats]:
        """Under each model in turn, the margins of the rows that have weight."""
        counted = slice(None) if weights is None else weights > 0
        for coef, intercept in zip(self.coef, self.intercept, strict=True):
            scores = design.predict(coef, intercept, offsets, _core.Prediction.scores, threads)
            yield family.margins(scores[counted], targets[counted])
            offsets = None


class Training:
    """A summary of the rows, wherever they are. Weights are sample weights times class weights."""

    rows: int
    columns: int  # that the fit sees
    features: Columns
    named: list[str]  # the columns of X that hold labels, weights or offsets
    stored: int
    sparse: bool
    single: bool  # X was float32
    factors = 0  # blocks of codes
    dense: Flags | None = None  # of a matrix in blocks: its columns that are held whole
    passes = 1.0  # over X, that the statistics took
    moments: Moments  # under the sample weights alone, as a StandardScaler would take them
    classes: Array
    totals: Floats  # of each class's weights
    counts: Integers  # of each class's rows that have weight
    lightest: float  # positive weight
    mean_offsets: Floats | None

    @property
    def outputs(self) -> int:
        return len(output_classes(self.classes))

    @property
    def separating_loss(self) -> float:
        """A loss under log 2 leaves no row misclassified. Without offsets, that is separation."""
        return 0.5 * self.lightest if self.mean_offsets is None else 0.0

    def are_stored_whole(self, columns: Integers) -> Flags:
        """Of sparse data: whether each of these columns is known to have an entry in every row."""
        return np.zeros(len(columns), bool) if self.dense is None else self.dense[columns]

    def often_at_mean(self, columns: Integers) -> Flags:
        """Whether many rows may hold each of these columns' mean, as where it has filled gaps.

        A stream cannot be sampled without a pass, so there any column may.
        """
        return np.ones(len(columns), bool)

    def problem(self, scaling: Scaling, target: Target, path_length: int = 1) -> _core.Problem:
        raise NotImplementedError

    def class_ranges(self, target: Target, kept: Integers | None) -> Floats:
        """The kept columns' lowest and highest values: (2, classes of the target, columns)."""
        raise NotImplementedError

    def margins(self, target: Target, query: MarginQuery) -> Floats | None:
        """A column for each of the query's models, or None if the rows would be too many."""
        raise NotImplementedError


def class_ranges(
    view: _core.DesignMatrix, targets: Floats, weights: Floats | None, family: Family, threads: int
) -> Floats:
    counted = 1.0 if weights is None else (weights > 0).astype(float)
    found = [Moments(*view.moments(own * counted, threads)) for own in family.members(targets)]
    return np.array([[own.lowest for own in found], [own.highest for own in found]])


class InMemory(Training):
    """X in memory. A subclass reads the outcomes, offsets and weights, each by its own rules."""

    codes: Integers  # each row's class
    offsets: Floats | None

    def __init__(self, X: Any, threads: int) -> None:
        self.threads = threads
        self._read(X)

    def _read(self, X: Any) -> None:
        self.whole = Design(X)
        self.features = self.whole.occupied()
        self.design = design = self.whole.on(self.features)
        self.rows, self.columns, self.stored = design.rows, design.columns, design.stored
        self.sparse, self.single = design.sparse, design.single
        self.factors, self.dense = 0, None
        self.for_passes = design  # or the same, with a view of a compact copy
        if (view := self._compact(design.view)) is not design.view:
            self.for_passes = copy.copy(design)
            self.for_passes.view = view
        if view.factors:
            self.factors, self.dense = view.factors, view.dense_columns()

    def _compact(self, view: _core.DesignMatrix) -> _core.DesignMatrix:
        """A copy of the non-zeros, with one-hot columns as codes, if that is faster to read."""
        forced = forced_strategy()
        if self.design.in_blocks or (self.stored < _FEWEST_FOR_A_COPY and not forced):
            return view
        return view.compacted(forced, self.threads) or view

    def _distinct_rows(self, targets: Floats, long_fit: bool) -> tuple[Integers, Floats] | None:
        """One of each set of equal rows, and the set's weight, if that leaves few."""
        forced = forced_strategy()
        if self.offsets is not None or (self.rows < _FEWEST_FOR_A_COPY and not forced):
            return None
        return self.design.view.merged_rows(targets, self.weights, long_fit, forced, self.threads)

    def _weigh(self, weights: Floats | None) -> None:
        self.weights = weights
        count = len(self.classes)
        if weights is None:
            self.counts = code_counts(self.codes, count)
            self.totals, self.lightest = self.counts.astype(float), 1.0
        else:
            positive = weights > 0
            self.counts = code_counts(self.codes[positive], count)
            self.totals = np.bincount(self.codes, weights, count).astype(float)
            self.lightest = float(weights.min(initial=np.inf, where=positive))

    def are_stored_whole(self, columns: Integers) -> Flags:
        return self.design.are_stored_whole(columns)

    def often_at_mean(self, columns: Integers) -> Flags:
        distances = np.abs(self.design.sample(columns, _SAMPLED_ROWS) - self.moments.mean[columns])
        is_near = distances <= _AT_MEAN * np.sqrt(self.moments.variance[columns])
        return np.asarray(is_near.sum(axis=0) >= _OFTEN * len(is_near))

    def targets(self, target: Target) -> Floats:
        return target.family.targets(self.codes, len(self.classes))

    def class_ranges(self, target: Target, kept: Integers | None) -> Floats:
        view = self.for_passes.narrowed(kept, None)
        return class_ranges(view, self.targets(target), self.weights, target.family, self.threads)

    def margins(self, target: Target, query: MarginQuery) -> Floats | None:
        if self.rows * max(target.family.outputs - 1, 1) > query.most:
            return None
        offsets = None if self.offsets is None else self.offsets[target.rows]
        targets = self.targets(target)
        found = query.of(self.design, target.family, targets, self.weights, offsets, self.threads)
        return np.array(list(found)).T

    def problem(self, scaling: Scaling, target: Target, path_length: int = 1) -> _core.Problem:
        design, targets, weights = self.for_passes, self.targets(target), self.weights
        long_fit = path_length * target.family.outputs > 1 or scaling.any_free
        if merged := self._distinct_rows(targets, long_fit):
            rows, weights = merged
            design, targets = Design(design.values[rows]), targets[rows]
        view = design.narrowed(scaling.kept, scaling.shift)
        if not merged and view is not design.view:  # it was made from X, and not from the copy
            view = self._compact(view)
        return _core.in_memory(
            view,
            targets=targets,
            weights=weights,
            offsets=None if self.offsets is None else self.offsets[target.rows],
            family=target.family.core(),
            scaling=scaling.core,
        )


class EstimatorData(InMemory):
    """Labels and weights as scikit-learn's estimators take them."""

    table: Table | None = None  # unless X is a plain matrix of numbers

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        class_weight: Any,
        rules: TableRules,
        threads: int,
    ) -> None:
        X, (y, sample_weight, offset), self.named = take_named(
            X, y=y, sample_weight=sample_weight, offset=offset
        )
        X = features_of(X)
        self.frame, self.rules = rules.table_frame(X), rules
        if self.frame is not None:
            sample_weight = row_weights(sample_weight, self.frame.rows)
            self.table, survey = survey_training(self.frame, rules, sample_weight, threads)
            screen(survey, self.table, rules.fills_missing)
            X, self.passes = Schema.learn(survey, rules).encode(self.table), 2.0
        super().__init__(X, threads)
        self.y = label_array(y, self.rows)
        self.classes, self.codes = encode(self.y)
        self.sample_weights = row_weights(sample_weight, self.rows)
        self.moments = self.for_passes.moments(self.sample_weights, threads)
        check_class_count(self.classes, self.rows)
        if self.rows * self.outputs > _MOST_PROBABILITIES:
            raise ValueError(
                f"{self.rows} rows times {self.outputs} classes is past the limit of "
                f"{_MOST_PROBABILITIES} for a fit in memory. Use fit_chunks."
            )
        self.offsets = row_offsets(offset, self.rows, output_classes(self.classes))
        self.mean_offsets = None if self.offsets is None else self.offsets.mean(axis=1)
        self._weigh(self.sample_weights)
        if (by_class := class_weights(class_weight, self.classes, self.totals)) is not None:
            by_row = by_class[self.codes]
            self._weigh(by_row if self.weights is None else by_row * self.weights)

    def fold(self, rows: Integers, own_moments: bool, threads: int) -> EstimatorData:
        """The same data, with no weight outside these rows. A table's schema is theirs alone."""
        fold = copy.copy(self)
        times = np.bincount(rows, minlength=self.rows).astype(float)
        fold._weigh(times if self.weights is None else times * self.weights)
        weights = times if self.sample_weights is None else times * self.sample_weights
        if self.table is not None:
            survey = Survey.of(self.table, weights, self.rules.fills_missing, threads)
            fold._read(Schema.learn(survey, self.rules).lenient().encode(self.table, is_new=True))
        if own_moments or self.table is not None:
            fold.moments = fold.for_passes.moments(weights, threads)
        return fold
