"""Fast logistic regression that is right by default, with inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _threads  # noqa: F401  so that threadpool_limits sees a first fit too

if TYPE_CHECKING:
    from . import plot as plot
    from ._cv import LogisticRegressionCV as LogisticRegressionCV
    from ._exceptions import CollinearityWarning as CollinearityWarning
    from ._exceptions import SeparationWarning as SeparationWarning
    from ._functions import log_loss as log_loss
    from ._functions import log_loss_gradient as log_loss_gradient
    from ._functions import sigmoid as sigmoid
    from ._logistic import LogisticRegression as LogisticRegression
    from ._online import OnlineLogisticRegression as OnlineLogisticRegression
    from ._path import LogisticPath as LogisticPath
    from ._path import logistic_path as logistic_path
    from ._report import FitReport as FitReport
    from ._runtime import show_config as show_config
    from .inference._constant import add_constant as add_constant
    from .inference._formula_models import logit as logit
    from .inference._formula_models import mnlogit as mnlogit
    from .inference._models import Logit as Logit
    from .inference._models import MNLogit as MNLogit
    from .inference._results import LogitResults as LogitResults
    from .inference._results import MNLogitResults as MNLogitResults

__version__ = "0.1.0"

# Each name is imported on first use, as scikit-learn and SciPy take a second to load.
_HOMES = {
    "CollinearityWarning": "_exceptions",
    "FitReport": "_report",
    "LogisticPath": "_path",
    "LogisticRegression": "_logistic",
    "LogisticRegressionCV": "_cv",
    "Logit": "inference._models",
    "LogitResults": "inference._results",
    "MNLogit": "inference._models",
    "MNLogitResults": "inference._results",
    "OnlineLogisticRegression": "_online",
    "SeparationWarning": "_exceptions",
    "add_constant": "inference._constant",
    "log_loss": "_functions",
    "log_loss_gradient": "_functions",
    "logistic_path": "_path",
    "logit": "inference._formula_models",
    "mnlogit": "inference._formula_models",
    "show_config": "_runtime",
    "sigmoid": "_functions",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(".plot", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
