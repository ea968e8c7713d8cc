"""How effects grow with the rows, and what validation costs: `python bench/effects.py`."""

from functools import partial

from timing import best_of_several  # first, as it resets OpenBLAS's environment

# isort: split
import numpy as np

import fastlogit
from memory import measure
from models import XS, binary

if __name__ == "__main__":
    for rows in (100_000, 1_000_000):
        formula = f"y ~ {XS} + I(x0**2) + x1 * region"
        seconds, peak, _ = measure(
            fastlogit.logit(formula, binary(rows, region=10)).fit().avg_slopes
        )
        print(f"avg_slopes, {rows} rows: {seconds:.2f} s, {peak:.0f} MB")

    rng = np.random.default_rng(0)
    X = fastlogit.add_constant(rng.standard_normal((10_000, 20)))
    y = X @ rng.normal(0, 0.3, 21) + rng.logistic(size=len(X)) > 0
    plain, result = best_of_several(lambda: fastlogit.Logit(y, X).fit())
    seconds, _ = best_of_several(partial(result.validate, 200, 0), 2)
    print(f"validate, 10,000 x 20: {seconds:.2f} s, or {seconds / plain:.0f} plain fits")
