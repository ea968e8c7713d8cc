"""Refuses text that is probably no factor. Taking it for one would give a poor model in silence."""

from __future__ import annotations

import re

from fastlogit._data.table.survey import Survey, Tally
from fastlogit._exceptions import listed

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d?[- ]?{_MONTH}[- ,]*(\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = re.compile(rf"({_DAY})([ t]\d\d?:\d\d.*)?")
_NUMBER = re.compile(r"[-+]?[$€£]? ?(\d[\d,]*\.?\d*|\.\d+)(e[-+]?\d+)? ?[%$€£]?")

_LOOKED_AT = 200  # values
_MOST = 0.8  # of those; the rest may be placeholders such as "n/a"
# Whole numbers that each have this many rows are codes, such as months or flight numbers.
_ROWS_PER_CODE = 50
_NEARLY_ALL, _FEWEST_ROWS = 0.9, 20


def _fault(tally: Tally) -> str | None:
    """What it seems to be, and what to do about it."""
    count = len(tally.values)
    sample = [str(one).strip().lower() for one in tally.values[:: count // _LOOKED_AT + 1]]
    numbers = [one for one in sample if _NUMBER.fullmatch(one)]
    if sum(bool(_DATE.fullmatch(one)) for one in sample) > _MOST * len(sample):
        return "dates as text. Parse them and make a number, such as the days since some date"
    are_codes = all(map(str.isdigit, numbers)) and tally.rows >= _ROWS_PER_CODE * count
    if len(numbers) > _MOST * len(sample) and not are_codes:
        return "numbers as text. Convert it, as with pd.to_numeric"
    if tally.rows >= _FEWEST_ROWS and count > _NEARLY_ALL * tally.rows:
        return f"{count} different values in {tally.rows} rows, like an id or free text. Drop it"
    return None


def refuse_doubtful_text(survey: Survey) -> None:
    for at, tally in survey.tallies.items():
        if tally.unlisted_text and (fault := _fault(tally)):
            raise ValueError(
                f"Column {survey.columns.name(at)!r} of X ({listed(tally.values[:3].tolist())}) "
                f"holds {fault}. If it is a factor, list it in categorical_features."
            )
