"""What `verbose` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from fastlogit._exceptions import import_extra

# Called with the fits finished so far, the iteration, its objective, and the gap before it.
Observer: TypeAlias = Callable[[int, int, float, float], None]


@contextmanager
def progress(verbose: int, fits: int, unit: str = "iteration") -> Iterator[Observer]:
    """A bar over the fits, or the iterations of a single one; from `verbose=2`, a line for each."""
    if verbose > 1:

        def print_line(fit: int, iteration: int, objective: float, gap: float) -> None:
            which = f"fit {fit + 1}/{fits}  " if fits > 1 else ""
            print(
                f"{which}{unit} {iteration:4}  objective {objective:.10g}  gap {gap:.1e}",
                flush=True,
            )

        yield print_line
        return

    tqdm = import_extra("tqdm.auto", "progress").tqdm
    with tqdm(
        total=fits if fits > 1 else None,
        desc="fastlogit",
        unit=" fits" if fits > 1 else f" {unit}s",
        miniters=0,
    ) as bar:

        def advance(fit: int, iteration: int, objective: float, gap: float) -> None:
            bar.set_postfix_str(f"objective {objective:.8g}, gap {gap:.0e}", refresh=False)
            bar.update((fit if fits > 1 else iteration) - bar.n)

        yield advance
        if fits > 1:
            bar.update(fits - bar.n)
