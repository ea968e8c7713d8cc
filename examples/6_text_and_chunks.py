"""Sparse text, and the same fit from chunks that need never be in memory together.

The text is the docstrings of two packages that are installed already, and the task is to tell them
apart.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.stats
import sklearn.metrics
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.model_selection import cross_val_score

from fastlogit import LogisticRegression

pairs = [
    (paragraph, module.__name__)
    for module in (scipy.stats, sklearn.metrics)
    for _, function in inspect.getmembers(module, inspect.isfunction)
    for paragraph in (inspect.getdoc(function) or "").split("\n\n")
    if len(paragraph) > 100 and ">>>" not in paragraph
]
texts, labels = (list(column) for column in zip(*pairs, strict=True))

words = TfidfVectorizer(min_df=2, stop_words="english")
X = words.fit_transform(texts)
lasso = LogisticRegression(penalty="l1", C=3).fit(X, labels)
print(f"{X.shape[0]} paragraphs, {X.shape[1]} words, {np.count_nonzero(lasso.coef_)} of them used")
print(f"cross-validated accuracy {cross_val_score(lasso, X, labels).mean():.2f}")
ranked = words.get_feature_names_out()[np.argsort(lasso.coef_[0])]
print(
    f"{lasso.classes_[0]}: {', '.join(ranked[:5])}; {lasso.classes_[1]}: {', '.join(ranked[-5:])}"
)

hashed = HashingVectorizer(n_features=2**16)  # it keeps no vocabulary, so chunks are independent


def chunks() -> Iterator[tuple[Any, list[str]]]:
    for first in range(0, len(texts), 500):
        yield hashed.transform(texts[first : first + 500]), labels[first : first + 500]


streamed = LogisticRegression().fit_chunks(chunks).fit_report_
whole = LogisticRegression().fit(hashed.transform(texts), labels).fit_report_
print(f"objective from chunks {streamed.objective:.4f}, in memory {whole.objective:.4f}")
