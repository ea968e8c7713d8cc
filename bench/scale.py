"""How time and memory grow, and how soon Ctrl-C is heard. Needs Linux and 12 GB.

python bench/scale.py [growth] [huge] [interrupt]
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from fastlogit import LogisticRegression, LogisticRegressionCV, Logit, OnlineLogisticRegression
from memory import measure
from workloads import WORKLOADS, correlated


def show(name: str, X: Any, call: Any) -> None:
    size = (X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes) / 1e6
    runs = [measure(call) for _ in range(3)]
    seconds, peak = min(run[0] for run in runs), max(run[1] for run in runs)
    print(
        f"{name:32} {X.shape!s:20} X {size:6.0f} MB {seconds:7.3f} s, peak beyond X {peak:5.0f} MB",
        flush=True,
    )


def growth() -> None:
    for n, p in ((100_000, 100), (1_000_000, 100), (100_000, 1000)):
        X, y = correlated(n, p, p, 0.7)
        show("dense", X, partial(LogisticRegression().fit, X, y))
    X, y = correlated(1_000_000, 100, 100, 0.7)
    show("dense, cross-validated", X, partial(LogisticRegressionCV().fit, X, y))
    show("dense, Logit summary", X, lambda: Logit(y, X).fit().summary())
    w = WORKLOADS["text-l2"]()
    for copies in (1, 10):
        text = sp.vstack([w.X] * copies, format="csr")
        show(
            "sparse",
            text,
            partial(LogisticRegression(C=w.C / copies).fit, text, np.tile(w.y, copies)),
        )


def huge() -> None:
    """More than 2**31 elements. Each block of rows is the same, so one block gives the answer."""
    rng = np.random.default_rng(0)
    block = rng.standard_normal((100_000, 100), np.float32)
    y = rng.random(len(block)) < expit(block[:, :5].sum(axis=1))
    expected = LogisticRegression(C=220, tol=1e-7).fit(block, y)
    X = np.tile(block, (220, 1))
    for view in (X, X.reshape(100, -1).T):
        if view is not X:
            view.T.reshape(100, 220, -1)[:] = block.T[:, None]
        seconds, peak, model = measure(partial(LogisticRegression().fit, view, np.tile(y, 220)))
        last = np.abs(model.predict_proba(view)[-len(y) :] - expected.predict_proba(block)).max()
        print(
            f"{view.size:,} elements, strides {view.strides}: {seconds:.1f} s, {peak:.0f} MB, "
            f"last rows within {last:.0e}"
        )


def interrupt() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    wide, text, digits = (
        correlated(6000, 6000, 50, 0.9),
        WORKLOADS["text-10"](),
        WORKLOADS["fashion-10"](),
    )
    fits = {
        "Newton, 6,000 columns": partial(LogisticRegression(solver="newton").fit, *wide),
        "dense L1": partial(LogisticRegression(l1_ratio=1, C=100, tol=0).fit, *wide),
        "sparse L2, 10 classes": partial(LogisticRegression(C=1e4).fit, text.X, text.y),
        "sparse L1, 10 classes": partial(LogisticRegression(C=10, l1_ratio=1).fit, text.X, text.y),
        "cross-validation": partial(LogisticRegressionCV().fit, digits.X, digits.y),
        "online": partial(OnlineLogisticRegression(tol=None).fit, digits.X, digits.y),
    }
    for name, fit in fits.items():
        delays = []
        for wait in (0.1, 0.5, 1.1, 1.7, 2.3, 2.9):
            timer = threading.Timer(wait, os.kill, (os.getpid(), signal.SIGINT))
            start = time.perf_counter()
            timer.start()
            try:
                fit()
                timer.cancel()
            except KeyboardInterrupt:
                delays.append(time.perf_counter() - start - wait)
        print(f"{name:24} longest of {len(delays)} delays: {max(delays):.2f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    LogisticRegression().fit([[0], [1]], [0, 1])  # so that imports are not counted
    for part in (growth, huge, interrupt):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
