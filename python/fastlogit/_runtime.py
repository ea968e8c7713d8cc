"""How many threads to use, and on what."""

import os
import platform
from functools import cache
from importlib.metadata import version
from numbers import Integral

from . import _core

_MOST_THREADS = 1024


@cache
def _allowed_cores() -> int:
    from joblib import cpu_count  # knows about containers' quotas

    return int(cpu_count())


def default_threads() -> int:
    """The cores that this process may use. joblib sets OMP_NUM_THREADS in its workers."""
    cores = _allowed_cores()
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return default_threads()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")
    return (
        min(int(n_jobs), _MOST_THREADS)
        if n_jobs > 0
        else max(default_threads() + 1 + int(n_jobs), 1)
    )


def show_config() -> None:
    """Print the instruction set, the default number of threads, and versions."""
    from . import __version__

    print(f"fastlogit {__version__}")
    print(f"instruction set: {_core.instruction_set} (available: {', '.join(_core.available)})")
    print(f"threads: {default_threads()}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")))
