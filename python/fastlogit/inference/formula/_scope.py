"""Rule 3, for names: what a formula takes from its caller is frozen when the model is made."""

from __future__ import annotations

import copy
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from ..._exceptions import import_extra

# ("value", plain values), ("module", its name) or ("pickle", bytes, the Python version they need).
Frozen: TypeAlias = tuple[Any, ...]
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
    installed = "site-packages" in path or "dist-packages" in path
    return installed or path.startswith(sysconfig.get_path("stdlib"))


def is_plain(value: Any) -> bool:
    if type(value) is dict:
        return is_plain(list(value.items()))
    if type(value) in (list, tuple, set, frozenset):
        return all(map(is_plain, value))
    if type(value) is np.ndarray:
        return value.dtype != object
    return value is None or isinstance(value, np.generic) or type(value) in (bool, int, float, str)


def _pickled_by_value(value: Any) -> bytes:
    """The user's functions come with their code, and with the variables that they read."""
    cloudpickle = import_extra("cloudpickle", "formula")
    home = sys.modules.get(getattr(value, "__module__", None) or "")
    own = home is not None and not is_library(home)
    register = own and home.__name__ not in cloudpickle.list_registry_pickle_by_value()  # type: ignore[union-attr]
    if register:
        cloudpickle.register_pickle_by_value(home)
    try:
        return bytes(cloudpickle.dumps(value, protocol=4))
    finally:
        if register:
            cloudpickle.unregister_pickle_by_value(home)


def freeze(value: Any, name: str) -> Frozen:
    if is_plain(value):
        return "value", copy.deepcopy(value)
    if is_library(value):
        return "module", value.__name__
    try:
        blob = _pickled_by_value(value)
    except (pickle.PicklingError, TypeError, AttributeError) as fault:
        raise ValueError(
            f"The formula uses {name!r}, which cannot be kept with the model ({fault}). Compute "
            "the term as a column of the data."
        ) from fault
    return "pickle", blob, _PYTHON if b"CodeType" in blob else None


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
