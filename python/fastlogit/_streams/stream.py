"""Training data that is read afresh on every pass, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.design import Design, Moments
from fastlogit._data.frames import comparable, take_named
from fastlogit._data.labels import (
    check_class_count,
    class_weights,
    encode,
    label_array,
    numbers,
    output_classes,
    positions_in,
    row_offsets,
    row_weights,
)
from fastlogit._fit.scaling import Scaling
from fastlogit._fit.training import Target, Training, class_ranges
from fastlogit._types import Array, Floats, Integers

T = TypeVar("T")
Chunk: TypeAlias = tuple[Any, Any, Any, Any]  # X, y, sample weights and offsets


class Rows(Protocol):
    threads: int  # for the work on one chunk

    def reduce(self, measure: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T | None:
        """One pass: measures each chunk, and merges the results that are not None in order."""


@dataclass
class StreamStatistics:
    """What the first pass learns."""

    rows: int
    stored: int
    sparse: bool
    single: bool
    features: Columns
    named: list[str]
    moments: Moments
    classes: Array
    totals: Floats
    counts: Floats
    lightest: float
    offset_sums: Floats | None


def _read(chunk: Chunk) -> tuple[Design | None, list[Any], list[str]]:
    """Its features, unless it has no rows; its y, weights and offsets; and the columns named."""
    X, y, weights, offset = chunk
    X, beside, named = take_named(X, y=y, sample_weight=weights, offset=offset)
    empty = (X.shape if hasattr(X, "shape") else np.shape(X))[:1] == (0,)
    return None if empty else Design(X), beside, named


def measure_chunk(threads: int, chunk: Chunk) -> StreamStatistics | None:
    design, (y, weights, offset), named = _read(chunk)
    if design is None:
        return None
    features = design.occupied()
    classes, codes = encode(label_array(y, design.rows))
    weights = row_weights(weights, design.rows)
    moments = design.on(features).moments(weights, threads)
    weights = np.ones(design.rows) if weights is None else weights
    offsets = None if offset is None else numbers(offset, "offset")
    return StreamStatistics(
        design.rows,
        design.stored,
        design.sparse,
        design.single,
        features,
        named,
        moments,
        classes,
        np.bincount(codes, weights).astype(float),
        np.bincount(codes, weights > 0).astype(float),
        weights.min(initial=np.inf, where=weights > 0),
        None if offsets is None else offsets.sum(axis=0) if offsets.ndim else offsets * design.rows,
    )


def _check_columns(found: Columns, expected: Columns) -> None:
    if found.total != expected.total:
        raise ValueError(
            f"The columns changed between chunks: one has {expected.total} columns and another "
            f"{found.total}."
        )
    for old, new in zip(*(comparable(one.labels or []) for one in (expected, found)), strict=False):
        if old != new:
            raise ValueError(f"The columns changed between chunks: {old!r} became {new!r}.")


def merge_statistics(a: StreamStatistics, b: StreamStatistics) -> StreamStatistics:
    _check_columns(b.features, a.features)
    if (a.offset_sums is None) != (b.offset_sums is None):
        raise ValueError("Some chunks have an offset and others have none.")
    kinds = {a.classes.dtype.kind, b.classes.dtype.kind}
    alike = len(kinds) == 1 or kinds <= set("biuf")
    classes, codes = encode(np.concatenate([a.classes, b.classes], dtype=None if alike else object))
    if len(classes) > 1000:
        check_class_count(classes, 1 << 62)
    features = a.features.union(b.features)
    ours, theirs = (one.moments.widened(one.features.within(features)) for one in (a, b))
    return StreamStatistics(
        a.rows + b.rows,
        a.stored + b.stored,
        a.sparse or b.sparse,
        a.single and b.single,
        features,
        sorted({*a.named, *b.named}),
        ours.merged(theirs),
        classes,
        np.bincount(codes, np.concatenate([a.totals, b.totals])).astype(float),
        np.bincount(codes, np.concatenate([a.counts, b.counts])).astype(float),
        min(a.lightest, b.lightest),
        None if a.offset_sums is None or b.offset_sums is None else a.offset_sums + b.offset_sums,
    )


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

    def read(
        self, chunk: Chunk
    ) -> tuple[_core.DesignMatrix, Floats, Floats | None, Floats | None] | None:
        design, (y, weights, offset), _ = _read(chunk)
        if design is None:
            return None
        _check_columns(Columns(design.columns, design.labels), self.features)
        codes = positions_in(self.classes, label_array(y, design.rows))
        weights = row_weights(weights, design.rows)
        if self.class_weights is not None:
            weights = self.class_weights[codes] * (1 if weights is None else weights)
        offsets = row_offsets(offset, design.rows, output_classes(self.classes))
        return (
            design.on(self.features).narrowed(self.kept, self.shift),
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
        count = len(found[1])
        problem = _core.in_memory(*found, family=self.target.family.core(), scaling=scaling)
        if request is not None:
            # Each chunk draws its share of the sample; a small one, enough rows to be fair.
            share = max(request.rows * count / total_rows, 32)
            request = _core.CurvatureRequest(request.blocks, share, request.precise, request.vector)
        return count, problem.sums(theta, request, self.threads)

    def ranges(self, chunk: Chunk) -> Floats | None:
        if (found := self.read(chunk)) is None:
            return None
        return class_ranges(*found[:3], self.target.family, self.threads)


def merge_ranges(a: Floats, b: Floats) -> Floats:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def add_sums(a: tuple[int, _core.Sums], b: tuple[int, _core.Sums]) -> tuple[int, _core.Sums]:
    (rows, ours), (more_rows, theirs) = a, b
    curvature = [one + other for one, other in zip(ours.curvature, theirs.curvature, strict=True)]
    sums = _core.Sums(ours.loss + theirs.loss, ours.gradient + theirs.gradient, curvature)
    return rows + more_rows, sums


class Stream(Training):
    def __init__(self, source: Rows, class_weight: Any) -> None:
        self.source = source
        found = source.reduce(partial(measure_chunk, source.threads), merge_statistics)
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

    def problem(self, scaling: Scaling, target: Target) -> _core.Problem:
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
            dense_columns=0 if self.sparse else scaling.width - 1,
            family=target.family.core(),
            scaling=scaling.core,
        )
