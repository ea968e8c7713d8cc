"""Every kind of column, in every container, on every way out: all agree, or refuse by name.

The right answers come from scikit-learn and statsmodels, which are given the codes that the
column was made of, and so need no matching at all.
"""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import psycopg
import pytest
import sklearn.linear_model
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import fastlogit
from fastlogit import LogisticRegression, OnlineLogisticRegression
from routes.containers import arrow_table, frames, new_rows, single_rows
from routes.kinds import KINDS

ROWS, GAP, UNSEEN = 240, -1, 3
EACH_KIND = pytest.mark.parametrize("name", KINDS)


@dataclass
class Case:
    """Training rows, new rows with each code once, and the right answers for those."""

    name: str
    codes: np.ndarray
    x: np.ndarray
    y: np.ndarray
    new_codes: np.ndarray
    new_x: np.ndarray

    @property
    def kind(self):
        return KINDS[self.name]

    def table(self, rows=slice(None)):
        return arrow_table(self.kind.native, self.codes[rows], x=self.x[rows], y=self.y[rows])

    def new_tables(self, rows=slice(None)):
        """Each spelling's name, whether it may be refused, the spelling and the table."""
        kind = self.kind
        for label, spelling in {"native": kind.native, **kind.equal, **kind.similar}.items():
            spare = ["unused"] * len(self.new_x[rows])
            table = arrow_table(spelling, self.new_codes[rows], spare=spare, x=self.new_x[rows])
            yield label, label in kind.similar, spelling, table.select(["x", "spare", "g"])

    def penalised(self):
        def one_hot(codes, x):
            return np.column_stack([codes[:, None] == np.unique(self.codes), x])

        stock = sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
        stock.fit(one_hot(self.codes, self.x), self.y)
        return stock.predict_proba(one_hot(self.new_codes, self.new_x))[:, 1]

    def unpenalised(self, **options):
        """The fit to the complete rows, and its predictions, which are NaN for other levels."""
        rows = self.codes != GAP
        X = np.column_stack([self.codes[rows, None] == np.unique(self.codes[rows]), self.x[rows]])
        result = sm.Logit(self.y[rows], X).fit(disp=False, tol=1e-12, **options)
        effects = np.append(result.params[:-1], [np.nan] * 2)[self.new_codes]
        return result, expit(effects + result.params[-1] * self.new_x)


@cache
def case_of(name):
    rng = np.random.default_rng(list(name.encode()))
    count = len(KINDS[name].native.values)
    codes, x = rng.integers(GAP, min(count, UNSEEN), ROWS), rng.standard_normal(ROWS)
    y = (rng.logistic(size=ROWS) < x + np.array([-1, 1, 0.4, -0.5])[codes]).astype(int)
    new_codes = rng.permutation(np.arange(GAP, count))
    return Case(name, codes, x, y, new_codes, rng.standard_normal(len(new_codes)))


def check(predict, rows, expected, may_refuse, what, tolerance=1e-6):
    try:
        found = np.asarray(predict(rows), float)
    except ValueError as refusal:
        if not (may_refuse and "'g'" in str(refusal)):
            refusal.add_note(what)
            raise
    else:
        assert_allclose(found, expected, atol=tolerance, err_msg=what)


def check_everywhere(case, predicts, expected, rows=slice(None)):
    """Each container meets each spelling, and the models take turns at scoring them."""
    names, turn = list(predicts), 0
    for label, may_refuse, _, table in case.new_tables(rows):
        for holder, new in new_rows(table).items():
            trained_on = names[(turn := turn + 1) % len(names)]
            what = f"fitted on {trained_on}, with {label} in {holder}"
            check(predicts[trained_on], new, expected[rows], may_refuse, what)
            for row, one in zip(single_rows(new), expected[rows], strict=True):
                check(predicts[trained_on], row, [one], may_refuse, f"{what}, for one row")
    assert turn >= len(names)


def estimator():
    return LogisticRegression(categorical_features=["g"], tol=1e-7)


def chances(model):
    return lambda rows: model.predict_proba(rows)[:, 1]


@cache
def estimators(name):
    case, models = case_of(name), {}
    for holder, table in frames(case.table()).items():
        models[holder] = estimator().fit(table, "y")
        assert list(models[holder].feature_names_in_) == ["g", "x"]
    # Sorted by their codes, the first chunk has only gaps, and each later one brings a new level.
    order = np.argsort(case.codes, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(case.codes[order])) + 1)
    pieces = [list(frames(case.table(rows)).values()) for rows in parts]
    rng = np.random.default_rng(0)
    chunks = [(piece[rng.integers(len(piece))], "y") for piece in pieces]
    models["chunks of mixed libraries"] = estimator().fit_chunks(lambda: chunks)
    return models


@EACH_KIND
def test_estimators(name):
    predicts = {holder: chances(model) for holder, model in estimators(name).items()}
    check_everywhere(case_of(name), predicts, case_of(name).penalised())


@EACH_KIND
def test_dask(name):
    case = case_of(name)

    def lazy(table):
        # By default, Dask makes text of every column of objects.
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(frames(table)["pandas"], 2)

    model = estimator().fit(lazy(case.table()), "y")
    for label, may_refuse, _, table in case.new_tables():
        check(
            lambda rows: chances(model)(rows).compute(),
            lazy(table),
            case.penalised(),
            may_refuse,
            label,
        )


@EACH_KIND
def test_an_online_model_learns_the_same_from_any_spelling(name):
    case, kind = case_of(name), KINDS[name]

    def learnt(spelling):
        model = OnlineLogisticRegression(categorical_features=["g"], random_state=0)
        for one in (kind.native, spelling):
            model.partial_fit(arrow_table(one, case.codes, x=case.x), case.y, [0, 1])
        return model

    expected = learnt(kind.native)
    for model in map(learnt, kind.equal.values()):
        assert list(model.coef_names_) == list(expected.coef_names_)
        assert_allclose(model.coef_, expected.coef_)


@EACH_KIND
def test_json(name, tmp_path):
    predicts = {}
    for holder, model in estimators(name).items():
        model.save(tmp_path / "model.json")
        predicts[holder] = chances(fastlogit.load(tmp_path / "model.json"))
    check_everywhere(case_of(name), predicts, case_of(name).penalised())


@EACH_KIND
@pytest.mark.filterwarnings("ignore:.* rows have missing values")
@pytest.mark.parametrize("formula", ["y ~ C(g) + x", "y ~ x | g"])
def test_formulas_and_fixed_effects(name, formula):
    case = case_of(name)
    reference, expected = case.unpenalised()
    results = {}
    for holder, table in frames(case.table()).items():
        results[holder] = fastlogit.logit(formula, table).fit()
        assert_allclose(results[holder].llf, reference.llf, err_msg=holder)
    predicts = {holder: result.predict for holder, result in results.items()}
    turn = 0
    for label, may_refuse, _, table in case.new_tables(rows := case.new_codes != UNSEEN):
        for holder, new in new_rows(table).items():
            trained_on = list(predicts)[(turn := turn + 1) % len(predicts)]
            what = f"fitted on {trained_on}, with {label} in {holder}"
            check(predicts[trained_on], new, expected[rows], may_refuse, what)
    # An unseen level has no estimate.
    for label, _, _, table in case.new_tables(rows := case.new_codes == UNSEEN):
        if rows.any():
            check(predicts["pandas"], table, [np.nan], True, label)


@EACH_KIND
@pytest.mark.filterwarnings("ignore:.*clusters")
def test_clusters_and_matched_sets(name):
    case = case_of(name)
    complete = np.flatnonzero(case.codes != GAP)
    codes, x, y = case.codes[complete], case.x[complete], case.y[complete]
    clustered = sm.Logit(y, x).fit(disp=False, cov_type="cluster", cov_kwds={"groups": codes})
    matched = fastlogit.ConditionalLogit(y, x, groups=codes).fit()
    with_gaps = frames(case.table())
    for holder, table in frames(case.table(complete)).items():
        by_name = fastlogit.logit("y ~ 0 + x", table).fit(
            cov_type="cluster", cov_kwds={"groups": "g", "jackknife": False}
        )
        by_value = fastlogit.Logit(y, x).fit(
            cov_type="cluster", cov_kwds={"groups": table["g"], "jackknife": False}
        )
        assert_allclose([*by_name.bse, *by_value.bse], clustered.bse[0], rtol=1e-6, err_msg=holder)
        sets = fastlogit.ConditionalLogit(y, x, groups=table["g"]).fit()
        assert_allclose(sets.llf, matched.llf, err_msg=holder)
        with pytest.raises(ValueError, match="missing"):
            fastlogit.Logit(case.y, case.x).fit(
                cov_type="cluster", cov_kwds={"groups": with_gaps[holder]["g"]}
            )


# The kinds whose models `to_sklearn` refuses, and its reasons. Every fit here has gaps.
NOT_FOR_SKLEARN = {
    **dict.fromkeys(["dates", "clock times", "zoned times", "durations"], "would not match"),
    **dict.fromkeys(["bands", "right-closed bands", "left-closed bands"], "would not match"),
    **dict.fromkeys(["hashes", "neighbouring ids"], "too large for a float"),
    "large codes": "not all different in float32",
}
# The equal spellings that the pipeline refuses, and why.
REFUSED_BY_PIPELINE = {
    ("booleans", "text"): "scikit-learn reads text with float(), which does not know 'True'",
}


@EACH_KIND
def test_to_sklearn(name):
    case, model = case_of(name), estimators(name)["pandas"]
    if name in NOT_FOR_SKLEARN:
        with pytest.raises(ValueError, match=f"Column 'g' .*{NOT_FOR_SKLEARN[name]}"):
            model.to_sklearn()
        return
    stock, expected = model.to_sklearn(), case.penalised()
    for label, may_refuse, _, table in case.new_tables():
        whole = frames(table)["pandas"]
        for new, right in [(whole, expected), *zip(single_rows(whole), expected, strict=True)]:
            try:
                found = stock.predict_proba(new)[:, 1]
            except (TypeError, ValueError) as refusal:
                if not (may_refuse or (name, label) in REFUSED_BY_PIPELINE):
                    refusal.add_note(f"{label}: {new}")
                    raise
            else:
                assert_allclose(found, right, atol=1e-6, err_msg=f"{label}: {new}")


def _python_rows(table):
    return list(zip(table["x"].to_pylist(), table["g"].to_pylist(), strict=True))


def in_duckdb(expression, table, _):
    with duckdb.connect() as database:
        database.register("t", table)
        return database.execute(f"SELECT {expression} FROM t").fetchall()


def in_sqlite(expression, table, _):
    def stored(value):
        """As text, where SQLite has no such type."""
        is_wide = isinstance(value, int) and value >= 2**63
        return str(value) if is_wide or isinstance(value, date | timedelta | Decimal) else value

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x, g)")
        rows = [(x, stored(g)) for x, g in _python_rows(table)]
        database.executemany("INSERT INTO t VALUES (?, ?)", rows)
        return database.execute(f"SELECT {expression} FROM t WHERE 1 = ?", [1]).fetchall()


def in_postgresql(expression, table, spelling):
    with psycopg.connect(os.environ["FASTLOGIT_TEST_POSTGRES"]) as database:
        database.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'")
        database.execute(f"CREATE TEMPORARY TABLE t (x FLOAT8, g {spelling.postgresql})")
        database.cursor().executemany("INSERT INTO t VALUES (%s, %s)", _python_rows(table))
        return database.execute(f"SELECT {expression} FROM t WHERE 1 = %s", [1]).fetchall()


# The equal spellings for which SQL gives NULL, and why.
NULL_IN_SQL = {
    ("text", "bytes"): "a blob is read as text only if the fit had bytes",
}


@EACH_KIND
@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_sql(name, dialect):
    if dialect == "postgresql" and not os.environ.get("FASTLOGIT_TEST_POSTGRES"):
        pytest.skip("needs a server's address in FASTLOGIT_TEST_POSTGRES")
    case, run = case_of(name), globals()[f"in_{dialect}"]
    expression, expected = estimators(name)["pandas"].to_sql(dialect), case.penalised()
    for label, may_refuse, spelling, table in case.new_tables():
        # No database has pandas' intervals, and SQLite would hold rounded codes as doubles.
        if not spelling.postgresql or (dialect, name, label) == (
            "sqlite",
            "large codes",
            "float32",
        ):
            continue
        found = np.array(run(expression, table, spelling), float)[:, 0]
        is_null = np.isnan(found)
        assert_allclose(found[~is_null], expected[~is_null], atol=1e-6, err_msg=label)
        assert may_refuse or (name, label) in NULL_IN_SQL or not is_null.any(), label
