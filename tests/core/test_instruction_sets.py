"""Every build of the core that this processor runs, on sizes that leave vector tails."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax

import fastlogit
from fastlogit import LogisticRegression, _core, _cpu
from reference import make_data, newton, violation


@pytest.fixture(params=_core.available)
def level(request, monkeypatch):
    for name, value in vars(import_module(f"fastlogit._core_{request.param}")).items():
        if not name.startswith("_"):
            monkeypatch.setattr(_core, name, value)
    assert _core.instruction_set == request.param
    return request.param


@pytest.mark.skipif(sys.platform == "darwin", reason="AVX-512 is turned on when first used")
def test_the_processors_sets_are_those_that_numpy_finds():
    from numpy._core._multiarray_umath import __cpu_features__ as has

    expected = [
        "baseline",
        *["avx2"] * (has["AVX2"] and has["FMA3"]),
        *["avx512"] * has["AVX512_SKX"],
    ]
    assert _cpu.instruction_sets() == expected


def ulps(found, exact):
    return np.abs((found - exact) / np.spacing(np.abs(exact).astype(float))).max()


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
def test_error_in_ulps(level):
    rng = np.random.default_rng(0)
    z = np.concatenate(
        [rng.uniform(-700, 700, 50_001), rng.standard_normal(50_000) * 3, [0, 1e-300]]
    )
    exact = z.astype(np.longdouble)
    assert ulps(fastlogit.sigmoid(z), 1 / (1 + np.exp(-exact))) <= 3
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    model.coef_[:], model.intercept_[:] = 1, 0
    assert ulps(model.predict_log_proba(z[:, None])[:, 1], -np.logaddexp(0, -exact)) <= 3


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csc_array]
)
def test_odd_sizes(level, dtype, layout):
    for rows, columns, classes in [
        (9, 1, 2),
        (23, 3, 3),
        (67, 7, 2),
        (263, 17, 5),
        (1031, 33, 2),
        (301, 69, 7),
        (259, 2, 18),
    ]:
        X, y = make_data(rows, columns, classes, seed=rows)
        X = X.astype(dtype)
        coef, intercept = newton(X, y)
        model = LogisticRegression().fit(layout(X), y)
        tolerance = (
            1e-3 if columns * classes > 400 else 1e-6
        )  # the first is too large to be polished
        assert_allclose(model.coef_, coef, atol=tolerance)
        model.coef_, model.intercept_ = coef, intercept
        scores = X @ coef.T + intercept
        expected = softmax(
            np.column_stack([0 * scores, scores]) if classes == 2 else scores, axis=1
        )
        assert_allclose(model.predict_proba(layout(X)), expected, rtol=1e-12)


@pytest.mark.parametrize("shape", [(5003, 251), (61, 1601)])
def test_lasso(level, shape):
    X, y = make_data(*shape)
    assert violation(LogisticRegression(C=0.2, l1_ratio=1).fit(X, y), X, y) < 1e-4


def test_environment_forces_a_lower_level(run_python):
    code = "import fastlogit; fastlogit.show_config()"
    lowest = _core.available[0]
    assert f"instruction set: {lowest}" in run_python(code, FASTLOGIT_ISA=lowest)
    assert f"instruction set: {_core.available[-1]}" in run_python(code, FASTLOGIT_ISA="")


@pytest.mark.parametrize("kept", _core.available)
def test_a_build_of_one_level_imports(run_python, tmp_path, kept):
    others = shutil.ignore_patterns(*(f"_core_{one}.*" for one in _core.available if one != kept))
    shutil.copytree(
        Path(fastlogit.__file__).parent,
        tmp_path / "fastlogit",
        ignore=others,
        copy_function=shutil.copyfile,
    )
    code = "import fastlogit; fastlogit.show_config()"
    printed = run_python(code, PYTHONPATH=str(tmp_path), FASTLOGIT_ISA="")
    assert f"instruction set: {kept} (available: {kept})" in printed
