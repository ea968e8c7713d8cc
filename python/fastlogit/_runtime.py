"""What this installation runs on."""

import platform
from importlib.metadata import version

from fastlogit import _core
from fastlogit._threads import default_threads


def show_config() -> None:
    """Print the instruction set, the default number of threads, and versions."""
    from fastlogit import __version__

    print(f"fastlogit {__version__}")
    print(f"instruction set: {_core.instruction_set} (available: {', '.join(_core.available)})")
    print(f"threads: {default_threads()}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")))
