"""What the first passes learn of a stream, chunk by chunk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.design import Design, Moments
from fastlogit._data.labels import (
    MOST_CLASSES,
    check_class_count,
    encode,
    label_array,
    numbers,
    row_weights,
)
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.survey import Survey, survey_training
from fastlogit._data.table.table import Table
from fastlogit._frames.base import Frame
from fastlogit._frames.names import comparable, take_named
from fastlogit._frames.reading import as_frame, features_of
from fastlogit._types import Array, Flags, Floats

Chunk: TypeAlias = tuple[Any, Any, Any, Any]  # X, y, sample weights and offsets


@dataclass
class StreamStatistics:
    """Of one chunk, or of all that have been merged."""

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
    dense: Flags | None  # of a table


def split_chunk(chunk: Chunk) -> tuple[Any, list[Any], list[str]]:
    """Its features, unless it has no rows; its y, weights and offsets; and the columns named."""
    X, y, weights, offset = chunk
    X, beside, named = take_named(X, y=y, sample_weight=weights, offset=offset)
    empty = (X.shape if hasattr(X, "shape") else np.shape(X))[:1] == (0,)
    return None if empty else features_of(X), beside, named


def chunk_design(X: Any, schema: Schema | None) -> Design:
    if schema is None:
        return Design(X)
    frame = as_frame(X)
    check_columns(Columns(frame.width, frame.labels), schema.inputs)
    return Design(schema.encode(Table.read(frame, schema.factors)))


@dataclass
class FirstLook:
    """What the first pass learns. A table needs another for its statistics."""

    statistics: StreamStatistics | None  # while the chunks are plain numbers
    # For a table: the survey of the first chunks, and those of later ones that wait to join it.
    surveys: tuple[Survey, ...] = ()
    waiting_size: int = 0


def _has_empty_column(frame: Frame) -> bool:
    columns = map(frame.column, range(frame.width))
    return any(np.isnan(column.floats()).all() for column in columns)


def look_at_chunk(rules: TableRules, threads: int, chunk: Chunk) -> FirstLook | None:
    X, (_, weights, _), _ = split_chunk(chunk)
    if X is None:
        return None
    if (frame := rules.table_frame(X)) is None:
        try:
            return FirstLook(measure_chunk(None, threads, chunk))
        except ValueError:
            # Another chunk may show that an empty column is a factor. If none does, the next pass
            # refuses it.
            if not (isinstance(frame := X, Frame) and _has_empty_column(frame)):
                raise
    weights = row_weights(weights, frame.rows)
    return FirstLook(None, (survey_training(frame, rules, weights, threads, with_gaps=True)[1],))


def merge_looks(a: FirstLook, b: FirstLook) -> FirstLook:
    """Surveys wait until they are as large as the first, so that all joins take linear time."""
    if a.statistics and b.statistics:
        return FirstLook(merge_statistics(a.statistics, b.statistics))
    ours, theirs = (one.surveys or (_survey_of_numbers(one.statistics),) for one in (a, b))
    check_columns(theirs[0].columns, ours[0].columns)
    waiting_size = a.waiting_size + theirs[0].size + b.waiting_size
    if waiting_size < ours[0].size:
        return FirstLook(None, ours + theirs, waiting_size)
    return FirstLook(None, (Survey.joined(ours + theirs),))


def _survey_of_numbers(found: StreamStatistics | None) -> Survey:
    assert found is not None
    unmeasured = np.zeros((4, found.features.total))
    return Survey(found.features.whole(), found.moments.weight, {}, *unmeasured)


def measure_chunk(schema: Schema | None, threads: int, chunk: Chunk) -> StreamStatistics | None:
    X, (y, weights, offset), named = split_chunk(chunk)
    if X is None:
        return None
    design = chunk_design(X, schema)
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
        design.view.dense_columns() if design.in_blocks else None,
    )


def check_columns(found: Columns, expected: Columns) -> None:
    if found.total != expected.total:
        raise ValueError(
            f"The columns changed between chunks: one has {expected.total} columns and another "
            f"{found.total}."
        )
    for old, new in zip(*(comparable(one.labels or []) for one in (expected, found)), strict=False):
        if old != new:
            raise ValueError(f"The columns changed between chunks: {old!r} became {new!r}.")


def merge_statistics(a: StreamStatistics, b: StreamStatistics) -> StreamStatistics:
    check_columns(b.features, a.features)
    if (a.offset_sums is None) != (b.offset_sums is None):
        raise ValueError("Some chunks have an offset and others have none.")
    kinds = {a.classes.dtype.kind, b.classes.dtype.kind}
    # NumPy would join signed and unsigned integers as floats, and round them.
    alike = len(kinds) == 1 or (kinds <= set("biuf") and kinds != set("iu"))
    classes, codes = encode(np.concatenate([a.classes, b.classes], dtype=None if alike else object))
    if len(classes) > MOST_CLASSES:  # one class is no fault until the last chunk
        check_class_count(classes, None)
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
        None if a.dense is None or b.dense is None else a.dense & b.dense,
    )
