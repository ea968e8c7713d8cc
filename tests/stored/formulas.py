"""Formula fits as release 0.1.0 stored them, without the names that they take from this module.

To write the file again, run this under that release.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fastlogit

FILE = Path(__file__).with_name("formulas-0.1.0.pickle")
EDGES, BETA, CUT, SCORES = [0, 30, 50, 99], np.array([1.0, 2.0]), 40, {"a": 1, "b": 2, "c": 5}
TERMS = [
    "C(pd.cut(age, EDGES))",
    "np.digitize(age, EDGES)",
    "bs(age, knots=EDGES[1:3])",
    "I(x * BETA[1]) + I(age > CUT) + g.map(SCORES)",
    "k.astype(str)",
    "I(k & 1)",
    "0 + hashed(age, levels=3)",
    "diff(x, k)",
    "scale(x)",
    "x:flag",
    "I(flag + (x > 0))",
    "center(x) + poly(age, 2) + C(g, Sum)",
]


def diff(a, b):
    return a - b


def scale(x):
    return 10 * x


def table():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=300), "age": rng.integers(20, 70, 300)}
    columns |= {"k": rng.integers(1, 4, 300), "g": rng.choice(list("abc"), 300)}
    return pd.DataFrame({**columns, "flag": rng.random(300) < 0.5, "y": rng.integers(0, 2, 300)})


def predict(blob, rows):
    return np.asarray(pickle.loads(blob).predict(pd.DataFrame(rows)))


if __name__ == "__main__":
    new = table()[:8].to_dict("list")
    blobs = {t: pickle.dumps(fastlogit.logit(f"y ~ {t}", table()).fit(), protocol=4) for t in TERMS}
    content = {terms: (blob, new, predict(blob, new)) for terms, blob in blobs.items()}
    FILE.write_bytes(pickle.dumps(content, protocol=4))
