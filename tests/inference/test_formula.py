import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from fastlogit import Logit, logit, mnlogit
from reference import make_data

X, y = make_data(300, 3)
DATA = pd.DataFrame(
    {
        "y": y,
        "x": X[:, 0],
        "z": np.exp(X[:, 1]),
        "g": np.array(list("abc"))[np.arange(300) % 3],
        "k": np.arange(300) % 4,
        "unused": np.nan,
    },
    index=np.arange(300)[::-1] * 2,
)
FORMULAS = [
    "y ~ x + C(g) + np.log(z)",
    "y ~ x * g",
    "y ~ 0 + C(k) + center(x)",
    "y ~ C(g, Treatment('b')) + I(x ** 2)",
    "y ~ bs(x, df=4)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_agrees_with_statsmodels(formula):
    ours, theirs = logit(formula, DATA).fit(), smf.logit(formula, DATA).fit(disp=0)
    assert_allclose(np.sort(ours.tvalues), np.sort(theirs.tvalues), rtol=1e-6)
    new = DATA[DATA["g"] == "c"].drop(columns="y")[:5]
    for result in (ours, pickle.loads(pickle.dumps(ours))):
        pd.testing.assert_series_equal(result.predict(new), theirs.predict(new))


@pytest.mark.parametrize(
    ("response", "event"),
    [
        (y == 1, "True"),
        (np.array(["no", "yes"])[y], "'yes'"),
        (pd.Categorical.from_codes(y, ["low", "high"]), "'high'"),
        (pd.array(y == 1, "boolean"), "True"),
    ],
)
def test_the_later_label_is_the_event(response, event):
    result = logit("y ~ x", DATA.assign(y=response)).fit()
    assert_allclose(result.params, logit("y ~ x", DATA).fit().params)
    assert f"probability that y is {event}" in str(result.summary())


@pytest.mark.parametrize("response", ["I(y > 0)", "C(y)"])
def test_a_computed_response(response):
    assert_allclose(logit(f"{response} ~ x", DATA).fit().params, logit("y ~ x", DATA).fit().params)


def test_missing_rows_are_dropped_and_counted():
    holed = DATA.assign(w=DATA["k"] + 1.0, y=DATA["y"].astype("Int64"))
    for row, column in enumerate(["y", "x", "g", "w"]):
        holed.iloc[row, holed.columns.get_loc(column)] = None
    holed.iloc[4, holed.columns.get_loc("z")] = -1
    groups = np.arange(300) // 7

    def fit(data, groups):
        return logit("y ~ center(x) + g + np.log(z)", data, freq_weights="w").fit(
            cov_type="cluster", cov_kwds={"groups": groups}
        )

    result = fit(holed, groups)
    assert_allclose(result.bse[1:], fit(holed[5:], groups[5:]).bse[1:])
    assert "5 rows with missing values" in str(result.summary())
    assert result.resid_dev.index.equals(DATA.index[5:])
    assert result.predict(holed[:6]).isna().tolist() == [False, True, True, False, True, False]


@pytest.mark.parametrize("term", ["g", "C(g)", "x:g"])
def test_an_unseen_level_is_refused_by_name(term):
    result = logit(f"y ~ {term}", DATA).fit()
    with pytest.raises(ValueError, match="'g' has level 'q'"):
        result.predict({"g": ["a", "q"], "x": [0, 1]})


def test_polars_and_dicts():
    expected = logit(FORMULAS[0], DATA).fit()
    result = logit(FORMULAS[0], pl.from_pandas(DATA)).fit()
    pd.testing.assert_series_equal(result.params, expected.params)
    assert_allclose(
        result.predict({"x": DATA["x"].iloc[0], "g": "a", "z": DATA["z"].iloc[0]}),
        expected.predict()[:1],
    )


def test_odd_names_the_dot_and_local_functions():
    def half(values):
        return values / 2

    data = DATA[["y", "x"]].rename(columns={"x": "my x"})
    expected = logit("y ~ x", DATA).fit()
    for formula in ("y ~ .", "y ~ `my x`", "y ~ half(`my x`)", "y ~ Q('my x')"):
        assert_allclose(logit(formula, data).fit().predict(data), expected.predict())


def test_an_offset_column_is_used_in_prediction():
    result = logit("y ~ g", DATA, offset="x").fit()
    assert_allclose(result.predict(DATA), result.predict())
    with pytest.raises(ValueError, match="offset"):
        result.predict(DATA[["g"]])


def test_multinomial():
    ours, theirs = (
        mnlogit("g ~ x + z", DATA).fit(),
        smf.mnlogit("code ~ x + z", DATA.assign(code=np.arange(300) % 3)).fit(disp=0),
    )
    pd.testing.assert_frame_equal(ours.params, theirs.params)
    assert "g=c" in str(ours.summary())
    assert ours.wald_test("b_x = 0").pvalue == pytest.approx(ours.pvalues.loc["x", 0])


def test_wald_test_reads_encoded_names():
    result = logit(FORMULAS[0], DATA).fit()
    assert result.wald_test("C(g)[T.b] = 0").pvalue == pytest.approx(result.pvalues["C(g)[T.b]"])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ nope", "nope"),
        ("x + z", "y ~ x"),
        ("y ~ (x", "Cannot read"),
        ("y ~ unused", "No row is left"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        logit(formula, DATA)


def test_statsmodels_spellings():
    result = Logit.from_formula("y ~ x", DATA).fit()
    assert_allclose(result.params, logit("y ~ x", DATA).fit().params)
    text = str(result.summary(yname="late", xname=["base", "speed"]))
    assert all(name in text for name in ("late", "base", "speed"))
