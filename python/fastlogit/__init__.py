"""Fast logistic regression that is right by default, with inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastlogit import _threads  # noqa: F401  so that threadpool_limits sees a first fit too

if TYPE_CHECKING:
    from fastlogit import plot as plot
    from fastlogit._estimators.cv import LogisticRegressionCV as LogisticRegressionCV
    from fastlogit._estimators.loading import load as load
    from fastlogit._estimators.logistic import LogisticRegression as LogisticRegression
    from fastlogit._estimators.online import OnlineLogisticRegression as OnlineLogisticRegression
    from fastlogit._estimators.path import LogisticPath as LogisticPath
    from fastlogit._estimators.path import logistic_path as logistic_path
    from fastlogit._exceptions import CollinearityWarning as CollinearityWarning
    from fastlogit._exceptions import SeparationWarning as SeparationWarning
    from fastlogit._fit.report import FitReport as FitReport
    from fastlogit._functions import log_loss as log_loss
    from fastlogit._functions import log_loss_gradient as log_loss_gradient
    from fastlogit._functions import sigmoid as sigmoid
    from fastlogit._runtime import show_config as show_config
    from fastlogit.inference.data._constant import add_constant as add_constant
    from fastlogit.inference.models._comparison import compare as compare
    from fastlogit.inference.models._conditional import ConditionalLogit as ConditionalLogit
    from fastlogit.inference.models._conditional import (
        ConditionalLogitResults as ConditionalLogitResults,
    )
    from fastlogit.inference.models._fixed_effects import FixedEffectsLogit as FixedEffectsLogit
    from fastlogit.inference.models._fixed_effects import (
        FixedEffectsLogitResults as FixedEffectsLogitResults,
    )
    from fastlogit.inference.models._formula_models import clogit as clogit
    from fastlogit.inference.models._formula_models import logit as logit
    from fastlogit.inference.models._formula_models import mnlogit as mnlogit
    from fastlogit.inference.models._formula_models import ologit as ologit
    from fastlogit.inference.models._logit import Logit as Logit
    from fastlogit.inference.models._logit import MNLogit as MNLogit
    from fastlogit.inference.models._ordered import OrderedLogit as OrderedLogit
    from fastlogit.inference.models._ordered import OrderedLogitResults as OrderedLogitResults
    from fastlogit.inference.models._results import LogitResults as LogitResults
    from fastlogit.inference.models._results import MNLogitResults as MNLogitResults

__version__ = "0.1.0"

# Each name is imported on first use, as scikit-learn and SciPy take a second to load.
_HOMES = {
    "CollinearityWarning": "_exceptions",
    "ConditionalLogit": "inference.models._conditional",
    "ConditionalLogitResults": "inference.models._conditional",
    "FitReport": "_fit.report",
    "FixedEffectsLogit": "inference.models._fixed_effects",
    "FixedEffectsLogitResults": "inference.models._fixed_effects",
    "LogisticPath": "_estimators.path",
    "LogisticRegression": "_estimators.logistic",
    "LogisticRegressionCV": "_estimators.cv",
    "Logit": "inference.models._logit",
    "LogitResults": "inference.models._results",
    "MNLogit": "inference.models._logit",
    "MNLogitResults": "inference.models._results",
    "OnlineLogisticRegression": "_estimators.online",
    "OrderedLogit": "inference.models._ordered",
    "OrderedLogitResults": "inference.models._ordered",
    "SeparationWarning": "_exceptions",
    "add_constant": "inference.data._constant",
    "clogit": "inference.models._formula_models",
    "compare": "inference.models._comparison",
    "load": "_estimators.loading",
    "log_loss": "_functions",
    "log_loss_gradient": "_functions",
    "logistic_path": "_estimators.path",
    "logit": "inference.models._formula_models",
    "mnlogit": "inference.models._formula_models",
    "ologit": "inference.models._formula_models",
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
