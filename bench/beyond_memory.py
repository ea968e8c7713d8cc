"""Chunks from disk, Dask and online learning. Needs Linux and 4 GB of temporary space.

python bench/beyond_memory.py [disk] [cluster] [traffic] [online]
"""

from __future__ import annotations

import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import TARGET, best_of_several  # first, as it resets OpenBLAS's environment

# isort: split
import numpy as np
from scipy.special import expit
from sklearn.linear_model import SGDClassifier

from fastlogit import LogisticRegression, OnlineLogisticRegression
from memory import measure, megabytes
from workloads import WORKLOADS


def disk() -> None:
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(100, np.float32) / 4
    with tempfile.TemporaryDirectory() as folder:
        for number in range(100):
            X = rng.standard_normal((100_000, 100), np.float32)
            X[:, 1:] += 0.7 * X[:, :-1]
            np.save(Path(folder, f"X{number}"), X)
            np.save(Path(folder, f"y{number}"), rng.random(len(X)) < expit(X @ truth))
        del X

        def source() -> Iterator[tuple[Any, Any]]:
            for number in range(100):
                yield (
                    np.load(Path(folder, f"X{number}.npy")),
                    np.load(Path(folder, f"y{number}.npy")),
                )

        seconds, _, model = measure(partial(LogisticRegression().fit_chunks, source))
    print(
        f"10,000,000 x 100 float32: {seconds:.1f} s, {model.fit_report_.n_passes:.0f} passes, "
        f"the process's peak {megabytes('VmHWM'):.0f} MB, coefficients within "
        f"{np.abs(model.coef_ - truth).max():.3f}"
    )


def cluster() -> None:
    import dask.array as da
    from dask_glm import algorithms
    from dask_glm.utils import add_intercept

    w = WORKLOADS["tall"]()
    w.C = 1e100  # dask-glm's Newton takes no penalty
    X, y = da.from_array(w.X, (100_000, -1)).persist(), da.from_array(w.y, 100_000).persist()
    ours, model = best_of_several(partial(LogisticRegression(penalty=None).fit, X, y), at_least=3)
    lowest = w.objective(model.coef_, model.intercept_)
    print(f"fastlogit on Dask {ours:.2f} s")
    with_ones = add_intercept(X).rechunk({1: -1}).persist()
    for solver, options in (("newton", {}), ("lbfgs", {"regularizer": None})):
        for tol in 10.0 ** np.arange(3, -9, -1):
            seconds, coef = best_of_several(
                partial(getattr(algorithms, solver), with_ones, y, tol=tol, **options)
            )
            if (
                gap := w.objective(np.asarray(coef)[:-1], np.asarray(coef)[-1]) / lowest - 1
            ) <= TARGET:
                break
        print(
            f"dask-glm {solver} {seconds:.2f} s, gap {gap:.0e}; lead {seconds / ours:.1f}x",
            flush=True,
        )


def traffic() -> None:
    """Counts the rounds, and what one partition is sent and sends back in each."""
    from fastlogit._fit.settings import Settings
    from fastlogit._streams.chunks import ChunkedRows
    from fastlogit._streams.stream import Stream

    class Counted(ChunkedRows):
        def reduce(self, measure: Any, merge: Any) -> Any:
            found = super().reduce(measure, merge)
            rounds.append((len(pickle.dumps(measure)), len(pickle.dumps(found))))
            return found

    w = WORKLOADS["tall"]()
    chunks = list(zip(np.split(w.X, 10), np.split(w.y, 10), strict=True))
    for l1_ratio in (0.0, 1.0):
        rounds: list[tuple[int, int]] = []
        LogisticRegression()._fit(
            Stream(Counted(lambda: chunks, 1), None), Settings(), 1.0, l1_ratio
        )
        print(f"l1_ratio={l1_ratio:g}: {len(rounds)} rounds; bytes out and back: {rounds}")


def online() -> None:
    for name in ("text-l2", "flights"):
        w = WORKLOADS[name]()
        options = {"alpha": 1 / (w.C * len(w.y)), "max_iter": 5, "tol": None, "random_state": 0}
        exact = LogisticRegression(C=w.C).fit(w.X, w.y).fit_report_.objective
        for model in (OnlineLogisticRegression(**options), SGDClassifier("log_loss", **options)):
            seconds, _ = best_of_several(partial(model.fit, w.X, w.y), at_least=3)
            gap = w.objective(model.coef_, model.intercept_) / exact - 1
            print(f"{name:8} {type(model).__name__:25} {seconds:.3f} s, gap {gap:.1e}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (disk, cluster, traffic, online):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
