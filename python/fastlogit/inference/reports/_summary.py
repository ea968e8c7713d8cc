"""A report as text, CSV, HTML, Markdown or LaTeX. The user's names stay plain text in each."""

from __future__ import annotations

import csv
import html
import io
import math
import re
import textwrap
from dataclasses import dataclass, field

import numpy as np

from fastlogit._types import Floats

_LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}
_LEAST_P = 1e-300


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _for_latex(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _for_markdown(text: str) -> str:
    """Entities are text in every dialect, and no table takes them for its own marks."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!@^]|:(?=\S)|(?<=www)\.", _entity, _one_line(text))


def _entity(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"


def _for_spreadsheets(text: str) -> str:
    """A spreadsheet would run a name such as =A1."""
    try:
        float(text)
    except ValueError:
        return f"'{text}" if len(text) > 1 and text[0] in "=+-@\t\r" else text
    return text


def _cells(values: Floats, notation: str) -> list[str]:
    return ["-" if math.isnan(value) else format(value, notation) for value in values.tolist()]


def _notation(values: Floats) -> str:
    """One for them all: enough decimals for two digits of the smallest, if that is not too many."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    decimals = max(4, 1 - math.floor(math.log10(sizes.min(initial=1))))
    return f".{decimals}f" if decimals <= 8 and sizes.max(initial=0) < 1e6 else ".3e"


def p_value(value: float, notation: str = ".4g") -> str:
    return f"<{_LEAST_P:g}" if value < _LEAST_P else _cells(np.array([value]), notation)[0]


def with_interval(values: Floats, exp: bool, digits: int) -> str:
    """An estimate and its limits, with enough decimals to tell them from no effect."""
    if np.isnan(values[0]):
        return "-"
    size = np.nanmax(np.abs(values))
    needed = 1 - math.floor(math.log10(size)) if 0 < size < 10.0**-digits * 5 else digits
    with np.errstate(over="ignore"):
        shown = np.exp(values) if exp else values
    value, low, high = (
        _cells(
            one, f".{max(needed, digits)}f" if 10.0**-digits <= one[0] < 1e5 or not exp else ".1e"
        )[0]
        for one in shown[:, None]
    )
    return f"{value} ({low}, {high})"


class Table(list[list[str]]):
    """Rows of text cells. The first is the head, unless it is the table of a report's facts."""

    def __init__(self, rows: list[list[str]], has_head: bool = True) -> None:
        super().__init__(rows)
        self.has_head = has_head

    @property
    def data(self) -> list[list[str]]:
        return [list(row) for row in self]

    def widths(self) -> list[int]:
        return [max(len(_one_line(cell)) for cell in column) for column in zip(*self, strict=True)]

    def least_width(self) -> int:
        if self.has_head:
            return sum(self.widths()[:1]) + sum(max(one + 2, 11) for one in self.widths()[1:])
        return (
            2 * max(len(_one_line(row[at] + row[at + 1])) + 1 for row in self for at in (0, 2)) + 4
        )

    def lines(self, total: int) -> list[str]:
        rows = [[_one_line(cell) for cell in row] for row in self]
        if not self.has_head:
            half = (total - 4) // 2
            return [
                f"{a}{b.rjust(half - len(a))}    {c}{d.rjust(total - half - 4 - len(c))}".rstrip()
                for a, b, c, d in rows
            ]
        widths = [max(width + 2, 11) for width in self.widths()[1:]]
        head, *body = (
            row[0].ljust(total - sum(widths)) + "".join(map(str.rjust, row[1:], widths))
            for row in rows
        )
        return [head, "-" * total, *body]

    def as_text(self) -> str:
        return Summary("", [self]).as_text().lstrip("\n")

    def as_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_for_spreadsheets, row) for row in self)
        return text.getvalue()

    def as_html(self, caption: str = "") -> str:
        def row(cells: list[str], heads: tuple[int, ...] | range) -> str:
            tags = ["th" if at in heads else "td" for at in range(len(cells))]
            inner = (f"<{t}>{html.escape(c)}</{t}>" for t, c in zip(tags, cells, strict=True))
            return f"<tr>{''.join(inner)}</tr>"

        # The classes keep a notebook from reading a $ in a name as mathematics.
        parts = ['<table class="tex2jax_ignore mathjax_ignore">']
        parts += [f"<caption>{html.escape(caption)}</caption>"] * bool(caption)
        for at, cells in enumerate(self):
            heads = (0, 2) if not self.has_head else (0,) if at else range(len(cells))
            parts.append(row(cells, heads))
        return "\n".join([*parts, "</table>"])

    def as_markdown(self) -> str:
        rows = [[_for_markdown(cell) for cell in row] for row in self]
        head = rows.pop(0) if self.has_head else [""] * len(rows[0])
        rule = [":--", *["--:"] * (len(head) - 1)]
        return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])

    def as_latex_tabular(self) -> str:
        layout = "l" + "r" * (len(self[0]) - 1) if self.has_head else "lrlr"
        body = "".join(" & ".join(map(_for_latex, cells)) + " \\\\\n" for cells in self)
        return f"\\begin{{tabular}}{{{layout}}}\n\\hline\n{body}\\hline\n\\end{{tabular}}"

    __repr__ = __str__ = as_text
    _repr_html_ = as_html


def fact_table(facts: list[tuple[str, str]]) -> Table:
    half = (len(facts) + 1) // 2
    cells = [[f"{name}:", value] for name, value in facts] + [["", ""]]
    return Table([a + b for a, b in zip(cells[:half], cells[half:], strict=False)], has_head=False)


def coefficient_table(heads: list[str], names: list[str], table: Floats) -> Table:
    """The cells for a `wald_table`. Each column keeps one notation."""
    values, errors, z, p, low, high = table.T
    p_notation = ".2e" if (p < 5e-4).any() else ".3f"
    columns = [
        names,
        *(_cells(column, _notation(column)) for column in (values, errors)),
        _cells(z, ".3f"),
        [p_value(one, p_notation) for one in p.tolist()],
        *(_cells(column, _notation(table[:, 4:])) for column in (low, high)),
    ]
    return Table([heads, *map(list, zip(*columns, strict=True))])


@dataclass(repr=False)
class Summary:
    """Prints as text, and shows as a table in a notebook. `tables` has the facts, then the rest."""

    title: str
    tables: list[Table]
    notes: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        total = max(78, *(table.least_width() for table in self.tables))
        lines = [_one_line(self.title).center(total).rstrip()]
        for table in self.tables:
            lines += ["=" * total, *table.lines(total)]
        notes = (
            textwrap.fill(_one_line(note), total, break_long_words=False, break_on_hyphens=False)
            for note in self.notes
        )
        return "\n".join([*lines, "=" * total, *notes])

    def as_csv(self) -> str:
        parts = [Table([[self.title]]), *self.tables, Table([[note] for note in self.notes])]
        return "".join(table.as_csv() for table in parts)

    def as_html(self) -> str:
        return "\n".join(
            [
                '<div class="tex2jax_ignore mathjax_ignore">',
                *(table.as_html("" if at else self.title) for at, table in enumerate(self.tables)),
                *(f"<p>{html.escape(note)}</p>" for note in self.notes),
                "</div>",
            ]
        )

    def as_markdown(self) -> str:
        # In emphasis, a note cannot start a list or a heading.
        notes = (f"*{_for_markdown(note.strip())}*" for note in self.notes)
        tables = (table.as_markdown() for table in self.tables)
        return "\n\n".join([f"**{_for_markdown(self.title.strip())}**", *tables, *notes])

    def as_latex(self) -> str:
        tables = (table.as_latex_tabular() for table in self.tables)
        return "\n\n".join([_for_latex(self.title), *tables, *map(_for_latex, self.notes)])

    __repr__ = __str__ = as_text
    _repr_html_ = as_html
