"""Time whole calls as users write them, with defaults, beside the peer they replace.

python bench/calls.py [CALL ...]
"""

from __future__ import annotations

import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import timing  # noqa: F401  (first, as it resets OpenBLAS's environment)

# isort: split
import numpy as np
import pandas as pd
import sklearn.linear_model
import statsmodels.api
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale

import fastlogit
from workloads import cancer, correlated

Call = Callable[[], Any]


def tiny_fit(lib: ModuleType) -> Call:
    X, y = correlated(100, 2, 2, 0.0)
    return lambda: lib.LogisticRegression().fit(X, y)


def predict_proba(n: int, p: int, lib: ModuleType) -> Call:
    X, y = correlated(n, p, 2, 0.0)
    return partial(lib.LogisticRegression().fit(X[:1000], y[:1000]).predict_proba, X)


def one_row(as_dict: bool, factors: int, lib: ModuleType) -> Call:
    """Of 20 raw columns. scikit-learn needs an encoder for text, and a frame."""
    X, y = correlated(1000, 20, 2, 0.0)
    frame = pd.DataFrame(X).add_prefix("x")
    text = list(frame)[:factors]
    frame[text] = frame[text].round().map("level {}".format)
    model = lib.LogisticRegression()
    if lib is not fastlogit and factors:
        encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
        model = make_pipeline(encoder, model)
    predict, row = model.fit(frame, y).predict_proba, frame.iloc[0].to_dict()
    if not as_dict:
        return partial(predict, frame[:1])
    return partial(predict, row) if lib is fastlogit else lambda: predict(pd.DataFrame([row]))


def cross_validate(X: np.ndarray, y: np.ndarray, lib: ModuleType, **options: Any) -> Call:
    model = lib.LogisticRegressionCV(cv=5, scoring="neg_log_loss", **options)
    return partial(model.fit, scale(X), y)


def summary(n: int, p: int, lib: ModuleType) -> Call:
    X, y = make_classification(n, p, n_informative=p, n_redundant=0, random_state=101)
    X = np.column_stack([np.ones(n), X])
    return lambda: str(lib.Logit(y, X).fit(disp=False).summary())


SKLEARN, STATSMODELS = sklearn.linear_model, statsmodels.api
CALLS: dict[str, tuple[ModuleType, Callable[[ModuleType], Call]]] = {
    "tiny-fit": (SKLEARN, tiny_fit),
    "tiny-proba": (SKLEARN, partial(predict_proba, 100, 2)),
    "dict-proba": (SKLEARN, partial(one_row, True, 6)),
    "row-proba": (SKLEARN, partial(one_row, False, 0)),
    "text-row": (SKLEARN, partial(one_row, False, 6)),
    "tall-proba": (SKLEARN, partial(predict_proba, 1_000_000, 100)),
    "cancer-cv": (SKLEARN, lambda lib: cross_validate(*cancer(), lib, Cs=np.logspace(-2, 2, 9))),
    "wine-l1-cv": (
        SKLEARN,
        lambda lib: cross_validate(
            *load_wine(return_X_y=True),
            lib,
            Cs=np.logspace(-3, 3, 13),
            l1_ratios=[1.0],
            solver="saga",
        ),
    ),
    "tall-cv": (SKLEARN, lambda lib: cross_validate(*correlated(200_000, 100, 100, 0.7), lib)),
    "summary-10k": (STATSMODELS, partial(summary, 10_000, 10)),
    "summary-1m": (STATSMODELS, partial(summary, 1_000_000, 50)),
}


def seconds(call: Call) -> float:
    timer = timeit.Timer(call)
    number, first = timer.autorange()
    return min(first, *timer.repeat(1 if first > 3 else 4, number)) / number


def lead(name: str) -> float:
    """Print one call's times; return the peer's time over fastlogit's."""
    peer, build = CALLS[name]
    theirs = seconds(build(peer))
    print(f"{name:12} {peer.__name__:21} {theirs * 1e3:10.3f} ms", end="", flush=True)
    ours = seconds(build(fastlogit))
    print(f"   fastlogit {ours * 1e3:10.3f} ms   lead {theirs / ours:.1f}x")
    return theirs / ours


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for call_name in sys.argv[1:] or CALLS:
        lead(call_name)
