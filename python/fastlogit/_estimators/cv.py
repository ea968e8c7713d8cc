from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from fastlogit._data.labels import in_class_order, output_classes, row_weights, scored_labels
from fastlogit._data.table.rules import TableRules
from fastlogit._estimators.classifier import LinearClassifier
from fastlogit._estimators.folds import DefaultFolds, RecordedFolds, splitter_of
from fastlogit._estimators.grids import given_grid, grid_size
from fastlogit._estimators.logistic import model_attributes
from fastlogit._estimators.metrics import prepare_scoring
from fastlogit._estimators.scoring import choose, takes_weights, usable_folds
from fastlogit._estimators.search import Search
from fastlogit._exceptions import warn
from fastlogit._fit.formulation import Formulation, check_size, check_weighted_classes
from fastlogit._fit.settings import Settings, choice, flag, from_alpha, l1_shares, or_default
from fastlogit._fit.solution import ABSENT_INTERCEPT, warn_about
from fastlogit._fit.solve import solve
from fastlogit._fit.training import EstimatorData
from fastlogit._frames.libraries import is_dask
from fastlogit._frames.names import take_named
from fastlogit._types import Flags, Floats


class _WithOffset:
    """Lets a scorer, which knows nothing of offsets, call a model that needs them."""

    def __init__(self, model: LinearClassifier, offset: Any) -> None:
        self.model, self.offset = model, offset

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.model, name)
        if not name.startswith(("predict", "decision_function")):
            return found

        def method(X: Any) -> Any:
            return found(X, offset=self.offset)

        method.__name__ = name
        return method


def _have_every_class(models: Floats, data: EstimatorData) -> Flags:
    """Which models of shape (folds, outputs, columns + 1) have no placeholder for a class.

    A model's classes are centred on each other, so one that lacks a class is on another footing.
    """
    intercepts = models[:, output_classes(data.totals) > 0, -1]
    return np.asarray((np.abs(intercepts) != -ABSENT_INTERCEPT).all(axis=1))


class LogisticRegressionCV(LinearClassifier):
    """Logistic regression with `C` and `l1_ratio` chosen by cross-validation.

    The parameters and attributes not listed here are those of `LogisticRegression`.

    Parameters
    ----------
    Cs : int or array, default=None
        The values of C, or how many to space geometrically from 1e-4 to 1e4. The default starts
        from ten such values. It adds more past either end for as long as the best score lies
        there, and on a large problem it stops early once the score has clearly got worse.
    alphas : int or array, default=None
        In place of `Cs`: the values of `1 / C`, or how many.
    l1_ratios : array, default=None
        The shares of L1 to try. By default only 0, or what `penalty` says.
    cv : int, splitter or list of (train, test), default=None
        The folds. By default five, shuffled and stratified, which keep each of `fit`'s `groups`
        whole. An integer means stratified folds in the rows' order, as in scikit-learn.
    random_state : int or RandomState, default=None
        The seed of the default folds. None is a fixed seed, so a fit can be repeated.
    scoring : str or callable, default="neg_log_loss"
        Any scikit-learn scorer. None means the default. After a fit with an offset, a callable
        gets the rows' linear scores in place of X, and a model that passes them through.
    refit : bool, default=True
        Refit on all rows. Otherwise, average each fold's best model, C and l1_ratio. Given
        `alphas`, it is alpha that is averaged. The model of a fold that lacks a class is left
        out. If every fold lacks one, the model is refitted after all, with a warning.
    selection : {"best", "1se"}, default="best"
        "1se" takes the smallest C whose mean score is within one standard error of the best.
    use_legacy_attributes : bool, default=False
        Give `scores_` and `coefs_paths_` as dicts by class, and `C_` and `l1_ratio_` as arrays.
        The default folds are then scikit-learn's unshuffled ones, unless `random_state` is set.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The choice.
    Cs_, l1_ratios_ : ndarray
        The candidates that were tried, in the order given.
    alpha_, alphas_ : float, ndarray
        The inverses of `C_` and `Cs_`.
    scores_ : ndarray of shape (folds, l1_ratios, Cs)
        The validation scores. A fold whose score is undefined holds NaN and has no say.
    coefs_paths_ : ndarray of shape (folds, l1_ratios, Cs, rows of coef_, coefficients + 1)
        Every model fitted, with its intercept last if there is one.
    n_iter_ : ndarray of shape (folds, l1_ratios, Cs)
        Their iterations.
    """

    __module__ = "fastlogit"
    alphas: Any = None  # for models that were stored without it
    C_: Any
    Cs_: Floats
    # In `score`, the weights belong to the scorer.
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}
    # In `fit`, the groups belong to the splitter.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    def __init__(
        self,
        *,
        Cs: Any = None,
        alphas: Any = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "auto",
        scoring: Any = "neg_log_loss",
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        multi_class: str = "auto",
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        selection: str = "best",
        categorical_features: Any = None,
        missing: str = "error",
        min_frequency: float | None = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.multi_class = multi_class
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.selection = selection
        self.categorical_features = categorical_features
        self.missing = missing
        self.min_frequency = min_frequency

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit the model.

        The parameters not listed here are those of `LogisticRegression.fit`.

        Parameters
        ----------
        groups : array of shape (rows,), or str, default=None
            Labels of rows that belong in one fold, such as a patient's visits. It may name a column
            of a frame X. That column is then no feature, and predictions ignore it.
        **params
            With metadata routing enabled, these go to the splitter and the scorer.
        """
        settings, Cs, ratios = self._checked()
        rules = TableRules.of(self, bool(np.isfinite(Cs).any()))
        features, (y, sample_weight, offset, groups), named = take_named(
            X, y=y, sample_weight=sample_weight, offset=offset, groups=groups
        )
        data = EstimatorData(
            features, y, sample_weight, offset, self.class_weight, rules, settings.threads
        )
        data.named = named
        check_weighted_classes(data)
        if groups is not None:
            params["groups"] = groups
        split_params, score_params = self._route("fit", data.sample_weights, params)
        splitter = splitter_of(self._cv, data.codes, "groups" in split_params)
        check_size(
            splitter.get_n_splits(X, data.codes, **split_params) * len(ratios) * len(Cs), data
        )
        settings = settings.constrained(self, data.features, data.outputs)
        # The splitters of scikit-learn refuse objects and bytes.
        labels = data.codes if self.cv is None or data.y.dtype.kind in "OS" else data.y
        splits = splitter.split(X, labels, **split_params)
        adapts = self._given_Cs is None and self.alphas is None
        if adapts:
            splits = RecordedFolds(splits, data.rows)
        search = Search(data, settings, ratios, splits, self._scoring, score_params)
        folds_choose = not self.refit and self.selection == "best"
        if adapts:
            Cs, paths, scores = search.explore(Cs, folds_choose)
        else:
            paths, scores = search.validate(Cs)

        shape = (*scores.shape, data.outputs, -1)
        models = np.array([np.dstack([path.coef, path.intercept]) for path in paths]).reshape(shape)
        folds = usable_folds(scores)
        fitted: dict[str, Any] = {}
        if folds_choose:
            picks = [choose(scores[[fold]], Cs, self.selection) for fold in folds]
        else:
            picks = [choose(scores[folds], Cs, self.selection)] * len(folds)
        ratio_at, C_at = np.transpose(picks)
        chosen = models[folds, ratio_at, C_at]
        is_whole = _have_every_class(chosen, data)
        mean = (chosen[is_whole] if is_whole.any() else chosen).mean(axis=0)
        coef, intercept = mean[:, :-1].copy(), mean[:, -1].copy()
        if self.refit:
            C, ratio = float(Cs[C_at[0]]), ratios[ratio_at[0]]
        else:
            C, ratio = self._mean_C(Cs[C_at]), float(np.take(ratios, ratio_at).mean())
            if not is_whole.any():
                warn(
                    "No fold with a score learnt every class, so there are no models to average. "
                    "In spite of refit=False, the model is fitted on all rows."
                )
        if self.refit or not is_whole.any():
            # A fold that lacked a class or was separated is no place to start from.
            sound = (
                all(p.reports[C_at[0]].converged for p in paths)
                and np.abs(models[..., -1]).max() < -ABSENT_INTERCEPT
            )
            (final,) = solve(
                [Formulation.of(data, settings, [C], ratio, (coef, intercept) if sound else None)]
            )
            coef, intercept = final.coef[0], final.intercept[0]
            fitted["fit_report_"] = final.reports[0]._after(data.passes)
            warn_about([*paths, final])
        else:
            warn_about(paths)

        if data.features.occupied is not None:
            coefs = data.features.widen(models[..., :-1], settings.resting)
            models = np.concatenate([coefs, models[..., -1:]], axis=-1)
        fitted.update(
            C_=C,
            l1_ratio_=ratio,
            Cs_=Cs,
            l1_ratios_=np.array(ratios),
            scores_=scores,
            coefs_paths_=models if settings.fit_intercept else models[..., :-1],
            n_iter_=np.array(
                [[r.n_iter for r in path.reports] for path in paths], np.int32
            ).reshape(scores.shape),
        )
        if or_default(self.use_legacy_attributes, False):
            fitted.update(self._legacy(fitted, data))
        self.__dict__.pop("fit_report_", None)
        self._publish(
            data.features,
            data.moments,
            **model_attributes(data, settings, coef, intercept),
            **fitted,
        )
        return self

    def _checked(self) -> tuple[Settings, Floats, list[float]]:
        flag("refit", self.refit)
        for name in ("dual", "use_legacy_attributes"):
            flag(name, or_default(getattr(self, name), False))
        choice("selection", self.selection, ("best", "1se"))
        if self.penalty is None:
            raise ValueError(
                "penalty=None leaves nothing to choose. Use LogisticRegression(penalty=None)."
            )
        if self._given_ratios is not None and np.ndim(self._given_ratios) != 1:
            raise ValueError(
                f"l1_ratios must be a list of numbers between 0 and 1, got {self.l1_ratios!r}."
            )
        if not (isinstance(self._scoring, str) or callable(self._scoring)):
            raise ValueError(f"scoring must be a scorer or its name, got {self.scoring!r}.")
        grid, alphas = self._given_Cs, self.alphas
        if grid is None:
            grid = [from_alpha("alphas", one) for one in alphas] if np.ndim(alphas) else alphas
        elif alphas is not None and not np.array_equal(alphas, 10):  # scikit-learn's default
            raise ValueError("Set either alphas or Cs, and not both: alphas are 1 / Cs.")
        if np.ndim(grid) == 0:
            name = "alphas" if grid is alphas else "Cs"
            Cs = np.logspace(-4, 4, 10 if grid is None else grid_size(grid, name))
        else:
            Cs = given_grid(grid)
        return Settings.of(self), Cs, l1_shares(self.penalty, self._given_ratios, "l1_ratios")

    def _mean_C(self, Cs: Floats) -> float:
        """The folds' choices are averaged on the scale of the given grid, as in scikit-learn."""
        if self._given_Cs is not None or self.alphas is None:
            return float(Cs.mean())
        alpha = float((1 / Cs).mean())
        return 1 / alpha if alpha else np.inf

    @property
    def alpha_(self) -> Any:
        return 1 / self.C_

    @property
    def alphas_(self) -> Floats:
        return 1 / self.Cs_

    @property
    def _cv(self) -> Any:
        if self.cv is not None:
            return self.cv
        # Code that reads scikit-learn's legacy attributes by fold rebuilds its unshuffled folds.
        is_legacy = or_default(self.use_legacy_attributes, False) and self.random_state is None
        return DefaultFolds(self.random_state, shuffle=not is_legacy)

    @property
    def _given_Cs(self) -> Any:
        return or_default(self.Cs, None)

    @property
    def _given_ratios(self) -> Any:
        return or_default(self.l1_ratios, None)

    @property
    def _scoring(self) -> Any:
        return "neg_log_loss" if or_default(self.scoring, None) is None else self.scoring

    def _route(
        self, method: str, weights: Floats | None, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments for the splitter and for the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(
                self,
                method,
                **params,
                **({} if weights is None and method == "score" else {"sample_weight": weights}),
            )
            for_splitter = dict(routed["splitter"]["split"]) if method == "fit" else {}
            return for_splitter, dict(routed["scorer"]["score"])
        for_splitter = (
            {"groups": params["groups"]} if method == "fit" and "groups" in params else {}
        )
        if others := sorted(params.keys() - for_splitter.keys()):
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.{method} is only "
                "supported if enable_metadata_routing=True, which you can set with "
                f"sklearn.set_config. Got: {others}."
            )
        weighted = weights is not None and takes_weights(self._scoring)
        return for_splitter, {"sample_weight": weights} if weighted else {}

    def _legacy(self, fitted: dict[str, Any], data: EstimatorData) -> dict[str, Any]:
        def by_C(table: Floats) -> Floats:
            return table[:, 0] if self._given_ratios is None else table.swapaxes(1, 2)

        classes = output_classes(data.classes)
        return {
            "C_": np.full(data.outputs, fitted["C_"]),
            "l1_ratio_": np.full(data.outputs, fitted["l1_ratio_"]),
            "scores_": {label: by_C(fitted["scores_"]) for label in classes},
            "coefs_paths_": {
                label: by_C(fitted["coefs_paths_"][..., k, :]) for k, label in enumerate(classes)
            },
            "n_iter_": by_C(fitted["n_iter_"])[None],
        }

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> float:
        """The value of `scoring` on these rows: by default the negative log loss, not accuracy."""
        if is_dask(X):
            if self._scoring not in ("neg_log_loss", "accuracy") or params:
                raise ValueError("On Dask collections, scoring must be neg_log_loss or accuracy.")
            from fastlogit._streams.dask import mean_score

            return mean_score(self, X, y, sample_weight, offset)
        X, (y, weights, offset), _ = take_named(X, y=y, sample_weight=sample_weight, offset=offset)
        y = scored_labels(y, len(y))
        _, score_params = self._route("score", row_weights(weights, len(y)), params)
        check_is_fitted(self, "coef_")
        model = self._snapshot()
        offset = in_class_order(offset, output_classes(model.classes_))
        scorer, y, classes = prepare_scoring(self._scoring, score_params, y, model.classes_)
        model.__dict__ = {**model.__dict__, "classes_": classes}  # it shared this model's dict
        if self._scoring == "neg_log_loss":
            from sklearn.metrics import log_loss

            # The scorer would take one of two probabilities from the other, and lose small ones.
            return -float(
                log_loss(
                    y, model.predict_proba(X, offset=offset), labels=model.classes_, **score_params
                )
            )
        return float(
            scorer(model if offset is None else _WithOffset(model, offset), X, y, **score_params)
        )

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn sends metadata: to this estimator, its splitter and its scorer."""
        to_scorer = (
            MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        )
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(
                splitter=self._cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
            )
            .add(scorer=get_scorer(self._scoring), method_mapping=to_scorer)
        )
