"""Training data that is read afresh on every pass, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._design import Design, Moments
from ._labels import (
    check_class_count,
    class_weights,
    encode,
    label_array,
    numbers,
    positions_in,
    row_offsets,
    row_weights,
)
from ._scaling import Scaling
from ._training import Target, Training
from ._types import Array, Floats

T = TypeVar("T")
Chunk: TypeAlias = tuple[Any, Any, Any, Any]  # X, y, sample weights and offsets


class Rows(Protocol):
    threads: int  # for the work on one chunk

    def reduce(self, measure: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T | None:
        """One pass: measures each chunk, and merges the results that are not None in order."""


@dataclass
class Census:
    """What the first pass learns."""

    rows: int
    stored: int
    sparse: bool
    single: bool
    labels: list[Any] | None
    moments: Moments
    classes: Array
    totals: Floats
    counts: Floats
    lightest: float
    offset_sums: Floats | None


def _design(X: Any) -> Design | None:
    if np.shape(X)[:1] == (0,):
        return None
    return Design(X)


def take_census(threads: int, chunk: Chunk) -> Census | None:
    X, y, weights, offset = chunk
    if (design := _design(X)) is None:
        return None
    classes, codes = encode(label_array(y, design.rows))
    weights = row_weights(weights, design.rows)
    moments = design.moments(weights, threads)
    weights = np.ones(design.rows) if weights is None else weights
    offsets = None if offset is None else numbers(offset, "offset")
    return Census(
        design.rows,
        design.stored,
        design.sparse,
        design.single,
        design.labels,
        moments,
        classes,
        np.bincount(codes, weights).astype(float),
        np.bincount(codes, weights > 0).astype(float),
        weights.min(initial=np.inf, where=weights > 0),
        None if offsets is None else offsets.sum(axis=0) if offsets.ndim else offsets * design.rows,
    )


def _check_columns(found: tuple[int, Any], expected: tuple[int, Any]) -> None:
    if found[0] != expected[0]:
        raise ValueError(
            f"The columns changed between chunks: one has {expected[0]} columns and another "
            f"{found[0]}."
        )
    if None not in (found[1], expected[1]) and found[1] != expected[1]:
        old, new = next(
            pair for pair in zip(expected[1], found[1], strict=True) if pair[0] != pair[1]
        )
        raise ValueError(f"The columns changed between chunks: {old!r} became {new!r}.")


def merge_census(a: Census, b: Census) -> Census:
    _check_columns((b.moments.table.shape[1], b.labels), (a.moments.table.shape[1], a.labels))
    if (a.offset_sums is None) != (b.offset_sums is None):
        raise ValueError("Some chunks have an offset and others have none.")
    kinds = {a.classes.dtype.kind, b.classes.dtype.kind}
    alike = len(kinds) == 1 or kinds <= set("biuf")
    classes, codes = encode(np.concatenate([a.classes, b.classes], dtype=None if alike else object))
    if len(classes) > 1000:
        check_class_count(classes, 1 << 62)
    return Census(
        a.rows + b.rows,
        a.stored + b.stored,
        a.sparse or b.sparse,
        a.single and b.single,
        a.labels or b.labels,
        Moments(*_core.merge_moments(a.moments, b.moments)),
        classes,
        np.bincount(codes, np.concatenate([a.totals, b.totals])).astype(float),
        np.bincount(codes, np.concatenate([a.counts, b.counts])).astype(float),
        min(a.lightest, b.lightest),
        None if a.offset_sums is None or b.offset_sums is None else a.offset_sums + b.offset_sums,
    )


@dataclass
class ChunkSums:
    """Sums the loss over one chunk. It holds all that a worker needs, and travels to it."""

    columns: tuple[int, Any]
    classes: Array
    class_weights: Floats | None
    outputs: int
    target: Target
    scaling: tuple[Any, Any, Floats]  # kept columns, shift and table
    total_rows: int
    threads: int

    def __call__(
        self, theta: Floats, request: _core._Request | None, chunk: Chunk
    ) -> tuple[int, _core._Sums] | None:
        X, y, weights, offset = chunk
        if (design := _design(X)) is None:
            return None
        _check_columns((design.columns, design.labels), self.columns)
        codes = positions_in(self.classes, label_array(y, design.rows))
        weights = row_weights(weights, design.rows)
        if self.class_weights is not None:
            weights = self.class_weights[codes] * (1 if weights is None else weights)
        offsets = row_offsets(offset, design.rows, self.outputs)
        kept, shift, table = self.scaling
        problem = _core.in_memory(
            design.narrowed(kept, shift),
            self.target.values(codes, len(self.classes)),
            weights,
            None if offsets is None else offsets[self.target.rows],
            len(self.target.classes),
            table,
        )
        if request is not None:
            # Each chunk draws its share of the sample; a small one, enough rows to be fair.
            request = request[0], max(request[1] * design.rows / self.total_rows, 32), request[2]
        return design.rows, problem.sums(theta, request, self.threads)


def add_sums(a: tuple[int, _core._Sums], b: tuple[int, _core._Sums]) -> tuple[int, _core._Sums]:
    (rows, (loss, gradient, tables)), (more_rows, (more_loss, more_gradient, more_tables)) = a, b
    added = [one + other for one, other in zip(tables, more_tables, strict=True)]
    return rows + more_rows, (loss + more_loss, gradient + more_gradient, added)


class Stream(Training):
    def __init__(self, source: Rows, class_weight: Any) -> None:
        self.source = source
        census = source.reduce(partial(take_census, source.threads), merge_census)
        if census is None:
            raise ValueError("The data is empty: no chunk has any rows.")
        check_class_count(census.classes, census.rows)
        self.rows, self.stored, self.sparse = census.rows, census.stored, census.sparse
        self.single, self.labels, self.moments = census.single, census.labels, census.moments
        self.columns, self.classes = census.moments.table.shape[1], census.classes
        self.mean_offsets = None
        if census.offset_sums is not None:
            self.mean_offsets = np.resize(census.offset_sums / self.rows, self.outputs)
        self.class_weights = class_weights(class_weight, self.classes, census.totals)
        factors = np.ones(len(self.classes)) if self.class_weights is None else self.class_weights
        self.totals, self.counts = (
            census.totals * factors,
            (census.counts * (factors > 0)).astype(np.intp),
        )
        self.lightest = census.lightest * factors.min(initial=np.inf, where=factors > 0)

    def problem(self, scaling: Scaling, target: Target) -> _core.Problem:
        chunk_sums = ChunkSums(
            (self.columns, self.labels),
            self.classes,
            self.class_weights,
            self.outputs,
            target,
            (scaling.kept, scaling.shift, scaling.table),
            self.rows,
            self.source.threads,
        )

        def one_pass(theta: Floats, request: _core._Request | None) -> _core._Sums:
            found = self.source.reduce(partial(chunk_sums, theta, request), add_sums)
            if found is None or found[0] != self.rows:
                hint = "" if found else " A one-shot iterator cannot be read again."
                raise ValueError(
                    f"The source gave {self.rows} rows on its first pass and "
                    f"{found[0] if found else 0} on a later one.{hint} Every call must return a "
                    "fresh iterator over the same rows."
                )
            if np.isnan(found[1][0]):
                raise ValueError(
                    "The source's rows changed after its first pass: X now contains NaN or "
                    "infinity."
                )
            return found[1]

        columns = scaling.table.shape[1] - 1
        return _core.streamed(
            one_pass,
            self.rows,
            columns,
            self.stored,
            self.sparse,
            len(target.classes),
            scaling.table,
        )
