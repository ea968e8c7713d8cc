from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, TypeVar

from fastlogit._streams.statistics import Chunk

T = TypeVar("T")


class ChunkedRows:
    """Rows from a function that returns a fresh iterator of chunks."""

    def __init__(self, source: Callable[[], Iterable[tuple[Any, ...]]], threads: int) -> None:
        if not callable(source):
            raise ValueError(
                "The fit reads the rows several times, so source must be a function that returns "
                f"a fresh iterator of chunks, not a {type(source).__name__}. Pass lambda: "
                "read_chunks()."
            )
        self.source, self.threads = source, threads

    def reduce(self, measure: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T | None:
        total, numbers = None, count()
        for chunk in self.source():  # enumerate would hold on to the last chunk
            number = next(numbers)
            if not isinstance(chunk, tuple | list) or not 2 <= len(chunk) <= 4:
                raise ValueError(
                    f"Chunk {number} is not a tuple (X, y), (X, y, sample_weight) or "
                    "(X, y, sample_weight, offset)."
                )
            try:
                found = measure((*chunk, None, None)[:4])  # type: ignore[arg-type]
            except ValueError as fault:
                fault.add_note(f"This is in chunk {number}, counting from 0.")
                raise
            del chunk  # before the next one is read
            if found is not None:
                total = found if total is None else merge(total, found)
        return total
