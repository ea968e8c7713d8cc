"""The fastest build of the C++ core that this processor runs. `_core.pyi` describes it."""

import os
from importlib import import_module
from importlib.util import find_spec

from fastlogit._cpu import instruction_sets

_LEVELS = ["baseline", "avx2", "avx512"]
_ceiling = os.environ.get("FASTLOGIT_ISA") or _LEVELS[-1]
if _ceiling not in _LEVELS:
    raise ImportError(f"FASTLOGIT_ISA is {_ceiling!r}, but must be one of {_LEVELS}.")

# A build may have left some out.
available = [level for level in instruction_sets() if find_spec(f"._core_{level}", __package__)]
_usable = [level for level in available if _LEVELS.index(level) <= _LEVELS.index(_ceiling)]
if not _usable:
    raise ImportError(
        f"This build has no instruction set, up to {_ceiling!r}, that this processor runs. Build "
        "fastlogit again with all of them, which is the default."
    )
_build = import_module(f"._core_{_usable[-1]}", __package__)
globals().update({name: value for name, value in vars(_build).items() if not name.startswith("_")})
