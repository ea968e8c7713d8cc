"""The fastest build of the C++ core that this processor runs. `_core.pyi` describes it."""

import os
from importlib import import_module

from ._cpu import instruction_sets

_LEVELS = ["baseline", "avx2", "avx512"]
_ceiling = os.environ.get("FASTLOGIT_ISA") or _LEVELS[-1]
if _ceiling not in _LEVELS:
    raise ImportError(f"FASTLOGIT_ISA is {_ceiling!r}, but must be one of {_LEVELS}.")

available = instruction_sets()
_build = import_module(f"._core_{available[: _LEVELS.index(_ceiling) + 1][-1]}", __package__)
globals().update({name: value for name, value in vars(_build).items() if not name.startswith("_")})
