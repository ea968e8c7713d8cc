"""What comes with each row of X: its label, its weight and its offset."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit._data.levels import warn_of_twins
from fastlogit._exceptions import listed, warn
from fastlogit._frames.libraries import column_labels, require_in_memory
from fastlogit._frames.precision import FLOAT64_INTEGER_LIMIT, without_sas_zeros
from fastlogit._frames.reading import to_numpy
from fastlogit._frames.values import is_missing
from fastlogit._types import Array, Floats, Integers

MOST_CLASSES = 10_000
MISSING_LABEL = "Input y contains NaN or another missing label. Drop those rows."


def check_length(name: str, found: int, rows: int) -> None:
    if found != rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {rows} rows "
            f"and {name} has {found}."
        )


def label_array(y: Any, rows: int) -> Array:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if np.ma.isMaskedArray(y) and np.ma.is_masked(y):
        raise ValueError("Input y contains masked labels. Drop those rows.")
    if type(y) is not np.ndarray:
        require_in_memory(y, "y")
    labels = to_numpy(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _distinct_objects(np.array(y, dtype=object).ravel())  # NumPy has made text of any NaN
    is_float_list = labels.dtype.kind == "f" and isinstance(y, list | tuple)
    if is_float_list and np.abs(labels).max(initial=0) >= FLOAT64_INTEGER_LIMIT:
        labels = np.array(y, dtype=object)  # NumPy rounds integers on both sides of 2**63
    if labels.ndim == 2 and labels.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"y should be a 1d array of labels, got an array of shape {labels.shape} instead."
        )
    check_length("y", len(labels), rows)
    return without_sas_zeros(labels)


def _distinct_objects(labels: Array) -> list[Any]:
    distinct = set(labels.tolist())
    if any(map(is_missing, distinct)):
        raise ValueError(MISSING_LABEL)
    try:
        return sorted(distinct)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in distinct})
        raise ValueError(
            f"The labels in y cannot be ordered: their types are {listed(kinds)}."
        ) from None


def scored_labels(y: Any, rows: int) -> Array:
    """For scikit-learn's metrics, whose errors on missing labels do not say so."""
    classes, codes = encode(label_array(y, rows))
    return classes[codes]


def _is_number(label: Any) -> bool:
    """NumPy counts its durations among the integers."""
    is_duration = isinstance(label, np.timedelta64)
    return isinstance(label, int | float | np.number | np.bool_) and not is_duration


def encode(labels: Array) -> tuple[Array, Integers]:
    """The sorted classes, and each row's position among them."""
    kind = labels.dtype.kind
    if kind == "O":
        distinct = _distinct_objects(labels)
        position = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
        if all(map(_is_number, distinct)):
            # A NumPy integer would be rounded before it is compared with a float.
            distinct = [int(one) if isinstance(one, np.integer) else one for one in distinct]
            typed = np.array(distinct)
            if typed.dtype != object and typed.tolist() == distinct:
                return encode(typed)[0], codes
            # No type holds these integers, so they stay objects. Floats must still be whole.
            if floats := [label for label in distinct if isinstance(label, float | np.floating)]:
                encode(np.array(floats))
        return np.fromiter(distinct, object, len(distinct)), codes
    if kind == "c":
        raise ValueError("Complex data not supported in y.")
    if kind in "fmM" and not np.isfinite(labels).all():
        raise ValueError(
            f"Input y contains {'NaN' if np.isnan(labels).any() else 'infinity'}. Drop those rows."
        )
    if kind == "f" and (labels != np.floor(labels)).any():
        raise ValueError("Unknown label type: continuous. y must hold classes, not measurements.")
    if (
        kind not in "biuf"
        or int(labels[labels.argmin()]) < 0
        or (top := int(labels[labels.argmax()])) >= 1 << 16
    ):
        return np.unique(labels, return_inverse=True)
    # Counting small whole numbers is many times faster than sorting them.
    codes = labels.astype(np.intp, copy=False)
    present = code_counts(codes, top + 1)
    classes = present.nonzero()[0].astype(labels.dtype)
    return classes, codes if len(classes) == len(present) else ((present > 0).cumsum() - 1)[codes]


def code_counts(codes: Integers, classes: int) -> Integers:
    if classes != 2:
        return np.bincount(codes, minlength=classes)
    events = np.count_nonzero(codes)  # ten times as fast
    return np.array([len(codes) - events, events])


def positions_in(classes: Array, labels: Array) -> Integers:
    """Each label's position among known classes."""
    found, codes = encode(labels)
    known = {label: position for position, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in known]:
        raise ValueError(
            f"y has labels that are not among the classes {listed(classes.tolist())}: "
            f"{listed(unknown)}."
        )
    return np.array([known[label] for label in found.tolist()], dtype=np.intp)[codes]


def check_class_count(classes: Array, rows: int | None) -> None:
    """`rows` is None while more may come."""
    count = len(classes)
    if count < 2:
        raise ValueError(
            "At least 2 classes are needed, but y contains only one class: "
            f"{listed(classes.tolist())}."
        )
    if count > MOST_CLASSES or (rows is not None and count > max(1000, rows // 2)):
        among = "" if rows is None else f" in {rows} rows"
        raise ValueError(
            f"y has {count} classes{among}. Is it an id or a measurement? The limit is "
            f"{MOST_CLASSES} classes, and past 1000 they need two rows each on average."
        )
    warn_of_twins(classes, "y")


def numbers(values: Any, name: str) -> Floats:
    require_in_memory(values, name)
    try:
        found = (
            np.ma.filled(values.astype(float), np.nan)
            if np.ma.isMaskedArray(values)
            else np.asarray(to_numpy(values), dtype=float)
        )
    except (OverflowError, TypeError, ValueError) as fault:
        raise ValueError(f"{name} must hold numbers, with none missing: {fault}") from None
    if not np.isfinite(found).all():
        raise ValueError(f"{name} contains {'NaN' if np.isnan(found).any() else 'infinity'}.")
    return found


def row_weights(weights: Any, rows: int, name: str = "sample_weight") -> Floats | None:
    if weights is None:
        return None
    found = numbers(weights, name)
    if found.ndim == 0:
        found = np.full(rows, found)
    if found.ndim != 1:
        raise ValueError(f"{name} must be a 1D array or a scalar, got shape {found.shape}.")
    check_length(name, len(found), rows)
    if found.min(initial=0) < 0:
        raise ValueError(f"{name} has a negative value, {found.min():g}, in row {found.argmin()}.")
    if not 1e-100 <= (found.max(initial=0) or 1) <= 1e100:
        raise ValueError(f"The largest value of {name} must be between 1e-100 and 1e100.")
    return found


def in_class_order(offset: Any, classes: Any) -> Any:
    """A frame's columns are matched with the classes, by label or by its text."""
    labels = column_labels(offset)
    if labels is None or len(classes) == 1:
        return offset
    given, wanted = [str(label) for label in labels], [str(label) for label in classes]
    if sorted(given) == sorted(wanted):
        return to_numpy(offset)[:, [given.index(label) for label in wanted]]
    if labels != list(range(len(labels))):
        raise ValueError(
            f"offset has the columns {listed(labels)}, but the classes are {listed(wanted)}. Name "
            "them alike, or pass an array."
        )
    return offset


def output_classes(classes: Array) -> Array:
    """Those that have a row in `coef_`."""
    return classes if len(classes) > 2 else classes[1:]


def row_offsets(offset: Any, rows: int, classes: Any) -> Floats | None:
    """The offsets as the core takes them, with a row for each of the outputs' classes."""
    if offset is None:
        return None
    found, outputs = numbers(in_class_order(offset, classes), "offset"), len(classes)
    if found.ndim == 0:
        return np.full((outputs, rows), found)
    check_length("offset", len(found), rows)
    if found.shape != (rows, outputs) and (outputs > 1 or found.ndim > 1):
        shape = (rows,) if outputs == 1 else (rows, outputs)
        raise ValueError(f"offset has shape {found.shape}, but this model needs {shape}.")
    return np.ascontiguousarray(found.reshape(rows, outputs).T)


def class_weights(class_weight: Any, classes: Array, totals: Floats) -> Floats | None:
    """Each class's weight, given the sum of its sample weights."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        live = totals > 0
        return np.divide(totals.sum(), live.sum() * totals, out=np.zeros(len(totals)), where=live)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    names = classes.tolist()
    unknown = [key for key in class_weight if key not in names]
    # A fold may lack a class, so spare keys are a fault only if they may be misspelt.
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(
            f"class_weight names {listed(unknown)}, but the classes are {listed(names)}."
        )
    return row_weights([class_weight.get(name, 1.0) for name in names], len(names), "class_weight")
