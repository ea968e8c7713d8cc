"""A made-up table, and an independent fit to columns that are written out by hand."""

import numpy as np
import pandas as pd
from scipy.special import expit

from reference import newton


def table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(
        {
            "age": rng.integers(20, 70, rows),
            "educ": rng.integers(6, 20, rows),
            "x": rng.normal(size=rows).round(2),
            "z": rng.normal(size=rows).round(2),
            "g": rng.choice(list("abc"), rows),
            "flag": rng.random(rows) < 0.5,
            "k": rng.integers(1, 4, rows),
        }
    )
    score = 0.5 - 0.004 * (d.age - 48) ** 2 + (0.5 + d.flag / 2) * d.x + (d.g == "b")
    return d.assign(y=(rng.random(rows) < expit(score)).astype(int))


def by_hand(y, *columns):
    """The unpenalised coefficients, the intercept first, on the rows that are complete."""
    X = np.column_stack(columns).astype(float)
    kept = ~np.isnan(X).any(axis=1)
    coef, intercept = newton(X[kept], np.asarray(y, int)[kept], np.inf)
    return np.append(intercept, coef)
