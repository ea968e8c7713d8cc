"""What a factor takes from each name, so that two factors can be told to share a value."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fastlogit.inference.formula._calls import callee_of, ends_a_window, is_lag, real_path

_ACCESSORS = {"dt", "str", "cat", "loc", "iloc"}


class Source(NamedTuple):
    name: str
    lags: tuple[str, ...]  # those that it goes through, from the first
    # The first step on it, such as `day.dt.year`, `job == 'cook'` or `frame['x']`. None if there
    # is no such step, or if that is a lag.
    selection: str | None


def _spelt_lag(call: ast.Call) -> str:
    """`lag(x)`, `x.shift()` and `x.shift(periods=1)` are spelt alike."""
    callee = callee_of(call)
    settings = [*call.args[callee == "lag" :], *(option.value for option in call.keywords)]
    first = ast.unparse(settings[0]) if settings else "1"
    return f"{'shift' if callee == 'lag' else callee}({first})"


def _selection(ancestors: list[ast.AST]) -> str | None:
    steps = [one for one in ancestors if getattr(one, "attr", None) not in _ACCESSORS]
    match steps:
        case [ast.Attribute() as method, ast.Call() as call, *_] if call.func is method:
            return None if is_lag(call) or method.attr == "groupby" else ast.unparse(call)
        case [ast.Attribute() | ast.Subscript() | ast.Compare() | ast.BinOp() as step, *_]:
            return ast.unparse(step)
    return None


def sources(
    node: ast.AST, aliases: Mapping[str, str], ancestors: tuple[ast.AST, ...] = ()
) -> Iterator[Source]:
    """`ancestors` go outwards. The keys of a `groupby` only choose rows, and are left out."""
    if len(path := real_path(node, aliases) or ()) == 1:
        calls = (one for one in ancestors if isinstance(one, ast.Call))
        lags = tuple(_spelt_lag(call) for call in calls if is_lag(call) or ends_a_window(call))
        yield Source(path[0], lags, _selection(list(ancestors)))
    elif isinstance(node, ast.Call) and callee_of(node) == "groupby":
        yield from sources(node.func, aliases, (node, *ancestors))
    else:
        for child in ast.iter_child_nodes(node):
            yield from sources(child, aliases, (node, *ancestors))
