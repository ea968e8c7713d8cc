"""One view of estimators and inference results, for the plots."""

from typing import Any

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.design import Design, Moments
from fastlogit._data.labels import label_array, positions_in
from fastlogit._estimators.fitted import Fitted
from fastlogit._fit.settings import whole_number
from fastlogit._frames.base import Frame
from fastlogit._frames.libraries import column_labels
from fastlogit._frames.names import take_named, without_columns
from fastlogit._types import Floats, Integers
from fastlogit.inference.models._results import Results
from fastlogit.inference.models._structured_results import StructuredResults
from fastlogit.plot._style import text


def default_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def feature_names(model: Any) -> list[str]:
    return list(getattr(model, "feature_names_in_", default_names(model.n_features_in_)))


def coefficient_names(model: Any) -> list[str]:
    """Of one of our estimators, or of scikit-learn's."""
    return list(model.coef_names_) if hasattr(model, "coef_names_") else feature_names(model)


def spreads(model: Any, count: int, needed: bool) -> Floats:
    """The columns' standard deviations in training, or ones if the model does not hold them."""
    if (known := getattr(model, "_spreads", None)) is None:
        if needed:
            raise ValueError("This model was stored without its columns' spreads. Fit it again.")
        return np.ones(count)
    return Columns(count, None, known[0]).widen(known[1])


def take_labels(model: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """X's features, and y even if it names a column."""
    X, (y,), _ = take_named(X, y=y)
    return without_columns(X, getattr(model, "_named", ())), y


class Features:
    """A model and the few columns of X that vary, so that it can be asked about a grid of them."""

    def __init__(self, model: Any, X: Any, count: int) -> None:
        self.model, self.inference = model, isinstance(model, Results)
        if self.inference and model._without_effects:
            raise ValueError("This plot needs a model without groups, as each has its own curve.")
        if X is None:
            X = training_rows(model)[0]
        X = X.to_frame() if hasattr(X, "to_frame") else X
        if self.inference and model._encoding is not None:
            from fastlogit.inference.formula._encoding import predictors
            from fastlogit.inference.formula._table import Table

            table = Table(X)
            X = table.to_pandas(predictors(model._encoding, table))
        if (schema := getattr(model, "_schema", None)) and schema.factors:
            factor = schema.inputs.name(min(schema.factors))
            raise ValueError(f"This plot needs a model of numbers, and {factor!r} is a factor.")
        if isinstance(model, Fitted) and column_labels(X) is not None:
            X = model._matching(X)
        self.labels = X.labels if isinstance(X, Frame) else column_labels(X)
        design = Design(np.reshape(X, (-1, 1)) if self.labels is None and np.ndim(X) == 1 else X)
        self.first_row = np.ravel(
            design.values[[0]].toarray() if design.sparse else design.values[0]
        )
        self.varying = list(range(design.columns))
        if design.columns > count:
            is_constant = Moments(*design.view.moments(None, 1)).is_constant
            self.varying = np.flatnonzero(~is_constant).tolist()
        if len(self.varying) != count:
            raise ValueError(
                f"This plot needs a model of {count} feature(s), and X has {len(self.varying)}."
            )
        self.columns = [design.column(position).astype(float) for position in self.varying]
        self.order = list(range(design.columns))  # of X's columns, as the model takes them
        self.constant: int | None = None  # its place, if X lacks it
        known = model._names if self.inference else feature_names(model)
        if self.inference and model._encoding is None:
            known = self._match_result(design.columns)
        self.names = [(self.labels or known)[position] for position in self.varying]

    def _match_result(self, columns: int) -> list[str]:
        """The names of X's columns in a result. X may lack the constant, or have another order."""
        result = self.model
        known = result._names
        if isinstance(result, StructuredResults):  # thresholds have no columns
            known = known[: len(result._slopes)]
        elif len(known) == columns + 1:
            place = known.index("const") if "const" in known else int(result._constant.argmax())
            self.constant, known = place, known[:place] + known[place + 1 :]
        given = [str(label) for label in self.labels or ()]
        if result._is_labelled and len(set(given)) == len(known) and set(given) == set(known):
            self.order = [given.index(name) for name in known]
        return known

    def rows_at(self, *columns: Floats) -> Any:
        rows = np.tile(self.first_row.astype(float), (len(columns[0]), 1))
        rows[:, self.varying] = np.column_stack(columns)
        rows = rows[:, self.order]
        if self.constant is not None:
            return np.insert(rows, self.constant, 1, axis=1)
        if self.inference and self.model._encoding is not None:
            return dict(zip(self.labels or [], rows.T, strict=True))
        if not self.inference and hasattr(self.model, "feature_names_in_"):
            import pandas as pd

            return pd.DataFrame(rows, columns=self.labels or self.model.feature_names_in_)
        return rows


def training_rows(model: Any) -> tuple[Any, Floats]:
    if not isinstance(model, Results):
        raise ValueError("An estimator keeps no rows, so pass X and y.")
    data = model._rows()[0]
    assert model.model is not None
    if (source := model.model._source) is None or model._encoding is None:
        return data.design.values, data.shares
    from fastlogit.inference.formula._encoding import predictors

    columns = source.table.to_pandas(predictors(model._encoding, source.table))
    return columns[model.model._used], data.shares


def class_names(model: Any) -> list[Any]:
    return model._levels if isinstance(model, Results) else list(model.classes_.tolist())


def outcomes(model: Any, y: Any, rows: int) -> Floats | Integers:
    """Each row's class number, or its share of events."""
    if y is None:
        return training_rows(model)[1]
    labels, classes = label_array(y, rows), np.array(class_names(model), dtype=object)
    if classes.tolist() == [0, 1] and labels.dtype.kind == "f":
        return labels
    return positions_in(classes, labels)


def probabilities(model: Any, X: Any, offset: Any = None) -> Floats:
    options = {} if offset is None else {"offset": offset}
    if not isinstance(model, Results):
        return np.asarray(model.predict_proba(X, **options))
    found = np.asarray(model.predict(X, **options))
    return found if found.ndim == 2 else np.column_stack([1 - found, found])


def no_offset(model: Any) -> int | None:
    """A curve is drawn for an offset of zero."""
    return 0 if getattr(model, "_needs_offset", False) else None


def check_binary(model: Any) -> None:
    if len(class_names(model)) != 2:
        raise ValueError(
            f"This plot needs two classes, and the model has {len(class_names(model))}."
        )


def largest(effects: Any, top: int) -> Any:
    """The columns with the largest entries, in rising order of value or, for several rows, size."""
    sizes = np.abs(effects).max(axis=0)
    chosen = np.argsort(-sizes, kind="stable")[: whole_number("top", top, 1)]
    return chosen[np.argsort(effects[0, chosen] if len(effects) == 1 else sizes[chosen])]


def event_name(model: Any, y: Any = None) -> str:
    """The last class, for an axis. One such as 1 or True goes by its column's name."""
    classes = class_names(model)
    name = y if isinstance(y, str) else getattr(y, "name", None)
    if isinstance(model, Results):  # of successes and failures, the first is the event
        name = next((own[0] for own in model._weight_columns or () if own[1:]), model._response)
    if not name:
        return text(classes[-1])
    return text(name) if classes == [0, 1] else f"{text(name, 30)} = {text(classes[-1], 20)}"
