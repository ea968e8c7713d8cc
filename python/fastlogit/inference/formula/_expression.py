"""The Python code in one factor of a formula: what it reads, and how it is run."""

from __future__ import annotations

import ast
import copy
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fastlogit.inference.formula._calls import (
    APPLIERS,
    ARITHMETIC,
    COMPARERS,
    LOOKUPS,
    MISSING_TESTS,
    PICKERS,
    POOLERS,
    RESCALERS,
    arguments_of,
    callee_of,
    drops_groups,
    has_comparison_in_keys,
    is_cut_off,
    is_filler,
    is_lag,
    path_of,
    real_path,
    search_of,
    summary_of,
    with_locals_marked,
)
from fastlogit.inference.formula._hooks import Hooks, Namespaces, run_with_hooks
from fastlogit.inference.formula._sources import Source, sources


@dataclass(frozen=True)
class Reference:
    """One use of a name, with the attributes that follow it."""

    path: tuple[str, ...]
    called: bool = False  # the name itself, so it cannot be a column
    calls: tuple[str, ...] = ()  # the text of each call around it
    callees: tuple[str, ...] = ()  # and the name of each
    is_lookup: bool = False  # it is a table of values or a setting, and not one value for each row
    is_filled: bool = False  # the code deals with its missing values
    is_indirect: bool = False  # its value may not be the one that this row's result needs
    is_filtered: bool = False  # brackets pick some of its values
    sought: str | None = None  # the code of the key that is looked up among all its values

    @property
    def is_declared(self) -> bool:
        """Whether it reads a categorical's levels, and none of its rows."""
        return self.path[-2:] in (("cat", "categories"), ("dtype", "categories"))

    @property
    def is_pooled(self) -> bool:
        """Whether it goes into a method that compares rows."""
        return not self.is_declared and (bool(self.sought) or not POOLERS.isdisjoint(self.callees))


def _split_fill(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """The values before `fillna`, and what it fills them with."""
    match node:
        case ast.Call(func=ast.Attribute(owner, "fillna")):
            return owner, arguments_of(node)
    return node, []


def _known_texts(node: ast.expr, values: Mapping[str, Any]) -> list[str] | None:
    """The texts in a constant, a collection or a mapping's keys. None if only the rows can tell.

    It may be a part of one of the caller's variables, as `counts.index[:3]` is.
    """
    if any(isinstance(one, ast.Call) and callee_of(one) not in PICKERS for one in ast.walk(node)):
        return None
    # An attribute of one of the caller's objects is kept under its dotted name.
    code, known = ast.unparse(node), {**values, "_kept": values}
    for name in filter(lambda one: "." in one, values):
        code = re.sub(rf"(?<![\w.'\"]){re.escape(name)}\b", f"_kept[{name!r}]", code)
    builtins = {one.__name__: one for one in (list, tuple, set, sorted)}
    try:
        value = eval(code, {"__builtins__": builtins, **known})
    except Exception:  # It reads a column. Any other fault shows when the term runs.
        return None
    if callable(value):
        return None
    if hasattr(value, "keys"):  # `map` reads a series' index, and `isin` its values
        value = [*value.keys(), *(() if isinstance(value, Mapping) else value)]
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    return [str(one) for one in (value if is_collection else [value]) if isinstance(one, str)]


class Expression:
    def __init__(self, text: str, is_code: bool) -> None:
        self.text = text
        self._aliases: dict[str, str] = {}
        code = self._without_backticks(text) if is_code else f"Q({text!r})"
        self._read(with_locals_marked(code.strip()))

    def _read(self, tree: ast.Expression) -> None:
        self._tree = tree
        nodes = list(ast.walk(self._tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.is_column = path_of(self._tree.body) is not None and not isinstance(
            self._tree.body, ast.Attribute
        )
        body = self._tree.body
        self.is_column_or_factor = self.is_column or (
            isinstance(body, ast.Call)
            and path_of(body.func) == ("C",)
            and any(len(path_of(first) or ()) == 1 for first in body.args[:1])
        )
        # Each call that applies a function, as `x.map(f)` does, and the names in that function.
        self.applications = {
            ast.unparse(call): re.findall(r"[\w.]+", ast.unparse(call.args[0]))
            for call in calls
            if callee_of(call) in APPLIERS and call.args and not isinstance(call.args[0], ast.Dict)
        }
        self.applies_to_each_value = (
            isinstance(body, ast.Call)
            and callee_of(body) != "pipe"
            and all(option.arg != "axis" for option in body.keywords)
        )
        lags = list(filter(is_lag, calls))
        self.has_lag = bool(lags)
        self.lags = {ast.unparse(call): callee_of(call) for call in lags}  # with their methods
        self.lags_in_spells = {ast.unparse(call) for call in lags if has_comparison_in_keys(call)}
        self.summaries = {ast.unparse(call): kind for call in calls if (kind := summary_of(call))}
        self.drops_groups = self.has_lag and any(map(drops_groups, calls))
        self.tests_missing = any(callee_of(call) in MISSING_TESTS for call in calls)
        self.has_cut_off = any(map(is_cut_off, nodes))
        self.is_arithmetic = all(callee_of(call) in ARITHMETIC for call in calls) and not any(
            isinstance(node, ast.JoinedStr | ast.Mod) for node in nodes
        )
        self.has_caret = any(isinstance(node, ast.BitXor) for node in nodes)
        self.references = list(self._references(self._tree.body, {}))

    def _without_backticks(self, text: str) -> str:
        plain = set(re.findall(r"\w+", re.sub("`[^`]*`", "", text)))

        def alias(match: re.Match[str]) -> str:
            if (name := match[1]) is None:
                return match[0]
            found = re.sub(r"\W", "_", name)
            found = f"_{found}" if found[0].isdigit() else found
            while (
                keyword.iskeyword(found)
                or (found in plain and found != name)
                or self._aliases.get(found, name) != name
            ):
                found += "_"
            self._aliases[found] = name
            return found

        return re.sub(r"""'[^']*'|"[^"]*"|`([^`]+)`""", alias, text)

    def part(self, call: str) -> Expression:
        """One of its calls alone, by the text that a reference has for it."""
        other = copy.copy(self)
        other._read(with_locals_marked(call))
        return other

    def is_differenced(self, reference: Reference) -> bool:
        """Whether it goes into `diff`, or into a lag whose lambda has one."""
        lags = (self.part(call).lags for call in reference.calls if call in self.lags)
        return any("diff" in own.values() for own in lags)

    def first_application(self, reference: Reference) -> str | None:
        """The call whose applied function meets its values first."""
        return next((call for call in reversed(reference.calls) if call in self.applications), None)

    def _named(self, node: ast.AST) -> tuple[str, ...] | None:
        return real_path(node, self._aliases)

    def _references(self, node: ast.AST, how: dict[str, Any]) -> Iterator[Reference]:
        if path := self._named(node):
            yield Reference(path, **how)
            return
        if isinstance(node, ast.Subscript) and (path := self._named(node.value)):
            yield Reference(path, **how, is_filtered=True)
            yield from self._references(node.slice, how)
            return
        if not isinstance(node, ast.Call):
            for child in ast.iter_child_nodes(node):
                yield from self._references(child, how)
            return
        callee, fills, search = callee_of(node), is_filler(node), search_of(node)
        how = {**how, "called": False}
        how["calls"] = (*how.get("calls", ()), ast.unparse(node))
        how["callees"] = (*how.get("callees", ()), callee)
        if fills or callee in MISSING_TESTS:
            how["is_filled"] = True
        if is_lag(node):
            how["is_indirect"] = True
        yield from self._references(node.func, {**how, "called": isinstance(node.func, ast.Name)})
        for at, argument in enumerate(arguments_of(node)):
            is_option = at >= len(node.args)
            is_fallback = fills or (callee in ("where", "mask", "select") and at > 0)
            own: dict[str, Any] = {"is_indirect": True} if is_fallback else {}
            if callee in LOOKUPS or (is_option and not is_fallback):
                own["is_lookup"] = True
            if search and argument is search.table:
                own["sought"] = ast.unparse(search.key)
            yield from self._references(argument, {**how, **own})

    def sources(self) -> Iterator[Source]:
        return sources(self._tree.body, self._aliases)

    def powers(self) -> Counter[Any]:
        """The code as a product of powers, whatever the origin and the unit of each part.

        So `I((age - 50) ** 2)` is age twice. What is no such product counts as a part itself.
        """

        def is_number(node: ast.AST) -> bool:
            return not any(self._references(node, {})) or (
                isinstance(node, ast.Call) and callee_of(node) in ("mean", "median", "std", "min")
            )

        def of(node: ast.AST) -> Counter[Any]:
            if (path := self._named(node)) is not None:
                return Counter([path])
            match node:
                case ast.Call(func=ast.Name(id=name), args=[first, *_]) if name in RESCALERS:
                    return of(first)
                case ast.Call(args=[first]) if callee_of(node) == "square":
                    return of(first) + of(first)
                case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if power > 0:
                    return Counter({part: count * power for part, count in of(base).items()})
                case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right) if (
                    is_number(right)
                ):
                    return of(left)
                case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right) if is_number(left):
                    return of(right)
                case ast.BinOp(left, ast.Mult(), right):
                    return of(left) + of(right)
            return Counter([ast.unparse(node)])

        return of(self._tree.body)

    def _own_picks(self, node: ast.expr, name: str) -> int:
        """How often it reads a column, if it only takes whole values of it, as `mode` does."""
        uses = [one for one in self._references(node, {}) if not one.called]
        are_picks = all(one.path[0] == name and PICKERS.issuperset(one.callees) for one in uses)
        return len(uses) if are_picks else 0

    def compared_texts(self, name: str, values: Mapping[str, Any]) -> list[str] | None:
        """The texts that it compares a column with, or None if it may read the column's letters.

        `values` has the caller's variables, which may hold such texts.
        """
        texts: list[str] = []
        compared = 0
        for node in ast.walk(self._tree):
            match node:
                case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
                    pairs = [(left, right), (right, left)]
                case ast.Call(args=[_, _]) if search := search_of(node):
                    pairs = [search] if callee_of(node) == "isin" else []
                case ast.Call(func=ast.Attribute(owner, method), args=[other], keywords=[]):
                    pairs = [(owner, other)] if method in COMPARERS else []
                case ast.Call(func=ast.Attribute(owner, method)) if method in MISSING_TESTS:
                    pairs = [(owner, ast.List([], ast.Load()))]
                case _:
                    continue
            for subject, other in pairs:
                column, fills = _split_fill(subject)
                if self._named(column) != (name,):
                    continue
                compared += sum(self._own_picks(fill, name) for fill in fills)
                if (known := _known_texts(other, values)) is not None:
                    compared += 1
                    texts += known
                elif picks := self._own_picks(other, name):
                    compared += 1 + picks
                    beside = (one.value for one in ast.walk(other) if isinstance(one, ast.Constant))
                    texts += [one for one in beside if isinstance(one, str)]
        return texts if compared == sum(one.path[0] == name for one in self.references) else None

    def run(self, names: Namespaces, hooks: Hooks, sees_methods: bool) -> Any:
        return run_with_hooks(ast.unparse(self._tree), self._aliases, names, hooks, sees_methods)
