"""What the results of the ordinal, conditional and fixed-effects models share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit._data.design import Design
from fastlogit._frames.names import named_position
from fastlogit._frames.reading import frame_of
from fastlogit._threads import default_threads
from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._wald import quantile
from fastlogit.inference.data._labelled import labelled, row_index
from fastlogit.inference.data._new_rows import matched_rows, with_a_column
from fastlogit.inference.likelihood._nesting import NOT_SPANNED, matching_order, telling_scores
from fastlogit.inference.likelihood._profile import profile_intervals
from fastlogit.inference.models._results import Results
from fastlogit.inference.structured._estimate import maximise, spans
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._rows import StructuredRows, linear_scores

# Open directions have length 1 in standardised columns. A score that moves by less stays put.
LEAST_OPEN_MOVE = 1e-4
_BINARY = (
    "it judges independent rows of two outcomes, whose probabilities the coefficients alone give"
)
_REASONS = {
    "get_influence": "it needs each row's leverage, which only Logit has",
    "fit_statistics": _BINARY,
    "validate": _BINARY,
    "pred_table": "a row's probability depends on the others of its group. Use predict()",
}


class StructuredResults(Results):
    _is_plain = False

    if not TYPE_CHECKING:  # or any name would pass for an attribute

        def __getattr__(self, name: str) -> Any:
            if name not in _REASONS:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

            def refuse(*args: Any, **options: Any) -> Any:
                raise ValueError(f"{name} does not apply to this model: {_REASONS[name]}.")

            return refuse

    @property
    def _slopes(self) -> Floats:
        return self._params[0, ~self._constant]

    def _structured_rows(self) -> StructuredRows:
        data = self._rows()[0]
        assert isinstance(data, StructuredRows)
        return data

    def _matched_rows(self, exog: Any) -> tuple[Design, Any]:
        if not (count := len(self._slopes)):
            return Design(with_a_column(np.zeros((len(exog), 0)))), row_index(exog)
        return matched_rows(exog, self._labels[:count], self._is_labelled, None)

    def _linear(self, design: Design, offsets: Floats | None, known: Flags | None) -> Floats:
        scores = linear_scores(design, self._slopes, offsets, default_threads())
        return scores if known is None else np.where(known, scores, np.nan)

    def _alias_scores(self, design: Design) -> Floats:
        """Along each direction that the fit's rows did not see, before the nuisance parameters."""
        assert self._aliases is not None
        return np.asarray(design.values @ self._aliases[0][: len(self._slopes)])

    def _open_scores(self, design: Design) -> Floats:
        """The same, along each direction that separation leaves open."""
        return np.asarray(design.values @ self._undetermined[: len(self._slopes)])

    def _table_columns(self, exog: Any, names: list[Any], argument: str) -> Any:
        """The labels of new rows, from among their own columns."""
        known = all(isinstance(name, str) for name in names)
        if known and self._encoding is not None:
            table = self._new_table(exog)
            if all(name in table for name in names):
                return table.to_pandas(names)
        elif known and (frame := frame_of(exog)) and set(names) <= set(frame.labels or ()):
            return frame.select([named_position(frame.labels, argument, one) for one in names])
        columns = f", or give them the columns {', '.join(map(repr, names))}" * known
        raise ValueError(f"The new rows need their labels. Pass {argument}={columns}.")

    @property
    def fittedvalues(self) -> Any:
        """The linear scores of the rows that the fit used."""
        return labelled(self.predict(which="linear"), self._rows()[1])

    def _least_loss(self, fixed: Floats | None, start: Floats | None) -> float:
        data = self._structured_rows()
        if fixed is not None:
            data = data.holding(fixed[0])
        return StructuredFit(data, 1000, None if start is None else start[0]).loss

    def _loss_without(self, zeros: Flags) -> float:
        self._rows()
        model: Any = self.model
        return maximise(model.observations.without(zeros), 1000, None, 1e-8).fit.loss

    def _profile_limits(self, alpha: float) -> Floats:
        """Thresholds keep their Wald limits."""
        self._require_likelihood("method='wald'")
        limits, own = self._wald_table(alpha)[:, 4:], ~self._constant
        limits[own] = profile_intervals(
            self._rows()[0],
            self._slopes[None],
            self._factor[own],
            self._estimated[own],
            bool(self._undetermined.size),
            self._least_loss,
            quantile(alpha),
        )
        return limits

    def _nuisance_nests(self, restricted: Any, order: Any) -> list[Floats] | None:
        """Scores that stand for the smaller model's nuisance parameters, or None if they differ."""
        return []

    def _check_nests(self, restricted: Any) -> None:
        if self.model is None or restricted.model is None:
            return super()._check_nests(restricted)
        order, data = matching_order(self._rows(), restricted._rows()), self._structured_rows()
        own = self._nuisance_nests(restricted, order)
        vectors = telling_scores(data, restricted._rows()[0], order)
        if own is None or not all(spans(data, vector) for vector in vectors + own):
            raise ValueError(NOT_SPANNED)
