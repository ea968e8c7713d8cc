import weakref
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlogit import LogisticRegression
from fastlogit._data.design import Design
from reference import assert_same_model, make_data, objective


def chunks_of(cuts, *arrays):
    edges = [0, *cuts, arrays[0].shape[0]]
    return lambda: (tuple(array[a:b] for array in arrays) for a, b in pairwise(edges))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 1},
        {"l1_ratio": 0.5, "standardize": True},
        {"class_weight": "balanced"},
        {"solver": "liblinear"},
        {"bounds": (0, 1)},
        {"C": np.inf},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, pd.DataFrame])
def test_uneven_empty_and_sorted_chunks(options, classes, layout):
    X, y = make_data(400, 6, classes, density=0.7)
    X = X[np.argsort(y)] * [1, 1, 100, 0, 1, 1] + [0, 1e5, 0, 0, 0, 0]
    y, weights = np.array(["a", "bb", "ccc"])[np.sort(y)], np.arange(400) % 3
    streamed = LogisticRegression(**options).fit_chunks(
        chunks_of([0, 1, 90, 90, 333], layout(X), y, weights)
    )
    assert_allclose(
        streamed.predict_proba(X),
        LogisticRegression(**options).fit(X, y, weights).predict_proba(X),
        atol=1e-7,
    )


def test_offsets():
    X, y = make_data()
    streamed = LogisticRegression().fit_chunks(chunks_of([70], X[:, 1:], y, np.ones(200), X[:, 0]))
    assert_same_model(streamed, LogisticRegression().fit(X[:, 1:], y, offset=X[:, 0]))


@pytest.mark.parametrize(
    ("shape", "density", "classes", "most_passes"),
    [((100_000, 40), 1, 2, 15), ((3000, 9000), 0.003, 2, 400), ((2000, 1500), 0.01, 3, 400)],
)
@pytest.mark.parametrize("l1_ratio", [0, 0.2, 1])
def test_larger_sources(shape, density, classes, most_passes, l1_ratio):
    X, y = make_data(*shape, classes, density=density)
    given = X if density == 1 else sp.csr_array(X)
    source, passes = chunks_of(range(700, shape[0], shape[0] // 7), given, y), []
    streamed = LogisticRegression(l1_ratio=l1_ratio).fit_chunks(
        lambda: passes.append(1) or source()
    )
    best = LogisticRegression(l1_ratio=l1_ratio, tol=1e-8).fit(given, y)
    found, lowest = (objective(X, y, m.coef_, m.intercept_, 1, l1_ratio) for m in (streamed, best))
    assert found / lowest - 1 < 1e-7
    assert len(passes) <= most_passes


def test_earlier_chunks_are_let_go():
    X, y = make_data()
    made = []

    def source():
        for first in range(0, 200, 20):
            chunk = X[first : first + 20].copy()
            assert not any(reference() is not None for reference in made)
            made.append(weakref.ref(chunk))
            yield chunk, y[first : first + 20]

    LogisticRegression().fit_chunks(source)
    assert len(made) > 20


def test_bad_sources():
    X, y = make_data()
    model, once, sizes = LogisticRegression(), iter([(X, y)]), iter(range(200, 0, -1))
    frame = pd.DataFrame(X, columns=list("abcde"))
    for source, message in [
        (iter([(X, y)]), "must be a function"),
        (lambda: once, "one-shot"),
        (lambda: [(X[: (rows := next(sizes))], y[:rows])], "200 rows on its first pass and 199"),
        (lambda: [(X, y), (X[:, :4], y)], "columns changed"),
        (lambda: [(frame, y), (frame[list("bacde")], y)], "'a' became 'b'"),
        (lambda: [X], "Chunk 0 is not a tuple"),
        (lambda: [], "empty"),
        (lambda: [(X, y), (X * np.nan, y)], r"(?s)NaN.*chunk 1"),
        (lambda: [(X, y), (X, y.astype(str))], "cannot be ordered"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit_chunks(source)
    assert not hasattr(model, "coef_")


def test_the_sources_own_error_comes_through():
    calls = []

    def source():
        calls.append(1)
        if len(calls) == 3:
            raise OSError("disk gone")
        return [make_data()]

    with pytest.raises(OSError, match="disk gone"):
        LogisticRegression().fit_chunks(source)


def test_a_memory_map_is_read_in_place(tmp_path):
    X, y = make_data()
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(Design(mapped).values, mapped)
    assert_same_model(LogisticRegression().fit(mapped, y), LogisticRegression().fit(X, y), 1e-6)
