"""A matrix made of blocks of columns: dense, sparse, or a factor's codes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._frames import matrices
from fastlogit._types import Array, Floats, Integers


@dataclass(frozen=True, slots=True)
class OneHot:
    """A row with code c has a 1 in column `lookup[c + 1]`, or in none if that is -1."""

    codes: Array
    lookup: Array
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.width

    def columns_of_rows(self) -> Array:
        return np.roll(self.lookup, -1)[self.codes]

    def __getitem__(self, rows: Any) -> OneHot:
        return OneHot(self.codes[rows], self.lookup, self.width)

    def __matmul__(self, table: Floats) -> Floats:
        columns = self.columns_of_rows()
        product = table[columns]
        product[columns < 0] = 0
        return product

    def tocsr(self) -> Any:
        import scipy.sparse as sp

        columns = self.columns_of_rows()
        starts = np.append(0, np.cumsum(present := columns >= 0))
        return sp.csr_array((np.ones(starts[-1]), columns[present], starts), self.shape)


def _view(block: Any, shift: Floats | None) -> _core.DesignMatrix:
    if isinstance(block, OneHot):
        return _core.categorical(block.codes, block.lookup, block.width)
    if isinstance(block, np.ndarray):
        return _core.dense(matrices.dense_values(block)[0], shift)
    return matrices.sparse_values(matrices.shifted_entries(block, shift))[1]


def _some_columns(block: Any, chosen: Integers) -> Any:
    if len(chosen) == block.shape[1]:
        return block
    if not isinstance(block, OneHot):
        return block[:, chosen]
    places = np.full(block.width + 1, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    return OneHot(block.codes, places[block.lookup], len(chosen))


class BlockMatrix:
    """Arrays, CSR matrices and `OneHot`s side by side. It has what we use of a sparse matrix."""

    format, ndim = "blocks", 2

    def __init__(self, blocks: Sequence[Any], features: Columns | None = None) -> None:
        self.blocks = [block for block in blocks if block.shape[1]]
        self.starts = [0, *accumulate(block.shape[1] for block in self.blocks)]
        self.shape = blocks[0].shape[0], self.starts[-1]
        self.features = features or Columns(self.shape[1], None)

    def _placed(self) -> Iterator[tuple[slice, Any]]:
        return zip(map(slice, self.starts, self.starts[1:]), self.blocks, strict=True)

    @property
    def nnz(self) -> int:
        return sum(len(one.codes) if isinstance(one, OneHot) else one.size for one in self.blocks)

    def view(self, shift: Floats | None = None) -> _core.DesignMatrix:
        views = [
            _view(block, shift[own] if shift is not None and shift[own].any() else None)
            for own, block in self._placed()
        ]
        return _core.join_columns(views)

    def __getitem__(self, rows: Any) -> BlockMatrix:
        return BlockMatrix([block[rows] for block in self.blocks], self.features)

    def with_columns(self, chosen: Integers) -> BlockMatrix:
        """The positions must rise."""
        return BlockMatrix(
            [
                _some_columns(
                    block, chosen[(own.start <= chosen) & (chosen < own.stop)] - own.start
                )
                for own, block in self._placed()
            ]
        )

    def __matmul__(self, table: Floats) -> Floats:
        products = (np.asarray(block @ table[own], float) for own, block in self._placed())
        total = next(products)
        for product in products:
            total += product
        return total

    def __abs__(self) -> BlockMatrix:
        return BlockMatrix([one if isinstance(one, OneHot) else abs(one) for one in self.blocks])

    def tocsr(self) -> Any:
        import scipy.sparse as sp

        explicit = (one.tocsr() if isinstance(one, OneHot) else one for one in self.blocks)
        return sp.hstack([sp.csr_array(one) for one in explicit], "csr")

    def toarray(self) -> Floats:
        if len(self.blocks) == 1 and isinstance(self.blocks[0], np.ndarray):
            return self.blocks[0]
        return self.tocsr().toarray() if self.blocks else np.zeros(self.shape)

    @property
    def T(self) -> Any:
        return self.tocsr().T


class LabelledBlocks(BlockMatrix):
    """With a frame's `columns` and `index`."""

    def __init__(self, blocks: Sequence[Any], columns: list[Any], index: Any = None) -> None:
        super().__init__(blocks, Columns(len(columns), columns))
        self.columns, self.index = columns, index
