"""What a factor makes of the values that an export may meet.

An export cannot call Python, so it carries tables. They are made here, by proposing values and
asking the factor's matcher about each, so that no export has rules of its own.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit._data.levels import GAP, UNSEEN
from fastlogit._data.spelling import Sort, folded, meaning
from fastlogit._data.table.factor import Factor
from fastlogit._frames.values import objects, plain
from fastlogit._types import Array, Floats, Integers

REFUSED = -2  # beside the slots, of which -1 stands for an unseen level that has no effect


def is_encodable(text: str) -> bool:
    """Databases and ONNX hold text as UTF-8, which has no surrogates."""
    return not re.search("[\ud800-\udfff]", text)


class SlotTable:
    """Gives the slot that Python would use for a value, or REFUSED."""

    def __init__(self, factor: Factor) -> None:
        self.factor, self.matcher = factor, factor.matcher
        self.known: list[Any] = self.matcher.values.tolist()
        self.texts = [value for value in self.known if isinstance(value, str | bytes)]
        self.gap, self.unseen = self._slots_at(np.array([GAP, UNSEEN])).tolist()

    def _slots_at(self, positions: Integers) -> Integers:
        slots = self.factor.slots(positions)[1:]
        is_refused = (positions < GAP) | ((slots < 0) & self.factor.refuses_unseen)
        return np.where(is_refused, REFUSED, slots)

    def slots_of_array(self, values: Array, is_converted: bool = False) -> list[int]:
        """The slots of plain values. Numbers are matched in the precision of their array."""
        if not len(values):
            return []
        return self._slots_at(self.matcher.locate(values, is_converted)).tolist()

    def slots_of(self, values: Iterable[Any]) -> dict[Any, int]:
        """The slot of each distinct value. They must be all texts or all numbers."""
        distinct = list(dict.fromkeys(values))
        return dict(zip(distinct, self.slots_of_array(plain(objects(distinct))), strict=True))

    @cached_property
    def padding(self) -> str:
        """More spaces than any level ends in.

        A text that ends in them equals no level, and so is matched by its folded form.
        """
        texts = (text for text in self.texts if isinstance(text, str))
        return " " * (1 + max((len(text) - len(text.rstrip(" ")) for text in texts), default=0))

    def by_folded_text(self, texts: Iterable[str | bytes]) -> dict[str, int]:
        """The slot of a text that folds as one of these does, and does not equal a level."""
        slots = self.slots_of(folded(text) + self.padding for text in texts)
        return {text.removesuffix(self.padding): slot for text, slot in slots.items()}

    @cached_property
    def overlapping_band(self) -> int:
        """The slot of a band that overlaps a known one, and equals none."""
        texts = ("[-inf, inf]", "(-inf, inf)", "(-inf, inf]", "[-inf, inf)")
        others = [text for text in texts if meaning(text)[1] not in self.by_meaning[Sort.BAND]]
        return next(iter(self.slots_of(others).values()), REFUSED)

    @cached_property
    def by_meaning(self) -> dict[Sort, dict[Any, int]]:
        """For each sort among the levels, the slot of each thing that they spell.

        What several levels spell is refused, unless they share a slot.
        """
        tables: dict[Sort, dict[Any, int]] = defaultdict(dict)
        for value, slot in zip(self.known, self.slots_of_array(self.matcher.values), strict=True):
            sort, key = meaning(value)
            if tables[sort].setdefault(key, slot) != slot:
                tables[sort][key] = REFUSED
        return dict(tables)

    @cached_property
    def numbers(self) -> list[Any]:
        """The numbers that the levels are or spell, in the type in which they are matched."""
        if not self.texts:
            return self.known
        return plain(objects(self.by_meaning.get(Sort.NUMBER, ()))).tolist()

    @cached_property
    def breakpoints(self) -> Floats:
        """Rising doubles, between any two neighbours of which the answer does not change.

        Beside the levels and the edges of bands, they are each level in lower precisions, and the
        ends of the range that rounds to it there.
        """
        numbers = np.array(self.numbers, float)
        edges = [edge for band, _ in self.matcher.bands for edge in (band.lower, band.upper)]
        points = [np.array([-np.inf, np.inf, *edges]), numbers]
        with np.errstate(over="ignore"):
            for precision in (np.float32, np.float16):
                rounded = numbers.astype(precision)
                points.append(rounded.astype(float))
                for way in (precision(-np.inf), precision(np.inf)):
                    points.append((rounded.astype(float) + np.nextafter(rounded, way)) / 2)
        return np.unique(np.concatenate(points))
