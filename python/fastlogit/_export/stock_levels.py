"""A factor as scikit-learn's own steps: a table from values to slots, and a column for each slot.

The table is a TargetEncoder, the one step that gives several values the same number. A value that
Python refuses gets a number that the next step refuses too. The table matches only equal values.
In Python, text is folded before it is looked up. ONNX has no step that folds text as Python does,
so for its sake the table also lists the likely spellings of each level.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from fastlogit._data.spelling import GAP_SPELLINGS, GAP_SPELLINGS_IN_TEXT, Sort, folded
from fastlogit._data.table.factor import Factor
from fastlogit._exceptions import import_extra, listed
from fastlogit._export import stock_functions
from fastlogit._export.slot_table import REFUSED, SlotTable, is_encodable
from fastlogit._frames.precision import FLOAT32_INTEGER_LIMIT, FLOAT64_INTEGER_LIMIT
from fastlogit._frames.values import objects, plain
from fastlogit._types import Array

_CHAR_WIDTHS = (*range(2, 41), 45, 48, 50, 60, 64, 80, 100, 120, 128, 200, 250, 255, 256)
_MARGINS = ("", " ", "  ", "\t")
_MOST_PADDED_LEVELS = 1000  # Past this, their paddings would make the table slow to search.

Entry = tuple[Any, int]  # a value and its slot


def _spellings(level: str | bytes, width: int, with_all_paddings: bool) -> Iterator[str]:
    """The level in the usual letter cases, with spaces around it, and padded as in char(n)."""
    text = level if isinstance(level, str) else level.decode(errors="replace")
    bare = text.strip()
    yield from (text, text.ljust(width), unicodedata.normalize("NFD", text), folded(text))
    for cased in (bare, bare.lower(), bare.upper(), bare.capitalize(), bare.title()):
        yield from (cased, f"{cased} ", f" {cased}", f" {cased} ")
    if bare.lstrip("+-").isdigit():
        yield f"{bare}.0"
    if with_all_paddings:
        yield from map(bare.ljust, _CHAR_WIDTHS)
        yield from (left + bare + right for left in _MARGINS for right in (*_MARGINS, "\r", "\n"))


def _gaps() -> list[Any]:
    return [None, import_extra("pandas", "formula").NA, np.nan]


class LevelEncoder:
    """`slots` has the slot of each column that the steps give."""

    def __init__(self, factor: Factor, name: Any, refuses_unlisted: bool) -> None:
        self._answers, self._name = SlotTable(factor), name
        self.example = 0.0  # from which the steps are fitted
        self._guard: Any = None
        self._prepare: stock_functions.Function | None = None
        self._otherwise = self._answers.unseen
        if factor.is_converted:
            raise self._refusal(
                "holds intervals, dates or the like, which scikit-learn would not match with the "
                "model's levels"
            )
        is_text = {isinstance(level, str | bytes) for level in factor.levels.tolist()}
        if len(is_text) > 1:
            raise self._refusal("has both text and other levels, which scikit-learn cannot encode")
        if not self._answers.known:
            self._values, self._value_slots = self._no_levels()
        elif is_text == {False}:
            self._values, self._value_slots = self._numbers()
        else:
            self._values, self._value_slots = self._texts()
            # Where the levels are bands, an unlisted text may be a number that one of them holds.
            if refuses_unlisted or not self._answers.matcher.are_text:
                self._otherwise = REFUSED
        self.slots = list(range(len(factor.counts)))
        if self._answers.unseen == -1:
            self.slots.append(-1)

    def _refusal(self, complaint: str, remedy: str = "Make it text with astype(str)") -> ValueError:
        return ValueError(f"Column {self._name!r} {complaint}. {remedy}, and fit again.")

    def steps(self) -> Any:
        steps = [] if self._guard is None else [("as_numbers", self._guard)]
        categories = [np.arange(float(len(self.slots)))]
        table = TargetEncoder(target_type="continuous", smooth=1.0)
        return Pipeline(
            [*steps, ("slots", table), ("one_hot", OneHotEncoder(categories=categories))]
        )

    def fill(self, fitted: Any) -> None:
        """Puts the table into the fitted steps."""
        columns = {slot: float(at) for at, slot in enumerate(self.slots)} | {REFUSED: -1.0}
        table = fitted["slots"]
        table.categories_ = [self._values]
        table.encodings_ = [np.array([columns[slot] for slot in self._value_slots])]
        table.target_mean_ = columns[self._otherwise]
        if self._prepare is not None:
            vars(table).pop("feature_names_in_", None)  # The prepared column has no name.
            stock_functions.prepare_input(table.set_output(transform="default"), self._prepare)

    def _no_levels(self) -> tuple[Array, list[int]]:
        """Every level was pooled, so the column may be of any type, and only gaps stand apart."""
        answers, self._prepare = self._answers, stock_functions.only_gaps(GAP_SPELLINGS_IN_TEXT, 0)
        # skl2onnx can make a key of 0 for any type of input. It refuses None for an input of
        # numbers, and must, since ONNX Runtime would not match NaN.
        blanks = [*GAP_SPELLINGS_IN_TEXT, " ", "NaN"]  # ONNX cannot fold text
        gaps = [] if answers.gap == answers.unseen else [*_gaps(), *blanks]
        return objects([0, *gaps]), [answers.unseen, *(answers.gap for _ in gaps)]

    def _texts(self) -> tuple[Array, list[int]]:
        answers = self._answers
        gaps = _gaps()
        if answers.factor.has_missing and (twins := {*map(str, gaps)} & {*answers.texts}):
            raise self._refusal(
                f"has gaps, and the level {listed(sorted(twins))}, which is how ONNX spells a gap",
                "Rename the level",
            )
        others = self._other_types()
        kept = [*answers.texts, *(value for value, _ in others), *gaps]
        self._prepare = stock_functions.folding(kept, answers.padding, bool(answers.numbers))
        by_text = answers.slots_of([*self._listed_texts(), *(str(value) for value, _ in others)])

        # ONNX writes every value as text, so the number 1 and the level "1" become one key, as do
        # None and the level "None". Some runtimes take the first of equal keys and some the last,
        # so the entry that must count in ONNX stands at both ends.
        levels = set(answers.texts)
        for_onnx: list[Entry] = [(str(value), by_text[str(value)]) for value, _ in others]
        for_onnx += [
            (str(gap), by_text[str(gap)]) if str(gap) in levels else (gap, answers.gap)
            for gap in gaps
        ]
        not_text = [*others, *((gap, answers.gap) for gap in gaps)]
        texts = [(text, slot) for text, slot in by_text.items() if is_encodable(text)]
        entries = [*for_onnx, *not_text, *texts, *for_onnx]
        return objects(value for value, _ in entries), [slot for _, slot in entries]

    def _listed_texts(self) -> Iterator[str]:
        """What folding makes of each level and of a gap's text, and their likely spellings."""
        levels, padding = self._answers.texts, self._answers.padding
        for key in map(folded, [*levels, *GAP_SPELLINGS, *map(str, self._answers.numbers)]):
            yield key + padding
            if folded(f"{key}.0") == key:
                yield f"{key}.0{padding}"
        yield from GAP_SPELLINGS
        width = max(map(len, levels))
        for level in levels:
            yield from _spellings(level, width, len(levels) <= _MOST_PADDED_LEVELS)

    def _other_types(self) -> list[Entry]:
        """The bytes, numbers and dates that the levels are or spell, as objects may hold them."""
        answers = self._answers
        blobs = answers.slots_of(
            text if isinstance(text, bytes) else text.encode(errors="ignore")
            for text in answers.texts
        )
        times = [
            time
            for sort in (Sort.DATE, Sort.INSTANT, Sort.DURATION)
            for time in answers.by_meaning.get(sort, ())
        ]
        times += [time.date() for time in times if isinstance(time, datetime)]
        time_slots = answers.slots_of_array(plain(objects(times)), is_converted=True)
        numbers = answers.slots_of(answers.numbers) | self._rounded_numbers()
        return [*blobs.items(), *numbers.items(), *zip(times, time_slots, strict=True)]

    def _rounded_numbers(self) -> dict[float, int]:
        """The slots of what a column of floats makes of the numbers that the levels spell.

        The table cannot tell a float from an equal integer, so it refuses a whole number for which
        Python's answer depends on that.
        """
        answers = self._answers
        slots: dict[float, int] = {}
        with np.errstate(over="ignore"):
            doubles = np.array(answers.numbers, float)
            singles = doubles.astype(np.float32)
        exact = set(answers.numbers)
        singles = singles[[value not in exact for value in singles.tolist()]]
        for floats in (singles, singles.astype(str).astype(float), doubles):
            for value, slot in zip(floats.tolist(), answers.slots_of_array(floats), strict=True):
                if slots.setdefault(value, slot) != slot:
                    slots[value] = REFUSED
        integers = answers.slots_of(int(value) for value in slots if value.is_integer())
        return {
            value: slot if integers.get(value, slot) == slot else REFUSED
            for value, slot in slots.items()
        }

    def _numbers(self) -> tuple[Array, list[int]]:
        """A step before the table turns text into numbers, or raises an error."""
        answers, has_gaps = self._answers, self._answers.factor.has_missing
        known, largest = plain(objects(answers.numbers)), max(map(abs, answers.numbers))
        are_whole = known.dtype.kind != "f"
        if are_whole and not has_gaps:
            self._require_distinct(known, np.float64, "scikit-learn may read them")
            # Neither changes a number, as the example's mean is 0 and it has no spread. The first
            # lets gaps through, but in ONNX it rounds to float32.
            self._guard = (
                StandardScaler()
                if largest < FLOAT32_INTEGER_LIMIT
                else FunctionTransformer(validate=True, feature_names_out="one-to-one")
            )
            return np.sort(known), answers.slots_of_array(np.sort(known))
        if are_whole and largest >= FLOAT64_INTEGER_LIMIT:
            raise self._refusal("has gaps, and levels too large for a float")
        self._require_distinct(known, np.float32, "ONNX reads fractions, and codes with gaps")
        gap_filler = self._fill_gaps(known)
        with np.errstate(over="ignore"):
            short = known[:0] if are_whole else known.astype(np.float32)
        if not are_whole:
            self._match_roundings(known, short)
        forms = [known, short, short.astype(str).astype(float), [gap_filler]]
        values = np.unique(np.concatenate(forms, dtype=float))
        slots = np.where(values == gap_filler, answers.gap, answers.slots_of_array(values))
        # ONNX keys are float32, where an unseen 0.6 would hide the level 0.6000000000000001.
        is_needed = (slots != answers.unseen) | np.isin(values, [*known, *short, gap_filler])
        return values[is_needed], slots[is_needed].tolist()

    def _match_roundings(self, known: Array, short: Array) -> None:
        """The table sees doubles, and cannot tell which of them came as float32."""
        slots, widened = self._answers.slots_of_array, short.astype(float)
        own = np.array(slots(known))
        if (lost := known[own != slots(widened)]).size:
            raise self._refusal(
                f"has the levels {listed(lost.tolist())}, which are whole numbers in float32, as "
                "ONNX reads them",
                "Round the column",
            )
        # A level that may have been a float32 stands for every double that rounds to it.
        is_wide = (widened == known) & (own == slots(np.nextafter(widened, np.inf)))
        if is_wide.any():
            self._prepare = stock_functions.through_float32(widened[is_wide].tolist())

    def _fill_gaps(self, known: Array) -> float:
        """Adds a step that turns gaps into a number that is no level, and returns that number.

        ONNX has no NaN category. The number is a fraction that even float16 holds, which also
        makes skl2onnx refuse an input of integers, for which it would truncate the levels.
        """
        step = -float(np.finfo(np.float16).smallest_subnormal)
        gap_filler = next(one for one in count(step, step) if one not in known)
        self._guard, self.example = SimpleImputer(), gap_filler  # It learns the example's mean.
        return gap_filler

    def _require_distinct(self, known: Array, dtype: Any, reader: str) -> None:
        with np.errstate(over="ignore"):
            _, groups, sizes = np.unique(
                known.astype(dtype), return_inverse=True, return_counts=True
            )
        if (alike := known[sizes[groups] > 1]).size:
            raise self._refusal(
                f"has the levels {listed(alike.tolist())}, which are not all different in "
                f"{dtype.__name__}, as {reader}"
            )
