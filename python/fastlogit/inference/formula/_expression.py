"""The Python code in one factor of a formula: what it reads, and how it is run."""

from __future__ import annotations

import ast
import keyword
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

# Methods and functions by what they do with missing values and with other rows.
_MISSING_TESTS = {"isna", "isnull", "notna", "notnull", "isnan", "isfinite"}
_FILLERS = {"fillna", "nan_to_num", "combine_first", "fmax", "fmin"}
_SUMS = {"add", "radd", "sub", "rsub", "subtract"}
_PRODUCTS = {"mul", "rmul", "multiply", "div", "rdiv", "divide", "truediv", "rtruediv"}
_APPLIERS = {"apply", "map", "pipe", "transform"}
# The methods of pandas that fill gaps if they are given an option, and that option's name.
_FILLING_OPTIONS = {
    **dict.fromkeys(("contains", "startswith", "endswith", "match", "fullmatch"), "na"),
    **dict.fromkeys(_SUMS | _PRODUCTS, "fill_value"),
    "cat": "na_rep",
    "to_numpy": "na_value",
}
_POOLERS = {"groupby", "rank", "duplicated", "value_counts"}
_LAGS = {
    *("shift", "diff", "pct_change", "rolling", "expanding", "ewm"),
    *("ffill", "bfill", "interpolate", "cumsum", "cumprod", "cummax", "cummin", "cumcount"),
}
_INTEGER_TYPE = re.compile(
    r"(?i)\bu?int(\d*(dtype)?|[_pc])\b|\b(np|numpy)\.u?(byte|short|long|longlong)\b|'[iu][1248]'"
)
_LOOKUPS = {"map", "replace", "isin"}
_COMPARERS = {"eq", "ne", "isin", "map"}
# These give a gap an answer, as the operators of comparison do.
_COMPARISONS = {
    *("between", "lt", "le", "gt", "ge", "eq", "ne", "less", "less_equal", "greater"),
    *("greater_equal", "equal", "not_equal", "digitize", "searchsorted"),
}
_ROUNDERS = {"floor", "ceil", "trunc", "fix", "round", "around", "rint", "floordiv", "floor_divide"}
_CUTTERS = {"C", "cut", "mod", *_ROUNDERS, *_COMPARISONS, *_LOOKUPS}
_CASTS = {"astype", "to_numpy", "array", "asarray"}
_RESCALERS = {"I", "C", "center", "scale", "standardize"}
_ARITHMETIC = {*_RESCALERS, "Q", "log", "log1p", "exp", "sqrt", "poly", "bs", "cr", "ns", "rcs"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OWN_SCOPE = (ast.Lambda, *_COMPREHENSIONS)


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

    @property
    def is_pooled(self) -> bool:
        """Whether it goes into a method that compares rows, other than to choose a reference."""
        chooses_reference = "treatment" in map(str.lower, self.callees)
        return not (chooses_reference or _POOLERS.isdisjoint(self.callees))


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


def mentions_missing(names: Iterable[str]) -> bool:
    return not (_MISSING_TESTS | _FILLERS).isdisjoint(names)


def handles_missing(function: Any) -> bool:
    """Whether a function's own code tests for missing values or fills them."""
    return mentions_missing(getattr(getattr(function, "__code__", None), "co_names", ()))


def _callee(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_cast_to_integers(call: ast.Call) -> bool:
    options = [*call.args, *(option.value for option in call.keywords)]
    spelt = [_callee(call), *(map(ast.unparse, options) if _callee(call) in _CASTS else ())]
    return any(map(_INTEGER_TYPE.search, spelt))


def _may_apply_a_cut_off(call: ast.Call) -> bool:
    """Any function may hide one, except NumPy's smooth ones."""
    if _callee(call) not in _APPLIERS or not call.args:
        return False
    is_numpys = (_path(call.args[0]) or ("",))[0] in ("np", "numpy")
    return not is_numpys or _is_cut_off(ast.Call(call.args[0], [], []))


def _is_cut_off(node: ast.AST) -> bool:
    """Whether the last digits of its operands can decide its result."""
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.FloorDiv | ast.Mod)
    if isinstance(node, ast.Call):
        # The levels of a column as it stands are matched by value.
        is_bare = _callee(node) == "C" and any(map(_path, node.args[:1]))
        is_cutter = _callee(node) in _CUTTERS and not is_bare
        return is_cutter or _is_cast_to_integers(node) or _may_apply_a_cut_off(node)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return any(map(_is_cut_off, ast.walk(node.elt)))
    return isinstance(node, ast.Compare)


def _is_lag(call: ast.Call) -> bool:
    """A bare `diff` or `shift` is the user's own function, and may well read one row."""
    return _callee(call) in (_LAGS if isinstance(call.func, ast.Attribute) else {"lag"})


def _has_filling_option(call: ast.Call) -> bool:
    """As in `job.str.contains("a", na=False)`. A value in a variable might be a gap."""
    name = _FILLING_OPTIONS.get(call.func.attr) if isinstance(call.func, ast.Attribute) else None
    for option in call.keywords if name else ():
        if option.arg == name:
            with suppress(ValueError):
                return ast.literal_eval(option.value) is not None
    return False


def _is_filler(call: ast.Call) -> bool:
    if _callee(call) == "replace":
        return bool(re.search(r"\b(nan|NA|None)\b", "".join(map(ast.unparse, call.args[:1]))))
    return _callee(call) in _FILLERS or _has_filling_option(call)


def _path(node: ast.AST) -> tuple[str, ...] | None:
    if isinstance(node, ast.Name):
        return None if hasattr(node, "is_local") else (node.id,)
    if isinstance(node, ast.Attribute) and (owner := _path(node.value)):
        return (*owner, node.attr)
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=label)]):
            return (cast(str, label),)  # or any other label of a column
    return None


def _local_names(node: ast.AST, bound: frozenset[str] = frozenset()) -> Iterator[ast.Name]:
    """The uses of a lambda's arguments or a comprehension's targets, within their scope."""
    outside: list[ast.AST] = []
    inner = bound
    if isinstance(node, ast.Name) and node.id in bound:
        yield node
    elif isinstance(node, ast.Lambda):
        outside = [node.args]  # for the defaults
        inner |= {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
    elif isinstance(node, _COMPREHENSIONS):
        outside = [node.generators[0].iter]
        targets = (one for loop in node.generators for one in ast.walk(loop.target))
        inner |= {one.id for one in targets if isinstance(one, ast.Name)}
    excluded = {name for part in outside for name in ast.walk(part)}
    for child in ast.iter_child_nodes(node):
        yield from (name for name in _local_names(child, inner) if name not in excluded)
    for part in outside:
        yield from _local_names(part, bound)


def _with_locals_marked(code: str) -> ast.Expression:
    """The code's tree. A name that the code binds itself has the attribute `is_local`."""
    tree = ast.parse(code, mode="eval")
    if re.search(r"\b(lambda|for)\b|:=", code):
        assigned = (node.target.id for node in ast.walk(tree) if isinstance(node, ast.NamedExpr))
        for name in _local_names(tree, frozenset(assigned)):
            vars(name)["is_local"] = True
    return tree


def _before_filling(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Attribute(owner, "fillna")):
            return owner
    return node


def _known_texts(node: ast.expr, values: Mapping[str, Any]) -> list[str] | None:
    """The texts in a constant, a collection or a mapping's keys. None if only the rows can tell."""
    try:
        value = values[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
    except (KeyError, TypeError, ValueError):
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
        self._tree = _with_locals_marked(code.strip())
        nodes = list(ast.walk(self._tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.is_column = _path(self._tree.body) is not None and not isinstance(
            self._tree.body, ast.Attribute
        )
        body = self._tree.body
        self.is_column_or_factor = self.is_column or (
            isinstance(body, ast.Call)
            and _path(body.func) == ("C",)
            and any(len(_path(first) or ()) == 1 for first in body.args[:1])
        )
        # Each call that applies a function, as `x.map(f)` does, and the names in that function.
        self.applications = {
            ast.unparse(call): re.findall(r"[\w.]+", ast.unparse(call.args[0]))
            for call in calls
            if _callee(call) in _APPLIERS and call.args and not isinstance(call.args[0], ast.Dict)
        }
        self.applies_to_each_value = (
            isinstance(body, ast.Call)
            and _callee(body) != "pipe"
            and all(option.arg != "axis" for option in body.keywords)
        )
        self.has_lag = any(map(_is_lag, calls))
        self.tests_missing = any(_callee(call) in _MISSING_TESTS for call in calls)
        self.has_cut_off = any(map(_is_cut_off, nodes))
        self.is_arithmetic = all(_callee(call) in _ARITHMETIC for call in calls) and not any(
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
        quoted = {alias: f"`{name}`" for alias, name in self._aliases.items()}
        return Expression(re.sub(r"\w+", lambda word: quoted.get(word[0], word[0]), call), True)

    def first_application(self, reference: Reference) -> str | None:
        """The call whose applied function meets its values first."""
        return next((call for call in reversed(reference.calls) if call in self.applications), None)

    def _named(self, node: ast.AST) -> tuple[str, ...] | None:
        if (path := _path(node)) is None:
            return None
        return (self._aliases.get(path[0], path[0]), *path[1:])

    def _references(self, node: ast.AST, how: dict[str, Any]) -> Iterator[Reference]:
        if path := self._named(node):
            yield Reference(path, **how)
            return
        if not isinstance(node, ast.Call):
            for child in ast.iter_child_nodes(node):
                yield from self._references(child, how)
            return
        callee, fills = _callee(node), _is_filler(node)
        how = {**how, "called": False}
        how["calls"] = (*how.get("calls", ()), ast.unparse(node))
        how["callees"] = (*how.get("callees", ()), callee)
        if fills or callee in _MISSING_TESTS:
            how["is_filled"] = True
        if _is_lag(node):
            how["is_indirect"] = True
        yield from self._references(node.func, {**how, "called": isinstance(node.func, ast.Name)})
        for at, argument in enumerate([*node.args, *(option.value for option in node.keywords)]):
            is_option = at >= len(node.args)
            is_fallback = fills or (callee in ("where", "mask", "select") and at > 0)
            own = {"is_indirect": True} if is_fallback else {}
            if callee in _LOOKUPS or (is_option and not is_fallback):
                own["is_lookup"] = True
            yield from self._references(argument, {**how, **own})

    def powers(self) -> Counter[Any]:
        """The code as a product of powers, whatever the origin and the unit of each part.

        So `I((age - 50) ** 2)` is age twice. What is no such product counts as a part itself.
        """

        def is_number(node: ast.AST) -> bool:
            return not any(self._references(node, {})) or (
                isinstance(node, ast.Call) and _callee(node) in ("mean", "median", "std", "min")
            )

        def of(node: ast.AST) -> Counter[Any]:
            if (path := self._named(node)) is not None:
                return Counter([path])
            match node:
                case ast.Call(func=ast.Name(id=name), args=[first, *_]) if name in _RESCALERS:
                    return of(first)
                case ast.Call(args=[first]) if _callee(node) == "square":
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
                case ast.Call(func=ast.Attribute(owner, method), args=[other], keywords=[]):
                    pairs = [(owner, other)] if method in _COMPARERS else []
                case ast.Call(func=ast.Attribute(owner, method)) if method in _MISSING_TESTS:
                    pairs = [(owner, ast.List([], ast.Load()))]
                case _:
                    continue
            for subject, other in pairs:
                is_column = self._named(_before_filling(subject)) == (name,)
                if is_column and (known := _known_texts(other, values)) is not None:
                    compared += 1
                    texts += known
        return texts if compared == sum(one.path[0] == name for one in self.references) else None

    def run(self, names: Namespaces, hooks: Hooks, sees_methods: bool) -> Any:
        """A cut-off or a function of the user's sees narrow floats as they were held.

        If it `sees_methods`, then `gt`, `add` and the like go through their operators' hooks.
        """
        rewriter = _Rewriter(self._named, names, sees_methods)
        tree = ast.Expression(rewriter.visit(_with_locals_marked(ast.unparse(self._tree)).body))
        scope: dict[str, Any] = {
            "_values": names.values,
            "_held": names.held,
            "_call": hooks.on_call,
        }
        scope |= {"_functions": names.functions, "_seen": hooks.on_compare}
        scope |= {"_summed": hooks.on_sum, "_taken": hooks.on_result, "_text": hooks.on_text}
        return eval(compile(ast.fix_missing_locations(tree), "<formula>", "eval"), scope)


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self,
        named: Callable[[ast.AST], tuple[str, ...] | None],
        names: Namespaces,
        sees_methods: bool,
    ) -> None:
        self.named, self.names, self.sees_methods = named, names, sees_methods
        self.depth = self.cut_offs = 0  # the lambdas and loops around a node, and the cut-offs

    @staticmethod
    def _code(text: str) -> Any:
        return ast.parse(text, mode="eval").body

    def visit(self, node: ast.AST) -> Any:
        found = self._rewritten(node)
        if self.depth or hasattr(node, "is_called"):
            return found
        is_result = isinstance(node, ast.Attribute | ast.Call | ast.Subscript)
        return self._through("_taken", found) if is_result else found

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
        cuts = ".".join(callee or ()) in self.names.users_own or _is_cut_off(node)
        self.depth += isinstance(node, _OWN_SCOPE)
        self.cut_offs += cuts
        found = super().visit(node)
        self.cut_offs -= cuts
        self.depth -= isinstance(node, _OWN_SCOPE)
        return found

    def visit_Call(self, node: ast.Call) -> Any:
        text, path = ast.unparse(node), self.named(node.func)
        called_by_name, callee = isinstance(node.func, ast.Name), _callee(node)
        vars(node.func)["is_called"] = True
        self.generic_visit(node)
        hook = "_summed" if callee in _SUMS else "_seen" if callee in _COMPARISONS else None
        if hook and self.sees_methods and not self.depth and isinstance(node.func, ast.Attribute):
            node.func.value = self._through(hook, node.func.value)
            self._hook_arguments(node, hook)
        if path and called_by_name:
            node.func = self._code(f"_functions[{path[0]!r}]")
        if self.depth:  # it runs once for each element
            return node
        node.func = ast.Call(self._code("_adapt"), [node.func], [])
        wrapped = self._code(f"_call({text!r}, lambda _adapt: None)")
        wrapped.args[1].body = node
        return wrapped

    def _through(self, hook: str, operand: ast.expr) -> ast.expr:
        return ast.Call(self._code(hook), [operand], [])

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
