import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import Pipeline

from fastlogit import LogisticRegression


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
