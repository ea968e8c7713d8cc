"""Training data that is read afresh on every pass, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design
from fastlogit._data.labels import (
    check_class_count,
    class_weights,
    label_array,
    output_classes,
    positions_in,
    row_offsets,
    row_weights,
)
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.screening import screen
from fastlogit._data.table.survey import Survey
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.training import MarginQuery, Target, Training, class_ranges
from fastlogit._streams.statistics import (
    Chunk,
    check_columns,
    chunk_design,
    look_at_chunk,
    measure_chunk,
    merge_looks,
    merge_statistics,
    split_chunk,
)
from fastlogit._types import Array, Floats, Integers

T = TypeVar("T")
_MOST_GATHERED = 1 << 22  # numbers, in the search for separation
Gathered = tuple[int, list[Floats]]  # a number of rows, and their blocks


class Rows(Protocol):
    threads: int  # for the work on one chunk

    def reduce(self, measure: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T | None:
        """One pass: measures each chunk, and merges the results that are not None in order."""


@dataclass
class ChunkReader:
    """Reads one chunk as the core takes it. It holds all that a worker needs, and travels to it."""

    features: Columns
    classes: Array
    class_weights: Floats | None
    target: Target
    kept: Integers | None
    shift: Floats | None
    threads: int

    def read(self, chunk: Chunk) -> tuple[Design, Floats, Floats | None, Floats | None] | None:
        X, (y, weights, offset), _ = split_chunk(chunk)
        if X is None:
            return None
        design = chunk_design(X, self.features.schema)
        check_columns(Columns(design.columns, design.labels), self.features)
        codes = positions_in(self.classes, label_array(y, design.rows))
        weights = row_weights(weights, design.rows)
        if self.class_weights is not None:
            weights = self.class_weights[codes] * (1 if weights is None else weights)
        offsets = row_offsets(offset, design.rows, output_classes(self.classes))
        return (
            design.on(self.features),
            self.target.family.targets(codes, len(self.classes)),
            weights,
            None if offsets is None else offsets[self.target.rows],
        )

    def sums(
        self,
        scaling: _core.Scaling,
        total_rows: int,
        theta: Floats,
        request: _core.CurvatureRequest | None,
        chunk: Chunk,
    ) -> tuple[int, _core.Sums] | None:
        if (found := self.read(chunk)) is None:
            return None
        count, view = found[0].rows, found[0].narrowed(self.kept, self.shift)
        problem = _core.in_memory(
            view, *found[1:], family=self.target.family.core(), scaling=scaling
        )
        if request is not None:
            # Each chunk draws its share of the sample; a small one, enough rows to be fair.
            share = max(request.rows * count / total_rows, 32)
            request = _core.CurvatureRequest(
                request.blocks, share, request.precise, request.vector, request.with_diagonal
            )
        return count, problem.sums(theta, request, self.threads)

    def ranges(self, chunk: Chunk) -> Floats | None:
        if (found := self.read(chunk)) is None:
            return None
        view = found[0].narrowed(self.kept, self.shift)
        return class_ranges(view, *found[1:3], self.target.family, self.threads)

    def margins(self, query: MarginQuery, chunk: Chunk) -> Gathered | None:
        if (found := self.read(chunk)) is None:
            return None
        # They are computed twice, so that only those which are kept are held for all the models.
        by_model = partial(query.of, found[0], self.target.family, *found[1:], self.threads)
        moves = (np.abs(own) >= query.least_move for own in islice(by_model(), 1, None))
        kept = np.flatnonzero(reduce(np.logical_or, moves))
        if len(kept) > query.most:
            return len(kept), []
        return len(kept), [np.array([own[kept] for own in by_model()]).T]


def gather(most: int, a: Gathered, b: Gathered) -> Gathered:
    """Past `most` rows they are only counted, so that memory does not grow with the stream."""
    count = a[0] + b[0]
    return count, a[1] + b[1] if count <= most else []


def merge_ranges(a: Floats, b: Floats) -> Floats:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def add_sums(a: tuple[int, _core.Sums], b: tuple[int, _core.Sums]) -> tuple[int, _core.Sums]:
    (rows, ours), (more_rows, theirs) = a, b
    curvature = [one + other for one, other in zip(ours.curvature, theirs.curvature, strict=True)]
    sums = _core.Sums(ours.loss + theirs.loss, ours.gradient + theirs.gradient, curvature)
    return rows + more_rows, sums


class Stream(Training):
    def __init__(self, source: Rows, class_weight: Any, rules: TableRules) -> None:
        self.source = source
        look = source.reduce(partial(look_at_chunk, rules, source.threads), merge_looks)
        found = None if look is None else look.statistics
        if look is not None and look.surveys:
            screen(survey := Survey.joined(look.surveys))
            schema = Schema.learn(survey, rules)
            found = source.reduce(partial(measure_chunk, schema, source.threads), merge_statistics)
            self.passes, self.factors = 2.0, len(schema.factors)
            self.dense = None if found is None else found.dense
        if found is None:
            raise ValueError("The data is empty: no chunk has any rows.")
        check_class_count(found.classes, found.rows)
        self.rows, self.stored, self.sparse = found.rows, found.stored, found.sparse
        self.single, self.features, self.moments = found.single, found.features, found.moments
        self.columns, self.classes, self.named = self.features.seen, found.classes, found.named
        self.mean_offsets = None
        if found.offset_sums is not None:
            self.mean_offsets = np.resize(found.offset_sums / self.rows, self.outputs)
        self.class_weights = class_weights(class_weight, self.classes, found.totals)
        factors = np.ones(len(self.classes)) if self.class_weights is None else self.class_weights
        self.totals, self.counts = (
            found.totals * factors,
            (found.counts * (factors > 0)).astype(np.intp),
        )
        self.lightest = found.lightest * factors.min(initial=np.inf, where=factors > 0)

    def _reader(self, target: Target, kept: Integers | None, shift: Floats | None) -> ChunkReader:
        return ChunkReader(
            self.features,
            self.classes,
            self.class_weights,
            target,
            kept,
            shift,
            self.source.threads,
        )

    def class_ranges(self, target: Target, kept: Integers | None) -> Floats:
        found = self.source.reduce(self._reader(target, kept, None).ranges, merge_ranges)
        if found is None:
            raise ValueError("The source gave no rows on a later pass. It must be read afresh.")
        return found

    def margins(self, target: Target, query: MarginQuery) -> Floats | None:
        query = replace(query, most=min(query.most, _MOST_GATHERED // len(query.coef)))
        measure = partial(self._reader(target, None, None).margins, query)
        count, blocks = self.source.reduce(measure, partial(gather, query.most)) or (0, [])
        return np.vstack(blocks) if blocks and count <= query.most else None

    def _count_dense(self, scaling: Scaling) -> int:
        if self.dense is None:
            return 0 if self.sparse else scaling.width - 1
        return int(scaling.of_kept(self.dense).sum())

    def problem(self, scaling: Scaling, target: Target, path_length: int = 1) -> _core.Problem:
        reader = self._reader(target, scaling.kept, scaling.shift)

        def one_pass(theta: Floats, request: _core.CurvatureRequest | None) -> _core.Sums:
            found = self.source.reduce(
                partial(reader.sums, scaling.core, self.rows, theta, request), add_sums
            )
            if found is None or found[0] != self.rows:
                hint = "" if found else " A one-shot iterator cannot be read again."
                raise ValueError(
                    f"The source gave {self.rows} rows on its first pass and "
                    f"{found[0] if found else 0} on a later one.{hint} Every call must return a "
                    "fresh iterator over the same rows."
                )
            if np.isnan(found[1].loss):
                raise ValueError(
                    "The source's rows changed after its first pass: X now contains NaN or "
                    "infinity."
                )
            return found[1]

        return _core.streamed(
            one_pass,
            rows=self.rows,
            stored=self.stored,
            dense_columns=self._count_dense(scaling),
            factors=self.factors,
            family=target.family.core(),
            scaling=scaling.core,
        )
