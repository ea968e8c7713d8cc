"""What the fitted estimators share: prediction, storage and export."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.conversion import column_labels, is_dask, is_from, is_sparse
from fastlogit._data.design import Design, Moments, feature_names
from fastlogit._data.frames import check_same_labels, take_named, without_columns
from fastlogit._data.labels import output_classes, row_offsets, row_weights, scored_labels
from fastlogit._data.table.readers import Reader, any_reader
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.translation import schema_of
from fastlogit._estimators import coefficients
from fastlogit._export.storage import Stored
from fastlogit._fit.settings import number
from fastlogit._threads import count_threads
from fastlogit._types import Array, Floats, Spreads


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


class LinearClassifier(Stored, ClassifierMixin, BaseEstimator):
    n_jobs: int | None = None
    classes_: Array
    coef_: Any = coefficients.Coefficients()
    intercept_: Any
    n_features_in_: int
    _one_vs_rest = False
    _needs_offset = False
    _named: Sequence[str] = ()  # the columns that held labels, weights or offsets
    _labels: list[Any] | None = None  # of a frame whose names are not all text
    _spreads: Spreads | None = None
    _schema: Schema | None = None  # unless X was a plain matrix of numbers
    _weight = np.nan  # of the training rows
    categorical_features: Any
    missing: str
    _added_in_format_2: ClassVar = {
        "categorical_features": None,
        "missing": "error",
        "min_frequency": None,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags

    def _publish(self, features: Columns, moments: Moments, **fitted: Any) -> None:
        """Sets all fitted attributes in one step, so that a failed fit changes none."""
        inputs = features.inputs
        if (names := feature_names(inputs.labels)) is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            fitted["feature_names_in_"] = names
        self.__dict__.update(
            fitted,
            n_features_in_=inputs.total,
            _schema=features.schema,
            _weight=moments.weight,
            _labels=inputs.labels if names is None else None,
            _spreads=(features.occupied, np.sqrt(moments.variance)),
        )

    def _fitted_labels(self) -> list[Any] | None:
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else self._labels

    def _features(self, count: int) -> Columns:
        """The columns that its coefficients belong to, given their number."""
        return (
            Columns(count, self._fitted_labels()) if self._schema is None else self._schema.features
        )

    def _described(self) -> Schema:
        return schema_of(self._features(self._dense_coef().shape[1]), self._weight)

    @property
    def coef_names_(self) -> Array:
        return np.array(self._described().names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        if self._schema is None:
            raise AttributeError("Only a model of a table has feature_importances_. Use coef_.")
        return coefficients.importances(self._schema, self._dense_coef())

    def coef_table(self) -> Any:
        """A pandas frame with a row for each coefficient, under its name.

        Its columns are `variable`, `level`, `rows`, `coefficient` and `odds_ratio`, and for several
        classes also `class`. `rows` counts the training rows that have the level, or for a number
        those that have a value, by their sample weights.
        """
        return coefficients.table(self._described(), self._dense_coef(), self.classes_)

    def _dense_coef(self) -> Floats:
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        coef = self.__dict__["coef_"]
        return (
            coef
            if type(coef) is np.ndarray
            else coef.toarray()
            if is_sparse(coef)
            else np.asarray(coef)
        )

    def _check_names(self, X: Any) -> None:
        given, fitted = column_labels(X), self._fitted_labels()
        if given != fitted:
            # scikit-learn's own warnings and errors, where it can read the names.
            mixed = given is not None and len({isinstance(label, str) for label in given}) > 1
            if not mixed and not is_from("pyarrow", X, "RecordBatch"):
                if feature_names(given) is None:
                    check_same_labels(given, fitted)
                validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
            check_same_labels(given, fitted)

    def _check_count(self, count: int, columns: int) -> None:
        if count != columns:
            raise ValueError(
                f"X has {count} features, but {type(self).__name__} is expecting {columns} "
                "features as input."
            )

    def _matching(self, X: Any) -> Any:
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            X = without_columns(X, self._named)
            self._check_names(X)
        return X

    def _matching_reader(self, X: Any) -> Reader:
        reader = any_reader(self._matching(X))
        self._check_count(reader.width, self.n_features_in_)
        return reader

    def _matching_design(self, X: Any, columns: int) -> Design:
        if self._schema is not None:
            return Design(self._schema.encode_new(self._matching_reader(X)))
        design = Design(self._matching(X))
        self._check_count(design.columns, columns)
        return design

    def _apply(self, method: str, kind: _core.Prediction, X: Any, offset: Any) -> Any:
        coef = self._dense_coef()
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset. Pass offset= for these rows too, as values "
                "or a column's name, or offset=0."
            )
        if type(X) is not np.ndarray and is_dask(X):
            from fastlogit._streams.dask import predict_lazily

            return predict_lazily(self, method, X, offset)
        if offset is not None:
            X, (offset,), _ = take_named(X, offset=offset)
        design = self._matching_design(X, coef.shape[1])
        intercept = self.intercept_
        if np.ndim(intercept) == 0:
            intercept = np.full(len(coef), intercept)
        threads = (
            count_threads(self.n_jobs)
            if design.rows * len(coef) * (design.columns + 16) > 1e5
            else 1
        )
        out = link(
            design,
            coef,
            intercept,
            None
            if offset is None
            else row_offsets(offset, design.rows, output_classes(self.classes_)),
            kind,
            self._one_vs_rest,
            threads,
        )
        if out.shape[1] == 1:
            out = out[:, 0]
        return out.astype(np.float32) if design.single and coef.dtype == np.float32 else out

    def decision_function(self, X: Any, *, offset: Any = None) -> Any:
        """The scores: shape (rows,) for two classes, else (rows, classes).

        `offset` is added to them. A model that was fitted with one needs it in every prediction.
        """
        return self._apply("decision_function", _core.Prediction.scores, X, offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Each class's probability, in the order of `classes_`."""
        return self._apply("predict_proba", _core.Prediction.probabilities, X, offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """The logarithm of each class's probability, finite at any score."""
        return self._apply("predict_log_proba", _core.Prediction.log_probabilities, X, offset)

    def predict(self, X: Any, threshold: float | None = None, *, offset: Any = None) -> Any:
        """The likeliest class of each row.

        With a `threshold`, for two classes: the second wherever its probability is above it.
        """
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
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after an L1 fit."""
        from scipy.sparse import csr_matrix

        self.coef_ = csr_matrix(self._dense_coef())
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self.coef_ = self._dense_coef()
        return self

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same predictions, for tools that check types.

        It is a `LogisticRegression`, or for one-vs-rest a `OneVsRestClassifier` of them. It carries
        the coefficients, not the settings that made them.
        """
        from sklearn.linear_model import LogisticRegression
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.preprocessing import LabelBinarizer

        coef = self._dense_coef()
        if self._needs_offset:
            raise ValueError(
                "scikit-learn has no offsets, so it cannot give this model's predictions."
            )
        if self._schema is not None:
            raise ValueError(
                "This model reads categories or missing values itself, which scikit-learn's "
                "LogisticRegression cannot."
            )
        shared = {
            name: getattr(self, name)
            for name in ("n_features_in_", "feature_names_in_")
            if hasattr(self, name)
        }

        def stock(rows: slice, classes: Array) -> Any:
            model = LogisticRegression()
            vars(model).update(
                shared, coef_=coef[rows].copy(), intercept_=self.intercept_[rows].copy()
            )
            model.classes_, model.n_iter_ = classes.copy(), np.array([np.max(self.n_iter_)])
            return model

        if not self._one_vs_rest or len(coef) == 1:
            return stock(slice(None), self.classes_)
        model = OneVsRestClassifier(LogisticRegression())
        vars(model).update(shared, classes_=self.classes_.copy())
        model.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(self.classes_)
        model.estimators_ = [stock(slice(row, row + 1), np.arange(2)) for row in range(len(coef))]
        return model
