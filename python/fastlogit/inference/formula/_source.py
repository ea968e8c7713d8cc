"""From a formula and a table to the rows of a model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit._data.blocks import LabelledBlocks
from fastlogit._data.labels import check_length
from fastlogit._exceptions import warn
from fastlogit._frames.base import Kind
from fastlogit._frames.libraries import dimensions
from fastlogit._frames.names import with_near_misses
from fastlogit._frames.reading import frame_of, library_column, to_numpy
from fastlogit._types import Flags, Floats
from fastlogit.inference.data._groups import column_names
from fastlogit.inference.data._labelled import row_index
from fastlogit.inference.data._observations import NOTABLE_LOSS, check_frequencies
from fastlogit.inference.formula import _response
from fastlogit.inference.formula._absorbed import split_absorbed
from fastlogit.inference.formula._encoding import Encoding, encode_training
from fastlogit.inference.formula._expression import Expression
from fastlogit.inference.formula._factors import Factor
from fastlogit.inference.formula._inputs import Inputs, training_inputs
from fastlogit.inference.formula._learning import learn_on
from fastlogit.inference.formula._probe import check_row_by_row
from fastlogit.inference.formula._syntax import Parsed, expressions_of, parse
from fastlogit.inference.formula._table import Table, as_series, pd, settle


@dataclass
class Rows:
    response: str
    y: Any
    X: Any
    beside: dict[str, Any]
    encoding: Encoding
    used: Flags  # of the table's rows
    incomplete: int
    empty_references: Callable[[Flags], list[str]]  # given which of these rows count


def _in_order(name: str, given: Any, index: Any) -> Any:
    """A series or frame is matched by its index, and anything else by position."""
    if (its_index := row_index(given)) is None:
        check_length(name, len(given), len(index))
    elif not its_index.equals(index):
        if not its_index.is_unique or not index.isin(its_index).all():
            raise ValueError(f"The indices of {name} and the data are not aligned.")
        return given.reindex(index)
    return given


def _resolved(name: str, given: Any, table: Table) -> Any:
    """The column that an argument names, or else the argument, as pandas or NumPy holds it."""
    if not isinstance(given, str):
        table.check_pairing(name, given)
        is_foreign = library_column(given) is not None or frame_of(given) is not None
        return to_numpy(given) if is_foreign and row_index(given) is None else given
    if given not in table:
        shown = with_near_misses([given], table.columns)
        raise ValueError(f"{name} names {shown}, which is not a column of the data.")
    return table[given]


def per_row(name: str, given: Any, table: Table) -> Floats:
    """Weights, trials or offsets for each of the table's rows, with NaN where they are missing."""
    given = _resolved(name, given, table)
    if dimensions(given) == 0:
        return np.full(len(table), given, dtype=float)
    if dimensions(given := _in_order(name, given, table.index)) > 1:
        return np.asarray(given, dtype=float)
    column = settle(as_series(given), name)
    if column.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, and has {column.dropna().iloc[0]!r}.")
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def weights_in(texts: list[str], table: Table) -> Floats | None:
    """The sum of these columns or terms in new rows, or None if those lack what it takes."""
    if all(text in table for text in texts):
        return np.asarray(sum(per_row(text, text, table) for text in texts)) if texts else None
    try:
        terms = [Expression(text, text not in table) for text in texts]
        counts = _response.evaluate(
            terms, training_inputs(terms, table, {}), np.ones(len(table), bool)
        )
    except (SyntaxError, ValueError):
        return None
    return np.asarray(sum(one.values.to_numpy(float, na_value=np.nan) for one in counts.values()))


def _group_labels(groups: Any, table: Table) -> Any:
    """A frame in the table's order, from labels or from the names of columns."""
    if names := column_names(groups):
        return pd.DataFrame(
            {name: _resolved("groups", name, table).array for name in names}, table.index
        )
    if dimensions(groups) == 0:
        raise ValueError("groups must name a column, or hold a label for each row.")
    table.check_pairing("groups", groups)
    if row_index(groups) is None and (frame := frame_of(groups)) is not None:
        frame = frame.as_labels("groups")
        labels = pd.DataFrame({at: frame.column(at).series() for at in range(frame.width)})
    elif row_index(groups) is None:
        labels = pd.DataFrame(as_series(groups) if dimensions(groups) == 1 else np.asarray(groups))
    else:
        labels = pd.DataFrame(_in_order("groups", groups, table.index))
    check_length("groups", len(labels), len(table))
    return labels.set_axis(table.index).add_prefix("groups ")


def _label_columns(groups: Any, absorbed: Mapping[str, list[str]], table: Table) -> Any:
    names = dict.fromkeys(name for own in absorbed.values() for name in own)
    if groups is None:
        return table.to_pandas(names)
    return _group_labels(groups, table)


def _same_values(a: Any, b: Any) -> bool:
    """Whatever their types."""
    a, b = to_numpy(a), to_numpy(b)
    present = ~pd.isna(a)
    return np.array_equal(present, ~pd.isna(b)) and np.array_equal(a[present], b[present])


def _chosen(subset: Any, table: Table) -> Flags:
    """A mask, or labels of the index."""
    if subset is None:
        return np.ones(len(table), bool)
    if isinstance(subset, str):
        raise ValueError("subset must be a mask or labels of the index, such as data.age > 18.")
    values = as_series(subset)
    if (values := settle(values, "subset")).dtype.kind == "b":
        mask = values if row_index(subset) is not None else values.to_numpy(float, na_value=0)
        return per_row("subset", mask, table) == 1
    if not (known := values.isin(table.index)).all() or not values.is_unique:
        fault = (
            "a label twice. A mask must hold True and False"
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
        for name in inputs.row_names(expression.references):
            blamed[name] = blamed.get(name, False) | (own := missing & inputs.missing(name))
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
    """A formula, with the table and all that it took from its caller when it was made."""

    def __init__(
        self, formula: str, data: Any, subset: Any, beside: dict[str, Any], scope: Mapping[str, Any]
    ) -> None:
        self.formula, self.table = formula, Table(data, is_training=True)
        self.chosen = _chosen(subset, self.table)
        if not self.chosen.any():
            raise ValueError("The data has no rows, or subset leaves none.")
        beside = {name: given for name, given in beside.items() if given is not None}
        self._right, self.absorbed = split_absorbed(formula, self.table)
        groups = beside.pop("groups", None)
        self.labels = _label_columns(groups, self.absorbed, self.table)
        self.group_columns: list[Any] = column_names(groups) or [getattr(groups, "name", None)]
        self.beside = {name: per_row(name, given, self.table) for name, given in beside.items()}
        self.named = {name: given for name, given in beside.items() if isinstance(given, str)}
        self._series_names = {name: getattr(given, "name", None) for name, given in beside.items()}
        self.functions = {name for name, value in scope.items() if callable(value)}
        self._parsed = parse(self._right, self.table.features(), self.functions)
        self.has_dot, self.serving = self._parsed.has_dot, set(self.named.values())
        if self.has_dot:
            self.serving |= {*self.labels.columns, *self.columns_behind(groups)}
            self.serving |= {name for one in beside.values() for name in self.columns_behind(one)}
        parsed = self._parse(self.serving)
        expressions = [*parsed.left, *expressions_of(parsed.terms).values()]
        self.inputs = training_inputs(expressions, self.table, scope)
        if "freq_weights" in self.beside:
            known = np.where(self.chosen, self.beside["freq_weights"], 0)
            self.inputs.frequencies = check_frequencies(
                np.nan_to_num(known, posinf=np.inf), len(self.table)
            )

    def _parse(self, serving: Collection[str]) -> Parsed:
        if not (self.has_dot and serving):  # only a dot depends on the columns
            return self._parsed
        columns = [label for label in self.table.features() if label not in serving]
        return parse(self._right, columns, self.functions)

    def columns_behind(self, given: Any, used: Flags | None = None) -> list[str]:
        """The column that an argument names, or those whose values it has in the rows it covers."""
        if isinstance(given, str):
            return [given]
        if dimensions(given) != 1:
            return []
        table, index = self.table, row_index(given)
        rows: Any = slice(None)
        if index is not None and index.is_unique and not index.equals(table.index):
            rows = table.index.isin(index)
            given = given.reindex(table.index[rows])
        elif used is not None and len(given) != len(table):
            rows = used
        columns = table.of_kinds(*set(Kind) - {Kind.LISTS, Kind.OTHER})
        same = [name for name, column in columns if _same_values(given, column.iloc[rows])]
        return [given.name] if getattr(given, "name", None) in same else same

    def groups(self, given: Any, used: Flags) -> Any:
        """The clusters of the rows that are used. They may be given for all the table's rows."""
        given = _resolved("groups", given, self.table)
        if row_index(given) is None:
            return np.asarray(given)[used] if len(given) == len(used) else given
        if given.index.equals(self.table.index):
            return given.iloc[used]
        return _in_order("groups", given, self.table.index[used])

    def _trials(self) -> list[str]:
        """The column that the two counts add up to, if they read one, or else their own code."""
        left, everyone = self._parsed.left, np.ones(len(self.table), bool)
        if not all(one.is_column for one in left):
            total: Any = sum(
                one.values for one in _response.evaluate(left, self.inputs, everyone).values()
            )
            for name in self.inputs.row_names(ref for one in left for ref in one.references):
                if _same_values(total.dropna(), self.inputs.rows[name][total.notna()]):
                    return [name]
        return [one.text for one in left]

    def weight_columns(self) -> list[list[str]]:
        """For each kind of weight, the columns or terms that add up to it, if it has a name."""
        found = [self._trials()] if len(self._parsed.left) == 2 else []
        for kind, values in self.beside.items():
            name: Any = self.named.get(kind, self._series_names[kind])
            is_column = isinstance(name, str) and name in self.table
            if kind != "offset":
                found.append([name] if is_column and _same_values(values, self.table[name]) else [])
        return found

    def survey_columns(self, given: dict[str, Any], used: Flags) -> tuple[dict[str, Any], Flags]:
        """For the whole sample, and which of its rows are used. Unused rows may be outside it."""
        columns, in_sample = {}, np.ones(len(used), bool)
        for name, one in given.items():
            if len(names := column_names(one)) > 1:
                columns[name] = to_numpy(_group_labels(names, self.table))
                in_sample &= used | ~pd.isna(columns[name]).any(axis=1)
            elif dimensions(one := _resolved(name, names[0] if names else one, self.table)):
                columns[name] = to_numpy(_in_order(name, one, self.table.index))
                in_sample &= used | ~pd.isna(columns[name]).reshape(len(used), -1).any(axis=1)
        return given | {name: own[in_sample] for name, own in columns.items()}, used[in_sample]

    def rows(
        self, groups: Collection[str], absorbs_constant: bool, counted: Flags | None = None
    ) -> Rows:
        """`groups` are columns that a dot leaves out, as it does those of weights and offsets.

        `counted` flags those of the complete rows that the model uses, once that is known.
        """
        parsed, inputs, chosen = self._parse({*self.serving, *groups}), self.inputs, self.chosen
        right = expressions_of(parsed.terms)
        left, factors, learnt = _response.evaluate(parsed.left, inputs, chosen), {}, {}
        for text, expression in right.items():
            factors[text], learnt[text] = learn_on(expression, inputs, chosen)
            check_row_by_row(expression, factors[text], inputs, learnt[text], chosen)
        beside = {name: values[chosen] for name, values in self.beside.items()}
        if not chosen.all():
            inputs = inputs.take(np.flatnonzero(chosen))

        gaps: dict[str, Any] = {
            name: np.isnan(v).reshape(len(v), -1).any(axis=1) for name, v in beside.items()
        }
        gaps |= {name: np.asarray(own.isna())[chosen] for name, own in self.labels.items()}
        missing = [factor.missing for factor in (*left.values(), *factors.values())]
        complete = ~np.any([*missing, *gaps.values()], axis=0)
        if complete.mean() < 1 - NOTABLE_LOSS and counted is None:
            blamed = _blame([*parsed.left, *right.values()], {**factors, **left}, inputs)
            blamed |= {self.named.get(name, name): rows for name, rows in gaps.items()}
            _report_loss(complete, blamed)

        X, encoding, empty_references = encode_training(
            parsed.terms, factors, complete, inputs, learnt, absorbs_constant, self.table, counted
        )
        used = self.chosen.copy()
        used[used] = complete
        index = inputs.index if complete.all() else inputs.index[complete]
        taken: dict[str, Any] = {name: values[complete] for name, values in beside.items()}
        labels = self.labels if used.all() else self.labels[used]
        if self.absorbed:
            taken["fixed_effects"] = {name: labels[own] for name, own in self.absorbed.items()}
        elif labels.shape[1]:
            taken["groups"] = labels
        return Rows(
            " + ".join(left),
            _response.outcomes(left, complete),
            LabelledBlocks(X.blocks, X.columns, index)
            if isinstance(X, LabelledBlocks)
            else X.set_axis(index),
            taken,
            encoding,
            used,
            int(np.count_nonzero(~complete)),
            empty_references,
        )
