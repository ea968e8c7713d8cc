"""The sizes from which a float may be the rounding of several integers."""

import numpy as np

from fastlogit._types import Array

FLOAT64_INTEGER_LIMIT = 2**53
FLOAT32_INTEGER_LIMIT = 2**24

# pandas.read_sas makes this of a zero in a transport file. It is the format's smallest number.
SAS_ZERO = 16.0**-65


def without_sas_zeros(values: Array) -> Array:
    """The array itself, unless it has any."""
    if values.dtype != np.float64 or not (are_zero := values == SAS_ZERO).any():
        return values
    return np.where(are_zero, 0.0, values)
