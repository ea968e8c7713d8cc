"""Python and NumPy values as JSON, bit for bit. Whatever JSON lacks is an object with a "type".

Reading only ever calls the constructors that are named here.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from sklearn import model_selection

from fastlogit._data.conversion import is_from
from fastlogit._exceptions import import_extra

# Those that their text restores.
_SPELT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "date": (date, date.isoformat, date.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
}
_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in model_selection.__all__
    if name.endswith(("Fold", "Split", "Out")) and not name.startswith("Base")
}


class Unsupported(ValueError):
    pass


def _array(array: Any) -> dict[str, Any]:
    kind, flat = array.dtype.kind, array.ravel()
    if kind not in "biufmMOSU" or (kind == "f" and array.itemsize > 8):
        raise Unsupported(f"an array of {array.dtype}")
    values = (flat.astype(np.int64) if kind in "mM" else flat).tolist()
    is_plain = kind in "biumMU" or (kind == "f" and np.isfinite(flat).all())
    dtype = array.dtype.str[1:] if kind in "SU" else array.dtype.name
    return {
        "dtype": dtype,
        "shape": list(array.shape),
        "values": values if is_plain else encode(values),
    }


def _fields(value: Any) -> tuple[str, dict[str, Any]]:
    kind = type(value)
    for name, (known, spell, _) in _SPELT.items():
        if kind is known:
            return name, {"text": spell(value)}
    if kind is np.ndarray or isinstance(value, np.generic):
        return "array" if kind is np.ndarray else "scalar", _array(np.asarray(value))
    if kind in (tuple, range):
        return "tuple", {"values": encode(list(value))}
    if isinstance(value, dict):
        return "dict", {"keys": encode(list(value)), "values": encode(list(value.values()))}
    if kind is timedelta:
        return "timedelta", {"values": [value.days, value.seconds, value.microseconds]}
    if kind is np.random.RandomState:
        return "random_state", {"values": encode(list(value.get_state()))}
    if _SPLITTERS.get(kind.__name__) is kind:
        held = {**getattr(value, "cvargs", {}), **vars(value)}
        arguments = {name: held[name] for name in inspect.signature(kind).parameters}
        return "splitter", {"name": kind.__name__, "arguments": encode(arguments)}
    if is_from("pandas", value, "Timestamp"):
        zone = None if value.tz is None else str(value.tz)
        return "timestamp", {"utc": encode(value.to_datetime64()), "zone": zone}
    if is_from("pandas", value, "Interval"):
        return "interval", {"values": encode([value.left, value.right, value.closed])}
    if is_from("pandas", value, "Index", "Series", "DataFrame"):
        axes = [list(axis) for axis in getattr(value, "axes", ())]
        return "labelled", {"values": encode(value.to_numpy()), "axes": encode(axes)}
    raise Unsupported(f"a {kind.__name__}")


def encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [encode(one) for one in value]
    if kind is dict and "type" not in value and all(type(key) is str for key in value):
        return {key: encode(one) for key, one in value.items()}
    name, fields = _fields(value)
    return {"type": name, **fields}


def _read_array(dtype: str, shape: list[int], values: list[Any]) -> Any:
    kind = np.dtype(dtype).kind
    if kind == "O":
        return np.fromiter(values, object, len(values)).reshape(shape)
    return (
        np.array(values, np.int64 if kind in "mM" else dtype)
        .astype(dtype, copy=False)
        .reshape(shape)
    )


def _pandas() -> Any:
    return import_extra("pandas", "formula")


def _read_timestamp(utc: Any, zone: str | None) -> Any:
    found = _pandas().Timestamp(utc)
    return found if zone is None else found.tz_localize("UTC").tz_convert(zone)


def _read_labelled(values: Any, axes: list[Any]) -> Any:
    return (_pandas().Index, _pandas().Series, _pandas().DataFrame)[len(axes)](values, *axes)


def _read_random_state(values: list[Any]) -> Any:
    found = np.random.RandomState()
    found.set_state(tuple(values))
    return found


_READERS: dict[str, Callable[..., Any]] = {
    "array": _read_array,
    "scalar": lambda **fields: _read_array(**fields)[()],
    "tuple": lambda values: tuple(values),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "timedelta": lambda values: timedelta(*values),
    "random_state": _read_random_state,
    "splitter": lambda name, arguments: _SPLITTERS[name](**arguments),
    "timestamp": _read_timestamp,
    "interval": lambda values: _pandas().Interval(*values),
    "labelled": _read_labelled,
}


def decode(value: Any) -> Any:
    if type(value) is list:
        return [decode(one) if type(one) in (dict, list) else one for one in value]
    if type(value) is not dict:
        return value
    fields = {key: decode(one) for key, one in value.items()}
    if (name := fields.pop("type", None)) is None:
        return fields
    return _SPELT[name][2](fields["text"]) if name in _SPELT else _READERS[name](**fields)
