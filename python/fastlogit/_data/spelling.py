"""What a text spells: a number, a band, a date or a duration, whatever its case and spaces."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple

NUMBER_PATTERN = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
_IS_NUMBER = re.compile(NUMBER_PATTERN, re.ASCII).fullmatch
_IS_INTEGER = re.compile(r"[-+]?\d{1,100}", re.ASCII).fullmatch
_IS_BAND = re.compile(rf"([(\[])({NUMBER_PATTERN}), ?({NUMBER_PATTERN})([)\]])", re.ASCII).fullmatch
_IS_DATE = re.compile(r"\d{4}-\d\d-\d\d([ t]\d\d:.*)?", re.ASCII).fullmatch
# Python writes "2 days, 3:00:00", and pandas "2 days 03:00:00" or "2 days".
_IS_DURATION = re.compile(
    r"(?=.)(?:(-?\d{1,8}) days?,? ?\+?)?(?:(\d\d?):(\d\d):(\d\d(?:\.\d+)?))?", re.ASCII
).fullmatch
_IS_DATE_BAND = re.compile(r"[(\[]\d{4}-\d\d-\d\d.*, .*[)\]]", re.ASCII).fullmatch
_IS_MEMBER = re.compile(r"[A-Za-z_]\w*\.[A-Za-z_]\w*").fullmatch
_BOOLEANS = {"false": False, "true": True}
# How files and astype(str) leave a gap. Among text levels, the last two may as well be words.
GAP_SPELLINGS_IN_TEXT = ("", "nan", "<na>")
GAP_SPELLINGS = (*GAP_SPELLINGS_IN_TEXT, "nat", "none")


class Sort(Enum):
    """The sort of thing that a value is. Values of different sorts are never one level."""

    NUMBER = auto()
    BAND = auto()
    DATE = auto()  # without a zone
    INSTANT = auto()  # a date with a zone
    DURATION = auto()
    TEXT = auto()


class Band(NamedTuple):
    """An interval of numbers, as `pd.cut` makes them."""

    lower: float
    upper: float
    has_lower: bool  # the edge itself belongs to the band
    has_upper: bool


def is_blank(value: Any) -> bool:
    """Whether it is text that stands for a gap, even among other text."""
    return isinstance(value, str | bytes) and folded(value) in GAP_SPELLINGS_IN_TEXT


def folded(text: str | bytes) -> str:
    """The text without its letter case, its surrounding spaces and the ".0" of a whole number.

    An accent counts the same whether it is part of its letter or follows it.
    """
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    text = text.strip().casefold()
    if not text.isascii():
        return unicodedata.normalize("NFC", text)
    return text[:-2] if text[-2:] == ".0" and _IS_INTEGER(text[:-2]) else text


def band(value: Any) -> Band | None:
    """The band that a text such as "(0, 30]" spells."""
    if not isinstance(value, str | bytes) or not (match := _IS_BAND(folded(value))):
        return None
    opening, lower, upper, closing = match.groups()
    return Band(float(lower), float(upper), opening == "[", closing == "]")


def hides_its_value(text: str) -> bool:
    """Whether an object's text may stand for a level that is spelt otherwise.

    That holds for a band of dates, whose text is in its own zone, and for an enum's "Job.FIXED".
    """
    return bool(_IS_DATE_BAND(text) or _IS_MEMBER(text))


def meaning(value: Any) -> tuple[Sort, Any]:
    """A plain value's sort, and a key that is equal for all the spellings of that value."""
    if not isinstance(value, str | bytes):
        return Sort.NUMBER, value
    text = folded(value)
    if _IS_NUMBER(text):
        return Sort.NUMBER, int(text) if _IS_INTEGER(text) else float(text)
    if text in _BOOLEANS:
        return Sort.NUMBER, _BOOLEANS[text]
    if (edges := band(text)) is not None:
        return Sort.BAND, edges
    if _IS_DATE(text):
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            return Sort.TEXT, text
        return Sort.DATE if moment.tzinfo is None else Sort.INSTANT, moment
    if match := _IS_DURATION(text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return Sort.DURATION, timedelta(days, seconds + 60 * (minutes + 60 * hours))
    return Sort.TEXT, text
