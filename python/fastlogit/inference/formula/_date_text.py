"""Rule 3, for dates as text: a row must not be read by a format that another row has suggested.

Without a format, `pd.to_datetime` guesses one from the first text. So after "13/01/2020" it reads
"02/01/2020" as a day in January, and alone as one in February. If it has no guess, as for a year of
two digits, it reads each text alone, and swaps day and month wherever only that gives a date.
"""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import Any

import numpy as np

from fastlogit.inference.formula._table import pd

_SIGNATURE = inspect.signature(pd.to_datetime)
# pandas passes over these texts when it looks for the first.
_NO_DATE = {"", "NaT", "nat", "NAT", "nan", "NaN", "NAN", "now", "today"}
_MOST_TRIED = 1000  # distinct texts that the guessed format could not read
_THREE_NUMBERS = re.compile(r"(?<![\d:])(\d{4}|\d\d?)[-/. ]+(\d\d?)[-/. ]+\d+(?![\d:])")


def _is_safe(guess: str, is_day_first: bool) -> bool:
    """Whether pandas would read every text of this layout by the same format."""
    if re.search("[ap]m", guess, re.IGNORECASE):  # It has taken "pm" for fixed text.
        return False
    if "%d" not in guess or "%m" not in guess:
        return True
    if is_day_first:  # That option would turn "2020-03-02" into February.
        return guess.index("%d") < guess.index("%m") and not guess.startswith("%Y")
    return guess.index("%m") < guess.index("%d")


def _has_other_order(text: str, is_day_first: bool) -> bool:
    """Whether a text shows that its day and month are not in the order that pandas tries first."""
    if not (numbers := _THREE_NUMBERS.search(text)):
        return False
    if len(numbers[1]) == 4:
        return is_day_first
    month, day = map(int, numbers.group(2, 1) if is_day_first else numbers.group(1, 2))
    return 1 <= day <= 12 < month <= 31


def _texts(values: Any) -> list[str]:
    return [value for value in pd.unique(values) if isinstance(value, str)]


def _lost_dates(values: Any) -> list[str]:
    """Of values that `errors="coerce"` has made gaps of, the texts that alone would be dates.

    Codes such as "-99" are among them.
    """
    texts = _texts(values)[:_MOST_TRIED]
    alone = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True)
    return [text for text, is_date in zip(texts, alone.notna(), strict=True) if is_date]


def _refusal(text: str) -> ValueError:
    return ValueError(
        f"pd.to_datetime has to guess the format of {str(text)!r}, and would misread or lose some "
        "dates. Give it their format, such as format='%d/%m/%Y' or format='%Y-%m-%d'."
    )


def _refuse_other_orders(values: Any, is_day_first: bool) -> None:
    for text in _texts(values):
        if _has_other_order(text, is_day_first):
            raise _refusal(text)


def _to_datetime(*args: Any, **options: Any) -> Any:
    """`pd.to_datetime`, unless its guess of the format would misread or lose some rows."""
    given = _SIGNATURE.bind(*args, **options).arguments
    column, is_day_first = given["arg"], bool(given.get("dayfirst"))
    if given.get("format") == "mixed":
        _refuse_swaps(column, given)
    has_no_format = given.get("format") is None and np.ndim(column) == 1
    if not has_no_format or getattr(getattr(column, "dtype", None), "kind", "O") not in "OU":
        return pd.to_datetime(*args, **options)
    values = np.asarray(column, object)
    first = next((one for one in values if not (pd.isna(one) or one in _NO_DATE)), None)
    is_text = isinstance(first, str)
    guess = pd.tseries.api.guess_datetime_format(str(first), is_day_first) if is_text else None
    if guess and not _is_safe(guess, is_day_first):
        raise _refusal(str(first))
    if not guess and not given.get("yearfirst"):
        _refuse_other_orders(values, is_day_first)
    times = pd.to_datetime(*args, **options)
    is_gap = np.asarray(pd.isna(times))
    if guess and is_gap.any() and (lost := _lost_dates(values[is_gap])):
        raise _refusal(lost[0])
    return times


def _is_date_type(dtype: Any) -> bool:
    is_type = isinstance(dtype, str | np.dtype | pd.api.extensions.ExtensionDtype)
    return is_type and bool(re.search(r"(?i)datetime64|M8|period\[|timestamp\[", str(dtype)))


def _refuse_swaps(column: Any, options: dict[str, Any]) -> None:
    """For code that reads each text as a date alone."""
    is_guessed = options.get("format") in (None, "mixed") and not options.get("yearfirst")
    if is_guessed and getattr(getattr(column, "dtype", None), "kind", "O") in "OU":
        _refuse_other_orders(np.ravel(np.asarray(column, object)), bool(options.get("dayfirst")))


def _one_by_one(method: Any, *args: Any, **options: Any) -> Any:
    """A column's `apply`, `astype` or their like."""
    how = args[0] if args else options.get("dtype", options.get("func"))
    if how is pd.to_datetime or how is pd.Timestamp or how is pd.Period or _is_date_type(how):
        _refuse_swaps(method.__self__, options)
    return method(*args, **options)


def _constructed(kind: Any, *args: Any, **options: Any) -> Any:
    """An index of dates, or a series in their type."""
    if kind is not pd.Series or _is_date_type(options.get("dtype")):
        _refuse_swaps(args[0] if args else options.get("data"), options)
    return kind(*args, **options)


def with_safe_dates(function: Any) -> Any:
    """The function itself, or if it may guess a format, one that refuses to guess wrongly."""
    if function is pd.to_datetime:
        return _to_datetime
    if function is pd.DatetimeIndex or function is pd.PeriodIndex or function is pd.Series:
        return partial(_constructed, function)
    owner = getattr(function, "__self__", None)
    is_text = isinstance(owner, pd.Series | pd.Index) and owner.dtype.kind == "O"
    if is_text and function.__name__ == "pipe":
        return lambda func, *args, **options: function(with_safe_dates(func), *args, **options)
    if is_text and function.__name__ in ("apply", "map", "transform", "astype"):
        return partial(_one_by_one, function)
    return function
