from __future__ import annotations

import copy
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from . import _core
from ._classifier import LinearClassifier
from ._design import LOG_PROBABILITIES, Design, Moments
from ._exceptions import listed, warn
from ._labels import (
    check_class_count,
    class_weights,
    encode,
    label_array,
    positions_in,
    row_weights,
)
from ._progress import progress
from ._runtime import default_threads
from ._settings import choice, flag, number, whole_number
from ._types import Array, Floats, Integers

_MOST_COEFFICIENTS = 1 << 29  # at 40 bytes each
# Scales the steps. Less is slow on rare columns, and more leaves noise on full ones.
_RATE = 2.5


@dataclass
class _State:
    """All that learning needs in order to go on."""

    cells: Floats
    moments: tuple[float, Floats]  # of every row so far
    centre: Floats
    seed: int
    rows_seen: float = 0.0


class OnlineLogisticRegression(LinearClassifier):
    """Logistic regression by stochastic gradient descent, for rows that arrive over time.

    It stands in for `SGDClassifier(loss="log_loss")`, and minimises
    `mean(weight * log_loss) + alpha * penalty`. Each column has its own adaptive step, so there is
    no step size to tune and no need to scale. `coef_` is an average over the steps. Three classes
    or more get the multinomial model.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        The penalty. L1 gives exact zeros.
    alpha : float, default=1e-4
        Its strength. On n rows, it matches `C = 1 / (alpha * n)`.
    l1_ratio : float, default=0.15
        The share of L1 in "elasticnet".
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    max_iter : int, default=1000
        The most epochs in `fit`.
    tol : float or None, default=1e-4
        `fit` ends when the objective has not fallen by this share for `n_iter_no_change` epochs.
        None runs all `max_iter` epochs.
    n_iter_no_change : int, default=5
        See `tol`.
    shuffle : bool, default=True
        Take each epoch's or batch's rows in a random order.
    random_state : int, RandomState or None, default=None
        Seeds that order.
    class_weight : dict or "balanced", default=None
        Weights by class. "balanced" needs all the rows, so only `fit` takes it.
    verbose : int, default=0
        In `fit`, 1 shows a progress bar and 2 prints each epoch.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `LogisticRegression`.
    n_iter_ : int
        Epochs in the last call.
    t_ : float
        Steps taken, plus one.
    """

    __module__ = "fastlogit"
    _state: dict[str, Any]

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        random_state: Any = None,
        class_weight: Any = None,
        verbose: int = 0,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.random_state = random_state
        self.class_weight = class_weight
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn from these rows until the objective settles."""
        max_iter, patience = (
            whole_number("max_iter", self.max_iter, 1),
            whole_number("n_iter_no_change", self.n_iter_no_change, 1),
        )
        tol = None if self.tol is None else number("tol", self.tol, 0)
        verbose = whole_number("verbose", self.verbose, 0)
        design = Design(X)
        classes, codes = encode(label_array(y, design.rows))
        lesson = _Lesson(self, design, classes, codes, sample_weight, None)
        check_class_count(classes, design.rows)
        if lesson.weights is not None and not lesson.weights.any():
            raise ValueError("All weights are zero, so there is nothing to learn from.")

        best, stale = np.inf, 0
        with progress(verbose, 1, "epoch") if verbose else nullcontext() as observe:
            for epoch in range(1, max_iter + 1):
                lesson.epoch()
                if tol is None and not observe:
                    continue
                objective = lesson.objective()
                if observe:
                    observe(0, epoch, objective, np.nan)
                stale = (
                    0 if tol is None or objective < best - tol * max(objective, 0.1) else stale + 1
                )
                best = min(best, objective)
                if stale >= patience:
                    break
        if tol is not None and stale < patience:
            warn(
                f"The objective was still falling at max_iter={max_iter} epochs. Increase "
                "max_iter.",
                ConvergenceWarning,
            )
        return self._keep(lesson, classes, design.labels, epoch)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once. The first call must list all the `classes`."""
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight must be a dict or None in partial_fit, as 'balanced' needs all the "
                "rows."
            )
        started = hasattr(self, "_state")
        if classes is None and not started:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else encode(label_array(classes, len(classes)))[0]
        check_class_count(known, 1 << 62)
        if started and known.tolist() != self.classes_.tolist():
            raise ValueError(
                f"classes is {listed(known.tolist())}, but was {listed(self.classes_.tolist())} "
                "before."
            )
        design = self._matching_design(X, self.n_features_in_) if started else Design(X)
        codes = positions_in(known, label_array(y, design.rows))
        lesson = _Lesson(
            self,
            design,
            known,
            codes,
            sample_weight,
            _State(**copy.deepcopy(self._state)) if started else None,
        )
        lesson.epoch()
        labels = getattr(self, "feature_names_in_", None) if started else design.labels
        return self._keep(lesson, known, None if labels is None else list(labels), 1)

    def _keep(self, lesson: _Lesson, classes: Array, labels: list[Any] | None, epochs: int) -> Self:
        coef, intercept = lesson.model()
        self._publish(
            labels,
            classes_=classes,
            coef_=coef,
            intercept_=intercept,
            n_iter_=epochs,
            t_=lesson.state.rows_seen + 1,
            _state=vars(lesson.state),
        )
        return self


class _Lesson:
    """One batch of rows, and the state that learns from it."""

    def __init__(
        self,
        given: OnlineLogisticRegression,
        design: Design,
        classes: Array,
        codes: Integers,
        sample_weight: Any,
        state: _State | None,
    ) -> None:
        penalty = choice("penalty", given.penalty, ("l2", "l1", "elasticnet", None))
        alpha = number("alpha", given.alpha, 0, 1e100) * (penalty is not None)
        share = (
            number("l1_ratio", given.l1_ratio, 0, 1)
            if penalty == "elasticnet"
            else float(penalty == "l1")
        )
        self.l1, self.l2 = alpha * share, alpha * (1 - share)
        self.intercept, self.shuffle = (
            flag("fit_intercept", given.fit_intercept),
            flag("shuffle", given.shuffle),
        )
        self.design = (
            Design(design.values.tocsr())
            if design.sparse and design.values.format == "csc"
            else design
        )
        self.codes, self.targets = codes, codes.astype(float)
        self.weights = row_weights(sample_weight, design.rows)
        self.threads = default_threads()
        moments = design.moments(self.weights, self.threads)
        totals = np.bincount(codes, self.weights, len(classes)).astype(float)
        if (by_class := class_weights(given.class_weight, classes, totals)) is not None:
            self.weights = by_class[codes] * (1 if self.weights is None else self.weights)

        if state is None:
            state = self._new_state(
                moments, len(classes) if len(classes) > 2 else 1, given.random_state
            )
        else:
            state.moments = _core.merge_moments(state.moments, moments)
        self.state = state
        mean, variance, lowest, highest = state.moments[1]
        square = variance + (mean - state.centre) ** 2
        reach = np.maximum(np.maximum(highest - state.centre, state.centre - lowest), 0)
        # Steps are in units of each column's largest entry, and shrink with a row's typical length.
        self.size = np.maximum(reach, 1e-100)
        self.rate = _RATE / np.sqrt((square / self.size**2).sum() + 1)

    def _new_state(self, moments: Moments, outputs: int, random_state: Any) -> _State:
        mean, variance = moments.table[:2]
        if len(mean) * outputs > _MOST_COEFFICIENTS:
            raise ValueError(
                f"{outputs} x {len(mean)} coefficients are past the limit of {_MOST_COEFFICIENTS}."
            )
        # Only columns that are mostly non-zero have such a mean, so sparse rows stay sparse.
        centre = mean * (self.intercept & (mean**2 > variance))
        seed = int(check_random_state(random_state).randint(1 << 31))
        return _State(
            np.zeros((len(mean) + 1, outputs, _core.online_cell_size)),
            (moments.weight, moments.table),
            centre,
            seed,
        )

    def epoch(self) -> None:
        state = self.state
        seed = (state.seed << 32) + int(state.rows_seen) if self.shuffle else None
        _core.online_epoch(
            state.cells,
            state.rows_seen,
            self.l1,
            self.l2,
            state.centre,
            self.size,
            self.rate,
            self.intercept,
            self.design.view,
            self.targets,
            self.weights,
            seed,
            self.threads,
        )
        state.rows_seen += self.design.rows

    def model(self) -> tuple[Floats, Floats]:
        averaged = _core.online_average(self.state.cells, self.state.rows_seen, self.l1, self.l2)
        coef = averaged[:, :-1].copy()
        return coef, averaged[:, -1] - (coef * self.state.centre).sum(axis=1)

    def objective(self) -> float:
        coef, intercept = self.model()
        logs = self.design.predict(coef, intercept, None, LOG_PROBABILITIES, self.threads)
        losses = -logs[np.arange(len(logs)), self.codes] * (
            1 if self.weights is None else self.weights
        )
        return float(losses.mean() + self.l1 * np.abs(coef).sum() + self.l2 * (coef**2).sum() / 2)
