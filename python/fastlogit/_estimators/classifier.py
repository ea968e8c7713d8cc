"""What the fitted estimators share: prediction, storage and export."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogit import _core
from fastlogit._data.columns import Columns
from fastlogit._data.conversion import column_labels, is_dask, is_from, is_sparse, require_in_memory
from fastlogit._data.design import Design, Moments, feature_names
from fastlogit._data.embeddings import spread_lists
from fastlogit._data.frames import check_same_labels, named_columns, take_named, without_columns
from fastlogit._data.labels import output_classes, row_offsets, row_weights, scored_labels
from fastlogit._data.records import Records, is_records
from fastlogit._data.table.one_row import are_numbers, row_values
from fastlogit._data.table.readers import Reader, any_reader
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.translation import schema_of
from fastlogit._estimators import coefficients
from fastlogit._export.linear_model import LinearModel
from fastlogit._export.storage import Stored
from fastlogit._fit.settings import choice, number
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
    _means: Floats | None = None  # of the columns that have spreads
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
            _means=moments.mean.copy(),
        )

    def _fitted_labels(self) -> list[Any] | None:
        names = self.__dict__.get("feature_names_in_")
        return self._labels if names is None else np.asarray(names).tolist()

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

    def _as_table(self, X: Any, **beside: Any) -> Any:
        """Dicts may hold the columns that these arguments name, too."""
        if not is_records(X):
            return X
        named = [one for name, given in beside.items() for one in named_columns(given, name)]
        return Records.read(X, self._fitted_labels(), list(dict.fromkeys([*self._named, *named])))

    def _matching(self, X: Any) -> Any:
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            require_in_memory(X, "X")
            X = spread_lists(without_columns(self._as_table(X), self._named))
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

    def _intercepts(self, outputs: int) -> Floats:
        intercept = self.intercept_
        is_array = type(intercept) is np.ndarray and intercept.ndim
        return intercept if is_array else np.zeros(outputs) + intercept

    def _require_offset(self, offset: Any) -> None:
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset. Pass offset= for these rows too, as values "
                "or a column's name, or offset=0."
            )

    def _rows(self, X: Any, offset: Any, columns: int) -> tuple[Design, Floats | None]:
        self._require_offset(offset)
        if offset is None:
            return self._matching_design(X, columns), None
        X, (offset,), _ = take_named(self._as_table(X, offset=offset), offset=offset)
        design = self._matching_design(X, columns)
        return design, row_offsets(offset, design.rows, output_classes(self.classes_))

    def _one_row(self, kind: _core.Prediction, X: Any, coef: Floats) -> Floats | None:
        """None unless X is one ordinary row. The general way has the rest, and all the errors."""
        labels = self._fitted_labels()
        if labels is None or (values := row_values(X, labels, self._named)) is None:
            return None
        if self._schema is not None:
            if not (entries := self._schema.row_encoder.encode(values)) or not entries[0]:
                return None
            coef, values = coef.take(entries[0], axis=1), entries[1]
        elif not are_numbers(values) or (coef.dtype == np.float32 and not is_records(X)):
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
        return self._apply("decision_function", _core.Prediction.scores, X, offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """Each class's probability, in the order of `classes_`.

        In every prediction method, X may also be a dict for one row, or a list of dicts.
        """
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
        beside = {"y": y, "sample_weight": sample_weight, "offset": offset}
        X, (y, weights, offset), _ = take_named(self._as_table(X, **beside), **beside)
        predicted = self.predict(X, offset=offset)
        y, weights = scored_labels(y, len(predicted)), row_weights(weights, len(predicted))
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def _training_means(self, columns: int) -> Floats | None:
        if self._means is None or self._spreads is None:
            return None
        return Columns(columns, None, self._spreads[0]).widen(self._means)

    def contributions(self, X: Any, *, offset: Any = None) -> Any:
        """A pandas frame of each column's share of the score, against the mean training row.

        Its last column, `baseline`, is the score of that row, so each row adds up to
        `decision_function`. An offset gets a column too. With more than two classes, each row of X
        has a row for each class.
        """
        from fastlogit._estimators import contributions

        coef = self._dense_coef()
        if (means := self._training_means(coef.shape[1])) is None:
            raise ValueError("This model holds no means of its training rows. Fit it again.")
        design, offsets = self._rows(X, offset, coef.shape[1])
        # This refuses the rows that have no score.
        self._linked(_core.Prediction.scores, design, offsets, coef, self._intercepts(len(coef)))
        names, owners = contributions.input_columns(self._described(), X)
        rest = {} if offsets is None else {"offset": offsets.T}
        rest["baseline"] = self._intercepts(len(coef)) + (coef * means).sum(axis=1)
        index = X.index if is_from("pandas", X, "DataFrame") else None
        found = contributions.shares(design, coef, means, owners)
        return contributions.table(found, names, rest, index, output_classes(self.classes_))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after an L1 fit."""
        from scipy.sparse import csr_matrix

        self.coef_ = csr_matrix(self._dense_coef())
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self.coef_ = self._dense_coef()
        return self

    def save(self, path: Any) -> None:
        """Write the fitted model to a JSON file, in one step. `fastlogit.load` reads it."""
        from fastlogit._export.json_file import write

        self._dense_coef()
        if type(self).__module__ != "fastlogit":
            raise ValueError(
                f"A JSON file holds no code, so it cannot restore a {type(self).__name__}."
            )
        state = self.__getstate__()
        state.pop("_metadata_request", None)  # it concerns only the estimators around this one
        write(path, type(self).__name__, state, list(self.get_params(deep=False)))

    def _exported(self) -> LinearModel:
        coef = self._dense_coef()
        intercept = np.asarray(self._intercepts(len(coef)))
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The coefficients are not all finite.")
        return LinearModel(self._described(), coef, intercept, self.classes_, self._one_vs_rest)

    def to_sql(self, dialect: str = "postgresql", *, offset: Any = None) -> Any:
        """An SQL expression for the second class's probability, on the raw columns.

        With more than two classes, a dict of one for each. A gap that Python refuses gives NULL.

        Parameters
        ----------
        dialect : {"postgresql", "duckdb", "sqlite"}, default="postgresql"
            The database.
        offset : str, list of str or 0, default=None
            The column of offsets, or one for each class. A model that was fitted with one needs it.
        """
        from fastlogit._export.sql import SqlWriter
        from fastlogit._export.sql_dialects import DIALECTS

        model, offsets = self._exported(), named_columns(offset, "offset")
        choice("dialect", dialect, tuple(DIALECTS))
        self._require_offset(offset)
        if not (offset is None or len(offsets) == len(model.coef) or np.array_equal(offset, 0)):
            raise ValueError(f"offset must name {len(model.coef)} column(s), or be 0.")
        may_be_boolean = np.ones(model.coef.shape[1], bool)
        if (means := self._training_means(len(may_be_boolean))) is not None:
            may_be_boolean = (means >= 0) & (means <= 1)
        found = SqlWriter(model, DIALECTS[dialect], may_be_boolean, offsets).probabilities()
        return dict(zip(self.classes_.tolist(), found, strict=True)) if found[1:] else found[0]

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same predictions, for ONNX and other tools.

        It is a `LogisticRegression`, or for one-vs-rest a `OneVsRestClassifier` of them. For a
        table with factors or gaps, it is a `Pipeline` that encodes them first. It carries the
        coefficients, not the settings that made them.
        """
        from fastlogit._export import stock

        model = self._exported()
        if self._needs_offset:
            raise ValueError(
                "scikit-learn has no offsets, so it cannot give this model's predictions."
            )
        if self._schema is not None:
            return stock.pipeline(model)
        return stock.classifier(
            model, model.coef, model.intercept, getattr(self, "feature_names_in_", None)
        )
