"""From a formula and a table to the rows of a model."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._exceptions import warn
from ..._labels import check_length
from ..._types import Flags, Floats
from .._labelled import row_index
from .._observations import check_frequencies
from . import _response
from ._encoding import Encoding, encode_training
from ._expression import Expression
from ._factors import Factor, Learnt, check_row_by_row, learn
from ._inputs import Inputs, training_inputs
from ._syntax import expressions_of, parse
from ._table import as_frame, column_of, pd, settle

_NOTABLE_LOSS = 0.2  # of the rows


@dataclass
class Rows:
    y: Any
    X: Any
    beside: dict[str, Floats]
    encoding: Encoding
    used: Flags  # of the table's rows
    incomplete: int


def per_row(name: str, given: Any, table: Any) -> Floats:
    """Weights, trials or offsets for each of the table's rows, with NaN where they are missing."""
    if isinstance(given, str):
        if given not in table.columns:
            raise ValueError(f"{name} names {given!r}, which is not a column of the data.")
        given = column_of(table, given)
    if np.ndim(given) == 0:
        return np.full(len(table), given, dtype=float)
    check_length(name, len(given), len(table))
    if (index := row_index(given)) is not None and not index.equals(table.index):
        raise ValueError(f"The indices of {name} and the data are not aligned.")
    if np.ndim(given) > 1:
        return np.asarray(given, dtype=float)
    column = settle(given if index is not None else pd.Series(np.asarray(given)), name)
    if column.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, and has {column.dropna().iloc[0]!r}.")
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def _chosen(subset: Any, table: Any) -> Flags:
    """A mask, or labels of the index."""
    if subset is None:
        return np.ones(len(table), bool)
    values = subset if isinstance(subset, pd.Series) else pd.Series(np.asarray(subset))
    if (values := settle(values, "subset")).dtype.kind == "b":
        return (
            per_row(
                "subset",
                values if row_index(subset) is not None else values.to_numpy(float, na_value=0),
                table,
            )
            == 1
        )
    if not (known := values.isin(table.index)).all() or not values.is_unique:
        fault = (
            "a label twice"
            if known.all()
            else f"{values[~known].iloc[0]!r}, which is not in the data's index"
        )
        raise ValueError(f"subset has {fault}.")
    return np.asarray(table.index.isin(values))


def _blame(
    expressions: Collection[Expression], factors: Mapping[str, Factor], inputs: Inputs
) -> dict[str, Flags]:
    """The rows that each column costs, or each term that makes missing values of its own."""
    blamed: dict[str, Flags] = {}
    for expression in expressions:
        missing, explained = factors[expression.text].missing, np.zeros(len(inputs.index), bool)
        for key in {inputs.key(reference) for reference in expression.references}:
            if key in inputs.rows:
                blamed[key] = blamed.get(key, False) | (own := missing & inputs.missing(key))
                explained |= own
        blamed[expression.text] = blamed.get(expression.text, False) | (missing & ~explained)
    return blamed


def _report_loss(complete: Flags, blamed: Mapping[str, Flags]) -> None:
    counts = sorted(((int(rows.sum()), name) for name, rows in blamed.items()), reverse=True)
    causes = ", ".join(f"{name!r} ({count})" for count, name in counts[:8] if count)
    if not complete.any():
        raise ValueError(
            f"No row is left once those with missing values are dropped. Missing: {causes}."
        )
    warn(
        f"{np.count_nonzero(~complete)} of {len(complete)} rows have missing values, and were "
        f"dropped. Missing: {causes}."
    )


class Source:
    """A formula, with the table and the names that it may read."""

    def __init__(
        self, formula: str, data: Any, subset: Any, beside: dict[str, Any], scope: Mapping[str, Any]
    ) -> None:
        self.formula, self.table = formula, as_frame(data).copy(deep=False)
        self.chosen = _chosen(subset, self.table)
        if not self.chosen.any():
            raise ValueError("The data has no rows, or subset leaves none.")
        self.beside = {name: given for name, given in beside.items() if given is not None}
        self.has_dot = parse(formula, list(self.table.columns), scope).has_dot
        self.scope = scope

    def column_behind(self, given: Any) -> str | None:
        """The column that an argument names, or is."""
        if isinstance(given, str):
            return given
        name = getattr(given, "name", None)
        if (
            not isinstance(name, str)
            or name not in self.table.columns
            or len(given) != len(self.table)
        ):
            return None
        return (
            name
            if pd.Series(np.asarray(given)).equals(pd.Series(np.asarray(self.table[name])))
            else None
        )

    def rows(self, groups: Collection[str] = ()) -> Rows:
        """`groups` are columns that a dot leaves out, as it does those of weights and offsets."""
        serving = {*groups, *map(self.column_behind, self.beside.values())}
        columns = [label for label in self.table.columns if label not in serving]
        parsed = parse(self.formula, columns, self.scope)
        right = expressions_of(parsed.terms)
        inputs = training_inputs([*parsed.left, *right.values()], self.table, self.scope)
        beside = {name: per_row(name, given, self.table) for name, given in self.beside.items()}
        if not self.chosen.all():
            inputs = inputs.take(np.flatnonzero(self.chosen))
            beside = {name: values[self.chosen] for name, values in beside.items()}
        if "freq_weights" in beside:
            inputs.frequencies = check_frequencies(
                np.nan_to_num(beside["freq_weights"], posinf=np.inf), len(inputs.index)
            )

        left, factors, learnt = _response.evaluate(parsed.left, inputs), {}, Learnt()
        for text, expression in right.items():
            factors[text], learnt = learn(expression, inputs, learnt)
            check_row_by_row(expression, factors[text], inputs, learnt)

        gaps: dict[str, Any] = {
            name: np.isnan(v).reshape(len(v), -1).any(axis=1) for name, v in beside.items()
        }
        missing = [factor.missing for factor in (*left.values(), *factors.values())]
        complete = ~np.any([*missing, *gaps.values()], axis=0)
        if complete.mean() < 1 - _NOTABLE_LOSS:
            blamed = _blame([*parsed.left, *right.values()], {**factors, **left}, inputs)
            names = {name: self.column_behind(given) or name for name, given in self.beside.items()}
            _report_loss(complete, {**blamed, **{names[name]: rows for name, rows in gaps.items()}})

        X, encoding = encode_training(parsed.terms, factors, complete, inputs, learnt)
        used = self.chosen.copy()
        used[used] = complete
        return Rows(
            _response.outcomes(left, complete),
            X.set_axis(inputs.index[complete]),
            {name: values[complete] for name, values in beside.items()},
            encoding,
            used,
            int(np.count_nonzero(~complete)),
        )
