"""One-line pictures of a fitted model. Each takes an optional `ax`, and returns the axes."""

from fastlogit._exceptions import import_extra

import_extra("matplotlib", "plot")

from fastlogit.plot._coefficients import coefficients, path  # noqa: E402
from fastlogit.plot._effect import effect  # noqa: E402
from fastlogit.plot._predictions import decision_surface, sigmoid_fit  # noqa: E402
from fastlogit.plot._scoring import calibration, thresholds  # noqa: E402
from fastlogit.plot._search import convergence, cv_curve  # noqa: E402

__all__ = [
    "calibration",
    "coefficients",
    "convergence",
    "cv_curve",
    "decision_surface",
    "effect",
    "path",
    "sigmoid_fit",
    "thresholds",
]
