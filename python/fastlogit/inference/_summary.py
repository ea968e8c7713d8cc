"""A report as text, HTML or LaTeX. Names from the user's data stay plain text in each."""

from __future__ import annotations

import html
import math
import textwrap
from dataclasses import dataclass, field

from .._types import Floats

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


def _figure(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "-"
    fixed = value == 0 or 10.0 ** (2 - decimals) <= abs(value) < 1e6
    return f"{value:.{decimals}f}" if fixed else f"{value:.2e}"


def table_rows(names: list[str], table: Floats) -> list[list[str]]:
    """The cells for the rows of a `wald_table`."""
    return [
        [
            name,
            _figure(value, 4),
            _figure(error, 4),
            *("-" if math.isnan(v) else f"{v:.3f}" for v in (z, p)),
            _figure(low, 4),
            _figure(high, 4),
        ]
        for name, (value, error, z, p, low, high) in zip(names, table.tolist(), strict=True)
    ]


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


@dataclass(repr=False)
class Summary:
    """Prints as text, and shows as a table in a notebook."""

    title: str
    facts: list[tuple[str, str]]
    tables: list[list[list[str]]]  # the first row of each is its head
    notes: list[str] = field(default_factory=list)

    def _fact_rows(self) -> list[list[str]]:
        half = (len(self.facts) + 1) // 2
        cells = [[f"{name}:", value] for name, value in self.facts] + [["", ""]]
        return [left + right for left, right in zip(cells[:half], cells[half:], strict=False)]

    def as_text(self) -> str:
        facts = [[_one_line(cell) for cell in row] for row in self._fact_rows()]
        tables = [[[_one_line(cell) for cell in row] for row in table] for table in self.tables]
        widths = [
            max(map(len, column))
            for column in zip(*(row for t in tables for row in t), strict=True)
        ]
        widths[1:] = [max(width + 2, 11) for width in widths[1:]]
        half = max(len(row[at]) + len(row[at + 1]) + 1 for row in facts for at in (0, 2))
        total = max(sum(widths), 2 * half + 4, 78)
        half, widths[0] = (total - 4) // 2, total - sum(widths[1:])

        lines = [_one_line(self.title).center(total).rstrip(), "=" * total]
        for a, b, c, d in facts:
            lines.append(
                f"{a}{b.rjust(half - len(a))}    {c}{d.rjust(total - half - 4 - len(c))}".rstrip()
            )
        for table in tables:
            rows = [
                row[0].ljust(widths[0]) + "".join(map(str.rjust, row[1:], widths[1:]))
                for row in table
            ]
            lines += ["=" * total, rows[0], "-" * total, *rows[1:]]
        lines.append("=" * total)
        return "\n".join(
            lines
            + [
                textwrap.fill(
                    _one_line(note), total, break_long_words=False, break_on_hyphens=False
                )
                for note in self.notes
            ]
        )

    def as_html(self) -> str:
        def row(cells: list[str], heads: tuple[int, ...] | range) -> str:
            tags = ["th" if at in heads else "td" for at in range(len(cells))]
            return (
                "<tr>"
                + "".join(f"<{t}>{html.escape(c)}</{t}>" for t, c in zip(tags, cells, strict=True))
                + "</tr>"
            )

        # The classes keep a notebook from reading a $ in a name as mathematics.
        parts = [
            '<div class="tex2jax_ignore mathjax_ignore">',
            f"<table><caption>{html.escape(self.title)}</caption>",
        ]
        parts += [row(cells, (0, 2)) for cells in self._fact_rows()] + ["</table>"]
        for head, *body in self.tables:
            parts += [
                "<table>",
                row(head, range(len(head))),
                *(row(cells, (0,)) for cells in body),
                "</table>",
            ]
        return "\n".join(
            [*parts, *(f"<p>{html.escape(note)}</p>" for note in self.notes), "</div>"]
        )

    def as_latex(self) -> str:
        def escaped(text: str) -> str:
            return _one_line(text).translate(str.maketrans(_LATEX))

        def tabular(layout: str, rows: list[list[str]]) -> str:
            body = "".join(" & ".join(map(escaped, cells)) + " \\\\\n" for cells in rows)
            return f"\\begin{{tabular}}{{{layout}}}\n\\hline\n{body}\\hline\n\\end{{tabular}}"

        tables = [tabular("l" + "r" * (len(table[0]) - 1), table) for table in self.tables]
        return "\n\n".join(
            [
                escaped(self.title),
                tabular("lrlr", self._fact_rows()),
                *tables,
                *map(escaped, self.notes),
            ]
        )

    __repr__ = __str__ = as_text
    _repr_html_ = as_html
