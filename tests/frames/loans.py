"""A small raw table, and its one-hot form by pandas alone."""

import numpy as np
import pandas as pd

FACTORS = ["grade", "region", "branch"]


def loans(rows=1500, classes=2, seed=0, gaps=False, branches=30):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(9, 0.6, rows),
            "grade": rng.choice(list("DBCA"), rows),
            "age": rng.integers(18, 80, rows),
            "region": pd.Categorical(rng.choice(["west", "east"], rows), ["west", "none", "east"]),
            "branch": [f"b{min(k, branches):04}" for k in rng.zipf(1.4, rows)],
            "owner": rng.random(rows) < 0.4,
        }
    )
    if gaps:
        for name in ("amount", "grade"):
            frame.loc[rng.random(rows) < 0.1, name] = None
    X = one_hot(frame)
    scores = (X / X.std().clip(lower=0.5)).to_numpy() @ rng.normal(0, 0.3, (X.shape[1], classes))
    return frame, (scores - scores.mean(axis=0) + rng.gumbel(size=scores.shape)).argmax(axis=1)


def one_hot(frame, drop_first=False, like=None):
    """In the order of `coef_names_`. `like` is the frame whose levels and means count."""
    like = frame if like is None else like
    columns, flags = {}, {}
    for name in frame:
        own, known = frame[name], like[name]
        if name not in FACTORS:
            columns[name] = own.astype(float).fillna(known.mean())
            flags |= {f"{name}[<missing>]": own.isna()} if known.hasnans else {}
            continue
        levels = known.astype("category").cat.remove_unused_categories().cat.categories
        columns |= {f"{name}[{level}]": own == level for level in levels[drop_first:]}
        columns |= {f"{name}[<missing>]": own.isna()} if known.hasnans else {}
    return pd.DataFrame(columns | flags).astype(float)
