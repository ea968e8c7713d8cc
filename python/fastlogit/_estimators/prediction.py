"""A fitted estimator's predictions, and each column's share in them."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._data.design import Design
from fastlogit._data.labels import output_classes, row_weights, scored_labels
from fastlogit._estimators.fitted import Fitted
from fastlogit._estimators.metrics import readable
from fastlogit._fit.settings import number
from fastlogit._frames.libraries import is_dask, is_records
from fastlogit._frames.names import take_named
from fastlogit._frames.reading import frame_of, one_row
from fastlogit._frames.records import are_plain_numbers
from fastlogit._threads import count_threads
from fastlogit._types import Floats


def link(
    design: Design,
    coef: Floats,
    intercept: Floats,
    offsets: Floats | None,
    kind: _core.Prediction,
    one_vs_rest: bool,
    threads: int,
) -> Floats:
    """Scores, probabilities or their logarithms."""
    if not one_vs_rest or kind == _core.Prediction.scores or len(intercept) == 1:
        return design.predict(coef, intercept, offsets, kind, threads)
    # Each class's sigmoid is divided by their sum, in logarithms so that none underflows.
    logs = -np.logaddexp(
        0, -design.predict(coef, intercept, offsets, _core.Prediction.scores, threads)
    )
    logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return logs if kind == _core.Prediction.log_probabilities else np.exp(logs)


class Predictor(Fitted):
    def _one_row(self, kind: _core.Prediction, X: Any, coef: Floats) -> Floats | None:
        """None unless X is one ordinary row. The general way has the rest, and all the errors."""
        labels = self._fitted_labels()
        if labels is None or (values := one_row(X, labels)) is None:
            return None
        if self._schema is not None:
            if not (entries := self._schema.row_encoder.encode(values)) or not entries[0]:
                return None
            coef, values = coef.take(entries[0], axis=1), entries[1]
        elif not are_plain_numbers(values) or (coef.dtype == np.float32 and not is_records(X)):
            return None
        try:
            design = Design(np.array([values], float))
            return link(design, coef, self._intercepts(len(coef)), None, kind, self._one_vs_rest, 1)
        except (OverflowError, ValueError):
            return None

    def _linked(
        self,
        kind: _core.Prediction,
        design: Design,
        offsets: Floats | None,
        coef: Floats,
        intercept: Floats,
    ) -> Floats:
        is_large = design.rows * len(coef) * (design.columns + 16) > 1e5
        threads = count_threads(self.n_jobs) if is_large else 1
        out = link(design, coef, intercept, offsets, kind, self._one_vs_rest, threads)
        out = out[:, 0] if out.shape[1] == 1 else out
        return out.astype(np.float32) if design.single and coef.dtype == np.float32 else out

    def _apply(self, method: str, kind: _core.Prediction, X: Any, offset: Any) -> Any:
        coef = self._dense_coef()
        if type(X) is not np.ndarray:
            self._require_offset(offset)
            if offset is None and (out := self._one_row(kind, X, coef)) is not None:
                return out[:, 0] if out.shape[1] == 1 else out
            if is_dask(X):
                from fastlogit._streams.dask import predict_lazily

                return predict_lazily(self, method, X, offset)
        design, offsets = self._rows(X, offset, coef.shape[1])
        return self._linked(kind, design, offsets, coef, self._intercepts(len(coef)))

    def decision_function(self, X: Any, *, offset: Any = None) -> Any:
        """The scores: shape (rows,) for two classes, else (rows, classes).

        `offset` is added to them. A model that was fitted with one needs it in every prediction.
        """
        return self._snapshot()._apply("decision_function", _core.Prediction.scores, X, offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Each class's probability, in the order of `classes_`.

        In every prediction method, X may also be a dict for one row, or a list of dicts.
        """
        return self._snapshot()._apply("predict_proba", _core.Prediction.probabilities, X, offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """The logarithm of each class's probability, finite at any score."""
        return self._snapshot()._apply(
            "predict_log_proba", _core.Prediction.log_probabilities, X, offset
        )

    def predict(self, X: Any, threshold: float | None = None, *, offset: Any = None) -> Any:
        """The likeliest class of each row.

        With a `threshold`, for two classes: the second wherever its probability is above it.
        """
        return self._snapshot()._predict(X, threshold, offset)

    def _predict(self, X: Any, threshold: float | None, offset: Any) -> Any:
        binary = len(self._dense_coef()) == 1
        if threshold is not None:
            threshold = number("threshold", threshold, 0, 1)
            if not binary:
                raise ValueError(
                    f"threshold needs two classes, and this model has {len(self.classes_)}."
                )
            chosen = self.predict_proba(X, offset=offset)[:, 1] > threshold
        else:
            scores = self.decision_function(X, offset=offset)
            chosen = scores > 0 if binary else scores.argmax(axis=1)
        if isinstance(chosen, np.ndarray):
            return self.classes_.take(chosen)
        return chosen.map_blocks(self.classes_.take, meta=self.classes_[:0])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy on these rows."""
        from sklearn.metrics import accuracy_score

        if is_dask(X):
            from fastlogit._streams.dask import mean_score

            return mean_score(self, X, y, sample_weight, offset)
        X, (y, weights, offset), _ = take_named(X, y=y, sample_weight=sample_weight, offset=offset)
        predicted = self.predict(X, offset=offset)
        y, weights = scored_labels(y, len(predicted)), row_weights(weights, len(predicted))
        return float(accuracy_score(*readable(y, predicted), sample_weight=weights))

    def contributions(self, X: Any, *, offset: Any = None) -> Any:
        """A pandas frame of each column's share of the score, against the mean training row.

        Its last column, `baseline`, is the score of that row, so each row adds up to
        `decision_function`. An offset gets a column too. With more than two classes, each row of X
        has a row for each class.
        """
        return self._snapshot()._contributions(X, offset)

    def _contributions(self, X: Any, offset: Any) -> Any:
        from fastlogit._estimators import contributions

        coef = self._dense_coef()
        if (means := self._training_means(coef.shape[1])) is None:
            raise ValueError("This model holds no means of its training rows. Fit it again.")
        design, offsets = self._rows(X, offset, coef.shape[1])
        # This refuses the rows that have no score.
        self._linked(_core.Prediction.scores, design, offsets, coef, self._intercepts(len(coef)))
        frame = frame_of(X)
        labels, index = (None, None) if frame is None else (frame.labels, frame.index)
        names, owners = contributions.input_columns(self._described(), labels)
        rest = {} if offsets is None else {"offset": offsets.T}
        rest["baseline"] = self._intercepts(len(coef)) + (coef * means).sum(axis=1)
        found = contributions.shares(design, coef, means, owners)
        return contributions.table(found, names, rest, index, output_classes(self.classes_))
