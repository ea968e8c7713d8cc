from __future__ import annotations

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.design import feature_names
from fastlogit._data.table.rules import TableRules
from fastlogit._data.table.schema import Schema
from fastlogit._data.table.translation import schema_of
from fastlogit._estimators.grids import given_grid, grid_size, path_grid
from fastlogit._export.storage import Stored
from fastlogit._fit.formulation import check_size, check_weighted_classes
from fastlogit._fit.settings import Settings, l1_shares
from fastlogit._fit.solution import warn_about
from fastlogit._fit.solve import solve_paths
from fastlogit._fit.training import EstimatorData
from fastlogit._types import Array, Floats, Integers, Spreads


@dataclass(eq=False)
class LogisticPath(Stored):
    """The models along a regularisation path, in the order of `Cs`.

    Attributes
    ----------
    Cs : ndarray of shape (Cs,)
        The values of C.
    coefs : ndarray of shape (Cs, 1, coefficients) or (Cs, classes, coefficients)
        Each model's `coef_`.
    intercepts : ndarray of shape (Cs, 1) or (Cs, classes)
        Each model's `intercept_`.
    n_nonzero : ndarray of shape (Cs,)
        How many coefficients are not zero.
    deviances : ndarray of shape (Cs,)
        Twice the weighted log loss on the training rows.
    n_iter : ndarray of shape (Cs,)
        Iterations for each model.
    classes : ndarray
        The sorted labels.
    feature_names : ndarray or None
        The columns' names, if X had them.
    """

    __module__ = "fastlogit"

    Cs: Floats
    coefs: Floats
    intercepts: Floats
    n_nonzero: Integers
    deviances: Floats
    n_iter: Integers
    classes: Array
    feature_names: Array | None
    _spreads: Spreads | None = field(default=None, init=False, repr=False)
    _schema: Schema | None = field(default=None, init=False, repr=False)

    @property
    def coef_names(self) -> Array:
        """Each coefficient's name, as in `coef_names_`."""
        labels = None if self.feature_names is None else list(self.feature_names)
        schema = self._schema or schema_of(Columns(self.coefs.shape[2], labels))
        return np.array(schema.names, dtype=object)


def logistic_path(
    X: Any,
    y: Any,
    *,
    Cs: Any = 100,
    l1_ratio: float | None = None,
    penalty: str = "auto",
    C_ratio: float | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    fit_intercept: bool = True,
    intercept_scaling: float = 1,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    categorical_features: Any = None,
    missing: str = "error",
    min_frequency: float | None = None,
    multi_class: str = "auto",
    solver: str = "auto",
    tol: float = 1e-4,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> LogisticPath:
    """Fit a model for each value of C, each as accurately as a single fit.

    The parameters not listed here are those of `LogisticRegression` and its `fit`.

    Parameters
    ----------
    Cs : int or array, default=100
        The values of C, or how many to space geometrically from the C at which the first
        coefficient enters. With L2 alone, they start where the model is nearly the null one.
    l1_ratio : float, default=None
        The share of L1 in the penalty. By default 1, the lasso, unless `penalty` says otherwise.
    C_ratio : float, default=None
        The last C of that grid over the first. By default 10,000, or 100 with more columns than
        rows. With L2 alone, the default ends near the unpenalised fit.
    """
    given = SimpleNamespace(**locals())
    settings = Settings.of(given)
    if penalty is None:
        raise ValueError(
            "A path needs a penalty. Use LogisticRegression(penalty=None) for one fit."
        )
    ratios = [l1_ratio] if l1_ratio is not None else [1.0] if penalty == "auto" else None
    (share,) = l1_shares(penalty, ratios, "l1_ratio")
    rules = TableRules.of(given, np.ndim(Cs) == 0 or bool(np.isfinite(given_grid(Cs)).any()))
    data = EstimatorData(X, y, sample_weight, offset, class_weight, rules, settings.threads)
    check_weighted_classes(data)
    settings = settings.constrained(given, data.features, data.outputs)
    if np.ndim(Cs) == 0:
        check_size(count := grid_size(Cs), data)
        grid = path_grid(data, settings, share, count, C_ratio)
    else:
        grid = given_grid(Cs)

    (solution,) = solve_paths([(data, settings, share, None)], grid)
    warn_about([solution])
    coefs = data.features.widen(solution.coef, settings.resting)
    path = LogisticPath(
        grid,
        coefs,
        solution.intercept,
        np.array([np.count_nonzero(coef) for coef in coefs]),
        np.array([2 * report.loss for report in solution.reports]),
        np.array([report.n_iter for report in solution.reports]),
        data.classes,
        feature_names(data.features.inputs.labels),
    )
    path._schema = data.features.schema
    path._spreads = data.features.occupied, np.sqrt(data.moments.variance)
    return path
