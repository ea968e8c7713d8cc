"""What the calls in a formula's code do, as far as their names and their syntax tell."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple, cast

# Methods and functions by what they do with missing values and with other rows.
MISSING_TESTS = {"isna", "isnull", "notna", "notnull", "isnan", "isfinite"}
_FILLERS = {"fillna", "nan_to_num", "combine_first", "fmax", "fmin"}
SUMS = {"add", "radd", "sub", "rsub", "subtract"}
_PRODUCTS = {"mul", "rmul", "multiply", "div", "rdiv", "divide", "truediv", "rtruediv"}
APPLIERS = {"apply", "map", "pipe", "transform"}
# The methods of pandas that fill gaps if they are given an option, and that option's name.
_FILLING_OPTIONS = {
    **dict.fromkeys(("contains", "startswith", "endswith", "match", "fullmatch"), "na"),
    **dict.fromkeys(SUMS | _PRODUCTS, "fill_value"),
    "cat": "na_rep",
    "to_numpy": "na_value",
}
POOLERS = {
    *("groupby", "rank", "qcut", "duplicated", "value_counts"),
    *("unique", "drop_duplicates", "factorize", "fromkeys", "set"),
}
# The methods of a series or frame that pair another with it by label, and keep its own labels.
PAIRERS = {
    *("fillna", "combine_first", "combine", "where", "mask", "case_when", "clip"),
    *(SUMS | _PRODUCTS),
}
_WINDOWS = {"rolling", "expanding", "ewm"}
_LAGS = {
    *("shift", "diff", "pct_change", *_WINDOWS),
    *("ffill", "bfill", "interpolate", "cumsum", "cumprod", "cummax", "cummin", "cumcount"),
}
_QUANTILES = {"quantile", "nanquantile", "percentile", "nanpercentile"}
_INTEGER_TYPE = re.compile(
    r"(?i)\bu?int(\d*(dtype)?|[_pc])\b|\b(np|numpy)\.u?(byte|short|long|longlong)\b|'[iu][1248]'"
)
LOOKUPS = {"map", "replace", "isin"}
TO_POSITIONS = {"array", "asarray", "list", "values", "to_numpy", "tolist"}
COMPARERS = {"eq", "ne", "isin", "map"}
# These are not smooth, though the last digits of their operands decide nothing.
KINKS = {
    *("maximum", "minimum", "fmax", "fmin", "clip"),
    *("abs", "absolute", "sign", "isclose", "where"),
}
FILTERS = {"where", "mask", "filter", "duplicated"}
# These choose among values, and leave their letters alone.
PICKERS = {
    *("mode", "value_counts", "unique", "min", "max", "idxmin", "idxmax", "nlargest", "nsmallest"),
    *("dropna", "head", "tail", "item", "get", "keys"),
    *("tolist", "to_list", "list", "tuple", "set", "sorted"),
}
# These give a gap an answer, as the operators of comparison do.
COMPARISONS = {
    *("between", "lt", "le", "gt", "ge", "eq", "ne", "less", "less_equal", "greater"),
    *("greater_equal", "equal", "not_equal", "digitize", "searchsorted"),
}
_ROUNDERS = {"floor", "ceil", "trunc", "fix", "round", "around", "rint", "floordiv", "floor_divide"}
_CUTTERS = {"C", "cut", "mod", *_ROUNDERS, *COMPARISONS, *LOOKUPS}
_CASTS = {"astype", "to_numpy", "array", "asarray"}
RESCALERS = {"I", "C", "center", "scale", "standardize"}
BASES = {"poly", "bs", "cr", "cc", "cs", "ns", "rcs", "vander"}
ARITHMETIC = {*RESCALERS, "Q", "log", "log1p", "exp", "sqrt", "poly", "bs", "cr", "ns", "rcs"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
OWN_SCOPE = (ast.Lambda, *_COMPREHENSIONS)


def mentions_missing(names: Iterable[str]) -> bool:
    return not (MISSING_TESTS | _FILLERS).isdisjoint(names)


def handles_missing(function: Any) -> bool:
    """Whether a function's own code tests for missing values or fills them."""
    return mentions_missing(getattr(getattr(function, "__code__", None), "co_names", ()))


def callee_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def arguments_of(call: ast.Call) -> list[ast.expr]:
    """Those by position, and then those by name."""
    return [*call.args, *(option.value for option in call.keywords)]


def _is_cast_to_integers(call: ast.Call) -> bool:
    options = arguments_of(call)
    spelt = [callee_of(call), *(map(ast.unparse, options) if callee_of(call) in _CASTS else ())]
    return any(map(_INTEGER_TYPE.search, spelt))


def _may_apply_a_cut_off(call: ast.Call) -> bool:
    """Any function may hide one, except NumPy's smooth ones."""
    if callee_of(call) not in APPLIERS or not call.args:
        return False
    is_numpys = (path_of(call.args[0]) or ("",))[0] in ("np", "numpy")
    return not is_numpys or is_cut_off(ast.Call(call.args[0], [], []))


def is_cut_off(node: ast.AST) -> bool:
    """Whether the last digits of its operands can decide its result."""
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.FloorDiv | ast.Mod)
    if isinstance(node, ast.Call):
        # The levels of a column as it stands are matched by value.
        is_bare = callee_of(node) == "C" and any(map(path_of, node.args[:1]))
        is_cutter = callee_of(node) in _CUTTERS and not is_bare
        return is_cutter or _is_cast_to_integers(node) or _may_apply_a_cut_off(node)
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return any(map(is_cut_off, ast.walk(node.elt)))
    return isinstance(node, ast.Compare)


def is_lag(call: ast.Call) -> bool:
    """A bare `diff` or `shift` is the user's own function, and may well read one row."""
    if callee_of(call) == "diff":  # That of two quartiles is their range.
        operands = [*call.args[:1], *filter(None, [_call_before(call)])]
        if Summary.QUANTILES in map(summary_of, operands):
            return False
    if callee_of(call) in APPLIERS and call.args and isinstance(call.args[0], ast.Lambda):
        return any(is_lag(one) for one in ast.walk(call.args[0]) if isinstance(one, ast.Call))
    return callee_of(call) in (_LAGS if isinstance(call.func, ast.Attribute) else {"lag"})


def _call_before(call: ast.Call) -> ast.Call | None:
    """In a chain of methods."""
    before: ast.AST = call.func
    while isinstance(before, ast.Attribute | ast.Subscript):
        before = before.value
    return before if isinstance(before, ast.Call) else None


def ends_a_window(call: ast.Call) -> bool:
    """As the `mean` of `x.rolling(3).mean()` does."""
    before = _call_before(call)
    return before is not None and callee_of(before) in _WINDOWS


class Summary(Enum):
    """A call that gives several numbers, but not one for each row."""

    QUANTILES = auto()
    MODES = auto()
    DISTINCT_VALUES = auto()


def summary_of(node: ast.AST) -> Summary | None:
    """Those by group are none: `validate` would take them as given, and a new group has none."""
    if not isinstance(node, ast.Call) or ends_a_window(node):
        return None
    callee, before = callee_of(node), _call_before(node)
    if before and callee_of(before) == "groupby":
        return None
    if callee in _QUANTILES:
        return Summary.QUANTILES
    return {"mode": Summary.MODES, "unique": Summary.DISTINCT_VALUES}.get(callee)


class Search(NamedTuple):
    key: ast.expr
    table: ast.expr  # in which each row's key is looked up


def search_of(call: ast.Call) -> Search | None:
    """The operands of `isin`, or of a `map` that applies no lambda."""
    match call.func, arguments_of(call):
        case ast.Attribute(ast.Name("np" | "numpy"), "isin"), [key, table, *_]:
            return Search(key, table)
        case ast.Attribute(key, "isin" | "map"), [table, *_] if not isinstance(table, ast.Lambda):
            return Search(key, table)
    return None


def _drops_a_level(call: ast.Call) -> bool:
    names_level = bool(call.args) or any(option.arg == "level" for option in call.keywords)
    return callee_of(call) in ("droplevel", "reset_index") and names_level


def _chain(node: ast.AST) -> Iterator[ast.Call]:
    """The calls in a chain of methods, from the last to the first."""
    call = node if isinstance(node, ast.Call) else None
    while call:
        yield call
        call = _call_before(call)


def follows_a_lag(node: ast.AST) -> bool:
    return any(map(is_lag, _chain(node)))


def drops_groups(node: ast.AST) -> bool:
    """Whether it ends a lag within groups by taking the groups out of the rows' labels."""
    return follows_a_lag(node) and any(map(_drops_a_level, _chain(node)))


def may_reorder_rows(node: ast.AST) -> bool:
    """A window within groups and a shift by dates do, and keep the rows' labels on their values."""
    calls = list(_chain(node))
    for later, earlier in pairwise(calls):
        if callee_of(earlier) in ("groupby", "resample") and not is_lag(later):
            return False  # This gives one value for each group.
    shifts = (call for call in calls if callee_of(call) == "shift")
    return drops_groups(node) or any(one.arg == "freq" for call in shifts for one in call.keywords)


def is_window_within_groups(node: ast.AST) -> bool:
    callees = {callee_of(call) for call in _chain(node)}
    return "groupby" in callees and not callees.isdisjoint(_WINDOWS)


def reads_other_rows(node: ast.AST) -> bool:
    """Whether its result may depend on the order of what is inside it, or on rows beyond ours."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.NamedExpr)
    if may_reorder_rows(node):  # Its arguments meet values that are still in their groups' order.
        return True
    return is_lag(node) or callee_of(node) in {*APPLIERS, *LOOKUPS, "reindex", "asof", "resample"}


def has_comparison_in_keys(lag: ast.Call) -> bool:
    """As in `x.groupby((year.diff() != 1).cumsum()).shift()`, which lags within spells."""
    groups = _call_before(lag)
    keys = [*groups.args, *groups.keywords] if groups and callee_of(groups) == "groupby" else []
    nodes = (node for key in keys for node in ast.walk(key))
    return any(
        isinstance(node, ast.Compare)
        or (isinstance(node, ast.Call) and callee_of(node) in COMPARISONS)
        for node in nodes
    )


def stripped_of_labels(node: ast.AST) -> ast.expr | None:
    """The values that this method is called on, if it keeps only their order."""
    match node:
        case ast.Call(func=ast.Attribute(owner, "reset_index")) if not _drops_a_level(node):
            return owner
        case ast.Attribute(owner, method) if method in TO_POSITIONS:
            return owner
    return None


def _has_filling_option(call: ast.Call) -> bool:
    """As in `job.str.contains("a", na=False)`. A value in a variable might be a gap."""
    name = _FILLING_OPTIONS.get(call.func.attr) if isinstance(call.func, ast.Attribute) else None
    for option in call.keywords if name else ():
        if option.arg == name:
            with suppress(ValueError):
                return ast.literal_eval(option.value) is not None
    return False


def is_filler(call: ast.Call) -> bool:
    if callee_of(call) == "replace":
        return bool(re.search(r"\b(nan|NA|None)\b", "".join(map(ast.unparse, call.args[:1]))))
    return callee_of(call) in _FILLERS or _has_filling_option(call)


def path_of(node: ast.AST) -> tuple[str, ...] | None:
    if isinstance(node, ast.Name):
        return None if hasattr(node, "is_local") else (node.id,)
    if isinstance(node, ast.Attribute) and (owner := path_of(node.value)):
        return (*owner, node.attr)
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=label)]):
            return (cast(str, label),)  # or any other label of a column
    return None


def real_path(node: ast.AST, aliases: Mapping[str, str]) -> tuple[str, ...] | None:
    """With a column's own name in place of the identifier that stands for it in backticks."""
    if (path := path_of(node)) is None:
        return None
    return (aliases.get(path[0], path[0]), *path[1:])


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


def with_locals_marked(code: str) -> ast.Expression:
    """The code's tree. A name that the code binds itself has the attribute `is_local`."""
    tree = ast.parse(code, mode="eval")
    if re.search(r"\b(lambda|for)\b|:=", code):
        assigned = (node.target.id for node in ast.walk(tree) if isinstance(node, ast.NamedExpr))
        for name in _local_names(tree, frozenset(assigned)):
            vars(name)["is_local"] = True
    return tree
