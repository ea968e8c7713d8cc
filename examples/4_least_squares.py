"""Why not least squares: one extreme point, on the right side, moves its boundary and not ours."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression

from fastlogit import LogisticRegression, plot

rng = np.random.default_rng(0)
hours = rng.uniform(0, 10, 30)
passed = (hours + rng.logistic(scale=0.7, size=30) > 5).astype(int)
cases = {
    "30 students": (hours, passed),
    "and one who studied for 40 hours": (np.append(hours, 40), np.append(passed, 1)),
}

_, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
for ax, (title, (x, y)) in zip(axes, cases.items(), strict=True):
    X = x.reshape(-1, 1)
    line, curve = LinearRegression().fit(X, y), LogisticRegression(penalty=None).fit(X, y)
    by_line, by_curve = (
        (0.5 - line.intercept_) / line.coef_[0],
        -curve.intercept_[0] / curve.coef_[0, 0],
    )
    print(f"{title}: least squares cuts at {by_line:.2f} hours, logistic at {by_curve:.2f}")
    plot.sigmoid_fit(curve, X, y, ax=ax).set(
        title=title, xlabel="hours", ylabel="probability of passing"
    )
    ax.axline((by_line, 0.5), slope=line.coef_[0], color="#D55E00", linestyle="-.")
    ax.annotate(
        "least squares", (by_line, 0.5), (12, -16), textcoords="offset points", color="#D55E00"
    )
plt.show()
