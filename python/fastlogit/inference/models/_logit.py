"""The models of independent rows, with two outcomes or more."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastlogit.inference.data._observations import Observations
from fastlogit.inference.models._fixed_effects import FixedEffectsLogit
from fastlogit.inference.models._models import Model
from fastlogit.inference.models._results import LogitResults, MNLogitResults

if TYPE_CHECKING:
    from fastlogit.inference.formula._source import Source


class Logit(Model):
    """Logistic regression for inference, in place of statsmodels' class of this name.

    Parameters
    ----------
    endog : array of shape (rows,) or (rows, 2)
        0 and 1, or shares between them, which get robust errors; two labels, of which the later is
        the event; or columns of successes and failures.
    exog : array, sparse matrix or data frame of shape (rows, columns)
        X. It needs its own constant: see `add_constant`. It is read in place.
    offset : array of shape (rows,), default=None
        A known part of each row's log-odds.
    freq_weights : array of shape (rows,), default=None
        How many times each row occurred, in whole numbers. Results equal those of repeated rows.
    sampling_weights : array of shape (rows,), default=None
        The inverse of each row's chance of being sampled. Their scale does not matter, and errors
        are robust.
    trials : array of shape (rows,), default=None
        `endog` then counts the successes among them.
    """

    __module__ = "fastlogit"
    results = LogitResults
    _remedy = "fit(method='firth')"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        freq_weights: Any = None,
        sampling_weights: Any = None,
        trials: Any = None,
    ) -> None:
        weights = {"freq_weights": freq_weights, "sampling_weights": sampling_weights}
        endog, exog = self._aligned(endog, exog, offset=offset, trials=trials, **weights)
        self._hold(Observations(endog, exog, False, offset, trials=trials, **weights), endog)

    @classmethod
    def _for_source(cls, source: Source) -> type[Any]:
        return FixedEffectsLogit if source.absorbed else cls


class MNLogit(Model):
    """Multinomial regression for inference, in place of statsmodels' class of this name.

    `endog` holds labels, and the first in order is the reference. `offset` has a column for each
    of the others. The rest is as in `Logit`.
    """

    __module__ = "fastlogit"
    results = MNLogitResults
    _remedy = "a penalised LogisticRegression"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        freq_weights: Any = None,
        sampling_weights: Any = None,
    ) -> None:
        weights = {"freq_weights": freq_weights, "sampling_weights": sampling_weights}
        endog, exog = self._aligned(endog, exog, offset=offset, **weights)
        self._hold(Observations(endog, exog, True, offset, trials=None, **weights), endog)
