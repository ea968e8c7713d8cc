"""One feature, then all thirty: overfitting, cross-validation and the confusion matrix."""

import warnings

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import train_test_split

from fastlogit import LogisticRegression, LogisticRegressionCV, SeparationWarning, plot

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
y = benign.map({0: "malignant", 1: "benign"})
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
_, axes = plt.subplots(2, 2, figsize=(12, 9), layout="constrained")

one = ["worst concave points"]
simple = LogisticRegression(penalty=None).fit(X[one], y)
print(f"one feature: test accuracy {simple.score(X_test[one], y_test):.3f}")
plot.sigmoid_fit(simple, X[one], y, ax=axes[0, 0])

# Thirty features can draw a boundary with no training errors, and fastlogit says so.
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", SeparationWarning)
    overfitted = LogisticRegression(penalty=None).fit(X, y)
print(caught[0].message)
print(
    f"no penalty: train {overfitted.score(X, y):.3f}, test {overfitted.score(X_test, y_test):.3f}"
)

tuned = LogisticRegressionCV(Cs=17, standardize=True).fit(X, y)
print(f"C = {tuned.C_:.3g}: test accuracy {(tuned.predict(X_test) == y_test).mean():.3f}")
plot.cv_curve(tuned, ax=axes[0, 1])
plot.thresholds(tuned, X_test, y_test, ax=axes[1, 0])
ConfusionMatrixDisplay.from_estimator(tuned, X_test, y_test, ax=axes[1, 1], colorbar=False)
plt.show()
