"""How each database spells names, text and numbers. A user's text never becomes code."""

from __future__ import annotations

import math
from typing import Any

_LARGEST_EXPONENT = 690  # e to this, times the most classes, is still a double


class Dialect:
    """PostgreSQL's, which the others amend."""

    double, quote, character = "DOUBLE PRECISION", '"', "CHR"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"

    def name(self, label: Any) -> str:
        if not (text := str(label)) or "\0" in text:
            raise ValueError(f"Column {label!r} cannot be named in SQL. Rename it, and fit again.")
        return self.quote + text.replace(self.quote, 2 * self.quote) + self.quote

    def text(self, value: str) -> str | None:
        """None if no column can hold it."""
        if "\0" in value:
            return None
        quoted = "'" + value.replace("'", "''") + "'"
        # This form means the same whatever standard_conforming_strings says.
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def blob(self, value: bytes) -> str:
        return f"DECODE('{value.hex()}', 'hex')"

    def number(self, value: float) -> str:
        """With an exponent, or DuckDB would take it for a short decimal."""
        if math.isinf(value):
            return "-" * (value < 0) + self.infinity
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def as_double(self, column: str, may_be_boolean: bool = False) -> str:
        """NaN counts as missing."""
        if may_be_boolean:  # which has no cast to a float
            text = self.as_text(column)
            column = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
        return f"NULLIF(CAST({column} AS {self.double}), 'NaN')"

    def exp(self, power: str) -> str:
        """It would fail out of range. GREATEST and LEAST would turn a NULL into their bound."""
        return (
            f"EXP(FLOAT8SMALLER(FLOAT8LARGER({power}, -{_LARGEST_EXPONENT}), {_LARGEST_EXPONENT}))"
        )


class _Lenient(Dialect):
    """Backslashes are plain, booleans are numbers, and an overflow is infinite."""

    def text(self, value: str) -> str:
        parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]
        return f"({f' || {self.character}(0) || '.join(parts)})" if parts[1:] else parts[0]

    def as_double(self, column: str, may_be_boolean: bool = False) -> str:
        return super().as_double(column)

    def exp(self, power: str) -> str:
        return f"EXP({power})"


class _DuckDB(_Lenient):
    def blob(self, value: bytes) -> str:
        return f"UNHEX('{value.hex()}')"


class _SQLite(_Lenient):
    # In double quotes, the name of a column that is not there would be read as text.
    double, quote, character = "REAL", "`", "CHAR"
    infinity = "9e999"

    def blob(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def as_double(self, column: str, may_be_boolean: bool = False) -> str:
        """Any column may hold text. Unless it spells a number, that counts as missing, not as 0."""
        number = f"CAST({column} AS REAL)"
        return f"CASE WHEN {number} = {column} OR TYPEOF({column}) = 'integer' THEN {number} END"

    def as_text(self, column: str) -> str:
        return f"{super().as_text(column)} COLLATE BINARY"


DIALECTS = {"postgresql": Dialect(), "duckdb": _DuckDB(), "sqlite": _SQLite()}
