"""The levels of a factor, and the one way in which values are matched with them.

A value is the level that it equals. Failing that, it is the level from which it differs only in
type, letter case or surrounding spaces, and a number is the band that holds it. What remains is
unseen if it is of the levels' sort. Anything else is refused, as is a value that fits two levels.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from fastlogit._data.bands import are_rounded_edges, holding_bands, overlap, read_bands
from fastlogit._data.spelling import (
    GAP_SPELLINGS,
    GAP_SPELLINGS_IN_TEXT,
    Band,
    Sort,
    band,
    folded,
    hides_its_value,
    is_blank,
    meaning,
)
from fastlogit._exceptions import listed, warn
from fastlogit._frames.values import Coded, Dictionary, factorize, objects, plain
from fastlogit._types import Array, Flags, Integers

MOST_LEVELS = 1 << 24

# What `Levels.locate` gives in place of a position.
UNSEEN = -1
GAP = -2  # text such as "" or "nan" that is no level
AMBIGUOUS = -3  # it could be any of several levels
OTHER_SORT = -4  # such as a word among numbers
OUTSIDE = -5  # a number that no band holds
ON_AN_EDGE = -6  # a float32 that could be on either side of a band's edge
OTHER_BAND = -7  # a band that overlaps one of the levels


def is_numeric(values: Array) -> bool:
    return values.dtype.kind != "O"


def _is_text(value: Any) -> bool:
    return isinstance(value, str | bytes)


def _flag_objects(test: Callable[[Any], bool], values: Array) -> Flags:
    """Which values pass a test that no number does, so an array of numbers is not walked."""
    if is_numeric(values):
        return np.zeros(len(values), bool)
    return np.fromiter(map(test, values), bool, len(values))


def sorted_order(values: Array) -> Integers:
    """The positions that sort plain values, with numbers before text."""
    if is_numeric(values):
        return np.argsort(values)
    keys = values.tolist()
    if len(set(map(type, keys))) > 1:
        keys = [(1, repr(key)) if _is_text(key) else (0, key) for key in keys]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def concatenated(parts: Sequence[Array]) -> Array:
    """Plain values one after another, none of them rounded."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len({part.dtype for part in parts}) == 1:
        return np.concatenate(parts)
    return plain(np.concatenate(parts, dtype=object))


def _identities(values: Array, is_converted: bool) -> list[Any]:
    """Keys that are equal for equal values. The text of equal intervals may differ by a ".0"."""
    keys = values.tolist()
    return (
        [band(key) or key if str(key)[:1] in "([" else key for key in keys]
        if is_converted
        else keys
    )


def distinct(values: Array, is_converted: bool) -> tuple[Integers, Integers]:
    """A code for each value in the order of first appearance, and where each code first appears."""
    return factorize(_identities(values, is_converted))


def _positions_by(keys: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    """Each key's position, or AMBIGUOUS for a key that has several."""
    positions: dict[Any, int] = {}
    for key, position in keys:
        positions[key] = AMBIGUOUS if key in positions else position
    return positions


class _Numbers:
    """Finds numbers among others, in the precision of whichever side has less."""

    def __init__(self, numbers: Array) -> None:
        self._numbers = numbers
        self._sorted: dict[Any, tuple[Array, Integers]] = {}

    def _search(self, values: Array, dtype: Any) -> Integers:
        with np.errstate(over="ignore"):
            if dtype not in self._sorted:
                cast = self._numbers.astype(dtype)
                keys, firsts, counts = np.unique(cast, return_index=True, return_counts=True)
                self._sorted[dtype] = keys, np.where(counts > 1, AMBIGUOUS, firsts)
            keys, positions = self._sorted[dtype]
            cast = values.astype(dtype)
        nearest = np.minimum(keys.searchsorted(cast), len(keys) - 1)
        return np.where(keys[nearest] == cast, positions[nearest], UNSEEN)

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        return _positions_by(zip(self._numbers.tolist(), range(len(self._numbers)), strict=True))

    def locate(self, values: Array) -> Integers:
        numbers = self._numbers
        if not (len(numbers) and len(values)):
            return np.full(len(values), UNSEEN)
        floats = [one.dtype for one in (numbers, values) if one.dtype.kind == "f"]
        if not floats and is_numeric(values) and numbers.dtype.kind == values.dtype.kind:
            return self._search(values, np.result_type(numbers, values))
        if not floats or not (is_numeric(values) and is_numeric(numbers)):
            return np.array([self._by_value.get(value, UNSEEN) for value in values.tolist()])
        positions = self._search(values, precision := min(floats, key=lambda one: one.itemsize))
        if len(floats) == 2 and precision.itemsize > 4 and (unseen := positions == UNSEEN).any():
            positions[unseen] = self._through_float32(values[unseen])
        return positions

    def _through_float32(self, values: Array) -> Integers:
        """Either side may have been a float32, which changes the digits of 0.1 or the like."""
        positions = self._search(values, np.dtype(np.float32))
        pairs = np.array([values, self._numbers[positions.clip(0)]])
        with np.errstate(over="ignore"):
            was_float32 = (pairs.astype(np.float32) == pairs) & (pairs != pairs.round())
        return np.where(was_float32[0] | (was_float32[1] & (positions >= 0)), positions, UNSEEN)


class Levels:
    """Distinct plain values. If `is_converted`, they are the text of dates, bands or the like."""

    def __init__(self, values: Array, is_converted: bool = False) -> None:
        self.values, self.is_converted = values, is_converted

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _by_identity(self) -> dict[Any, int]:
        return dict(zip(_identities(self.values, self.is_converted), range(len(self)), strict=True))

    @cached_property
    def _by_folded_text(self) -> dict[str | None, int]:
        """Numbers that stand among text are in it too, under their own text."""
        levels = [] if is_numeric(self.values) else self.values.tolist()
        texts = (level if _is_text(level) else str(level) for level in levels)
        return _positions_by(zip(map(folded, texts), range(len(levels)), strict=True))

    @cached_property
    def _meanings(self) -> dict[Sort, list[tuple[Any, int]]]:
        """By sort, the key and the position of each level."""
        meanings = defaultdict(list)
        for position, (sort, key) in enumerate(map(meaning, self.values.tolist())):
            meanings[sort].append((key, position))
        return dict(meanings)

    @cached_property
    def _by_meaning(self) -> dict[Sort, dict[Any, int]]:
        return {sort: _positions_by(keys) for sort, keys in self._meanings.items()}

    @cached_property
    def _numbers(self) -> tuple[_Numbers, Integers]:
        """The levels that are numbers or spell one, and their positions."""
        if is_numeric(self.values):
            return _Numbers(self.values), np.arange(len(self))
        pairs = self._meanings.get(Sort.NUMBER, [])
        numbers = plain(objects(number for number, _ in pairs))
        return _Numbers(numbers), np.array([position for _, position in pairs], np.intp)

    @cached_property
    def bands(self) -> list[tuple[Band, int]]:
        """The levels in rising order, with their positions, if all are bands and none overlap."""
        return [] if is_numeric(self.values) else read_bands(self.values)

    @cached_property
    def are_text(self) -> bool:
        """Whether the fit had text, so that any other text is a level too, if an unseen one."""
        has_text = not is_numeric(self.values) and any(map(_is_text, self.values))
        return has_text and not self.is_converted and not self.bands

    def find(self, values: Array) -> Integers:
        """The position of the level that each value equals, or -1."""
        levels = self.values
        if is_numeric(levels) and values.dtype == levels.dtype:
            if np.array_equal(values, levels):
                return np.arange(len(levels))
            if levels.dtype.kind != "f":
                return self._numbers[0].locate(values)
        keys = _identities(values, self.is_converted)
        return np.fromiter(map(self._by_identity.get, keys, repeat(UNSEEN)), np.intp, len(values))

    def _locate_in_bands(self, numbers: Array) -> Integers:
        bands, positions = [edges for edges, _ in self.bands], [at for _, at in self.bands]
        located = np.array([*positions, OUTSIDE])[holding_bands(bands, numbers)]
        return np.where(are_rounded_edges(bands, numbers), ON_AN_EDGE, located)

    def _locate_numbers(self, values: Array) -> Integers:
        if self.bands:
            return self._locate_in_bands(values)
        numbers, positions = self._numbers
        if not len(positions):
            return np.full(len(values), OTHER_SORT)
        places = numbers.locate(values)
        return np.where(places < 0, places, positions[places.clip(0)])

    def is_other_text(self, text: str) -> bool:
        """Whether a text is plainly unseen. It is `locate`'s usual answer, without any array."""
        key = folded(text)
        return self.are_text and key not in self._by_folded_text and key not in GAP_SPELLINGS

    def _unseen_or_refused(self, value: Any, sort: Sort, key: Any, is_converted: bool) -> int:
        """The code for a value of the levels' sort that matches none of them."""
        if sort is Sort.BAND and self.bands:
            is_recut = any(overlap(key, known) for known, _ in self._meanings[Sort.BAND])
            return OTHER_BAND if is_recut else UNSEEN
        if is_converted and isinstance(value, str) and hides_its_value(value):
            is_enum_too = self.is_converted and value[0] not in "(["
            return UNSEEN if is_enum_too else OTHER_SORT
        return UNSEEN

    def _locate_objects(self, values: list[Any], is_converted: bool) -> Integers:
        """Locates values that equal no level, by their spelling and then by their meaning."""
        positions, numbers = [], {}
        are_both_text = self.are_text and not is_converted
        gap_spellings = GAP_SPELLINGS_IN_TEXT if are_both_text else GAP_SPELLINGS
        for at, value in enumerate(values):
            text = folded(value) if _is_text(value) else None
            position = self._by_folded_text.get(text, GAP if text in gap_spellings else UNSEEN)
            # Two texts are not compared by what they spell: the codes "01" and "1" may both exist.
            if position == UNSEEN and not (are_both_text and text is not None):
                sort, key = meaning(value)
                if sort is Sort.NUMBER:
                    numbers[at] = key
                elif sort in self._by_meaning:
                    position = self._by_meaning[sort].get(key, UNSEEN)
                    if position == UNSEEN:
                        position = self._unseen_or_refused(value, sort, key, is_converted)
                else:
                    position = OTHER_SORT
            positions.append(position)
        located = np.array(positions, np.intp)
        if numbers:
            located[list(numbers)] = self._locate_numbers(plain(objects(numbers.values())))
        return located

    def locate(self, values: Array, is_converted: bool = False) -> Integers:
        """The position of the level that each value stands for, or one of the codes above."""
        if not len(self):
            return np.where(_flag_objects(is_blank, values), GAP, UNSEEN)
        if is_numeric(values):
            if values.dtype == self.values.dtype and np.array_equal(values, self.values):
                return np.arange(len(values))
            return self._locate_numbers(values)
        positions = self.find(values)
        if (others := np.flatnonzero(positions < 0)).size:
            positions[others] = self._locate_objects(values[others].tolist(), is_converted)
        return positions

    def match(
        self, column: Coded, subject: str, is_lenient: bool = False, allows_twins: bool = False
    ) -> Integers:
        """For each of a column's values, its level's position, UNSEEN or GAP.

        Any other value that a row has is refused. `subject` names the column in the message.
        If `is_lenient`, text is never refused, nor is a value that could be several levels.
        If it `allows_twins`, only text that could be several levels is let through, as unseen.
        """
        positions = self.locate(column.values, column.is_converted)
        if allows_twins and self.are_text and not column.is_converted:
            is_text = _flag_objects(_is_text, column.values)
            positions = np.where(is_text & (positions == AMBIGUOUS), UNSEEN, positions)
        if is_lenient:
            is_text = _flag_objects(_is_text, column.values)
            is_open = (positions == AMBIGUOUS) | (is_text & (positions < GAP))
            positions = np.where(is_open, UNSEEN, positions)
        if positions.min(initial=0) >= GAP:
            return positions
        known, used = listed(self.values[:11].tolist()), column.used()
        complaints = {
            OTHER_SORT: f"but in the fit its levels were of another type: {known}",
            OUTSIDE: f"which lies in none of the fit's bands, or too near a rounded edge to tell: "
            f"{known}. For a gap, give None. Near an edge, cut the column at the fit's own "
            "edges, which retbins=True gives",
            ON_AN_EDGE: "which is a band's edge rounded to float32, and so could be on either side "
            "of it. Cut the column into bands as you did for the fit",
            OTHER_BAND: f"which overlaps the fit's bands: {known}. Cut the column at the fit's "
            "edges, or give the raw numbers",
            AMBIGUOUS: "which could be any of several levels that differ only in type, rounding, "
            "letter case or spaces. Give it exactly as the fit had it",
        }
        for code, complaint in complaints.items():
            if (faulty := used & (positions == code)).any():
                shown = listed(column.values[faulty].tolist())
                raise ValueError(f"{subject} has {shown}, {complaint}.")
        return np.where(positions < GAP, UNSEEN, positions)

    def respelt(self, column: Coded, subject: str) -> Coded:
        """More training values, with each that `match` finds replaced by its level.

        Text that could be several levels is one more, as it would be in a fit to all the rows.
        """
        positions = self.match(column, subject, allows_twins=True)
        values = column.values.astype(object)
        values[positions >= 0] = self.values[positions[positions >= 0]]
        values[positions == GAP] = None
        if len(self) and is_numeric(self.values):  # a new code that came as text is a number too
            values[positions == UNSEEN] = [meaning(one)[1] for one in values[positions == UNSEEN]]
        respelt = Coded.of(Dictionary(column.codes, values).without_repeats())
        is_converted = self.is_converted if len(self) else column.is_converted
        return respelt._replace(declared=column.declared, is_converted=is_converted)


def match_rows(
    column: Coded, levels: list[Any], subject: str, is_lenient: bool = False
) -> Integers:
    """Each row's position among levels that are a library's own objects, UNSEEN, or GAP."""
    known = Coded.of(Dictionary(np.arange(len(levels)), objects(levels)))
    positions = Levels(known.values, known.is_converted).match(column, subject, is_lenient)
    # Two levels may have one plain form, and then the first stands for both.
    firsts = np.append(np.unique(known.codes, return_index=True)[1], 0)
    positions = np.where(positions < 0, positions, firsts[positions.clip(0)])
    return np.append(positions, GAP)[column.codes]


def held_twice(values: Array) -> list[Any]:
    """The numbers that are also there as text, as a CSV read in pieces can leave them."""
    if is_numeric(values) or set(map(type, values)) <= {str, bytes}:
        return []
    spelt = {key for sort, key in map(meaning, filter(_is_text, values)) if sort is Sort.NUMBER}
    return [value for value in values if not _is_text(value) and value in spelt]


def check_group_labels(values: Array, subject: str) -> None:
    """Refuses a group that is held both as a number and as text, and warns of other twins."""
    if twice := held_twice(values):
        raise ValueError(f"{subject} has {listed(twice)} both as a number and as text.")
    warn_of_twins(values, subject)


def warn_of_twins(values: Array, subject: str) -> None:
    """Warns of levels that differ only in their spelling, which a fit keeps apart."""
    texts = list(filter(_is_text, values.tolist())) if values.dtype.kind in "OUS" else []
    keys = list(map(folded, texts))
    if len(set(keys)) == len(keys):
        return
    spellings = defaultdict(list)
    for key, text in zip(keys, texts, strict=True):
        spellings[key].append(text)
    twins = [sorted(group, key=repr) for group in spellings.values() if len(group) > 1]
    warn(
        f"{subject} has levels that differ only in type, letter case or surrounding spaces: "
        f"{listed(sorted(twins, key=repr), 5)}. They are fitted as different levels. If they mean "
        "the same, merge them first, as with str.strip().str.lower()."
    )
