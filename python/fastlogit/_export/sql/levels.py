"""A factor's part of the SQL: from a column's value to the result for its slot."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fastlogit._data.spelling import GAP_SPELLINGS, Band, Sort, folded, meaning
from fastlogit._export.slot_table import REFUSED, SlotTable
from fastlogit._export.sql.dialect import Dialect, case
from fastlogit._export.sql.folding import decomposed
from fastlogit._export.sql.steps import Steps
from fastlogit._export.sql.values import Value, microseconds
from fastlogit._frames.precision import FLOAT32_INTEGER_LIMIT, FLOAT64_INTEGER_LIMIT

_MOST_BRANCHES = 16  # of one CASE in a search among ranges
_MOST_SHORTCUTS = 100  # levels, past which the search takes longer than the general match
_MOST_EXACT_DIGITS = 16  # a longer numeral may be misread by its last bit


def _has_accents(text: str) -> bool:
    return not text.isascii() and any(map(unicodedata.combining, text))


def _search(number: str, ranges: list[tuple[str, str]]) -> str:
    """The result of the first range whose upper bound holds, from a tree of few comparisons."""
    if len(ranges) > _MOST_BRANCHES:
        size = math.ceil(len(ranges) / _MOST_BRANCHES)
        groups = [ranges[first : first + size] for first in range(0, len(ranges), size)]
        ranges = [(group[-1][0], _search(number, group)) for group in groups]
    return case(((f"{number} {bound}", result) for bound, result in ranges[:-1]), ranges[-1][1])


class LevelWriter:
    """Writes an expression that gives `result(slot)`, or NULL for a value that Python refuses."""

    def __init__(
        self, column: str, answers: SlotTable, sql: Dialect, result: Callable[[int], str]
    ) -> None:
        self._answers, self._sql, self._slot_result = answers, sql, result
        self._column, self._unseen = column, self._result(answers.unseen)
        self._has_blobs = any(isinstance(text, bytes) for text in answers.texts)
        self._are_text = answers.matcher.are_text
        # A number goes by its text too if it is among texts, or has too many digits to be parsed.
        numerals = [
            repr(number)
            for number in answers.numbers
            if self._are_text or (type(number) is float and len(repr(number)) > _MOST_EXACT_DIGITS)
        ]
        self._by_folded_text = answers.by_folded_text([*answers.texts, *GAP_SPELLINGS, *numerals])
        self._steps = Steps(sql)
        keys = self._by_folded_text.keys()
        parses_text = bool(answers.known) and not self._are_text
        self._value = Value(column, sql, self._steps, keys, self._has_blobs, parses_text)

    def _result(self, slot: int) -> str:
        return "NULL" if slot == REFUSED else self._slot_result(slot)

    def _lookup(
        self, subject: str, slots: Mapping[Any, int], spell: Callable[[Any], str], otherwise: str
    ) -> str:
        results = ((spell(key), self._result(slot)) for key, slot in slots.items())
        table = {key: result for key, result in results if result != otherwise}
        return self._sql.lookup(subject, table, otherwise)

    def expression(self, result_type: str) -> str:
        found = self._by_text(self._by_meaning() if self._answers.known else self._unseen)
        gap = f"CAST({self._result(self._answers.gap)} AS {result_type})"
        sql, general = self._sql, case([(self._value.is_a("gap"), gap)], found)
        written = self._steps.written_out(general, sql.most_growth)
        general = written or self._steps.expressions([general])[0]
        shortcuts = self._exact_shortcuts().items()
        branches = ((sql.text(text), self._result(slot)) for text, slot in shortcuts)
        # A rounded float may be spelt like a code, but never like a word.
        as_text = sql.as_text if self._answers.texts else sql.as_unrounded_text
        return case(branches, general, as_text(self._column))

    def _exact_shortcuts(self) -> dict[str, int]:
        """A small factor's words or codes, which mean the same in a column of any type.

        Most rows have one, and are then spared the general match, which is much slower.
        """
        answers = self._answers
        if not self._sql.has_subqueries or len(answers.known) > _MOST_SHORTCUTS:
            return {}
        if not answers.texts:
            codes = answers.slots_of(
                int(one)
                for one in answers.known
                if abs(one) < FLOAT32_INTEGER_LIMIT and one % 1 == 0
            )
            return {str(code): slot for code, slot in codes.items()}
        return answers.slots_of(
            text
            for text in answers.texts
            if isinstance(text, str)
            and self._sql.can_hold(text)
            and meaning(text)[0] is Sort.TEXT
            and folded(text) != "nan"
            and not self._has_blobs
        )

    def _by_text(self, otherwise: str) -> str:
        """Text is the level that it equals, or else the one that it folds to."""
        answers, sql, value = self._answers, self._sql, self._value
        by_folded = self._by_folded_text
        exact = answers.slots_of(answers.texts)
        blobs = {text: slot for text, slot in exact.items() if isinstance(text, bytes)}
        # Only twins need their exact spelling, and levels whose accents may be out of order.
        texts = {
            text: slot
            for text, slot in exact.items()
            if isinstance(text, str)
            and sql.can_hold(text)
            and (slot != by_folded[folded(text)] or _has_accents(decomposed(text)))
        }
        keys = {sql.folded_key(key): slot for key, slot in by_folded.items() if sql.can_hold(key)}
        if self._are_text:
            # An L1 penalty leaves most levels with the effect of an unseen one.
            keys = {key: slot for key, slot in keys.items() if self._result(slot) != self._unseen}
        found = self._lookup(sql.bytewise(value.folded), keys, sql.text, otherwise)
        found = self._lookup(sql.bytewise(value.text), texts, sql.text, found)
        return self._lookup(value.blob, blobs, sql.blob, found)

    def _by_meaning(self) -> str:
        branches = [branch for branch in self._sorts() if branch[1] != "NULL"]
        return case(branches, "NULL")

    def _sorts(self) -> Iterator[tuple[str, str]]:
        """A branch for each sort of value that is a level or unseen."""
        value, tables = self._value, self._answers.by_meaning
        if self._are_text:
            yield f"{value.folded} IS NOT NULL", self._unseen
        if self._answers.numbers or self._answers.matcher.bands:
            yield f"{value.number} IS NOT NULL", self._numbers()
        times = {Sort.DATE: "date", Sort.INSTANT: "instant", Sort.DURATION: "duration"}
        for sort, name in times.items():
            if sort in tables:
                time, slots = getattr(value, name), tables[sort]
                keyed = {microseconds(key): slot for key, slot in slots.items()}
                yield f"{time} IS NOT NULL", self._lookup(time, keyed, str, self._unseen)
        if self._are_text:
            return
        if Sort.BAND in tables:
            yield self._bands()
        if Sort.TEXT in tables:
            yield value.is_only_text(), self._unseen

    def _bands(self) -> tuple[str, str]:
        """For the text of a band, whose edges may be spelt otherwise than in the fit."""
        (lower, upper, brackets), spell = self._value.band, self._sql.exact_number
        branches = (
            (
                f"{lower} = {spell(band.lower)} AND {upper} = {spell(band.upper)} AND "
                f"{brackets} = '{'(['[band.has_lower]}{')]'[band.has_upper]}'",
                self._result(slot),
            )
            for band, slot in self._answers.by_meaning[Sort.BAND].items()
        )
        other = self._unseen
        if (overlapping := self._result(self._answers.overlapping_band)) != other:
            known = self._answers.by_meaning[Sort.BAND]
            other = case(((self._overlaps(band), overlapping) for band in known), other)
        return f"{lower} IS NOT NULL AND {upper} IS NOT NULL", case(branches, other)

    def _overlaps(self, band: Band) -> str:
        """Whether the value's band has a number in common with this one."""
        (lower, upper, brackets), sql = self._value.band, self._sql
        start, end = sql.exact_number(band.lower), sql.exact_number(band.upper)
        starts_before, ends_after = f"{lower} < {end}", f"{upper} > {start}"
        if band.has_upper:
            starts_before += f" OR {lower} = {end} AND {brackets} IN ('[)', '[]')"
        if band.has_lower:
            ends_after += f" OR {upper} = {start} AND {brackets} IN ('(]', '[]')"
        return f"({starts_before}) AND ({ends_after})"

    def _numbers(self) -> str:
        answers, sql, value = self._answers, self._sql, self._value
        found = self._doubles()
        if sql.has_float32:
            found = self._lookup(value.float32, self._float32_exceptions(), sql.exact_number, found)
        large = [
            one for one in answers.numbers if type(one) is int and abs(one) >= FLOAT64_INTEGER_LIMIT
        ]
        if large:
            is_large = f"ABS({value.number}) >= {FLOAT64_INTEGER_LIMIT}"
            is_large += f" AND {value.integer} IS NOT NULL"
            digits = {str(integer): slot for integer, slot in answers.slots_of(large).items()}
            exactly = self._lookup(value.integer, digits, sql.text, self._unseen)
            found = case([(is_large, exactly)], found)
        return found

    def _doubles(self) -> str:
        """The answer is a step function of a double: ranges, and single points within them."""
        answers, spell = self._answers, self._sql.exact_number
        points = answers.breakpoints
        slots = answers.slots_of_array(points)
        with np.errstate(over="ignore"):
            just_above = np.nextafter(points[:-1], np.inf)
        between = list(map(self._result, answers.slots_of_array(just_above)))
        single: dict[float, int] = {}
        ranges: list[tuple[str, str]] = []
        sides = zip(between[:1] + between, between + between[-1:], strict=True)
        for point, slot, (below, above) in zip(points.tolist(), slots, sides, strict=True):
            if (result := self._result(slot)) not in (below, above):
                single[point] = slot
            if below != above:
                ranges.append((f"{'<' if result == above else '<='} {spell(point)}", below))
        ranges.append(("", between[-1]))
        number = self._value.number
        return self._lookup(number, single, spell, _search(number, ranges))

    def _float32_exceptions(self) -> dict[float, int]:
        """The values of a float32 column whose answer is not that of the equal double."""
        answers = self._answers
        with np.errstate(over="ignore"):
            points = np.unique(answers.breakpoints.astype(np.float32))
        slots, widened = np.array(answers.slots_of_array(points)), points.astype(float)
        if self._sql.sends_float32_as_text:
            # Python's answer would depend on the driver.
            slots[slots != answers.slots_of_array(points.astype(str).astype(float))] = REFUSED
        differs = slots != answers.slots_of_array(widened)
        return dict(zip(widened[differs].tolist(), slots[differs].tolist(), strict=True))
