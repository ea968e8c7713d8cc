"""New rows matched with a fit's columns, and their predictions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from fastlogit import _core
from fastlogit._data.design import Design
from fastlogit._data.labels import row_offsets
from fastlogit._fit.settings import choice
from fastlogit._frames.libraries import dimensions
from fastlogit._frames.names import take_named
from fastlogit._threads import default_threads
from fastlogit._types import Flags, Floats
from fastlogit.inference.data._labelled import check_aligned, labelled, outcome_index
from fastlogit.inference.data._new_rows import matched_rows, with_a_column
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.effects._diagnostics import Prediction
from fastlogit.inference.effects._estimability import Estimability, Rows
from fastlogit.inference.effects._links import Link, Softmax
from fastlogit.inference.models._hypotheses import Hypotheses


class Predictions(Hypotheses):
    _needs_offset: bool
    _offset_column: str | None

    def _matched_rows(self, exog: Any) -> tuple[Design, Any]:
        place = self._names.index("const") if "const" in self._names else None
        constant = place if place is not None and self._constant[place] else None
        return matched_rows(exog, self._labels, self._is_labelled, constant)

    def _link(self) -> Link:
        return Softmax(self._params)

    def _estimability(self) -> Estimability:
        return Estimability(self._link(), self._aliases, self._undetermined, self._whitener)

    def _scored_blocks(
        self, design: Design, offsets: Floats | None
    ) -> Iterator[tuple[slice, Rows, Floats]]:
        """Blocks that are small enough for their moves along the open directions, with scores."""
        coef, count = self._link().coefficients(design.columns), self._without_errors.shape[1]
        spread = len(self._levels) * (1 + count // design.columns)
        for place, block in design.blocks(spread=spread):
            own = 0 if offsets is None else offsets[-len(coef) :, place]
            yield place, Rows(block), np.asarray(block @ coef.T).T + own

    def _estimable(self, design: Design, offsets: Floats | None) -> Flags:
        """The rows that need no dropped column, and that separation does not leave open."""
        judge, found = self._estimability(), np.ones(design.rows, bool)
        for place, rows, scores in self._scored_blocks(design, offsets):
            found[place] = ~(judge.needs_alias(rows) | judge.at_limit(rows, scores)[0])
        return found

    def _lack_errors(self, design: Design) -> Flags:
        """The rows that are at a limit, or that a robust covariance cannot measure."""
        found = np.zeros(design.rows, bool)
        if not (directions := self._without_errors).size:
            return found
        judge = Estimability(self._link(), None, directions)
        for place, rows, scores in self._scored_blocks(design, None):
            found[place] = judge.open_moves(rows, scores)[1].any(axis=(0, 2))
        return found

    def _new_rows(self, exog: Any, offset: Any) -> tuple[Design, Floats | None, Any, Any]:
        """X, its offsets, its index, and which rows have a prediction (None for all)."""
        outcomes, known = self._levels[-len(self._params) :], None
        if exog is None:
            data, index = self._rows(takes_new=True)
            check_aligned("offset", offset, index)
            own = None if data.offsets is None else data.offsets[-len(outcomes) :]
            offsets = own if offset is None else row_offsets(offset, data.rows, outcomes)
            return data.design, offsets, index, None

        if self._encoding is not None:
            from fastlogit.inference.formula._encoding import encode_new
            from fastlogit.inference.formula._source import per_row

            table = self._new_table(exog)
            X, known = encode_new(self._encoding, table)
            design, index = Design(with_a_column(X)), table.index
            if offset is None and self._offset_column in table:
                offset = self._offset_column
            if offset is not None and dimensions(offset) < 2:
                values = per_row("offset", offset, table)
                known &= ~np.isnan(values)
                offset = (
                    offset
                    if dimensions(offset) == 0 and not isinstance(offset, str)
                    else np.where(known, values, 0)
                )
        else:
            offset = take_named(exog, offset=offset)[1][0]
            design, index = self._matched_rows(exog)
        check_aligned("offset", offset, index)
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset. Pass offset= for the new rows too, or "
                "offset=0."
            )
        offsets = row_offsets(offset, design.rows, outcomes)
        if self._aliases is not None or self._undetermined.size:
            estimable = self._estimable(design, offsets)
            known = estimable if known is None else known & estimable
        return design, offsets, index, known

    def _new_table(self, exog: Any, named: Iterable[Any] = ()) -> Any:
        """A formula's new rows as its table, so that they are read once. Others stay as they are.

        `named` has the columns that the call's arguments name.
        """
        if exog is None or self._encoding is None:
            return exog
        from fastlogit.inference.formula._table import Table

        if isinstance(exog, Table):
            return exog
        return Table(exog, [*self._encoding.get("types", ()), *self._other_columns(), *named])

    def _other_columns(self) -> list[Any]:
        """Those that new rows need beside the columns of the terms."""
        return [self._offset_column]

    def _scores(self, design: Design, offsets: Floats | None, complete: Any) -> Floats:
        """Of every outcome, the reference's being zero."""
        own = design.predict(
            self._params,
            np.zeros(len(self._params)),
            offsets,
            _core.Prediction.scores,
            default_threads(),
        )
        if complete is not None:
            own[~complete] = np.nan
        return np.column_stack([np.zeros(design.rows), own])

    def predict(self, exog: Any = None, *, offset: Any = None, which: str = "mean") -> Any:
        """Probabilities for new rows, or for the training rows.

        Parameters
        ----------
        exog : array or data frame, default=None
            Columns as in X, or for a formula the raw data. There, a row with a missing value
            gives NaN. So does a row that needs a dropped column, such as one in an empty cell,
            and one that separation leaves undecided.
        offset : array, default=None
            Needed if the fit had one, unless a formula named its column.
        which : {"mean", "linear"}, default="mean"
            "linear" gives the log-odds against the reference.
        """
        linear = choice("which", which, ("mean", "linear")) == "linear"
        design, offsets, index, complete = self._new_rows(exog, offset)
        scores = self._scores(design, offsets, complete)
        values = scores if linear else softmax(scores, axis=1)
        index = None if exog is None else index
        return labelled(values if self._outcomes else values[:, 1], index, self._outcomes)

    def get_prediction(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean"
    ) -> Prediction:
        """As `predict`, with `predicted`, `se`, `conf_int(alpha)` and `summary_frame(alpha)`."""
        linear = choice("which", which, ("mean", "linear")) == "linear"
        design, offsets, index, complete = self._new_rows(exog, offset)
        scores = self._scores(design, offsets, complete)
        wanted = range(scores.shape[1]) if self._outcomes else [1]
        logits, errors = np.empty((2, design.rows, len(wanted)))
        for column, outcome in enumerate(wanted):
            others = np.where(np.arange(scores.shape[1]) == outcome, -np.inf, scores)
            logits[:, column] = scores[:, outcome] - (0 if linear else logsumexp(others, axis=1))
            slopes = np.eye(scores.shape[1])[outcome] - (not linear) * softmax(others, axis=1)
            for place, rows in row_products(design, self._factor):
                errors[place, column] = np.linalg.norm(
                    np.einsum("ik,ikr->ir", slopes[place, 1:], rows), axis=1
                )
        errors[np.isnan(logits)] = np.nan
        errors[self._lack_errors(design)] = np.nan
        if not self._outcomes:
            return Prediction(logits[:, 0], errors[:, 0], linear, index, self._t_df)
        nested = outcome_index(index, design.rows, self._outcomes)
        return Prediction(logits, errors, linear, nested, self._t_df)

    @property
    def fittedvalues(self) -> Any:
        """The training rows' log-odds against the reference."""
        scores = self.predict(which="linear")
        values = scores[:, 1:] if self._outcomes else scores
        return labelled(values, self._rows()[1])

    def _confusion(self, predicted: Any) -> Floats:
        data = self._rows()[0]
        actual = data.outcomes() * (1 if data.weights is None else data.weights[:, None])
        return actual.T @ (predicted[:, None] == np.arange(actual.shape[1]))
