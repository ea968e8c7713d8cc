"""The conditional logit and its result."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from scipy.special import expit

from fastlogit._data.design import Design
from fastlogit._fit.separation import SATURATED
from fastlogit._fit.settings import choice, whole_number
from fastlogit._frames.libraries import dimensions
from fastlogit._frames.values import Coded
from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._grouping import Grouping
from fastlogit.inference.covariance._sandwich import Units
from fastlogit.inference.data._groups import Groups, column_names, read_labels
from fastlogit.inference.data._labelled import labelled
from fastlogit.inference.data._observations import row_products
from fastlogit.inference.effects._diagnostics import Prediction
from fastlogit.inference.likelihood._nesting import NOT_NESTED
from fastlogit.inference.models._structured_model import StructuredModel
from fastlogit.inference.models._structured_results import LEAST_OPEN_MOVE, StructuredResults
from fastlogit.inference.structured._conditional import ConditionalRows, event_chances, group_sums


class ConditionalLogitResults(StructuredResults):
    """The result of `ConditionalLogit.fit`: as `LogitResults`, without effects and influence.

    Attributes
    ----------
    nobs, n_groups : int
        The rows and the groups that have information, counting frequencies.
    """

    __module__ = "fastlogit"
    _without_effects = (
        "A conditional logit estimates no baseline for a group, so it has no effects on a row's "
        "probability. Use odds_ratios(), or for choices predict() on changed rows."
    )
    n_groups: int
    _group_columns: list[Any]
    _is_choice: bool  # every group had one event

    def _estimable(self, design: Design, offsets: Floats | None) -> Flags:
        return np.ones(design.rows, bool)  # only a row's group can tell

    def _other_columns(self) -> list[Any]:
        return [*super()._other_columns(), *self._group_columns]

    def _new_groups(self, exog: Any, groups: Any, rows: int, index: Any) -> tuple[Groups, Flags]:
        """And which rows have one."""
        names = self._group_columns if groups is None else column_names(groups)
        # A few strings are the labels of as many rows, unless they are the names of columns.
        if names and (
            groups is None
            or len(names) != rows
            or names == self._group_columns
            or dimensions(groups) == 0
        ):
            groups = self._table_columns(exog, names, "groups")
        columns = read_labels("groups", groups, rows, index)
        present = np.all([own.codes >= 0 for own in columns.values()], axis=0)
        numbered = {
            name: Coded(own.codes.astype(np.int32) + 1, np.arange(len(own.values) + 1), True)
            for name, own in columns.items()
        }
        return Groups.of("groups", numbered), present

    def _is_undecided(self, design: Design, groups: Groups, chances: Floats) -> Flags:
        """The groups in which separation would still move rows that are not at their limits."""
        is_open = np.minimum(chances, 1 - chances) > expit(-SATURATED)
        moves, codes = self._open_scores(design)[is_open], groups.codes[is_open]
        examples = np.zeros((groups.count, moves.shape[1]))
        examples[codes] = moves
        is_moved = (np.abs(moves - examples[codes]) > LEAST_OPEN_MOVE).any(axis=1)
        return np.bincount(codes[is_moved], minlength=groups.count) > 0

    def _chances(
        self, exog: Any, offset: Any, groups: Any, events: int | None
    ) -> tuple[Floats, Design, Groups, Any]:
        exog = self._new_table(exog, column_names(groups))
        design, offsets, index, known = self._new_rows(exog, offset)
        if exog is None and groups is not None:
            raise ValueError("groups are for new rows. Pass those too.")
        if exog is None:
            data: Any = self._rows()[0]
            own, counts, present = data.groups, data.events, np.ones(design.rows, bool)
        elif events is None and not self._is_choice:
            raise ValueError(
                "A row's probability depends on its group's number of events, and the fit's groups "
                "had more than one. Pass events=, or which='linear'."
            )
        else:
            own, present = self._new_groups(exog, groups, design.rows, index)
            counts = np.ones(own.count)
        if events is not None:
            counts = np.full(own.count, whole_number("events", events, 1))
        present &= True if known is None else known
        if self._aliases is not None:
            moves = self._alias_scores(design)
            present &= (np.abs(moves - moves[own.examples()][own.codes]) <= self._aliases[1]).all(
                axis=1
            )
        # One row without a score leaves its whole group without probabilities.
        usable = (own.sums(1.0 - present) == 0) & (counts <= own.sums(None))
        chances = event_chances(self._linear(design, offsets, None), own, counts * usable)
        if self._undetermined.size and exog is not None:
            usable &= ~self._is_undecided(design, own, chances)
        return np.where(usable[own.codes], chances, np.nan), design, own, index

    def predict(
        self,
        exog: Any = None,
        *,
        offset: Any = None,
        which: str = "mean",
        groups: Any = None,
        events: int | None = None,
    ) -> Any:
        """The probability that each row is an event, within its group. For a choice they add to 1.

        Parameters
        ----------
        exog, offset
            As in `LogitResults.predict`. An incomplete row makes its whole group NaN.
        which : {"mean", "linear"}, default="mean"
            "linear" gives the scores, of which only the differences within a group have meaning.
        groups : array or name, default=None
            Of the new rows. By default, their column of the name that the fit's had.
        events : int, default=None
            In each group. By default, the training rows have their own, and new rows have one.
        """
        if choice("which", which, ("mean", "linear")) == "linear":
            design, offsets, index, known = self._new_rows(exog, offset)
            values = self._linear(design, offsets, known)
        else:
            values, _, _, index = self._chances(exog, offset, groups, events)
        return labelled(values, None if exog is None else index)

    def get_prediction(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean", groups: Any = None
    ) -> Prediction:
        """Each row's probability as its group's one choice, with `se` and `conf_int(alpha)`."""
        choice("which", which, ("mean",))
        if not self._is_choice:
            raise ValueError("Intervals for probabilities need a fit with one event in each group.")
        chances, design, own, index = self._chances(exog, offset, groups, 1)
        errors, size = np.empty(design.rows), self._factor.shape[1]
        factor = np.hstack([self._factor, self._without_errors])
        factor = np.pad(factor, ((0, design.columns - len(factor)), (0, 0)))
        means = group_sums(design, own, chances, factor)
        for place, rows in row_products(design, factor):
            moves = rows[:, 0] - means[own.codes[place]]
            unknown = (np.abs(moves[:, size:]) > 1e-6 * np.abs(rows[:, 0, size:]) + 1e-9).any(
                axis=1
            )
            errors[place] = np.where(unknown, np.nan, np.linalg.norm(moves[:, :size], axis=1))
        with np.errstate(divide="ignore", invalid="ignore"):
            logits, errors = (
                np.log(chances) - np.log1p(-chances),
                np.where(chances == 1, 0, errors / (1 - chances)),
            )
        return Prediction(logits, errors, False, index, self._t_df)

    @property
    def resid_response(self) -> Any:
        """The outcome less its probability, given the group's number of events."""
        data, index = self._rows()
        return labelled(data.shares - self.predict(), index)

    def _check_nests(self, restricted: Any) -> None:
        if self.n_groups != restricted.n_groups:
            raise ValueError(f"{NOT_NESTED}: it has other groups.")
        super()._check_nests(restricted)

    def _nuisance_nests(self, restricted: Any, order: Any) -> list[Floats] | None:
        ours, theirs = cast(Any, self._rows()[0]).groups, restricted._rows()[0].groups
        return [] if ours.count == theirs.count and ours.determine(theirs.codes[order]) else None


class ConditionalLogit(StructuredModel):
    """Logistic regression within groups, given each one's number of events.

    It is R's `clogit(method="exact")`, for matched sets, short panels and choices. `endog` has two
    outcomes, and `exog` needs no constant. The rest is as in `Logit`.

    Parameters
    ----------
    groups : array or table
        Each row's group, in any order. Several columns are crossed. Groups that have only one
        outcome say nothing, and are dropped.
    freq_weights, sampling_weights : array of shape (rows,), default=None
        They weigh whole groups, so each must be the same throughout one.
    """

    __module__ = "fastlogit"
    results = ConditionalLogitResults
    observations: ConditionalRows
    _spanning = "the groups"
    _null_has_constant = False

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        groups: Any,
        freq_weights: Any = None,
        sampling_weights: Any = None,
    ) -> None:
        weights = {"freq_weights": freq_weights, "sampling_weights": sampling_weights}
        endog, exog = self._aligned(endog, exog, offset=offset, **weights)
        self._hold(ConditionalRows(endog, exog, groups, offset, index=self.index, **weights), endog)

    @classmethod
    def _for_source(cls, source: Any) -> type[Any]:
        if source.absorbed or not source.labels.shape[1]:
            raise ValueError("A conditional logit takes its groups as groups=, and no bar.")
        return cls

    def _units(self, grouping: Grouping | None, rank: int) -> Units:
        data = self.observations
        if grouping is not None and not all(map(data.groups.determine, grouping.ways)):
            raise ValueError(
                "Each group must lie within one cluster or sampling unit (psu), as the likelihood "
                "has one term for each group and none for a row."
            )
        rows = data.groups.examples()
        return Units(data.repeats[rows], rank, rows)

    def _own_notes(self, result: Any, estimate: Any) -> list[str]:
        data, notes = self.observations, super()._own_notes(result, estimate)
        notes.append(f"Each of {result.n_groups} groups is conditioned on its number of events.")
        if data.kept is not None:
            notes.append(
                f"{data.dropped_groups} groups ({np.count_nonzero(~data.kept)} rows) have only one "
                "outcome or no weight, and were dropped."
            )
        return notes

    def _result(self, estimate: Any, maxiter: int, cov_type: str, grouping: Grouping | None) -> Any:
        result, data = super()._result(estimate, maxiter, cov_type, grouping), self.observations
        result.n_groups = (
            data.groups.count
            if data.frequencies is None
            else int(data.repeats[data.groups.examples()].sum())
        )
        result._is_choice = bool((data.events == 1).all())
        source = self._source
        result._group_columns = source.group_columns if source else data.groups.levels.columns
        return result
