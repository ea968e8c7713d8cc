"""Type II hypotheses: each term, in the model without the terms that contain it (Nelder 1977)."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._wald import unit_rows

_NOISE = 1e-6  # a coefficient's part in a direction of unit length


def estimable_within(chosen: Flags, directions: Floats, sizes: Floats) -> Floats:
    """Rows that span the combinations of these coefficients which no direction changes.

    `sizes` are those of the coefficients' columns, so that units do not decide what is noise.
    """
    rows = unit_rows(chosen)
    if not directions[chosen].any():
        return rows
    scaled = directions * sizes[:, None]
    scaled /= np.linalg.norm(scaled, axis=0).clip(1e-300)
    basis, lengths, _ = np.linalg.svd(scaled[chosen])
    return np.asarray((basis[:, np.count_nonzero(lengths > _NOISE) :].T * sizes[chosen]) @ rows)


def beyond(whole: Floats, part: Floats, whole_factor: Floats, part_factor: Floats) -> Floats:
    """The combinations among `whole`'s rows whose estimates are uncorrelated with `part`'s.

    Their Wald statistic is that of `whole` less that of `part` (Fox and Weisberg 2019). Each
    factor times its transpose is the model's covariance of those rows.
    """
    if not len(part):
        return whole
    errors = np.linalg.norm(whole_factor, axis=1)[:, None]
    basis, triangle = np.linalg.qr((whole_factor / errors).T)
    inner = basis.T @ (part_factor / np.linalg.norm(part_factor, axis=1)[:, None]).T
    rest = np.linalg.qr(inner, mode="complete")[0][:, len(part) :]
    return np.asarray(scipy.linalg.solve_triangular(triangle, rest).T @ (whole / errors))
