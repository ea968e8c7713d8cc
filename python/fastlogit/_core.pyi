from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from fastlogit._types import Floats

# The total weight, and rows of means, variances, lowest and highest values.
_Moments: TypeAlias = tuple[float, Floats]
# Blocks of coordinates (none for the diagonal), rows to sample, and whether in float64; or in
# place of those, a vector to multiply by the Hessian.
_Request: TypeAlias = tuple[Sequence[Sequence[int]], float, bool, Floats | None]
# The loss, its gradient, and the curvature that was requested.
_Sums: TypeAlias = tuple[float, Floats, list[Floats]]
# Solver, stop, iterations, passes, loss, objective, gap, runaway, history.
_Report: TypeAlias = tuple[str, str, int, float, float, float, float, bool, Floats]

available: list[str]
instruction_set: str
largest_hessian: int
online_cell_size: int

class Matrix:
    def moments(self, weights: Floats | None, threads: int, /) -> _Moments: ...
    def predict(
        self, coef: Floats, intercept: Floats, offsets: Floats | None, kind: int, threads: int, /
    ) -> tuple[Floats, bool]: ...

class Problem:
    def sums(self, theta: Floats, request: _Request | None, threads: int, /) -> _Sums: ...

class Job:
    def __init__(
        self,
        problem: Problem,
        penalty: Floats,
        bounds: Floats | None,
        strengths: Sequence[float],
        start: Floats,
        solver: str,
        tolerance: float,
        max_iterations: int,
        separated_below: float,
        thinning: int,
        /,
    ) -> None: ...

def dense(x: NDArray[Any], shift: Floats | None, /) -> Matrix: ...
def sparse(
    values: NDArray[Any],
    indices: NDArray[Any],
    starts: NDArray[Any],
    rows: int,
    columns: int,
    by_row: bool,
    /,
) -> Matrix | None: ...
def merge_moments(a: _Moments, b: _Moments, /) -> _Moments: ...
def in_memory(
    x: Matrix,
    targets: Floats,
    weights: Floats | None,
    offsets: Floats | None,
    outputs: int,
    scaling: Floats,
    /,
) -> Problem: ...
def streamed(
    one_pass: Callable[[Floats, _Request | None], _Sums],
    rows: int,
    columns: int,
    stored: int,
    sparse: bool,
    outputs: int,
    scaling: Floats,
    /,
) -> Problem: ...
def solve(
    jobs: Sequence[Job],
    threads: int,
    spread: bool,
    progress: Callable[[int, int, int, float, float], None] | None,
    /,
) -> list[tuple[Floats, list[_Report]]]: ...
def online_epoch(
    cells: Floats,
    rows_seen: float,
    l1: float,
    l2: float,
    centre: Floats,
    size: Floats,
    rate: float,
    damping: float,
    intercept: bool,
    x: Matrix,
    targets: Floats,
    weights: Floats | None,
    seed: int | None,
    threads: int,
    /,
) -> None: ...
def online_values(
    cells: Floats, rows_seen: float, l1: float, l2: float, /
) -> tuple[Floats, Floats]: ...
def online_assign(
    cells: Floats, rows_seen: float, l1: float, l2: float, latest: Floats, averaged: Floats, /
) -> None: ...
