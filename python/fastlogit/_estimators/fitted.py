"""What a fit leaves on an estimator, and how new rows are matched to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogit._data.columns import Columns
from fastlogit._data.conversion import (
    column_labels,
    dense,
    is_from,
    require_in_memory,
)
from fastlogit._data.design import Design, Moments, feature_names
from fastlogit._data.embeddings import spread_lists
from fastlogit._data.frames import check_same_labels, named_columns, take_named, without_columns
from fastlogit._data.labels import output_classes, row_offsets
from fastlogit._data.records import Records, is_records
from fastlogit._data.table.readers import Reader, any_reader
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.translation import schema_of
from fastlogit._estimators import coefficients
from fastlogit._export.storage import Stored
from fastlogit._types import Array, Floats, Spreads


class Fitted(Stored, ClassifierMixin, BaseEstimator):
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
        return coef if type(coef) is np.ndarray else dense(coef)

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

    def _take_named(self, X: Any, **beside: Any) -> tuple[Any, list[Any]]:
        """As `take_named` does, from dicts too. They stay dicts unless a column is named."""
        if any(named_columns(given, name) for name, given in beside.items()):
            X = self._as_table(X, **beside)
        return take_named(X, **beside)[:2]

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
        X, (offset,) = self._take_named(X, offset=offset)
        design = self._matching_design(X, columns)
        return design, row_offsets(offset, design.rows, output_classes(self.classes_))

    def _training_means(self, columns: int) -> Floats | None:
        if self._means is None or self._spreads is None:
            return None
        return Columns(columns, None, self._spreads[0]).widen(self._means)
