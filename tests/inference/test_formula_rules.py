"""The four rules of formulas."""

import pickle
import re
import threading
import types
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastlogit import logit, mnlogit
from tables import by_hand, table

D = table()
TERMS = [
    "age * educ",
    "I(age**2)",
    "I(age**12 / 1e20)",
    "np.log(educ)",
    "center(x):flag",
    "scale(z)",
    "bs(z, df=4)",
    "cr(x, df=3, constraints='center')",
    "poly(x, 2)",
    "g",
    "C(k)",
    "C(age // 20)",
    "C(g, Treatment('c')):z",
    "I(g == 'a'):x",
    "I(x > 0.5)",
    "I(z - z.mean())",
    "x.fillna(x.median())",
    "np.where(k == 1, x, 0)",
    "pd.cut(age, [0, 30, 50, 99])",
]
INTEGERS = ["int8", "uint8", "int32", "Int16", "float32", object, pd.ArrowDtype(pa.int8())]
TYPES = st.fixed_dictionaries(
    {
        **dict.fromkeys(["age", "educ", "k"], st.sampled_from(INTEGERS)),
        "x": st.sampled_from([float, "Float64", object, pd.ArrowDtype(pa.decimal128(5, 2))]),
        "g": st.sampled_from(
            [object, "string[python]", "category", pd.ArrowDtype(pa.large_string())]
        ),
        "flag": st.sampled_from(["boolean", object, pd.ArrowDtype(pa.bool_())]),
        "y": st.sampled_from(["int8", bool, float, "category"]),
    }
)
INDEXES = [lambda n: range(n), lambda n: np.arange(n) % 7, lambda n: [f"r{at}" for at in range(n)]]
LIBRARIES = [lambda d: d, pl.from_pandas, pa.Table.from_pandas, lambda d: d.to_dict("list")]
HOLED = D.assign(
    x=D.x.mask(D.index % 29 == 0),
    g=D.g.mask(D.index % 31 == 1),
    flag=D.flag.astype("boolean").mask(D.index % 37 == 2),
)
FORMULAS = st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True).map(
    lambda terms: "y ~ " + " + ".join(terms)
)
PROPERTY = settings(max_examples=60, derandomize=True, deadline=None, database=None)
QUIET = pytest.mark.filterwarnings("ignore::fastlogit.CollinearityWarning")


@QUIET
@PROPERTY
@given(FORMULAS, TYPES, st.sampled_from(INDEXES), st.sampled_from(LIBRARIES), st.integers(0, 9))
def test_types_order_index_and_library_change_nothing(formula, dtypes, index, library, seed):
    order = np.random.default_rng(seed).permutation(400)
    other = library(HOLED.astype(dtypes).iloc[order].set_axis(index(400)))
    expected, found = logit(formula, HOLED).fit(), logit(formula, other).fit()
    assert_allclose(found.params, expected.params, rtol=1e-6, atol=1e-9)
    assert_allclose(found.bse, expected.bse, rtol=1e-6)
    assert_allclose(expected.predict(other), expected.predict(HOLED).iloc[order], rtol=1e-9)
    assert_allclose(found.predict(HOLED), expected.predict(HOLED), rtol=1e-6)


@QUIET
@PROPERTY
@given(FORMULAS, st.integers(0, 399))
def test_each_row_predicts_alone_as_in_a_batch(formula, row):
    result = logit(formula, HOLED).fit()
    batch, stored = result.predict(HOLED), pickle.loads(pickle.dumps(result))
    assert_allclose(batch.dropna(), result.predict())
    for at in (0, 1, 2, row):  # the first three have gaps
        assert_allclose(stored.predict(HOLED.iloc[[at]]), batch[at])
        assert_allclose(stored.predict(HOLED.iloc[at].to_dict()), batch[at])


# Types


def test_arithmetic_never_wraps_around():
    small = D.astype({"age": "int8", "educ": "uint8"})
    for terms, columns in {
        "age * educ": (D.age, D.educ, D.age * D.educ),
        "I(educ - age)": (D.educ - D.age,),
        "np.power(age, 12)": (D.age**12.0,),
        "I(age**-1)": (1 / D.age,),
        "I(age & 1)": (D.age % 2,),
    }.items():
        assert_allclose(
            logit(f"y ~ {terms}", small).fit().params, by_hand(D.y, *columns), rtol=1e-6
        )


def test_whole_levels_keep_their_names_and_digits():
    d = D.assign(id=D.k + 2**60, k=D.k.astype("Int8").mask(D.index == 0))
    assert logit("y ~ C(k)", d).exog_names[1:] == ["C(k)[T.2]", "C(k)[T.3]"]
    assert_allclose(logit("y ~ C(id)", d).fit().params, by_hand(D.y, D.k == 2, D.k == 3))


def test_decimals_are_numbers():
    for d in (
        D.assign(x=[Decimal(str(value)) for value in D.x]),
        pl.from_pandas(D).with_columns(pl.col("x").cast(pl.Decimal(6, 2))),
    ):
        assert_allclose(logit("y ~ x", d).fit().params, by_hand(D.y, D.x))


@pytest.mark.parametrize("terms", ["flag", "0 + flag", "x:flag", "g:flag", "x * I(age > 40)"])
def test_a_boolean_gives_the_model_of_statsmodels(terms):
    ours, theirs = logit(f"y ~ {terms}", D).fit(), smf.logit(f"y ~ {terms}", D).fit(disp=0)
    assert_allclose([ours.llf, ours.df_model], [theirs.llf, theirs.df_model])
    assert not any("True" in name for name in ours.params.index)


def test_levels_are_matched_by_value():
    result = logit("y ~ k + g", D.assign(k=pd.Categorical(D.k, [3, 1, 2]))).fit()
    assert list(result.params.index[1:3]) == ["k[T.1]", "k[T.2]"]
    new = D.assign(k=D.k * 1.0, g=pd.Categorical(D.g, list("cbxa")))
    assert_allclose(result.predict(new), result.predict())
    assert_allclose(result.predict({"k": "1", "g": "A "}), result.predict({"k": 1, "g": "a"}))
    with pytest.raises(ValueError, match="'k' has level '4'"):
        result.predict({"k": "4", "g": "a"})


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, "n/a"] * 200, "both text and other values"),
        (pd.date_range("2020", periods=400), "dates"),
    ],
)
def test_columns_without_one_meaning_are_refused(column, message):
    with pytest.raises(ValueError, match=message):
        logit("y ~ w", D.assign(w=column))


def test_only_a_declared_order_of_levels_counts():
    d = D.assign(y=np.where(D.y == D.y[0], "yes", "no"))
    arrow = pa.Table.from_pandas(d)
    arrow = arrow.set_column(list(d).index("y"), "y", arrow["y"].dictionary_encode())
    assert_allclose(logit("y ~ x", arrow).fit().params, by_hand(d.y == "yes", D.x))


def test_text_is_no_number_in_new_rows():
    with pytest.raises(ValueError, match="'x' held numbers"):
        logit("y ~ x", D).fit().predict({"x": "1.5"})


# Missing values


def filled(v):
    return v.fillna(0)


def known(values, source):
    return np.where(source.isna(), np.nan, values)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("z.shift(1) + x", lambda d: (d.z.shift(1), d.x)),
        ("lag(x)", lambda d: (d.x.shift(1),)),
        ("I(x.shift(1) > 0)", lambda d: (known(d.x.shift(1) > 0, d.x.shift(1)),)),
        ("x.fillna(0) + I(x.isna())", lambda d: (d.x.fillna(0), d.x.isna())),
        ("np.where(x.isna(), 0, x)", lambda d: (d.x.fillna(0),)),
        ("np.where(k == 1, x, 0)", lambda d: (d.x.where(d.k == 1, 0),)),
        ("filled(x)", lambda d: (d.x.fillna(0),)),
        ("x.replace(np.nan, 0)", lambda d: (d.x.fillna(0),)),
        ("np.fmax(x, z)", lambda d: (d[["x", "z"]].max(axis=1),)),
        ("x.fillna(value=D.z)", lambda d: (d.x.fillna(d.z),)),
        (
            "I((z > 0) + (k == 1) - (x > 0))",
            lambda d: (1 * (d.z > 0) + (d.k == 1) - known(d.x > 0, d.x),),
        ),
        ("I(x > 0)", lambda d: (known(d.x > 0, d.x),)),
        ("x.astype(int)", lambda d: (np.trunc(d.x),)),
        ("g.isin(['a'])", lambda d: (known(d.g == "a", d.g),)),
        ("I(np.log(z + 2) > 0.7)", lambda d: (np.where(d.z < -2, np.nan, d.z > np.exp(0.7) - 2),)),
        ("center(x) + I(g == 'a')", lambda d: (d.x - d.x.mean(), known(d.g == "a", d.g))),
    ],
)
def test_rows_are_dropped_after_the_terms_are_evaluated(terms, columns):
    assert_allclose(logit(f"y ~ {terms}", HOLED).fit().params, by_hand(D.y, *columns(HOLED)))


def test_values_from_outside_meet_their_own_rows():
    d = D.sample(frac=1, random_state=1)[:300]
    dose, plain, rates = D.z, d.z.to_numpy(), pd.Series({1: 0.1, 2: 0.5, 3: 0.2})
    for terms in ("I(x * dose)", "I(x * plain)", "I(x * D.z)"):
        assert_allclose(logit(f"y ~ {terms}", d).fit().params, by_hand(d.y, d.x * plain))
    result = logit("y ~ dose + k.map(rates)", d).fit()
    assert_allclose(result.params, by_hand(d.y, plain, d.k.map(rates)))
    assert_allclose(result.predict(d.assign(dose=dose)), result.predict())
    with pytest.raises(ValueError, match="lack column 'dose'"):
        result.predict(d)
    assert len(pickle.dumps(logit("y ~ I(x - D.x.mean()) + dose", d).fit())) < 3200


def test_a_subset_keeps_the_lags_of_the_whole_table():
    rows = D.k == 1
    found = logit("y ~ x.shift(1) + center(z)", D, subset=rows).fit().params
    assert_allclose(found, by_hand(D.y[rows], D.x.shift(1)[rows], D.z[rows] - D.z[rows].mean()))


def test_weights_and_groups_from_outside_meet_their_own_rows():
    d = HOLED.sample(frac=1, random_state=1)[:300]
    found, expected = (
        logit("y ~ x", d, sampling_weights=w).fit(cov_type="cluster", cov_kwds={"groups": groups})
        for w, groups in ((D.k, D.age), ("k", "age"))
    )
    assert_allclose(found.bse, expected.bse)
    with pytest.raises(ValueError, match="not aligned"):
        logit("y ~ x", D, sampling_weights=d.k)


def test_an_infinite_term_is_named():
    with pytest.raises(ValueError, match=r"np.log\(k - 1\) is infinite in"):
        logit("y ~ np.log(k - 1)", D)


def test_a_large_loss_of_rows_is_announced():
    d = HOLED.assign(z=D.z.mask(D.index < 90), w=np.where(D.index > 394, np.nan, 1))
    with pytest.warns(UserWarning, match=r"105 of 400 rows.*'z' \(90\), 'x' \(14\), 'w' \(5\)"):
        logit("y ~ x + np.exp(z)", d, freq_weights="w")
    with pytest.warns(UserWarning, match=r"'np.log\(x\)'"):
        logit("y ~ np.log(x)", D[D.x != 0])


@pytest.mark.parametrize("terms", ["scale(x)", "bs(age, df=6)", "poly(x, 2)"])
def test_transforms_count_frequencies(terms):
    found = logit(f"y ~ {terms}", D, freq_weights="k").fit()
    assert_allclose(found.params, logit(f"y ~ {terms}", D.loc[D.index.repeat(D.k)]).fit().params)
    with pytest.raises(ValueError, match="ignore freq_weights"):
        logit("y ~ I(x - x.mean())", D, freq_weights="k")


# Predictions

LIMIT = 40


def older(age):
    return age > LIMIT


def test_what_the_caller_had_is_frozen(monkeypatch):
    cut, edges, config = 40, [40], types.SimpleNamespace(cut=40, lock=threading.Lock())

    def closure(age):
        return age > cut

    terms = [
        "I(age > cut)",
        "I(age > edges[0])",
        "I(age > config.cut)",
        "closure(age)",
        "older(age)",
    ]
    results = []
    for term in terms:
        results.append(logit(f"y ~ {term}", D).fit())
    cut = edges[0] = config.cut = 50
    monkeypatch.setitem(globals(), "LIMIT", 50)
    for result in (*results, *pickle.loads(pickle.dumps(results))):
        assert_allclose(result.predict({"age": 45}), D.y[D.age > 40].mean())


def test_a_stored_function_needs_no_import(run_python, tmp_path):
    logit("y ~ older(age)", D).fit().save(tmp_path / "fit")
    printed = run_python(f"""
        from fastlogit import LogitResults
        print(LogitResults.load({str(tmp_path / "fit")!r}).predict({{"age": 45}})[0])
    """)
    assert float(printed) == pytest.approx(D.y[D.age > 40].mean())


def test_code_from_another_python_is_refused(monkeypatch):
    result = logit("y ~ older(age)", D).fit()
    monkeypatch.setattr("fastlogit.inference.formula._scope._PYTHON", "3.0")
    with pytest.raises(ValueError, match="stored as code for Python"):
        result.predict({"age": 45})


def test_later_names_replace_nothing():
    C = 1.0  # noqa: F841
    result = logit("y ~ scale(x) + C(g) + z", D.assign(scale=1)).fit()
    from sklearn.preprocessing import scale  # noqa: F401

    z = D.z[:3]  # noqa: F841
    assert_allclose(result.predict(D[:3]), result.predict()[:3])
    with pytest.raises(ValueError, match="lack column 'z'"):
        result.predict(D[:3].drop(columns="z"))


def demean(x):
    return x - x.mean()


@pytest.mark.parametrize(
    "term",
    [
        "demean(x)",
        "x.rank()",
        "pd.qcut(x, 3)",
        "pd.cut(x, 3)",
        "I(x.groupby(g).transform('mean'))",
        "g.map(g.value_counts())",
    ],
)
def test_a_term_that_reads_other_rows_is_refused(term):
    with pytest.raises(ValueError, match=r"depends on the other rows.*center\(x\)"):
        logit(f"y ~ {term}", D)


@pytest.mark.parametrize("term", ["trimmed(z)", "pooled(z, home)"])
def test_a_term_that_changes_few_rows_is_refused_in_any_order(term):
    def trimmed(v):
        return v.clip(upper=v.quantile(0.995, interpolation="lower"))

    def pooled(v, home):
        return v.groupby(home).transform("mean")

    d = D.assign(home=np.where(D.index < 24, D.index // 2, D.index))
    for seed in range(8):
        with pytest.raises(ValueError, match="depends on the other rows"):
            logit(f"y ~ {term}", d.sample(frac=1, random_state=seed))


def test_a_lag_fits_but_does_not_predict():
    with pytest.raises(ValueError, match="reads other rows"):
        logit("y ~ x.shift(1)", D).fit().predict(D)


def test_a_spline_extends_past_its_range():
    result = logit("y ~ bs(age, df=4)", D).fit()
    ages = np.array([66, 67, 68, 69, 75])
    scores = result.predict({"age": ages}, which="linear")
    assert np.polyval(np.polyfit(ages[:4], scores[:4], 3), 75) == pytest.approx(scores[4])


@pytest.mark.parametrize(
    "terms",
    [
        "I(age - age.mean()) + I(wage - wage.mean())",
        "I(x - x.mean()) + I(z / (x - x.mean()).abs().max())",
        "I((day - day.min()) / (day - day.min()).max())",
        "diff(x, z)",
    ],
)
def test_each_term_keeps_its_own_summaries(terms):
    def diff(a, b):
        return a - b

    d = D.assign(wage=D.z + 30, day=pd.Timestamp("2020") + pd.to_timedelta(D.age, "D"))
    result = logit(f"y ~ {terms}", d).fit()
    assert_allclose(result.predict(d[:1]), result.predict()[0])


def test_a_module_that_a_function_reads_is_frozen(tmp_path, monkeypatch):
    (tmp_path / "own_settings.py").write_text("CUT = 40")
    monkeypatch.syspath_prepend(tmp_path)
    import own_settings

    def above(age):
        return age > own_settings.CUT

    result = logit("y ~ above(age)", D).fit()
    own_settings.CUT = 60
    assert_allclose(result.predict({"age": 45}), D.y[D.age > 40].mean())


def test_a_later_fit_reads_nothing_anew():
    d, scores = D[["y", "g", "age"]], {"a": 1, "b": 2, "c": 5}
    model = logit("y ~ . - g + g.map(scores)", d)
    expected, scores["c"] = by_hand(D.y, D.g.map(scores)), -50
    assert_allclose(model.fit(cov_type="cluster", cov_kwds={"groups": "age"}).params, expected)


@pytest.mark.parametrize("rows", [400, 300])
@pytest.mark.parametrize("held", [D, {"x": D.x}, {"x": D.x.to_numpy()}, {"x": D.x.tolist()}])
def test_rows_that_a_function_reads_are_never_stored(rows, held):
    def centred(v):
        return v - np.mean(held["x"])

    result = logit("y ~ centred(x)", D[:rows]).fit()
    assert_allclose(result.predict(D[:1]), result.predict()[0])
    with pytest.raises(ValueError, match=r"centred\(\) holds the training rows"):
        pickle.dumps(result)


def test_a_grid_as_long_as_the_table_is_stored():
    grid = np.linspace(-4, 4, len(D))

    def curve(v):
        return np.interp(v, grid, np.tanh(grid))

    result = logit("y ~ curve(x)", D).fit()
    assert_allclose(pickle.loads(pickle.dumps(result)).predict(D), result.predict())


# Reading the formula


def test_the_response_keeps_its_declared_reference():
    d, right = D.assign(status=np.where(D.y, "case", "control")), by_hand(D.y, D.x)
    for response, data, sign in [
        ("status", d, -1),
        ("C(status, Treatment('control'))", d, 1),
        ("C(status, levels=['control', 'case'])", d, 1),
        ("y", d.assign(y=pd.Categorical(D.y, [1, 0])), -1),
        ("C(y)", d.assign(y=D.y + 1), 1),
    ]:
        assert_allclose(logit(f"{response} ~ x", data).fit().params, sign * right)
    counts = D.g.value_counts()
    found = mnlogit("C(g, Treatment('b')) ~ 1", D).fit()
    assert_allclose(found.params.iloc[0], np.log(counts[["a", "c"]] / counts["b"]))
    assert list(found.predict(D[:1]).columns) == ["b", "a", "c"]


def test_a_chain_of_methods_is_told_its_spelling():
    with pytest.raises(ValueError, match=r"in I\(\.\.\.\)"):
        logit("y ~ x.fillna(0).abs()", D)
    assert_allclose(logit("y ~ I(x.fillna(0).abs())", D).exog[:, 1], D.x.abs())


GROUPS = D.groupby(["flag", "k"], as_index=False).agg(s=("y", "sum"), n=("y", "size"))


@pytest.mark.parametrize(
    ("formula", "trials"),
    [
        ("s ~ .", "n"),
        ("s ~ .", GROUPS.n),
        ("s ~ .", GROUPS.n.to_numpy()),
        ("s + I(n - s) ~ .", None),
        ("I(s / n * n) ~ .", "n"),
    ],
)
def test_counts(formula, trials):
    assert_allclose(logit(formula, GROUPS, trials=trials).fit().params, by_hand(D.y, D.flag, D.k))


@pytest.mark.parametrize(
    ("formula", "trials"),
    [("s/n ~ k", None), ("s + (n - s) ~ k", None), ("s + n + k ~ 1", None), ("I(s / n) ~ k", "n")],
)
def test_counts_that_would_be_misread(formula, trials):
    with pytest.raises(ValueError, match="trials"):
        logit(formula, GROUPS, trials=trials)


@pytest.mark.parametrize("rows", [400, 20_000])
def test_a_dot_leaves_out_the_columns_that_serve(rows):
    d = table(rows)[["y", "x", "z", "k"]].assign(id=[f"p{at // 2}" for at in range(rows)])
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}
    found, expected = (
        logit(formula, d, offset="z", sampling_weights=d.k).fit(**options)
        for formula in ("y ~ .", "y ~ x")
    )
    pd.testing.assert_series_equal(found.bse, expected.bse)


def test_a_dot_knows_the_groups_in_any_form():
    d = HOLED[["y", "x", "age"]]
    expected = logit("y ~ x", d).fit(cov_type="cluster", cov_kwds={"groups": "age"})
    for groups in (d.age * 1.0, d.dropna().age, d.dropna().age.to_numpy(), d.age[::-1]):
        found = logit("y ~ .", d).fit(cov_type="cluster", cov_kwds={"groups": groups})
        pd.testing.assert_series_equal(found.bse, expected.bse)


def test_an_id_is_refused_before_its_columns_are_made():
    d = table(20_000).assign(id=[f"p{at}" for at in range(20_000)])
    for formula in ("y ~ id", "y ~ ."):
        with pytest.raises(ValueError, match="term id has 19999"):
            logit(formula, d).fit()
        with pytest.raises(ValueError, match="term id has 19999"):
            len(logit(formula, d).exog_names)


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("y ~ age + age**2", "I(age**2)"),
        ("y ~ age + age^2", "I(age**2)"),
        ("y ~ I(k^2)", "I(k**2)"),
        ("y ~ np.log(age)**2", "I(np.log(age)**2)"),
        ("y ~ (age - 40)**2", "I((age - 40)**2)"),
        ("y ~ age * age", "I(age * age)"),
        ("y ~ x + age / 10", "I(age / 10)"),
        ("y ~ g + x - z", "I(x - z)"),
        ("age > 40 ~ x", "I(...)"),
        ("y ~ factor(g)", "C(g)"),
        ("y ~ as.factor(g)", "C(g)"),
        ("cbind(y, 1 - y) ~ x", "successes + failures"),
        ("y ~ x + offset(z)", "offset='column'"),
        ("y ~ i(g, x)", "Treatment(reference)"),
        ("y ~ sqrt(age)", "np.sqrt"),
        ("y ~ C(class)", "Q('class')"),
        ("y ~ C(`class`)", "Q('class')"),
        ("y ~ np.log(a.b)", "Q('a.b')"),
        ("y ~ agee", "Did you mean 'age'"),
    ],
)
def test_the_message_gives_the_right_spelling(formula, right):
    with pytest.raises(ValueError, match=re.escape(right)):
        logit(formula, D.assign(**{"class": D.g, "a.b": D.age}))


def test_what_those_messages_advise_works():
    d = D.assign(**{"class": D.g, "a.b": D.age})
    found = logit("y ~ C(Q('class')) + np.log(Q('a.b')) + (x + z)^2 - x:z", d).fit()
    assert_allclose(found.params, by_hand(D.y, D.g == "b", D.g == "c", np.log(D.age), D.x, D.z))
    assert_allclose(found.predict(d), found.predict())
    assert_allclose(logit("y ~ class + a.b", d).fit().llf, logit("y ~ g + age", d).fit().llf)
