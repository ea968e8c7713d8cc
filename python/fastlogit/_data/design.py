"""The design matrix X: its view in the core, its column statistics and its predictions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastlogit import _core
from fastlogit._data.blocks import BlockMatrix
from fastlogit._data.columns import Columns
from fastlogit._exceptions import listed
from fastlogit._frames import matrices
from fastlogit._frames.base import Frame
from fastlogit._frames.libraries import is_sparse, require_in_memory
from fastlogit._frames.precision import without_sas_zeros
from fastlogit._frames.reading import features_of
from fastlogit._types import Array, Flags, Floats, Integers

# Squares of larger entries, summed, would overflow.
LARGEST_ENTRY = 1e100
# Beside an entry this many times their size, the others vanish in rounding.
_LARGEST_RATIO = 1e15
# Their statistics take about 150 bytes each, unless they are empty.
_MOST_COLUMNS = 1 << 27
# Empty columns are looked for past the first count if entries are few, and always past the second.
_MANY_COLUMNS, _VERY_MANY_COLUMNS = 1 << 14, 1 << 18
_EPSILON = float(np.finfo(float).eps)
_FOR_NAN = 'Drop those rows, fill them in, or fit an estimator with missing="indicator".'


def classifier_family(outputs: int) -> _core.Family:
    """That of a classifier with this many rows of coefficients."""
    return _core.Family.binomial() if outputs == 1 else _core.Family.multinomial(outputs)


class Moments(NamedTuple):
    """Weighted statistics of each column."""

    weight: float
    table: Floats  # rows of means, variances, lowest and highest values

    @property
    def mean(self) -> Floats:
        return self.table[0]

    @property
    def variance(self) -> Floats:
        return self.table[1]

    @property
    def lowest(self) -> Floats:
        return self.table[2]

    @property
    def highest(self) -> Floats:
        return self.table[3]

    @property
    def max_abs(self) -> Floats:
        return np.maximum(np.abs(self.lowest), np.abs(self.highest))

    @property
    def is_constant(self) -> Flags:
        """Up to rounding, as when the mean of a column's one value has filled its gaps.

        Any values that agree in 12 digits count as one, unless they differ as whole numbers can. A
        plain sum of n equal numbers can be off by 5e-17 n of itself, so just two values count as
        one if they agree in 9 digits and to a thousandth.
        """
        mean, variance, lowest, highest = self.table
        size = np.abs(lowest)
        if not np.count_nonzero(is_near := highest <= lowest + 1e-9 * size):
            return is_near
        # Only two values reach the Bhatia-Davis bound, variance = (max - mean)(mean - min).
        slack = (highest - mean) * (mean - lowest) - variance
        is_pair = is_near & (slack <= 64 * _EPSILON * size * (highest - lowest))
        return highest <= lowest + np.maximum(np.minimum(1e-12 * size, 0.25), 1e-3 * is_pair)

    @property
    def spread(self) -> Floats:
        """The standard deviation, which is exactly 0 for a constant."""
        return np.asarray(np.sqrt(self.variance) * ~self.is_constant)

    @property
    def is_intercept(self) -> Flags:
        """A constant other than zero."""
        return self.is_constant & (self.lowest != 0)

    def widened(self, columns: Columns) -> Moments:
        """With the empty columns in their places."""
        no_rows = np.array([[0], [0], [np.inf], [-np.inf]])
        return Moments(self.weight, columns.widen(self.table, None if self.weight else no_rows))

    def merged(self, other: Moments) -> Moments:
        return Moments(*_core.merge_moments(self, other))


class Design:
    """X in any form that users hold it. Arrays and CSR or CSC matrices of floats are not copied."""

    origin: Columns | None = None  # set if this is X without its empty columns, or a table
    in_blocks = False  # it counts as sparse too

    def __init__(self, X: Any) -> None:
        self.labels: list[Any] | None = None
        self.sparse = False
        if type(X) is np.ndarray and matrices.readable(X):
            self.single = X.itemsize == 4
        elif isinstance(X, BlockMatrix):
            self.origin, self.labels, self.view = X.features, X.features.labels, X.view()
            self.sparse = self.in_blocks = True
            self.single = False
        else:
            require_in_memory(X, "X")
            if isinstance(X := features_of(X), Frame):
                matrices.check_not_empty(X.shape)
                self.labels, X = X.labels, X.matrix()
            self.sparse = is_sparse(X)
            if self.sparse:
                X, self.view = matrices.sparse_values(X)
                self.single = X.dtype == np.float32
            else:
                X, self.single = matrices.dense_values(X)
        if not self.sparse:
            self.view = _core.dense(X)
        self.values: Any = X
        self.rows: int = X.shape[0]
        self.columns: int = X.shape[1]
        self.stored: int = X.nnz if self.sparse else X.size
        matrices.check_not_empty(X.shape)

    def name(self, position: Any) -> Any:
        return (self.origin or Columns(self.columns, self.labels)).name(position)

    def occupied(self) -> Columns:
        """Its columns, less the empty ones if those are most of very many."""
        if self.columns > _MOST_COLUMNS:
            raise ValueError(f"X has {self.columns} columns, and the limit is {_MOST_COLUMNS}.")
        if self.in_blocks:
            return self.values.features
        many = min(max(self.stored // 4, _MANY_COLUMNS), _VERY_MANY_COLUMNS)
        if not self.sparse or self.columns <= many:
            return Columns(self.columns, self.labels)
        if self.values.format == "csc":
            used = self.values.indptr[1:] > self.values.indptr[:-1]
        else:
            used = np.zeros(self.columns, bool)
            used[self.values.indices[: self.stored]] = True
        used[0] = True  # a fit needs one
        few = 2 * np.count_nonzero(used) < self.columns
        return Columns(self.columns, self.labels, np.flatnonzero(used) if few else None)

    def on(self, columns: Columns) -> Design:
        """Without columns that are empty. It shares the values, and copies CSR's indices."""
        if (occupied := columns.occupied) is None:
            return self
        X = self.values
        if not self.sparse:
            X = X[:, occupied]
        elif X.format == "csc":
            starts = np.append(X.indptr[occupied], X.indptr[-1])
            X = type(X)((X.data, X.indices, starts), (self.rows, len(occupied)))
        else:
            places = np.zeros(self.columns, X.indices.dtype)
            places[occupied] = np.arange(len(occupied))
            indices = places[X.indices[: self.stored]]
            X = type(X)((X.data[: self.stored], indices, X.indptr), (self.rows, len(occupied)))
        narrow = Design(X)
        narrow.origin = columns
        return narrow

    def column(self, position: int) -> Array:
        if self.in_blocks:
            return np.ravel(self.values.with_columns(np.array([position])).toarray())
        return np.ravel(matrices.dense(self.values[:, [position]]))

    def are_stored_whole(self, columns: Integers) -> Flags:
        """Whether each of these columns, which must rise, has an entry in every row."""
        is_whole = self.view.dense_columns()[columns]
        if (others := columns[~is_whole]).size:
            X = self.values.with_columns(others) if self.in_blocks else self.values[:, others]
            is_whole[~is_whole] = np.bincount(X.tocsr().indices, None, len(others)) == self.rows
        return is_whole

    def sample(self, columns: Integers, most_rows: int) -> Array:
        """The entries of some columns, which must rise, in rows from all over X.

        Multiples of the golden ratio spread evenly, and are in step with no period of the rows.
        """
        rows = self.values
        if self.rows > most_rows:
            shares = np.arange(most_rows) * (5**0.5 - 1) / 2 % 1
            rows = rows[(np.sort(shares) * self.rows).astype(np.intp)]
        return (
            rows.with_columns(columns).toarray()
            if self.in_blocks
            else matrices.dense(rows[:, columns])
        )

    def moments(self, weights: Floats | None, threads: int) -> Moments:
        """The statistics, from the pass that also refuses entries that cannot be fitted."""
        moments = Moments(*self.view.moments(weights, threads))
        if np.count_nonzero(np.abs(moments.table) < 1e12) < moments.table.size:
            self._check_extremes(moments)
        return moments

    def _check_extremes(self, moments: Moments) -> None:
        mean, variance, lowest, highest = moments.table
        size = np.maximum(highest, -lowest)
        suspects = np.flatnonzero(~np.isfinite(mean + variance) | (size > 1e12))
        if self.sparse and not self.in_blocks:
            smallest = _smallest_entries(self.values[:, suspects])
        else:
            smallest = np.maximum(np.maximum(lowest, -highest), 0)[suspects]
        in_range = (
            size[suspects] < np.minimum(smallest, LARGEST_ENTRY / _LARGEST_RATIO) * _LARGEST_RATIO
        )
        self._refuse_non_finite(np.flatnonzero(~np.isfinite(mean + variance)))
        for position in suspects[~(in_range & np.isfinite(variance[suspects]))]:
            entries = np.abs(self.column(int(position)), dtype=float)
            name = self.name(position)
            largest = entries.max()
            if largest > min(LARGEST_ENTRY, _LARGEST_RATIO * typical_size(entries)):
                raise ValueError(
                    f"Column {name!r} of X has an entry of size {largest:.3g} (row "
                    f"{entries.argmax()}). The limit is {LARGEST_ENTRY:g}, and {_LARGEST_RATIO:g} "
                    "times the column's median size. Rescale the column, or remove placeholder "
                    "values."
                )

    def _refuse_non_finite(self, suspects: Integers) -> None:
        """Refuses NaN and infinity, and names the other suspect columns too."""
        for place, position in enumerate(suspects.tolist()):
            entries = self.column(position)
            for fault, is_bad in (("NaN", np.isnan(entries)), ("infinity", np.isinf(entries))):
                if not is_bad.any():
                    continue
                others = [self.name(other) for other in suspects[place + 1 :]]
                more = f"Also not finite: {listed(others, 100)}. " if others else ""
                advice = _FOR_NAN if fault == "NaN" else "Drop those rows, or replace the value."
                raise ValueError(
                    f"Input X contains {fault}. The first is in column {self.name(position)!r}, "
                    f"row {is_bad.argmax()}. {more}{advice}"
                )

    def blocks(self, rows: Integers | None = None, spread: int = 1) -> Iterator[tuple[slice, Any]]:
        """All rows or the given ones, a few megabytes at a time, with their place among them.

        `spread` is how many times a block's size the caller will need.
        """
        count = self.rows if rows is None else len(rows)
        # Picking any rows of a CSC matrix reads all of it.
        values = (
            self.values.tocsr()
            if self.sparse and rows is None and not self.in_blocks
            else self.values
        )
        whole = self.sparse and values.format == "csc"
        width = self.columns if rows is None else self.stored // max(self.rows, 1)
        step = max(count if whole else (1 << 18) // (width * spread + 1), 16)
        for first in range(0, count, step):
            place = slice(first, min(first + step, count))
            yield place, values[place if rows is None else rows[place]]

    def predict(
        self,
        coef: Floats,
        intercept: Floats,
        offsets: Floats | None,
        kind: _core.Prediction,
        threads: int,
    ) -> Floats:
        """A classifier's scores, probabilities or their logarithms. The scores suit any family."""
        family = classifier_family(len(intercept))
        out, finite = self.view.predict(coef, intercept, offsets, family, kind, threads)
        if not finite:
            mean = Moments(*self.view.moments(None, threads)).mean
            self._refuse_non_finite(np.flatnonzero(~np.isfinite(mean)))
            raise ValueError(
                "The scores overflow: X or the coefficients are too large, or not finite."
            )
        return out

    def narrowed(self, kept: Integers | None, shift: Floats | None) -> _core.DesignMatrix:
        """A view of the kept columns less `shift`, which only sparse data needs a copy for."""
        if kept is None and shift is None:
            return self.view
        if self.in_blocks:
            return (self.values if kept is None else self.values.with_columns(kept)).view(shift)
        values = self.values if kept is None else self.values[:, kept]
        if not self.sparse:
            return _core.dense(Design(values).values, shift)
        return Design(matrices.shifted_entries(values, shift)).view


def _smallest_entries(sparse: Any) -> Floats:
    """The least size of each column's non-zeros. To take one column of CSR is to read all."""
    entries, smallest = sparse.tocoo(), np.full(sparse.shape[1], np.inf)
    np.fmin.at(smallest, entries.col, np.where(entries.data == 0, np.inf, np.abs(entries.data)))
    return smallest


def typical_size(column: Array) -> float:
    """The median size of the entries that are not zero."""
    column = without_sas_zeros(column)
    return float(np.median(np.abs(column[column != 0]))) if column.any() else 0.0


def feature_names(labels: list[Any] | None) -> Array | None:
    """The value of `feature_names_in_`: the labels, if they are all text."""
    if labels is None or not all(isinstance(label, str) for label in labels):
        return None
    return np.array(labels, dtype=object)
