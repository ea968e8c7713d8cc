"""Every sort of factor on every type of column: Python's answer, and NULL where Python refuses."""

import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import LogisticRegression
from serving.databases import DIALECTS, connected
from serving.factors import (
    DAYS,
    DURATIONS,
    HASH,
    IDS,
    INSTANTS,
    LEVELS,
    MOMENTS,
    SETTINGS,
    factor_model,
    python_answer,
)

WORDS = [
    *("fixed", "Fixed", "fixed ", "FIXED", "\tfixed\r\n", "\xa0fixed\u3000", "ﬁxed", "other "),
    *("part time", "part  time", "Straße", "STRASSE", "STRAẞE", "İstanbul", "ISTANBUL", "none"),
    *(
        "ärzte",
        "A\u0308RZTE",
        "Arzte",
        "οδος",
        "οδοσ",
        "Москва".upper(),
        "Минск",
        "서울 ",
        "부산",
        "東京",
    ),
    *(unicodedata.normalize("NFD", "서울"), "VIỆT", "İZMIR", "izmir", "École", "大阪", "🙂"),
    *("astronaut", "Ökonom", "", " ", "nan", "NaN", "NaT", "<NA>", "n/a", "N/A", "12e4"),
]
NUMERALS = [
    *("0", "1", " 1 ", "01", "+1", "1.0", "1.", "1.00", "1e0", "2", "2.0", "2.50", "-3", "7", "30"),
    *(".5", "0.1", "0.10", "0.30000000000000004", "0.3", "100", "101", "-5", "1,0", "1_0", "0x1"),
    *("True", "false", "t", "inf", "-Infinity", "1e", "--1", "20240101", "1.5.0", "-", "."),
    *(str(HASH), f"{HASH}.0", f"+0{HASH + 1}", str(HASH + 2), str(-HASH), str(2**64 - 1)),
]
TIMES = [
    *("2020-01-02", "2020-01-02 00:00:00", "2020-01-02 00:00:00.000000", "2020-01-02T00:00"),
    *("2020-01-02 03:04:05.25", "2020-01-02T03:04:05.250000000", "2020-01-02 03:04:05"),
    *("2020-02-29", "2021-02-29", "0000-00-00", "2020-13-01", "2020-01-01 24:00:00", "1969-12-31"),
    *("2020-01-02T00:00:00Z", "2020-01-02 05:30:00+05:30", "2020-01-01 19:00:00-05", "02/01/2020"),
    *("2020-01-02 01:00+0100", "2020-01-02 00:00:00+01:00", "1960-07-01 12:00:00", "2020-01"),
    *("3:00:00", "03:00:00", "03:00:00.000000", "03:04:05.25", "0 days 03:00:00", "30 days"),
    *("2 days, 3:00:00.500000", "-1 days +22:00:00", "-1 day, 22:00:00", "5 days", "2021-07"),
]
BANDS = [
    "(0.1, 1.5]",
    "(0.10,1.5] ",
    "(30, 100]",
    "(1.5, 30.0]",
    "[0.1, 30)",
    "[30, INF)",
    "(7, 8]",
    *("(100, 200]", "[100, 200]", "(-9, -5]", "(-1, 0]", "(30, 100)", "(40, 50]", "(-inf, inf)"),
]
TEXTS = [*WORDS, *NUMERALS, *TIMES, *BANDS, "(0, 1]", "(0.0, 1.0]", "(a, b]", "(1]"]
TEXTS += [str(IDS[0]), str(IDS[1]).upper(), str(IDS[2])]
INTEGERS = [0, 1, 2, -3, -5, 7, 30, 100, 101, 20240100, 20240101, 2**60, 2**60 + 1, -HASH]
FLOATS = [0.0, -0.0, 1.0, 2.0, 0.1, 0.3, 0.5, 1.5, 2.5, 30.0, 1e9, -7.25, np.inf, -np.inf, np.nan]
NEAR = [0.1 + 0.2, float(np.float32(0.1)), 0.50000001, 0.5000001, 1.00000001, 1e300, 2.0**60]
MISREAD = [0.32246031, 0.31602769, 0.1211659369, 0.9758166593, 0.907840285551824, 0.740178949573778]

# By the name of each type of column: the values in it, and its name in each database that has it.
COLUMNS = {
    "text": (TEXTS, "TEXT", "VARCHAR", "TEXT"),
    "padded": (WORDS + NUMERALS, "CHAR(24)", None, None),
    "caseless": (WORDS, "TEXT COLLATE pg_temp.caseless", *["TEXT COLLATE NOCASE"] * 2),
    "enum": (["fixed", "FIXED", "astronaut", "1", ""], "pg_temp.job", "job", None),
    "integer": ([*INTEGERS, HASH, HASH + 1, HASH + 2], "BIGINT", "BIGINT", "INTEGER"),
    "unsigned": ([2**64 - 1, 2**64 - 2, 2**63 + 1, HASH, 1], "NUMERIC(20)", "UBIGINT", None),
    "decimal": (
        list(map(Decimal, ["0", "1", "0.1", "0.5", "2.5", "30", "7.25", HASH, HASH + 2])),
        *("NUMERIC(25, 2)", "DECIMAL(25, 2)", None),
    ),
    "double": ([*FLOATS, *NEAR, float(HASH)], "FLOAT8", "DOUBLE", "REAL"),
    "float32": ([*FLOATS, 20240101.0], "pg_temp.share", "FLOAT", None),
    "boolean": ([True, False], "BOOLEAN", "BOOLEAN", None),
    "date": ([*DAYS, date(2024, 5, 6)], "DATE", "DATE", None),
    "timestamp": ([*MOMENTS, datetime(2020, 1, 2, 0, 0, 1)], "TIMESTAMP", "TIMESTAMP", None),
    "zoned": ([*INSTANTS, datetime(1900, 1, 1, tzinfo=UTC)], "TIMESTAMPTZ", "TIMESTAMPTZ", None),
    "interval": ([*DURATIONS, timedelta(hours=100)], "INTERVAL", "INTERVAL", None),
    "time": ([time(3), time(3, 4, 5, 250000), time(23)], "TIME", "TIME", None),
    "untyped": (["1", 1, 1.0, "", "fixed", 2.5, "2020-01-02"], None, None, ""),
}

# The session writes dates and intervals otherwise than Python does.
SETUP = {
    "postgresql": [
        "CREATE COLLATION pg_temp.caseless "
        "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        "CREATE TYPE pg_temp.job AS ENUM ('fixed', 'FIXED', 'astronaut', '1', '')",
        "CREATE DOMAIN pg_temp.share AS REAL",
        "SET DateStyle = 'SQL, DMY'",
        "SET IntervalStyle = 'sql_standard'",
        "SET TIME ZONE 'Asia/Kolkata'",
    ],
    "duckdb": [
        "CREATE TYPE job AS ENUM ('fixed', 'FIXED', 'astronaut', '1', '')",
        "SET TimeZone = 'Asia/Kolkata'",
    ],
    "sqlite": [],
}


@pytest.fixture(params=DIALECTS)
def database(request):
    with connected(request.param) as database:
        for statement in SETUP[request.param]:
            database.execute(statement)
        yield database


def differences(database, model, values, dtype=None):
    """The values for which SQL does not give Python's answer, with what it gives."""
    expected = np.array([python_answer(model, value, dtype) for value in values])
    found = database.predict(model)
    agree = np.isclose(found, expected, rtol=1e-10, atol=0, equal_nan=True).all(axis=1)
    return [(values[at], found[at, 0], expected[at, 0]) for at in np.flatnonzero(~agree)]


def may_be_null(dialect, column, factor):
    """The values for which SQL cannot tell what Python would say."""
    if (dialect, column) == ("postgresql", "float32"):
        return [0.1, 0.3, 20240101]  # psycopg reads other numbers than these are in float32
    if factor in ("ids", "months"):
        return ["2021-02-29", "0000-00-00", "2020-13-01", "2020-01-01 24:00:00", "(a, b]", "(1]"]
    return []


@pytest.mark.parametrize("column", COLUMNS)
def test_each_factor_on_each_type_of_column(database, column):
    values, *types = COLUMNS[column]
    if (declared := types[DIALECTS.index(database.dialect)]) is None:
        pytest.skip("the database has no such type")
    values = [*values, None]
    database.create({"g": declared}, [[value] for value in values])
    if column == "padded":
        values = [row[0] for row in database.execute("SELECT g FROM t ORDER BY k").fetchall()]
    faults = []
    for at, name in enumerate(LEVELS):
        for model in (factor_model(name), factor_model(name, [*SETTINGS][1 + at % 2], 2 + at % 2)):
            found = differences(database, model, values, "f4" if column == "float32" else None)
            undecided = may_be_null(database.dialect, column, name)
            faults += [(name, *one) for one in found if one[0] not in undecided or one[1] == one[1]]
    assert not faults


def test_uuids(database):
    database.create({"g": "UUID"}, [[str(one)] for one in IDS])
    assert not differences(database, factor_model("ids"), IDS)


def test_blobs(database):
    values = [b"fixed", b" FIXED", b"\xff\x00", b"1", b"01", b"other", None, b"\xff\x01"]
    declared = "BYTEA" if database.dialect == "postgresql" else "BLOB"
    database.create({"g": declared}, [[value] for value in values])
    ((value, found, _),) = differences(database, factor_model("bytes"), values)
    assert value == b"\xff\x01"
    assert np.isnan(found)
    assert all(np.isnan(one[1]) for one in differences(database, factor_model("text"), values))


def test_a_column_of_lists_is_null(database):
    if database.dialect == "sqlite":
        pytest.skip("SQLite has no lists")
    database.create({"g": "TEXT[]"}, [[["fixed"]]])
    assert np.isnan(database.predict(factor_model("text"))).all()


def test_accents_in_another_order(database):
    """A Vietnamese keyboard puts the tone after the circumflex. SQLite cannot sort them."""
    values = ["Viê\u0323t", "Việt"]
    database.create({"g": "TEXT"}, [[value] for value in values])
    found = database.predict(model := factor_model("accents"))[:, 0]
    level = python_answer(model, "Việt")[0]
    assert_allclose(found, [np.nan if database.dialect == "sqlite" else level, level])


def test_duckdbs_default_collation():
    with connected("duckdb") as database:
        database.execute("SET default_collation = 'nocase.noaccent'")
        database.create({"g": "TEXT"}, [[word] for word in WORDS])
        for name in ("twins", "accents"):
            assert not differences(database, factor_model(name), WORDS)


def fit_levels(levels, **options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": pd.Series(levels).repeat(4)})
    model = LogisticRegression(categorical_features=["g"], **options)
    return model.fit(X, rng.random(len(X)) < 0.5)


@pytest.mark.filterwarnings("ignore:Column 'g' of X has levels that differ only")
def test_every_letter_that_has_a_case(database):
    """Long tables are searched otherwise than short ones, and this one has twins too."""
    letters = [one for one in map(chr, range(0x20000)) if one.casefold() != one]
    model = fit_levels([f"x{letter}" for letter in letters[::3]] + ["xa", "x\u03c3", "x\u03c2"])
    values = [f"X{form}" for one in letters for form in (one, one.lower())]
    database.create({"g": "TEXT"}, [[value] for value in values])
    assert not differences(database, model, values)


@pytest.mark.parametrize("declared", ["TEXT", "FLOAT8"])
def test_the_last_bit_of_a_number_counts(database, declared):
    """SQLite misreads about one decimal in some thousands, and these are such."""
    numbers = [*MISREAD, *np.random.default_rng(0).random(40).tolist()]
    values = [*numbers, *np.nextafter(numbers, 2e9).tolist()]
    values = list(map(repr, numbers)) if declared == "TEXT" else values
    database.create({"g": declared}, [[value] for value in values])
    assert not differences(database, fit_levels(numbers), values)


def test_hundreds_of_bands(database):
    bands = pd.cut(np.arange(0, 400, 2) + 0.5, np.arange(401))
    values = (np.arange(-2, 804) / 2).tolist()
    database.create({"g": "FLOAT8"}, [[value] for value in values])
    assert not differences(database, fit_levels(bands), values)


def test_a_factor_whose_levels_are_all_pooled(database):
    X = pd.DataFrame({"g": [*"abcdef", *[None] * 6]})
    model = LogisticRegression(min_frequency=3).fit(X, np.arange(12) > 4)
    values = ["a", "z", "", " NaN", "none", None]
    database.create({"g": "TEXT"}, [[value] for value in values])
    assert not differences(database, model, values)
    assert "SELECT" not in model.to_sql("postgresql")  # which would prevent parallel scoring


@pytest.mark.parametrize(("declared", "dtype"), [("FLOAT8", float), ("REAL", np.float32)])
def test_postgresql_reads_every_bit_whatever_extra_float_digits_says(declared, dtype):
    limits = np.finfo(dtype)
    levels = np.array([0, 1, -1 / 3, 1234567, limits.max, limits.smallest_subnormal, np.inf], dtype)
    counts = np.arange(3, 3 + len(levels))
    model = LogisticRegression(categorical_features=["g"]).fit(
        pd.DataFrame({"g": levels.repeat(counts)}),
        np.concatenate([np.arange(count) > 0 for count in counts]),
    )
    new = pd.DataFrame({"g": np.append(levels, np.array([1 + limits.eps, -np.inf], dtype))})
    whole = LogisticRegression(categorical_features=["g"]).fit(pd.DataFrame({"g": [0, 1]}), [0, 1])
    with connected("postgresql") as database:
        database.create({"g": declared}, [[value] for value in new["g"].tolist()])
        database.execute("SET extra_float_digits = 0")
        for one in (model, whole):
            assert_allclose(database.predict(one)[:, 0], one.predict_proba(new)[:, 1])


@pytest.mark.parametrize("name", ["codes", "fractions", "bands"])
def test_numerals_beyond_the_range_of_a_double(database, name):
    values = ["12e999", "-1e400", "1e-400", "1", "(1e400, 1e500]"]
    database.create({"g": "TEXT"}, [[value] for value in values])
    assert not differences(database, factor_model(name), values)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"missing": "indicator"}, {"multi_class": "ovr"}])
def test_an_extreme_number_does_not_fail_the_query(database, classes, options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"large": rng.normal(size=300) / 9, "small": rng.normal(size=300) * 1e6})
    y = np.digitize(X["large"] * 30 + rng.logistic(size=300), [0, 1][: classes - 1])
    model = LogisticRegression(C=1e3, **options).fit(X, y)
    most = np.finfo(float).max
    ordinary = [[1, 1], [0, 5e-324], [5e-324, -1e-320], [1e200, 0], [0, -1e290]]
    database.store(pd.DataFrame([*ordinary, [most, 0], [-most, most]], columns=X.columns))
    expected = model.predict_proba(pd.DataFrame(ordinary, columns=X.columns))
    for found in (database.predict(model), database.query(model)):
        assert_allclose(found[:-2], expected[:, -found.shape[1] :], rtol=1e-10, atol=1e-290)
        assert np.isnan(found[-2:]).all()


@pytest.mark.parametrize("levels", [3, 300])
def test_postgresql_can_score_text_in_parallel(levels):
    X = pd.DataFrame({"g": [f"level {at % levels}" for at in range(900)]})
    sql = LogisticRegression().fit(X, np.arange(900) % 7 == 0).to_sql("postgresql")
    with connected("postgresql") as database, database.connection.transaction(force_rollback=True):
        database.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
        database.execute("SET min_parallel_table_scan_size = 0")
        # Workers cannot read a temporary table.
        database.execute("CREATE TABLE jobs AS SELECT 'level ' || GENERATE_SERIES(1, 999) AS g")
        plan = database.execute(f"EXPLAIN SELECT SUM({sql}) FROM jobs").fetchall()
    assert any("Partial Aggregate" in line for (line,) in plan)
