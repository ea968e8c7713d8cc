"""Peak memory, from Linux's own count."""

from __future__ import annotations

import ctypes
import gc
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def megabytes(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def measure(call: Callable[[], Any]) -> tuple[float, float, Any]:
    """The call's seconds, its peak megabytes beyond what was in use, and its result."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # freed memory that the call could reuse would hide its own
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    result = call()
    return time.perf_counter() - start, megabytes("VmHWM") - before, result
