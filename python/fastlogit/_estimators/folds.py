"""How cross-validation divides the rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold, check_cv
from sklearn.utils import check_random_state

from fastlogit._data.labels import check_length
from fastlogit._data.levels import check_group_labels
from fastlogit._frames.reading import column_of, to_numpy
from fastlogit._frames.values import factorize
from fastlogit._types import Integers

_DEFAULT_FOLDS = 5


class DefaultFolds(BaseCrossValidator):
    """Five shuffled, stratified folds that keep each group whole, or fewer if the rows are few.

    Its `y` holds the classes' codes.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, random_state: Any, shuffle: bool = True) -> None:
        # A fixed seed makes two fits of the same rows agree.
        self.random_state = 0 if random_state is None else random_state
        self.shuffle = shuffle
        self._last_read: tuple[Any, Integers] | None = None

    def _codes(self, groups: Any, rows: int) -> Integers:
        """A fit counts its folds and then makes them, and reading the groups is the slow part."""
        if self._last_read is None or self._last_read[0] is not groups:
            self._last_read = groups, _group_codes(groups, rows)
        return self._last_read[1]

    def get_n_splits(self, X: Any, y: Integers, groups: Any = None) -> int:
        if groups is None:
            return int(np.bincount(y).max().clip(2, _DEFAULT_FOLDS))
        return min(int(self._codes(groups, len(y)).max()) + 1, _DEFAULT_FOLDS)

    def split(self, X: Any, y: Integers, groups: Any = None) -> Iterator[tuple[Integers, Integers]]:
        random, count = check_random_state(self.random_state), self.get_n_splits(X, y, groups)
        if groups is None:
            seed = random if self.shuffle else None
            return StratifiedKFold(count, shuffle=self.shuffle, random_state=seed).split(y, y)
        codes = self._codes(groups, len(y))
        fold_of_row = _deal_groups(codes, y, count, random)[codes]
        tested = (fold_of_row == fold for fold in range(count))
        return ((np.flatnonzero(~test), np.flatnonzero(test)) for test in tested)


def _group_codes(groups: Any, rows: int) -> Integers:
    """Each row's group, numbered by first appearance so that the labels' type does not matter."""
    # NumPy would make text of a NaN in a list of text.
    labels = np.array(groups, object) if isinstance(groups, list | tuple) else to_numpy(groups)
    if labels.shape[1:] not in ((), (1,)) or labels.ndim == 0:
        raise ValueError(
            "groups must hold one label for each row, or name one column of X, but its shape is "
            f"{labels.shape}."
        )
    check_length("groups", len(labels), rows)
    codes, values, *_ = column_of(labels.ravel(), "groups").coded()
    check_group_labels(values, "groups")
    if codes.min() < 0:
        raise ValueError("groups has missing labels. Drop those rows, or give them groups.")
    if codes.min() == codes.max():
        raise ValueError("groups has only one label, but cross-validation needs at least two.")
    return factorize(codes.tolist())[0]


def _deal_groups(groups: Integers, classes: Integers, folds: int, random: Any) -> Integers:
    """Each group's fold, given each row's group and class.

    Groups are sorted by the rarest class that they hold, then by their rows of it, then by chance,
    and are dealt out in turn. So the folds share a rare class as evenly as they can share its
    groups. StratifiedGroupKFold does much the same, but in a Python loop over groups and folds.
    """
    count = int(groups.max()) + 1
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    rarest = np.full(count, rarity.max())
    np.minimum.at(rarest, groups, rarity)
    rows_of_rarest = np.bincount(groups[rarity == rarest[groups]])
    order = np.lexsort((random.permutation(count), -rows_of_rarest, rarest))
    rounds, seats = np.divmod(np.argsort(order), folds)
    # Every other round runs backwards, or the first fold would get the largest group of each.
    return np.where(rounds % 2, folds - 1 - seats, seats)


def splitter_of(cv: Any, classes: Integers, has_groups: bool) -> Any:
    """The splitter that the parameter `cv` stands for."""
    splitter = check_cv(cv, classes, classifier=True)
    if has_groups and splitter is not cv:
        kind = (
            f"cv={cv} means stratified folds" if isinstance(cv, Integral) else "cv lists the folds"
        )
        raise ValueError(
            f"{kind}, which would ignore groups. Leave cv=None, or pass a splitter that uses them, "
            "such as GroupKFold."
        )
    return splitter


class RecordedFolds:
    """Folds that can be read again, since a splitter might shuffle anew."""

    def __init__(self, splits: Iterable[tuple[Any, Any]], rows: int) -> None:
        self.rows = rows
        self.folds: list[tuple[Integers | None, Integers]] = []
        for pair in splits:
            train, test = (row_numbers(part, rows) for part in pair)
            # Training rows are usually all the others, and then take no room.
            self.folds.append((None if np.array_equal(train, self._others(test)) else train, test))

    def _others(self, test: Integers) -> Integers:
        return np.delete(np.arange(self.rows), test)

    def __iter__(self) -> Iterator[tuple[Integers, Integers]]:
        return ((self._others(test) if own is None else own, test) for own, test in self.folds)


def row_numbers(rows: Any, count: int) -> Integers:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.size == 0:
        return np.zeros(0, np.intp)
    if (
        rows.dtype.kind not in "iu"
        or rows.ndim != 1
        or not -count <= rows.min() <= rows.max() < count
    ):
        raise ValueError(f"A fold in cv is not a list of row numbers below {count}.")
    return np.asarray(rows % count if rows.min() < 0 else rows, np.intp)
