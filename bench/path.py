"""A 100-point L1 path on wide data, against adelie.

    python bench/path.py

adelie's tolerance is tightened until every point is within TARGET of the optimum. ADELIE_PYTHON
names the Python that has it.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from functools import partial

from timing import TARGET, best_of_several  # first, as it resets OpenBLAS's environment

# isort: split
import numpy as np

from workloads import WORKLOADS, Workload


def objectives(
    w: Workload, Cs: np.ndarray, coefs: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:
    return np.array(
        [
            Workload(w.X, w.y, C, 1.0).objective(*model)
            for C, *model in zip(Cs, coefs, intercepts, strict=True)
        ]
    )


def climb(w: Workload, Cs: np.ndarray, lowest: np.ndarray) -> None:
    import adelie as ad

    design = ad.matrix.dense(np.asfortranarray(w.X), n_threads=2)
    fit = partial(
        ad.grpnet,
        design,
        ad.glm.binomial(w.y.astype(float)),
        lmda_path=1 / (Cs * len(w.y)),
        early_exit=False,
        progress_bar=False,
        n_threads=2,
    )
    for tol in 10.0 ** -np.arange(5, 14):
        seconds, state = best_of_several(partial(fit, tol=tol, irls_tol=tol), at_least=3)
        gap = (objectives(w, Cs, state.betas.toarray(), state.intercepts) / lowest - 1).max()
        if gap <= TARGET:
            break
    print(json.dumps([seconds, gap]))


def main() -> None:
    w = WORKLOADS["wide-l1"]()
    if sys.argv[1:] == ["--child"]:
        return climb(w, *np.array(json.load(sys.stdin)))
    from fastlogit import logistic_path

    ours, path = best_of_several(partial(logistic_path, w.X, w.y, Cs=100, C_ratio=100), at_least=3)
    tight = logistic_path(w.X, w.y, Cs=path.Cs, tol=1e-7)
    found, lowest = (objectives(w, p.Cs, p.coefs, p.intercepts) for p in (path, tight))
    command = [os.environ.get("ADELIE_PYTHON", sys.executable), __file__, "--child"]
    done = subprocess.run(
        command,
        input=json.dumps([path.Cs.tolist(), lowest.tolist()]),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    theirs, gap = json.loads(done.stdout)
    print(f"fastlogit {ours:.3f} s, worst gap {(found / lowest - 1).max():.0e}")
    print(f"adelie    {theirs:.3f} s, worst gap {gap:.0e}; lead {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
