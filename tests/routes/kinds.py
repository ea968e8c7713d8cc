"""Every kind of column that can be a factor, each with other spellings of the same values."""

import unicodedata
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa


@dataclass
class Spelling:
    """Up to four values, of which a fit sees the first three. Both types hold them exactly."""

    values: list
    arrow: pa.DataType
    postgresql: str


@dataclass
class Kind:
    native: Spelling
    equal: dict[str, Spelling] = field(default_factory=dict)  # these must be scored
    similar: dict[str, Spelling] = field(default_factory=dict)  # these may be refused instead


def text(values):
    return Spelling([str(value) for value in values], pa.string(), "TEXT")


def doubles(values):
    return Spelling([float(value) for value in values], pa.float64(), "DOUBLE PRECISION")


def singles(values):
    return Spelling(list(np.array(values, np.float32)), pa.float32(), "REAL")


def integers(values):
    return Spelling(list(values), pa.int64(), "BIGINT")


def decimals(values):
    return Spelling([Decimal(str(value)) for value in values], pa.decimal128(9, 3), "NUMERIC(9, 3)")


def bands(edges, closed="right"):
    values = list(pd.IntervalIndex.from_breaks(edges, closed))
    return Spelling(values, pa.array(pd.array(values)).type, "")


def moments(values, zone=None):
    return Spelling(values, pa.timestamp("us", zone), "TIMESTAMPTZ" if zone else "TIMESTAMP")


WORDS = ["fixed", "part time", "50% it's", "freelance"]
ACCENTS = ["Zürich", "Łódź", "straße", "Århus"]
CODES = [3, 10, 200, 7]
TENTHS = [0.1, 0.25, -1.7, 0.3]
HASHES = [5, 2**63 + 11, 2**64 - 2**40, 2**62 + 2**30]
IDS = [2**60 + step for step in range(4)]
LARGE_CODES = [20240101, 20240103, 20240104, 20240105]
DAYS = [date(2020, 1, 2), date(2020, 3, 4), date(1999, 12, 31), date(2021, 5, 6)]
MIDNIGHTS = [datetime.combine(day, time()) for day in DAYS]
CLOCKS = [moment + timedelta(hours=5, microseconds=250_000) for moment in MIDNIGHTS]
INSTANTS = [moment.replace(tzinfo=ZoneInfo("America/New_York")) for moment in CLOCKS]
DURATIONS = [timedelta(hours=3), timedelta(days=2), timedelta(days=1, seconds=5), timedelta(9)]
EDGES = [0, 30, 60, 90, 120]

KINDS = {
    "text": Kind(
        text(WORDS),
        {
            "upper case": text(word.upper() for word in WORDS),
            "a space": text(f"{word} " for word in WORDS),
            "bytes": Spelling([word.encode() for word in WORDS], pa.binary(), "BYTEA"),
        },
    ),
    "untidy text": Kind(text(WORDS), {"untidy": text(f" {word.swapcase()}\t" for word in WORDS)}),
    "accents": Kind(
        text(ACCENTS),
        {
            "upper case": text(word.upper() for word in ACCENTS),
            "decomposed": text(unicodedata.normalize("NFD", word) for word in ACCENTS),
        },
    ),
    "bytes": Kind(
        Spelling([word.encode() for word in WORDS], pa.binary(), "BYTEA"), {"text": text(WORDS)}
    ),
    "codes": Kind(
        integers(CODES),
        {
            "floats": doubles(CODES),
            "float32": singles(CODES),
            "decimals": decimals(CODES),
            "narrow": Spelling(CODES, pa.uint8(), "SMALLINT"),
            "text": text(CODES),
            "text of floats": text(map(float, CODES)),
        },
    ),
    "codes as text": Kind(
        text(CODES),
        {
            "integers": integers(CODES),
            "floats": doubles(CODES),
            "text of floats": text(map(float, CODES)),
        },
    ),
    "fractions": Kind(
        doubles(TENTHS),
        {"float32": singles(TENTHS), "decimals": decimals(TENTHS), "text": text(TENTHS)},
    ),
    "float32": Kind(singles(TENTHS), {"floats": doubles(TENTHS), "text": text(TENTHS)}),
    "decimals": Kind(decimals(TENTHS), {"floats": doubles(TENTHS)}),
    "hashes": Kind(
        Spelling(HASHES, pa.uint64(), "NUMERIC(20)"),
        {"text": text(HASHES)},
        {"floats": doubles(HASHES)},
    ),
    "neighbouring ids": Kind(integers(IDS), {"text": text(IDS)}, {"floats": doubles(IDS)}),
    "large codes": Kind(
        integers(LARGE_CODES), {"floats": doubles(LARGE_CODES)}, {"float32": singles(LARGE_CODES)}
    ),
    "booleans": Kind(
        Spelling([False, True], pa.bool_(), "BOOLEAN"),
        {"integers": integers([0, 1]), "text": text([False, True])},
        {"letters": text("ft")},
    ),
    "dates": Kind(
        Spelling(DAYS, pa.date32(), "DATE"),
        {"midnights": moments(MIDNIGHTS), "text": text(DAYS), "long text": text(MIDNIGHTS)},
        {"other text": text(day.strftime("%d/%m/%Y") for day in DAYS)},
    ),
    "clock times": Kind(
        moments(CLOCKS),
        {"ISO text": text(moment.isoformat() for moment in CLOCKS)},
    ),
    "zoned times": Kind(
        moments(INSTANTS, "America/New_York"),
        {
            "another zone": moments(
                [moment.astimezone(ZoneInfo("Asia/Tokyo")) for moment in INSTANTS], "Asia/Tokyo"
            ),
            "text": text(INSTANTS),
        },
    ),
    "durations": Kind(
        Spelling(DURATIONS, pa.duration("us"), "INTERVAL"),
        {"text": text(DURATIONS), "pandas' text": text(map(pd.Timedelta, DURATIONS))},
    ),
    "bands": Kind(
        bands(EDGES),
        {"float edges": bands(np.array(EDGES, float)), "text": text(bands(EDGES).values)},
        # Unless the fit's column declared the fourth band, its number lies in no known one.
        {"raw numbers": doubles([0.5, 60, 60.01, 100]), "raw integers": integers([30, 31, 90, 91])},
    ),
    # The fit sees all of these bands, so no number within them may be refused.
    "right-closed bands": Kind(
        bands([-np.inf, 0.5, 30, np.inf]),
        {
            "numbers at the upper edges": doubles([0.5, 30, 1e300]),
            "numbers past the lower edges": doubles([-1e300, 0.51, 30.01]),
            "integers": integers([0, 30, 31]),
            "float32": singles([0.5, 0.51, 30.01]),
            "decimals": decimals([0.5, 30, 30.01]),
            "numbers as text": text([0.5, 30, 31]),
        },
    ),
    "left-closed bands": Kind(
        bands(EDGES[:4], "left"),
        {
            "numbers at the lower edges": doubles([0, 30, 60]),
            "numbers short of the upper edges": doubles([29.99, 59.99, 89.99]),
            "integers": integers([29, 30, 89]),
        },
    ),
}
