"""Drawn problems with factors, given to the fit as codes. The judge still sees one-hot columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from search.problems import Problem, draw

FIRST_SEED = 1_000_000


def draw_table(seed: int) -> Problem:
    problem = draw(seed, kind="factors")
    X, numeric = sp.csc_array(problem.X), problem.numeric
    weights = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    # Each row has one entry for each factor, and a level's code is its one-hot column.
    codes = sp.csr_array(X[:, numeric:]).sorted_indices().indices.reshape(len(weights), -1)
    frame = pd.DataFrame(X[:, :numeric].toarray()).add_prefix("x")
    names, kept = list(frame), list(range(numeric))
    for at, own in enumerate(codes.T):
        frame[f"f{at}"] = pd.Categorical(own)
        levels = np.unique(own[weights > 0])
        names += [f"f{at}[{level}]" for level in levels]
        kept += list(numeric + levels)

    # No level is standardised, and an unpenalised factor would lose its first.
    options = {**problem.options, "C": min(problem.options["C"], 1e6), "standardize": False}
    named = {}
    if "penalty_factor" in options:
        options["penalty_factor"] = np.maximum(options["penalty_factor"][kept], 0.01)
        named["penalty_factor"] = dict(zip(names, options["penalty_factor"], strict=True))
    if "bounds" in options:
        options["bounds"] = tuple(side[kept] for side in options["bounds"])
        named["bounds"] = dict(zip(names, zip(*options["bounds"], strict=True), strict=True))
    return replace(problem, X=sp.csr_array(X[:, kept]), options=options, table=(frame, named))
