from __future__ import annotations

from typing import Any

from fastlogit._estimators.cv import LogisticRegressionCV
from fastlogit._estimators.logistic import LogisticRegression
from fastlogit._estimators.online import OnlineLogisticRegression
from fastlogit._export.json_file import read

_CLASSES = {
    kind.__name__: kind
    for kind in (LogisticRegression, LogisticRegressionCV, OnlineLogisticRegression)
}


def load(path: Any) -> Any:
    """The estimator that `save` wrote to a JSON file. Reading it runs no code from the file.

    A file that is truncated, edited or from a later format is refused.
    """
    name, state = read(path)
    if not isinstance(name, str) or name not in _CLASSES:
        raise ValueError(f"The file holds a {name!r}, which this fastlogit lacks. Upgrade it.")
    model = _CLASSES[name]()
    try:
        model.__setstate__(state)
    except (AttributeError, LookupError, TypeError) as fault:
        raise ValueError(f"The file's model is incomplete: {fault}") from None
    return model
