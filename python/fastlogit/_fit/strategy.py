"""Lets tests and benchmarks force the choices that the core's policy would make."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fastlogit import _core

forced_strategy: ContextVar[_core.Strategy | None] = ContextVar("forced_strategy", default=None)


@contextmanager
def forcing(**choices: str) -> Iterator[None]:
    """For the fits that start within it. `_core.Strategy.choices()` lists the names and values."""
    strategy = _core.Strategy()
    for name, value in choices.items():
        strategy.force(name, value)
    token = forced_strategy.set(strategy)
    try:
        yield
    finally:
        forced_strategy.reset(token)
