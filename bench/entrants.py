"""One adapter per library: prepare(workload) returns fit(tol) -> (coef, intercept).

fit(None) uses the library's default tolerance and iteration limit. Work done in
prepare (a layout that the library prefers) is not timed, and only peers get any.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from workloads import Workload

Fit = Callable[[float | None], tuple[Any, Any]]


def _limits(tol: float | None, name: str = "tol") -> dict[str, float]:
    return {} if tol is None else {name: tol, "max_iter": 100_000}


def _fitted(model: Any, X: Any, y: np.ndarray) -> tuple[Any, Any]:
    model.fit(X, y)
    return model.coef_, model.intercept_


def _by_columns(X: Any) -> Any:
    return X.tocsc() if sp.issparse(X) else np.asfortranarray(X)


def sklearn_like(module: str, w: Workload, **options: Any) -> Fit:
    model = partial(import_module(module).LogisticRegression, C=w.C, l1_ratio=w.l1_ratio)
    return lambda tol: _fitted(model(**options, **_limits(tol)), w.X, w.y)


def liblinear(kind: int, w: Workload, threads: int = 2) -> Fit:
    from liblinear.liblinearutil import problem, train

    data = problem(w.y.astype(float), sp.csr_matrix(w.X, dtype=float), bias=1)

    def fit(tol: float | None) -> tuple[Any, Any]:
        eps = "" if tol is None else f"-e {tol}"
        model = train(data, f"-q -s {kind} -c {w.C} -B 1 -R -m {threads} {eps}")
        weights = np.ctypeslib.as_array(model.w, (w.X.shape[1] + 1,)).copy()
        weights *= 1 if model.get_labels()[0] == 1 else -1
        return weights[:-1], weights[-1]

    return fit


def glum(w: Workload) -> Fit:
    from glum import GeneralizedLinearRegressor

    alpha = 1 / (w.C * len(w.y))
    model = partial(GeneralizedLinearRegressor, family="binomial", alpha=alpha, l1_ratio=w.l1_ratio)
    return lambda tol: _fitted(model(**_limits(tol, "gradient_tol")), w.X, w.y)


def skglm(w: Workload) -> Fit:
    from skglm import SparseLogisticRegression

    X = _by_columns(w.X)
    model = partial(SparseLogisticRegression, alpha=1 / (w.C * len(w.y)), l1_ratio=w.l1_ratio)
    return lambda tol: _fitted(model(**_limits(tol)), X, w.y)


def cyanure(w: Workload) -> Fit:
    from cyanure.estimators import Classifier

    strength = 1 / (w.C * len(w.y))
    penalty = {
        0.0: {"penalty": "l2", "lambda_1": strength},
        1.0: {"penalty": "l1", "lambda_1": strength},
    }.get(w.l1_ratio) or {
        "penalty": "elasticnet",
        "lambda_1": strength * w.l1_ratio,
        "lambda_2": strength * (1 - w.l1_ratio),
    }
    loss = "logistic" if w.n_classes == 2 else "multiclass-logistic"

    def fit(tol: float | None) -> tuple[Any, Any]:
        model = Classifier(loss=loss, verbose=False, n_threads=2, **penalty, **_limits(tol))
        coef, intercept = _fitted(model, w.X, w.y)
        return np.reshape(coef, (w.X.shape[1], -1)).T, intercept

    return fit


def adelie(w: Workload) -> Fit:
    import adelie as ad

    X = _by_columns(w.X)
    design = ad.matrix.sparse(X, n_threads=2) if sp.issparse(X) else ad.matrix.dense(X, n_threads=2)
    strength = 1 / (w.C * len(w.y))

    def fit(tol: float | None) -> tuple[Any, Any]:
        limits = {} if tol is None else {"tol": tol * 1e-3, "irls_tol": tol * 1e-3}
        state = ad.grpnet(
            design,
            ad.glm.binomial(w.y.astype(float)),
            alpha=w.l1_ratio,
            lmda_path=np.array([strength]),
            early_exit=False,
            progress_bar=False,
            n_threads=2,
            **limits,
        )
        return state.betas[-1].toarray(), state.intercepts[-1]

    return fit


def entrants(w: Workload) -> dict[str, Callable[[], Fit]]:
    """Every entrant that can solve the workload's exact objective."""
    sklearn = partial(sklearn_like, "sklearn.linear_model", w)
    binary, smooth = w.n_classes == 2, w.l1_ratio == 0
    small_hessian = w.X.shape[1] * (1 if binary else w.n_classes) <= 2_000
    table = {
        "fastlogit": (True, partial(sklearn_like, "fastlogit", w)),
        "sklearn-newton-cholesky": (
            smooth and small_hessian,
            partial(sklearn, solver="newton-cholesky"),
        ),
        "sklearn-newton-cg": (smooth, partial(sklearn, solver="newton-cg")),
        "sklearn-lbfgs": (smooth, sklearn),
        "sklearnex": (smooth, partial(sklearn_like, "sklearnex.linear_model", w)),
        "skglm": (binary and not smooth, partial(skglm, w)),
        "liblinear": (binary and w.l1_ratio in (0, 1), partial(liblinear, 0 if smooth else 6, w)),
        "adelie": (binary and not smooth, partial(adelie, w)),
        "glum": (binary and small_hessian, partial(glum, w)),
        "cyanure": (True, partial(cyanure, w)),
        "sklearn-saga": (not smooth, partial(sklearn, solver="saga")),
    }
    return {name: prepare for name, (able, prepare) in table.items() if able}
