"""Rule 3, for names: what a formula takes from its caller is frozen when the model is made."""

from __future__ import annotations

import copy
import io
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from importlib import import_module
from types import FrameType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from fastlogit._exceptions import import_extra
from fastlogit._frames.base import Kind
from fastlogit._types import Floats

# ("value", plain values), ("module", its name) or ("pickle", bytes, the Python version they need,
# whether they hold training rows).
Frozen: TypeAlias = tuple[Any, ...]
# These count wherever they lie, as after `pip install --target`.
_KNOWN_LIBRARIES = ("fastlogit", "formulaic", "numpy", "pandas", "scipy")
_FEWEST_ROWS = 30  # with fewer, edges or levels may match a column by chance
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def caller_names() -> Mapping[str, Any]:
    """What the user's own code can see now."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastlogit."):
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals}


def is_library(module: Any) -> bool:
    """An installed module, as opposed to the user's own, whose variables may change."""
    if not isinstance(module, ModuleType) or module.__name__ == "__main__":
        return False
    if (path := getattr(module, "__file__", None)) is None:
        return module.__name__ in sys.builtin_module_names
    installed = "site-packages" in path or "dist-packages" in path or not path.endswith(".py")
    is_known = module.__name__.partition(".")[0] in _KNOWN_LIBRARIES
    return installed or is_known or path.startswith(sysconfig.get_path("stdlib"))


def is_plain(value: Any) -> bool:
    if type(value) is dict:
        return is_plain(list(value.items()))
    if type(value) in (list, tuple, set, frozenset):
        return all(map(is_plain, value))
    if type(value) is np.ndarray:
        return value.dtype != object
    return value is None or isinstance(value, np.generic) or type(value) in (bool, int, float, str)


def _has_column(numbers: Floats, column: Floats) -> bool:
    """All of it in order, or so many of its fractions that it cannot be chance."""
    fractions = np.unique(column[np.isfinite(column) & (column != column.round())][:100])
    among = len(fractions) >= _FEWEST_ROWS and np.isin(fractions, numbers).all()
    return bool(among or np.array_equal(numbers, column, equal_nan=True))


def _holds_rows(value: Any, table: Any) -> bool:
    """Whether it is the frame that the table came from, or a column of that."""
    shape = (len(value),) if type(value) in (list, tuple) else getattr(value, "shape", None)
    if not isinstance(shape, tuple) or max(shape, default=0) < len(table):
        return False
    if hasattr(value, "columns"):
        return len(set(value.columns) & set(table.columns)) > 1
    if len(table) < _FEWEST_ROWS:
        return False
    if isinstance(name := getattr(value, "name", None), str) and name in table:
        return True
    try:
        numbers = np.asarray(value, float).ravel()
    except (TypeError, ValueError):
        return False
    columns = table.of_kinds(Kind.NUMBER)
    return any(_has_column(numbers, one.to_numpy(float, na_value=np.nan)) for _, one in columns)


def _pickled_by_value(value: Any, table: Any) -> tuple[bytes, bool]:
    """The user's functions come with their code, and with the variables and modules they read."""
    cloudpickle = import_extra("cloudpickle", "formula")
    registered, holds_rows = [], False

    class Pickler(cloudpickle.Pickler):  # type: ignore[name-defined]
        def persistent_id(self, part: Any) -> None:  # the one hook that sees lists too
            nonlocal holds_rows
            holds_rows = holds_rows or _holds_rows(part, table)

        def reducer_override(self, part: Any) -> Any:
            is_code = isinstance(part, FunctionType | type)
            home = sys.modules.get(part.__module__) if is_code else part
            if isinstance(home, ModuleType) and (
                not is_library(home)
                and home.__name__ in sys.modules
                and home.__name__ not in cloudpickle.list_registry_pickle_by_value()
            ):
                cloudpickle.register_pickle_by_value(home)
                registered.append(home)
            return super().reducer_override(part)

    try:
        Pickler(file := io.BytesIO(), protocol=4).dump(value)
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), holds_rows


def freeze(value: Any, name: str, table: Any) -> Frozen:
    if is_plain(value):
        return "value", copy.deepcopy(value)
    if is_library(value):
        return "module", value.__name__
    try:
        blob, holds_rows = _pickled_by_value(value, table)
    except (pickle.PicklingError, TypeError, AttributeError) as fault:
        raise ValueError(
            f"The formula uses {name!r}, which cannot be kept with the model ({fault}). Compute "
            "the term as a column of the data."
        ) from fault
    return "pickle", blob, _PYTHON if b"CodeType" in blob else None, holds_rows


def refuse_to_store_rows(frozen: Mapping[str, Frozen]) -> None:
    for name, found in frozen.items():
        if found[0] == "pickle" and found[3]:
            raise ValueError(
                f"The formula's {name} holds the training rows, and a stored result holds none. "
                "Let it read only the numbers that it needs, or compute the term as a column."
            )


def thaw(frozen: Frozen, name: str) -> Any:
    if frozen[0] == "value":
        return copy.deepcopy(frozen[1])
    if frozen[0] == "module":
        return import_module(frozen[1])
    if frozen[2] not in (None, _PYTHON):
        raise ValueError(
            f"The formula's {name!r} was stored as code for Python {frozen[2]}, and this is "
            f"{_PYTHON}. Predict under that version, or fit again."
        )
    return pickle.loads(frozen[1])
