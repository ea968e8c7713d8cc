"""Four roads to the same coefficients: gradient descent, SGD, L-BFGS and Newton."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification

from fastlogit import LogisticRegression, OnlineLogisticRegression, log_loss_gradient, plot

X, y = make_classification(10_000, 10, n_informative=10, n_redundant=0, random_state=101)

fits = {
    name: LogisticRegression(penalty=None, solver=name).fit(X, y)
    for name in ("gd", "lbfgs", "newton")
}
sgd = OnlineLogisticRegression(penalty=None, random_state=0).fit(X, y)

# Gradient descent is also three lines of your own.
coef, intercept = np.zeros(10), 0.0
for _ in range(1000):
    of_coef, of_intercept = log_loss_gradient(coef, X, y, intercept)
    coef, intercept = coef - 0.5 * of_coef / len(y), intercept - 0.5 * of_intercept / len(y)

exact = fits["newton"].coef_
for name, model in {**fits, "sgd": sgd}.items():
    print(
        f"{name:7} {np.max(model.n_iter_):4} iterations, within "
        f"{np.abs(model.coef_ - exact).max():.0e}"
    )
print(f"by hand 1000 iterations, within {np.abs(coef - exact).max():.0e}")
plot.convergence(fits)
plt.show()
