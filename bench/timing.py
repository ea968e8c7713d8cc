"""What the benchmarks share. Import it before NumPy."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

# These two pin OpenBLAS to an old kernel, which would slow the peers down.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

TARGET = 1e-6  # the relative gap that counts as the same answer
geometric_mean = statistics.geometric_mean


def best_of_several(call: Callable[[], Any], at_least: int = 1) -> tuple[float, Any]:
    """The shortest time of up to nine calls in about a second, and the last result."""
    seconds: list[float] = []
    while len(seconds) < at_least or (len(seconds) < 9 and sum(seconds) < 1):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
