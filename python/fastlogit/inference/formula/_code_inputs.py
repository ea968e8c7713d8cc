"""What a formula's code does with text and times, which decides how new rows reach it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit._data.spelling import GAP_SPELLINGS_IN_TEXT, folded, is_blank
from fastlogit._exceptions import listed
from fastlogit._frames.base import Kind
from fastlogit._frames.reading import column_of
from fastlogit.inference.formula._conform import ZONED, has_iso_months, time_layout
from fastlogit.inference.formula._expression import Expression, Reference
from fastlogit.inference.formula._factors import Factor, Learnt, apply, are_alike
from fastlogit.inference.formula._inputs import Inputs
from fastlogit.inference.formula._table import Table, pd

_PARSERS = {"to_datetime", "to_timedelta"}
_DAY_FIRST = re.compile(r"%Y-%d|dayfirst(?!\s*=\s*False)")
_MOST_TEXTS, _ROWS_PER_TEXT = 10_000, 5  # within which a column of text counts as having levels


def _is_parsed_day_first(name: str, expressions: Iterable[Expression], inputs: Inputs) -> bool:
    """If no day is past 12, only the code that parses a text can show that it is not ISO.

    The format may stand in the formula, or in a variable or a function that was frozen with it.
    """
    for expression in expressions:
        if any(one.path[0] == name for one in expression.references):
            frozen = [inputs.frozen.get(inputs.key(one) or "") for one in expression.references]
            if _DAY_FIRST.search(f"{expression.text} {frozen}"):
                return True
    return False


def texts_in_code(
    expressions: Mapping[str, Expression], inputs: Inputs, read: Collection[str | None]
) -> dict[str, Any]:
    """For each column of text that only code reads, the values that new rows are matched with.

    Those are the texts that the code compares it with, and the fit's own values. Of names and free
    text, only other spellings of the former are kept, as a result holds no rows. "spelt" lists
    the columns whose letters some term may read, so that new text must reach that term as it is.
    "comparers" has the other terms, as a stored result may lack the variables that show them.
    "time_layouts" says how to spell new times for the columns whose text spells times.
    "blanks_are_gaps" lists the columns that had gaps and no blank text, which is how another reader
    would give those gaps.
    """
    plain = (one for one in expressions.values() if one.is_column_or_factor)
    factors = inputs.row_names(reference for one in plain for reference in one.references)
    texts, spelt, comparers, layouts, with_gaps = {}, [], {}, {}, []
    for name, column in inputs.rows.items():
        is_text = isinstance(column, pd.Series) and column.dtype == object
        if not is_text or name not in read or name in factors:
            continue
        values = column.dropna().unique()
        if not all(isinstance(value, str) for value in values):
            continue
        if column.hasnans and not any(map(is_blank, values)):
            with_gaps.append(name)
        if (layout := time_layout(values)) == ZONED or (
            layout
            and has_iso_months(values)
            and not _is_parsed_day_first(name, expressions.values(), inputs)
        ):
            layouts[name] = layout
        uses = [inputs.compared_texts(one, name) for one in expressions.values()]
        literals = list(dict.fromkeys(text for use in uses for text in use or ()))
        if len(values) > min(_MOST_TEXTS, len(column) // _ROWS_PER_TEXT):
            if not literals:
                continue
            spellings = {*map(folded, literals), *GAP_SPELLINGS_IN_TEXT}
            values = [value for value in values if folded(value) in spellings]
        texts[name] = list(dict.fromkeys([*values, *literals]))
        if None in uses:
            spelt.append(name)
            pairs = zip(expressions, uses, strict=True)
            comparers[name] = [text for text, use in pairs if use]
    return {
        "texts": texts,
        "spelt": spelt,
        "comparers": comparers,
        "time_layouts": layouts,
        "blanks_are_gaps": with_gaps,
    }


def _apply_with(
    expression: Expression, inputs: Inputs, learnt: Learnt, columns: dict[str, Any]
) -> Factor:
    return apply(expression, replace(inputs, rows=inputs.rows | columns), learnt)


def check_finer_times(
    expression: Expression, inputs: Inputs, learnt: Learnt, types: Mapping[str, Any]
) -> None:
    """Refuses times finer than the fit's unit if the code counts units, as `astype` does.

    Such code gives other values for the same instants in the two units. In a second trial each
    column moves by another number of units, since zero is the same count in any unit.
    """
    read = {name: inputs.rows[name] for name in inputs.row_names(learnt.still_read(expression))}
    units = {
        name: types[name]["unit"]
        for name, column in sorted(read.items(), key=lambda item: str(item[0]))
        if isinstance(types[name], dict)
        and column.dtype.kind in "mM"
        and column.dt.unit != types[name]["unit"]
    }
    for move in (0, 1) if units else ():
        as_fitted = {
            name: read[name].dt.as_unit(unit) + pd.Timedelta(move * count, unit).as_unit(unit)
            for count, (name, unit) in enumerate(units.items(), 1)
        }
        as_given = {name: as_fitted[name].dt.as_unit(read[name].dt.unit) for name in units}
        trials = (_apply_with(expression, inputs, learnt, one) for one in (as_fitted, as_given))
        if not are_alike(*trials):
            name, unit = next(iter(units.items()))
            raise ValueError(
                f"Column {listed(list(units))} has fractions of the fit's unit, which "
                f"{expression.text} counts. Round the new rows first, as with "
                f"new[{name!r}].dt.floor({unit!r})."
            )


def _is_parsed(use: Reference, parser: str) -> bool:
    return len(use.path) == 1 and use.callees[-1:] == (parser,)


def check_times_for_text(
    expression: Expression, inputs: Inputs, learnt: Learnt, types: Mapping[str, Any]
) -> None:
    """Refuses times or numbers in place of the fit's text, if the code reads them otherwise.

    These are the times that could not be spelt as the fit's text was. Code that only parses it, as
    `pd.to_datetime(day).dt.month` does, takes them too. But it must not depend on their unit, which
    parsing picks, nor on the text's own zone.
    """
    times, references = {}, learnt.still_read(expression)
    for name in (one for one in inputs.row_names(references) if types[one] == "string"):
        column, uses = inputs.rows[name], [one for one in references if one.path[0] == name]
        is_time = column_of(column).kind is Kind.DATE
        is_parsed = any(_PARSERS.intersection(one.callees) for one in uses)
        if column.isna().all() or not (is_time or (is_parsed and column.dtype.kind in "iuf")):
            continue
        refusal = ValueError(
            f"Column {name!r} held text in the fit, and now has {column.dropna().iloc[0]!r}, which "
            f"{expression.text} would read otherwise. Convert it to text like the fit's."
        )
        is_duration = pd.api.types.infer_dtype(column).startswith("timedelta")
        parser = "to_timedelta" if is_duration else "to_datetime"
        if not is_time or not all(_is_parsed(one, parser) for one in uses):
            raise refusal
        in_utc = all("utc=True" in one.calls[-1] for one in uses)
        # Code that converts to UTC may have had text with a zone, in any layout.
        if in_utc and any(getattr(one, "tzinfo", None) is None for one in column.dropna().unique()):
            raise ValueError(
                f"Column {name!r} held text in the fit, which {expression.text} converts to UTC. "
                "Pass text like the fit's. Or give the times a zone: 'UTC', if that text had none."
            )
        try:
            column = pd.to_timedelta(column) if is_duration else pd.to_datetime(column, utc=in_utc)
        except (TypeError, ValueError):
            raise refusal from None
        if getattr(column.dtype, "tz", None) is not None and not in_utc:
            raise refusal
        times[name] = column.dt.as_unit("s")
    if times:
        finer = {name: column.dt.as_unit("ms") for name, column in times.items()}
        if not are_alike(*(_apply_with(expression, inputs, learnt, one) for one in (times, finer))):
            raise refusal


def check_respelt_levels(
    expression: Expression, inputs: Inputs, learnt: Learnt, table: Table, factors: Collection[str]
) -> None:
    """Refuses text that was matched with a level, if the code reads the letters that differ.

    "HELP" is the level "help" of a factor, and yet `word.str.isupper()` could mean either.
    """
    if expression.is_column_or_factor:
        return
    for name in inputs.row_names(learnt.still_read(expression)).intersection(factors):
        if inputs.compared_texts(expression, name) is not None:
            continue
        levels = inputs.rows[name].astype(object)
        given = table[name].set_axis(inputs.index).astype(object)
        differs = (levels.notna() & (given != levels)).to_numpy()
        rows = [at for at in np.flatnonzero(differs) if isinstance(given.iat[at], str)]
        if not rows or not isinstance(levels.iat[rows[0]], str):
            continue
        respelt = inputs.take(rows, pd.RangeIndex(len(rows)))
        spellings = given.iloc[rows].set_axis(respelt.index)
        try:
            as_level, as_given = (
                _apply_with(expression, respelt, learnt, {name: text})
                for text in (respelt.rows[name].astype(object), spellings)
            )
        except ValueError:
            # The code needs a categorical, as `cat.codes` does, and not its letters.
            continue
        if not are_alike(as_level, as_given):
            raise ValueError(
                f"Column {name!r} has {listed(spellings.unique().tolist())}, where the fit's "
                f"levels are spelt otherwise, and {expression.text} reads the letters. Give each "
                "as the fit had it."
            )
