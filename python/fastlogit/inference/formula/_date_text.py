"""Rule 3, for dates as text: a row must not be read by a format that another row has suggested.

Without a format, `pd.to_datetime` guesses one from the first text. So after "13/01/2020" it reads
"02/01/2020" as a day in January, and alone as one in February.
"""

from __future__ import annotations

import inspect
import re
import warnings
from typing import Any

import numpy as np

from fastlogit.inference.formula._table import pd

_SIGNATURE = inspect.signature(pd.to_datetime)
# pandas passes over these texts when it looks for the first.
_NO_DATE = {"", "NaT", "nat", "NAT", "nan", "NaN", "NAN", "now", "today"}
_MOST_TRIED = 1000  # distinct texts that the guessed format could not read


def _guessed_format(text: str, is_day_first: bool) -> str | None:
    with warnings.catch_warnings(action="ignore"):  # the refusal says the same
        guess: str | None = pd.tseries.api.guess_datetime_format(text, is_day_first)
    return guess


def _check_order(text: str, guess: str, is_day_first: bool) -> None:
    """Refuses a guess whose order of day and month would be another for an early day."""
    if "%d" not in guess or "%m" not in guess:
        return
    has_day_first = re.search("%d.*%m", guess) is not None
    if has_day_first != is_day_first or (is_day_first and guess.startswith("%Y")):
        raise ValueError(
            f"pd.to_datetime guesses the order of day and month from the first text, {text!r}, so "
            "it could swap them in other rows. Give it the format, as in format='%d/%m/%Y'."
        )


def _check_lost(texts: Any, guess: str) -> None:
    """Refuses dates that `errors="coerce"` has made gaps of, as alone they would be read."""
    texts = pd.Series(texts[:_MOST_TRIED], dtype=object)
    texts = texts[texts.map(lambda value: isinstance(value, str)).astype(bool)]
    alone = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True)
    if alone.notna().any():
        raise ValueError(
            f"pd.to_datetime guesses the format {guess!r} from the first text, and would lose the "
            f"date {texts[alone.notna()].iloc[0]!r}. Give it a format, such as format='ISO8601'."
        )


def to_datetime_or_refuse(*args: Any, **options: Any) -> Any:
    """`pd.to_datetime`, unless its guess of the format makes a row depend on the first one."""
    given = _SIGNATURE.bind(*args, **options).arguments
    values, is_day_first = given["arg"], bool(given.get("dayfirst"))
    guess = None
    if (
        given.get("format") is None
        and np.ndim(values) == 1
        and np.asarray(values).dtype.kind in "OU"
    ):
        present = (one for one in values if not (pd.isna(one) or one in _NO_DATE))
        first = next(present, None)
        if isinstance(first, str) and (guess := _guessed_format(str(first), is_day_first)):
            _check_order(str(first), guess, is_day_first)
    times = pd.to_datetime(*args, **options)
    if guess and (is_lost := np.asarray(pd.isna(times))).any():
        _check_lost(pd.unique(np.asarray(values, object)[is_lost]), guess)
    return times
