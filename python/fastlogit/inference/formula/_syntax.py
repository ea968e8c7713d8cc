"""Rule 4, for the text: operators that would be misread are refused, with the right spelling."""

from __future__ import annotations

import ast
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from fastlogit._frames.names import near_miss
from fastlogit.inference.formula._expression import Expression, Reference
from fastlogit.inference.formula._transforms import formulaic

_FROM_R = {
    "factor": "C(g)",
    "as.factor": "C(g)",
    "relevel": "C(g, Treatment('reference'))",
    "cbind": "'successes + failures ~ x', or pass trials=",
    "offset": "logit(formula, data, offset='column')",
    "i": "C(time, Treatment(reference)):treated, or C(g, Treatment(reference)) for one factor",
    "strata": "clogit(formula, data, groups='column')",
    "ordered": "C(y, levels=[...])",
    "ifelse": "np.where(test, yes, no)",
    "is.na": "x.isna()",
}
# formulaic takes columns of these names for the constant and the dot, unless they are in code.
_RESERVED = ("1", ".")


@dataclass
class Parsed:
    left: list[Expression]
    terms: list[list[tuple[str, str]]]  # each factor's text, and how formulaic would evaluate it
    has_dot: bool


def expressions_of(terms: list[list[tuple[str, str]]]) -> dict[str, Expression]:
    return {
        text: Expression(text, how == "python")
        for term in terms
        for text, how in term
        if how != "literal"
    }


def containing_terms(terms: list[list[tuple[str, str]]]) -> list[list[int]]:
    """For each term, the positions of those that are its product with something more."""
    parts = {text: one.powers() for text, one in expressions_of(terms).items()}
    powers = [sum((parts.get(text, Counter()) for text, _ in term), Counter()) for term in terms]
    products = [at for at, own in enumerate(powers) if own.total() > 1]
    return [[at for at in products if own and own < powers[at]] for own in powers]


def unknown_name(reference: Reference, table: Any) -> ValueError:
    name, dotted = reference.path[0], ".".join(reference.path)
    names = [label for label in table.columns if isinstance(label, str)]
    if reference.called and hasattr(np, name):
        hint = f" Write np.{name}."
    elif columns := [one for one in names if "." in one and f"{dotted}.".startswith(f"{one}.")]:
        hint = f" Write that column as Q({columns[0]!r})."
    elif close := near_miss(name, names):
        hint = f" Did you mean {close!r}?"
    else:
        hint = ""
    what = "a function that the formula knows" if reference.called else "a column of the data"
    return ValueError(f"{name!r} is not {what}.{hint}")


def masked(formula: str) -> str:
    """With what is in quotes blanked out."""
    quoted = r"""'[^']*'|"[^"]*"|`[^`]*`"""
    return re.sub(quoted, lambda match: f"'{' ' * (len(match[0]) - 2)}'", formula)


def _refuse_r(formula: str, functions: Collection[str]) -> None:
    for name in re.findall(r"(?<![\w.])([\w.]+)\s*\(", masked(formula)):
        if name in _FROM_R and name not in functions:
            raise ValueError(f"{name}() is R's. Here, write {_FROM_R[name]}.")


def _unreadable(formula: str, columns: list[Any], fault: Exception) -> ValueError:
    for word in re.findall(r"\w+", formula):
        if keyword.iskeyword(word) and word in columns and f"'{word}'" not in formula:
            return ValueError(
                f"Column {word!r} is named like a Python keyword. Write it as Q({word!r})."
            )
    is_python = re.search(r"[)\]]\.\w|[<>&]|[=!]=", masked(formula))
    hint = " Wrap a comparison or a chain of method calls in I(...)." if is_python else ""
    reason = str(fault).partition("\n")[0].rstrip(".")  # the rest is coloured for a terminal
    return ValueError(f"Cannot read the formula {formula!r}: {reason}.{hint}")


def _is_token(node: Any) -> bool:
    return not hasattr(node, "operator")


def _is_number(node: Any) -> bool:
    return _is_token(node) and node.kind.value == "value"


def _spelt(node: Any, nested: bool = False) -> str:
    """As Python code."""
    if _is_token(node):
        return (
            node.token
            if node.kind.value != "name" or node.token.isidentifier()
            else f"`{node.token}`"
        )
    symbol = {"^": "**", ":": "*"}.get(node.operator.symbol, node.operator.symbol)
    text = (symbol if symbol == "**" else f" {symbol} ").join(
        _spelt(arg, True) for arg in node.args
    )
    return f"({text or symbol})" if nested else text or symbol


def _nodes(root: Any) -> Iterator[Any]:
    """Each before its arguments. A sum of thousands of terms is too deep for recursion."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += [] if _is_token(node) else reversed(node.args)


def _variables(root: Any) -> set[str]:
    leaves = (node for node in _nodes(root) if _is_token(node) or not node.args)
    return {node.token if _is_token(node) else "." for node in leaves if not _is_number(node)}


def _is_arithmetic(node: Any) -> bool:
    """Whether an operator does nothing to terms, so that it must have been meant for numbers."""
    symbol, args = node.operator.symbol, node.args
    if symbol in ("**", "^"):
        return len(_variables(args[0])) < 2 and "." not in _variables(args[0])
    if len(args) != 2 or symbol in ("~", "|"):
        return False
    if symbol != ":" and any(_is_number(arg) and arg.token not in ("0", "1") for arg in args):
        return True
    if symbol in ("*", ":"):
        return all(map(_is_token, args)) and args[0].token == args[1].token
    if symbol != "-":
        return False
    earlier = _variables(args[0])
    return "." not in earlier and not _variables(args[1]) <= earlier


def _refuse_arithmetic(root: Any) -> None:
    for node in filter(_is_arithmetic, filterfalse(_is_token, _nodes(root))):
        if node.operator.symbol in ("+", "-"):
            # The terms before the last one are no part of it.
            before = node.args[0]
            while not _is_token(before) and before.operator.symbol == "+":
                before = before.args[-1]
            code = f"{_spelt(before)} {node.operator.symbol} {_spelt(node.args[1], True)}"
        else:
            code = _spelt(node)
        raise ValueError(
            f"In a formula, {node.operator.symbol} works on terms and not on numbers, and here it "
            f"would not do what it says. For arithmetic, write I({code})."
        )


def _refuse_left_side(node: Any) -> None:
    if _is_token(node):
        return
    if node.operator.symbol == "+" and len(node.args) == 2 and all(map(_is_token, node.args)):
        return
    raise ValueError(
        f"The left side, {_spelt(node)}, would be read as terms and not as arithmetic. For counts, "
        "write 'successes ~ x' with trials=, or 'successes + I(total - successes) ~ x'. For any "
        "other arithmetic, use I(...)."
    )


def _reserved_names_as_code(formula: str) -> str:
    """The formula with {`1`} in place of a term `1`."""
    for token in reversed(list(formulaic.parser.algos.tokenize(formula))):
        start = token.source_start
        if token.token in _RESERVED and formula[start : start + 3] == f"`{token.token}`":
            formula = f"{formula[:start]}{{`{token.token}`}}{formula[start + 3 :]}"
    return formula


def _brackets_escaped(formula: str) -> str:
    """formulaic counts the brackets in a call's strings, but not escapes such as \\x28."""

    def escaped(match: re.Match[str]) -> str:
        if match[0][0] == "`" or not re.search(r"[][(){}]", match[0]) or match["prefix"] == "f":
            return match[0]
        text = repr(ast.literal_eval(match[0]))
        return re.sub(r"[][(){}]", lambda bracket: f"\\x{ord(bracket[0]):x}", text)

    string = r"""(?P<prefix>\b[rf])?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    return re.sub(f"`[^`]*`|{string}", escaped, formula)


def _factor(factor: Any) -> tuple[str, str]:
    is_reserved = factor.expr in [f"`{name}`" for name in _RESERVED]
    return factor.expr, "python" if is_reserved else factor.eval_method.value


def parse(formula: str, columns: list[Any], functions: Collection[str]) -> Parsed:
    """`columns` are the ones that a dot may stand for, and `functions` are the caller's own."""
    if not isinstance(formula, str):
        raise ValueError(f"The formula must be text such as 'y ~ x', got {formula!r}.")
    _refuse_r(formula, functions)
    faults = formulaic.errors.FormulaicError, SyntaxError
    try:
        tree = formulaic.parser.DefaultFormulaParser().get_ast(
            code := _reserved_names_as_code(_brackets_escaped(formula))
        )
    except faults as fault:
        raise _unreadable(formula, columns, fault) from fault
    wrong_form = ValueError(f"The formula must have the form 'y ~ x + ...', got {formula!r}.")
    if tree is None or _is_token(tree) or tree.operator.symbol != "~" or len(tree.args) != 2:
        raise wrong_form
    _refuse_left_side(tree.args[0])
    _refuse_arithmetic(tree.args[1])

    def read(available: list[Any]) -> Any:
        try:
            names = [f"`{name}`" if name in _RESERVED else name for name in available]
            context = {"__formulaic_variables_available__": names}
            parsed = formulaic.Formula(code, _context=context)
        except faults as fault:
            raise _unreadable(formula, columns, fault) from fault
        if not all(isinstance(side, formulaic.SimpleFormula) for side in (parsed.lhs, parsed.rhs)):
            raise wrong_form
        return [
            [[_factor(factor) for factor in term.factors] for term in side]
            for side in (parsed.lhs, parsed.rhs)
        ]

    left, terms = read(columns)
    responses = list(expressions_of(left).values())
    if has_dot := "." in _variables(tree.args[1]):
        used = {reference.path[0] for one in responses for reference in one.references}
        if unnamed := [label for label in columns if not isinstance(label, str)]:
            raise ValueError(f"A dot needs columns named by text, and one is {unnamed[0]!r}.")
        terms = read([label for label in columns if label not in used])[1]
    for expression in (*responses, *expressions_of(terms).values()):
        if expression.has_caret:
            right = re.sub(r" ?\^ ?", "**", expression.text)
            raise ValueError(f"In Python, ^ is not a power. Write {right}, or != for exclusive or.")
    if not responses:
        raise wrong_form
    return Parsed(responses, terms, has_dot)
