"""Lets tests and benchmarks force the choices that the core's policy would make."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fastlogit import _core

_forced: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("forced", default=())


@contextmanager
def forcing(**choices: str) -> Iterator[None]:
    """For the fits that start within it. `_core.Strategy.choices()` lists the names and values."""
    token = _forced.set((*_forced.get(), *choices.items()))
    try:
        yield
    finally:
        _forced.reset(token)


def forced_strategy() -> _core.Strategy | None:
    if not (choices := _forced.get()):
        return None
    strategy = _core.Strategy()
    for name, value in choices:
        strategy.force(name, value)
    return strategy
