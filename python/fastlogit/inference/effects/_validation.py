"""How well a model of two outcomes predicts, and how much of that is optimism (Harrell 2015)."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.special import expit

from fastlogit import _core
from fastlogit._exceptions import import_extra, warn
from fastlogit._types import Floats
from fastlogit.inference.covariance._grouping import Grouping
from fastlogit.inference.data._labelled import frame
from fastlogit.inference.data._observations import Observations
from fastlogit.inference.likelihood._firth import maximise_penalised
from fastlogit.inference.likelihood._maximum import Fit, probabilities

MEASURES = ["c_statistic", "brier", "calibration_slope"]
_MOST_ITERATIONS, _TOL = 100, 1e-4  # the error is far below the bootstrap's own


class Scored:
    """One model's scores, to be judged on its rows or on a resample of them."""

    def __init__(self, data: Observations, params: Floats) -> None:
        self.scores = probabilities(data, params, _core.Prediction.scores).ravel()
        self._chances = expit(self.scores)
        self._order = np.argsort(self.scores)
        self._ties = np.flatnonzero(np.append(True, np.diff(self.scores[self._order]) > 0))

    def c_statistic(self, data: Observations) -> float:
        """The chance that an event scores above a non-event, with ties counting half."""
        weights = data.explicit_weights
        events, totals = (weights * data.shares)[self._order], weights[self._order]
        if len(self._ties) < len(events):
            events, totals = (np.add.reduceat(own, self._ties) for own in (events, totals))
        others = totals - events
        pairs = (events * (others.cumsum() - others / 2)).sum()
        return float(pairs / events.sum() / others.sum())

    def brier(self, data: Observations) -> float:
        errors = (data.shares - self._chances) ** 2 + data.shares * (1 - data.shares)
        return float(np.average(errors, weights=data.weights))

    def calibration_slope(self, data: Observations) -> float:
        if len(self._ties) == 1:
            return np.nan
        line = data.without_offsets().with_columns(np.vstack([np.ones(data.rows), self.scores]).T)
        return float(Fit(line, _MOST_ITERATIONS, np.array([[0.0, 1]]), tol=_TOL).params[0, 1])


def resampled_rows(
    data: Observations, rng: np.random.Generator, grouping: Grouping | None
) -> Observations:
    if grouping is not None:
        return data.reweighted(data.shares, grouping.resampled(rng) * data.explicit_weights)
    if data.nobs == data.rows and data.frequencies is None:
        times = np.bincount(rng.integers(data.rows, size=data.rows), minlength=data.rows)
    else:
        times = rng.multinomial(int(data.nobs), data.repeats / data.nobs)
    return data.reweighted(data.shares, np.asarray(times * data.emphasis, float))


def resampled_trials(data: Observations, rng: np.random.Generator) -> Observations:
    """As if each trial had a row."""
    weights = data.explicit_weights
    trials = rng.multinomial(round(weights.sum()), weights / weights.sum())
    shares = rng.binomial(trials, data.shares) / np.maximum(trials, 1)
    return data.reweighted(shares, trials.astype(float))


def validate(
    data: Observations,
    params: Floats,
    penalised: bool,
    draw: Callable[[Observations, np.random.Generator], Observations],
    seeds: list[int],
    verbose: bool,
) -> Any:
    threads = data.threads
    # Without these, a model's own rows need not give it a slope of 1.
    is_calibrated = data.offsets is None and not penalised and data.moments.is_constant.any()
    data = data.on_one_thread()

    def judged(scored: Scored, rows: Observations, own: bool) -> list[float]:
        slope = 1.0 if own and is_calibrated else scored.calibration_slope(rows)
        return [scored.c_statistic(rows), scored.brier(rows), slope]

    def resample(seed: int) -> tuple[Floats, bool] | None:
        drawn = draw(data, np.random.default_rng(seed))
        if not drawn.totals.all():
            return None
        if penalised:
            found, separated = maximise_penalised(drawn, _MOST_ITERATIONS).params, False
        else:
            fit = Fit(drawn, _MOST_ITERATIONS, params, tol=_TOL)
            found, separated = fit.params, not fit.report.converged
        scored = Scored(data, found)
        return np.array([judged(scored, drawn, True), judged(scored, data, False)]), separated

    pool = ThreadPoolExecutor(threads)
    try:
        runs: Any = pool.map(resample, seeds)
        if verbose:
            runs = import_extra("tqdm.auto", "progress").tqdm(runs, total=len(seeds), unit="fit")
        done = [run for run in runs if run is not None]
    finally:
        pool.shutdown(cancel_futures=True)
    if not done:
        raise ValueError("No resample had both outcomes. Ask for more resamples.")
    if separated := sum(flag for _, flag in done):
        warn(
            f"{separated} of {len(done)} resamples were separated or did not converge. They count "
            "as the solver left them, which lowers the calibration slope. A Firth fit avoids it."
        )
    apparent = np.array(judged(Scored(data, params), data, True))
    training, test = np.mean([found for found, _ in done], axis=0)
    columns = {"apparent": apparent, "training": training, "test": test}
    columns |= {"optimism": training - test, "corrected": apparent - training + test}
    return frame(columns, MEASURES, None).assign(resamples=len(done))
