"""A table's model is that of its one-hot form."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression
from fastlogit._fit.strategy import forcing
from frames.loans import FACTORS, loans, one_hot
from reference import assert_same_model, gap, newton, violation


def fit(X, y, weights=None, **options):
    return LogisticRegression(**{"tol": 1e-8, "missing": "indicator"} | options).fit(X, y, weights)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("gaps", [False, True])
def test_against_newton_on_dummies(classes, gaps):
    frame, y = loans(classes=classes, gaps=gaps)
    before, X = frame.copy(), one_hot(frame)
    model = fit(frame.assign(y=y), "y")
    coef, intercept = newton(X.to_numpy(), y)
    assert list(model.coef_names_) == list(X)
    assert_allclose(model.coef_, coef, atol=1e-7)
    assert_allclose(model.intercept_, intercept, atol=1e-7)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (6, list(frame))
    pd.testing.assert_frame_equal(frame, before)


def as_text(frame):
    return frame.astype({"region": str})


FORMS = {
    "objects": lambda f: f.astype(dict.fromkeys(FACTORS, object)),
    "categories": lambda f: f.astype(dict.fromkeys(FACTORS, "category")),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow dtypes": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "sparse columns": lambda f: f.astype({"owner": pd.SparseDtype(float, 0)}),
    "polars": pl.from_pandas,
    "polars categorical": lambda f: pl.from_pandas(f).cast({"grade": pl.Categorical}),
    "polars enum": lambda f: pl.from_pandas(f).cast({"grade": pl.Enum(list("ABXCD"))}),
    "arrow": lambda f: pa.Table.from_pandas(f),
    "arrow chunks": lambda f: pa.concat_tables(
        pa.table({name: pa.array(own[name]) for name in f}).set_column(
            1, "grade", pa.array(own["grade"].astype(object), from_pandas=True).dictionary_encode()
        )
        for own in (f[:700], f[700:])
    ),
    "record batch": lambda f: pa.RecordBatch.from_pandas(f),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_model(form):
    frame, y = loans(gaps=True)
    frame = as_text(frame)
    model, expected = fit(FORMS[form](frame), y), fit(one_hot(frame), y)
    assert list(model.coef_names_) == list(expected.coef_names_)
    assert_same_model(model, expected)
    wanted = expected.predict_proba(one_hot(frame))
    assert_allclose(model.predict_proba(frame), wanted, atol=1e-7)
    assert_allclose(fit(frame, y).predict_proba(FORMS[form](frame[::-1])), wanted[::-1], atol=1e-7)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("listed", [[1], [False, True, False], np.array([1])])
def test_integer_codes_in_arrays(convert, listed):
    frame, y = loans(gaps=True)
    frame = frame[["amount", "grade", "age"]]
    X = frame.assign(grade=frame["grade"].map(dict(zip("ABCD", [0, 3, 4, 70], strict=True))))
    model = fit(convert(X.to_numpy(float)), y, categorical_features=listed)
    assert list(model.coef_names_[:4]) == ["x0", "x1[0]", "x1[3]", "x1[4]"]
    assert_same_model(model, fit(one_hot(frame), y))


def test_without_a_penalty_the_first_level_is_the_reference():
    frame, y = loans(branches=4)
    X = sm.add_constant(one_hot(frame, drop_first=True))
    expected = sm.Logit(y, X).fit(disp=False)
    model = fit(frame, y, penalty=None)
    assert "region[east]" in model.coef_names_  # the declared order, not the alphabet's
    assert_allclose(model.coef_[0], expected.params[model.coef_names_], atol=1e-8)
    assert f"{expected.bse['grade[B]']:.4f}" in str(model.summary(frame, y))
    # Without an intercept, one factor keeps all its levels, and so the model is the same.
    through_zero = fit(frame, y, penalty=None, fit_intercept=False)
    assert_allclose(through_zero.predict_proba(frame), model.predict_proba(frame), atol=1e-8)


def test_weights_count_rows_for_means_levels_and_pools():
    frame, y = loans(gaps=True)
    times = np.random.default_rng(0).integers(3, size=len(y)) * (frame["branch"] != "b0002")
    weighted = fit(frame, y, times, min_frequency=20)
    repeated = fit(frame.loc[frame.index.repeat(times)], y.repeat(times), min_frequency=20)
    pd.testing.assert_frame_equal(weighted.coef_table(), repeated.coef_table(), atol=1e-7)


def test_standardize_scales_only_the_numbers():
    frame, y = loans(gaps=True)
    X, numbers = one_hot(frame), ["amount", "age", "owner"]
    X[numbers] = (X[numbers] - X[numbers].mean()) / X[numbers].std(ddof=0)
    for options in ({"l1_ratio": 0.5}, {"solver": "liblinear"}):
        found = fit(frame, y, C=0.01, standardize=True, **options).predict_proba(frame)
        assert_allclose(found, fit(X, y, C=0.01, **options).predict_proba(X), atol=1e-7)


def test_bounds_and_factors_take_a_column_or_one_coefficient():
    frame, y = loans(gaps=True)
    X = one_hot(frame)
    grades = [name for name in X if name.startswith("grade")]
    bounds = {"grade[B]": (0.2, 1), "grade": (None, 0), "amount": (None, -1e-5)}
    by_dummy = dict.fromkeys(grades, (None, 0)) | {"grade[B]": (0.2, 1), "amount": (None, -1e-5)}
    assert_same_model(fit(frame, y, bounds=bounds), fit(X, y, bounds=by_dummy))
    expected = fit(X, y, penalty_factor=dict.fromkeys(grades, 50) | {"amount": 9})
    for factors in ({"grade": 50, "amount": 9}, [9, 50, 1, 1, 1, 1], {1: 50, 0: 9}):
        assert_same_model(fit(frame, y, penalty_factor=factors), expected)
    free = fit(frame, y, penalty_factor={"grade": 0})
    assert "grade[A]" not in free.coef_names_
    assert "region[west]" in free.coef_names_
    with pytest.raises(ValueError, match=r"'grade\[Z\]', which is not a column of X or one of its"):
        fit(frame, y, bounds={"grade[Z]": (0, 1)})


def test_coef_table():
    frame, y = loans(gaps=True)
    model = fit(frame, y)
    table = model.coef_table()
    assert list(table) == ["variable", "level", "rows", "coefficient", "odds_ratio"]
    assert table.loc["grade[B]", "variable":"rows"].tolist() == [
        "grade",
        "B",
        sum(frame.grade == "B"),
    ]
    assert table.loc["amount[<missing>]", "rows"] == frame["amount"].isna().sum()
    assert table.loc["amount", "rows"] == frame["amount"].count()
    assert_array_equal(table["odds_ratio"], np.exp(model.coef_[0]))
    several = fit(*loans(classes=3))
    own = several.coef_table().query("`class` == 2")
    assert_array_equal(own["coefficient"], several.coef_[2])
    plain = LogisticRegression().fit(frame[["age"]].to_numpy(), y).coef_table()
    assert plain[["variable", "rows"]].to_numpy().tolist() == [["x0", len(y)]]


def test_intervals_are_stored_as_text():
    frame, y = loans()
    banded = frame.assign(age=pd.cut(frame["age"], [0, 9, 30, 100]))
    blob = pickle.dumps(model := fit(banded, y))
    assert b"pandas" not in blob
    assert [name for name in model.coef_names_ if "age" in name] == [
        "age[(9, 30]]",
        "age[(30, 100]]",
    ]
    assert_array_equal(pickle.loads(blob).predict_proba(banded), model.predict_proba(banded))


@pytest.fixture(scope="module")
def large():
    """Long enough to be read column by column, with one factor nested in another."""
    frame, y = loans(270_000, branches=1500)
    frame["region"] = frame["branch"].str[-1:].radd("r")
    X = [pd.get_dummies(frame[name], sparse=name in FACTORS) for name in FACTORS]
    blocks = [frame[["amount"]], X[0], frame[["age"]], X[1], X[2], frame[["owner"]]]
    parts = (one.sparse.to_coo() if one.shape[1] > 1 else one.to_numpy(float) for one in blocks)
    return frame, y, sp.hstack([sp.csr_array(one, dtype=float) for one in parts], "csr")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 1, "C": 0.1},
        {"l1_ratio": 0.5},
        {"bounds": (0, None)},
        {"bounds": {0: (0, 0.1)}},
    ],
)
def test_a_large_table_needs_few_passes(large, options):
    frame, y, X = large
    model, exact = (
        LogisticRegression(**options).fit(frame, y),
        LogisticRegression(**options).fit(X, y),
    )
    assert model.fit_report_.objective == pytest.approx(exact.fit_report_.objective, rel=1e-7)
    assert model.fit_report_.n_passes < 80


def test_threads_change_no_bit(large):
    one, two = (LogisticRegression(n_jobs=jobs).fit(*large[:2]) for jobs in (1, 3))
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_tables_own_strategies(classes):
    frame, y = loans(3000, classes, branches=150)
    X = one_hot(frame).to_numpy()
    with forcing(preconditioner="common_columns", l1_model="secant"):
        assert gap(LogisticRegression().fit(frame, y), X, y) < 1e-7
        assert violation(fit(frame, y, l1_ratio=1), X, y) < 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_an_active_set_finds_the_bounds_that_hold(seed):
    frame, y = loans(seed=seed)
    names = np.random.default_rng(seed).choice(list(one_hot(frame)), 12, replace=False)
    bounds = dict(zip(names, [(0, None), (None, 0), (-0.02, 0.02)] * 4, strict=True))
    with forcing(active_set="on"):
        model = fit(frame, y, bounds=bounds)
    assert_same_model(model, fit(one_hot(frame), y, bounds=bounds), 1e-6)
