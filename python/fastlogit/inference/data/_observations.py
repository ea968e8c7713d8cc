"""The rows of an inference model."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from fastlogit import _core
from fastlogit._data.design import Design, Moments
from fastlogit._data.labels import (
    MISSING_LABEL,
    check_class_count,
    encode,
    label_array,
    numbers,
    row_offsets,
    row_weights,
)
from fastlogit._exceptions import listed
from fastlogit._fit.training import InMemory, Target
from fastlogit._frames.base import Kind
from fastlogit._frames.libraries import dimensions, shape_of
from fastlogit._frames.reading import library_column
from fastlogit._frames.values import Dictionary
from fastlogit._threads import default_threads
from fastlogit._types import Array, Flags, Floats, Integers

# Leaving out more than this share of the rows, from a fit or a mean, earns a warning.
NOTABLE_LOSS = 0.2


def declared_order(y: Any) -> Dictionary | None:
    """The codes and categories of outcomes whose order the user has declared."""
    if (column := library_column(y, "y")) is None or column.kind is not Kind.CATEGORICAL:
        return None
    dictionary = column.dictionary()
    return dictionary if dictionary.declared else None


def outcome_levels(y: Any, rows: int) -> tuple[Array, Integers]:
    """The outcomes and each row's, in their declared order or else sorted."""
    labels = label_array(y, rows)
    if (declared := declared_order(y)) is None:
        return encode(labels)
    if declared.codes.min() < 0:
        raise ValueError(MISSING_LABEL)
    _, firsts, codes = np.unique(declared.codes, return_index=True, return_inverse=True)
    return labels[firsts], codes


def _whole(values: Floats, complaint: str) -> Floats:
    """Counts that arithmetic has left a hair off are put right."""
    rounded = values.round()
    if (off := np.abs(values - rounded) > np.clip(1e-6 * rounded, 1e-6, 0.01)).any():
        raise ValueError(complaint.format(f"{values[off.argmax()]:.8g}"))
    return rounded


def check_frequencies(given: Any, rows: int) -> Floats | None:
    if (found := row_weights(given, rows, "freq_weights")) is None:
        return None
    return _whole(
        found,
        "freq_weights count repeated rows, and one is {}. For survey or other weights, pass "
        "sampling_weights.",
    )


def _shares(y: Any, trials: Floats | None, rows: int) -> tuple[Floats, Floats | None, list[Any]]:
    """The share of events in each row, the trials, and the two outcomes' labels."""
    if dimensions(y) == 2 and shape_of(y)[1] == 2:
        if trials is not None:
            raise ValueError("y has columns of successes and failures, so trials must be None.")
        y, failures = (row_weights(column, rows, "y") for column in numbers(y, "y").T)
        trials = y + failures
    values = label_array(y, rows)
    if trials is None and (values.dtype.kind not in "iuf" or declared_order(y)):
        levels, codes = outcome_levels(y, rows)
        if len(levels) != 2:
            raise ValueError(
                f"Logit needs two outcomes, but y has {len(levels)}: {listed(levels.tolist())}. "
                "For more, use MNLogit."
            )
        if levels.tolist() == [0, 1] and levels.dtype.kind != "b":
            return codes.astype(float), None, [0, 1]
        return codes.astype(float), None, levels.tolist()
    shares = numbers(values, "y")
    if trials is not None:
        complaint = (
            "With trials, y and the trials are counts, and one is {}. For a share, pass "
            "round(share * trials)."
        )
        shares, trials = _whole(shares, complaint), _whole(trials, complaint)
    if shares.min() < 0 or (shares > (1 if trials is None else trials)).any():
        raise ValueError(
            f"y must lie between 0 and {'1' if trials is None else 'trials'}, but runs from "
            f"{shares.min():g} to {shares.max():g}. For counts pass trials=, for two labels "
            "write C(y) or y == label, and for more use MNLogit."
        )
    return (shares if trials is None else shares / np.where(trials > 0, trials, 1)), trials, [0, 1]


class Observations(InMemory):
    """Outcome 0 is the reference. With two outcomes, a row may be a share of events."""

    drops_first: Sequence[int] = ()  # the columns that give way, if they are collinear with others

    def __init__(
        self,
        y: Any,
        X: Any,
        multinomial: bool,
        offset: Any,
        freq_weights: Any,
        sampling_weights: Any,
        trials: Any,
    ) -> None:
        super().__init__(X, default_threads())
        self.trials = row_weights(trials, self.rows, "trials")
        # A frequency repeats a row. Sampling weights and trials make one row count for more.
        self.frequencies = check_frequencies(freq_weights, self.rows)
        self.sampling = row_weights(sampling_weights, self.rows, "sampling_weights")
        self._read_outcomes(y, multinomial)
        if self.outputs * (self.features.total + 1) > _core.largest_hessian:
            raise ValueError(
                f"Inference is limited to {_core.largest_hessian} coefficients, and this model has "
                f"{self.outputs} x {self.features.total + 1}. For prediction, use "
                "LogisticRegression."
            )

        self.offsets = row_offsets(offset, self.rows, self.levels[-self.equations :])
        if self.offsets is not None and self.outputs > 1:
            self.offsets = np.vstack([np.zeros(self.rows), self.offsets])
        self.mean_offsets = None if self.offsets is None else self.offsets.mean(axis=1)
        self._combine_weights()
        self.moments = self.design.moments(self.weights, self.threads)

    def _read_outcomes(self, y: Any, multinomial: bool) -> None:
        if multinomial:
            self.classes, self.codes = outcome_levels(y, self.rows)
            check_class_count(self.classes, self.rows)
            self.shares, self.levels = self.codes.astype(float), self.classes.tolist()
        else:
            self.shares, self.trials, self.levels = _shares(y, self.trials, self.rows)
            self.classes, self.codes = np.arange(2), self.shares.astype(np.intp)
        self.equations = len(self.classes) - 1

    def _combine_weights(self) -> None:
        self.repeats = np.ones(self.rows) if self.frequencies is None else self.frequencies
        for weights in (self.sampling, self.trials):
            if weights is not None:
                self.repeats = self.repeats * (weights > 0)
        self.nobs = float(self.repeats.sum())
        if not self.nobs:
            raise ValueError("No row has a positive weight.")
        self.emphasis: Floats | float = 1.0 if self.trials is None else self.trials
        if self.sampling is not None:
            self.emphasis = (
                self.emphasis * self.sampling * self.nobs / (self.repeats @ self.sampling)
            )
        plain = self.frequencies is None and self.sampling is None and self.trials is None
        self._weigh(None if plain else self.repeats * self.emphasis)
        if not self.totals.all():
            absent = listed([self.levels[at] for at in np.flatnonzero(self.totals == 0)])
            raise ValueError(
                f"The outcome does not vary enough: no row with weight has outcome {absent}."
            )

    def _weigh(self, weights: Floats | None) -> None:
        super()._weigh(weights)
        if self.equations == 1 and (self.shares != self.codes).any():
            weights = self.explicit_weights
            self.totals = np.array([weights @ (1 - self.shares), weights @ self.shares])
            self.counts = (self.totals * self.counts.sum() / self.totals.sum()).astype(np.intp)
            self.lightest = 0.0  # a small loss no longer proves separation

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # the rows are never changed, and the core's views of them cannot be copied

    def targets(self, target: Target) -> Floats:
        return self.shares

    @property
    def explicit_weights(self) -> Floats:
        """`weights`, with ones where that is None."""
        return np.ones(self.rows) if self.weights is None else self.weights

    @property
    def sizes_of_rows(self) -> Floats:
        """The number of trials that each row stands for. Sampling weights do not count."""
        return self.repeats if self.trials is None else self.repeats * self.trials

    @property
    def has_shares(self) -> bool:
        """Whether any row is over one trial, so that its variance may not be the binomial's."""
        return bool(
            (self.shares != self.codes).any() or (self.trials is not None and self.trials.max() > 1)
        )

    @property
    def has_bare_shares(self) -> bool:
        return self.trials is None and self.has_shares

    def in_order_of_precedence(self, positions: Integers) -> Integers:
        """The order in which these columns are kept, for as long as they are not collinear."""
        return np.argsort(np.isin(positions, self.drops_first), kind="stable")

    def with_sampling(self, weights: Floats) -> Self:
        """The same rows, with these sampling weights."""
        other = copy.copy(self)
        other.sampling = weights
        other._combine_weights()
        other.moments = other.design.moments(other.weights, other.threads)
        other._build_structure()
        return other

    def _build_structure(self) -> None:
        """A structured likelihood holds the weights, and so must follow them."""

    def with_even_odds(self) -> Observations:
        """Two equally likely outcomes, whose Hessian at zero is a quarter of the Gram matrix."""
        even = self.without_offsets()
        even.classes, even.codes, even.equations = np.arange(2), np.zeros(self.rows, np.intp), 1
        even.mean_offsets = None
        return even.with_outcomes(np.full(self.rows, 0.5), self.weights)

    def without(self, dropped: Flags) -> Self:
        """The same rows, in which these columns look empty and so get no coefficient."""
        fewer = copy.copy(self)
        fewer.moments = Moments(self.moments.weight, self.moments.table * ~dropped)
        return fewer

    def without_offsets(self) -> Self:
        plain = copy.copy(self)
        plain.offsets = None
        return plain

    def with_outcomes(self, shares: Floats, weights: Floats | None) -> Observations:
        other = copy.copy(self)
        other.shares = shares
        other._weigh(weights)
        return other

    def reweighted(self, shares: Floats, weights: Floats) -> Observations:
        """A column that looks empty stays so, and one whose rows have no weight becomes so."""
        other = self.with_outcomes(shares, weights)
        other.moments = self.design.moments(weights, self.threads)
        return other.without(np.asarray(~self.moments.table.any(axis=0)))

    def on_one_thread(self) -> Observations:
        other = copy.copy(self)
        other.threads = 1
        return other

    def with_columns(self, X: Floats) -> Observations:
        other = copy.copy(self)
        other._read(X)
        other.moments = other.design.moments(self.weights, self.threads)
        return other

    def column_sums(self) -> Floats:
        """With a last one of ones. Frequencies and trials count, and sampling weights do not."""
        moments = self.moments
        if self.sampling is not None:
            moments = self.design.moments(self.sizes_of_rows, self.threads)
        return np.append(moments.mean, 1) * moments.weight

    def outcomes(self) -> Floats:
        """Of shape (rows, outcomes), each row summing to 1."""
        if self.equations == 1:
            return np.column_stack([1 - self.shares, self.shares])
        return (self.codes[:, None] == np.arange(len(self.classes))).astype(float)

    def log_combinations(self) -> float:
        """The part of a binomial log-likelihood that no coefficient changes."""
        if self.trials is None:
            return 0.0
        successes = self.shares * self.trials
        ways = (
            gammaln(self.trials + 1) - gammaln(successes + 1) - gammaln(self.trials - successes + 1)
        )
        return float(self.repeats @ ways)


def row_products(
    design: Design, factor: Floats, rows: Integers | None = None
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of X times each equation's part of `factor`: shape (rows, equations, its columns)."""
    parts = factor.reshape(len(factor) // design.columns, design.columns, factor.shape[1])
    side_by_side = np.hstack(list(parts))
    for place, block in design.blocks(rows, spread=len(parts) ** 2):
        yield (
            place,
            np.asarray(block @ side_by_side).reshape(block.shape[0], len(parts), factor.shape[1]),
        )
