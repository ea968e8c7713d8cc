import pickle
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

from fastlogit import LogisticRegression
from serving.factors import HASH, SETTINGS, factor_model, python_answer


def test_a_pipeline_of_stock_steps_predicts_alike(fitted):
    model, new = fitted
    stock = model.to_sklearn()
    assert type(stock) is Pipeline
    assert "fastlogit" not in str([type(one) for one in stock.get_params().values()])
    with_none = new.astype(object).where(new.notna(), None)
    for rows in (new, with_none, new.convert_dtypes()):
        assert_allclose(stock.predict_proba(rows), model.predict_proba(new), rtol=1e-10)
    assert_array_equal(stock.predict(new), model.predict(new))


def test_it_runs_as_onnx(fitted):
    runtime = pytest.importorskip("onnxruntime")
    converter = pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags scikit-learn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    model, new = fitted
    text = {"job", "grade"}
    types = [
        (name, (StringTensorType if name in text else FloatTensorType)([None, 1])) for name in new
    ]
    graph = converter.convert_sklearn(
        model.to_sklearn(), initial_types=types, options={"zipmap": False}
    )
    session = runtime.InferenceSession(graph.SerializeToString())
    inputs = {
        own.name: new[[name]].to_numpy(object if name in text else np.float32)
        for own, name in zip(session.get_inputs(), new, strict=True)
    }
    assert_allclose(session.run(None, inputs)[1], model.predict_proba(new), atol=1e-5)


def test_arrays_and_levels_that_it_cannot_match(table):
    X, y = table
    values = X[["age", "code", "select"]].to_numpy(float)
    model = LogisticRegression(categorical_features=[1, 2]).fit(values, y)
    assert_allclose(model.to_sklearn().predict_proba(values), model.predict_proba(values))
    with pytest.raises(ValueError, match=r"'band' holds intervals"):
        LogisticRegression().fit(pd.DataFrame({"band": pd.cut(X["age"], 3)}), y).to_sklearn()


@pytest.mark.parametrize("types", [(np.float32, float), (float, np.float32)])
def test_float_levels_in_either_precision(types):
    rates, y = pd.DataFrame({"rate": np.arange(90) % 3 / 10 + 0.1}).round(1), np.arange(90) % 3 == 1
    model = LogisticRegression(categorical_features=["rate"]).fit(rates.astype(types[0]), y)
    assert_array_equal(model.to_sklearn().predict(rates.astype(types[1])), y)


def fit_levels(levels, dtype=None, **options):
    """Each level has a probability of its own."""
    counts = np.arange(3, 3 + len(levels))
    y = np.concatenate([np.arange(count) > 0 for count in counts])
    X = pd.Series(levels, dtype=dtype).repeat(counts).to_frame("g")
    return LogisticRegression(categorical_features=["g"], **options).fit(X, y)


def in_pipeline(model, **options):
    """A function that gives the probability for one value, or NaN for an error."""
    stock = model.to_sklearn(**options)

    def predict(value, dtype=object):
        try:
            return stock.predict_proba(pd.Series([value], dtype=dtype).to_frame("g"))[0, 1]
        except (ValueError, TypeError):
            return np.nan

    return predict


def in_onnx(model, dtype, runtime="onnxruntime", **options):
    """Likewise."""
    converter = pytest.importorskip("skl2onnx", exc_type=ImportError)
    example = pd.Series(["a" if dtype is object else 0], dtype=dtype).to_frame("g")
    graph = converter.to_onnx(model.to_sklearn(**options), example, options={"zipmap": False})
    if runtime == "onnxruntime":
        session = pytest.importorskip(runtime).InferenceSession(graph.SerializeToString())
        error = pytest.importorskip("onnxruntime.capi.onnxruntime_pybind11_state").Fail
    else:
        session, error = pytest.importorskip(runtime).ReferenceEvaluator(graph), RuntimeError

    def predict(value):
        try:
            return session.run(None, {"g": np.array([[value]], dtype)})[1][0, 1]
        except error:
            return np.nan

    return predict


WORDS = ["fixed", "Fixed", "FIXED", "fixed ", " Fixed", "part time", "OTHER", "astronaut", "Ökonom"]
WORDS += ["ärzte", "A\u0308rzte", "STRASSE", "1", "01", "1.0", "2.0", "true", "", "2020-01-02"]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["twins", "accents", "numerals", "text of dates"])
def test_text_in_another_spelling_or_type(name, setting):
    """Where Python refuses a value that fits two levels, the pipeline and the graph do too."""
    model = factor_model(name, setting)
    others = {"numerals": [1, 2, 2.5, HASH], "text of dates": [date(2020, 1, 2)]}.get(name, [])
    values = [*WORDS, *others, None, np.nan, pd.NA]
    expected = [python_answer(model, value, object)[0] for value in values]
    assert_allclose(list(map(in_pipeline(model), values)), expected)
    found = list(map(in_onnx(model, object), [*WORDS, None, np.nan, "nan"]))
    assert_allclose(found, expected[: len(WORDS)] + expected[-3:], atol=1e-6)


@pytest.mark.parametrize("runtime", ["onnxruntime", "onnx.reference"])
@pytest.mark.parametrize("options", [{}, {"min_frequency": 4}])
def test_levels_that_are_spelt_like_a_gap_or_a_number(runtime, options):
    """The runtimes differ in which of two equal keys they take."""
    model = fit_levels(["rare", "None", "nan", "<NA>", "01", "Some"], **options)
    values = ["None", "nan", "<NA>", "none", "01", "1", "Some", "new"]
    expected = model.predict_proba(pd.DataFrame({"g": values}))[:, 1]
    assert_allclose(list(map(in_onnx(model, object, runtime), values)), expected, atol=1e-6)
    values += [None, np.nan, 1]
    expected = [python_answer(model, value)[0] for value in values]
    assert_allclose(list(map(in_pipeline(model), values)), expected)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (["None", "Some", None], "has gaps, and the level 'None'"),
        (["nan", "Some", None], "has gaps, and the level 'nan'"),
        ([20240100, 20240101, None], "has the levels 20240100, 20240101, .* in float32"),
        ([0.1, 0.1 + 1e-12], "has the levels .* in float32"),
        ([HASH, HASH + 1], "has the levels .* in float64"),
        ([HASH, 1, None], "has gaps, and levels too large"),
        ([1, "a"], "has both text and other levels"),
    ],
)
def test_levels_that_would_be_confused_are_refused(levels, message):
    with pytest.raises(ValueError, match=f"Column 'g' {message}"):
        fit_levels(levels, object).to_sklearn()


@pytest.mark.parametrize("options", [{}, {"min_frequency": 4}, {"penalty": None}])
@pytest.mark.parametrize(
    ("levels", "dtype"),
    [
        ([7, 0, 1], np.int64),
        ([7, 0, 1], np.float32),
        ([7, 0, 1, 20240100, 20240101], np.int64),
        ([7, 0, 1, 20240101, 20240103, None], np.float32),
        ([7, 0, 1, 0.1, 1.5], np.float32),
        ([7, 1, HASH, -HASH], np.int64),
        ([False, True], np.int64),
    ],
)
def test_numeric_levels(levels, dtype, options):
    model = fit_levels(levels, object, **options)
    values = [*levels, 2, 2**24 + 1, *([np.nan, 1.25] if dtype is np.float32 else [])]
    expected = [python_answer(model, value)[0] for value in values]
    assert_allclose(list(map(in_onnx(model, dtype), values)), expected, atol=1e-6)
    values += [*map(str, levels[:3] if levels[0] else [1]), " 1.0 ", "word"]
    expected = [python_answer(model, value)[0] for value in values]
    assert_allclose(list(map(in_pipeline(model), values)), expected)


UNTIDY = [
    " fixed ",
    "fixed  ",
    "fIxEd",
    "\tfixed\r\n",
    "\xa0ﬁxed\u3000",
    "fixed".rjust(77),
    "oTHER",
]
UNTIDY += [
    "  pART tIME",
    "part  time",
    "ÄrZTE  ",
    "a\u0308rZte",
    "STRAẞE ",
    "οδοσ",
    "  1.0  ",
    "  ",
]
UNTIDY += [
    "nAn  ",
    " <na> ",
    "  nONE",
    " tRUE",
    "  01",
    " aSTRONAUT ",
    b"  fIxed",
    np.str_("fiXed"),
]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["twins", "accents", "numerals", "bytes"])
def test_the_pipeline_folds_any_spelling(name, setting):
    model = factor_model(name, setting)
    expected = [python_answer(model, value, object)[0] for value in UNTIDY]
    assert_allclose(list(map(in_pipeline(model), UNTIDY)), expected)


def test_onnx_knows_the_usual_paddings():
    model = fit_levels(["fixed", "part time"])
    padded = [" fixed ", "fixed  ", "\tfixed\t", "fixed\r", *map("fixed".ljust, (10, 20, 50, 255))]
    found = list(map(in_onnx(model, object), padded))
    assert_allclose(found, python_answer(model, "fixed")[0], atol=1e-6)


def test_unseen_text_can_be_refused_so_that_onnx_never_mistakes_a_spelling():
    model = fit_levels(["fixed", "part time", None])
    fixed, gap = (python_answer(model, value)[0] for value in ("fixed", None))
    values = ["FIXED", None, "astronaut", "fIxed"]
    found = list(map(in_onnx(model, object, unseen_text="error"), values))
    assert_allclose(found, [fixed, gap, np.nan, np.nan], atol=1e-6)
    found = list(map(in_pipeline(model, unseen_text="error"), values))
    assert_allclose(found, [fixed, gap, np.nan, fixed])
    with pytest.raises(ValueError, match="unseen_text"):
        model.to_sklearn(unseen_text="refuse")


def test_a_pickle_runs_without_fastlogit():
    X = pd.DataFrame({7: ["fixed", "1", None] * 9, 5: [f"id {at}" for at in range(27)]})
    model = LogisticRegression(categorical_features=[5], min_frequency=2).fit(
        X, np.arange(27) % 3 == 0
    )
    new = pd.DataFrame({5: list("abcd"), 7: ["  fIxed ", 1, None, "new"]})
    script = (
        "import pickle, sys; sys.modules['fastlogit'] = None; "
        "stock, new = pickle.load(sys.stdin.buffer); "
        "pickle.dump(stock.predict_proba(new), sys.stdout.buffer)"
    )
    given = pickle.dumps((model.to_sklearn(), new))
    found = subprocess.check_output([sys.executable, "-c", script], input=given)
    assert_allclose(pickle.loads(found), model.predict_proba(new))


@pytest.mark.parametrize("dtype", [np.int64, "Int64", np.float32, float, "category"])
def test_text_that_arrives_as_a_column_of_numbers(dtype):
    model = fit_levels(["1", "02", "0.1", "word", None])
    values = [1, 2, 77] + ([] if dtype is np.int64 else [None])
    values += [0.1, 0.3] if dtype in (np.float32, float) else []
    new = pd.Series(values, dtype=dtype).to_frame("g")
    assert_allclose(model.to_sklearn().predict_proba(new), model.predict_proba(new))


def test_words_that_arrive_as_a_column_of_gaps():
    model = fit_levels(["fixed", "other", None])
    assert in_pipeline(model)(np.nan, float) == pytest.approx(python_answer(model, None)[0])


def test_a_rounded_code_is_not_taken_for_unseen():
    predict = in_pipeline(model := fit_levels(["20240101", str(HASH)]))
    assert np.isnan([predict(20240101, np.float32), predict(HASH, float)]).all()
    assert predict(HASH, np.int64) == pytest.approx(python_answer(model, HASH)[0])


@pytest.mark.parametrize("gaps", [0, 10])
@pytest.mark.parametrize("dtype", [np.float32, object])
def test_every_level_is_pooled(dtype, gaps):
    levels = [f"id {at}" if dtype is object else float(at) for at in range(12)]
    X = pd.DataFrame({"g": levels + [np.nan] * gaps})
    model = LogisticRegression(categorical_features=["g"], min_frequency=5)
    model.fit(X, np.arange(len(X)) > 8)
    values = [levels[3], np.nan, *(["", " ", "nan", "NaN"] if dtype is object else [])]
    expected = [python_answer(model, value)[0] for value in values]
    assert_allclose([in_pipeline(model)(value, dtype) for value in values], expected)
    if gaps and dtype is not object:
        with pytest.raises(TypeError, match="NoneType"):
            in_onnx(model, dtype)
    else:
        assert_allclose(list(map(in_onnx(model, dtype), values)), expected, atol=1e-6)


@pytest.mark.parametrize("labels", [[2019, 2020, 2021], [1, 0, 2], ["age", 7, 8]])
@pytest.mark.parametrize("last", ["grade", "code"])
def test_columns_go_by_labels_that_are_not_text(table, labels, last):
    X, y = table
    X = X[["age", "select", last]].fillna({"code": 0}).set_axis(labels, axis=1)
    model, new = LogisticRegression().fit(X, y), X.assign(spare=0).iloc[:, [1, 0, 3, 2]]
    assert_allclose(model.to_sklearn().predict_proba(new), model.predict_proba(X))
    with pytest.raises(KeyError, match=str(labels[0])):
        model.to_sklearn().predict_proba(new.drop(columns=labels[0]))


def test_a_gap_among_codes_that_had_none_is_unseen():
    model = fit_levels([7, 0, 1], min_frequency=4)
    for gap in (None, np.nan):
        assert in_pipeline(model)(gap) == pytest.approx(python_answer(model, None)[0])


def test_fractions_do_not_go_into_onnx_as_integers():
    """The level 0.5 would become 0."""
    with pytest.raises(RuntimeError, match="takes integer as input"):
        in_onnx(fit_levels([0, 0.5]), np.int64)


def test_what_it_cannot_match_is_an_error():
    assert np.isnan(in_pipeline(factor_model("accents"))(2, np.int64))
    assert np.isnan(in_pipeline(factor_model("accents"))(date(2020, 1, 2)))
    assert np.isnan(in_pipeline(factor_model("text of bands"))(5))
    assert np.isnan(in_pipeline(factor_model("booleans"))("True"))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, float])
def test_gaps_in_each_precision(dtype):
    largest = min(float(np.finfo(dtype).max), 1e300)
    X = pd.DataFrame({"x": [0, 1, 2, 5, None, None], "g": [1, None, 2, 2, None, 1]}, dtype=dtype)
    model = LogisticRegression(missing="indicator", categorical_features=["g"])
    model.fit(X, [0, 1, 0, 1, 1, 1])
    new = pd.concat([X, X[:1].assign(x=dtype(largest))])
    assert_allclose(model.to_sklearn().decision_function(new), model.decision_function(new))
    model.coef_[0, 0] = 0  # which shows that the largest number is not taken for a gap
    assert_allclose(model.to_sklearn().decision_function(new), model.decision_function(new))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_while_transformers_give_frames(fitted, output):
    model, new = fitted
    before = model.to_sklearn()
    with sklearn.config_context(transform_output=output):
        for stock in (before, model.to_sklearn()):
            assert_allclose(stock.predict_proba(new), model.predict_proba(new))


REFITS = pytest.mark.parametrize(
    "prepare",
    [lambda stock: stock, clone, lambda stock: clone(pickle.loads(pickle.dumps(stock)))],
    ids=["refit", "clone", "clone of a pickle"],
)
EXACT = {"model__solver": "newton-cholesky", "model__tol": 1e-12}


def mixed_table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=400),
            "z": rng.normal(size=400),
            "job": rng.choice(["fixed", "part time", "other"], 400),
            "code": pd.Categorical(rng.choice([3, 10, 200], 400)),
            "size": pd.Categorical(rng.choice([1, 2, 5], 400)),
        }
    )
    gaps = rng.random((400, 3)) < 0.2
    latent = X["x"] + (X["job"] == "fixed") - (X["code"] == 10) + gaps @ [2, -1, 1]
    for name, rows in zip(["x", "job", "code"], gaps.T, strict=True):
        X[name] = X[name].mask(rows)
    return X, np.asarray(latent + rng.logistic(size=400) > 0)


@REFITS
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_refit_is_our_fit_to_the_new_rows_and_still_matches_levels(prepare, output):
    model, (X, y) = LogisticRegression(missing="indicator", tol=1e-10), mixed_table(1)
    stock = prepare(model.fit(*mixed_table(0)).to_sklearn()).set_params(**EXACT)
    with sklearn.config_context(transform_output=output):
        stock.fit(X.assign(job=X["job"].str.upper()), y)
        found = stock.predict_proba(X.assign(job=X["job"].str.rjust(12).str.title()))
    assert_allclose(found, model.fit(X, y).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("labels", [list("abcde"), [9, 0, 7, 1, 5]])
def test_an_export_and_its_refit_work_with_metadata_routing(labels):
    X, y = mixed_table(0)
    X = X.set_axis(labels, axis=1)
    model = LogisticRegression(missing="indicator", tol=1e-10).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        stock = model.to_sklearn().set_params(**EXACT)
        for own in (stock, clone(stock).fit(X, y)):
            assert_allclose(own.predict_proba(X), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("labels", [list("abcde"), [9, 0, 7, 1, 5]])
def test_set_output_on_a_pipeline_leaves_its_clones_and_its_original_alone(labels):
    X, y = mixed_table(0)
    X = X.set_axis(labels, axis=1)
    model = LogisticRegression(missing="indicator", tol=1e-10).fit(X, y)
    stock = model.to_sklearn().set_params(**EXACT)
    twin = clone(stock)
    clone(stock).set_output(transform="pandas")
    assert_allclose(stock.predict_proba(X), model.predict_proba(X))
    stock.set_output(transform="pandas")
    assert_allclose(twin.fit(X, y).predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_a_refit_flags_gaps_of_any_type():
    X, y = mixed_table(0)
    X = X[["x", "z"]]
    model = LogisticRegression(missing="indicator", tol=1e-10).fit(X, y)
    stock = model.to_sklearn().set_params(**EXACT).fit(X, y)
    for rows in (X.astype(object).where(X.notna(), None), X.convert_dtypes()):
        assert_allclose(stock.predict_proba(rows), model.predict_proba(X), atol=1e-6)
    assert len(stock[:-1].get_feature_names_out()) == 3


@pytest.mark.parametrize("name", ["x", "job"])
def test_onnx_refuses_a_refitted_pipeline_with_flags_or_a_factor(name):
    converter = pytest.importorskip("skl2onnx", exc_type=ImportError)
    X, y = mixed_table(0)
    X = X[["z", name]].astype({name: object if name == "job" else float})
    stock = LogisticRegression(missing="indicator").fit(X, y).to_sklearn().fit(X, y)
    with pytest.raises(RuntimeError, match=r"MissingIndicator|FrozenEstimator|FunctionTransformer"):
        converter.to_onnx(stock, X[:1])


@pytest.mark.parametrize("labels", [list("abcde"), [9, 0, 7, 1, 5]])
def test_cross_validation_leaves_the_pipeline_as_it_was(labels):
    X, y = mixed_table(0)
    X = X.set_axis(labels, axis=1)
    model = LogisticRegression(missing="indicator", tol=1e-10).fit(X, y)
    stock = model.to_sklearn().set_params(**EXACT)
    found, expected = (cross_val_score(one, X, y, scoring="neg_log_loss") for one in (stock, model))
    assert_allclose(found, expected, atol=1e-6)
    assert_allclose(stock.predict_proba(X), model.predict_proba(X))


@REFITS
@pytest.mark.parametrize("labels", [[1, 2], [1, 0], ["age", 7]])
def test_a_refit_goes_by_labels_that_are_not_text_and_takes_new_parameters(prepare, labels):
    X, y = mixed_table(0)
    X = X[["z", "size"]].astype(float).set_axis(labels, axis=1)
    stock = prepare(LogisticRegression().fit(X, y).to_sklearn())
    stock.set_params(columns__transformer_weights={"numbers": 0.1}, **EXACT)
    stock.fit(X.assign(spare=0).iloc[:, ::-1], y)
    expected = LogisticRegression(tol=1e-10).fit(X / 10, y).predict_proba(X / 10)
    for rows in (X, X.iloc[:, ::-1], X.to_numpy()):
        assert_allclose(stock.predict_proba(rows), expected, atol=1e-6)


@pytest.mark.parametrize("labels", [[2019, 2020, 2021], [1, 0, 2]])
def test_after_labels_that_are_not_text_an_array_goes_by_position(table, labels):
    X, y = table
    X = X[["age", "select", "grade"]].set_axis(labels, axis=1)
    model = LogisticRegression().fit(X, y)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        assert_allclose(model.to_sklearn().predict_proba(rows), model.predict_proba(X))
    with pytest.raises(ValueError, match="2 features"):
        model.to_sklearn().predict_proba(X.to_numpy()[:, :2])


def test_labels_that_are_not_text_go_into_onnx_by_position(table):
    runtime = pytest.importorskip("onnxruntime")
    converter = pytest.importorskip("skl2onnx", exc_type=ImportError)
    X, y = table
    X = X[["age", "grade"]].astype({"age": np.float32, "grade": object})
    model = LogisticRegression().fit(X.set_axis([7, 5], axis=1), y)
    graph = converter.to_onnx(model.to_sklearn(), X[:1], options={"zipmap": False})
    inputs = {name: X[[name]].to_numpy() for name in X}
    found = runtime.InferenceSession(graph.SerializeToString()).run(None, inputs)[1]
    assert_allclose(found, model.predict_proba(X.to_numpy()), atol=1e-5)


@pytest.mark.parametrize("runtime", ["onnxruntime", "onnx.reference"])
def test_a_level_is_not_hidden_by_the_decimal_that_shares_its_float32(runtime):
    levels = [0.2, 0.2 * 3, 0.80000001, 1 / 3, 0.1 * 7 - 1e-15]
    model = fit_levels(levels)
    expected = [python_answer(model, level)[0] for level in levels]
    assert_allclose(list(map(in_onnx(model, np.float32, runtime), levels)), expected, atol=1e-6)


def test_a_fraction_that_float32_makes_whole_is_refused():
    with pytest.raises(ValueError, match=r"98\.000002, which are whole numbers in float32"):
        fit_levels([1.5, 98.000002]).to_sklearn()


def test_doubles_find_the_levels_that_were_fitted_as_float32():
    model = fit_levels([0, 1 / 3, 2 / 3], np.float32)
    predict = in_pipeline(model)
    found = [predict(value, float) for value in (0, 1 / 3, 2 / 3, 0.3)]
    expected = model.predict_proba(pd.DataFrame({"g": np.float32([0, 1 / 3, 2 / 3, 0.3])}))
    assert_allclose(found, expected[:, 1])
