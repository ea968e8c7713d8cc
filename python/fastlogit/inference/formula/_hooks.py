"""Runs a formula's code with hooks around its calls, operands and results."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial
from types import CodeType
from typing import Any, NamedTuple

from fastlogit.inference.formula._calls import (
    COMPARISONS,
    LOOKUPS,
    OWN_SCOPE,
    SUMS,
    TO_POSITIONS,
    arguments_of,
    callee_of,
    follows_a_lag,
    is_cut_off,
    is_lag,
    is_window_within_groups,
    may_reorder_rows,
    path_of,
    reads_other_rows,
    real_path,
    stripped_of_labels,
    with_locals_marked,
)


class Namespaces(NamedTuple):
    """What the code runs on."""

    values: Mapping[str, Any]  # by dotted name
    functions: Mapping[str, Any]  # for the names that are called
    held: Mapping[str, Any]  # those values that came as narrow floats, in that type
    users_own: Collection[str]  # the dotted names of the functions that are the user's


class Hooks(NamedTuple):
    """What the code's calls, operands and results go through."""

    # It gets a call's text and `make`, where `make(adapt)` makes the call with `adapt(function)`.
    on_call: Callable[[str, Callable[[Callable[[Any], Any]], Any]], Any]
    on_compare: Callable[[Any], Any]  # each operand of a comparison
    on_sum: Callable[[Any], Any]  # each operand of + or -
    on_result: Callable[[Any], Any]  # what each call, attribute or subscript gives
    on_text: Callable[[Any], Any]  # a computed column, before its `.str`
    on_step: Callable[[str, Any], Any]  # the text and the result of each whole chain of methods
    on_reordered: Callable[[str, Any], Any]  # the same, for a lag that may be put in order
    on_lookup: Callable[[Callable[[], Any]], Any]  # a function that computes a lookup
    on_unlabelled: Callable[[Any], Any]  # a lag that is about to lose its labels


def _mark_uses(node: ast.AST) -> None:
    """Says which of its children may have `any_labels`, and which are a whole `lookup`.

    The middle of a chain may have any, as in `x.dropna().median()`, unless a first lag reads it
    next. A lookup is a table for `map`, or what becomes an array, as in `np.log(rates[k]).values`.
    A lag `needs_order` where it loses its labels.
    """
    lookups: list[ast.expr] = []
    if isinstance(node, ast.Attribute | ast.Subscript):
        vars(node.value).setdefault("any_labels", True)
        lookups = [node.value] if getattr(node, "attr", "") in TO_POSITIONS else []
    elif isinstance(node, ast.Call):
        callee = callee_of(node)
        if isinstance(node.func, ast.Attribute) and (is_lag(node) or callee == "groupby"):
            vars(node.func.value)["any_labels"] = follows_a_lag(node.func.value)
        if callee in LOOKUPS | TO_POSITIONS:
            lookups = arguments_of(node)
    owner = stripped_of_labels(node)
    if owner and (is_window_within_groups(owner) or may_reorder_rows(owner)):
        vars(owner)["needs_order"] = True
    for one in lookups:
        vars(one).update(any_labels=True, lookup=not isinstance(one, ast.Starred))


class _Names(NamedTuple):
    """All that the rewritten code depends on, beside its text."""

    aliases: frozenset[tuple[str, str]]
    values: frozenset[str]
    held: frozenset[str]
    users_own: frozenset[str]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, names: _Names, sees_methods: bool) -> None:
        self.named = partial(real_path, aliases=dict(names.aliases))
        self.names, self.sees_methods = names, sees_methods
        self.depth = self.cut_offs = 0  # the lambdas and loops around a node, and the cut-offs
        self.readers_of_rows = 0  # the calls around it that must see its rows as pandas has them

    @staticmethod
    def _code(text: str) -> Any:
        return ast.parse(text, mode="eval").body

    def visit(self, node: ast.AST) -> Any:
        _mark_uses(node)
        if self.depth or hasattr(node, "is_called"):
            return self._rewritten(node)
        is_result = isinstance(node, ast.Attribute | ast.Call | ast.Subscript)
        is_computed = path_of(node) is None
        ends_chain = is_result and is_computed and not getattr(node, "any_labels", False)
        text = ast.unparse(node) if ends_chain else None
        is_aligned = ends_chain and not self.readers_of_rows and may_reorder_rows(node)
        found = self._rewritten(node)
        found = self._through("_taken", found) if is_result else found
        if hasattr(node, "needs_order"):
            found = self._through("_in_order", found)
        if is_aligned:
            found = self._through("_aligned", ast.Constant(text), found)
        if ends_chain:
            found = self._through("_step", ast.Constant(text), found)
        if is_computed and getattr(node, "lookup", False):
            wrapped = self._code("_looked_up(lambda: None)")
            wrapped.args[0].body = found
            return wrapped
        return found

    def _rewritten(self, node: ast.AST) -> Any:
        if path := self.named(node):
            length = next(
                (n for n in range(len(path), 1, -1) if ".".join(path[:n]) in self.names.values), 1
            )
            key = ".".join(path[:length])
            source = "_held" if self.cut_offs and key in self.names.held else "_values"
            code = f"{source}[{key!r}]"
            for attribute in path[length:]:
                code = f"{code}.{attribute}" if self.depth else f"_taken({code}).{attribute}"
            return self._code(code)
        callee = self.named(node.func) if isinstance(node, ast.Call) else None
        is_users = ".".join(callee or ()) in self.names.users_own
        cuts, reads_rows = is_users or is_cut_off(node), is_users or reads_other_rows(node)
        self.readers_of_rows += reads_rows
        self.depth += isinstance(node, OWN_SCOPE)
        self.cut_offs += cuts
        found = super().visit(node)
        self.cut_offs -= cuts
        self.readers_of_rows -= reads_rows
        self.depth -= isinstance(node, OWN_SCOPE)
        return found

    def visit_Call(self, node: ast.Call) -> Any:
        text, path = ast.unparse(node), self.named(node.func)
        called_by_name, callee = isinstance(node.func, ast.Name), callee_of(node)
        vars(node.func)["is_called"] = True
        self.generic_visit(node)
        hook = "_summed" if callee in SUMS else "_seen" if callee in COMPARISONS else None
        if hook and self.sees_methods and not self.depth and isinstance(node.func, ast.Attribute):
            node.func.value = self._through(hook, node.func.value)
            self._hook_arguments(node, hook)
        if path and called_by_name:
            node.func = self._code(f"_functions[{path[0]!r}]")
        if self.depth:  # it runs once for each element
            return node
        node.func = self._through("_adapt", node.func)
        wrapped = self._code(f"_call({text!r}, lambda _adapt: None)")
        wrapped.args[1].body = node
        return wrapped

    def _through(self, hook: str, *operands: ast.expr) -> ast.expr:
        return ast.Call(self._code(hook), list(operands), [])

    def _hook_arguments(self, call: ast.Call, hook: str) -> None:
        call.args = [
            one if isinstance(one, ast.Starred) else self._through(hook, one) for one in call.args
        ]
        for option in call.keywords:
            if option.arg in ("other", "left", "right", "x"):  # The rest are no operands.
                option.value = self._through(hook, option.value)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if node.attr == "str":
            node.value = self._through("_text", node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub):
            node.left = self._through("_summed", node.left)
            node.right = self._through("_summed", node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if not self.depth:
            node.left = self._through("_seen", node.left)
            node.comparators = [self._through("_seen", operand) for operand in node.comparators]
        return node


@lru_cache(maxsize=1024)
def _compiled(code: str, names: _Names, sees_methods: bool) -> CodeType:
    """The checks run each term several times, and rewriting it takes longer than a run."""
    body = with_locals_marked(code).body
    tree = ast.Expression(_Rewriter(names, sees_methods).visit(body))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def run_with_hooks(
    code: str,
    aliases: Mapping[str, str],
    names: Namespaces,
    hooks: Hooks,
    sees_methods: bool,
) -> Any:
    """A cut-off or a function of the user's sees narrow floats as they were held.

    If it `sees_methods`, then `gt`, `add` and the like go through their operators' hooks.
    """
    known = _Names(
        frozenset(aliases.items()),
        frozenset(names.values),
        frozenset(names.held),
        frozenset(names.users_own),
    )
    scope = {
        "_values": names.values,
        "_held": names.held,
        "_functions": names.functions,
        "_call": hooks.on_call,
        "_seen": hooks.on_compare,
        "_summed": hooks.on_sum,
        "_taken": hooks.on_result,
        "_text": hooks.on_text,
        "_step": hooks.on_step,
        "_looked_up": hooks.on_lookup,
        "_aligned": hooks.on_reordered,
        "_in_order": hooks.on_unlabelled,
    }
    return eval(_compiled(code, known, sees_methods), scope)
