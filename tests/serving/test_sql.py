"""The expressions run in real engines. `make test` starts PostgreSQL where it is installed."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import LogisticRegression


class Database:
    def __init__(self, dialect, connection, marker):
        self.dialect, self.connection, self.marker = dialect, connection, marker

    def store(self, frame, nan=False):
        """With `nan`, a float's gap is stored as that, and not as NULL."""
        types = {"i": "BIGINT", "f": "DOUBLE PRECISION", "b": "BOOLEAN", "M": "TIMESTAMP"}
        columns = [
            '"{}" {}'.format(name.replace('"', '""'), types.get(own.dtype.kind, "TEXT"))
            for name, own in frame.items()
        ]
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TEMPORARY TABLE t (k BIGINT, {', '.join(columns)})")
        floats = [nan and own.kind == "f" for own in frame.dtypes]
        for k, row in enumerate(frame.astype(object).to_numpy().tolist()):
            row = [str(one) if isinstance(one, pd.Timestamp) else one for one in row]
            row = [
                None if one != one and not kept else one
                for one, kept in zip(row, floats, strict=True)
            ]
            self.connection.execute(
                f"INSERT INTO t VALUES ({k}{f', {self.marker}' * len(row)})", row
            )

    def predict(self, model, **options):
        found = model.to_sql(self.dialect, **options)
        if isinstance(found, dict):
            assert list(found) == list(model.classes_)
        listed = ", ".join(found.values()) if isinstance(found, dict) else found
        return np.array(
            self.connection.execute(f"SELECT {listed} FROM t ORDER BY k").fetchall(), float
        )

    def check(self, model, new, **options):
        expected = model.predict_proba(new, **options)
        expected = expected[:, 1:] if expected.shape[1] == 2 else expected
        assert_allclose(self.predict(model, **options), expected, rtol=1e-10, atol=1e-290)


@pytest.fixture(params=["postgresql", "duckdb", "sqlite"])
def database(request):
    if request.param == "postgresql":
        if not (address := os.environ.get("FASTLOGIT_TEST_POSTGRES")):
            pytest.skip("needs a server's address in FASTLOGIT_TEST_POSTGRES")
        import psycopg

        connection = psycopg.connect(address, autocommit=True)
    elif request.param == "duckdb":
        import duckdb

        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    else:
        connection = sqlite3.connect(":memory:")
    yield Database(request.param, connection, "%s" if request.param == "postgresql" else "?")
    connection.close()


def test_it_gives_pythons_probabilities(database, fitted):
    model, new = fitted
    new.loc[10:13, 'in"come`\\'] = [1e90, -1e90, 1e9, -1e9]
    for nan in (False, True):
        database.store(new, nan)
        if model._one_vs_rest:  # a difference of two such scores has no digits
            database.store(new := new.drop([10, 11], errors="ignore"), nan)
        database.check(model, new)


def test_backslashes_stay_text_under_the_old_setting(database, table):
    X, y = table
    database.store(X[["job"]][:100])
    if database.dialect == "postgresql":
        database.connection.execute("SET standard_conforming_strings = off")
    database.check(LogisticRegression().fit(X[["job"]], y), X[["job"]][:100])


def test_what_python_refuses_is_null(database, table):
    X, y = table
    model = LogisticRegression(penalty=None).fit(X[["age", "grade"]], y)
    database.store(pd.DataFrame({"age": [30, np.nan, 30, 30], "grade": ["A", "A", "Z", None]}))
    expected = model.predict_proba({"age": 30, "grade": "A"})[0, 1]
    assert_allclose(database.predict(model)[:, 0], [expected, np.nan, np.nan, np.nan])
    database.store(X[["grade"]][:1])
    with pytest.raises(Exception, match="age"):
        database.predict(model)


def test_levels_of_other_types_and_offsets(database):
    rng = np.random.default_rng(0)
    k = rng.integers(3, size=(90, 5))
    X = pd.DataFrame({"id": 2**60 + k[:, 0], "rate": k[:, 1] / 10, "flag": k[:, 2] > 0})
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(12 * k[:, 3], "h")
    database.store(data := X.assign(u=rng.random(90), v=rng.random(90), w=0.0))
    for y, offset in ((k[:, 4] > 0, "u"), (k[:, 4], ["u", "v", "w"])):
        given = data.drop(columns=["v", "w"]) if offset == "u" else data
        model = LogisticRegression(categorical_features=list(X)).fit(given, y, offset=offset)
        database.check(model, given, offset=offset)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.to_sql()


def test_thousands_of_terms(database):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((6000, 1100)) < 0.5).add_prefix("x")
    X = pd.concat([X, pd.Series(np.arange(6000) // 2, name="id")], axis=1)
    database.store(X[:2])
    database.check(
        LogisticRegression(categorical_features=["id"], C=0.01).fit(X, rng.random(6000) < 0.5),
        X[:2],
    )


def test_levels_that_a_database_holds_otherwise(database):
    k = np.arange(90) % 3
    X = pd.DataFrame({"rate": np.array([0.1, 0.2, np.inf])[k]})
    X["at"] = pd.Timestamp("2020-01-01 03:00") + pd.to_timedelta(k * 250, "ms")
    model = LogisticRegression(categorical_features=list(X)).fit(
        X.astype({"rate": np.float32}), k == 1
    )
    database.store(X)
    database.check(model, X)


def test_sqlite_takes_text_in_a_column_of_numbers_for_a_gap():
    model = LogisticRegression(missing="indicator").fit(
        pd.DataFrame({"x": [1, 2, np.nan]}), [0, 1, 1]
    )
    with closing(sqlite3.connect(":memory:")) as connection:
        rows = "SELECT '' AS x UNION ALL SELECT 'n/a' UNION ALL SELECT '2.5'"
        found = connection.execute(f"SELECT {model.to_sql('sqlite')} FROM ({rows})").fetchall()
    assert_allclose(
        np.ravel(found), model.predict_proba([{"x": None}, {"x": None}, {"x": 2.5}])[:, 1]
    )
