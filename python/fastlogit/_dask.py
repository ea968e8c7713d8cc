"""Dask collections: each worker sums over its own partitions, and only the sums travel."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.delayed import delayed

from ._conversion import check_two_dimensions, is_dask
from ._labels import check_length
from ._stream import Chunk

T = TypeVar("T")
_FAN_IN = 8


def _row_blocks(X: Any) -> Any:
    """An array with whole rows in each block. A frame's partitions have them already."""
    if not isinstance(X, da.Array):
        return X
    check_two_dimensions(X.shape)
    return X if X.numblocks[1] == 1 else _with_known_sizes(X).rechunk({1: -1})


def _with_known_sizes(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _partitions(collection: Any) -> list[Any]:
    return list(
        np.ravel(np.array(collection.to_delayed(), dtype=object))
        if isinstance(collection, da.Array)
        else collection.to_delayed()
    )


def _lengths(X: Any) -> tuple[int, ...]:
    if isinstance(X, da.Array):
        return tuple(_with_known_sizes(X).chunks[0])
    return tuple(int(length) for length in X.map_partitions(len).compute())


def _aligned(values: Any, lengths: tuple[int, ...], name: str) -> list[Any]:
    """A value for each row of X, cut where X is."""
    if values is None or (not is_dask(values) and np.ndim(values) == 0):
        return [values] * len(lengths)
    if not is_dask(values):
        check_length(name, len(values), sum(lengths))
        return [delayed(piece) for piece in np.split(np.asarray(values), np.cumsum(lengths)[:-1])]
    if not isinstance(values, da.Array):
        values = values.map_partitions(np.asarray)
    array = _with_known_sizes(values)
    check_length(name, len(array), sum(lengths))
    return _partitions(array.rechunk((lengths, *array.shape[1:])))


def _measure(
    measure: Callable[[Chunk], T | None], X: Any, y: Any, weights: Any, offset: Any
) -> T | None:
    return measure((X, y, weights, offset))


def _merge(merge: Callable[[T, T], T], *found: T | None) -> T | None:
    present = [one for one in found if one is not None]
    return reduce(merge, present) if present else None


class DaskRows:
    threads = 1  # the scheduler already runs a task on each core

    def __init__(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> None:
        X = _row_blocks(X)
        lengths = _lengths(X)
        beside = {"y": y, "sample_weight": sample_weight, "offset": offset}
        columns = [_aligned(values, lengths, name) for name, values in beside.items()]
        self.chunks = list(zip(_partitions(X), *columns, strict=True))

    def reduce(self, measure: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T | None:
        shared = delayed(measure, traverse=False)
        level = [delayed(_measure)(shared, *chunk) for chunk in self.chunks]
        while len(level) > 1:
            level = [
                delayed(_merge)(merge, *level[at : at + _FAN_IN])
                for at in range(0, len(level), _FAN_IN)
            ]
        found: T | None = level[0].compute()
        return found


def _predict_block(model: Any, method: str, empty: Any, X: Any, offset: Any = None) -> Any:
    if not X.shape[0]:
        return empty
    return getattr(model, method)(X, offset=offset).astype(empty.dtype, copy=False)


def predict_lazily(model: Any, method: str, X: Any, offset: Any) -> Any:
    """A Dask array of the method's result on each block of rows."""
    X = _row_blocks(X)
    if X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
    snapshot = type(model)()
    vars(snapshot).update(
        vars(model), n_jobs=1, coef_=model.coef_.copy(), intercept_=np.copy(model.intercept_)
    )
    flat = method == "decision_function" and len(model.classes_) == 2
    empty = np.empty((0,) if flat else (0, len(model.classes_)))
    predict = delayed(partial(_predict_block, snapshot, method, empty), traverse=False)

    blocks = _partitions(X)
    lengths: tuple[Any, ...] = X.chunks[0] if isinstance(X, da.Array) else (np.nan,) * len(blocks)
    if offset is not None:
        lengths = _lengths(X)
    pieces = [
        da.from_delayed(predict(block, own), (length, *empty.shape[1:]), meta=empty)
        for block, own, length in zip(
            blocks, _aligned(offset, lengths, "offset"), lengths, strict=True
        )
    ]
    return da.concatenate(pieces)
