"""Fit the breast-cancer data as it comes: 30 columns in their own units."""

import time

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastlogit

data = load_breast_cancer()
X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=0)

fastlogit.show_config()
model = fastlogit.LogisticRegression().fit(X, y)
start = time.perf_counter()
model.fit(X, y)  # timed the second time, without the imports
seconds = time.perf_counter() - start

report = model.fit_report_
print(f"\n{len(X)} rows of {X.shape[1]} raw columns, fitted in {seconds * 1e3:.2f} ms")
print(f"{report.solver}: {report.stop_reason} in {report.n_iter} iterations, gap {report.gap:.0e}")
print(f"accuracy on {len(X_test)} held-out rows: {model.score(X_test, y_test):.3f}")
