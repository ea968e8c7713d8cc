"""A large model matrix in blocks, with factors and their interactions as codes.

formulaic still decides the columns, their names and their contrasts, from a single row.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlogit._data.blocks import OneHot
from fastlogit._frames.matrices import as_codes
from fastlogit._types import Array, Floats
from fastlogit.inference.formula._table import pd
from fastlogit.inference.formula._transforms import FactorValues


@dataclass
class _Entries:
    """Columns in which every row has the same number of entries."""

    columns: Array  # (rows or 1, entries); negative for none
    values: Floats | None  # the same shape; None for ones
    width: int

    def times(self, other: _Entries) -> _Entries:
        """Each column times each of the other's, with this one's changing fastest."""
        ours, theirs = self.columns[:, None, :], other.columns[:, :, None]
        columns = np.where((ours < 0) | (theirs < 0), -1, theirs * self.width + ours)
        values = None
        if self.values is not None or other.values is not None:
            values = self.sizes()[:, None, :] * other.sizes()[:, :, None]
            values = values.reshape(len(values), -1)
        return _Entries(columns.reshape(len(columns), -1), values, self.width * other.width)

    def sizes(self) -> Floats:
        return np.ones((1, self.columns.shape[1])) if self.values is None else self.values

    def block(self, rows: int) -> Any:
        if self.values is None:
            lookup = np.arange(-1, self.width, dtype=np.int32)
            return OneHot(as_codes(self.columns[:, 0]), lookup, self.width)
        if np.array_equal(self.columns, [np.arange(self.width)]):
            return self.values
        columns, values = np.broadcast_arrays(self.columns, self.values)
        starts = np.append(0, np.cumsum((kept := columns >= 0).sum(axis=1)))
        return sp.csr_array((values[kept], columns[kept], starts), (rows, self.width))


def unwrapped(values: Any) -> Any:
    return values.__wrapped__ if isinstance(values, FactorValues) else values


def first_row(values: Any) -> Any:
    own = unwrapped(values)
    own = {key: one[:1] for key, one in own.items()} if isinstance(own, dict) else own[:1]
    if not isinstance(values, FactorValues):
        return own
    return FactorValues(own, metadata=values.__formulaic_metadata__)


def _numbers(values: Any, reduced: bool) -> _Entries:
    own = unwrapped(values)
    if isinstance(own, dict):
        metadata = getattr(values, "__formulaic_metadata__", None)
        drops = reduced and metadata is not None and metadata.spans_intercept
        kept = [one for key, one in own.items() if not (drops and key == metadata.drop_field)]  # type: ignore[union-attr]
        table = np.array(kept, float).T
    else:
        table = np.asarray(own, float)[:, None]
    return _Entries(np.arange(table.shape[1], dtype=np.int32)[None], table, table.shape[1])


def _levels(values: Any, contrasts: Any, reduced: bool) -> _Entries:
    column, levels = unwrapped(values).array, list(contrasts.levels)
    places = pd.Index(levels, dtype=object).get_indexer(column.categories.astype(object))
    if (places < 0).any():
        extra = set(column.categories[places < 0])
        raise ValueError(f"The data has {extra}, which levels= leaves out.")
    if reduced and len(levels) == 1:
        return _Entries(np.zeros((1, 0), np.int32), np.zeros((1, 0)), 0)
    coding = sp.csr_array(contrasts.get_coding_matrix(reduced, sparse=True))[places]
    coding.eliminate_zeros()
    counts = np.diff(coding.indptr)
    filled = np.arange(counts.max()) < counts[:, None]
    columns, entries = np.full(filled.shape, -1, np.int32), np.zeros(filled.shape)
    columns[filled], entries[filled] = coding.indices, coding.data
    is_one_hot = counts.max() == 1 and (coding.data == 1).all()
    by_row = None if is_one_hot else entries.take(column.codes, axis=0)
    return _Entries(columns.take(column.codes, axis=0), by_row, coding.shape[1])


def model_blocks(
    spec: Any, values: Mapping[str, Any], rows: int, terms: list[int] | None = None
) -> list[Any]:
    contrasts = {factor.expr: state for factor, state in spec.factor_contrasts.items()}
    blocks = []
    for term in spec.structure if terms is None else [spec.structure[at] for at in terms]:
        for scoped in term.scoped_terms:
            factors = [
                _levels(values[text], contrasts[text], one.reduced)
                if (text := one.factor.expr) in contrasts
                else _numbers(values[text], one.reduced)
                for one in scoped.factors
            ]
            if not factors or scoped.scale != 1:
                factors.append(_numbers(np.full(rows, scoped.scale), False))
            if all(one.width for one in factors):
                blocks.append(reduce(_Entries.times, factors).block(rows))
    joined: list[Any] = []
    for is_dense, run in groupby(blocks, lambda block: isinstance(block, np.ndarray)):
        own = list(run)
        joined += [np.vstack([one.T for one in own]).T] if is_dense else own
    return joined or [np.empty((rows, 0))]  # a factor of one level has no column
