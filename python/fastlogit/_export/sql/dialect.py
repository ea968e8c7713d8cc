"""How a database spells names, text and numbers. A user's text never becomes code."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from fastlogit._data.spelling import NUMBER_PATTERN
from fastlogit._export.slot_table import is_encodable
from fastlogit._export.sql import folding

_LONGEST_CASE = 32  # past this many branches, a search in an array is quicker to plan and to run
# The matcher's grammar, without the backslashes and colons that a database or driver may change.
NUMERAL = NUMBER_PATTERN.replace(r"\d", "[0-9]").replace(r"\.", "[.]").replace("(?:", "(")
_BEYOND_PRINTABLE_ASCII = "*[^ -~]*"
DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"

# Drivers look for their parameters even within quotes: psycopg for `%`, and SQLAlchemy for
# `:name`, and for `\:`, which it takes for a colon.
PLACEHOLDER = r"%|(?<!\w):(?=[\w$])|(?<=\\):"


def case(branches: Iterable[tuple[str, str]], otherwise: str, subject: str = "") -> str:
    """Without a subject, the branches have conditions. With one, they have its values."""
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return f"{f'CASE {subject}'.rstrip()} {whens} ELSE {otherwise} END" if whens else otherwise


def as_regex(pattern: str) -> str:
    """The regular expression for a GLOB pattern."""
    special = {"*": ".*", ".": "[.]"}
    regex = re.sub(r"\[[^\]]+\]|.", lambda match: special.get(match[0], match[0]), pattern)
    return f"^{regex}$".removeprefix("^.*").removesuffix(".*$")


class Dialect:
    """What the databases share.

    A column's type is not known when its SQL is written, so a factor is read as its `sql_type` and
    its `as_text`, which hold for every column. The types are 'gap' (NULL or NaN), 'text',
    'blob', 'boolean', 'exact' (integers and decimals), 'double', 'float' (of 32 bits), 'time'
    (dates, timestamps and times of day), 'interval' and 'other'.
    """

    double, blob_type, quote, find, greatest = "DOUBLE PRECISION", "BLOB", '"', "STRPOS", "GREATEST"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"
    fence = ""  # keeps the planner from copying a subquery's expressions to each of their uses
    has_subqueries = True  # in `let`
    most_growth = 0.0  # by which a factor's expression may be longer, if that spares a subquery
    has_float32 = True
    sends_float32_as_text = False  # so that some drivers give the nearest double to its digits

    # Names and literals

    def name(self, label: Any) -> str:
        if not (text := str(label)) or "\0" in text:
            raise ValueError(f"Column {label!r} cannot be named in SQL. Rename it, and fit again.")
        return self.quote + text.replace(self.quote, 2 * self.quote) + self.quote

    def identity(self, label: Any) -> bytes:
        """What the database tells a name by. Even in quotes, it ignores the case of A to Z."""
        return str(label).encode().lower()

    def can_hold(self, text: str) -> bool:
        return is_encodable(text)

    def _character(self, code: int) -> str:
        return f"CHR({code})"

    def text(self, value: str) -> str:
        """Whatever a driver or an editor might change is written as its code."""
        parts = re.split(f"([\0-\x1f]|{PLACEHOLDER})", value)
        pieces = [
            self._character(ord(part)) if at % 2 else "'" + part.replace("'", "''") + "'"
            for at, part in enumerate(parts)
            if part or not value
        ]
        return f"({' || '.join(pieces)})" if pieces[1:] else pieces[0]

    def blob(self, value: bytes) -> str:
        raise NotImplementedError

    def number(self, value: float) -> str:
        """With an exponent, or DuckDB would take it for a short decimal."""
        if math.isinf(value):
            return f"-{self.infinity}" if value < 0 else self.infinity
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"

    def exact_number(self, value: float) -> str:
        """For a comparison, in which the last bit counts."""
        return self.number(value)

    # Intermediate values

    def variable(self, name: str) -> str:
        """How an expression in `let` refers to a value of the layer before."""
        return name

    def let(self, layers: Sequence[Mapping[str, str]], result: str) -> str:
        """An expression that computes each layer's values in turn, and then the result."""
        return f"({self.query(layers, {'_v': result})})"

    def query(
        self,
        layers: Sequence[Mapping[str, str]],
        results: Mapping[str, str],
        table: str = "",
        kept: Sequence[str] = (),
    ) -> str:
        """WITH lists the layers side by side, where subqueries would outgrow SQLite's parser."""
        selects = []
        for at, layer in enumerate([*layers, results]):
            columns = [one if one == name else f"{one} AS {name}" for name, one in layer.items()]
            source = f"_layer{at - 1}" if at else table
            select = f"SELECT {', '.join([*kept, *columns])}"
            selects.append(f"{select} FROM {source}" if source else select)
        steps = [f"_layer{at} AS ({one}{self.fence})" for at, one in enumerate(selects[:-1])]
        return f"WITH {', '.join(steps)} {selects[-1]}" if steps else selects[-1]

    # Tables of constants

    def lookup(self, subject: str, table: Mapping[str, str], otherwise: str) -> str:
        """The result for the subject's value. A result may be "NULL".

        The subject must be a variable, as DuckDB computes it anew for each branch of a CASE.
        """
        found = {key: result for key, result in table.items() if result != "NULL"}
        if len(found) <= _LONGEST_CASE:
            return case(table.items(), otherwise, subject)
        if refused := [key for key in table if key not in found]:
            otherwise = case([(f"{subject} IN ({', '.join(refused)})", "NULL")], otherwise)
        search = self._search(subject, ", ".join(found), ", ".join(found.values()))
        return f"COALESCE({search}, {otherwise})"

    def _search(self, subject: str, keys: str, results: str) -> str:
        raise NotImplementedError

    def pick(self, position: str, values: Sequence[float]) -> str:
        """The value at a position from 1 on, or NULL for NULL."""
        raise NotImplementedError

    # Columns

    def sql_type(self, column: str) -> str:
        raise NotImplementedError

    def as_text(self, column: str) -> str:
        """With its padding, with dates in ISO 8601, and under a collation that compares bytes."""
        raise NotImplementedError

    def as_unrounded_text(self, column: str) -> str:
        """As `as_text`, but NULL where the session's settings may have rounded a float."""
        return self.as_text(column)

    def as_double(self, column: str, may_be_boolean: bool = False) -> str:
        """NULL for a gap. Anything else that is no number gives infinity or an error."""
        return f"NULLIF(CAST({column} AS {self.double}), 'NaN')"

    def stored_numbers(self, column: str, bind: Callable[[str], str]) -> dict[str, str]:
        """For each type of number, the very double that a column of that type holds.

        The expressions use the column only through `bind`, which names an intermediate value.
        """
        text = bind(self.as_text(column))
        double = f"CAST({text} AS {self.double})"
        widened = f"CAST(CAST({text} AS REAL) AS {self.double})"
        return {"exact": double, "double": double, "float": widened}

    def blob_as_text(self, blob: str) -> str:
        """Right for printable ASCII. Other bytes may come out behind a backslash."""
        return f"CAST({blob} AS TEXT)"

    def interval_microseconds(self, text: str) -> str:
        """NULL if it has years, on whose length drivers differ."""
        return "NULL"

    # Text

    def matches(self, text: str, pattern: str) -> str:
        """Whether the whole text fits a GLOB pattern of `*`, `[...]` and plain characters."""
        raise NotImplementedError

    def bytewise(self, variable: str) -> str:
        """A text variable, to be compared byte by byte."""
        return variable

    def is_unusual(self, text: str) -> str:
        return self.matches(text, _BEYOND_PRINTABLE_ASCII)

    def is_numeral(self, text: str) -> str:
        raise NotImplementedError

    def parse_numeral(self, text: str) -> str:
        return f"CAST({text} AS {self.double})"

    def day_number(self, text: str) -> str:
        """The days from 1970 to a text that fits DAY, or NULL if there is no such day."""
        raise NotImplementedError

    def _composed(self, text: str) -> str:
        raise NotImplementedError

    def folded_key(self, key: str) -> str:
        """What `fold` gives for a text that Python folds to this key."""
        return key

    def fold(self, text: str, keys: Collection[str]) -> str:
        """Folds any text so far that it equals one of the keys just if it does in Python."""
        changes = dict(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True))
        text = f"TRIM({text}, {self._spaces()})"
        for character, form in folding.changes_towards(keys).items():
            if form == folding.decomposed(character):
                continue
            if len(form := folding.composed(form)) == 1:
                changes[character] = form
            else:
                text = f"REPLACE({text}, {self.text(character)}, {self.text(form)})"
        before, after = self.text("".join(changes)), self.text("".join(changes.values()))
        return self._composed(f"TRANSLATE({text}, {before}, {after})")

    def _spaces(self) -> str:
        return self.text(folding.spaces())

    # Arithmetic

    def finite(self, value: str) -> str:
        """NULL in place of infinity and NaN."""
        return f"NULLIF(NULLIF({value}, {self.infinity}), -{self.infinity})"

    def exp(self, power: str) -> str:
        return f"EXP({power})"

    def in_range(self, value: str, coef: float) -> str:
        """The value, such that its product with a coefficient of this size raises no error."""
        return value
