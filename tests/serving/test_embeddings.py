import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression
from reference import make_data


class Tensor:
    """It speaks DLPack and nothing else."""

    def __init__(self, array, device=1):
        self.__array, self.__device = array, device

    def __dlpack__(self, **options):
        return self.__array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__device, 0


def test_dlpack_is_read_without_a_copy():
    X, y = make_data(4000, 250)
    expected = LogisticRegression().fit(X, y)
    tracemalloc.start()
    model = LogisticRegression().fit(Tensor(X), Tensor(y))
    predicted, peak = model.predict_proba(Tensor(X)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_array_equal(predicted, expected.predict_proba(X))


@pytest.mark.parametrize(
    "kind", [LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression]
)
def test_torch_tensors_as_they_come(kind):
    torch = pytest.importorskip("torch")
    X, y = map(torch.tensor, make_data(300, 6))
    weights = torch.ones(300, requires_grad=True)
    for dtype in (torch.float64, torch.bfloat16, torch.float16):
        given = X.to(dtype).requires_grad_()
        plain = given.detach().numpy() if dtype == torch.float64 else given.detach().float().numpy()
        model, expected = (
            kind(random_state=0).fit(given, y, weights),
            kind(random_state=0).fit(plain, y.numpy(), np.ones(300)),
        )
        assert_array_equal(model.predict_proba(given), expected.predict_proba(plain))
        assert model.score(given, y) == expected.score(plain, y.numpy())
    with pytest.raises(ValueError, match=r"tensor\.cpu"):
        model.predict(X.to("meta"))


def test_numpys_bfloat16():
    X, y = make_data(300, 6)
    short = X.astype(ml_dtypes.bfloat16)
    assert_array_equal(
        LogisticRegression().fit(short, y).coef_,
        LogisticRegression().fit(short.astype(np.float32), y).coef_,
    )


def frames(X, kinds):
    fixed = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    arrow = pa.table({"kind": kinds, "emb": fixed, "n": X[:, 0] ** 2})
    lists = arrow.set_column(1, "emb", pa.array(X.tolist()))
    yield from (arrow, lists, pl.from_arrow(arrow), pl.from_arrow(lists))
    yield from (
        arrow.to_pandas(),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pd.DataFrame(lists.to_pydict()),
    )


def test_a_column_of_lists_is_its_numbers():
    X, y = make_data(300, 3)
    kinds = np.array(["a", "b"])[np.arange(300) % 2]
    flat = pd.DataFrame(
        {"kind": kinds, **{f"emb[{j}]": X[:, j] for j in range(3)}, "n": X[:, 0] ** 2}
    )
    expected = LogisticRegression().fit(flat, y)
    for frame in frames(X, kinds):
        model = LogisticRegression().fit(frame, y)
        assert list(model.coef_names_) == list(expected.coef_names_)
        for rows in (slice(5, 9), slice(7, 8)):
            assert_allclose(
                model.predict_proba(frame[rows]), expected.predict_proba(flat[rows]), rtol=1e-7
            )
        shares = model.contributions(frame)
        assert_allclose(
            shares["emb"], expected.contributions(flat).filter(like="emb").sum(axis=1), atol=1e-7
        )
    row = {"kind": "a", "emb": X[0], "n": X[0, 0] ** 2}
    assert_allclose(model.predict_proba(row), model.predict_proba(flat[:1]))
    assert_allclose(model.contributions(row), shares[:1])
    with pytest.raises(ValueError, match="needs their names"):
        LogisticRegression(categorical_features=[2]).fit(frame, y)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "lists", [[[1.0, 2.0], [3.0]], [[1.0], None], [None, [1.0]], [["a"], ["b"]], [[], []]]
)
def test_uneven_lists_are_refused(make, lists):
    with pytest.raises(ValueError, match="'emb' of X holds lists"):
        LogisticRegression().fit(make({"emb": lists}), [0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (Tensor(np.eye(2), device=2), "GPU"),
        (pl.LazyFrame({"a": [0, 1]}), r"collect\(\)"),
        (pa.dataset.dataset(pa.table({"a": [0, 1]})), r"to_table\(\)"),
        ("rows.parquet", "Read the file first"),
        (Path("rows.csv"), "Read the file first"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_what_is_not_in_memory_gets_advice(X, message):
    model = LogisticRegression().fit(pd.DataFrame({"a": [0, 1]}), [0, 1])
    for call in (
        lambda: LogisticRegression().fit(X, [0, 1]),
        lambda: LogisticRegression().fit(X, "y"),
        lambda: model.predict(X),
    ):
        with pytest.raises(ValueError, match=message):
            call()
