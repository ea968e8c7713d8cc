"""Three kinds of wine: the lasso picks a few measurements for each, and its path shows when."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

from fastlogit import LogisticRegression, LogisticRegressionCV, logistic_path, plot

X, y = load_wine(return_X_y=True, as_frame=True)
X = (X - X.mean()) / X.std()  # so that the coefficients can be compared by eye
_, axes = plt.subplots(1, 3, figsize=(17, 5.5), layout="constrained")

model = LogisticRegressionCV(Cs=25, penalty="l1", selection="1se").fit(X, y)
print(f"C = {model.C_:.3g} keeps {(model.coef_ != 0).sum()} of {model.coef_.size} coefficients")
plot.coefficients(model, ax=axes[0])
plot.path(logistic_path(X, y, C_ratio=1000), label=0, C=model.C_, top=5, ax=axes[1])

two = X[["flavanoids", "color_intensity"]]
plot.decision_surface(LogisticRegression().fit(two, y), two, y, ax=axes[2])
plt.show()
