"""From a formula's factors to columns, with all that it takes to do so again in plain values."""

from __future__ import annotations

import copy
import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastlogit import _core
from fastlogit._data.blocks import BlockMatrix, LabelledBlocks
from fastlogit._data.levels import GAP, match_rows, warn_of_twins
from fastlogit._data.table.screening import are_numbers_as_text
from fastlogit._exceptions import for_each, listed
from fastlogit._frames.matrices import as_codes
from fastlogit._frames.reading import column_of
from fastlogit._frames.values import objects
from fastlogit._types import Flags
from fastlogit.inference.formula._blocks import first_row, model_blocks
from fastlogit.inference.formula._code_inputs import (
    check_finer_times,
    check_respelt_levels,
    check_times_for_text,
    texts_in_code,
)
from fastlogit.inference.formula._conform import Use, as_levels, describe_type, mixes_days_and_times
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor, Learnt, apply, for_formulaic
from fastlogit.inference.formula._inputs import Inputs, new_inputs
from fastlogit.inference.formula._migration import completed
from fastlogit.inference.formula._probe import check_new_fills
from fastlogit.inference.formula._references import (
    columns_of_declared,
    empty_references,
    references_in_use,
    with_used_reference,
)
from fastlogit.inference.formula._syntax import expressions_of
from fastlogit.inference.formula._table import Table, pd, settle
from fastlogit.inference.formula._transforms import formulaic

Encoding: TypeAlias = dict[str, Any]
Terms: TypeAlias = list[list[tuple[str, str]]]
# From here on, factors are worth keeping as codes.
_FEWEST_CODED_COLUMNS, _FEWEST_CODED_ENTRIES = 16, 1 << 20
_FEWEST_STACKED_ROWS = 1 << 16  # from which formulaic's copy of numbers into rows is slow
_CONSTANT = [("1", "literal")]


class TooManyColumns(ValueError):
    pass


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | pd.Index):
        return [_plain(item) for item in value]
    return np.array(value) if isinstance(value, np.ndarray | pd.Series) else value


def model_matrix(
    terms: Terms, values: Mapping[str, Any], rows: int, booleans: list[str]
) -> tuple[Any, Any]:
    """formulaic is handed each factor's values under its text, and only codes them."""
    types = formulaic.parser.types
    looked_up = [
        types.Term(
            [types.Factor(text, eval_method=how.replace("python", "lookup")) for text, how in term]
        )
        for term in terms
    ]
    spec = formulaic.ModelSpec(
        formulaic.SimpleFormula(looked_up, _ordering="none"), na_action="ignore", output="numpy"
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            matrix = spec.get_model_matrix(pd.DataFrame(index=range(rows)), context=values)
    except formulaic.errors.DataMismatchWarning as fault:
        extra = re.search("{.*}", str(fault))
        raise ValueError(f"The data has {extra and extra[0]}, which levels= leaves out.") from None
    except formulaic.errors.FormulaicError as fault:
        raise ValueError(f"The formula does not fit the data: {fault}") from fault
    except ValueError as fault:
        if "cannot be null" not in str(fault):
            raise
        suspects = listed([text for text in values if "levels" in text])
        raise ValueError(f"levels= has a missing value in {suspects}. Use dropna().") from None
    names = list(matrix.model_spec.column_names)
    for text in booleans:  # the column of True goes by the boolean's own name
        pattern = rf"(^|:)({re.escape(text)})\[(T\.)?True\](?=:|$)"
        names = [re.sub(pattern, r"\1\2", name) for name in names]
    return pd.DataFrame(np.asarray(matrix, float), columns=names, copy=False), matrix.model_spec


def _columns(
    terms: Terms, values: Mapping[str, Any], rows: int, encoding: Encoding
) -> tuple[Any, Any]:
    """A frame, or blocks if the factors would make that large; and formulaic's account of it."""
    first = int(encoding.get("absorbs_constant", False))
    categorical = {
        text for text, (kind, _) in encoding["encoders"].items() if kind == "categorical"
    }
    levels = {text: encoding["encoders"][text][1].get("categories") for text in categorical}
    widest = sum(
        math.prod(len(levels.get(text) or [0]) for text, _ in term)
        for term in terms
        if any(text in levels for text, _ in term)
    )
    is_coded = widest >= _FEWEST_CODED_COLUMNS and rows * widest >= _FEWEST_CODED_ENTRIES
    if is_coded or (not categorical and rows >= _FEWEST_STACKED_ROWS and terms[first:]):
        sample = {text: first_row(own) for text, own in values.items()}
        frame, spec = model_matrix(terms, sample, 1, encoding["booleans"])
        # Any others, such as hashed(), code themselves.
        if categorical == {factor.expr for factor in spec.factor_contrasts}:
            blocks = model_blocks(spec, values, rows, list(range(first, len(terms))))
            names = list(frame.columns[first:])
            if is_coded:
                return LabelledBlocks(blocks, names), spec
            return pd.DataFrame(blocks[0], columns=names, copy=False), spec
    frame, spec = model_matrix(terms, values, rows, encoding["booleans"])
    return frame.iloc[:, first:], spec


def _check_width(terms: Terms, widths: Mapping[str, int]) -> None:
    """Refuses too many columns before any is built. `widths` has each factor's fewest."""
    counts = [math.prod(widths.get(text, 1) for text, _ in term) for term in terms]
    if sum(counts) <= _core.largest_hessian:
        return
    widest = max(counts)
    name = ":".join(text for text, _ in terms[counts.index(widest)])
    cause = f"the formula has {sum(counts)}."
    if widest > _core.largest_hessian:
        cause = f"the term {name} has {widest}. Is it an id, or a number held as text?"
    raise TooManyColumns(
        f"Inference is limited to {_core.largest_hessian} coefficients, and {cause}"
    )


def _finite(values: Any, text: str) -> Any:
    if (infinite := np.isinf(values.to_numpy())).any():
        count = infinite.reshape(len(values), -1).any(axis=1).sum()
        raise ValueError(
            f"{text} is infinite in {count} rows. Change the term, or make those values missing."
        )
    return values


def _used_levels(column: Any) -> Any:
    """pandas sorts all the rows to find out whether any level is unused."""
    counts = _core.tally(as_codes(column.array.codes), len(column.cat.categories), None)
    return column if counts[1:].all() else column.cat.remove_unused_categories()


def _complete_values(factor: Factor, complete: Flags) -> Any:
    return (factor.values if complete.all() else factor.values[complete]).reset_index(drop=True)


def _training_values(expression: Expression, factor: Factor, complete: Flags, table: Table) -> Any:
    """A factor's values in the complete rows: floats, or a categorical of the levels in use."""
    text, column = expression.text, _complete_values(factor, complete)
    if factor.is_categorical:
        is_bare_text = expression.is_column and not isinstance(column.dtype, pd.CategoricalDtype)
        if mixes_days_and_times(column):  # A day and its midnight are one level.
            column = column.astype(object).map(pd.Timestamp)
        column = _used_levels(settle(column, text).astype("category"))
        levels = column.cat.categories
        if (
            is_bare_text
            and not table.is_categorical(expression.references[0].path[0])
            and isinstance(levels[0], str)
            and are_numbers_as_text(levels.to_numpy(), np.bincount(column.cat.codes), len(column))
        ):
            raise ValueError(
                f"Column {text!r} ({listed(levels[:3].tolist())}) holds numbers as text. Convert "
                f"it, as with pd.to_numeric. If it is a factor, write C({_in_code(text)})."
            )
        return column
    if column.ndim == 1 and column.dtype.kind == "b":
        return as_levels(column, [False, True], text)
    if column.ndim == 1 and column.dtype.kind in "mM":
        raise ValueError(
            f"{text} holds dates or durations. Make a number of it, as with "
            "I((day - day.min()).dt.days), or a factor, as with C(day.dt.month)."
        )
    return _finite(column.astype(float), text)


def _in_code(name: str) -> str:
    return name if name.isidentifier() or name.startswith(("`", "Q(")) else f"Q({name!r})"


def encode_training(
    terms: Terms,
    factors: Mapping[str, Factor],
    complete: Flags,
    inputs: Inputs,
    learnt: Mapping[str, Learnt],
    absorbs_constant: bool,
    table: Table,
    counted: Flags | None,
) -> tuple[Any, Encoding, Callable[[Flags], list[str]]]:
    """The columns of the complete rows, their encoding, and a test for empty references.

    If the model absorbs a constant, factors are coded as beside one, and it gets no column.
    `counted` flags the complete rows that the model uses, once that is known.
    """
    if absorbs_constant:
        terms = [_CONSTANT, *(term for term in terms if term != _CONSTANT)]
    expressions = expressions_of(terms)
    columns = for_each(
        factors, lambda text: _training_values(expressions[text], factors[text], complete, table)
    )
    for text, column in columns.items():
        if counted is not None and factors[text].is_categorical:
            columns[text] = with_used_reference(column, counted)
    values, booleans, widths = {}, [], {}
    encoders: dict[str, Any] = {}
    for text, factor in factors.items():
        column = columns[text]
        encoders[text] = ("numerical", {})
        if column.ndim == 2:
            widths[text] = column.shape[1]
        elif isinstance(column.dtype, pd.CategoricalDtype):
            encoders[text] = ("categorical", {"categories": column.cat.categories.tolist()})
            widths[text] = max(len(column.cat.categories) - 1, 1)
            if not factor.is_categorical:
                booleans.append(text)
        values[text] = for_formulaic(factor, column)
    _check_width(terms, widths)
    for text, (_, state) in encoders.items():
        warn_of_twins(objects(state.get("categories", ())), text)
    coding = {"encoders": encoders, "booleans": booleans, "absorbs_constant": absorbs_constant}
    X, spec = _columns(terms, values, int(complete.sum()), coding)
    references = {
        text: one for text, one in references_in_use(spec).items() if text not in booleans
    }
    for text in empty_references(references, columns, counted):
        raise ValueError(
            f"The reference of {text} is {references[text]!r}, which has no row that the model "
            "uses. Declare another, as with Treatment(...)."
        )
    widths_of_terms = [len(term.columns) for term in spec.structure]

    read = {
        inputs.key(reference)
        for text, expression in expressions.items()
        for reference in learnt[text].still_read(expression)
    }
    encoding = {
        "terms": terms,
        "learnt": {
            text: {**vars(one), "transforms": _plain(one.transforms)}
            for text, one in learnt.items()
        },
        "frozen": {key: frozen for key, frozen in inputs.frozen.items() if key in read},
        "types": {
            name: describe_type(column) if isinstance(column, pd.Series) else None
            for name, column in inputs.rows.items()
            if name in read
        },
        **texts_in_code(expressions, inputs, read),
        **coding,
        "columns": list(X.columns),
        "widths": [0, *widths_of_terms[1:]] if absorbs_constant else widths_of_terms,
        "narrow": {name: held for name, held in inputs.narrow.items() if name in read},
        "drops_first": columns_of_declared(spec, list(X.columns)),
    }
    return X, encoding, partial(empty_references, references, columns)


def predictors(encoding: Encoding, table: Table) -> list[Any]:
    """The table's columns that the terms read."""
    types = completed(encoding, table)["types"]
    return [label for label in table.features() if label in types]


def fitted_inputs(encoding: Encoding, table: Table) -> Inputs:
    """The new rows' columns, each in the type and with the levels that it had in the fit."""
    expressions, spelt = expressions_of(encoding["terms"]), encoding.get("spelt", ())
    levels = {
        name: (texts, Use.SPELT if name in spelt else Use.COMPARED)
        for name, texts in encoding.get("texts", {}).items()
    }
    for text, expression in expressions.items():
        categories = encoding["encoders"][text][1].get("categories")
        if categories is not None and expression.is_column_or_factor:
            name = next(one.path[0] for one in expression.references if not one.called)
            # A categorical column has all its declared levels in its type, and goes by those.
            if not isinstance(encoding["types"].get(name), tuple | list):
                levels[name] = categories, Use.FACTOR
    types, layouts = encoding["types"], encoding.get("time_layouts", {})
    blanks_are_gaps = encoding.get("blanks_are_gaps", ())
    inputs = new_inputs(table, types, encoding["frozen"], levels, layouts, blanks_are_gaps)
    inputs.comparers = encoding.get("comparers", {})
    if not all(expression.is_column for expression in expressions.values()):
        floats = [name for name in types if types[name] != "integer"]
        inputs.narrow = table.narrow_types(floats) | encoding.get("narrow", {})
    factors = {name for name, (_, use) in levels.items() if use is Use.FACTOR}
    factors |= {name for name, held in types.items() if isinstance(held, tuple | list)}
    for text, expression in expressions.items():
        if not expression.is_column:
            learnt = Learnt(**copy.deepcopy(encoding["learnt"][text]))
            check_finer_times(expression, inputs, learnt, types)
            check_times_for_text(expression, inputs, learnt, types)
            check_respelt_levels(expression, inputs, learnt, table, factors)
    return inputs


def new_factor(expression: Expression, inputs: Inputs, encoding: Encoding) -> Factor:
    """A factor on new rows. Blank text that its code makes is missing, unless it is a level."""
    learnt = Learnt(**copy.deepcopy(encoding["learnt"][expression.text]))
    factor = apply(expression, inputs, learnt)
    levels = encoding["encoders"][expression.text][1].get("categories")
    if levels is None or expression.is_column_or_factor or factor.values.dtype.kind != "O":
        return factor
    made = column_of(factor.values, expression.text).coded()
    positions = match_rows(made, levels, expression.text, is_lenient=True)
    return replace(factor, missing=factor.missing | (positions == GAP))


def coded_as_fitted(
    expression: Expression, factor: Factor, complete: Flags, encoding: Encoding, inputs: Inputs
) -> Any:
    own = _complete_values(factor, complete)
    kind, state = encoding["encoders"][expression.text]
    if (levels := state.get("categories")) is None and kind == "categorical":
        return for_formulaic(factor, own)  # such as hashed(), which has its own levels
    if levels is None and factor.is_categorical:
        raise ValueError(f"{expression.text} held numbers in the fit, and now has {own.iloc[0]!r}.")
    if levels is None:
        return for_formulaic(factor, _finite(own.astype(float), expression.text))
    columns = inputs.row_names(expression.references)
    name = columns.pop() if len(columns) == 1 else expression.text
    return for_formulaic(factor, as_levels(own, levels, name))


def encode_new(encoding: Encoding, table: Table) -> tuple[Any, Flags]:
    """The columns for new rows, and which rows are complete. The others hold any numbers."""
    has_frozen_summaries = "learnt" in encoding  # Those of release 0.1.0 come from the new rows.
    encoding, expressions = completed(encoding, table), expressions_of(encoding["terms"])
    for expression in expressions.values():
        if expression.has_lag:
            raise ValueError(
                f"{expression.text} reads other rows, so the model cannot predict new ones. "
                "Compute it as a column before the fit."
            )
    inputs = fitted_inputs(encoding, table)
    complete = np.ones(len(table), bool)
    factors = {
        text: new_factor(expression, inputs, encoding)
        for text, expression in expressions.items()
        if len(table)
    }
    for text, factor in factors.items():
        if has_frozen_summaries:
            evaluate = partial(new_factor, expressions[text], encoding=encoding)
            learnt = Learnt(**encoding["learnt"][text])
            check_new_fills(expressions[text], factor, inputs, learnt, evaluate)
        complete &= ~factor.missing
    if not complete.any():
        return np.zeros((len(table), len(encoding["columns"]))), complete
    values = for_each(
        factors,
        lambda text: coded_as_fitted(expressions[text], factors[text], complete, encoding, inputs),
    )
    found = _columns(encoding["terms"], values, int(complete.sum()), encoding)[0]
    if list(found.columns) != encoding["columns"]:
        raise ValueError("The new rows give other columns than the fit had.")
    X = found if isinstance(found, BlockMatrix) else found.to_numpy(float)
    return X if complete.all() else X[np.maximum(complete.cumsum() - 1, 0)], complete
