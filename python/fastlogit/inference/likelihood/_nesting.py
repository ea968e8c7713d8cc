"""What makes a likelihood-ratio test valid: the same rows, and one model within the other."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastlogit import _core
from fastlogit._types import Flags, Floats
from fastlogit.inference.data._observations import Observations
from fastlogit.inference.likelihood._span import Span

NOT_NESTED = "The fit passed is not nested in this one"
NOT_SPANNED = (
    f"{NOT_NESTED}: its columns and offsets are not combinations of this one's, on the same rows."
)
_OTHER_ROWS = "The fits do not have the same rows, outcomes and weights. Fit both to the same rows."


def _order(index: Any, other: Any) -> Any:
    """Where each of the first fit's rows is in the other."""
    shuffled = index is not None and other is not None and not index.equals(other)
    if shuffled and other.is_unique and (places := other.get_indexer(index)).min() >= 0:
        return places
    return slice(None)


def _same_rows(a: Observations, b: Observations, order: Any) -> bool:
    ours, theirs = a.explicit_weights, b.explicit_weights
    return bool(np.allclose(a.shares, b.shares[order]) and np.allclose(ours, theirs[order]))


def matching_order(full: tuple[Observations, Any], restricted: tuple[Observations, Any]) -> Any:
    (a, index), (b, other) = full, restricted
    orders = [_order(index, other), slice(None)] if a.rows == b.rows else []
    if (order := next((one for one in orders if _same_rows(a, b, one)), None)) is None:
        raise ValueError(_OTHER_ROWS)
    return order


def shared_columns(full: tuple[Observations, Any], restricted: tuple[Observations, Any]) -> Flags:
    """Which of the larger fit's columns the smaller has too. Names may be mere positions."""
    a, b, order = full[0], restricted[0], matching_order(full, restricted)
    shared = np.zeros(a.columns, bool)
    for at in np.flatnonzero(b.moments.max_abs > 0).tolist():
        column = b.design.column(at)[order]
        for own in np.flatnonzero(np.isclose(a.moments.max_abs, b.moments.max_abs[at], 1e-9, 0)):
            shared[own] |= np.allclose(a.design.column(int(own)), column, 1e-9, 0)
    return shared


def telling_scores(a: Observations, b: Observations, order: Any) -> list[Floats]:
    """Scores that the larger model can make only if it can make all the smaller's: a random one of
    those, and the difference of the offsets."""
    sizes = np.where(b.moments.is_constant, np.abs(b.moments.mean), b.moments.spread)
    coef = np.random.default_rng(0).uniform(1, 2, b.columns) * (sizes > 0) / (sizes + (sizes == 0))
    scores = b.design.predict(coef[None], np.zeros(1), None, _core.Prediction.scores, b.threads)
    vectors = [scores[order, 0]]
    if a.offsets is not None or b.offsets is not None:
        ours, theirs = (
            np.zeros((1, one.rows)) if one.offsets is None else one.offsets for one in (a, b)
        )
        vectors += list(theirs[:, order] - ours)
    return vectors


def check_rows_nest(full: tuple[Observations, Any], restricted: tuple[Observations, Any]) -> None:
    """Each is a fit's rows, without its dropped columns, and their index."""
    vectors = telling_scores(full[0], restricted[0], matching_order(full, restricted))
    span = Span(full[0])
    if any(span.coefficients_of(vector) is None for vector in vectors):
        raise ValueError(NOT_SPANNED)


def check_stored_fits_nest(full: Any, restricted: Any) -> None:
    """Without the rows, each column must stand under its name in both, with the same spread."""
    if full._totals != restricted._totals:
        raise ValueError(_OTHER_ROWS)

    def columns(fit: Any) -> dict[str, float]:
        spreads = np.full(len(fit._names), np.nan) if fit._spreads is None else fit._spreads[1]
        names = np.where(fit._constant, "const", fit._names)
        return dict(zip(names[~fit._dropped], spreads[~fit._dropped], strict=True))

    ours = columns(full)
    shown = full._offset_summary == restricted._offset_summary and all(
        name in ours and not abs(ours[name] - spread) > 1e-9 * spread
        for name, spread in columns(restricted).items()
    )
    if not shown:
        raise ValueError(
            f"{NOT_NESTED}, as far as stored results can show: each of its columns must be one of "
            "this one's, by name, and the offsets must be the same. Otherwise, fit both again."
        )
