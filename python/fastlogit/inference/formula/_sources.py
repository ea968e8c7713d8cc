"""What a factor takes from each name, so that two factors can be told to share a value."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fastlogit.inference.formula._calls import (
    COMPARISONS,
    callee_of,
    ends_a_window,
    is_lag,
    real_path,
)

_PASSED_THROUGH = {"dt", "str", "cat", "loc", "iloc", "groupby", "to_datetime"}


class Source(NamedTuple):
    name: str
    lags: tuple[str, ...]  # those that it goes through, from the first
    # The first step on it, such as `day.dt.year`, `job == 'cook'` or `frame['x']`. None if there
    # is no such step, or if that is a lag.
    selection: str | None


def _spelt_lag(call: ast.Call) -> str:
    """`lag(x)`, `x.shift()` and `x.shift(periods=1)` are spelt alike."""
    callee = callee_of(call)
    options = (one.value for one in call.keywords if one.arg not in ("min_periods", "fill_value"))
    settings = ", ".join(map(ast.unparse, [*call.args[callee == "lag" :], *options]))
    return f"{'shift' if callee == 'lag' else callee}({settings or 1})"


def _selects_nothing(node: ast.AST) -> bool:
    name = callee_of(node) if isinstance(node, ast.Call) else getattr(node, "attr", None)
    return name in _PASSED_THROUGH


def _selection(ancestors: list[ast.AST]) -> str | None:
    """A comparison goes by its constant, so `job == 'cook'` and `job.ne('cook')` are alike."""
    match [one for one in ancestors if not _selects_nothing(one)]:
        case [ast.Attribute() as method, ast.Call() as call, *_] if call.func is method:
            if method.attr in COMPARISONS and call.args:
                return ast.unparse(call.args[0])
            return None if is_lag(call) else ast.unparse(call)
        case [ast.Compare(comparators=[ast.Constant() as constant]), *_]:
            return ast.unparse(constant)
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
