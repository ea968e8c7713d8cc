from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
# The standard deviations of columns, and the positions of those columns if the others are empty.
Spreads: TypeAlias = tuple[Integers | None, Floats]
